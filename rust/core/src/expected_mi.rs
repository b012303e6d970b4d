//! The expected mutual information of independent columns, and the excess over it.
//!
//! By chance alone, two columns with state frequencies p and q share μ nats on n rows. Were the
//! cells' counts Poisson, with h(λ) = E[X ln(X / λ)],
//!
//! ```text
//! nμ = Σ Σ h(n p q) − Σ h(n p) − Σ h(n q) + h(n)
//! ```
//!
//! That is one double sum if each column gets an extra state of frequency 1 and weight −1.
//!
//! With fixed margins the counts are hypergeometric, and the k-th factorial moment of a cell is
//! (n)ₖ · (a)ₖ/(A)ₖ · (b)ₖ/(B)ₖ, for states that hold a of A and b of B observed rows. A Poisson
//! count has those moments if its rate is a product of three mixtures, one for each factor. So n
//! and each frequency become signed weights on a few nearby nodes, matching the first moments.
//! The nodes are a geometric series, so that products are sums of indices, and each column sums
//! over its own weights in advance. A pair is left with one short dot product.
//!
//! On a few rows those mixtures are ill-conditioned, but Newton's series of X ln X in factorial
//! moments is then short, and exact.

use std::array;
use std::sync::{LazyLock, OnceLock};

use crate::Result;
use crate::memory::allocate_zeroed;

/// An excess of up to this many standard deviations is scaled about linearly.
const LINEAR_RANGE: f32 = 4.0;

const NODES_PER_OCTAVE: f64 = 4.0;
/// The number of nodes in one mixture, and so of the moments that it matches.
const STENCIL: usize = 8;
/// No count or frequency has a node further than this from 0.
const MAX_NODE: i32 = 32 * NODES_PER_OCTAVE as i32 + STENCIL as i32;

/// The mixtures of row counts are cached in this many pages of this many each. With more rows,
/// counting a pair takes far longer than computing a mixture.
const CACHE_PAGE_SIZE: usize = 256;

/// The number of columns whose expected totals are accumulated together in registers.
const PANEL_LANES: usize = 16;

/// Up to this many common rows, Newton's series is used. Its rounding error grows as 3ⁿ.
pub const MAX_SERIES_ROWS: usize = 20;

type Series = [f64; MAX_SERIES_ROWS + 1];
type Stencil = [f64; STENCIL];

/// Weights on consecutive nodes.
#[derive(Clone, Copy)]
struct Mixture {
    first_node: i32,
    weights: Stencil,
}

/// What the expected information needs from one column's margin.
pub struct MarginSummary {
    observed_count: u32,
    /// Σ (a)ₖ / (A)ₖ over the states, less 1, by k.
    moments: Series,
    /// The sum of the states' mixtures: each non-zero weight, with its node above `lowest_node`.
    weights: Vec<(usize, f64)>,
    /// Σ weight · h(frequency · x), for the nodes x from twice the lowest.
    sums: Vec<f64>,
    /// `sums`, mixed for n = `observed_count`, by the node of the other column's frequency.
    sums_on_all_rows: Vec<f64>,
    /// The lowest node that a frequency can have in this table.
    lowest_node: i32,
}

impl MarginSummary {
    /// From the number of rows in each observed state, in a table of `row_count` rows.
    #[inline(always)]
    pub fn new(state_counts: &[u32], row_count: usize) -> MarginSummary {
        let observed_count: u32 = state_counts.iter().sum();
        let lowest_node = find_first_node(1.0 / row_count.max(1) as f64) - 1;
        let node_count = STENCIL + lowest_node.unsigned_abs() as usize;

        let mut weights = vec![0.0; node_count];
        weights[lowest_node.unsigned_abs() as usize] = -1.0;
        let mut moments = [-1.0; _];
        for run in state_counts.chunk_by(|a, b| a == b).filter(|run| run[0] > 0) {
            let mut moment = run.len() as f64;
            for (k, sum) in (0..=run[0]).zip(&mut moments) {
                *sum += moment;
                moment *= f64::from(run[0] - k) / f64::from((observed_count - k).max(1));
            }
            let mixture = compute_mixture(run[0], Some(observed_count));
            let weights = &mut weights[(mixture.first_node - lowest_node) as usize..];
            for (weight, part) in weights.iter_mut().zip(mixture.weights) {
                *weight += run.len() as f64 * part;
            }
        }
        let weights: Vec<_> = weights.into_iter().enumerate().filter(|&(_, w)| w != 0.0).collect();

        let mixture = compute_mixture(observed_count.max(1), None);
        let offset = (mixture.first_node - lowest_node) as usize;
        let mut sums = vec![0.0; offset + node_count + STENCIL - 1];
        let h_values = &TABLES.h_values[(3 * (lowest_node + MAX_NODE)) as usize..];
        for &(node, weight) in &weights {
            sums.iter_mut().zip(&h_values[node..]).for_each(|(sum, h)| *sum += weight * h);
        }
        let windows = sums[offset..].array_windows();
        let sums_on_all_rows = windows.map(|window| dot(window, &mixture.weights)).collect();
        MarginSummary { observed_count, moments, weights, sums, sums_on_all_rows, lowest_node }
    }
}

