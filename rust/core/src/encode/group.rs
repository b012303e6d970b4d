//! Putting a column's rows into ordered groups, by the cheapest algorithm that applies.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use foldhash::HashMap;

use super::states::RowGroup;
use super::{EncodedColumn, Encoder};
use crate::memory::{allocate_capacity, borrow_scratch, collect_vec, reserve};
use crate::{Error, Progress, Result};

/// The number of evenly spaced values from which an algorithm is chosen.
const SAMPLE_SIZE: usize = 64;

/// A column is treated as mostly constant if under one in this many sampled values differ, and
/// until one in `MAX_EXCEPTION_RATIO` of all values do.
const SAMPLE_EXCEPTION_RATIO: usize = 5;
const MAX_EXCEPTION_RATIO: usize = 3;

/// A shorter sort takes a few milliseconds, so it need not check for cancellation.
const MIN_CANCELLABLE_SORT: usize = 1 << 16;

/// Capacities and limits are checked after this many rows.
const ROWS_PER_CHUNK: usize = 512;

pub fn sample_values(values: &[f64]) -> impl ExactSizeIterator<Item = f64> + Clone {
    values.iter().step_by(values.len() / SAMPLE_SIZE + 1).copied()
}

/// Maps the bits of floats to integers in the same order, and back.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Integers compare faster than floats, and their minimum vectorises. NaN is above infinity,
/// because `load` has cleared its sign bit.
#[inline(always)]
pub fn to_sort_key(value: f64) -> i64 {
    flip_negative(value.to_bits() as i64)
}

/// The minimum and maximum, without NaN.
#[inline(always)]
pub fn compute_range(values: &[f64], progress: &Progress) -> Result<[f64; 2]> {
    let [lowest, highest] = [f64::NEG_INFINITY, f64::INFINITY].map(to_sort_key);
    let (mut min, mut max) = (highest, lowest);
    for rows in progress.split_rows(values.len()) {
        for &value in &values[rows?] {
            let key = to_sort_key(value);
            min = min.min(key);
            max = max.max(if key > highest { lowest } else { key });
        }
    }
    Ok([min, max].map(|key| f64::from_bits(flip_negative(key) as u64)))
}

