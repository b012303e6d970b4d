//! The variance and third cumulant of S = n·I under independence, with fixed margins.
//!
//! S is Σ f(Nᵢⱼ) plus a constant, with f(N) = N ln N. Under a random permutation of the rows, the
//! Hahn components of different degrees k are uncorrelated, and those of one degree have a
//! covariance that factors by margin. With falling factorials (x)ₖ and margins aᵢ and bⱼ,
//!
//! ```text
//! Var S = Σₖ cₖ Σ gᵢⱼ gᵢ′ⱼ′ κ(i, i′) κ(j, j′)      cₖ = (n)ₖ⁴ / (k! (n)₂ₖ (n − k + 1)ₖ)
//! gᵢⱼ = fₖ(aᵢ, bⱼ) uᵢ uⱼ                          uᵢ² = (aᵢ)ₖ / (n)ₖ
//! κ(i, i′) = [i = i′] dᵢ + (−1)ᵏ uᵢ uᵢ′           dᵢ = (n − aᵢ)ₖ / (n)ₖ − (−1)ᵏ uᵢ²
//! ```
//!
//! In a dense table only k = 2 remains, and gives half the degrees of freedom. With missing values
//! the common rows are a random sample of each column's observed rows, which adds the variance of
//! the conditional mean. Margins are rounded to a grid, so that most pairs find their moments cached.

use std::array;

use bytemuck::{Zeroable, cast_slice};
use xxhash_rust::xxh3::xxh3_64;

use super::cell_differences::{
    DEGREE_COUNT, MAX_EXACT_COUNT, NODE_COUNT, find_node, get_difference_table, get_node_count,
};
use crate::Result;
use crate::memory::allocate_zeroed;

type ByDegree = [f64; DEGREE_COUNT];
const SIGNS: ByDegree = [-1.0, 1.0, -1.0, 1.0];

/// 4 MB for each thread.
const MAX_CACHE_ENTRIES: usize = 1 << 18;
/// The sampling ratio plus this offset is rounded, so that ratios near 0 share few levels.
const RATIO_OFFSET: f32 = 1.0 / 16.0;
/// Keeps three bits of the mantissa, so that the common rows are within 3%.
const RATIO_SHIFT: u32 = f32::MANTISSA_DIGITS - 1 - 3;
/// Keeps five bits of the rows in the frequent states.
const TOTAL_SHIFT: u32 = f32::MANTISSA_DIGITS - 1 - 5;
/// Up to this mean, a state's sampled count is spread over its binomial distribution.
const MAX_SPREAD_MEAN: f64 = 4.0;
const MAX_SPREAD_COUNT: usize = 14;

#[inline(always)]
fn round_mantissa(value: f32, shift: u32) -> f32 {
    f32::from_bits((value.to_bits() + (1 << (shift - 1))) >> shift << shift)
}

/// A column's state counts, rounded.
pub struct MarginClass {
    /// Each distinct count, and the number of states that have it.
    groups: Vec<[f64; 2]>,
    pub fingerprint: u64,
    observed_count: u32,
}

impl MarginClass {
    pub fn new(state_counts: &[u32]) -> MarginClass {
        let mut multiplicities = [0.0; NODE_COUNT];
        state_counts.iter().for_each(|&count| multiplicities[find_node(count.into())] += 1.0);
        let nodes = multiplicities.into_iter().enumerate().filter(|node| node.1 > 0.0);
        let mut groups: Vec<_> =
            nodes.map(|(node, states)| [get_node_count(node), states]).collect();

        // The rounded counts are scaled back to about their true sum.
        let is_rounded = |count: f64| count > MAX_EXACT_COUNT as f64;
        let true_sum: u32 = state_counts.iter().filter(|&&count| is_rounded(count.into())).sum();
        let first_rounded = groups.partition_point(|group| !is_rounded(group[0]));
        let rounded = &mut groups[first_rounded..];
        let scale = f64::from(round_mantissa(true_sum as f32, TOTAL_SHIFT)) / sum_rows(rounded);
        rounded.iter_mut().for_each(|group| group[0] *= scale);
        let fingerprint = xxh3_64(cast_slice(&groups));
        MarginClass { groups, fingerprint, observed_count: state_counts.iter().sum() }
    }

