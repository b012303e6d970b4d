//! Matrices that several threads fill at once.

use std::marker::PhantomData;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::memory::allocate_zeroed;
use crate::simd::{prefetch, prefetch_range};
use crate::{Progress, Result};

const PAGE_BYTES: usize = 4 << 10;
const HUGE_PAGE_BYTES: usize = 2 << 20;
const CACHE_LINE_BYTES: usize = 64;

/// Transposed values are buffered until they fill this many bytes of each matrix row.
const BUFFERED_BYTES: usize = 2 * CACHE_LINE_BYTES;

/// How many matrix rows ahead the transposed writes are prefetched.
const PREFETCH_ROWS: usize = 8;

/// A symmetric matrix has the same columns down and across. In any other, the columns from index
/// `height` are across.
#[derive(Clone, Copy)]
pub struct MatrixShape {
    pub height: usize,
    pub width: usize,
    pub is_symmetric: bool,
}

pub struct SharedMatrix<'a, T> {
    cells: *mut T,
    shape: MatrixShape,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: a shared reference gives access only through `commit_row`, whose callers ensure that no
// cell is written twice. Nothing reads the cells.
unsafe impl<T: Send> Sync for SharedMatrix<'_, T> {}

impl<'a, T: Pod + Send> SharedMatrix<'a, T> {
    pub fn new(
        cells: Option<&'a mut [T]>,
        shape: MatrixShape,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let Some(cells) = cells else { return Ok(None) };
        assert_eq!(
            cells.len(),
            shape.height * shape.width,
            "a matrix must have height × width cells"
        );
        // Threads that fault on one page together each clear a page, so divide the pages first.
        let head_length = cells.as_ptr().align_offset(HUGE_PAGE_BYTES).min(cells.len());
        let (head, tail) = cells.split_at_mut(head_length);
        let chunks =
            rayon::iter::once(head).chain(tail.par_chunks_mut(HUGE_PAGE_BYTES / size_of::<T>()));
        chunks.try_for_each(|chunk| {
            chunk
                .iter_mut()
                .step_by(PAGE_BYTES / size_of::<T>())
                .for_each(|cell| *cell = T::zeroed());
            progress.check()
        })?;
        Ok(Some(SharedMatrix { cells: cells.as_mut_ptr(), shape, borrow: PhantomData }))
    }

    pub fn fill_diagonal(self, get_value: impl Fn(usize) -> T + Sync) {
        let MatrixShape { height, width, .. } = self.shape;
        // SAFETY: this is the slice that `new` borrowed, and `self` is owned, so no writer remains.
        let cells = unsafe { std::slice::from_raw_parts_mut(self.cells, height * width) };
        let rows = cells.par_chunks_mut(width.max(1)).with_min_len(256).enumerate();
        rows.for_each(|(index, row)| row[index] = get_value(index));
    }
}

/// Writes the values of one column after another against a fixed list of partners.
pub struct MatrixWriter<'a, T> {
    matrix: &'a SharedMatrix<'a, T>,
    /// Each partner's row or column in the matrix.
    partners: Vec<usize>,
    /// Whether the partners are columns of the matrix, rows, or (if it is symmetric) both.
    partners_are_columns: bool,
    partners_are_rows: bool,
    is_contiguous: bool,
    /// The rows of values whose transposes are not yet written, `stride` apart.
    buffer: Vec<T>,
    stride: usize,
    /// The matrix column and the number of values of each buffered row.
    buffered_columns: Vec<usize>,
    buffered_lengths: Vec<usize>,
}

impl<'a, T: Pod> MatrixWriter<'a, T> {
    const CAPACITY: usize = BUFFERED_BYTES / size_of::<T>();

