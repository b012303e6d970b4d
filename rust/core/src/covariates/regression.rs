//! Removing the effects of a design matrix by distribution regression.
//!
//! Regressing the indicator of "state ≤ k" on a basis estimates the conditional distribution
//! function at threshold k. Passing the quantiles through that function, repeatedly, makes every
//! state uncorrelated with every basis function.

use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::basis::{Basis, LinearSpline, NormalEquations, ObservedDesign, OrthogonalDesign, dot};
use super::quantiles::{ObservedCells, compute_thresholds, create_generator, rank_into_states};
use crate::memory::{allocate_filled, allocate_zeroed, collect_vec};
use crate::{Column, InstructionSet, Progress, Result};

/// A linear estimate of a probability can leave [0, 1]. Each further iteration corrects most of
/// what the last one left.
const ITERATIONS: usize = 4;
/// How many of those use the index spline, if the column has one.
const SPLINE_ITERATIONS: usize = 2;
/// Below this R², a column's probabilities are close enough to linear in the design.
const MIN_SPLINE_R_SQUARED: f64 = 0.15;
/// Knots for each unit of √(R² / (1 − R²)), which spaces them about one residual deviation apart.
const KNOTS_PER_SIGNAL_RATIO: f64 = 6.0;
const MAX_KNOTS: usize = 64;
const MIN_CELLS_PER_KNOT: usize = 25;
/// Columns whose effect matrices are summed in one task. It is fixed so that the sum is the same
/// for any thread count.
const COLUMNS_PER_TASK: usize = 32;

/// The sums of the basis functions over the cells in each state, as states × width.
#[inline(always)]
fn sum_by_state(basis: &impl Basis, states: &[u32], state_count: usize) -> Result<Vec<f64>> {
    let width = basis.function_count();
    let mut sums = allocate_zeroed(state_count * width)?;
    for (cell, &state) in states.iter().enumerate() {
        basis.accumulate(cell, 1.0, &mut sums[state as usize * width..][..width]);
    }
    Ok(sums)
}

/// The between-state sums of squares and products of `design`, summed over `columns`.
///
/// If no column depends on the design, it is a Wishart matrix with Σ(states − 1) degrees of
/// freedom.
pub fn compute_effect_matrix(
    columns: &[&Column],
    design: &OrthogonalDesign,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let width = design.padded_width;
    let add_outer_product = |matrix: &mut [f64], vector: &[f64], weight: f64| {
        for (row, left) in matrix.chunks_exact_mut(width).zip(vector) {
            row.iter_mut().zip(vector).for_each(|(entry, right)| *entry += weight * left * right);
        }
    };
    let sum_task = |columns: &[&Column]| {
        let mut matrix = vec![0.0; width * width];
        for column in columns.iter().filter(|column| column.state_count() > 1) {
            progress.check()?;
            let ObservedCells { rows, states } = ObservedCells::new(column)?;
            let basis = ObservedDesign { design, rows: &rows };
            let sums = InstructionSet::best().vectorise(
                #[inline(always)]
                || sum_by_state(&basis, &states, column.state_count()),
            )?;
            let mut total = vec![0.0; width];
            for (sum, &count) in sums.chunks_exact(width).zip(column.state_counts()) {
                add_outer_product(&mut matrix, sum, 1.0 / f64::from(count));
                total.iter_mut().zip(sum).for_each(|(total, sum)| *total += sum);
            }
            add_outer_product(&mut matrix, &total, -1.0 / rows.len() as f64);
        }
        Ok(matrix)
    };
    let parts = columns.par_chunks(COLUMNS_PER_TASK).map(sum_task).collect::<Result<Vec<_>>>()?;
    let indices = (0..design.width).flat_map(|row| row * width..row * width + design.width);
    Ok(indices.map(|index| parts.iter().map(|part| part[index]).sum()).collect())
}

/// A column's cells as quantiles, each with the state whose interval it is in.
struct QuantileState<'a> {
    thresholds: &'a [f64],
    quantiles: Vec<f64>,
    states: Vec<u32>,
    /// The original states in a random order.
    shuffled_states: Vec<u32>,
}

