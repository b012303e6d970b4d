//! A column with few enough states for the bit-counting kernel.

use super::entropy::NLogNTable;
use crate::{CodeBuffer, Column};

/// With more cells than this for each row, a pass over the rows is cheaper than one over the cells.
const MAX_CELLS_PER_ROW: usize = 8;

#[derive(Clone, Copy)]
pub struct CountedCode {
    pub code: u8,
    pub row_count: u32,
}

pub struct DenseColumn<'a> {
    /// The index in the caller's list.
    pub index: usize,
    pub codes: &'a [u8],
    /// Every code in use except the mode, the most frequent observed state, whose counts follow
    /// from the margins. The missing code, if there is one, is last.
    pub counted: Vec<CountedCode>,
    pub max_counted_rows: u32,
    /// Above every code if no value is observed.
    pub mode: u32,
    pub mode_count: u32,
    pub missing_count: u32,
    /// Σ n ln n over the observed states.
    pub margin_sum: i64,
}

impl<'a> DenseColumn<'a> {
    /// `None` if the column has too many states.
    pub fn new(index: usize, column: &'a Column, table: &NLogNTable) -> Option<Self> {
        let CodeBuffer::U8(codes) = column.codes() else { return None };
        if column.code_count() > (MAX_CELLS_PER_ROW * codes.len()).isqrt().min(256) {
            return None;
        }
        let (counts, missing_count) = (column.state_counts(), column.missing_count());
        let row_counts = counts.iter().copied().chain((missing_count > 0).then_some(missing_count));
        let counted = row_counts
            .enumerate()
            .map(|(code, row_count)| CountedCode { code: code as u8, row_count });
        let mut counted: Vec<_> = counted.collect();
        let mode = (0..counts.len()).max_by_key(|&code| counts[code]);
        let mode_count = mode.map_or(0, |mode| counted.remove(mode).row_count);
        Some(DenseColumn {
            index,
            codes,
            max_counted_rows: counted.iter().map(|counted| counted.row_count).fold(0, u32::max),
            counted,
            mode: mode.map_or(u32::MAX, |mode| mode as u32),
            mode_count,
            missing_count,
            margin_sum: table.sum(counts),
        })
    }

    /// The number of codes in use.
    pub fn code_count(&self) -> usize {
        self.counted.len() + usize::from(self.mode_count > 0)
    }

    /// The index of `code` in `counted`, unless it is the mode.
    #[inline(always)]
    pub fn find_counted(&self, code: u32) -> Option<usize> {
        (code != self.mode).then(|| (code - u32::from(code > self.mode)) as usize)
    }

    /// The counted codes, without the missing one.
    pub fn observed(&self) -> &[CountedCode] {
        &self.counted[..self.counted.len() - usize::from(self.missing_count > 0)]
    }

    /// The number of rows that have a counted code.
    pub fn listed_row_count(&self) -> usize {
        self.codes.len() - self.mode_count as usize
    }
}