    /// Observed rows over common rows, less 1, plus `RATIO_OFFSET`, rounded.
    #[inline(always)]
    fn compute_sampling_level(&self, common_row_count: u32) -> f32 {
        if common_row_count == self.observed_count {
            return RATIO_OFFSET;
        }
        let ratio = (self.observed_count - common_row_count) as f32 / common_row_count as f32;
        round_mantissa(ratio + RATIO_OFFSET, RATIO_SHIFT)
    }

    /// The expected groups in a random `fraction` of the observed rows.
    fn sample_groups(&self, fraction: f64, groups: &mut Vec<[f64; 2]>) {
        groups.clear();
        let mut spread = [0.0; MAX_SPREAD_COUNT + 1];
        for &[count, multiplicity] in &self.groups {
            if fraction == 1.0 || count * fraction > MAX_SPREAD_MEAN {
                groups.push([count * fraction, multiplicity]);
                continue;
            }
            let (count, odds) = (count.round(), fraction / (1.0 - fraction));
            let mut probability = (1.0 - fraction).powf(count);
            for (sampled, sum) in spread.iter_mut().enumerate() {
                *sum += multiplicity * probability;
                probability *= odds * (count - sampled as f64) / (sampled + 1) as f64;
            }
        }
        let spread = spread.into_iter().enumerate().skip(1).filter(|group| group.1 > 0.0);
        groups.extend(spread.map(|(count, multiplicity)| [count as f64, multiplicity]));
    }
}

fn sum_rows(groups: &[[f64; 2]]) -> f64 {
    groups.iter().map(|[count, multiplicity]| count * multiplicity).sum()
}

/// (x)ₖ for each degree, or 0 where a factor is negative.
#[inline(always)]
fn compute_falling_factorials(x: f64) -> ByDegree {
    let mut product = 1.0;
    array::from_fn(|k| {
        product *= (x - k as f64).max(0.0);
        product
    })
}

/// The states of one margin that have one count.
struct StateGroup {
    count: f64,
    node: usize,
    multiplicity: f64,
    /// The group's share of the rows.
    share: f64,
    u: ByDegree,
    d: ByDegree,
    /// Σ multiplicity · u · g over the other margin.
    projection: ByDegree,
    /// The mean of the first scaled difference over the other margin.
    mean_slope: f64,
}

#[derive(Default)]
struct Margin {
    sampled: Vec<[f64; 2]>,
    groups: Vec<StateGroup>,
    fraction: f64,
    row_count: f64,
}

impl Margin {
    fn load(&mut self, class: &MarginClass, sampling_level: f32) {
        self.fraction = 1.0 / (1.0 + f64::from(sampling_level - RATIO_OFFSET));
        class.sample_groups(self.fraction, &mut self.sampled);
        let n = sum_rows(&self.sampled);
        let inverses = compute_falling_factorials(n).map(|x| if x > 0.0 { 1.0 / x } else { 0.0 });
        self.row_count = n;
        self.groups.clear();
        self.groups.extend(self.sampled.iter().map(|&[count, multiplicity]| {
            let inside = compute_falling_factorials(count.min(n));
            let outside = compute_falling_factorials(n - count);
            StateGroup {
                count,
                node: find_node(count),
                multiplicity,
                share: multiplicity * count / n,
                u: array::from_fn(|k| (inside[k] * inverses[k]).sqrt()),
                d: array::from_fn(|k| (outside[k] - SIGNS[k] * inside[k]) * inverses[k]),
                projection: [0.0; _],
                mean_slope: 0.0,
            }
        }));
    }