    pub fn new(matrix: &'a SharedMatrix<'a, T>, partners: &[usize]) -> Result<Self> {
        let MatrixShape { height, width, is_symmetric } = matrix.shape;
        let partners_are_rows = partners.first().is_some_and(|&y| y < height);
        let offset = if partners_are_rows { 0 } else { height };
        let partners: Vec<usize> = partners.iter().map(|y| y - offset).collect();
        let limit = if partners_are_rows { height } else { width };
        assert!(partners.iter().all(|&y| y < limit), "partners must lie on one side of the matrix");
        // An odd number of cache lines keeps the buffered rows in different cache sets.
        let line_length = CACHE_LINE_BYTES / size_of::<T>();
        let stride = (partners.len().div_ceil(line_length) | 1) * line_length;
        Ok(MatrixWriter {
            matrix,
            partners_are_columns: is_symmetric || !partners_are_rows,
            partners_are_rows,
            is_contiguous: partners.array_windows().all(|&[a, b]| a + 1 == b),
            partners,
            buffer: allocate_zeroed(stride * Self::CAPACITY)?,
            stride,
            buffered_columns: vec![],
            buffered_lengths: vec![],
        })
    }

    /// The buffer for the next column's values against the first `length` partners.
    #[inline(always)]
    pub fn next_row(&mut self, length: usize) -> &mut [T] {
        &mut self.buffer[self.buffered_columns.len() * self.stride..][..length]
    }

    /// Writes the values in `next_row(length)` as those of column `x`, now or by the next `flush`.
    ///
    /// # Safety
    /// No writer of this matrix may be given any of these pairs again.
    #[inline(always)]
    pub unsafe fn commit_row(&mut self, x: usize, length: usize) {
        let MatrixShape { height, width, is_symmetric } = self.matrix.shape;
        if self.partners_are_columns {
            assert!(x < height, "x must be a row of the matrix");
            let values = &self.buffer[self.buffered_columns.len() * self.stride..][..length];
            let partners = &self.partners[..length];
            // SAFETY: `x < height` and each partner is below `width`, so the cells are in bounds,
            // and no other thread accesses them.
            unsafe {
                let row = self.matrix.cells.add(x * width);
                if let (true, Some(&first)) = (self.is_contiguous, partners.first()) {
                    row.add(first).copy_from_nonoverlapping(values.as_ptr(), length);
                    // The next column usually has the next row.
                    prefetch_range(row.wrapping_add(width + first), length);
                } else {
                    partners.iter().zip(values).for_each(|(&y, &value)| row.add(y).write(value));
                }
            }
        }
        if self.partners_are_rows {
            let column = if is_symmetric { x } else { x - height };
            assert!(column < width, "x must be a column of the matrix");
            assert!(self.buffered_lengths.last() <= Some(&length), "lengths must not decrease");
            self.buffered_columns.push(column);
            self.buffered_lengths.push(length);
            if self.buffered_columns.len() == Self::CAPACITY {
                self.flush();
            }
        }
    }

    /// Writes the transposes of the buffered rows.
    #[inline(never)]
    pub fn flush(&mut self) {
        let (columns, lengths) = (&self.buffered_columns[..], &self.buffered_lengths[..]);
        let Some(&max_length) = lengths.last() else { return };
        let (cells, width, stride) = (self.matrix.cells, self.matrix.shape.width, self.stride);
        let buffer = &self.buffer[..columns.len() * stride];
        let is_contiguous = columns.array_windows().all(|&[a, b]| a + 1 == b);
        let mut start = 0;
        for (offset, &y) in self.partners[..max_length].iter().enumerate() {
            if let Some(ahead) = self.partners.get(offset + PREFETCH_ROWS) {
                for column in columns.iter().step_by(Self::CAPACITY / 4).chain(columns.last()) {
                    prefetch(cells.wrapping_add(ahead * width + column));
                }
            }
            while lengths[start] <= offset {
                start += 1;
            }
            let row = cells.wrapping_add(y * width);
            let write = |index: usize, column: usize| {
                debug_assert!(offset < stride && y < self.matrix.shape.height && column < width);
                // SAFETY: `offset < stride`, so the read is in bounds. `new` and `commit_row`
                // checked `y` and `column`, and no other thread accesses that cell.
                unsafe { row.add(column).write(*buffer.get_unchecked(index * stride + offset)) };
            };
            if is_contiguous && start == 0 && columns.len() == Self::CAPACITY {
                let first = columns[0];
                (0..Self::CAPACITY).for_each(|index| write(index, first + index));
            } else {
                (start..).zip(&columns[start..]).for_each(|(index, &column)| write(index, column));
            }
        }
        self.buffered_columns.clear();
        self.buffered_lengths.clear();
    }
}
