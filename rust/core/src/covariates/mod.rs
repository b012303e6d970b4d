//! Adjusting columns for covariates by the randomised probability integral transform.
//!
//! Each observed cell becomes its quantile in the column's distribution given the covariates, with
//! ties broken at random. The quantiles are then ranked back into the column's own states, so a
//! cell changes state only as far as the covariates require.

mod basis;
mod levels;
mod quantiles;
mod regression;

pub use basis::OrthogonalDesign;
pub use levels::{LevelOrder, rank_within_levels};
pub use regression::{compute_effect_matrix, remove_design_effects};
