//! Tests every pair as it is counted, and keeps only those that pass a filter.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::{ArrayView2, Axis};

use super::association::{bound_squared_association, compute_association};
use super::normal_score::{BIN_COUNT, compute_normal_scores, find_bin};
use super::top_pairs::{PairRecord, TopPairs};
use super::totals::{Consumer, PairSet, Requirements, TotalsBatch, count_totals};
use crate::memory::{allocate_capacity, allocate_zeroed};
use crate::{Error, Progress, Result};

#[derive(Clone, Copy)]
pub struct PairFilter {
    pub min_association: f64,
    pub min_score: f32,
    /// Of the pairs that pass both minimums, keep each column's strongest.
    pub top_k: Option<usize>,
    /// Without `top_k`, more records than this are `Error::OutOfMemory`.
    pub max_record_count: usize,
}

/// The pairs that pass `filter`, in no particular order, and the histogram of the normal scores of
/// all pairs. A pair with too few common rows is in neither.
///
/// `persistence` has a row for each column, if the table's rows are serially dependent: its share
/// c, and then its spectrum. The dot product τ of two spectra is the factor by which the pair's most
/// persistent component of S is inflated, and 1 + (τ − 1) c c′ is that of the average component.
pub fn search_pairs(
    pairs: PairSet,
    persistence: Option<ArrayView2<f64>>,
    filter: PairFilter,
    progress: &Progress,
) -> Result<(Vec<PairRecord>, Vec<u64>)> {
    let column_count = pairs.list_columns().len();
    let search = Search {
        pairs,
        persistence,
        filter,
        top_pairs: filter.top_k.map(|top_k| TopPairs::new(column_count, top_k)).transpose()?,
        record_count: AtomicUsize::new(0),
        error: OnceLock::new(),
        progress,
    };
    let requirements =
        Requirements { entropies: true, expected: true, moments: true, diagonal: false };
    let states = count_totals(pairs, requirements, &search, progress);
    let states = search.error.get().map_or(states, |&error| Err(error))?;

    let mut histogram: Vec<u64> = allocate_zeroed(BIN_COUNT)?;
    let mut records = match search.top_pairs {
        Some(top_pairs) => top_pairs.into_records()?,
        None => allocate_capacity(search.record_count.into_inner())?,
    };
    for state in states {
        histogram.iter_mut().zip(state.histogram).for_each(|(sum, count)| *sum += count);
        records.extend(state.records);
    }
    Ok((records, histogram))
}

struct Search<'a, 'b> {
    pairs: PairSet<'a>,
    persistence: Option<ArrayView2<'b, f64>>,
    filter: PairFilter,
    top_pairs: Option<TopPairs>,
    record_count: AtomicUsize,
    error: OnceLock<Error>,
    progress: &'a Progress,
}

#[derive(Default)]
struct SearchState {
    histogram: Vec<u64>,
    records: Vec<PairRecord>,
    /// The indices in the current batch of the pairs that may pass the filter.
    candidates: Vec<usize>,
    /// The remaining fields have an entry for each pair of the current batch.
    statistics: Vec<f64>,
    means: Vec<f64>,
    scores: Vec<f32>,
    association_bounds: Vec<f64>,
}

impl Search<'_, '_> {
    /// The information, its expected value and the smaller entropy, in nats.
    #[inline(always)]
    fn normalise(row_count: f64, information: f64, expected: f64, entropies: [f64; 2]) -> [f64; 3] {
        let inverse = row_count.max(1.0).recip();
        [information * inverse, expected * inverse, entropies[0].min(entropies[1]) * inverse]
    }

    /// Divides each pair's S by τ, and scales its null moments to match.
    fn deflate_batch(
        persistence: ArrayView2<f64>,
        state: &mut SearchState,
        batch: &mut TotalsBatch,
    ) {
        let (shares, spectra) = persistence.split_at(Axis(1), 1);
        state.statistics.clear();
        state.means.clear();
        for (index, &y) in batch.partners.iter().enumerate() {
            let inflation = spectra.row(batch.column).dot(&spectra.row(y)).max(1.0);
            let share = shares[[batch.column, 0]] * shares[[y, 0]];
            let scale = share + (1.0 - share) / inflation;
            state.statistics.push(batch.information[index] / inflation);
            state.means.push(batch.expected[index] * scale);
            batch.variances[index] *= scale;
            batch.third_cumulants[index] *= scale;
        }
    }

