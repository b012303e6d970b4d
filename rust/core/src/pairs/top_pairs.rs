//! Pair records, and the k strongest of each column.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::totals::lock;
use crate::memory::{allocate_capacity, collect_vec};
use crate::{Progress, Result};

/// Every field is an `f64`, so that a list of records is a matrix. Stronger pairs sort first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PairRecord {
    /// The lower column index, and then the higher.
    pub indices: [f64; 2],
    pub information: f64,
    pub excess: f64,
    pub association: f64,
    pub row_count: f64,
    /// The p-value is the standard normal tail above it.
    pub score: f64,
}

impl Ord for PairRecord {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.association.total_cmp(&self.association))
            .then_with(|| other.score.total_cmp(&self.score))
            .then_with(|| self.indices[0].total_cmp(&other.indices[0]))
            .then_with(|| self.indices[1].total_cmp(&other.indices[1]))
    }
}

impl PartialOrd for PairRecord {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for PairRecord {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for PairRecord {}

/// For each column, a bounded heap with its weakest pair on top.
pub struct TopPairs {
    heaps: Vec<Mutex<BinaryHeap<PairRecord>>>,
    /// The `f64` bits of the squared association that a pair needs to enter each heap.
    thresholds: Vec<AtomicU64>,
    top_k: usize,
}

impl TopPairs {
    pub fn new(column_count: usize, top_k: usize) -> Result<TopPairs> {
        let heaps = (0..column_count).map(|_| Mutex::default());
        let thresholds = collect_vec((0..column_count).map(|_| AtomicU64::new(0)))?;
        Ok(TopPairs { heaps: collect_vec(heaps)?, thresholds, top_k })
    }

    #[inline(always)]
    pub fn get_threshold(&self, column: usize) -> f64 {
        f64::from_bits(self.thresholds[column].load(Relaxed))
    }

    pub fn insert(&self, record: PairRecord) -> Result<()> {
        for column in record.indices.map(|index| index as usize) {
            if record.association.powi(2) < self.get_threshold(column) {
                continue;
            }
            let mut heap = lock(&self.heaps[column]);
            if heap.len() < self.top_k {
                if heap.len() == heap.capacity() {
                    let mut records = allocate_capacity((2 * heap.len() + 32).min(self.top_k))?;
                    records.extend(heap.drain());
                    *heap = records.into();
                }
                heap.push(record);
            } else if let Some(mut weakest) = heap.peek_mut() {
                *weakest = record.min(*weakest);
            }
            if let Some(weakest) = heap.peek().filter(|_| heap.len() == self.top_k) {
                self.thresholds[column].store(weakest.association.powi(2).to_bits(), Relaxed);
            }
        }
        Ok(())
    }

    /// Each pair once, strongest first.
    pub fn into_records(self) -> Result<Vec<PairRecord>> {
        let mut records = allocate_capacity(self.heaps.iter().map(|heap| lock(heap).len()).sum())?;
        self.heaps.into_iter().for_each(|heap| records.extend(lock(&heap).drain()));
        records.par_sort_unstable();
        records.dedup();
        Ok(records)
    }
}

/// `records`, strongest first. With `top_k`, only those among either column's `top_k` strongest.
pub fn sort_pairs(
    records: &[PairRecord],
    top_k: Option<usize>,
    progress: &Progress,
) -> Result<Vec<PairRecord>> {
    let Some(top_k) = top_k else {
        let mut records = collect_vec(records.iter().copied())?;
        records.par_sort_unstable();
        return Ok(records);
    };
    let indices = records.iter().flat_map(|record| record.indices);
    let top_pairs = TopPairs::new(indices.fold(0.0, f64::max) as usize + 1, top_k)?;
    records.par_iter().try_for_each(|&record| progress.check().and(top_pairs.insert(record)))?;
    top_pairs.into_records()
}
