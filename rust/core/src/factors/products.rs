//! Products with the matrix Y[column, row] = `state_values[column, codes[column, row]]`, which is
//! never stored.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis};

use super::{TILE_ROWS, get_row, run_tasks};
use crate::simd::for_each_grouped;
use crate::{InstructionSet, Progress, Result};

/// Columns whose dot products share each load of the dense operand.
const DOT_COLUMNS: usize = 4;
/// Columns that reuse one tile of the dense operand while it is in the cache.
const BATCH_COLUMNS: usize = 16;

/// Decodes tiles of Y.
#[repr(C, align(64))]
struct Decoder {
    lookup: [f64; 256],
    tile: [f64; TILE_ROWS],
}

impl Decoder {
    fn new() -> Self {
        Self { lookup: [0.0; 256], tile: [0.0; TILE_ROWS] }
    }

    /// Not inlined: scalar loads are faster than vector gathers.
    #[inline(never)]
    fn decode(&mut self, state_values: &[f64], codes: &[u8]) -> &[f64] {
        self.lookup[..state_values.len()].copy_from_slice(state_values);
        let tile = &mut self.tile[..codes.len()];
        let (groups, tail) = tile.as_chunks_mut::<8>();
        for (values, &codes) in groups.iter_mut().zip(codes.as_chunks::<8>().0) {
            *values = codes.map(|code| self.lookup[usize::from(code)]);
        }
        for (value, &code) in tail.iter_mut().zip(&codes[8 * groups.len()..]) {
            *value = self.lookup[usize::from(code)];
        }
        tile
    }
}

/// Adds `weights`ᵀ Y to `output` (vectors × rows). Zero weights cost nothing.
pub fn multiply_codes(
    codes: ArrayView2<u8>,
    state_values: ArrayView2<f64>,
    weights: ArrayView2<f64>,
    mut output: ArrayViewMut2<f64>,
    progress: &Progress,
) -> Result<()> {
    assert_eq!(output.dim(), (weights.ncols(), codes.ncols()));
    let instruction_set = InstructionSet::best();
    let tiles = codes
        .axis_chunks_iter(Axis(1), TILE_ROWS)
        .zip(output.axis_chunks_iter_mut(Axis(1), TILE_ROWS));
    run_tasks(tiles, progress, |(codes, mut output)| {
        let mut sums: Vec<_> = output.outer_iter_mut().filter_map(|row| row.into_slice()).collect();
        let mut decoder = Decoder::new();
        instruction_set.vectorise(
            #[inline(always)]
            || {
                for column in 0..codes.nrows() {
                    let weights = get_row(&weights, column);
                    if weights.iter().all(|&weight| weight == 0.0) {
                        continue;
                    }
                    let values =
                        decoder.decode(get_row(&state_values, column), get_row(&codes, column));
                    for (sums, &weight) in sums.iter_mut().zip(weights) {
                        if weight != 0.0 {
                            sums.iter_mut().zip(values).for_each(|(sum, x)| *sum += weight * x);
                        }
                    }
                }
            },
        );
        Ok(())
    })
}

/// Adds Y `vectors`ᵀ to `output` (columns × vectors).
pub fn multiply_codes_transposed(
    codes: ArrayView2<u8>,
    state_values: ArrayView2<f64>,
    vectors: ArrayView2<f64>,
    mut output: ArrayViewMut2<f64>,
    progress: &Progress,
) -> Result<()> {
    assert_eq!(output.dim(), (codes.nrows(), vectors.nrows()));
    assert_eq!(codes.ncols(), vectors.ncols());
    let instruction_set = InstructionSet::best();
    let batches = output.axis_chunks_iter_mut(Axis(0), BATCH_COLUMNS).enumerate();
    run_tasks(batches, progress, |(batch, mut output)| {
        let mut decoders: [_; DOT_COLUMNS] = std::array::from_fn(|_| Decoder::new());
        for start in (0..codes.ncols()).step_by(TILE_ROWS) {
            let rows = start..codes.ncols().min(start + TILE_ROWS);
            let groups = output.axis_chunks_iter_mut(Axis(0), DOT_COLUMNS);
            for (first, mut output) in (batch * BATCH_COLUMNS..).step_by(DOT_COLUMNS).zip(groups) {
                for (column, decoder) in (first..first + output.nrows()).zip(&mut decoders) {
                    let codes = &get_row(&codes, column)[rows.clone()];
                    decoder.decode(get_row(&state_values, column), codes);
                }
                let tiles = decoders.each_ref().map(|decoder| &decoder.tile);
                for (index, mut sums) in output.columns_mut().into_iter().enumerate() {
                    let vector = &get_row(&vectors, index)[rows.clone()];
                    let dots = instruction_set.dispatch(DotProducts { tiles, vector });
                    sums.iter_mut().zip(dots).for_each(|(sum, dot)| *sum += dot);
                }
            }
        }
        Ok(())
    })
}

/// The dot products of `vector` with the start of each tile.
struct DotProducts<'a> {
    tiles: [&'a [f64; TILE_ROWS]; DOT_COLUMNS],
    vector: &'a [f64],
}

impl pulp::WithSimd for DotProducts<'_> {
    type Output = [f64; DOT_COLUMNS];

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
        let (head, tail) = S::as_simd_f64s(self.vector);
        let mut heads = [head; DOT_COLUMNS];
        for (slot, tile) in heads.iter_mut().zip(self.tiles) {
            *slot = &S::as_simd_f64s(tile).0[..head.len()];
        }
        let mut sums = [simd.splat_f64s(0.0); DOT_COLUMNS];
        for (index, &values) in head.iter().enumerate() {
            for (sum, tile) in sums.iter_mut().zip(heads) {
                *sum = simd.mul_add_e_f64s(values, tile[index], *sum);
            }
        }
        let mut dots = [0.0; DOT_COLUMNS];
        for ((dot, sum), tile) in dots.iter_mut().zip(sums).zip(self.tiles) {
            let tile_tail = &tile[self.vector.len() - tail.len()..];
            let rest: f64 = tail.iter().zip(tile_tail).map(|(x, y)| x * y).sum();
            *dot = simd.reduce_sum_f64s(sum) + rest;
        }
        dots
    }
}

/// Adds `row_values[sources[column], row]` to `output[column, codes[column, row]]` for each cell.
/// The last axis of both has length `WIDTH`.
pub fn sum_by_state<const WIDTH: usize>(
    codes: ArrayView2<u8>,
    row_values: ArrayView3<f64>,
    sources: &[usize],
    mut output: ArrayViewMut3<f64>,
    progress: &Progress,
) -> Result<()> {
    assert_eq!((row_values.dim().1, row_values.dim().2), (codes.ncols(), WIDTH));
    assert_eq!((output.dim().0, output.dim().2), (codes.nrows(), WIDTH));
    let instruction_set = InstructionSet::best();
    run_tasks(output.outer_iter_mut().enumerate(), progress, |(column, sums)| {
        let values = row_values.index_axis(Axis(0), sources[column]);
        let values = values.as_slice().expect("row_values must be contiguous");
        let sums = sums.into_slice().expect("output must be contiguous");
        let (values, sums) = (values.as_chunks::<WIDTH>().0, sums.as_chunks_mut::<WIDTH>().0);
        instruction_set.vectorise(
            #[inline(always)]
            || {
                let mut rows = values.iter();
                for_each_grouped(
                    get_row(&codes, column),
                    |code| (usize::from(code), rows.next().expect("each row has values")),
                    |(state, values)| {
                        let mut sum = sums[state];
                        sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                        sums[state] = sum;
                    },
                );
            },
        );
        Ok(())
    })
}
