//! A column's centre and spread, in a form that neither an offset nor an outlier affects.

/// The median, and the median non-zero distance from it (0 if there is none). Reorders and
/// overwrites `values`, which must be finite and not empty.
///
/// Of two middle distances the smaller is used: in a rare binary column, the other may be an
/// outlier's.
pub fn compute_centre_and_spread(values: &mut [f64]) -> [f64; 2] {
    let centre = compute_median(values);
    let mut distance_count = 0;
    for index in 0..values.len() {
        let distance = (values[index] - centre).abs().min(f64::MAX);
        values[distance_count] = distance;
        distance_count += usize::from(distance > 0.0);
    }
    if distance_count == 0 {
        return [centre, 0.0];
    }
    [
        centre,
        *values[..distance_count]
            .select_nth_unstable_by((distance_count - 1) / 2, f64::total_cmp)
            .1,
    ]
}

fn compute_median(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (below, &mut middle, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { middle.midpoint(below.iter().copied().fold(f64::MIN, f64::max)) } else { middle }
}
