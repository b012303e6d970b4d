//! Each row's posterior distribution of the factors.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, Axis};

use super::{MISSING_CODE, TILE_ROWS, get_row, run_tasks};
use crate::{InstructionSet, Progress, Result};

/// The number of values that a factor takes on the latent grid.
pub const GRID_SIZE: usize = 32;
/// Likelihood ratios lie within 10^±6, so this many can be multiplied within the range of `f64`.
const RESCALE_COLUMNS: usize = 16;
/// Keeps posterior weights away from subnormal numbers, which are slow.
const MIN_WEIGHT: f64 = 1e-150;

type Grid = [f64; GRID_SIZE];

/// Writes each row's posterior on the grid to `output` (rows × grid), and the logarithm of its
/// normalising constant to `log_likelihoods`.
///
/// `ratios[column, state, point]` is P(state | point) / P(state).
pub fn compute_grid_posteriors(
    codes: ArrayView2<u8>,
    ratios: ArrayView3<f64>,
    prior: &Grid,
    output: &mut [Grid],
    log_likelihoods: &mut [f64],
    progress: &Progress,
) -> Result<()> {
    assert_eq!((ratios.dim().0, ratios.dim().2), (codes.nrows(), GRID_SIZE));
    assert_eq!((output.len(), log_likelihoods.len()), (codes.ncols(), codes.ncols()));
    let state_count = ratios.dim().1;
    let ratios: &[Grid] = ratios.as_slice().expect("ratios must be contiguous").as_chunks().0;
    let instruction_set = InstructionSet::best();
    let tiles = codes
        .axis_chunks_iter(Axis(1), TILE_ROWS)
        .zip(output.chunks_mut(TILE_ROWS).zip(log_likelihoods.chunks_mut(TILE_ROWS)));
    run_tasks(tiles, progress, |(codes, (output, log_likelihoods))| {
        output.fill(*prior);
        log_likelihoods.fill(0.0);
        let columns = (0..codes.nrows()).map(|column| get_row(&codes, column));
        let columns: Vec<_> = columns.zip(ratios.chunks(state_count)).collect();
        instruction_set.vectorise(
            #[inline(always)]
            || {
                for batch in columns.chunks(RESCALE_COLUMNS) {
                    for (row, posterior) in output.iter_mut().enumerate() {
                        let mut weights = *posterior;
                        for (codes, ratios) in batch {
                            let ratios = &ratios[usize::from(codes[row])];
                            weights.iter_mut().zip(ratios).for_each(|(x, ratio)| *x *= ratio);
                        }
                        let total = sum_pairwise(weights);
                        let scale = total.recip();
                        *posterior = std::array::from_fn(|i| weights[i] * scale + MIN_WEIGHT);
                        log_likelihoods[row] += total.ln();
                    }
                }
            },
        );
        Ok(())
    })
}

#[inline(always)]
fn sum_pairwise(terms: Grid) -> f64 {
    let half: [f64; GRID_SIZE / 2] = std::array::from_fn(|i| terms[i] + terms[i + GRID_SIZE / 2]);
    let quarter: [f64; GRID_SIZE / 4] = std::array::from_fn(|i| half[i] + half[i + GRID_SIZE / 4]);
    quarter.iter().sum()
}

/// Replaces each row's evidence h (factors × rows) in `means` by its posterior mean J⁻¹h, and its
/// extra precisions e (likewise) in `variances` by the diagonal of J⁻¹.
///
/// J is `precision` + diag(e), less aaᵀ for each missing cell, where a is the column's row of
/// `discriminations`. It must be positive definite.
pub fn solve_gaussian_posteriors(
    codes: ArrayView2<u8>,
    discriminations: ArrayView2<f64>,
    precision: &[f64],
    mut means: ArrayViewMut2<f64>,
    mut variances: ArrayViewMut2<f64>,
    progress: &Progress,
) -> Result<()> {
    let size = discriminations.ncols();
    assert_eq!(precision.len(), size * size);
    assert_eq!([means.dim(), variances.dim()], [(size, codes.ncols()); 2]);
    let instruction_set = InstructionSet::best();
    let tiles = codes.axis_chunks_iter(Axis(1), SOLVE_ROWS).zip(
        (means.axis_chunks_iter_mut(Axis(1), SOLVE_ROWS))
            .zip(variances.axis_chunks_iter_mut(Axis(1), SOLVE_ROWS)),
    );
    run_tasks(tiles, progress, |(codes, (mut means, mut variances))| {
        let mut systems = Systems::new(precision, size);
        instruction_set.vectorise(
            #[inline(always)]
            || {
                for column in 0..codes.nrows() {
                    let discriminations = get_row(&discriminations, column);
                    systems.subtract_missing(get_row(&codes, column), discriminations);
                }
                systems.solve(&mut means, &mut variances);
            },
        );
        Ok(())
    })
}

