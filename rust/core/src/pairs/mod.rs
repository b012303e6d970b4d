//! Statistics of column pairs beyond the plain matrices: conditioning, bias correction,
//! association, and a search for significant pairs that stores no matrix.

mod accumulator;
mod association;
mod cell_differences;
mod matrix;
mod normal_score;
mod null_mean;
mod null_moments;
mod search;
mod stratum;
mod top_pairs;
mod totals;

pub use matrix::{Statistic, compute_statistic};
pub use normal_score::{BINS_PER_SCORE, MIN_SCORE};
pub use search::{PairFilter, search_pairs};
pub use top_pairs::{PairRecord, sort_pairs};
pub use totals::PairSet;
