//! Progress reporting and cancellation.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// A loop over rows checks for cancellation after this many: a few milliseconds at most.
const ROWS_PER_CHECK: usize = 1 << 16;

/// A cancellation flag and a work counter, in units that the computation chooses.
#[derive(Default)]
pub struct Progress {
    is_cancelled: AtomicBool,
    completed_work: AtomicU64,
    total_work: AtomicU64,
}

impl Progress {
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn add_total_work(&self, work: u64) {
        self.total_work.fetch_add(work, Relaxed);
    }

    /// Records completed work, and checks for cancellation.
    pub fn advance(&self, work: u64) -> Result<()> {
        self.completed_work.fetch_add(work, Relaxed);
        self.check()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Splits `0..row_count` into ranges, and checks for cancellation before each.
    #[inline(always)]
    pub fn split_rows(&self, row_count: usize) -> impl Iterator<Item = Result<Range<usize>>> {
        let starts = (0..row_count).step_by(ROWS_PER_CHECK);
        starts.map(move |start| self.check().map(|()| start..row_count.min(start + ROWS_PER_CHECK)))
    }

    pub fn completed_fraction(&self) -> f64 {
        self.completed_work.load(Relaxed) as f64 / self.total_work.load(Relaxed).max(1) as f64
    }
}
