//! Rank-based bins that mirror exactly when a column is negated.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, s};

use super::{MISSING_CODE, TILE_ROWS, get_row, run_tasks};
use crate::memory::allocate_zeroed;
use crate::simd::{for_each_grouped, prefetch};
use crate::{InstructionSet, Progress, Result};

/// The capacity for the edges of one column.
pub const MAX_EDGES: usize = 31;
/// An end bin holds about this many rows or more, so that no edge is a column's extreme value.
const MIN_TAIL_ROWS: f64 = 3.0;
/// Columns of a row-major matrix are read together, in whole cache lines.
const BATCH_COLUMNS: usize = 8;
const SPLIT_BUCKET: u8 = u8::MAX;
const PREFETCH_ROWS: isize = 16;
/// Values that are compared with each edge together.
const LANES: usize = 16;
/// Buckets of the partial sort: enough to make each small, and few enough to stay in the cache.
const MAX_BUCKETS: usize = 2048;

/// Splits `blocks` into batches of columns, each with the index of its first column.
fn split_batches<'a>(blocks: &'a [ArrayView2<f64>]) -> Vec<(usize, ArrayView2<'a, f64>)> {
    let (mut batches, mut start) = (vec![], 0);
    for block in blocks {
        let is_column_major = block.strides()[0] == 1 && block.nrows() > TILE_ROWS;
        let width = if is_column_major { 1 } else { BATCH_COLUMNS };
        for values in block.axis_chunks_iter(Axis(1), width) {
            batches.push((start, values));
            start += values.ncols();
        }
    }
    batches
}

/// Splits the leading `count` rows off `rest`.
fn split_off<'a, T, D: ndarray::Dimension>(
    rest: &mut Option<ndarray::ArrayViewMut<'a, T, D>>,
    count: usize,
) -> ndarray::ArrayViewMut<'a, T, D> {
    let (head, tail) = rest.take().expect("rest is always restored").split_at(Axis(0), count);
    *rest = Some(tail);
    head
}

/// Copies each column of `values` to the start of its `stride` elements of `buffer`.
fn copy_columns(values: ArrayView2<f64>, buffer: &mut [f64], stride: usize) {
    if values.ncols() == BATCH_COLUMNS && values.strides()[1] == 1 {
        let row_stride = values.strides()[0];
        for (row, values) in values.outer_iter().enumerate() {
            // The hardware does not prefetch across pages, and wide rows are pages apart.
            let ahead = values.as_ptr().wrapping_offset(PREFETCH_ROWS * row_stride);
            prefetch(ahead);
            prefetch(ahead.wrapping_add(BATCH_COLUMNS - 1));
            let values = values.to_slice().and_then(<[f64]>::as_array::<BATCH_COLUMNS>);
            for (column, &value) in values.expect("the row is contiguous").iter().enumerate() {
                buffer[column * stride + row] = value;
            }
        }
        return;
    }
    for (start, tile) in (0..).step_by(TILE_ROWS).zip(values.axis_chunks_iter(Axis(0), TILE_ROWS)) {
        for (buffer, column) in buffer.chunks_mut(stride).zip(tile.columns()) {
            column.assign_to(&mut buffer[start..][..column.len()]);
        }
    }
}

/// Finds the bins of each column of `blocks` (each rows × columns, NaN for missing), and encodes
/// the columns as [`assign_bins`] does.
///
/// Tied values share a bin, which depends on how many of the ascending `bounds` are below
/// |2u − 1|, where u is their midrank as a fraction. `edges[column, 0, i]` becomes the maximum of
/// bin i and `edges[column, 1, i]` the minimum of bin i + 1; unused edges become NaN.
pub fn fit_bins(
    blocks: &[ArrayView2<f64>],
    bounds: &[f64],
    mut edges: ArrayViewMut3<f64>,
    codes: ArrayViewMut2<u8>,
    progress: &Progress,
) -> Result<()> {
    assert!(2 * bounds.len() <= MAX_EDGES);
    edges.fill(f64::NAN);
    let (mut edges, mut codes) = (Some(edges), Some(codes));
    let tasks = split_batches(blocks).into_iter().map(|(_, values)| {
        (values, split_off(&mut edges, values.ncols()), split_off(&mut codes, values.ncols()))
    });
    run_tasks(tasks, progress, |(values, mut edges, mut codes)| {
        // The padding keeps the columns out of each other's cache sets.
        let (row_count, stride) = (values.nrows(), values.nrows().next_multiple_of(16) + 8);
        let mut buffer = allocate_zeroed::<f64>(stride * values.ncols())?;
        let mut sorted = allocate_zeroed::<f64>(row_count)?;
        let mut buckets = allocate_zeroed::<u16>(row_count)?;
        copy_columns(values, &mut buffer, stride);
        let outputs = edges.outer_iter_mut().zip(codes.outer_iter_mut());
        for (values, (mut edges, codes)) in buffer.chunks(stride).zip(outputs) {
            progress.check()?;
            let values = &values[..row_count];
            let ends = distribute_to_buckets(values, &mut buckets, &mut sorted);
            let cuts = write_edges(&mut sorted, &ends, bounds, &mut edges);
            let codes = codes.into_slice().expect("codes must be contiguous");
            let maxima = &get_row(&edges.view(), 0)[..cuts.len()];
            write_bucket_codes(&buckets, &ends, &cuts, codes);
            for (code, value) in codes.iter_mut().zip(values) {
                if *code == SPLIT_BUCKET {
                    *code = 1 + maxima.partition_point(|maximum| maximum < value) as u8;
                }
            }
        }
        Ok(())
    })
}

