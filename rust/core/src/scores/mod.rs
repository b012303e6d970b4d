//! Numeric scores of state codes, for the signed evidence of the factor count.

use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::{Code, Column, MarginSummary, Progress, Result, compute_excess, with_codes};

/// Rows between two checks for cancellation.
const ROWS_PER_TASK: usize = 1 << 20;

/// The mean of a standard normal variable in each state's quantile interval, scaled to unit
/// variance. A missing value scores 0, as does a constant column.
fn compute_normal_scores(state_counts: &[u32]) -> Vec<f32> {
    let normal = Normal::standard();
    let observed_count: u32 = state_counts.iter().sum();
    let get_frequency = |count: u32| f64::from(count) / f64::from(observed_count);
    let (mut cumulative_count, mut lower_density, mut variance) = (0, 0.0, 0.0);
    let mut means = Vec::with_capacity(state_counts.len());
    for &count in state_counts {
        cumulative_count += count;
        let upper_density = if cumulative_count == observed_count {
            0.0
        } else {
            normal.pdf(normal.inverse_cdf(get_frequency(cumulative_count)))
        };
        let mean = (lower_density - upper_density) / get_frequency(count);
        variance += get_frequency(count) * mean * mean;
        lower_density = upper_density;
        means.push(mean);
    }
    let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
    means.iter().map(|mean| (mean * scale) as f32).chain([0.0]).collect()
}

/// Writes each column's normal scores to one row of `output`, with `missing_score` for a missing
/// value.
///
/// # Panics
/// If `output` does not have one value for each cell.
pub fn write_normal_scores(
    columns: &[&Column],
    missing_score: f32,
    output: &mut [f32],
    progress: &Progress,
) -> Result<()> {
    let row_count = columns.first().map_or(0, |column| column.row_count());
    assert_eq!(output.len(), columns.len() * row_count, "output must have one value per cell");
    output.par_chunks_mut(row_count.max(1)).zip(columns).try_for_each(|(output, column)| {
        let mut scores = compute_normal_scores(column.state_counts());
        scores[column.state_count()] = missing_score;
        with_codes!(column.codes(), codes => {
            for (output, codes) in output.chunks_mut(ROWS_PER_TASK).zip(codes.chunks(ROWS_PER_TASK)) {
                progress.check()?;
                output.iter_mut().zip(codes).for_each(|(cell, code)| *cell = scores[code.index()]);
            }
        });
        Ok(())
    })
}

/// Replaces each similarity I / H(X, Y) of a row-major block by the pair's excess information.
///
/// The common rows of two columns with missing values are estimated from their observed counts.
pub fn convert_similarity_to_excess(
    block: &mut [f64],
    left_counts: &[&[u32]],
    right_counts: &[&[u32]],
    row_count: usize,
    progress: &Progress,
) -> Result<()> {
    let summarise = |counts: &&[u32]| {
        let observed = f64::from(counts.iter().sum::<u32>());
        let frequencies = counts.iter().map(|&count| f64::from(count) / observed);
        let entropy: f64 = frequencies.map(|frequency| -frequency * frequency.ln()).sum();
        (MarginSummary::new(counts, row_count), entropy, observed)
    };
    let right: Vec<_> = right_counts.par_iter().map(summarise).collect();
    block.par_chunks_mut(right.len().max(1)).zip(left_counts).try_for_each(|(row, counts)| {
        let (x, x_entropy, x_observed) = summarise(counts);
        for (cell, (y, y_entropy, y_observed)) in row.iter_mut().zip(&right) {
            let information = (x_entropy + y_entropy) * *cell / (1.0 + *cell);
            let common_row_count = (x_observed * y_observed / row_count as f64) as u32;
            *cell = compute_excess(information, common_row_count, &x, y).into();
        }
        progress.check()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_scores_are_standardised() {
        let scores = compute_normal_scores(&[80, 20]);
        for (actual, expected) in scores.iter().zip([-0.5, 2.0, 0.0]) {
            assert!((actual - expected).abs() < 1e-6, "{scores:?}");
        }
    }

    #[test]
    fn constant_and_empty_columns_score_zero() {
        assert_eq!(compute_normal_scores(&[7]), [0.0, 0.0]);
        assert_eq!(compute_normal_scores(&[]), [0.0]);
    }
}
