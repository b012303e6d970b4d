//! Columns of any numeric type and layout, as contiguous bytes or `f64`.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, Axis, s};
use xxhash_rust::xxh3::Xxh3Default;

use super::bytes::{MAX_BATCH_COLUMNS, load_bytes};
use super::group::sort_by;
use crate::memory::{allocate_capacity, borrow_scratch};
use crate::{Progress, Result};

/// Columns are loaded as `f64` together up to these numbers of columns and cells.
const MAX_FLOAT_COLUMNS: usize = 16;
const MAX_FLOAT_CELLS: usize = 1 << 23;

/// Row-major values are transposed to `f64` this many rows at a time.
const TRANSPOSED_ROWS: usize = 32;

macro_rules! define_values {
    ($($name:ident $type:ty),*) => {
        /// A rows × columns view.
        pub enum Values<'a> {
            $($name(ArrayView2<'a, $type>)),*
        }

        impl Values<'_> {
            /// The shape and the strides.
            fn layout(&self) -> (&[usize], &[isize]) {
                match self {
                    $(Self::$name(view) => (view.shape(), view.strides())),*
                }
            }

            #[inline(always)]
            fn load_floats(
                &self,
                columns: Range<usize>,
                output: &mut [f64],
                progress: &Progress,
            ) -> Result<()> {
                match self {
                    $(Self::$name(view) => {
                        load_floats(view.slice(s![.., columns]), output, |x| x as f64, progress)
                    })*
                }
            }

            #[inline(always)]
            fn load_bytes(
                &self,
                columns: Range<usize>,
                output: &mut [u8],
                stride: usize,
                progress: &Progress,
            ) -> Result<bool> {
                match self {
                    $(Self::$name(view) => {
                        load_bytes(view.slice(s![.., columns]), output, stride, progress)
                    })*
                }
            }
        }
    };
}
define_values!(
    F64 f64, F32 f32, I64 i64, I32 i32, I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8
);

/// Columns of one type. NaN is missing, as is any cell whose `mask` is not 0.
pub struct ValueBlock<'a> {
    pub values: Values<'a>,
    pub mask: Option<ArrayView2<'a, u8>>,
    /// If true, each distinct value gets a state, however many there are.
    pub is_categorical: bool,
}

impl ValueBlock<'_> {
    pub fn column_count(&self) -> usize {
        self.values.layout().0[1]
    }
}

/// Columns that are loaded together.
pub struct ColumnBatch<'a> {
    pub block: &'a ValueBlock<'a>,
    columns: Range<usize>,
}

/// Adjacent columns of a row-major block share cache lines, so they are loaded together.
pub fn split_into_batches<'a>(blocks: &'a [ValueBlock<'a>]) -> Vec<ColumnBatch<'a>> {
    let split_block = |block: &'a ValueBlock<'a>| {
        let (shape, strides) = block.values.layout();
        let width = match shape[1].div_ceil(rayon::current_num_threads()) {
            _ if strides[0] == 1 => 1,
            share @ ..8 => share.max(1),
            share => share.div_ceil(2).next_multiple_of(8).min(MAX_BATCH_COLUMNS),
        };
        ColumnBatch { block, columns: 0..shape[1] }.split(width)
    };
    blocks.iter().flat_map(split_block).collect()
}

impl<'a> ColumnBatch<'a> {
    fn split(&self, width: usize) -> impl Iterator<Item = ColumnBatch<'a>> + use<'a> {
        let (block, end) = (self.block, self.columns.end);
        let starts = self.columns.clone().step_by(width);
        starts.map(move |start| ColumnBatch { block, columns: start..end.min(start + width) })
    }

    fn row_count(&self) -> usize {
        self.block.values.layout().0[0]
    }

    /// Each column as bytes, if all are complete and hold only small integers.
    #[inline(always)]
    pub fn load_bytes<'b>(
        &self,
        buffer: &'b mut Vec<u8>,
        progress: &Progress,
    ) -> Result<Option<impl Iterator<Item = &'b mut [u8]> + use<'b>>> {
        if self.block.mask.is_some() {
            return Ok(None);
        }
        let (row_count, width) = (self.row_count(), self.columns.len());
        // An odd number of cache lines keeps the columns in different cache sets.
        let stride = (row_count.div_ceil(64) | 1) * 64;
        let is_contiguous = self.block.values.layout().1[0] == 1 && width == 1;
        let buffer = borrow_scratch(
            buffer,
            stride * if is_contiguous { 1 } else { width.next_multiple_of(8) },
        )?;
        let all_fit =
            self.block.values.load_bytes(self.columns.clone(), buffer, stride, progress)?;
        Ok(all_fit.then(|| {
            buffer.chunks_mut(stride).take(width).map(move |column| &mut column[..row_count])
        }))
    }

    /// Batches that are narrow enough for `load_floats`.
    pub fn split_for_floats(&self) -> impl Iterator<Item = ColumnBatch<'a>> {
        self.split((MAX_FLOAT_CELLS / self.row_count().max(1)).clamp(1, MAX_FLOAT_COLUMNS))
    }

    /// Each column's values, to be passed to `finish_column`.
    #[inline(always)]
    pub fn load_floats<'b>(
        &self,
        buffer: &'b mut Vec<f64>,
        progress: &Progress,
    ) -> Result<impl Iterator<Item = &'b mut [f64]> + use<'b>> {
        let row_count = self.row_count();
        // An odd number of cache lines, as in `load_bytes`.
        let stride = (row_count.div_ceil(8) | 1) * 8;
        let buffer = borrow_scratch(buffer, stride * self.columns.len())?;
        self.block.values.load_floats(self.columns.clone(), buffer, progress)?;
        Ok(buffer.chunks_mut(stride).map(move |column| &mut column[..row_count]))
    }

    /// Applies the mask to the batch's column at `offset`. If `f64` rounded its integers, replaces
    /// them by their ranks, and returns a fingerprint of the exact values.
    #[inline(always)]
    pub fn finish_column(
        &self,
        offset: usize,
        values: &mut [f64],
        progress: &Progress,
    ) -> Result<Option<u128>> {
        let column = self.columns.start + offset;
        if let Some(mask) = &self.block.mask {
            for rows in progress.split_rows(values.len()) {
                let rows = rows?;
                for (value, &is_missing) in
                    values[rows.clone()].iter_mut().zip(mask.slice(s![rows, column]))
                {
                    *value = if is_missing == 0 { *value } else { f64::NAN };
                }
            }
        }
        match &self.block.values {
            Values::I64(view) => rank_if_rounded(view.column(column), values, progress),
            Values::U64(view) => rank_if_rounded(view.column(column), values, progress),
            _ => Ok(None),
        }
    }
}

