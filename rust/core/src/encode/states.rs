//! The equal-frequency rules: ordered groups of rows to states.

use std::cmp::min_by_key;

use super::Encoder;
use crate::memory::{allocate_capacity, allocate_filled, allocate_zeroed, collect_vec, reserve};
use crate::{Code, CodeBuffer, Column, Result};

/// How a numeric column with more than `bin_count` distinct values is cut.
#[derive(Clone, Copy)]
pub struct BinningRule {
    /// The maximum number of states; at least 2.
    pub bin_count: usize,
    /// Whether a value that has at least 1 / `bin_count` of the rows gets its own state. Without
    /// such a value, the cuts are those of the R package either way.
    pub isolate_ties: bool,
}

impl BinningRule {
    pub(super) fn is_heavy(self, group: RowGroup, observed_count: usize) -> bool {
        self.isolate_ties
            && (group.row_count as usize).saturating_mul(self.bin_count) >= observed_count
    }
}

/// The rows that have one label. Their values lie above those of the group before.
#[derive(Clone, Copy)]
pub struct RowGroup {
    pub label: u32,
    pub row_count: u32,
}

/// A heavily tied value, or a maximal run of other values.
pub struct Segment {
    row_count: usize,
    bin_count: usize,
    is_tie: bool,
}

/// Where a column is cut, in terms of positions among its sorted values.
pub enum CutPlan {
    Published { observed_count: usize, bin_count: usize },
    Segments(Vec<Segment>),
}

fn count_rows(groups: &[RowGroup]) -> usize {
    groups.iter().map(|group| group.row_count as usize).sum()
}

impl CutPlan {
    /// Each group that is heavy under the rule must hold one value only.
    pub fn new(groups: &[RowGroup], rule: BinningRule) -> Result<CutPlan> {
        let observed_count = count_rows(groups);
        let is_tie = |&group: &RowGroup| rule.is_heavy(group, observed_count);
        if !groups.iter().any(is_tie) {
            return Ok(CutPlan::Published { observed_count, bin_count: rule.bin_count });
        }
        // Each tie gets one bin, and each run between ties its share of the bins, rounded up.
        let mut segments = vec![];
        for run in groups.chunk_by(|a, b| !is_tie(a) && !is_tie(b)) {
            let (row_count, is_tie) = (count_rows(run), is_tie(&run[0]));
            let share = (row_count * rule.bin_count).div_ceil(observed_count);
            reserve(&mut segments, 1)?;
            segments.push(Segment { row_count, bin_count: if is_tie { 1 } else { share }, is_tie });
        }
        for _ in rule.bin_count..segments.iter().map(|segment| segment.bin_count).sum() {
            remove_bin(&mut segments);
        }
        Ok(CutPlan::Segments(segments))
    }

    /// The ascending positions at which a group must hold one value only, for `assign_states`.
    pub fn list_cut_positions(&self) -> Result<Vec<usize>> {
        match *self {
            CutPlan::Published { observed_count, bin_count } => {
                let mut cuts = allocate_capacity(bin_count)?;
                cuts.extend(list_published_cuts(observed_count, bin_count));
                // Of the negated column's cuts, only the last can fall where there is none yet.
                cuts.push(observed_count - 1 - cuts[cuts.len() - 1]);
                cuts.sort_unstable();
                Ok(cuts)
            }
            CutPlan::Segments(ref segments) => {
                let mut cuts = allocate_capacity(segments.iter().map(|s| s.bin_count).sum())?;
                let mut start = 0;
                for &Segment { row_count, bin_count, .. } in segments {
                    cuts.extend((1..bin_count).map(|bin| start + bin * row_count / bin_count));
                    start += row_count;
                }
                Ok(cuts)
            }
        }
    }

    /// The state of each group. Empty bins get no state.
    pub fn assign_states(&self, groups: &[RowGroup]) -> Result<Vec<u32>> {
        match *self {
            CutPlan::Published { observed_count, bin_count } => {
                let cuts = list_published_cuts(observed_count, bin_count);
                let states = assign_published_states(groups.iter(), cuts.clone())?;
                if states.last() != Some(&0) {
                    return Ok(states);
                }
                // Nearly all rows are at the maximum: cut the negated column, then reverse.
                let negated = assign_published_states(groups.iter().rev(), cuts)?;
                collect_vec(negated.iter().rev().map(|state| negated[negated.len() - 1] - state))
            }
            CutPlan::Segments(ref segments) => assign_segment_states(groups, segments),
        }
    }
}

fn list_published_cuts(
    observed_count: usize,
    bin_count: usize,
) -> impl Iterator<Item = usize> + Clone {
    let (step, remainder) = (observed_count / bin_count, observed_count % bin_count);
    (1..bin_count).map(move |bin| bin * step - usize::from(bin > remainder))
}

/// A value's bin is the number of cuts before its first sorted position.
fn assign_published_states<'a>(
    groups: impl ExactSizeIterator<Item = &'a RowGroup>,
    mut cuts: impl Iterator<Item = usize>,
) -> Result<Vec<u32>> {
    let (mut position, mut state, mut next_cut) = (0, 0, cuts.next().unwrap_or(usize::MAX));
    collect_vec(groups.map(|group| {
        if next_cut < position {
            state += 1;
            next_cut = cuts.find(|&cut| cut >= position).unwrap_or(usize::MAX);
        }
        position += group.row_count as usize;
        state
    }))
}