/// The summaries of complete columns with over `MAX_SERIES_ROWS` rows, transposed so that they
/// vectorise.
pub struct SummaryPanel {
    /// `sums_on_all_rows`, by group of columns and then by node.
    sums: Vec<[f64; PANEL_LANES]>,
    node_count: usize,
    totals: Vec<[f64; PANEL_LANES]>,
}

impl SummaryPanel {
    pub fn new(summaries: &[&MarginSummary]) -> Result<SummaryPanel> {
        let node_count = summaries.first().map_or(1, |summary| summary.sums_on_all_rows.len());
        let group_count = summaries.len().div_ceil(PANEL_LANES);
        let mut sums = allocate_zeroed::<[f64; PANEL_LANES]>(group_count * node_count)?;
        for (index, summary) in summaries.iter().enumerate() {
            let group = &mut sums[index / PANEL_LANES * node_count..];
            for (lanes, &sum) in group.iter_mut().zip(&summary.sums_on_all_rows) {
                lanes[index % PANEL_LANES] = sum;
            }
        }
        Ok(SummaryPanel { sums, node_count, totals: allocate_zeroed(group_count)? })
    }

    /// `compute_expected_total` of the complete column `x` with each column, and then padding.
    #[inline(always)]
    pub fn compute_expected_totals(&mut self, x: &MarginSummary) -> &[f64] {
        for (totals, sums) in self.totals.iter_mut().zip(self.sums.chunks_exact(self.node_count)) {
            let mut lanes = [0.0; PANEL_LANES];
            for &(node, weight) in &x.weights {
                let sums = &sums[node];
                lanes = array::from_fn(|lane| lanes[lane] + weight * sums[lane]);
            }
            *totals = lanes;
        }
        self.totals.as_flattened()
    }
}

/// The excess of `information` nats on `row_count` common rows over its expected value, on the
/// scale of a correlation. It is 0 under 2 rows.
#[inline(always)]
pub fn compute_excess(
    information: f64,
    row_count: u32,
    x: &MarginSummary,
    y: &MarginSummary,
) -> f32 {
    let (total, per_row) = (compute_expected_total(row_count, x, y), 1.0 / f64::from(row_count));
    let (excess, total) = subtract_expected(information, total, per_row);
    if row_count < 2 { 0.0 } else { scale_excess(excess, total, per_row as f32) }
}

/// The expected information, in nats, of independent columns with `row_count` common rows.
#[inline(always)]
pub fn compute_expected_information(row_count: u32, x: &MarginSummary, y: &MarginSummary) -> f64 {
    compute_expected_total(row_count, x, y).max(0.0) / f64::from(row_count.max(1))
}

/// The excess in nats, and nμ, from the result of `compute_expected_total` and 1 / n.
#[inline(always)]
pub fn subtract_expected(information: f64, expected_total: f64, per_row: f64) -> (f32, f32) {
    let expected_total = if expected_total > 0.0 { expected_total } else { 0.0 };
    ((information - expected_total * per_row) as f32, expected_total as f32)
}

/// `compute_excess`, from the results of `subtract_expected` and 1 / n.
#[inline(always)]
pub fn scale_excess(excess: f32, expected_total: f32, per_row: f32) -> f32 {
    // 2n·I is about χ², whose variance is twice its mean.
    let scale = excess.abs() + LINEAR_RANGE * per_row * expected_total.sqrt();
    excess / (scale + f32::MIN_POSITIVE).sqrt()
}

/// nμ, for n = `row_count`. Rounding can make it slightly negative.
#[inline(always)]
pub fn compute_expected_total(row_count: u32, x: &MarginSummary, y: &MarginSummary) -> f64 {
    if row_count as usize <= MAX_SERIES_ROWS {
        let terms = TABLES.series[row_count as usize].iter().zip(x.moments.iter().zip(&y.moments));
        return terms.map(|(coefficient, (x, y))| coefficient * (x * y)).sum();
    }
    let (x, y) = if row_count == x.observed_count { (x, y) } else { (y, x) };
    if row_count == x.observed_count {
        return y.weights.iter().map(|&(node, weight)| weight * x.sums_on_all_rows[node]).sum();
    }
    let mixture = get_row_count_mixture(row_count);
    let sums = &x.sums[(mixture.first_node - x.lowest_node) as usize..];
    let mut lanes = [0.0; STENCIL];
    for &(node, weight) in &y.weights {
        let sums = &sums[node..node + STENCIL];
        lanes = array::from_fn(|lane| lanes[lane] + weight * sums[lane]);
    }
    dot(&lanes, &mixture.weights)
}

