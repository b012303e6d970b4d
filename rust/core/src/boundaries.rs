//! The published detectors: macro gap, Log-Gap and Triple-Tap. Ranks count from 1.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The minimum weight that replaces a smaller eigenvalue.
pub const FLOOR: f64 = 1e-9;

// The published method's other numerical limits.
const MIN_ACTIVE_WEIGHT: f64 = 1e-8;
const MIN_MACRO_GAP: f64 = 1e-6;
const MIN_SCALE: f64 = 1e-12;

#[derive(Debug, PartialEq)]
pub struct Boundaries {
    pub k_log_gap: usize,
    pub k_triple_tap: usize,
    pub macro_boundary_index: Option<usize>,
    pub triple_tap_multiplier: Option<f64>,
    pub primary_method: &'static str,
    pub extended_fallback: bool,
    pub search_endpoint: usize,
    pub local_window: usize,
    pub stitch_applied: bool,
    pub mean_raw_eigenvalue: f64,
    pub mean_raw_eigenvalue_count: usize,
}

/// `raw` is finite and descending.
pub fn detect_boundaries(raw: &[f64], window: usize, alpha: f64) -> Boundaries {
    let weights: Vec<f64> = raw.iter().map(|value| value.max(FLOOR)).collect();
    let mean_raw_eigenvalue = compute_mean(raw);
    let above_mean_count = weights.partition_point(|&weight| weight > mean_raw_eigenvalue);
    let active = &weights[..weights.partition_point(|&weight| weight > MIN_ACTIVE_WEIGHT)];

    let gap = find_macro_gap(active, above_mean_count);
    let search_endpoint = gap.map_or(above_mean_count, |gap| gap.max(2));
    let (k_log_gap, primary_method) = find_log_gap(active, above_mean_count, gap, search_endpoint);

    let local_window = window.min(raw.len() / 10).max(5);
    let can_tap = search_endpoint >= 3;
    let tail = alpha / search_endpoint as f64;
    let mut stitched = weights.clone();
    if let Some(gap) = gap {
        let half = (weights[gap - 1] - weights[gap]) / 2.0;
        stitched[gap..].iter_mut().for_each(|weight| *weight += half);
    }
    let full_window_multiplier = can_tap.then(|| compute_multiplier(tail, local_window - 2));
    let tap = full_window_multiplier.and_then(|full_window_multiplier| {
        (k_log_gap..=search_endpoint).rev().find_map(|rank| {
            let next = &stitched[rank..raw.len().min(rank + local_window)];
            let ((expected, spread), multiplier) = match next.len() {
                0 | 1 => return None,
                length if length == local_window => (fit_trend(next), full_window_multiplier),
                length => (fit_level(next), compute_multiplier(tail, length - 1)),
            };
            (stitched[rank - 1] > expected + multiplier * spread.max(MIN_SCALE))
                .then_some((rank, multiplier))
        })
    });
    Boundaries {
        k_log_gap,
        k_triple_tap: tap.map_or(k_log_gap, |(rank, _)| rank),
        macro_boundary_index: gap.map(|gap| gap + 1),
        triple_tap_multiplier: tap.map(|(_, multiplier)| multiplier).or(full_window_multiplier),
        primary_method,
        extended_fallback: tap.is_none(),
        search_endpoint,
        local_window,
        stitch_applied: can_tap && gap.is_some(),
        mean_raw_eigenvalue,
        mean_raw_eigenvalue_count: above_mean_count,
    }
}

/// The last rank before a gap that is an outlier among those of the bulk.
fn find_macro_gap(active: &[f64], above_mean_count: usize) -> Option<usize> {
    if active.len() <= 10 {
        return None;
    }
    let gaps: Vec<f64> = active.array_windows().map(|[a, b]| a - b).collect();
    let bulk_start = (above_mean_count + (active.len() / 10).max(3)).min(active.len() - 5);
    let (head, bulk) = gaps.split_at(bulk_start - 1);
    let mut bulk = bulk.to_vec();
    bulk.sort_by(f64::total_cmp);
    let (lower, upper) = (compute_quantile(&bulk, 0.25), compute_quantile(&bulk, 0.75));
    let baseline = bulk.iter().rfind(|&&gap| gap <= upper + 3.0 * (upper - lower))?;
    head.iter().rposition(|&gap| gap > (1.5 * baseline).max(MIN_MACRO_GAP)).map(|index| index + 1)
}

fn find_log_gap(
    active: &[f64],
    above_mean_count: usize,
    gap: Option<usize>,
    endpoint: usize,
) -> (usize, &'static str) {
    if active.len() < 3 {
        return (above_mean_count.max(1), "short_spectrum_fallback");
    }
    let drops: Vec<f64> = active.array_windows().map(|[a, b]| a.ln() - b.ln()).collect();
    // The sort is stable, so the lower rank comes first among equals.
    let mut ranks: Vec<usize> = (1..active.len()).collect();
    ranks.sort_by(|&a, &b| drops[b - 1].total_cmp(&drops[a - 1]));
    match gap {
        Some(gap @ ..=2) if ranks[1] <= gap => (ranks[1], "low_rank_secondary_gap"),
        Some(gap @ ..=2) => (gap, "boundary_fallback"),
        _ => match ranks.iter().find(|rank| (2..=endpoint).contains(rank)) {
            Some(&rank) => (rank, "secondary_log_gap"),
            None => (1, "boundary_fallback"),
        },
    }
}

/// The least-squares line extended one step back, and the spread about it.
fn fit_trend(values: &[f64]) -> (f64, f64) {
    let (count, centre) = (values.len() as f64, compute_mean(values));
    let middle = (count - 1.0) / 2.0;
    let points = || values.iter().enumerate().map(|(i, value)| (i as f64 - middle, value - centre));
    let slope =
        points().map(|(x, y)| x * y).sum::<f64>() / points().map(|(x, _)| x * x).sum::<f64>();
    let squares: f64 = points().map(|(x, y)| (y - slope * x).powi(2)).sum();
    ((centre - slope * (middle + 1.0)).max(MIN_SCALE), (squares / (count - 2.0)).sqrt())
}

/// The mean and the sample standard deviation.
fn fit_level(values: &[f64]) -> (f64, f64) {
    let centre = compute_mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (centre, (squares / (values.len() - 1) as f64).sqrt())
}

/// Student's t with this upper `tail`, and at least 2. Bisection always terminates, which the
/// library's inverse does not do in the far tail.
fn compute_multiplier(tail: f64, degrees_of_freedom: usize) -> f64 {
    let student = StudentsT::new(0.0, 1.0, degrees_of_freedom as f64)
        .expect("at least one degree of freedom");
    // Positive floats are ordered as their bits are.
    let (mut low, mut high) = (2f64.to_bits(), 1e150f64.to_bits());
    while low < high {
        let middle = low.midpoint(high);
        if student.sf(f64::from_bits(middle)) > tail {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    f64::from_bits(low)
}

/// Taken about the first value, so that equal values have exactly their own mean.
fn compute_mean(values: &[f64]) -> f64 {
    values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64
}

fn compute_quantile(sorted: &[f64], fraction: f64) -> f64 {
    let position = fraction * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
    below + position.fract() * (above - below)
}