    #[inline(always)]
    fn score_batch(&self, state: &mut SearchState, batch: &mut TotalsBatch) {
        let length = batch.partners.len();
        let (statistics, means) = if let Some(persistence) = self.persistence {
            Self::deflate_batch(persistence, state, batch);
            (&state.statistics, &state.means)
        } else {
            (&batch.information, &batch.expected)
        };
        state.scores.resize(length, 0.0);
        state.association_bounds.resize(length, 0.0);
        let cumulants = [&means[..], &batch.variances, &batch.third_cumulants];
        compute_normal_scores(statistics, cumulants, &mut state.scores);
        // Slices of one known length let the loop vectorise.
        let (information, expected) = (&batch.information[..length], &batch.expected[..length]);
        let row_counts = &batch.row_counts[..length];
        let (own, other) = (&batch.column_entropies[..length], &batch.partner_entropies[..length]);
        for (i, bound) in state.association_bounds[..length].iter_mut().enumerate() {
            let [information, expected, entropy] =
                Self::normalise(row_counts[i], information[i], expected[i], [own[i], other[i]]);
            *bound = bound_squared_association(information, expected, entropy);
        }
    }

    #[inline(never)]
    fn store_pair(&self, state: &mut SearchState, batch: &TotalsBatch, index: usize) -> Result<()> {
        let (x, y, row_count) = (batch.column, batch.partners[index], batch.row_counts[index]);
        let entropies = [batch.column_entropies[index], batch.partner_entropies[index]];
        let [information, expected, entropy] =
            Self::normalise(row_count, batch.information[index], batch.expected[index], entropies);
        let record = PairRecord {
            indices: [x.min(y) as f64, x.max(y) as f64],
            information,
            excess: information - expected,
            association: compute_association(information, expected, entropy),
            row_count,
            score: state.scores[index].into(),
        };
        if record.association < self.filter.min_association
            || state.scores[index] < self.filter.min_score
        {
            return Ok(());
        }
        if let Some(top_pairs) = &self.top_pairs {
            return top_pairs.insert(record);
        }
        let count = self.record_count.fetch_add(1, Relaxed) + 1;
        if count > self.filter.max_record_count || state.records.try_reserve(1).is_err() {
            return Err(Error::OutOfMemory { bytes: count * size_of::<PairRecord>() });
        }
        state.records.push(record);
        Ok(())
    }
}

impl Consumer for Search<'_, '_> {
    type State = SearchState;

    #[inline(always)]
    fn consume(&self, state: &mut SearchState, batch: &mut TotalsBatch) {
        state.histogram.resize(BIN_COUNT, 0);
        self.score_batch(state, batch);
        let (x, row_count) = (batch.column, self.pairs.left[0].row_count() as f64);
        let is_tested = |index: usize| {
            let common_count = batch.row_counts[index];
            common_count == row_count
                || !self.pairs.is_sparse(x, batch.partners[index], common_count)
        };
        let histogram = &mut state.histogram[..BIN_COUNT];
        for (index, &score) in state.scores.iter().enumerate() {
            histogram[find_bin(score)] += u64::from(is_tested(index));
        }

        let (min_bound, min_score) = (self.filter.min_association.powi(2), self.filter.min_score);
        let bounds = state.association_bounds.iter().copied();
        state.candidates.clear();
        if let Some(top_pairs) = &self.top_pairs {
            let threshold = top_pairs.get_threshold(x);
            for (index, (bound, &y)) in bounds.zip(&batch.partners).enumerate() {
                if bound >= threshold || bound >= top_pairs.get_threshold(y) {
                    state.candidates.push(index);
                }
            }
        } else {
            for (index, (bound, &score)) in bounds.zip(&state.scores).enumerate() {
                if score >= min_score && bound >= min_bound {
                    state.candidates.push(index);
                }
            }
        }
        while let Some(index) = state.candidates.pop() {
            if is_tested(index)
                && let Err(error) = self.store_pair(state, batch, index)
            {
                self.error.get_or_init(|| error);
                self.progress.cancel();
                return;
            }
        }
    }
}