/// Rows whose systems are solved together, one in each lane of a vector.
const SOLVE_ROWS: usize = 32;

type Lanes = [f64; SOLVE_ROWS];

/// The lower triangles of the matrices J of several rows.
struct Systems {
    entries: Vec<Lanes>,
    size: usize,
}

impl Systems {
    fn new(precision: &[f64], size: usize) -> Self {
        let rows = precision.chunks(size).enumerate().flat_map(|(i, row)| &row[..=i]);
        Self { entries: rows.map(|&entry| [entry; SOLVE_ROWS]).collect(), size }
    }

    #[inline(always)]
    fn get_entry(&mut self, i: usize, j: usize) -> &mut Lanes {
        let (row, column) = (i.max(j), i.min(j));
        &mut self.entries[row * (row + 1) / 2 + column]
    }

    #[inline(always)]
    fn subtract_missing(&mut self, codes: &[u8], discriminations: &[f64]) {
        if !codes.iter().fold(false, |found, &code| found | (code == MISSING_CODE)) {
            return;
        }
        let mut is_missing = [0.0; SOLVE_ROWS];
        for (lane, &code) in is_missing.iter_mut().zip(codes) {
            *lane = f64::from(u8::from(code == MISSING_CODE));
        }
        for (i, &left) in discriminations.iter().enumerate().filter(|(_, x)| **x != 0.0) {
            for (j, &right) in discriminations[..=i].iter().enumerate() {
                if right != 0.0 {
                    subtract_product(self.get_entry(i, j), &[left * right; _], &is_missing);
                }
            }
        }
    }

    /// Sweeps each pivot, which leaves −J⁻¹ in the entries.
    #[inline(always)]
    fn solve(&mut self, means: &mut ArrayViewMut2<f64>, variances: &mut ArrayViewMut2<f64>) {
        let size = self.size;
        let (mut evidence, mut column) = (vec![[0.0; SOLVE_ROWS]; size], vec![[0.0; _]; size]);
        for (i, evidence) in evidence.iter_mut().enumerate() {
            evidence.iter_mut().zip(means.row(i)).for_each(|(lane, &value)| *lane = value);
            let diagonal = self.get_entry(i, i).iter_mut();
            diagonal.zip(variances.row(i)).for_each(|(lane, &extra)| *lane += extra);
        }
        for pivot in 0..size {
            for (i, lanes) in column.iter_mut().enumerate() {
                *lanes = *self.get_entry(i, pivot);
            }
            let inverse: Lanes = std::array::from_fn(|lane| column[pivot][lane].recip());
            for i in 0..size {
                let ratio: Lanes = std::array::from_fn(|lane| column[i][lane] * inverse[lane]);
                for (j, lanes) in column[..=i].iter().enumerate() {
                    subtract_product(self.get_entry(i, j), &ratio, lanes);
                }
            }
            for (i, lanes) in column.iter().enumerate() {
                *self.get_entry(i, pivot) = std::array::from_fn(|lane| lanes[lane] * inverse[lane]);
            }
            *self.get_entry(pivot, pivot) = std::array::from_fn(|lane| -inverse[lane]);
        }
        for i in 0..size {
            let mut mean = [0.0; SOLVE_ROWS];
            for (j, evidence) in evidence.iter().enumerate() {
                subtract_product(&mut mean, self.get_entry(i, j), evidence);
            }
            means.row_mut(i).iter_mut().zip(mean).for_each(|(value, lane)| *value = lane);
            let diagonal = *self.get_entry(i, i);
            variances.row_mut(i).iter_mut().zip(diagonal).for_each(|(value, lane)| *value = -lane);
        }
    }
}

#[inline(always)]
fn subtract_product(target: &mut Lanes, left: &Lanes, right: &Lanes) {
    *target = std::array::from_fn(|lane| target[lane] - left[lane] * right[lane]);
}
