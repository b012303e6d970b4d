//! Removing a categorical covariate that has few rows in each level, such as a subject identifier.
//!
//! Ranks within a level of n rows sum to a constant, which makes the rows dependent. Sequential
//! ranks, of each row among the rows before it, are exactly independent if the level's rows are
//! exchangeable. The first row of a level has no rank and is dropped.

use super::quantiles::{compute_thresholds, create_generator, rank_into_states};
use crate::memory::{allocate_capacity, allocate_filled, collect_vec};
use crate::{Code, Column, Progress, Result, with_codes};

/// The rows of each level, in the order in which they are ranked.
pub struct LevelOrder {
    /// (input row, output row), level by level. A level's first row has no output row.
    rows: Vec<(u32, Option<u32>)>,
    output_row_count: usize,
}

impl LevelOrder {
    /// `order` is a permutation of the rows that lists them level by level, and `is_first` marks
    /// the first row of each level. Panics if an entry of `order` is not a row.
    pub fn new(order: &[usize], is_first: &[bool]) -> Result<Self> {
        let mut output_rows = allocate_filled(is_first.len(), None)?;
        let kept_rows = output_rows.iter_mut().zip(is_first).filter(|(_, is_first)| !**is_first);
        let output_row_count = (0..).zip(kept_rows).map(|(row, slot)| *slot.0 = Some(row)).count();
        let rows = collect_vec(order.iter().map(|&row| (row as u32, output_rows[row])))?;
        Ok(Self { rows, output_row_count })
    }

    pub fn output_row_count(&self) -> usize {
        self.output_row_count
    }
}

/// A Fenwick tree of the number of rows seen in each state.
struct StateCounter(Vec<i32>);

impl StateCounter {
    fn add(&mut self, state: usize, change: i32) {
        let mut node = state;
        while let Some(count) = self.0.get_mut(node) {
            *count += change;
            node |= node + 1;
        }
    }

    fn count_below(&self, state: usize) -> i32 {
        let (mut end, mut total) = (state, 0);
        while end > 0 {
            total += self.0[end - 1];
            end &= end - 1;
        }
        total
    }
}

/// The column's sequential ranks within each level, as states with the column's own frequencies.
pub fn rank_within_levels(
    column: &Column,
    order: &LevelOrder,
    seed: u64,
    progress: &Progress,
) -> Result<Column> {
    let state_count = column.state_count();
    let mut generator = create_generator(column, seed, progress)?;
    let mut counter = StateCounter(allocate_filled(state_count, 0)?);
    let mut cells = allocate_capacity(order.output_row_count)?;
    let levels = order.rows.chunk_by(|_, next| next.1.is_some());
    with_codes!(column.codes(), codes => for level in levels {
        let states = level.iter().map(|&(row, output)| (codes[row as usize].index(), output));
        let observed = states.filter(|&(state, _)| state < state_count);
        for (seen_count, (state, output_row)) in (1..).zip(observed.clone()) {
            counter.add(state, 1);
            let below = counter.count_below(state);
            let tied = counter.count_below(state + 1) - below;
            let rank = f64::from(below) + generator.f64() * f64::from(tied);
            cells.extend(output_row.map(|row| (row, rank / f64::from(seen_count))));
        }
        observed.for_each(|(state, _)| counter.add(state, -1));
    });
    rank_into_states(cells.into_iter(), &compute_thresholds(column), order.output_row_count)
}
