//! Functions of the covariates that a column is regressed on.

use std::array;

use ndarray::ArrayView2;

use crate::Result;
use crate::memory::{allocate_zeroed, collect_vec};

/// Added to the Gram matrix's diagonal: one pseudo-row, for functions that no observed row spans.
const RIDGE: f64 = 1.0;

/// The values of some functions on a column's observed cells.
pub(super) trait Basis {
    fn function_count(&self) -> usize;
    /// Adds the functions' values at `cell`, times `weight`, to `sums`.
    fn accumulate(&self, cell: usize, weight: f64, sums: &mut [f64]);
    /// The functions' combination at `cell`, with coefficients `fraction` of the way from `low` to
    /// `high`.
    fn interpolate(&self, cell: usize, low: &[f64], high: &[f64], fraction: f64) -> f64;
    /// Row-major sums of products over the cells.
    fn compute_gram(&self) -> Vec<f64>;
}

/// Rows are padded to a multiple of this width, so that the loops over them vectorise.
const LANES: usize = 4;

/// A matrix whose columns are orthogonal, each with a mean square of 1.
pub struct OrthogonalDesign {
    values: Vec<f64>,
    pub(super) padded_width: usize,
    pub(super) width: usize,
}

impl OrthogonalDesign {
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let width = matrix.ncols();
        let padded_width = width.max(1).next_multiple_of(LANES);
        let mut values = allocate_zeroed(matrix.nrows() * padded_width)?;
        for (padded, row) in values.chunks_exact_mut(padded_width).zip(matrix.rows()) {
            padded.iter_mut().zip(row).for_each(|(padded, value)| *padded = *value);
        }
        Ok(Self { values, padded_width, width })
    }
}

/// A design on the observed `rows` of one column, which are in increasing order.
pub(super) struct ObservedDesign<'a> {
    pub design: &'a OrthogonalDesign,
    pub rows: &'a [u32],
}

impl ObservedDesign<'_> {
    #[inline(always)]
    fn get_row(&self, cell: usize) -> &[[f64; LANES]] {
        let width = self.function_count();
        self.design.values[self.rows[cell] as usize * width..][..width].as_chunks().0
    }
}

impl Basis for ObservedDesign<'_> {
    fn function_count(&self) -> usize {
        self.design.padded_width
    }

    #[inline(always)]
    fn accumulate(&self, cell: usize, weight: f64, sums: &mut [f64]) {
        for (sums, values) in sums.as_chunks_mut::<LANES>().0.iter_mut().zip(self.get_row(cell)) {
            *sums = array::from_fn(|lane| sums[lane] + weight * values[lane]);
        }
    }

    #[inline(always)]
    fn interpolate(&self, cell: usize, low: &[f64], high: &[f64], fraction: f64) -> f64 {
        let mut sums = [0.0; LANES];
        let bounds = low.as_chunks::<LANES>().0.iter().zip(high.as_chunks::<LANES>().0);
        for (values, (low, high)) in self.get_row(cell).iter().zip(bounds) {
            sums =
                array::from_fn(|i| sums[i] + values[i] * (low[i] + fraction * (high[i] - low[i])));
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    fn compute_gram(&self) -> Vec<f64> {
        let width = self.function_count();
        let mut gram = vec![0.0; width * width];
        if self.rows.len() * width == self.design.values.len() {
            gram.iter_mut().step_by(width + 1).for_each(|entry| *entry = self.rows.len() as f64);
            return gram;
        }
        for cell in 0..self.rows.len() {
            let rows = gram.chunks_exact_mut(width).zip(self.get_row(cell).as_flattened());
            rows.for_each(|(row, &value)| self.accumulate(cell, value, row));
        }
        gram
    }
}

/// Piecewise linear functions of one variable, on equally spaced knots.
pub(super) struct LinearSpline {
    /// For each cell, the knot below it and its fraction of the distance to the next knot.
    cells: Vec<(usize, f64)>,
    knot_count: usize,
}

impl LinearSpline {
    /// `values` must not be constant, and `knot_count` must be at least 2.
    pub fn new(values: &[f64], knot_count: usize) -> Result<Self> {
        let extend = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
        let (low, high) = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), extend);
        let scale = (knot_count - 1) as f64 / (high - low);
        let locate = |value: &f64| {
            let coordinate = (value - low) * scale;
            let knot = (coordinate as u32).min(knot_count as u32 - 2);
            (knot as usize, coordinate - f64::from(knot))
        };
        Ok(Self { cells: collect_vec(values.iter().map(locate))?, knot_count })
    }
}

impl Basis for LinearSpline {
    fn function_count(&self) -> usize {
        self.knot_count
    }

    #[inline(always)]
    fn accumulate(&self, cell: usize, weight: f64, sums: &mut [f64]) {
        let (knot, fraction) = self.cells[cell];
        sums[knot] += weight * (1.0 - fraction);
        sums[knot + 1] += weight * fraction;
    }

    #[inline(always)]
    fn interpolate(&self, cell: usize, low: &[f64], high: &[f64], fraction: f64) -> f64 {
        let (knot, weight) = self.cells[cell];
        let [left, right] = [knot, knot + 1].map(|i| low[i] + fraction * (high[i] - low[i]));
        left + weight * (right - left)
    }

    fn compute_gram(&self) -> Vec<f64> {
        let width = self.knot_count;
        let mut gram = vec![0.0; width * width];
        for (cell, &(knot, fraction)) in self.cells.iter().enumerate() {
            self.accumulate(cell, 1.0 - fraction, &mut gram[knot * width..]);
            self.accumulate(cell, fraction, &mut gram[(knot + 1) * width..]);
        }
        gram
    }
}

#[inline(always)]
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// The Cholesky factor of a basis's regularised Gram matrix.
pub(super) struct NormalEquations {
    factor: Vec<f64>,
    width: usize,
}

impl NormalEquations {
    pub fn new(basis: &impl Basis) -> Self {
        let (mut factor, width) = (basis.compute_gram(), basis.function_count());
        for row in 0..width {
            for column in 0..=row {
                let known = dot(&factor[row * width..][..column], &factor[column * width..]);
                let entry = factor[row * width + column] - known;
                factor[row * width + column] = if column == row {
                    (entry + RIDGE).sqrt()
                } else {
                    entry / factor[column * (width + 1)]
                };
            }
        }
        Self { factor, width }
    }

    /// Replaces sums of products with least-squares coefficients.
    pub fn solve(&self, values: &mut [f64]) {
        let rows = self.factor.chunks_exact(self.width).enumerate();
        for (index, row) in rows.clone() {
            values[index] = (values[index] - dot(&row[..index], values)) / row[index];
        }
        for (index, row) in rows.rev() {
            values[index] /= row[index];
            let solved = values[index];
            values[..index].iter_mut().zip(row).for_each(|(value, entry)| *value -= entry * solved);
        }
    }
}
