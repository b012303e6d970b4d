//! Pairs with a column of very many states, counted in time and memory linear in the rows.

use std::mem::take;

use rayon::prelude::*;

use super::{CountingContext, NLogNTable, PairBatch, PairSums};
use crate::memory::{allocate_zeroed, collect_vec};
use crate::{Code, Column, Progress, Result, with_codes};

impl CountingContext<'_> {
    /// Counts the column at index `x` against each of `partners`.
    pub(super) fn count_sparse(&self, x: usize, partners: &[usize]) -> Result<()> {
        if partners.is_empty() {
            return Ok(());
        }
        let sorted = SortedRows::new(self.columns[x], self.progress)?;
        partners.par_chunks(1).try_for_each(|partners| {
            let sums = sorted.compute_sums(self.columns[partners[0]], self.table, self.progress)?;
            let mut consumer = self.sink.create_consumer(partners, self.instruction_set)?;
            consumer.consume(&PairBatch {
                column: x,
                partners,
                cell_sums: &[sums.cells],
                column_margin_sums: &[sums.column_margin],
                partner_margin_sums: &[sums.partner_margin],
                row_counts: &[sums.row_count],
                is_complete: false,
            })?;
            consumer.flush();
            self.progress.advance(1)
        })
    }
}

/// A column's row indices, ordered by code.
struct SortedRows<'a> {
    column: &'a Column,
    rows: Vec<u32>,
}

impl<'a> SortedRows<'a> {
    fn new(column: &'a Column, progress: &Progress) -> Result<Self> {
        let mut ends = allocate_zeroed::<u32>(column.state_count() + 1)?;
        for (state, count) in column.state_counts().iter().enumerate() {
            ends[state + 1] = ends[state] + count;
        }
        let mut rows = allocate_zeroed(column.row_count())?;
        with_codes!(column.codes(), codes => for range in progress.split_rows(codes.len()) {
            for row in range? {
                let end = &mut ends[codes[row].index()];
                rows[*end as usize] = row as u32;
                *end += 1;
            }
        });
        Ok(SortedRows { column, rows })
    }

    /// Goes through the table state by state, and touches only the cells that are not empty.
    fn compute_sums(
        &self,
        other: &Column,
        table: &NLogNTable,
        progress: &Progress,
    ) -> Result<PairSums> {
        let missing_code = other.state_count();
        let mut cells = allocate_zeroed::<u32>(missing_code + 1)?;
        let mut other_margin = collect_vec(other.state_counts().iter().copied())?;
        let mut sums = PairSums::default();
        let mut remaining = &self.rows[..];
        with_codes!(other.codes(), codes => {
            let get_code = |&row: &u32| codes[row as usize].index();
            for &count in self.column.state_counts() {
                let rows;
                (rows, remaining) = remaining.split_at(count as usize);
                for range in progress.split_rows(rows.len()) {
                    rows[range?].iter().for_each(|row| cells[get_code(row)] += 1);
                }
                let common_count = count - take(&mut cells[missing_code]);
                sums.row_count += common_count;
                sums.column_margin += table.get(common_count);
                let mut drain_cell = |code: usize| sums.cells += table.get(take(&mut cells[code]));
                if missing_code < rows.len() {
                    (0..missing_code).for_each(drain_cell);
                } else {
                    rows.iter().for_each(|row| drain_cell(get_code(row)));
                }
            }
            for range in progress.split_rows(remaining.len()) {
                let codes = remaining[range?].iter().map(get_code);
                codes.filter(|&code| code != missing_code).for_each(|code| other_margin[code] -= 1);
            }
        });
        sums.partner_margin = table.sum(&other_margin);
        Ok(sums)
    }
}