/// Calls `function` with the index of each item that matches, without a branch for each item.
#[inline(always)]
pub fn for_each_match<T: Copy>(
    items: &[T],
    is_match: impl Fn(T) -> bool,
    mut function: impl FnMut(usize),
) {
    let (chunks, rest) = items.as_chunks::<64>();
    for (index, chunk) in chunks.iter().enumerate() {
        let mut bits = 0;
        for (bit, &item) in chunk.iter().enumerate() {
            bits |= u64::from(is_match(item)) << bit;
        }
        while bits != 0 {
            function(64 * index + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    (items.len() - rest.len()..items.len())
        .filter(|&index| is_match(items[index]))
        .for_each(function);
}

/// An unstable sort that can be cancelled.
pub fn sort_by<T>(
    items: &mut [T],
    progress: &Progress,
    compare: impl Fn(&T, &T) -> Ordering,
) -> Result<()> {
    if items.len() < MIN_CANCELLABLE_SORT {
        items.sort_unstable_by(compare);
        return Ok(());
    }
    // Unwinding is the only way out of the library's sort. `resume_unwind` prints nothing.
    let compare = |a: &T, b: &T| match progress.check() {
        Ok(()) => compare(a, b),
        Err(error) => resume_unwind(Box::new(error)),
    };
    catch_unwind(AssertUnwindSafe(|| items.sort_unstable_by(compare))).map_err(|payload| {
        *payload.downcast::<Error>().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

impl Encoder<'_> {
    /// NaN is missing. Equal values must have equal bits.
    #[inline(always)]
    pub(super) fn encode_floats(
        &self,
        values: &[f64],
        bytes: &mut Vec<u8>,
        labels: &mut Vec<u32>,
    ) -> Result<EncodedColumn> {
        let range = compute_range(values, self.progress)?;
        if let Some(encoded) =
            self.encode_small_range(values, range, borrow_scratch(bytes, values.len())?)?
        {
            return Ok(encoded);
        }
        let labels = borrow_scratch(labels, values.len())?;
        let groups = match self.group_mostly_constant(values, labels)? {
            None => self.group_by_hashing(values, labels)?,
            groups => groups,
        };
        let column = match (groups, self.rule) {
            // SAFETY: both algorithms count the rows that they give each label.
            (Some(groups), _) => unsafe { self.merge_values(labels, &groups)? },
            (None, Some(rule)) => self.encode_by_buckets(values, rule, labels)?,
            (None, None) => unreachable!("without a rule, hashing has no limit"),
        };
        Ok(EncodedColumn { column, range, fingerprint: self.compute_fingerprint(0.0, values)? })
    }

    /// One group for each value, if one value fills nearly all rows. Only the others are sorted.
    #[inline(always)]
    fn group_mostly_constant(
        &self,
        values: &[f64],
        labels: &mut [u32],
    ) -> Result<Option<Vec<RowGroup>>> {
        let sample = sample_values(values);
        let is_dominant = |&mode: &f64| {
            SAMPLE_EXCEPTION_RATIO * sample.clone().filter(|&value| value != mode).count()
                < sample.len()
        };
        let Some(mode) = sample.clone().take(4).find(is_dominant) else { return Ok(None) };
        let max_exception_count = values.len() / MAX_EXCEPTION_RATIO;
        // The first entry represents all the rows of the mode.
        let mut exceptions = allocate_capacity(max_exception_count + ROWS_PER_CHUNK + 1)?;
        exceptions.push((mode, 0));
        for start in (0..values.len()).step_by(ROWS_PER_CHUNK) {
            self.progress.check()?;
            let rows = start..values.len().min(start + ROWS_PER_CHUNK);
            labels[rows.clone()].fill(0);
            for_each_match(
                &values[rows],
                |value| value != mode,
                |offset| exceptions.push((values[start + offset], start + offset)),
            );
            if exceptions.len() > max_exception_count {
                return Ok(None);
            }
        }
        sort_by(&mut exceptions, self.progress, |a, b| a.0.total_cmp(&b.0))?;
        let mut groups = allocate_capacity(exceptions.len())?;
        for run in exceptions.chunk_by(|a, b| a.0 == b.0) {
            self.progress.check()?;
            let (value, first_row) = run[0];
            if value == mode {
                groups.push(RowGroup {
                    label: 0,
                    row_count: (values.len() + 1 - exceptions.len()) as u32,
                });
            } else if value.is_nan() {
                labels[first_row] = u32::MAX;
            } else {
                let label = groups.len() as u32 + 1;
                run.iter().for_each(|&(_, row)| labels[row] = label);
                groups.push(RowGroup { label, row_count: run.len() as u32 });
            }
        }
        Ok(Some(groups))
    }

    /// One group for each value, unless there are more values than the rule has bins.
    #[inline(always)]
    fn group_by_hashing(
        &self,
        values: &[f64],
        labels: &mut [u32],
    ) -> Result<Option<Vec<RowGroup>>> {
        let max_count = self.rule.map_or(usize::MAX, |rule| rule.bin_count);
        let mut label_by_bits = HashMap::default();
        label_by_bits.insert(f64::NAN.to_bits(), 0);
        let mut distinct = vec![(f64::NAN, RowGroup { label: 0, row_count: 0 })];
        for (labels, values) in labels.chunks_mut(ROWS_PER_CHUNK).zip(values.chunks(ROWS_PER_CHUNK))
        {
            self.progress.check()?;
            let new_count = values.len().min(max_count) + 1;
            let bytes = 2 * (distinct.len() + new_count) * size_of::<(u64, u32)>();
            label_by_bits.try_reserve(new_count).map_err(|_| Error::OutOfMemory { bytes })?;
            reserve(&mut distinct, new_count)?;
            for (label, &value) in labels.iter_mut().zip(values) {
                *label = *label_by_bits.entry(value.to_bits()).or_insert_with(|| {
                    let label = distinct.len() as u32;
                    distinct.push((value, RowGroup { label, row_count: 0 }));
                    label
                });
                if distinct.len() - 1 > max_count {
                    return Ok(None);
                }
                distinct[*label as usize].1.row_count += 1;
            }
        }
        sort_by(&mut distinct[1..], self.progress, |a, b| a.0.total_cmp(&b.0))?;
        collect_vec(distinct[1..].iter().map(|&(_, group)| group)).map(Some)
    }
}
