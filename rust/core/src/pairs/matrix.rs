//! Matrices of conditional or bias-corrected information, and of directed association.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::association::{compute_association, is_far_below};
use super::totals::{
    Consumer, PairSet, Requirements, TotalsBatch, count_observed_rows, count_totals,
};
use crate::memory::collect_vec;
use crate::{Column, Progress, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    /// I(X; Y | Z) in nats. NaN for a pair with too few common rows.
    Information,
    /// The same, divided by H(X, Y | Z).
    Similarity,
    /// I(X; Y | Z) times the number of common rows.
    TotalInformation,
    /// The association with which the row's column determines that of the matrix column. Its
    /// square is scaled by the share of the latter's observed rows that the two have in common.
    /// Values below `minimum` may be reported as 0.
    DirectedAssociation { minimum: f64 },
}

/// The row-major matrix of `pairs.left` against `pairs.right`, or against itself. With
/// `bias_correction`, the expected value under independence is subtracted from the information.
pub fn compute_statistic(
    pairs: PairSet,
    statistic: Statistic,
    bias_correction: bool,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let width = pairs.right.unwrap_or(pairs.left).len();
    let cells = collect_vec((0..pairs.left.len() * width).map(|_| AtomicU64::new(0)))?;
    let requirements = Requirements {
        entropies: matches!(
            statistic,
            Statistic::Similarity | Statistic::DirectedAssociation { .. }
        ),
        expected: bias_correction,
        moments: false,
        diagonal: true,
    };
    let writer = StatisticWriter { pairs, columns: pairs.list_columns(), statistic, cells, width };
    count_totals(pairs, requirements, &writer, progress)?;
    // The allocation is reused.
    Ok(writer.cells.into_iter().map(|cell| f64::from_bits(cell.into_inner())).collect())
}

struct StatisticWriter<'a> {
    pairs: PairSet<'a>,
    columns: Vec<&'a Column>,
    statistic: Statistic,
    cells: Vec<AtomicU64>,
    width: usize,
}

/// A joint entropy under this many nats is rounding error.
const MIN_JOINT_ENTROPY: f64 = 1e-13;

impl StatisticWriter<'_> {
    /// The cells (column, partner) and (partner, column) of the pair at `index` in `batch`.
    #[inline(always)]
    fn compute_cells(&self, batch: &TotalsBatch, index: usize) -> [f64; 2] {
        let (x, y, row_count) = (batch.column, batch.partners[index], batch.row_counts[index]);
        let (total, expected) = (batch.information[index], batch.expected.get(index));
        let excess = total - expected.unwrap_or(&0.0);
        let get_entropies = || [batch.partner_entropies[index], batch.column_entropies[index]];
        let divisor = row_count.max(1.0);
        match self.statistic {
            Statistic::TotalInformation => [excess; 2],
            Statistic::DirectedAssociation { minimum } => {
                let entropies = get_entropies();
                if is_far_below(minimum, excess, entropies[0].min(entropies[1]), row_count) {
                    return [0.0; 2];
                }
                [(entropies[0], y), (entropies[1], x)].map(|(entropy, replaced)| {
                    let coverage =
                        row_count / f64::from(count_observed_rows(self.columns[replaced]).max(1));
                    let (information, expected) = (total / divisor, (total - excess) / divisor);
                    compute_association(information, expected, entropy / divisor) * coverage.sqrt()
                })
            }
            _ if x != y && self.pairs.is_sparse(x, y, row_count) => [f64::NAN; 2],
            Statistic::Information => [excess / divisor; 2],
            Statistic::Similarity if x == y && expected.is_none() => [1.0; 2],
            Statistic::Similarity => {
                let joint_entropy = get_entropies().iter().sum::<f64>() - total;
                let is_constant = joint_entropy < MIN_JOINT_ENTROPY * divisor;
                [if is_constant { 0.0 } else { (excess / joint_entropy).min(1.0) }; 2]
            }
        }
    }
}

impl Consumer for StatisticWriter<'_> {
    type State = ();

    #[inline(always)]
    fn consume(&self, (): &mut (), batch: &mut TotalsBatch) {
        let (x, height) = (batch.column, self.pairs.left.len());
        let first_index = self.pairs.right.map_or(0, |_| height);
        for (index, &y) in batch.partners.iter().enumerate() {
            let values = self.compute_cells(batch, index);
            for ((row, column), value) in [(x, y), (y, x)].into_iter().zip(values) {
                if row < height {
                    let cell = &self.cells[row * self.width + column - first_index];
                    cell.store(value.to_bits(), Relaxed);
                }
            }
        }
    }
}