#[inline(always)]
fn get_row_count_mixture(row_count: u32) -> Mixture {
    static PAGES: [OnceLock<Vec<Mixture>>; CACHE_PAGE_SIZE] = [const { OnceLock::new() }; _];
    let offset = row_count as usize % CACHE_PAGE_SIZE;
    let counts = (row_count - offset as u32..).take(CACHE_PAGE_SIZE);
    let Some(page) = PAGES.get(row_count as usize / CACHE_PAGE_SIZE) else {
        return compute_mixture(row_count, None);
    };
    page.get_or_init(|| counts.map(|count| compute_mixture(count.max(1), None)).collect())[offset]
}

/// The mixture whose k-th moment is (count)ₖ / (total)ₖ, or (count)ₖ without a total.
fn compute_mixture(count: u32, total: Option<u32>) -> Mixture {
    let first_node = find_first_node(f64::from(count) / total.map_or(1.0, f64::from));
    let inverse_unit = compute_node_value(-first_node);
    let mut moment = 1.0;
    let moments: Stencil = array::from_fn(|k| {
        let current = moment;
        let divisor = total.map_or(1, |total| total.saturating_sub(k as u32).max(1));
        moment *= inverse_unit * f64::from(count.saturating_sub(k as u32)) / f64::from(divisor);
        current
    });
    let weights = TABLES.lagrange.each_ref().map(|polynomial| dot(polynomial, &moments));
    Mixture { first_node, weights }
}

fn find_first_node(value: f64) -> i32 {
    (value.log2() * NODES_PER_OCTAVE).floor() as i32 + 1 - STENCIL as i32 / 2
}

fn compute_node_value(node: i32) -> f64 {
    (f64::from(node) / NODES_PER_OCTAVE).exp2()
}

#[inline(always)]
fn dot(left: &Stencil, right: &Stencil) -> f64 {
    let [a, b, c, d] = array::from_fn(|k| left[k] * right[k] + left[k + 4] * right[k + 4]);
    (a + c) + (b + d)
}

struct NodeTables {
    /// At the nodes from −3 · `MAX_NODE`.
    h_values: Vec<f64>,
    /// The coefficients of each polynomial that is 1 at one of the first nodes and 0 at the rest.
    lagrange: [Stencil; STENCIL],
    /// By n and k, C(n, k) times the k-th forward difference of x ln x at 0.
    series: [Series; MAX_SERIES_ROWS + 1],
}

static TABLES: LazyLock<NodeTables> = LazyLock::new(|| NodeTables {
    h_values: (-3 * MAX_NODE..2 * MAX_NODE)
        .map(|node| compute_h(compute_node_value(node)))
        .collect(),
    series: array::from_fn(|n| {
        let mut differences: Series = array::from_fn(|x| x as f64 * (x.max(1) as f64).ln());
        let mut binomial = 1.0;
        array::from_fn(|k| {
            let coefficient = binomial * differences[0];
            binomial *= n.saturating_sub(k) as f64 / (k + 1) as f64;
            (0..MAX_SERIES_ROWS).for_each(|x| differences[x] = differences[x + 1] - differences[x]);
            coefficient
        })
    }),
    lagrange: array::from_fn(|index| {
        let mut polynomial = array::from_fn(|k| f64::from(k == 0));
        for root in
            (0..STENCIL).filter(|&other| other != index).map(|k| compute_node_value(k as i32))
        {
            let lower = |k: usize| if k == 0 { 0.0 } else { polynomial[k - 1] };
            let span = compute_node_value(index as i32) - root;
            polynomial = array::from_fn(|k| (lower(k) - root * polynomial[k]) / span);
        }
        polynomial
    }),
});

