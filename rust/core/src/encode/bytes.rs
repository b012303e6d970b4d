//! The fast path for columns whose values are their minimum plus a small integer.

use ndarray::{ArrayView2, s};

use super::states::RowGroup;
use super::{EncodedColumn, Encoder, ROUNDING_OFFSET};
use crate::simd::prefetch_range;
use crate::{Progress, Result};

/// The largest byte that is a value. One more marks a missing value.
const MAX_BYTE: u8 = u8::MAX - 1;

/// At most this many columns of a row-major block are loaded together.
pub const MAX_BATCH_COLUMNS: usize = 256;

/// Row-major values are transposed this many rows at a time.
const TILE_ROWS: usize = 64;

/// A conversion tests for failure after this many values.
const VALUES_PER_TEST: usize = 512;

/// The hardware's prefetcher stops at each page boundary.
const PREFETCH_BYTES: usize = 4096;

/// Below this maximum, one vector pass for each value is faster than a histogram.
const MIN_HISTOGRAM_BYTE: u8 = 20;

pub trait ToByte: Copy {
    /// A byte, and whether it equals this value.
    fn to_byte(self) -> (u8, bool);
}

macro_rules! implement_to_byte {
    ($($type:ty)*, |$value:ident| $body:expr) => {
        $(impl ToByte for $type {
            #[inline(always)]
            #[allow(clippy::useless_conversion)]
            fn to_byte(self) -> (u8, bool) {
                let $value = self;
                $body
            }
        })*
    };
}
implement_to_byte!(i64 i32 i16 i8 u64 u32 u16 u8, |value| {
    (value as u8, u8::try_from(value).is_ok_and(|byte| byte <= MAX_BYTE))
});
implement_to_byte!(f64, |value| {
    let rounded = value + ROUNDING_OFFSET;
    let is_exact =
        (rounded - ROUNDING_OFFSET == value) & (value >= 0.0) & (value <= MAX_BYTE.into());
    (rounded.to_bits() as u8, is_exact)
});
implement_to_byte!(f32, |value| f64::from(value).to_byte());

#[inline(always)]
fn convert_slice<T: ToByte>(values: &[T], output: &mut [u8]) -> bool {
    let mut all_fit = true;
    for (byte, &value) in output.iter_mut().zip(values) {
        let fits;
        (*byte, fits) = value.to_byte();
        all_fit &= fits;
    }
    all_fit
}

/// Writes the columns `stride` apart. Unless `view` is one contiguous column, `output` must hold
/// whole groups of 64 rows and 8 columns. Returns false if a value is not in `0..=MAX_BYTE`.
#[inline(always)]
pub fn load_bytes<T: ToByte>(
    view: ArrayView2<T>,
    output: &mut [u8],
    stride: usize,
    progress: &Progress,
) -> Result<bool> {
    if let (1, Some(column)) = (view.ncols(), view.as_slice()) {
        for (values, output) in
            column.chunks(VALUES_PER_TEST).zip(output.chunks_mut(VALUES_PER_TEST))
        {
            progress.check()?;
            prefetch_range(values.as_ptr().wrapping_byte_add(PREFETCH_BYTES), values.len());
            if !convert_slice(values, output) {
                return Ok(false);
            }
        }
        return Ok(true);
    }
    let mut tile = [[0; MAX_BATCH_COLUMNS]; TILE_ROWS];
    for start in (0..view.nrows()).step_by(TILE_ROWS) {
        progress.check()?;
        let rows = view.slice(s![start..view.nrows().min(start + TILE_ROWS), ..]);
        for (row, output) in rows.rows().into_iter().zip(&mut tile) {
            let Some(row) = row.as_slice() else { return Ok(false) };
            if !convert_slice(row, output) {
                return Ok(false);
            }
        }
        for (group, output) in output.chunks_exact_mut(8 * stride).enumerate() {
            for (band, rows) in tile.as_chunks::<8>().0.iter().enumerate() {
                let words = rows.each_ref().map(|row| u64::from_le_bytes(row.as_chunks().0[group]));
                for (column, word) in transpose_bytes(words).into_iter().enumerate() {
                    output[column * stride + start + 8 * band..][..8]
                        .copy_from_slice(&word.to_le_bytes());
                }
            }
        }
    }
    Ok(true)
}

/// Transposes 8 × 8 bytes, by swapping the off-diagonal blocks of ever smaller squares.
#[inline(always)]
fn transpose_bytes(mut words: [u64; 8]) -> [u64; 8] {
    for (step, mask) in [(4, 0xffff_ffff), (2, 0xffff_0000_ffff), (1, 0xff_00ff_00ff_00ff)] {
        for upper in (0..8).filter(|row| row & step == 0) {
            let difference = ((words[upper] >> (8 * step)) ^ words[upper + step]) & mask;
            words[upper] ^= difference << (8 * step);
            words[upper + step] ^= difference;
        }
    }
    words
}