impl QuantileState<'_> {
    /// Transforms the quantiles until the states have the same sums of `basis` as the shuffled
    /// states. Sums of exactly zero would cost each column the same degrees of freedom, and so
    /// correlate the columns more than the null model expects.
    #[inline(always)]
    fn remove_effects(
        &mut self,
        basis: &impl Basis,
        iteration_count: usize,
        progress: &Progress,
    ) -> Result<()> {
        let Self { thresholds, quantiles, states, shuffled_states } = self;
        let (width, state_count) = (basis.function_count(), thresholds.len() - 1);
        let equations = NormalEquations::new(basis);
        let target_sums = sum_by_state(basis, shuffled_states, state_count)?;
        let inverse_widths: Vec<f64> =
            thresholds.array_windows().map(|[low, high]| 1.0 / (high - low)).collect();
        let mut sums = sum_by_state(basis, states, state_count)?;
        // One row for each threshold. Those of the thresholds 0 and 1 stay zero.
        let mut coefficients = allocate_zeroed::<f64>((state_count + 1) * width)?;
        // The index and new state of each cell that an iteration moves.
        let mut moves = allocate_filled(states.len(), (0_u32, 0_u32))?;
        for _ in 0..iteration_count {
            progress.check()?;
            for index in 0..(state_count - 1) * width {
                coefficients[index + width] =
                    coefficients[index] + sums[index] - target_sums[index];
            }
            coefficients.chunks_exact_mut(width).for_each(|row| equations.solve(row));
            for (cell, (quantile, &state)) in quantiles.iter_mut().zip(&*states).enumerate() {
                let old = state as usize;
                let (low, high) = coefficients[old * width..][..2 * width].split_at(width);
                let fraction = (*quantile - thresholds[old]) * inverse_widths[old];
                let shifted = *quantile + basis.interpolate(cell, low, high, fraction);
                // Reflect at 0 and 1: clamping would create ties that depend on the covariates.
                *quantile = (1.0 - (1.0 - shifted.abs()).abs()).abs().min(1.0);
            }
            // Separate loops keep each store's address off the long dependency chains.
            let mut moved_count = 0;
            for (cell, (&quantile, &state)) in (0..).zip(quantiles.iter().zip(&*states)) {
                let (low, high) = (thresholds[state as usize], thresholds[state as usize + 1]);
                moves[moved_count].0 = cell;
                moved_count += usize::from((quantile < low) | (quantile >= high));
            }
            let inner_thresholds = &thresholds[1..state_count];
            for (cell, new) in &mut moves[..moved_count] {
                let quantile = quantiles[*cell as usize];
                *new = inner_thresholds.partition_point(|&bound| bound <= quantile) as u32;
            }
            for &(cell, new) in &moves[..moved_count] {
                let old = std::mem::replace(&mut states[cell as usize], new);
                for (state, sign) in [(old as usize, -1.0), (new as usize, 1.0)] {
                    basis.accumulate(cell as usize, sign, &mut sums[state * width..][..width]);
                }
            }
        }
        Ok(())
    }
}

/// A spline in the column's fitted normal score, or `None` if the design explains little of it.
///
/// Strong additive effects are not additive on the scale of probabilities, but they are a function
/// of this one index.
#[inline(always)]
fn fit_index_spline(
    basis: &ObservedDesign,
    states: &[u32],
    thresholds: &[f64],
) -> Result<Option<LinearSpline>> {
    let normal = Normal::standard();
    let densities: Vec<f64> =
        thresholds.iter().map(|&p| normal.pdf(normal.inverse_cdf(p))).collect();
    let intervals = thresholds.array_windows().zip(densities.array_windows());
    let sums = sum_by_state(basis, states, thresholds.len() - 1)?;
    let (mut products, mut variance) = (vec![0.0; basis.function_count()], 0.0);
    for (([low, high], [left, right]), sum) in
        intervals.zip(sums.chunks_exact(basis.function_count()))
    {
        let score = (left - right) / (high - low);
        variance += (high - low) * score * score;
        products.iter_mut().zip(sum).for_each(|(product, sum)| *product += score * sum);
    }
    let mut coefficients = products.clone();
    NormalEquations::new(basis).solve(&mut coefficients);
    let r_squared = dot(&products, &coefficients) / (variance * states.len() as f64);
    let knot_count = 2.0 + KNOTS_PER_SIGNAL_RATIO * (r_squared / (1.0 - r_squared)).sqrt();
    let knot_count = (knot_count as usize).min(MAX_KNOTS).min(states.len() / MIN_CELLS_PER_KNOT);
    if r_squared < MIN_SPLINE_R_SQUARED || knot_count < 2 {
        return Ok(None);
    }
    let index = collect_vec(
        (0..states.len()).map(|cell| basis.interpolate(cell, &coefficients, &coefficients, 0.0)),
    )?;
    LinearSpline::new(&index, knot_count).map(Some)
}

/// The column with the same state counts and missing cells, and no dependence on `design`.
///
/// `design` must include a constant column. `is_ordered` is false for nominal states.
pub fn remove_design_effects(
    column: &Column,
    is_ordered: bool,
    design: &OrthogonalDesign,
    seed: u64,
    progress: &Progress,
) -> Result<Column> {
    if column.state_count() < 2 {
        return Ok(column.clone());
    }
    let mut generator = create_generator(column, seed, progress)?;
    let ObservedCells { rows, states } = ObservedCells::new(column)?;
    let thresholds = compute_thresholds(column);
    let basis = ObservedDesign { design, rows: &rows };
    let has_scores = is_ordered || column.state_count() == 2;

    let draw_quantile = |&state: &u32| {
        let (low, high) = (thresholds[state as usize], thresholds[state as usize + 1]);
        low + generator.f64() * (high - low)
    };
    let quantiles = collect_vec(states.iter().map(draw_quantile))?;
    let mut shuffled_states = collect_vec(states.iter().copied())?;
    generator.shuffle(&mut shuffled_states);
    let mut current = QuantileState { thresholds: &thresholds, quantiles, states, shuffled_states };
    InstructionSet::best().vectorise(
        #[inline(always)]
        || {
            let mut iteration_count = ITERATIONS;
            if has_scores
                && let Some(spline) = fit_index_spline(&basis, &current.states, &thresholds)?
            {
                current.remove_effects(&spline, SPLINE_ITERATIONS, progress)?;
                iteration_count -= SPLINE_ITERATIONS;
            }
            current.remove_effects(&basis, iteration_count, progress)
        },
    )?;
    rank_into_states(rows.iter().copied().zip(current.quantiles), &thresholds, column.row_count())
}