    /// The variance of the conditional mean of S over samples of this margin, for one row.
    fn compute_sampling_variance(&self) -> f64 {
        if self.fraction == 1.0 {
            return 0.0;
        }
        let (mut mean, mut mean_square) = (0.0, 0.0);
        for group in &self.groups {
            let others = (group.count - 1.0).max(f64::EPSILON);
            let slope = group.mean_slope + 1.0 - others * others.recip().ln_1p();
            mean += group.share * slope;
            mean_square += group.share * slope * slope;
        }
        (1.0 - self.fraction) * (mean_square - mean * mean)
    }
}

/// The variance and the third cumulant.
fn compute_moments(x: &mut Margin, y: &mut Margin) -> [f32; 2] {
    let n = (x.row_count * y.row_count).sqrt();
    let row_node = find_node(n.max(2.0));
    let table = get_difference_table(row_node);
    let get_differences =
        |a: &StateGroup, b: &StateGroup| table[a.node.min(row_node)][b.node.min(row_node)];

    let mut sums: ByDegree = [0.0; _];
    for a in &mut x.groups {
        for b in &mut y.groups {
            let differences = get_differences(a, b);
            let inverse = n / (n + a.count * b.count);
            let scales = [1.0, inverse, inverse * inverse, inverse * inverse * inverse];
            for k in 0..DEGREE_COUNT {
                let g = differences[k] * scales[k] * a.u[k] * b.u[k];
                sums[k] += a.multiplicity * b.multiplicity * a.d[k] * b.d[k] * g * g;
                a.projection[k] += b.multiplicity * b.u[k] * g;
                b.projection[k] += a.multiplicity * a.u[k] * g;
            }
            a.mean_slope += b.share * differences[0];
            b.mean_slope += a.share * differences[0];
        }
    }
    let falling = compute_falling_factorials(n);
    let mut divisor = 1.0;
    let variances: ByDegree = array::from_fn(|k| {
        let degree = (k + 1) as f64;
        if n + 0.5 < 2.0 * degree {
            return 0.0;
        }
        divisor *= degree * (n - 2.0 * degree + 2.0) * (n - 2.0 * degree + 1.0);
        let shifted = compute_falling_factorials(n - degree + 1.0)[k];
        let groups = x.groups.iter().chain(&y.groups);
        let margins: f64 = groups.map(|s| s.multiplicity * s.d[k] * s.projection[k].powi(2)).sum();
        let total: f64 = x.groups.iter().map(|a| a.multiplicity * a.u[k] * a.projection[k]).sum();
        let sum = sums[k] + SIGNS[k] * margins + total * total;
        (sum * falling[k].powi(4) / (divisor * shifted)).max(0.0)
    });

    // The linear component is a sum over rows. The others are skewed like half a χ² variable.
    let mean_slope: f64 = x.groups.iter().map(|a| a.share * a.mean_slope).sum();
    let mut linear_skew = 0.0;
    for a in &x.groups {
        for b in &y.groups {
            let interaction = get_differences(a, b)[0] - a.mean_slope - b.mean_slope + mean_slope;
            linear_skew += a.share * b.share * interaction.powi(3);
        }
    }
    let nonlinear: f64 = variances[1..].iter().sum();
    let sampling = n * (x.compute_sampling_variance() + y.compute_sampling_variance());
    [variances[0] + nonlinear + sampling, n * linear_skew + 2.0 * nonlinear].map(|sum| sum as f32)
}

#[derive(Clone, Copy, Zeroable)]
struct CacheEntry {
    key: u64,
    moments: [f32; 2],
}

/// A direct-mapped cache. The moments depend on the key alone, so its history changes no result.
pub struct MomentCache {
    entries: Vec<CacheEntry>,
    margins: [Margin; 2],
}

impl MomentCache {
    pub fn new(column_count: usize) -> Result<MomentCache> {
        let length = column_count.saturating_pow(2).min(MAX_CACHE_ENTRIES).next_power_of_two();
        Ok(MomentCache { entries: allocate_zeroed(length)?, margins: Default::default() })
    }

