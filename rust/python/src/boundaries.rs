//! The published detectors' results as a dict.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[pyfunction]
pub fn detect_boundaries<'py>(
    py: Python<'py>,
    raw: PyReadonlyArray1<f64>,
    window: usize,
    alpha: f64,
) -> PyResult<Bound<'py, PyDict>> {
    let raw = raw.as_array().to_vec();
    if raw.is_empty() {
        return Err(PyValueError::new_err("raw must have at least one eigenvalue."));
    }
    let boundaries = py.detach(|| entropic_scree_core::detect_boundaries(&raw, window, alpha));
    let dict = PyDict::new(py);
    macro_rules! copy {
        ($($field:ident)*) => { $(dict.set_item(stringify!($field), boundaries.$field)?;)* };
    }
    copy!(k_log_gap k_triple_tap macro_boundary_index triple_tap_multiplier primary_method);
    copy!(extended_fallback search_endpoint local_window stitch_applied);
    copy!(mean_raw_eigenvalue mean_raw_eigenvalue_count);
    Ok(dict)
}
