//! Counts to entropies, in fixed point.
//!
//! Integer sums are exact, so a pair's result does not depend on the order of its cells, on
//! which column was packed, or on how the work was divided.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use crate::memory::{allocate_capacity, allocate_zeroed, collect_vec};
use crate::{Progress, Result};

/// Each `(radix, digit_count)`: that many counts below the radix share one look-up. The most used
/// part of each table stays in the L1 cache. Equal-frequency cells qualify up to about 60,000 rows.
const PACKINGS: [(u32, usize); 3] = [(8, 4), (20, 3), (MAX_RADIX, 2)];
pub const MAX_RADIX: u32 = 64;

/// With more rows than this, counting a pair takes far longer than one logarithm.
const MAX_INITIAL_COUNT: usize = 1 << 13;

/// The number of values that one thread computes at a time.
const VALUES_PER_TASK: usize = 1 << 11;

/// n ln n in fixed point, scaled for one number of rows.
#[derive(Clone)]
pub struct NLogNTable {
    values: Vec<i64>,
    packed: Arc<[PackedTable]>,
    scale: f64,
    unit: f64,
}

/// For each number of `digit_count` digits in base `radix`, Σ n ln n over its digits.
pub struct PackedTable {
    pub radix: u32,
    pub digit_count: usize,
    pub values: Vec<i64>,
}

impl PackedTable {
    fn new(digit_values: &[i64], radix: u32, digit_count: usize) -> Result<PackedTable> {
        let mut values = allocate_capacity::<i64>(radix.pow(digit_count as u32) as usize)?;
        values.push(0);
        for _ in 0..digit_count {
            let length = values.len();
            for &digit_value in &digit_values[1..radix as usize] {
                let start = values.len();
                values.extend_from_within(..length);
                // Only digits above the number of rows overflow, and those are never looked up.
                values[start..].iter_mut().for_each(|sum| *sum = sum.wrapping_add(digit_value));
            }
        }
        Ok(PackedTable { radix, digit_count, values })
    }
}

/// Σ n ln n over a pair's cells and over each of its margins, on the rows where both are observed.
#[derive(Clone, Copy, Default)]
pub struct PairSums {
    pub cells: i64,
    pub column_margin: i64,
    pub partner_margin: i64,
    pub row_count: u32,
}

fn compute_n_log_n(count: usize) -> f64 {
    count as f64 * (count.max(1) as f64).ln()
}

/// `value as f64` for a value that is not negative. Unlike the cast, AVX2 can vectorise it.
#[inline(always)]
fn convert_to_float(value: i64) -> f64 {
    const LOW_OFFSET: f64 = (1u128 << 52) as f64;
    const HIGH_OFFSET: f64 = (1u128 << 84) as f64;
    let high = f64::from_bits(HIGH_OFFSET.to_bits() | value as u64 >> 32);
    let low = f64::from_bits(LOW_OFFSET.to_bits() | u64::from(value as u32));
    (high - (HIGH_OFFSET + LOW_OFFSET)) + low
}

impl NLogNTable {
    pub fn new(row_count: usize) -> Result<NLogNTable> {
        let scale = 2f64.powi(60 - (compute_n_log_n(row_count) + 1.0).log2().ceil() as i32);
        let counts = 0..row_count.clamp(MAX_RADIX as usize, MAX_INITIAL_COUNT) + 1;
        let values = collect_vec(counts.map(|count| (compute_n_log_n(count) * scale) as i64))?;
        let packed =
            PACKINGS.iter().map(|&(radix, digits)| PackedTable::new(&values, radix, digits));
        Ok(NLogNTable { packed: packed.collect::<Result<_>>()?, values, scale, unit: 1.0 / scale })
    }

    /// The same table, with a stored value for each count up to `max_count`.
    pub(super) fn extend_to(&self, max_count: u32, progress: &Progress) -> Result<Cow<'_, Self>> {
        if (max_count as usize) < self.values.len() {
            return Ok(Cow::Borrowed(self));
        }
        let mut values = allocate_zeroed(max_count as usize + 1)?;
        values.par_chunks_mut(VALUES_PER_TASK).enumerate().try_for_each(|(index, values)| {
            let counts = (index * VALUES_PER_TASK) as u32..;
            values.iter_mut().zip(counts).for_each(|(value, count)| *value = self.get(count));
            progress.check()
        })?;
        Ok(Cow::Owned(NLogNTable { values, packed: self.packed.clone(), ..*self }))
    }

    #[inline(always)]
    pub fn get(&self, count: u32) -> i64 {
        match self.values.get(count as usize) {
            Some(&value) => value,
            None => (compute_n_log_n(count as usize) * self.scale) as i64,
        }
    }

    /// Indexed by count.
    pub(super) fn values(&self) -> &[i64] {
        &self.values
    }

    /// The table that packs the most counts of up to `max_count`, if any does.
    #[inline(always)]
    pub(super) fn find_packed(&self, max_count: u32) -> Option<&PackedTable> {
        self.packed.iter().find(|table| max_count < table.radix)
    }

    pub fn sum(&self, counts: &[u32]) -> i64 {
        counts.iter().map(|&count| self.get(count)).sum()
    }

    /// n·I, n·H(column) and n·H(partner) in nats, on the n common rows.
    #[inline(always)]
    pub fn compute_totals(&self, sums: PairSums) -> [f64; 3] {
        let total = self.get(sums.row_count);
        let (column, partner) = (total - sums.column_margin, total - sums.partner_margin);
        let convert = |value: i64| convert_to_float(value.max(0)) * self.unit;
        [convert(column + sums.cells - sums.partner_margin), convert(column), convert(partner)]
    }

    /// I(X; Y) in nats. `total` is `get(sums.row_count)`: without that look-up, loops vectorise.
    #[inline(always)]
    pub fn compute_information(&self, sums: PairSums, total: i64) -> f64 {
        let information = convert_to_float(
            (total + sums.cells - sums.column_margin - sums.partner_margin).max(0),
        );
        information * self.unit / f64::from((sums.row_count as i32).max(1))
    }

    /// I(X; Y) / H(X, Y), or 0 where both are constant. `total` is `get(sums.row_count)`.
    #[inline(always)]
    pub fn compute_similarity(&self, sums: PairSums, total: i64) -> f64 {
        let information = convert_to_float(
            (total + sums.cells - sums.column_margin - sums.partner_margin).max(0),
        );
        information / convert_to_float((total - sums.cells).max(1))
    }
}
