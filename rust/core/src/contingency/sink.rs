//! The receivers of counted pairs. Each pair arrives exactly once, in either order.

use super::entropy::PairSums;
use crate::{InstructionSet, Result};

/// The maximum number of partners in a batch.
pub const MAX_PARTNERS: usize = super::bits::LINE_BITS;

/// The pairs of one column with several partners. The slices have one length.
pub struct PairBatch<'a> {
    pub column: usize,
    pub partners: &'a [usize],
    pub cell_sums: &'a [i64],
    pub column_margin_sums: &'a [i64],
    pub partner_margin_sums: &'a [i64],
    pub row_counts: &'a [u32],
    /// If true, neither the column nor any partner has a missing value.
    pub is_complete: bool,
}

impl PairBatch<'_> {
    /// Each partner's index, with the sums of its pair.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, PairSums)> + Clone {
        let margins = self.column_margin_sums.iter().zip(self.partner_margin_sums);
        let sums = self.cell_sums.iter().zip(margins).zip(self.row_counts).map(
            |((&cells, (&column_margin, &partner_margin)), &row_count)| PairSums {
                cells,
                column_margin,
                partner_margin,
                row_count,
            },
        );
        self.partners.iter().copied().zip(sums)
    }
}

/// Creates one consumer for each thread of a task.
pub trait ConsumerFactory: Sync {
    /// Each batch of the consumer has a prefix of `partners`, no shorter than the batch before.
    fn create_consumer<'a>(
        &'a self,
        partners: &'a [usize],
        instruction_set: InstructionSet,
    ) -> Result<Box<dyn BatchConsumer + 'a>>;
}

pub trait BatchConsumer {
    fn consume(&mut self, batch: &PairBatch) -> Result<()>;

    /// Called after the last batch.
    fn flush(&mut self) {}
}
