//! Double-centring.

use rayon::prelude::*;

use crate::{Progress, Result};

/// Double-centres a symmetric matrix of `size` rows in place, keeping it exactly symmetric.
pub fn centre_matrix(matrix: &mut [f64], size: usize, progress: &Progress) -> Result<()> {
    let means = matrix.par_chunks(size).map(|row| progress.check().map(|()| compute_mean(row)));
    let means = means.collect::<Result<Vec<_>>>()?;
    let half_grand_mean = compute_mean(&means) / 2.0;
    let offsets: Vec<f64> = means.iter().map(|mean| mean - half_grand_mean).collect();
    matrix.par_chunks_mut(size).zip(&offsets).try_for_each(|(row, row_offset)| {
        row.iter_mut().zip(&offsets).for_each(|(cell, offset)| *cell -= row_offset + offset);
        progress.check()
    })
}

fn compute_mean(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let sums =
        chunks.iter().fold([0.0; 8], |sums, next| std::array::from_fn(|i| sums[i] + next[i]));
    sums.iter().chain(rest).sum::<f64>() / values.len() as f64
}
