//! The mean finite differences of f(N) = N ln N for a hypergeometric cell count N.
//!
//! For margins a and b in n rows, the coefficient of f on the Hahn polynomial of degree k is
//! proportional to fₖ = E[Δᵏf(N′)], where N′ is hypergeometric with margins a − k and b − k in
//! n − 2k rows. The values are tabulated on a grid of counts, scaled so that they vary slowly.

use std::array;
use std::sync::{LazyLock, OnceLock};

/// The degrees from 1 that are tabulated. Higher ones hold under 2% of a cell's variance.
pub const DEGREE_COUNT: usize = 4;

/// Counts up to this are grid nodes. Above it, each octave has four nodes.
pub const MAX_EXACT_COUNT: usize = 8;
const NODE_SHIFT: u32 = f32::MANTISSA_DIGITS - 1 - 2;
const NODE_OFFSET: usize =
    ((MAX_EXACT_COUNT as f32).to_bits() >> NODE_SHIFT) as usize - MAX_EXACT_COUNT;
/// Enough for any count of 32 bits.
pub const NODE_COUNT: usize = 128;

/// Above this expected count, the scaled differences have their limiting values.
const MAX_SUMMED_MEAN: f64 = 200.0;
const LIMITS: ScaledDifferences = [0.0, 1.0, -1.0, 2.0];
/// No cell with a mean up to `MAX_SUMMED_MEAN` has noticeable probability beyond this count.
const MAX_SUMMED_COUNT: usize = 400;

/// With λ = ab / n: f₁ − 1 − ln λ, and then fₖ (1 + λ)^(k − 1).
pub type ScaledDifferences = [f64; DEGREE_COUNT];

/// The index of the node nearest to `count`.
#[inline(always)]
pub fn find_node(count: f64) -> usize {
    if count < MAX_EXACT_COUNT as f64 {
        return (count + 0.5) as usize;
    }
    (((count as f32).to_bits() + (1 << (NODE_SHIFT - 1))) >> NODE_SHIFT) as usize - NODE_OFFSET
}

pub fn get_node_count(node: usize) -> f64 {
    if node < MAX_EXACT_COUNT {
        return node as f64;
    }
    f32::from_bits(((node + NODE_OFFSET) as u32) << NODE_SHIFT).into()
}

/// The table for the row count at `row_node`, indexed by the nodes of both margins up to it.
pub fn get_difference_table(row_node: usize) -> &'static [Vec<ScaledDifferences>] {
    static TABLES: [OnceLock<Vec<Vec<ScaledDifferences>>>; NODE_COUNT] =
        [const { OnceLock::new() }; NODE_COUNT];
    TABLES[row_node].get_or_init(|| {
        let counts = || (0..=row_node).map(|node| get_node_count(node).max(1.0));
        let n = get_node_count(row_node);
        counts().map(|a| counts().map(|b| compute_scaled_differences(a, b, n)).collect()).collect()
    })
}

fn compute_scaled_differences(a: f64, b: f64, n: f64) -> ScaledDifferences {
    if a * b / n > MAX_SUMMED_MEAN {
        return LIMITS;
    }
    array::from_fn(|index| {
        // A margin within `degree` of n has no component of that degree, so any value will do.
        let degree = (index + 1) as f64;
        let (a, b) = (a.min(n - degree), b.min(n - degree));
        if a.min(b) < degree {
            return 0.0;
        }
        let difference = compute_mean_difference(index, a - degree, b - degree, n - 2.0 * degree);
        let mean = a * b / n;
        match index {
            0 => difference - 1.0 - mean.ln(),
            _ => difference * (1.0 + mean).powi(index as i32),
        }
    })
}

/// The mean of the difference of order `index + 1`, for margins `a` and `b` in `n` rows.
fn compute_mean_difference(index: usize, a: f64, b: f64, n: f64) -> f64 {
    static DIFFERENCES: LazyLock<[Vec<f64>; DEGREE_COUNT]> = LazyLock::new(|| {
        let counts = (0..=MAX_SUMMED_COUNT + DEGREE_COUNT).map(|count| count as f64);
        let mut values: Vec<f64> = counts.map(|count| count * count.max(1.0).ln()).collect();
        array::from_fn(|_| {
            values = values.array_windows().map(|[low, high]| high - low).collect();
            values.clone()
        })
    });
    compute_hypergeometric_mean(&DIFFERENCES[index], a, b, n)
}

/// E[`values[N]`] for the cell count N with integer margins `a` and `b` in `n` rows.
pub fn compute_hypergeometric_mean(values: &[f64], a: f64, b: f64, n: f64) -> f64 {
    let mean = a * b / n.max(1.0);
    let last = a.min(b).min(mean + 8.0 * mean.sqrt() + 8.0) as usize;
    let (mut weight, mut weight_sum, mut sum) = (1.0, 0.0, 0.0);
    let first = (a + b - n).max(0.0) as usize;
    for (count, value) in (first..).zip(&values[first..=last]) {
        weight_sum += weight;
        sum += weight * value;
        let x = count as f64;
        weight *= (a - x) * (b - x) / ((x + 1.0) * (n - a - b + x + 1.0));
    }
    sum / weight_sum
}
