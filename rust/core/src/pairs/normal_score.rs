//! From S = n·I and its null cumulants to a normal score z, whose upper tail is the p-value.
//!
//! S is modelled as a shifted gamma variable with the null mean and variance. Two scales are tried,
//! and the larger p-value is taken. Scale 1 is that of the χ² limit, and the rate at which the
//! probability of any table falls with S. The other matches the third cumulant, which is larger
//! where single coincidences of rare states dominate.

/// Scores are clamped to this range, beyond which the p-value rounds to 1 or to 0.
pub const MIN_SCORE: f32 = -9.0;
const MAX_SCORE: f32 = 39.0;
/// A bin spans about 2% of a p-value near 10⁻⁶.
pub const BINS_PER_SCORE: f32 = 256.0;
pub const BIN_COUNT: usize = ((MAX_SCORE - MIN_SCORE) * BINS_PER_SCORE) as usize + 1;

/// One degree of freedom. A smaller shape would make every outcome of a rare pair significant.
const MIN_SHAPE: f32 = 0.5;
/// The variance is raised by this share of the mean, to cover the error in the mean.
const MEAN_ERROR_SHARE: f32 = 1e-4;
const MIN_VARIANCE: f32 = 1e-9;
/// Nearer to the mean than this relative deviation, series avoid cancellation.
const MAX_SERIES_DEVIATION: f32 = 0.1;
/// A third cumulant within this factor of that of scale 1 does not need the second model.
const MIN_SKEW_RATIO: f32 = 1.05;

/// Pairs are scored this many at a time, one step after another: the steps of one pair form a long
/// dependency chain, so several vectors must be in flight.
const BLOCK_LENGTH: usize = 32;
type Block = [f32; BLOCK_LENGTH];

#[inline(always)]
pub fn find_bin(score: f32) -> usize {
    // Exact, as `BINS_PER_SCORE` is a power of two.
    ((score * BINS_PER_SCORE).floor() as i32 - (MIN_SCORE * BINS_PER_SCORE) as i32) as usize
}

/// Writes the score of each statistic, given its mean, variance and third cumulant. All slices must
/// be as long as `scores`.
#[inline(always)]
pub fn compute_normal_scores(statistics: &[f64], cumulants: [&[f64]; 3], scores: &mut [f32]) {
    for (start, scores) in (0..).step_by(BLOCK_LENGTH).zip(scores.chunks_mut(BLOCK_LENGTH)) {
        let range = start..start + scores.len();
        let (statistics, means) = (&statistics[range.clone()], &cumulants[0][range.clone()]);
        let (variances, third_cumulants) = (&cumulants[1][range.clone()], &cumulants[2][range]);
        let [mut excess, mut variance, mut third_cumulant] = [[1.0; BLOCK_LENGTH]; 3];
        for i in 0..scores.len() {
            excess[i] = (statistics[i] - means[i]) as f32;
            variance[i] = variances[i] as f32 + MEAN_ERROR_SHARE * means[i] as f32 + MIN_VARIANCE;
            third_cumulant[i] = third_cumulants[i] as f32;
        }
        let block = score_block(&excess, &variance, &third_cumulant);
        scores.iter_mut().zip(block).for_each(|(slot, score)| *slot = score);
    }
}

#[inline(always)]
fn score_block(excess: &Block, variance: &Block, third_cumulant: &Block) -> Block {
    let is_skewed = |i: usize| third_cumulant[i] > 2.0 * MIN_SKEW_RATIO * variance[i];
    let [mut scaled_excess, mut shape] = [[0.0; BLOCK_LENGTH]; 2];
    let mut has_skewed = false;
    for i in 0..BLOCK_LENGTH {
        shape[i] = variance[i].max(MIN_SHAPE);
        scaled_excess[i] = excess[i] + (variance[i] - shape[i]);
        has_skewed |= is_skewed(i);
    }
    let mut scores = compute_gamma_scores(&scaled_excess, &shape);
    if has_skewed {
        for i in 0..BLOCK_LENGTH {
            let rate = if is_skewed(i) { 2.0 * variance[i] / third_cumulant[i] } else { 1.0 };
            (scaled_excess[i], shape[i]) = (excess[i] * rate, variance[i] * rate * rate);
        }
        let skewed_scores = compute_gamma_scores(&scaled_excess, &shape);
        for i in 0..BLOCK_LENGTH {
            scores[i] = if is_skewed(i) { scores[i].min(skewed_scores[i]) } else { scores[i] };
        }
    }
    scores
}

/// Barndorff-Nielsen's r* for gamma variables of scale 1 that exceed their means by `excess`.
#[inline(always)]
fn compute_gamma_scores(excess: &Block, shape: &Block) -> Block {
    // `ratio` is the squared ratio of the likelihood root to the Wald statistic.
    let [mut deviation, mut inverse, mut logs, mut ratio, mut scores] = [[0.0; BLOCK_LENGTH]; 5];
    for i in 0..BLOCK_LENGTH {
        deviation[i] = (excess[i] / shape[i]).max(f32::EPSILON - 1.0);
        inverse[i] = deviation[i].recip();
    }
    for i in 0..BLOCK_LENGTH {
        logs[i] = compute_log(1.0 + deviation[i]);
    }
    for i in 0..BLOCK_LENGTH {
        let t = deviation[i];
        let series = 1.0 + t * (-2.0 / 3.0 + t * (0.5 + t * (-0.4 + t * (1.0 / 3.0))));
        let closed_form = 2.0 * (t - logs[i]) * inverse[i] * inverse[i];
        ratio[i] = if t.abs() < MAX_SERIES_DEVIATION { series } else { closed_form };
    }
    for i in 0..BLOCK_LENGTH {
        logs[i] = compute_log(ratio[i]);
    }
    for i in 0..BLOCK_LENGTH {
        let t = deviation[i];
        let series = 1.0 / 3.0 + t * (-5.0 / 36.0 + t * (67.0 / 810.0));
        let closed_form = -0.5 * logs[i] * inverse[i];
        let correction = if t.abs() < MAX_SERIES_DEVIATION { series } else { closed_form };
        let root = (shape[i] * ratio[i]).sqrt();
        let score = (t * root + correction / root).clamp(MIN_SCORE, MAX_SCORE);
        scores[i] = if excess[i] > -shape[i] { score } else { MIN_SCORE };
    }
    scores
}

/// The natural logarithm of a positive normal number. `f32::ln` does not vectorise.
#[inline(always)]
fn compute_log(x: f32) -> f32 {
    const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let bits = x.to_bits() as i32;
    let exponent =
        bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    let series = 2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0)));
    exponent as f32 * std::f32::consts::LN_2 + s * series
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Gamma, Normal};

    use super::*;

    #[test]
    fn score_matches_the_gamma_tail() {
        for shape in [0.5, 2.0, 72.0, 5000.0] {
            for deviation in [-0.5, 0.0, 0.1, 1.0, 3.0, 8.0] {
                let excess = deviation * f64::sqrt(shape);
                let score = compute_gamma_scores(&[excess as f32; _], &[shape as f32; _])[0];
                let expected = Gamma::new(shape, 1.0).unwrap().sf(shape + excess);
                let ratio = Normal::standard().sf(score.into()) / expected;
                assert!((0.98..1.08).contains(&ratio), "{shape}, {deviation}: {ratio}");
            }
        }
    }
}
