//! The product of a symmetric matrix, stored as tiles, with a block of vectors.
//!
//! Tiles are cut into square patches. A patch off the diagonal is read once, and multiplied both as
//! it is and transposed. Each SIMD lane holds one of the vectors, so the order of every sum is the
//! same for any register width.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use ndarray::{Array2, ArrayView2};
use num_traits::AsPrimitive;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::memory::allocate_zeroed;
use crate::simd::{convert_from_f16, prefetch, vectorise};
use crate::{InstructionSet, Progress, Result};

/// Rows that share each load of the vectors. With their sums, they fill 16 registers.
const STRIP_ROWS: usize = 6;

/// A strip of a patch stays in the L1 cache, and the patch's vectors and sums in the L2 cache.
const PATCH_EDGE: usize = 80 * STRIP_ROWS;

/// The patches' products are kept until this many for each thread are ready to be summed.
const PATCHES_PER_THREAD: usize = 32;

/// The number of rows of the product that one thread sums at a time.
const SUMMED_ROWS: usize = 256;

/// A row-major part of a symmetric matrix. Off the diagonal, it also represents its transpose. On
/// the diagonal, it must be square and symmetric.
pub struct Tile<'a> {
    pub cells: TileCells<'a>,
    pub first_row: usize,
    pub first_column: usize,
    pub width: usize,
}

#[derive(Clone, Copy)]
pub enum TileCells<'a> {
    F16(&'a [f16]),
    F32(&'a [f32]),
}

/// Evaluates `$body` with `$slice` bound to the slice in a `TileCells`.
macro_rules! with_cells {
    ($cells:expr, $slice:ident => $body:expr) => {
        match $cells {
            TileCells::F16($slice) => $body,
            TileCells::F32($slice) => $body,
        }
    };
}

/// The product of the tiles' matrix with the columns of `block`. If all tiles are `f16`, each patch
/// is multiplied in `f32`, which is twice as fast; otherwise in `f64`.
///
/// # Panics
/// If a tile is empty or lies outside the matrix, which has as many rows as `block`.
pub fn multiply_tiles(
    tiles: &[Tile],
    block: ArrayView2<f64>,
    instruction_set: InstructionSet,
    progress: &Progress,
) -> Result<Array2<f64>> {
    let patches = &tiles.iter().flat_map(split_tile).collect::<Vec<_>>();
    let is_half = tiles.iter().all(|tile| matches!(tile.cells, TileCells::F16(_)));
    instruction_set.dispatch(Multiplication { patches, block, is_half, progress })
}

struct Patch<'a> {
    tile: &'a Tile<'a>,
    /// The rows and columns of the whole matrix.
    rows: Range<usize>,
    columns: Range<usize>,
}

/// Of a tile on the diagonal, only the lower triangle of patches.
fn split_tile<'a>(tile: &'a Tile) -> impl Iterator<Item = Patch<'a>> {
    let split = |start: usize, length: usize| {
        let starts = (start..start + length).step_by(PATCH_EDGE);
        starts.map(move |first| first..(start + length).min(first + PATCH_EDGE))
    };
    let height = with_cells!(tile.cells, cells => cells.len()) / tile.width;
    let patches = split(tile.first_row, height).flat_map(move |rows| {
        split(tile.first_column, tile.width).map(move |columns| Patch {
            tile,
            rows: rows.clone(),
            columns,
        })
    });
    patches.filter(|patch| {
        tile.first_row != tile.first_column || patch.columns.start <= patch.rows.start
    })
}

/// The type that a patch is multiplied in.
trait Float: Pod + Send + Sync + Into<f64> {
    type Vector<S: Simd>: Pod + Send + Sync;

    fn from_f64(value: f64) -> Self;
    /// Converts the cells from index `start`.
    fn load(cells: TileCells, start: usize, output: &mut [Self]);
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// `a * b + c`.
    fn mul_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
}

macro_rules! implement_float {
    ($type:ty, $vector:ident, $splat:ident, $mul_add:ident, $from_f16:expr) => {
        impl Float for $type {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value.as_()
            }

            #[inline(always)]
            fn load(cells: TileCells, start: usize, output: &mut [Self]) {
                match cells {
                    TileCells::F16(cells) => $from_f16(&cells[start..][..output.len()], output),
                    TileCells::F32(cells) => output
                        .iter_mut()
                        .zip(&cells[start..])
                        .for_each(|(to, from)| *to = from.as_()),
                }
            }

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(
                simd: S,
                a: S::$vector,
                b: S::$vector,
                c: S::$vector,
            ) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    };
}
implement_float!(f32, f32s, splat_f32s, mul_add_e_f32s, convert_from_f16);
implement_float!(
    f64,
    f64s,
    splat_f64s,
    mul_add_e_f64s,
    half::slice::HalfFloatSliceExt::convert_to_f64_slice
);

struct Multiplication<'a, 'b> {
    patches: &'a [Patch<'a>],
    block: ArrayView2<'b, f64>,
    is_half: bool,
    progress: &'a Progress,
}

impl WithSimd for Multiplication<'_, '_> {
    type Output = Result<Array2<f64>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        if self.is_half { self.run::<S, f32>(simd) } else { self.run::<S, f64>(simd) }
    }
}

