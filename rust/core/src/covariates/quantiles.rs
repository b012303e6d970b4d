//! Conversion between a column's states and quantiles in [0, 1].

use crate::memory::{allocate_capacity, allocate_filled, collect_vec};
use crate::{Code, CodeBuffer, Column, Progress, Result, with_codes};

/// The observed cells of one column.
pub(super) struct ObservedCells {
    pub rows: Vec<u32>,
    pub states: Vec<u32>,
}

impl ObservedCells {
    pub fn new(column: &Column) -> Result<Self> {
        let state_count = column.state_count() as u32;
        let observed_count = column.row_count() - column.missing_count() as usize;
        let mut buffers = (allocate_capacity(observed_count)?, allocate_capacity(observed_count)?);
        with_codes!(column.codes(), codes => {
            let cells = (0..).zip(codes.iter().map(|code| code.index() as u32));
            if column.missing_count() == 0 {
                buffers.extend(cells);
            } else {
                buffers.extend(cells.filter(|&(_, state)| state < state_count));
            }
        });
        Ok(Self { rows: buffers.0, states: buffers.1 })
    }
}

/// A generator that depends on the column's content, not on its index or on the thread.
pub(super) fn create_generator(
    column: &Column,
    seed: u64,
    progress: &Progress,
) -> Result<fastrand::Rng> {
    Ok(fastrand::Rng::with_seed(column.compute_partition_fingerprint(progress)? as u64 ^ seed))
}

/// The cumulative state frequencies, from 0 to 1: one more than there are states.
pub(super) fn compute_thresholds(column: &Column) -> Vec<f64> {
    let observed_count = column.row_count() as f64 - f64::from(column.missing_count());
    let cumulative = column.state_counts().iter().scan(0, |total, &count| {
        *total += count;
        Some(f64::from(*total) / observed_count)
    });
    std::iter::once(0.0).chain(cumulative).collect()
}

/// A column of `row_count` rows whose states have the frequencies in `thresholds`, and follow the
/// order of the quantiles in `cells`. Rows that `cells` does not list are missing.
pub(super) fn rank_into_states(
    cells: impl ExactSizeIterator<Item = (u32, f64)>,
    thresholds: &[f64],
    row_count: usize,
) -> Result<Column> {
    let to_key = |(row, quantile): (u32, f64)| {
        u64::from((quantile * f64::from(u32::MAX)) as u32) << 32 | u64::from(row)
    };
    let mut keys = collect_vec(cells.map(to_key))?;
    let cell_count = keys.len();
    let mut bounds: Vec<usize> =
        thresholds.iter().map(|share| (share * cell_count as f64).round() as usize).collect();
    // With fewer cells than the column had, a rare state can be empty.
    bounds.dedup();
    let state_count = bounds.len() - 1;
    partition_at(&mut keys, bounds.get(1..state_count).unwrap_or_default(), 0);

    let mut codes = allocate_filled(row_count, state_count as u32)?;
    for (state, &[start, end]) in (0..).zip(bounds.array_windows()) {
        keys[start..end].iter().for_each(|&key| codes[key as u32 as usize] = state);
    }
    let is_narrow = state_count + usize::from(cell_count < row_count) <= 256;
    let codes = if is_narrow {
        CodeBuffer::U8(collect_vec(codes.iter().map(|&code| code as u8))?)
    } else {
        CodeBuffer::U32(codes)
    };
    Ok(Column::new(codes, state_count)?.expect("the bounds are distinct, so no state is empty"))
}

/// Partially sorts `keys`, which start at index `offset`, so that each bound splits them in order.
fn partition_at(keys: &mut [u64], bounds: &[usize], offset: usize) {
    if bounds.is_empty() {
        return;
    }
    let middle = bounds.partition_point(|&bound| bound < offset + keys.len() / 2);
    let middle = middle.min(bounds.len() - 1);
    let split = bounds[middle] - offset;
    keys.select_nth_unstable(split);
    let (low, high) = keys.split_at_mut(split);
    partition_at(low, &bounds[..middle], offset);
    partition_at(high, &bounds[middle + 1..], offset + split);
}
