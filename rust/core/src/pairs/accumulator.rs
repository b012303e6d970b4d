//! Sums of pair totals over strata.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::totals::{
    Consumer, FIELD_COUNT, PairSet, PerThread, Requirements, ThreadStates, TotalsBatch, refill,
};
use crate::memory::collect_vec;
use crate::{Column, Progress, Result};

/// One matrix of `f64` bits for each required field of `TotalsBatch`, with a row for each column.
/// A batch is added along its column's row, so a pair has two cells, which `drain` joins. A stratum
/// has each pair once, so no two threads write one cell.
pub struct Accumulator {
    matrices: [Vec<AtomicU64>; FIELD_COUNT],
    left_count: usize,
    right_count: Option<usize>,
    has_diagonal: bool,
    /// Every pair's common rows, where no value is missing.
    fixed_row_count: Option<f64>,
}

/// The field that holds each field's values when the two columns of a pair change places.
const MIRRORED_FIELDS: [usize; FIELD_COUNT] = [0, 1, 3, 2, 4, 5, 6];
/// Consecutive rows share the cache lines of their mirrored cells.
const MIN_ROWS_PER_TASK: usize = 32;

impl Accumulator {
    pub fn new(pairs: PairSet, requirements: Requirements, strata: &Column) -> Result<Self> {
        let Requirements { entropies, expected, moments, diagonal } = requirements;
        let has_missing = pairs.list_columns().iter().any(|column| column.missing_count() > 0);
        let (left_count, right_count) = (pairs.left.len(), pairs.right.map(<[_]>::len));
        let row_count = strata.state_counts().iter().sum::<u32>();
        let mut accumulator = Accumulator {
            matrices: Default::default(),
            left_count,
            right_count,
            has_diagonal: diagonal,
            fixed_row_count: (!has_missing).then_some(row_count.into()),
        };
        let cell_count = accumulator.locate_row(left_count + right_count.unwrap_or(0)).0;
        let required = [has_missing, true, entropies, entropies, expected, moments, moments];
        for (matrix, _) in accumulator.matrices.iter_mut().zip(required).filter(|field| field.1) {
            *matrix = collect_vec((0..cell_count).map(|_| AtomicU64::new(0)))?;
        }
        Ok(accumulator)
    }

    /// The offset of the row of `column`, and the index of the partner in its first cell.
    #[inline(always)]
    fn locate_row(&self, column: usize) -> (usize, usize) {
        // An odd number of cache lines, so that a matrix column does not map to few cache sets.
        let get_stride = |width: usize| width.next_multiple_of(16) + 8;
        let left_stride = get_stride(self.left_count);
        match (self.right_count, column.checked_sub(self.left_count)) {
            (None, _) => (column * left_stride, 0),
            (Some(right_count), None) => (column * right_count, self.left_count),
            (Some(right_count), Some(row)) => {
                (self.left_count * right_count + row * left_stride, 0)
            }
        }
    }

    pub fn drain<C: Consumer>(&self, consumer: &C, progress: &Progress) -> Result<ThreadStates<C>> {
        let states: ThreadStates<C> = PerThread::new(|| Ok(Default::default()))?;
        let columns = match self.right_count {
            Some(right_count) => self.left_count..self.left_count + right_count,
            None => 0..self.left_count,
        };
        columns.into_par_iter().with_min_len(MIN_ROWS_PER_TASK).try_for_each(|x| {
            let (batch, state) = &mut *states.lock();
            let length = self.left_count.min(x + usize::from(self.has_diagonal));
            batch.column = x;
            refill(&mut batch.partners, 0..length);
            let offset = self.locate_row(x).0;
            let (stride, first_partner) = (self.locate_row(1).0, self.locate_row(0).1);
            for (index, field) in batch.borrow_fields().into_iter().enumerate() {
                let (own, mirrored) =
                    (&self.matrices[index], &self.matrices[MIRRORED_FIELDS[index]]);
                let join_cells = |y: usize| {
                    let mirrored_cell = &mirrored[y * stride + x - first_partner];
                    load_sum(&own[offset + y]) + if x == y { 0.0 } else { load_sum(mirrored_cell) }
                };
                refill(field, (0..if own.is_empty() { 0 } else { length }).map(join_cells));
            }
            if let Some(row_count) = self.fixed_row_count {
                batch.row_counts.resize(length, row_count);
            }
            consumer.consume(state, batch);
            progress.check()
        })?;
        Ok(states)
    }
}

#[inline(always)]
fn load_sum(cell: &AtomicU64) -> f64 {
    f64::from_bits(cell.load(Relaxed))
}

impl Consumer for Accumulator {
    type State = ();

    #[inline(always)]
    fn consume(&self, (): &mut (), batch: &mut TotalsBatch) {
        let (offset, first_partner) = self.locate_row(batch.column);
        let partners = std::mem::take(&mut batch.partners);
        for (field, matrix) in batch.borrow_fields().into_iter().zip(&self.matrices) {
            if !matrix.is_empty() {
                let row = &matrix[offset..];
                for (&y, value) in partners.iter().zip(&*field) {
                    let cell = &row[y - first_partner];
                    cell.store((load_sum(cell) + value).to_bits(), Relaxed);
                }
            }
        }
        batch.partners = partners;
    }
}