impl Multiplication<'_, '_> {
    fn run<S: Simd, F: Float>(&self, simd: S) -> Result<Array2<f64>> {
        let (size, vector_count) = self.block.dim();
        let lane_count = size_of::<F::Vector<S>>() / size_of::<F>();
        let group_count = vector_count.div_ceil(lane_count);
        let mut product = allocate_zeroed::<f64>(size * vector_count)?;
        if product.is_empty() {
            return Ok(Array2::zeros(self.block.dim()));
        }

        // One register for each group of vectors and each row, group by group.
        let mut vectors = allocate_zeroed::<F::Vector<S>>(group_count * size)?;
        vectors.par_iter_mut().with_min_len(4 * SUMMED_ROWS).enumerate().for_each(
            |(index, register)| {
                let (row, first) = (index % size, index / size * lane_count);
                let lanes = cast_slice_mut::<_, F>(std::slice::from_mut(register));
                lanes
                    .iter_mut()
                    .zip(first..vector_count)
                    .for_each(|(lane, c)| *lane = F::from_f64(self.block[[row, c]]));
            },
        );

        let batch_size =
            self.patches.len().clamp(1, PATCHES_PER_THREAD * rayon::current_num_threads());
        let part_size = 2 * PATCH_EDGE * group_count;
        let mut parts = allocate_zeroed::<F::Vector<S>>(batch_size * part_size)?;
        for patches in self.patches.chunks(batch_size) {
            patches.par_iter().zip(parts.par_chunks_mut(part_size)).with_max_len(1).try_for_each(
                |(patch, part)| {
                    vectorise(
                        simd,
                        #[inline(always)]
                        || {
                            multiply_patch::<S, F>(
                                simd,
                                patch,
                                &vectors,
                                size,
                                part.as_chunks_mut().0.as_chunks_mut().0,
                            )
                        },
                    );
                    self.progress.check()
                },
            )?;
            let chunks = product.par_chunks_mut(SUMMED_ROWS * vector_count).enumerate();
            chunks.for_each(|(index, output)| {
                // Each cell of the product gets its terms in the order of the patches.
                for (patch, part) in patches.iter().zip(parts.chunks(part_size)) {
                    add_part::<S, F>(patch, part, index * SUMMED_ROWS, vector_count, output);
                }
            });
        }
        Ok(Array2::from_shape_vec(self.block.dim(), product).expect("one value for each cell"))
    }
}

/// Adds what `multiply_patch` wrote to `output`, which is the product's rows from `first_row`.
fn add_part<S: Simd, F: Float>(
    patch: &Patch,
    part: &[F::Vector<S>],
    first_row: usize,
    vector_count: usize,
    output: &mut [f64],
) {
    let lane_count = size_of::<F::Vector<S>>() / size_of::<F>();
    let side_count = if patch.rows == patch.columns { 1 } else { 2 };
    for (side, rows) in [&patch.rows, &patch.columns][..side_count].iter().enumerate() {
        for row in rows.start.max(first_row)..rows.end.min(first_row + SUMMED_ROWS) {
            let sums = &mut output[(row - first_row) * vector_count..][..vector_count];
            let groups = part[side * PATCH_EDGE + row - rows.start..].chunks(2 * PATCH_EDGE);
            for (sums, registers) in sums.chunks_mut(lane_count).zip(groups) {
                let terms = cast_slice::<_, F>(&registers[..1]);
                sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term.into());
            }
        }
    }
}

/// For each group of vectors, writes the patch's product and that of its transpose.
#[inline(always)]
fn multiply_patch<S: Simd, F: Float>(
    simd: S,
    Patch { tile, rows, columns }: &Patch,
    vectors: &[F::Vector<S>],
    size: usize,
    output: &mut [[[F::Vector<S>; PATCH_EDGE]; 2]],
) {
    let zero = F::Vector::<S>::zeroed();
    output.iter_mut().for_each(|[_, transposed]| transposed.fill(zero));
    let mut strip = [[F::zeroed(); PATCH_EDGE]; STRIP_ROWS];
    let (address, cell_bytes) =
        with_cells!(tile.cells, cells => (cells.as_ptr().cast::<u8>(), size_of_val(&cells[0])));
    let get_index =
        |row: usize| (row - tile.first_row) * tile.width + columns.start - tile.first_column;
    for first_row in rows.clone().step_by(STRIP_ROWS) {
        for (row, cells) in (first_row..).zip(&mut strip) {
            if row < rows.end {
                F::load(tile.cells, get_index(row), &mut cells[..columns.len()]);
            } else {
                cells.fill(F::zeroed());
            }
        }
        // The next strip is prefetched a little at a time, between the multiplications.
        let next_strip = address.wrapping_add(get_index(first_row + STRIP_ROWS) * cell_bytes);
        let line_columns = 64 / cell_bytes;
        for (vectors, [direct, transposed]) in vectors.chunks(size).zip(&mut *output) {
            let mut row_vectors = [zero; STRIP_ROWS];
            row_vectors
                .iter_mut()
                .zip(&vectors[first_row..rows.end])
                .for_each(|(to, from)| *to = *from);
            let mut sums = [zero; STRIP_ROWS];
            let vectors = &vectors[columns.clone()];
            for start in (0..vectors.len()).step_by(line_columns) {
                for row in 0..STRIP_ROWS {
                    prefetch(next_strip.wrapping_add((row * tile.width + start) * cell_bytes));
                }
                for column in start..vectors.len().min(start + line_columns).min(PATCH_EDGE) {
                    let (vector, mut total) = (vectors[column], transposed[column]);
                    for row in 0..STRIP_ROWS {
                        let cell = strip[row][column].splat(simd);
                        sums[row] = F::mul_add(simd, cell, vector, sums[row]);
                        total = F::mul_add(simd, cell, row_vectors[row], total);
                    }
                    transposed[column] = total;
                }
            }
            direct[first_row - rows.start..][..STRIP_ROWS].copy_from_slice(&sums);
        }
    }
}
