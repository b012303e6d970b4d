//! Excess information on the scale of a correlation.
//!
//! A normal pair with correlation r has I = −½ ln(1 − r²), so √(1 − e^(−2I)) recovers |r|
//! (Linfoot 1957). Discrete columns cannot reach 1 on that scale, so the value is divided by the
//! one that the pair would have if one column determined the other.

/// The largest share of an entropy that is discounted as expected information. An identifier
/// determines every column by chance alone, which must not count as association.
const MAX_EXPECTED_SHARE: f64 = 0.5;

/// Differences under this many nats are rounding error.
const ROUNDING_TOLERANCE: f64 = 1e-12;

/// The excess information, and its value if `information` were equal to `entropy`.
#[inline(always)]
fn compute_excess_and_maximum(information: f64, expected: f64, entropy: f64) -> [f64; 2] {
    [(information - expected).max(0.0), entropy - expected.min(MAX_EXPECTED_SHARE * entropy)]
}

/// From 0 to 1. All arguments are in nats; `entropy` is that of the column to be determined.
#[inline(always)]
pub fn compute_association(information: f64, expected: f64, entropy: f64) -> f64 {
    let [excess, maximum] = compute_excess_and_maximum(information, expected, entropy);
    if excess <= ROUNDING_TOLERANCE {
        0.0
    } else if excess >= maximum - ROUNDING_TOLERANCE {
        1.0
    } else {
        // Rounded, so that equal pairs tie whichever way their expected values were summed.
        f64::from(((-2.0 * excess).exp_m1() / (-2.0 * maximum).exp_m1()).sqrt() as f32)
    }
}

/// An upper bound on the square of `compute_association` that vectorises. It is tight where the
/// excess is small.
#[inline(always)]
pub fn bound_squared_association(information: f64, expected: f64, entropy: f64) -> f64 {
    let [excess, maximum] = compute_excess_and_maximum(information, expected, entropy);
    let x = 2.0 * maximum.max(ROUNDING_TOLERANCE);
    // At most e^x − 1.
    let series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0))));
    let rounding = 1.0 + 2.0 * f64::from(f32::EPSILON);
    2.0 * rounding * (excess + 2.0 * ROUNDING_TOLERANCE) * (1.0 + series) / series
}

/// A cheap test that `compute_association` is below `minimum`, on totals over `row_count` rows.
#[inline(always)]
pub fn is_far_below(minimum: f64, excess: f64, entropy: f64, row_count: f64) -> bool {
    // The maximum excess is at least half the entropy H, and 1 − e^(−H) ≥ 0.63 min(H, 1).
    2.0 * excess < 0.63 * minimum * minimum * entropy.min(row_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bound_is_never_below_the_squared_association() {
        for entropy in [0.0, 1e-6, 0.01, 0.7, 3.0, 12.0] {
            for [information, expected] in [[0.01, 0.0], [0.5, 0.1], [1.0, 0.0], [1.0, 0.9]] {
                let (information, expected) = (information * entropy, expected * entropy);
                let association = compute_association(information, expected, entropy);
                let bound = bound_squared_association(information, expected, entropy);
                assert!(association.powi(2) <= bound, "{association} and {bound}");
            }
        }
    }
}