/// E[X ln(X / λ)] for a Poisson count X of mean λ.
fn compute_h(rate: f64) -> f64 {
    if rate > 200.0 {
        return 0.5 + (1.0 + (1.0 + 1.9 / rate) / rate) / (12.0 * rate);
    }
    let mut probability = (-rate).exp();
    let terms = (1..(20.0 + 2.0 * rate + 10.0 * rate.sqrt()) as u32).map(f64::from).map(|x| {
        probability *= rate / x;
        probability * x * (x / rate).ln()
    });
    terms.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_hypergeometric(a: u32, b: u32, total: u32) -> impl Iterator<Item = (u32, f64)> {
        let ln_choose = |n: u32, k: u32| {
            (0..k).map(|i| (f64::from(n - i) / f64::from(k - i)).ln()).sum::<f64>()
        };
        let all = ln_choose(total, b);
        let probability = move |x| (ln_choose(a, x) + ln_choose(total - a, b - x) - all).exp();
        ((a + b).saturating_sub(total)..=a.min(b)).map(move |x| (x, probability(x)))
    }

    /// nμ, where the common rows are a random `row_count` of each column's observed ones.
    fn compute_exact_total(row_count: u32, x: &[u32], y: &[u32]) -> f64 {
        let n_ln_n = |n: u32| f64::from(n) * f64::from(n.max(1)).ln();
        let margin = |counts: &[u32]| -> Vec<(u32, f64)> {
            let observed = counts.iter().sum();
            counts
                .iter()
                .flat_map(|&count| list_hypergeometric(count, row_count, observed))
                .collect()
        };
        let (x, y) = (margin(x), margin(y));
        let mut total =
            n_ln_n(row_count) - x.iter().chain(&y).map(|&(a, p)| p * n_ln_n(a)).sum::<f64>();
        for &(a, p) in &x {
            for &(b, q) in &y {
                total += p
                    * q
                    * list_hypergeometric(a, b, row_count).map(|(n, r)| r * n_ln_n(n)).sum::<f64>();
            }
        }
        total
    }

    /// The error in nμ, in standard deviations of n·I.
    fn compute_error(row_count: u32, x: &[u32], y: &[u32]) -> f64 {
        let expected = compute_exact_total(row_count, x, y);
        let (x, y) = (MarginSummary::new(x, 5000), MarginSummary::new(y, 5000));
        let actual =
            [compute_expected_total(row_count, &x, &y), compute_expected_total(row_count, &y, &x)];
        assert!((actual[0] - actual[1]).abs() < 1e-4, "{actual:?}");
        (actual[0] - expected).abs() / expected.sqrt()
    }

    #[test]
    fn well_filled_tables_match_the_hypergeometric_sum() {
        assert!(compute_error(500, &[250, 250], &[100, 400]) < 1e-4);
        assert!(compute_error(1000, &[100; 10], &[100; 10]) < 1e-3);
    }

    #[test]
    fn sparse_tables_match_the_hypergeometric_sum() {
        let long_tail = [&[1; 30][..], &[2; 20], &[430]].concat();
        let columns: [&[u32]; 5] = [&[495, 5], &[499, 1], &[250, 250], &[10; 50], &long_tail];
        for x in columns {
            for y in columns {
                assert!(
                    compute_error(500, x, y) < 0.03,
                    "{x:?} and {y:?}: {}",
                    compute_error(500, x, y)
                );
            }
        }
        assert!(compute_error(60, &[15; 4], &[15; 4]) < 0.003);
    }

    #[test]
    fn missing_values_match_the_hypergeometric_sum() {
        assert!(compute_error(60, &[20; 4], &[18; 5]) < 0.003);
        assert!(compute_error(80, &[20; 4], &[96, 4]) < 0.03);
        assert!(compute_error(70, &[6; 15], &[8; 10]) < 0.03);
    }

    #[test]
    fn few_common_rows_match_the_hypergeometric_sum() {
        for row_count in 2..40u32 {
            let tolerance = if row_count as usize <= MAX_SERIES_ROWS { 1e-4 } else { 0.03 };
            let halves = [row_count / 2, row_count.div_ceil(2)];
            let columns: [&[u32]; 4] = [&halves, &[1, row_count - 1], &[40; 3], &[97, 2, 1]];
            for (x, y) in columns.iter().flat_map(|x| columns.map(|y| (x, y))) {
                let error = compute_error(row_count, x, y);
                assert!(error < tolerance, "{row_count} rows of {x:?} and {y:?}: {error}");
            }
        }
    }

    #[test]
    fn excess_is_zero_at_chance_and_a_square_root_far_above_it() {
        let x = MarginSummary::new(&[500_000, 500_000], 1_000_000);
        assert!(compute_excess(0.5e-6, 1_000_000, &x, &x).abs() < 1e-6);
        assert!((compute_excess(0.25, 1_000_000, &x, &x) - 0.5).abs() < 1e-4);
        assert_eq!(compute_excess(0.0, 0, &x, &x), 0.0);
    }

    #[test]
    fn extreme_counts_give_finite_excess() {
        let max_count = u32::MAX;
        let columns: [&[u32]; 5] = [&[], &[1], &[1, 1], &[1, max_count - 1], &[max_count]];
        for x in columns.map(|counts| MarginSummary::new(counts, max_count as usize)) {
            for y in columns.map(|counts| MarginSummary::new(counts, max_count as usize)) {
                let common_count = x.observed_count.min(y.observed_count);
                for row_count in [common_count, common_count / 2, common_count.min(1)] {
                    assert!(compute_excess(0.0, row_count, &x, &y).is_finite());
                }
            }
        }
    }
}
