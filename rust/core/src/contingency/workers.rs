//! A queue of work that several threads take in order.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::Result;

/// Calls `work` on up to `worker_count` threads, with iterators that share `items` between them.
/// Unlike rayon's splitting, this keeps the order and balances the load to within one item.
pub fn run_workers<T>(
    worker_count: usize,
    mut items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(&mut dyn Iterator<Item = T>) -> Result<()> + Sync,
) -> Result<()> {
    let worker_count = worker_count.min(items.len());
    if worker_count <= 1 {
        return work(&mut items);
    }
    let queue = Mutex::new(items);
    let workers = (0..worker_count).into_par_iter().with_max_len(1);
    workers.try_for_each(|_| work(&mut std::iter::from_fn(|| queue.lock().ok()?.next())))
}
