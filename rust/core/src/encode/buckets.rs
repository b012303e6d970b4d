//! Cutting a column with many distinct values. Values go into buckets of equal width, and only the
//! few buckets that hold a cut or a heavy tie are sorted and split.

use super::group::{compute_range, for_each_match, sample_values, sort_by, to_sort_key};
use super::states::{BinningRule, CutPlan, RowGroup};
use super::{Encoder, ROUNDING_OFFSET};
use crate::memory::{allocate_capacity, allocate_zeroed, collect_vec};
use crate::simd::for_each_grouped;
use crate::{Column, Result};

/// More buckets leave fewer rows to sort, but each costs as much as a few rows.
const BUCKETS_PER_BIN: usize = 64;
const MIN_ROWS_PER_BUCKET: usize = 8;
const MIN_BUCKETS: usize = 16;

/// A column is skewed if a third of its sample lies in this lowest fraction of the sample's range.
const SKEWED_FRACTION: f64 = 1.0 / 64.0;

/// Ordered groups. A label below `bucket_count` is a bucket, `bucket_count` itself is the missing
/// value, and each label from there to `label_count` is one value.
struct OrderedGroups {
    groups: Vec<RowGroup>,
    bucket_count: usize,
    label_count: usize,
}

impl Encoder<'_> {
    /// The column must have more distinct values than the rule has bins.
    #[inline(always)]
    pub(super) fn encode_by_buckets(
        &self,
        values: &[f64],
        rule: BinningRule,
        labels: &mut [u32],
    ) -> Result<Column> {
        let max_bucket_count = BUCKETS_PER_BIN * rule.bin_count.clamp(16, 256);
        let bucket_count =
            (values.len() / MIN_ROWS_PER_BUCKET).clamp(MIN_BUCKETS, max_bucket_count);
        // The range is that of a sample, so that outliers do not put all others in one bucket.
        let sample: Vec<f64> = sample_values(values).collect();
        let [min, max] = compute_range(&sample, self.progress)?;
        let low_count = sample.iter().filter(|&&v| v - min < (max - min) * SKEWED_FRACTION).count();
        let counts = if 3 * low_count > sample.len() {
            // A float's leading bits grow like its logarithm.
            let to_log = |value: f64| f64::from(((value - min).max(0.0).to_bits() >> 32) as i32);
            let second =
                sample.iter().fold(max, |second, &v| if v > min { second.min(v) } else { second });
            self.assign_buckets(values, to_log, [second, max], bucket_count, labels)?
        } else {
            self.assign_buckets(values, |value| value, [min, max], bucket_count, labels)?
        };
        let observed_count = values.len() - counts[bucket_count] as usize;
        let mut groups = collect_vec(
            counts[..bucket_count]
                .iter()
                .enumerate()
                .map(|(label, &row_count)| RowGroup { label: label as u32, row_count }),
        )?;
        groups.retain(|group| group.row_count > 0);
        let mut partition = OrderedGroups { groups, bucket_count, label_count: bucket_count + 1 };

        self.split_buckets(&mut partition, values, labels, |group| {
            rule.is_heavy(group, observed_count)
        })?;
        let plan = CutPlan::new(&partition.groups, rule)?;
        let mut cuts = plan.list_cut_positions()?.into_iter().peekable();
        let mut end = 0;
        self.split_buckets(&mut partition, values, labels, |group| {
            end += group.row_count as usize;
            std::iter::from_fn(|| cuts.next_if(|&cut| cut < end)).count() > 0
        })?;
        // SAFETY: `assign_buckets` and `split_buckets` count the rows that they give each label.
        unsafe {
            self.create_column(labels, &partition.groups, &plan.assign_states(&partition.groups)?)
        }
    }

    /// Labels each value by its bucket on a non-decreasing scale, and NaN by `bucket_count`.
    /// Returns the histogram of the labels.
    #[inline(always)]
    fn assign_buckets(
        &self,
        values: &[f64],
        transform: impl Fn(f64) -> f64,
        range: [f64; 2],
        bucket_count: usize,
        labels: &mut [u32],
    ) -> Result<Vec<u32>> {
        let [min, max] = range.map(&transform);
        let last_bucket = (bucket_count - 1) as f64;
        let scale = last_bucket / (max - min);
        let (min, scale) = if scale.is_normal() { (min, scale) } else { (0.0, 1.0) };
        let mut counts = vec![0u32; bucket_count + 1];
        for rows in self.progress.split_rows(values.len()) {
            let rows = rows?;
            let labels = &mut labels[rows.clone()];
            for (label, &value) in labels.iter_mut().zip(&values[rows]) {
                let bucket = ((transform(value) - min) * scale).clamp(0.0, last_bucket);
                let bucket = if value.is_nan() { last_bucket + 1.0 } else { bucket };
                *label = (bucket + ROUNDING_OFFSET).to_bits() as u32;
            }
            for_each_grouped(
                labels,
                |label| label as usize,
                #[inline(always)]
                |index| counts[index] += 1,
            );
        }
        Ok(counts)
    }

    /// Splits some buckets into one group for each value. `should_split` sees each group in order.
    #[inline(always)]
    fn split_buckets(
        &self,
        partition: &mut OrderedGroups,
        values: &[f64],
        labels: &mut [u32],
        mut should_split: impl FnMut(RowGroup) -> bool,
    ) -> Result<()> {
        let mut is_selected = allocate_zeroed::<bool>(partition.label_count)?;
        let mut selected_count = 0;
        for &group in &partition.groups {
            if should_split(group) && (group.label as usize) < partition.bucket_count {
                is_selected[group.label as usize] = true;
                selected_count += group.row_count as usize;
            }
        }
        if selected_count == 0 {
            return Ok(());
        }

        let mut entries = allocate_capacity(selected_count)?;
        for rows in self.progress.split_rows(labels.len()) {
            let rows = rows?;
            let is_match = |label: u32| is_selected[label as usize];
            for_each_match(&labels[rows.clone()], is_match, |offset| {
                let row = rows.start + offset;
                entries.push((to_sort_key(values[row]), row as u32));
            });
        }
        sort_by(&mut entries, self.progress, |a, b| a.0.cmp(&b.0))?;

        let mut groups = allocate_capacity(partition.groups.len() + selected_count)?;
        let mut remaining = &entries[..];
        for &group in &partition.groups {
            if !is_selected[group.label as usize] {
                groups.push(group);
                continue;
            }
            let bucket;
            (bucket, remaining) = remaining.split_at(group.row_count as usize);
            for run in bucket.chunk_by(|a, b| a.0 == b.0) {
                self.progress.check()?;
                let label = partition.label_count as u32;
                partition.label_count += 1;
                run.iter().for_each(|&(_, row)| labels[row as usize] = label);
                groups.push(RowGroup { label, row_count: run.len() as u32 });
            }
        }
        partition.groups = groups;
        Ok(())
    }
}