/// Gives each value the code of its bucket, or [`SPLIT_BUCKET`] if a cut lies inside that bucket.
fn write_bucket_codes(buckets: &[u16], ends: &[usize], cuts: &[usize], codes: &mut [u8]) {
    let (mut lookup, mut start, mut bin) = (vec![MISSING_CODE; ends.len() + 1], 0, 0);
    for (code, &end) in lookup.iter_mut().zip(ends) {
        while cuts.get(bin).is_some_and(|&cut| cut <= start) {
            bin += 1;
        }
        let is_split = cuts.get(bin).is_some_and(|&cut| cut < end);
        (*code, start) = (if is_split { SPLIT_BUCKET } else { bin as u8 + 1 }, end);
    }
    codes.iter_mut().zip(buckets).for_each(|(code, &bucket)| *code = lookup[usize::from(bucket)]);
}

/// Returns the ranks of the cuts. `sorted` holds the values in buckets that end at `ends`.
fn write_edges(
    sorted: &mut [f64],
    ends: &[usize],
    bounds: &[f64],
    edges: &mut ArrayViewMut2<f64>,
) -> Vec<usize> {
    let count = ends[ends.len() - 1];
    let sorted = &mut sorted[..count];
    let sort_around = |sorted: &mut [f64], rank: usize| {
        let bucket = ends.partition_point(|&end| end <= rank);
        let start = bucket.checked_sub(1).map_or(0, |previous| ends[previous]);
        sorted[start..ends[bucket]].sort_unstable_by(f64::total_cmp);
        start..ends[bucket]
    };
    let max_bound = (1.0 - 2.0 * MIN_TAIL_ROWS / count as f64).max(0.5);
    let bounds = bounds.iter().filter(|&&bound| bound <= max_bound && count > 0);
    let (mut cuts, mut run) = (vec![], 0..0);
    for bound in bounds.clone().rev().map(|bound| -bound).chain(bounds.copied()) {
        let position = count as f64 * (1.0 + bound) / 2.0;
        let rank = position as usize;
        if !run.contains(&rank) {
            let bucket = sort_around(sorted, rank);
            let (value, members) = (sorted[rank], &sorted[bucket.clone()]);
            run = bucket.start + members.partition_point(|&other| other < value)
                ..bucket.start + members.partition_point(|&other| other <= value);
        }
        let is_above = (run.start + run.end) as f64 > 2.0 * position;
        let cut = if is_above { run.start } else { run.end };
        if cuts.last().copied().unwrap_or(0) < cut && cut < count {
            for (side, rank) in [cut - 1, cut].into_iter().enumerate() {
                if !run.contains(&rank) {
                    sort_around(sorted, rank);
                }
                edges[[side, cuts.len()]] = sorted[rank];
            }
            cuts.push(cut);
        }
    }
    cuts
}

