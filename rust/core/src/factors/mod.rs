//! The loops of the factor model: binning, products with a coded table, and row posteriors.
//!
//! `codes` is always a columns × rows matrix of state codes in standard layout, in which
//! [`MISSING_CODE`] marks a cell without evidence. Each function panics if the shapes of its
//! arguments disagree, and runs in parallel only when it is called on a rayon pool.

mod bins;
mod posteriors;
mod products;

use rayon::prelude::*;

use crate::{Progress, Result};
pub use bins::{MAX_EDGES, assign_bins, fit_bins};
pub use posteriors::{GRID_SIZE, compute_grid_posteriors, solve_gaussian_posteriors};
pub use products::{multiply_codes, multiply_codes_transposed, sum_by_state};

const MISSING_CODE: u8 = 0;
/// Rows that are processed together: their decoded values stay in the first-level cache.
const TILE_ROWS: usize = 512;

/// Runs each task. Outside a pool it does so serially, which spares small calls the threads.
fn run_tasks<T: Send>(
    tasks: impl IntoIterator<Item = T>,
    progress: &Progress,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let run_task = |task| progress.check().and_then(|()| work(task));
    match rayon::current_thread_index() {
        Some(_) => Vec::from_iter(tasks).into_par_iter().try_for_each(run_task),
        None => tasks.into_iter().try_for_each(run_task),
    }
}

/// One row of a matrix whose rows are contiguous.
#[inline(always)]
fn get_row<'a, T>(matrix: &ndarray::ArrayView2<'a, T>, index: usize) -> &'a [T] {
    let row = (*matrix).index_axis_move(ndarray::Axis(0), index);
    row.to_slice().expect("the matrix must have contiguous rows")
}
