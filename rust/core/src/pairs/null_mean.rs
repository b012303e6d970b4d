//! The mean of S = n·I under independence, accurate for many rare states too.
//!
//! `expected_mi` can be 0.01 off for each state with a few rows, which a test on hundreds of such
//! states would notice. With f(k) = k ln k, let G_y(k) be the mean of Σⱼ f(Nⱼ) − f(k) over samples
//! of k rows of y. Then E[S] = Σᵢ G_y(aᵢ) − G_y(n), where aᵢ counts the common rows in state i of x.
//! As G_y(1) = 0, each rare state is passed to `expected_mi` as singletons, and its term is added
//! exactly.

use std::array;
use std::sync::OnceLock;

use super::cell_differences::compute_hypergeometric_mean;
use crate::Result;
use crate::expected_mi::{MAX_SERIES_ROWS, MarginSummary, SummaryPanel, compute_expected_total};
use crate::memory::{allocate_capacity, collect_vec};

/// Beyond this count, the error of `expected_mi` for one state is under 0.002.
const MAX_RARE_COUNT: u32 = 16;

/// G(k) for k up to `MAX_RARE_COUNT`.
type Curve = [f64; MAX_RARE_COUNT as usize + 1];

/// A count above 1, and the number of states that have it.
type Group = (u32, f64);

pub struct MeanSummary {
    /// Of the margin with its rare states split into singletons.
    split_summary: MarginSummary,
    /// By increasing count, so the rare ones come first.
    groups: Vec<Group>,
    rare_group_count: usize,
    observed_count: u32,
    /// Of the margin as it is, and with its rare states split.
    curves: OnceLock<Box<[Curve; 2]>>,
}

impl MeanSummary {
    pub fn new(state_counts: &[u32], row_count: usize) -> Result<MeanSummary> {
        let mut counts = collect_vec(state_counts.iter().copied())?;
        counts.sort_unstable();
        let runs = counts.chunk_by(|a, b| a == b).filter(|run| run[0] > 1);
        let groups: Vec<Group> = runs.map(|run| (run[0], run.len() as f64)).collect();
        let (rare, frequent) = counts.split_at(counts.partition_point(|&n| n <= MAX_RARE_COUNT));
        let singleton_count = rare.iter().sum::<u32>() as usize;
        let mut split_counts = allocate_capacity(singleton_count + frequent.len())?;
        split_counts.resize(singleton_count, 1);
        split_counts.extend(frequent);
        Ok(MeanSummary {
            split_summary: MarginSummary::new(&split_counts, row_count),
            rare_group_count: groups.partition_point(|group| group.0 <= MAX_RARE_COUNT),
            groups,
            observed_count: counts.iter().sum(),
            curves: OnceLock::new(),
        })
    }

    /// Σ E[curve(count)] over the states in `groups`, in a random `sample_size` observed rows.
    #[inline(always)]
    fn sum_over_states(&self, groups: &[Group], sample_size: u32, curve: &Curve) -> f64 {
        let compute_mean = |count: u32| {
            if sample_size == self.observed_count {
                return curve[count as usize];
            }
            let [a, b, n] = [count, sample_size, self.observed_count].map(f64::from);
            compute_hypergeometric_mean(curve, a, b, n)
        };
        groups.iter().map(|&(count, multiplicity)| multiplicity * compute_mean(count)).sum()
    }

    #[inline(always)]
    fn get_curves(&self) -> &[Curve; 2] {
        self.curves.get_or_init(|| {
            let n_log_n: Curve = array::from_fn(|k| k as f64 * (k.max(1) as f64).ln());
            let compute_curve = |groups: &[Group]| -> Curve {
                array::from_fn(|k| {
                    let sample_size = self.observed_count.min(k as u32);
                    self.sum_over_states(groups, sample_size, &n_log_n) - n_log_n[k]
                })
            };
            Box::new([&self.groups[..], &self.groups[self.rare_group_count..]].map(compute_curve))
        })
    }
}

/// The terms of E[S] that splitting the rare states of both columns leaves out.
#[inline(always)]
fn compute_rare_terms(row_count: u32, x: &MeanSummary, y: &MeanSummary) -> f64 {
    let mut sum = 0.0;
    for (own, other, curve_index) in [(x, y, 0), (y, x, 1)] {
        if own.rare_group_count > 0 {
            let rare_groups = &own.groups[..own.rare_group_count];
            sum += own.sum_over_states(rare_groups, row_count, &other.get_curves()[curve_index]);
        }
    }
    sum
}

/// E[S] for independent columns with `row_count` common rows.
#[inline(never)]
pub fn compute_null_mean(row_count: u32, x: &MeanSummary, y: &MeanSummary) -> f64 {
    let split_mean = compute_expected_total(row_count, &x.split_summary, &y.split_summary);
    (split_mean + compute_rare_terms(row_count, x, y)).max(0.0)
}

/// `compute_null_mean` of one column with several partners, where no value is missing.
pub struct MeanPanel<'a> {
    panel: SummaryPanel,
    partners: Vec<&'a MeanSummary>,
    /// The indices in `partners` of those that have rare states.
    rare_indices: Vec<usize>,
}

impl<'a> MeanPanel<'a> {
    /// `None` unless every partner has `row_count` observed rows, and they are enough for a panel.
    pub fn new(partners: Vec<&'a MeanSummary>, row_count: usize) -> Result<Option<Self>> {
        let is_complete = partners.iter().all(|y| y.observed_count as usize == row_count);
        if !is_complete || row_count <= MAX_SERIES_ROWS {
            return Ok(None);
        }
        let summaries: Vec<_> = partners.iter().map(|y| &y.split_summary).collect();
        let rare_indices = (0..partners.len()).filter(|&i| partners[i].rare_group_count > 0);
        let rare_indices = rare_indices.collect();
        Ok(Some(MeanPanel { panel: SummaryPanel::new(&summaries)?, partners, rare_indices }))
    }

    /// Writes the means of the complete column `x` with the first `means.len()` partners.
    #[inline(always)]
    pub fn compute_means(&mut self, x: &MeanSummary, means: &mut [f64]) {
        let length = means.len();
        means.copy_from_slice(&self.panel.compute_expected_totals(&x.split_summary)[..length]);
        let mut add_rare_terms = |index: usize| {
            means[index] += compute_rare_terms(x.observed_count, x, self.partners[index]);
        };
        if x.rare_group_count > 0 {
            (0..length).for_each(add_rare_terms);
        } else {
            let indices = self.rare_indices.iter().take_while(|&&index| index < length);
            indices.for_each(|&index| add_rare_terms(index));
        }
        means.iter_mut().for_each(|mean| *mean = mean.max(0.0));
    }
}
