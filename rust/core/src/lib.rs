//! The loops of the Entropic Scree: values to state codes, codes to mutual information, and
//! spectra to boundaries. Parallel work runs on the caller's rayon pool.

mod boundaries;
mod column;
mod contingency;
pub mod covariates;
mod encode;
mod error;
mod expected_mi;
pub mod factors;
mod linalg;
mod memory;
mod mutual_information;
pub mod pairs;
mod progress;
mod row_hash;
pub mod scores;
mod simd;
mod spread;

pub use boundaries::{Boundaries, FLOOR, detect_boundaries};
pub use column::{Code, CodeBuffer, Column, MAX_ROWS};
pub use encode::{BinningRule, EncodedColumn, ValueBlock, Values, encode_columns};
pub use error::{Error, Result};
pub use expected_mi::{MarginSummary, compute_excess, compute_expected_information};
pub use linalg::{Tile, TileCells, centre_matrix, multiply_tiles};
pub use memory::{allocate_capacity, allocate_filled, allocate_zeroed, collect_vec};
pub use mutual_information::{OutputMatrices, compute_pair_matrices};
pub use progress::Progress;
pub use row_hash::hash_rows;
pub use simd::InstructionSet;
pub use spread::compute_centre_and_spread;