#[inline(always)]
fn load_floats<T: Copy>(
    view: ArrayView2<T>,
    output: &mut [f64],
    convert: impl Fn(T) -> f64,
    progress: &Progress,
) -> Result<()> {
    // Equal values get equal bits, so that they hash alike. Adding 0 turns −0 into 0.
    let canonicalise = |x: T| if convert(x).is_nan() { f64::NAN } else { convert(x) + 0.0 };
    if let (1, Some(column)) = (view.ncols(), view.as_slice()) {
        for rows in progress.split_rows(column.len()) {
            let rows = rows?;
            for (output, &value) in output[rows.clone()].iter_mut().zip(&column[rows]) {
                *output = canonicalise(value);
            }
        }
        return Ok(());
    }
    let stride = output.len() / view.ncols();
    for (index, rows) in view.axis_chunks_iter(Axis(0), TRANSPOSED_ROWS).enumerate() {
        progress.check()?;
        for (output, column) in output.chunks_mut(stride).zip(rows.columns()) {
            for (row, output) in
                output[index * TRANSPOSED_ROWS..][..column.len()].iter_mut().enumerate()
            {
                *output = canonicalise(column[row]);
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn rank_if_rounded<T: Copy + Into<i128>>(
    integers: ArrayView1<T>,
    values: &mut [f64],
    progress: &Progress,
) -> Result<Option<u128>> {
    const MIN_INEXACT: f64 = (1u64 << 53) as f64;
    let mut is_rounded = false;
    for rows in progress.split_rows(values.len()) {
        let mut rows = rows?;
        let mut has_large = false;
        for value in &values[rows.clone()] {
            has_large |= value.abs() >= MIN_INEXACT;
        }
        is_rounded = is_rounded
            || has_large
                && rows.any(|row| {
                    !values[row].is_nan() && values[row] as i128 != integers[row].into()
                });
    }
    if !is_rounded {
        return Ok(None);
    }
    let mut entries: Vec<[i128; 2]> = allocate_capacity(values.len())?;
    let mut hasher = Xxh3Default::new();
    for rows in progress.split_rows(values.len()) {
        let (start, observed) = (entries.len(), rows?.filter(|&row| !values[row].is_nan()));
        entries.extend(observed.map(|row| [integers[row].into(), row as i128]));
        hasher.update(bytemuck::cast_slice(&entries[start..]));
    }
    sort_by(&mut entries, progress, |a, b| a[0].cmp(&b[0]))?;
    for (rank, run) in entries.chunk_by(|a, b| a[0] == b[0]).enumerate() {
        progress.check()?;
        run.iter().for_each(|&[_, row]| values[row as usize] = rank as f64);
    }
    Ok(Some(hasher.digest128()))
}