/// Writes the observed values to `sorted` in buckets of equal width, and returns their ends.
/// Only the few buckets around the cuts then need sorting.
fn distribute_to_buckets(values: &[f64], buckets: &mut [u16], sorted: &mut [f64]) -> Vec<usize> {
    let bucket_count = (values.len() / 4).clamp(1, MAX_BUCKETS);
    // The range of a sample suffices, because the end buckets take what lies outside it.
    let sample = values.iter().step_by(values.len() / 256 + 1);
    let (low, high) =
        sample.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    let scale = (bucket_count as f64 / (high - low)).clamp(f64::MIN_POSITIVE, f64::MAX);
    let last = (bucket_count - 1) as f64;
    InstructionSet::best().vectorise(
        #[inline(always)]
        || {
            for (bucket, &value) in buckets.iter_mut().zip(values) {
                let position = (value - low) * scale;
                let position = if position < last { position } else { last };
                let position = if position > 0.0 { position } else { 0.0 };
                let position = if value.is_nan() { last + 1.0 } else { position };
                // Adding 2⁵² leaves the nearest integer in the low bits.
                *bucket = (position + (1u64 << 52) as f64).to_bits() as u16;
            }
        },
    );
    // Missing values fill one more bucket at the end.
    let mut offsets = vec![0; bucket_count + 1];
    for_each_grouped(buckets, usize::from, |bucket| offsets[bucket] += 1);
    let mut total = 0;
    for offset in &mut offsets {
        (*offset, total) = (total, total + *offset);
    }
    let mut remaining = values.iter();
    for_each_grouped(
        buckets,
        |bucket| {
            let offset = &mut offsets[usize::from(bucket)];
            *offset += 1;
            (*offset - 1, remaining.next().copied().unwrap_or(f64::NAN))
        },
        |(index, value)| sorted[index] = value,
    );
    offsets.truncate(bucket_count);
    offsets
}

/// Encodes the columns of `blocks` with the `edges` of [`fit_bins`].
///
/// With B bins, bin i has code i + 1, and a value between bins i and i + 1 has code B + i + 1.
pub fn assign_bins(
    blocks: &[ArrayView2<f64>],
    edges: ArrayView3<f64>,
    codes: ArrayViewMut2<u8>,
    progress: &Progress,
) -> Result<()> {
    let mut codes = Some(codes);
    let tasks = split_batches(blocks).into_iter().map(|(first, values)| {
        let edges = edges.slice_move(s![first..first + values.ncols(), .., ..]);
        (values, edges, split_off(&mut codes, values.ncols()))
    });
    run_tasks(tasks, progress, |(values, edges, mut codes)| {
        let stride = values.nrows().min(TILE_ROWS) + 8;
        let mut buffer = vec![0.0; stride * values.ncols()];
        let tiles = values.axis_chunks_iter(Axis(0), TILE_ROWS);
        for (tile, mut codes) in tiles.zip(codes.axis_chunks_iter_mut(Axis(1), TILE_ROWS)) {
            copy_columns(tile, &mut buffer, stride);
            let columns = buffer.chunks(stride).zip(codes.outer_iter_mut());
            for (edges, (values, codes)) in edges.outer_iter().zip(columns) {
                let codes = codes.into_slice().expect("codes must be contiguous");
                write_codes(values, edges, codes);
            }
        }
        Ok(())
    })
}

/// Encodes one column by counting the edges below each value, which vectorises, unlike a search.
fn write_codes(values: &[f64], edges: ArrayView2<f64>, codes: &mut [u8]) {
    let (maxima, minima) = (get_row(&edges, 0), get_row(&edges, 1));
    let edge_count = maxima.partition_point(|edge| !edge.is_nan());
    let (maxima, minima) = (&maxima[..edge_count], &minima[..edge_count]);
    InstructionSet::best().vectorise(
        #[inline(always)]
        || {
            let (groups, tail) = codes.as_chunks_mut::<LANES>();
            for (codes, values) in groups.iter_mut().zip(values.as_chunks().0) {
                *codes = find_codes::<LANES>(values, maxima, minima);
            }
            for (code, &value) in tail.iter_mut().zip(&values[LANES * groups.len()..]) {
                [*code] = find_codes::<1>(&[value], maxima, minima);
            }
        },
    );
}

#[inline(always)]
fn find_codes<const N: usize>(values: &[f64; N], maxima: &[f64], minima: &[f64]) -> [u8; N] {
    let (mut bins, mut entered_bins, mut codes) = ([0u64; N], [0u64; N], [0; N]);
    for (&maximum, &minimum) in maxima.iter().zip(minima) {
        for lane in 0..N {
            bins[lane] += u64::from(maximum < values[lane]);
            entered_bins[lane] += u64::from(minimum <= values[lane]);
        }
        // Keeps the compiler from vectorising across the edges instead of the lanes.
        std::hint::black_box(());
    }
    for lane in 0..N {
        let is_gap = bins[lane] != entered_bins[lane];
        let code = bins[lane] + 1 + u64::from(is_gap) * maxima.len() as u64;
        codes[lane] = if values[lane].is_nan() { MISSING_CODE } else { code as u8 };
    }
    codes
}
