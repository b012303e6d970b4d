//! The Python binding. It only converts; `_native/__init__.pyi` documents each name.

use pyo3::prelude::*;

mod boundaries;
mod codes;
mod covariates;
mod encode;
mod factors;
mod matrices;
mod pairs;
mod run;
mod scores;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::boundaries::detect_boundaries;
    #[pymodule_export]
    use crate::codes::Codes;
    #[pymodule_export]
    use crate::encode::{compute_centres_and_spreads, encode_columns};
    #[pymodule_export]
    use crate::matrices::{centre_matrix, count_pairs, list_instruction_sets, multiply_tiles};
    #[pymodule_export]
    use crate::run::count_available_cores;
    #[pymodule_export]
    use crate::{covariates::covariates, factors::factors, pairs::pairs, scores::scores};

    #[pymodule_export]
    const FLOOR: f64 = entropic_scree_core::FLOOR;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