    /// The variance and the third cumulant of S for a pair with `row_count` common rows.
    #[inline(always)]
    pub fn get_moments(&mut self, row_count: u32, x: &MarginClass, y: &MarginClass) -> [f32; 2] {
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        if row_count < 2 {
            return [0.0; 2];
        }
        let levels = [x.compute_sampling_level(row_count), y.compute_sampling_level(row_count)];
        let get_key = |class: &MarginClass, level: f32| {
            let key = (class.fingerprint ^ u64::from(level.to_bits())).wrapping_mul(MULTIPLIER);
            (key ^ (key >> 32)).wrapping_mul(MULTIPLIER)
        };
        let keys = [get_key(x, levels[0]), get_key(y, levels[1])];
        let key = keys[0].wrapping_add(keys[1]);
        let index = (key >> 32) as usize & (self.entries.len() - 1);
        if self.entries[index].key != key {
            let mut sides = [(x, levels[0]), (y, levels[1])];
            sides.rotate_left(usize::from(keys[0] > keys[1]));
            self.entries[index] = CacheEntry { key, moments: self.compute_uncached(sides) };
        }
        self.entries[index].moments
    }

    #[inline(never)]
    fn compute_uncached(&mut self, sides: [(&MarginClass, f32); 2]) -> [f32; 2] {
        let [x, y] = &mut self.margins;
        x.load(sides[0].0, sides[0].1);
        y.load(sides[1].0, sides[1].1);
        compute_moments(x, y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variance of Σ N ln N over random permutations.
    fn simulate_variance(x: &[u32], y: &[u32]) -> f64 {
        const PERMUTATION_COUNT: usize = 20_000;
        let expand = |counts: &[u32]| -> Vec<usize> {
            counts.iter().enumerate().flat_map(|(state, &n)| vec![state; n as usize]).collect()
        };
        let (x_codes, mut y_codes) = (expand(x), expand(y));
        let mut random = fastrand::Rng::with_seed(0);
        let (mut sum, mut square_sum) = (0.0, 0.0);
        for _ in 0..PERMUTATION_COUNT {
            random.shuffle(&mut y_codes);
            let mut cells = vec![0f64; x.len() * y.len()];
            x_codes.iter().zip(&y_codes).for_each(|(a, b)| cells[a * y.len() + b] += 1.0);
            let statistic: f64 = cells.iter().map(|n| n * n.max(1.0).ln()).sum();
            sum += statistic / PERMUTATION_COUNT as f64;
            square_sum += statistic * statistic / PERMUTATION_COUNT as f64;
        }
        square_sum - sum * sum
    }

    #[test]
    fn variance_matches_random_permutations() {
        let long_tail = [&[1; 12][..], &[2; 4], &[5, 35]].concat();
        let margins: [&[u32]; 5] = [&[30, 30], &[57, 3], &[15; 4], &[3; 20], &long_tail];
        let mut cache = MomentCache::new(margins.len()).unwrap();
        for (index, x) in margins.iter().enumerate() {
            for y in &margins[..=index] {
                let [variance, _] =
                    cache.get_moments(60, &MarginClass::new(x), &MarginClass::new(y));
                let ratio = f64::from(variance) / simulate_variance(x, y);
                assert!((0.85..1.15).contains(&ratio), "{x:?} and {y:?}: {ratio}");
            }
        }
    }

    #[test]
    fn extreme_counts_give_finite_moments() {
        let margins: [&[u32]; 4] = [&[2], &[1, 1], &[1, i32::MAX as u32 - 1], &[9, 300, 300]];
        let mut cache = MomentCache::new(margins.len()).unwrap();
        for x in margins.map(MarginClass::new) {
            for y in margins.map(MarginClass::new) {
                for row_count in [2, x.observed_count.min(y.observed_count)] {
                    assert!(cache.get_moments(row_count, &x, &y).iter().all(|m| m.is_finite()));
                }
            }
        }
    }
}
