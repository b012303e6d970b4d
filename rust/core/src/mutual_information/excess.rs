//! The excess information of a whole batch of pairs.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::contingency::PairBatch;
use crate::expected_mi::{
    MAX_SERIES_ROWS, MarginSummary, SummaryPanel, compute_expected_total, scale_excess,
    subtract_expected,
};
use crate::{Column, InstructionSet, Progress, Result};

/// One summary for each distinct margin. Equal-frequency binning makes most margins equal.
pub struct SummaryTable {
    summaries: Vec<MarginSummary>,
    /// For each column, the index of its summary.
    indices: Vec<usize>,
}

/// The index of each key among the distinct keys, and those keys in order of first appearance.
fn factorise<K: Copy + Eq + std::hash::Hash>(
    keys: impl Iterator<Item = K>,
) -> (Vec<usize>, Vec<K>) {
    let (mut index_by_key, mut distinct) = (HashMap::default(), vec![]);
    let indices = keys.map(|key| {
        *index_by_key.entry(key).or_insert_with(|| {
            distinct.push(key);
            distinct.len() - 1
        })
    });
    (indices.collect(), distinct)
}

impl SummaryTable {
    pub fn new(
        columns: &[&Column],
        instruction_set: InstructionSet,
        progress: &Progress,
    ) -> Result<Self> {
        let (indices, margins) = factorise(columns.iter().map(|column| column.state_counts()));
        let summaries = margins.par_iter().map(|state_counts| {
            progress.check()?;
            Ok(instruction_set.vectorise(
                #[inline(always)]
                || MarginSummary::new(state_counts, columns[0].row_count()),
            ))
        });
        Ok(SummaryTable { summaries: summaries.collect::<Result<_>>()?, indices })
    }

    #[inline(always)]
    fn get(&self, column: usize) -> &MarginSummary {
        &self.summaries[self.indices[column]]
    }
}

pub struct ExcessCalculator<'a> {
    table: &'a SummaryTable,
    partners: &'a [usize],
    /// The partners' distinct summaries, and each partner's index among them. The first complete
    /// batch builds them.
    panel: Option<(SummaryPanel, Vec<usize>)>,
    /// Each partner's expected total with a column that has the summary `cached_summary`.
    expected_totals: Vec<f64>,
    cached_summary: Option<usize>,
    rounded_totals: Vec<f32>,
    /// The inverse of each pair's common row count.
    per_row: Vec<f64>,
    output: Vec<f32>,
}

impl<'a> ExcessCalculator<'a> {
    pub fn new(table: &'a SummaryTable, partners: &'a [usize]) -> Self {
        let (expected_totals, output) = (vec![0.0; partners.len()], vec![0.0; partners.len()]);
        ExcessCalculator {
            table,
            partners,
            panel: None,
            expected_totals,
            cached_summary: None,
            rounded_totals: vec![0.0; partners.len()],
            per_row: vec![0.0; partners.len()],
            output,
        }
    }

    #[inline(always)]
    pub fn compute(&mut self, batch: &PairBatch, information: &[f64]) -> Result<&[f32]> {
        let (table, x) = (self.table, batch.column);
        if !batch.is_complete || batch.row_counts.first() <= Some(&(MAX_SERIES_ROWS as u32)) {
            self.cached_summary = None;
            for (total, (y, sums)) in self.expected_totals.iter_mut().zip(batch.iter()) {
                // The approximation is not exactly symmetric, so the order is fixed.
                *total = compute_expected_total(
                    sums.row_count,
                    table.get(x.min(y)),
                    table.get(x.max(y)),
                );
            }
        } else if self.cached_summary.replace(table.indices[x]) != Some(table.indices[x]) {
            let (panel, indices) = match &mut self.panel {
                Some(panel) => panel,
                None => {
                    let (indices, distinct) =
                        factorise(self.partners.iter().map(|&y| table.indices[y]));
                    let summaries: Vec<_> =
                        distinct.iter().map(|&index| &table.summaries[index]).collect();
                    self.panel.insert((SummaryPanel::new(&summaries)?, indices))
                }
            };
            let totals = panel.compute_expected_totals(table.get(x));
            for (total, &index) in self.expected_totals.iter_mut().zip(&*indices) {
                *total = totals[index];
            }
        }
        // Separate loops for `f64` and `f32` fill whole registers. Under 2 rows, each term is 0.
        let count = information.len();
        let (output, totals) = (&mut self.output[..count], &mut self.rounded_totals[..count]);
        let (expected_totals, per_row) =
            (&self.expected_totals[..count], &mut self.per_row[..count]);
        let invert = |row_count: &u32| 1.0 / f64::from((*row_count as i32).max(1));
        match batch.row_counts.first().filter(|_| batch.is_complete) {
            Some(row_count) => per_row.fill(invert(row_count)),
            None => {
                per_row.iter_mut().zip(batch.row_counts).for_each(|(to, from)| *to = invert(from))
            }
        }
        for i in 0..count {
            (output[i], totals[i]) =
                subtract_expected(information[i], expected_totals[i], per_row[i]);
        }
        for i in 0..count {
            output[i] = scale_excess(output[i], totals[i], per_row[i] as f32);
        }
        Ok(output)
    }
}