/// Removes one bin, where the remaining ones stay smallest. If each segment has only one, the
/// shortest run joins its smaller neighbour.
fn remove_bin(segments: &mut Vec<Segment>) {
    let get_bin_size =
        |segment: &Segment| segment.row_count as f64 / (segment.bin_count - 1) as f64;
    let divided = segments.iter_mut().filter(|segment| segment.bin_count > 1);
    if let Some(segment) = divided.min_by(|a, b| get_bin_size(a).total_cmp(&get_bin_size(b))) {
        segment.bin_count -= 1;
        return;
    }
    let get_size = |&index: &usize| segments.get(index).map_or(usize::MAX, |s| s.row_count);
    let runs = (0..segments.len()).filter(|&index| !segments[index].is_tie);
    let index = runs.min_by_key(get_size).expect("there are no more ties than bins");
    let neighbour = min_by_key(index.wrapping_sub(1), index + 1, get_size);
    segments[neighbour].row_count += segments[index].row_count;
    segments.remove(index);
}

/// A value's bin is the one of its segment that holds its middle sorted position.
fn assign_segment_states(groups: &[RowGroup], segments: &[Segment]) -> Result<Vec<u32>> {
    let (mut index, mut position, mut previous, mut state) = (0, 0, None, 0);
    collect_vec(groups.iter().map(|group| {
        if position == segments[index].row_count {
            (index, position) = (index + 1, 0);
        }
        let Segment { row_count, bin_count, .. } = segments[index];
        let twice_middle = 2 * position + group.row_count as usize;
        // A value that is centred on a cut goes toward the segment's centre, for symmetry.
        let bin =
            (twice_middle * bin_count - usize::from(twice_middle > row_count)) / (2 * row_count);
        position += group.row_count as usize;
        state += u32::from(previous.replace((index, bin)).is_some_and(|last| last != (index, bin)));
        state
    }))
}

impl Encoder<'_> {
    /// Encodes a column that has one group for each value.
    ///
    /// # Safety
    /// As for `create_column`.
    #[inline(always)]
    pub(super) unsafe fn merge_values<L: Code>(
        &self,
        labels: &[L],
        groups: &[RowGroup],
    ) -> Result<Column> {
        let states = match self.rule.filter(|rule| groups.len() > rule.bin_count) {
            Some(rule) => CutPlan::new(groups, rule)?.assign_states(groups)?,
            None => collect_vec(0..groups.len() as u32)?,
        };
        // SAFETY: the caller ensures that the groups count their labels.
        unsafe { self.create_column(labels, groups, &states) }
    }

    /// Gives each row the state of its group. A row whose label is in no group is missing.
    ///
    /// # Safety
    /// The groups must have distinct labels, and each `row_count` must be the number of occurrences
    /// of its label. The kernel's unchecked accesses rely on the resulting counts.
    #[inline(always)]
    pub(super) unsafe fn create_column<L: Code>(
        &self,
        labels: &[L],
        groups: &[RowGroup],
        states: &[u32],
    ) -> Result<Column> {
        let missing_code = states.last().map_or(0, |last| last + 1);
        let missing_count = (labels.len() - count_rows(groups)) as u32;
        let unused_label = groups.iter().map(|group| group.label as usize + 1).max().unwrap_or(0);
        let mut code_by_label = allocate_filled(unused_label + 1, missing_code)?;
        let mut state_counts = allocate_zeroed(missing_code as usize)?;
        for (group, &state) in groups.iter().zip(states) {
            code_by_label[group.label as usize] = state;
            state_counts[state as usize] += group.row_count;
        }
        let code_by_label = &code_by_label[..=unused_label];
        macro_rules! map_labels {
            ($label:ident => $code:expr) => {{
                let mut codes = allocate_capacity(labels.len())?;
                for rows in self.progress.split_rows(labels.len()) {
                    let labels = &labels[rows?];
                    for (code, $label) in codes.spare_capacity_mut().iter_mut().zip(labels) {
                        code.write($code);
                    }
                    // SAFETY: there was capacity for all rows, so the loop wrote one code a label.
                    unsafe { codes.set_len(codes.len() + labels.len()) };
                }
                CodeBuffer::from(codes)
            }};
        }
        let codes = if missing_code + u32::from(missing_count > 0) > 256 {
            map_labels!(label => code_by_label[label.index().min(unused_label)])
        } else if size_of::<L>() == 1
            && groups.iter().zip(states).all(|(g, &state)| g.label == state)
        {
            map_labels!(label => (label.index() as u8).min(missing_code.min(255) as u8))
        } else {
            map_labels!(label => code_by_label[label.index().min(unused_label)] as u8)
        };
        // SAFETY: the groups count their labels, so their sums by state count the codes.
        Ok(unsafe { Column::from_counted_codes(codes, state_counts, missing_count) })
    }
}