impl Encoder<'_> {
    /// Encodes values that are at most `MAX_BYTE`, and overwrites them.
    #[inline(always)]
    pub(super) fn encode_bytes(&self, values: &mut [u8]) -> Result<EncodedColumn> {
        let (mut min, mut max) = (u8::MAX, 0);
        for &value in &*values {
            (min, max) = (min.min(value), max.max(value));
        }
        if min > 0 {
            values.iter_mut().for_each(|value| *value -= min);
        }
        self.encode_offsets(values, max.saturating_sub(min), [min.into(), max.into()])
    }

    /// `None` unless each observed value is the minimum plus an integer of at most `MAX_BYTE`.
    #[inline(always)]
    pub(super) fn encode_small_range(
        &self,
        values: &[f64],
        [min, max]: [f64; 2],
        offsets: &mut [u8],
    ) -> Result<Option<EncodedColumn>> {
        if !(0.0..=f64::from(MAX_BYTE)).contains(&(max - min)) {
            return Ok(None);
        }
        for (offsets, values) in
            offsets.chunks_mut(VALUES_PER_TEST).zip(values.chunks(VALUES_PER_TEST))
        {
            self.progress.check()?;
            let mut is_exact = true;
            for (offset, &value) in offsets.iter_mut().zip(values) {
                let rounded = value - min + ROUNDING_OFFSET;
                is_exact &= (min + (rounded - ROUNDING_OFFSET) == value) | value.is_nan();
                *offset = if value.is_nan() { u8::MAX } else { rounded.to_bits() as u8 };
            }
            if !is_exact {
                return Ok(None);
            }
        }
        let max_offset = (max - min + ROUNDING_OFFSET).to_bits() as u8;
        self.encode_offsets(offsets, max_offset, [min, max]).map(Some)
    }

    /// Encodes offsets from the minimum. One above `max_offset` is a missing value.
    #[inline(always)]
    fn encode_offsets(
        &self,
        offsets: &[u8],
        max_offset: u8,
        range: [f64; 2],
    ) -> Result<EncodedColumn> {
        let mut counts = [0; 256];
        let counts = &mut counts[..=max_offset.into()];
        for rows in self.progress.split_rows(offsets.len()) {
            if max_offset < MIN_HISTOGRAM_BYTE {
                count_by_comparing(&offsets[rows?], counts);
            } else {
                count_by_histogram(&offsets[rows?], counts);
            }
        }
        let groups =
            counts.iter().zip(0..).map(|(&row_count, label)| RowGroup { label, row_count });
        let groups: Vec<_> = groups.filter(|group| group.row_count > 0).collect();
        // SAFETY: `counts` is the histogram of `offsets`.
        let column = unsafe { self.merge_values(offsets, &groups)? };
        Ok(EncodedColumn {
            column,
            range,
            fingerprint: self.compute_fingerprint(range[0], offsets)?,
        })
    }
}

/// Adds the number of occurrences of each byte below `counts.len()`.
#[inline(always)]
fn count_by_comparing(bytes: &[u8], counts: &mut [u32]) {
    let (lines, rest) = bytes.as_chunks::<64>();
    for lines in lines.chunks(u8::MAX.into()) {
        for (count, expected) in counts.iter_mut().zip(0..=u8::MAX) {
            let mut lanes = [0u8; 64];
            for line in lines {
                lanes
                    .iter_mut()
                    .zip(line)
                    .for_each(|(lane, &byte)| *lane += u8::from(byte == expected));
            }
            *count += lanes.iter().map(|&lane| u32::from(lane)).sum::<u32>();
        }
    }
    for &byte in rest {
        counts.get_mut(usize::from(byte)).into_iter().for_each(|count| *count += 1);
    }
}

/// The same, in four histograms so that increments seldom wait for each other.
#[inline(always)]
fn count_by_histogram(bytes: &[u8], counts: &mut [u32]) {
    let mut lanes = [[0u32; 256]; 4];
    let (words, rest) = bytes.as_chunks::<8>();
    for &word in words {
        let word = u64::from_le_bytes(word);
        (0..8).for_each(|index| lanes[index % 4][usize::from((word >> (8 * index)) as u8)] += 1);
    }
    rest.iter().for_each(|&byte| lanes[0][usize::from(byte)] += 1);
    for lane in &lanes {
        counts.iter_mut().zip(lane).for_each(|(count, part)| *count += part);
    }
}
