//! Numeric scores of state codes, for the signed evidence of the factor count.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod scores {
    use entropic_scree_core::scores as core;
    use numpy::{PyReadonlyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::codes::Codes;
    use crate::run::run_in_pool;

    fn check_shape<T: numpy::Element>(
        array: &PyReadwriteArray2<T>,
        expected: [usize; 2],
    ) -> PyResult<()> {
        if array.shape() == expected && array.is_c_contiguous() {
            return Ok(());
        }
        let actual = array.shape();
        let message =
            format!("output must be C-contiguous with shape {expected:?}; got {actual:?}.");
        Err(PyValueError::new_err(message))
    }

    fn borrow_counts<'a>(arrays: &'a [PyReadonlyArray1<u32>]) -> PyResult<Vec<&'a [u32]>> {
        arrays.iter().map(|array| Ok(array.as_slice()?)).collect()
    }

    #[pyfunction]
    fn write_normal_scores(
        py: Python<'_>,
        codes: &Codes,
        missing_score: f32,
        mut output: PyReadwriteArray2<f32>,
        thread_count: usize,
    ) -> PyResult<()> {
        let columns = codes.borrow_columns();
        check_shape(&output, [columns.len(), codes.n_rows])?;
        let output = output.as_slice_mut()?;
        run_in_pool(py, thread_count, None, |progress| {
            core::write_normal_scores(&columns, missing_score, output, progress)
        })
    }

    #[pyfunction]
    fn convert_similarity_to_excess(
        py: Python<'_>,
        mut block: PyReadwriteArray2<f64>,
        left_counts: Vec<PyReadonlyArray1<u32>>,
        right_counts: Vec<PyReadonlyArray1<u32>>,
        row_count: usize,
        thread_count: usize,
    ) -> PyResult<()> {
        check_shape(&block, [left_counts.len(), right_counts.len()])?;
        let (left, right) = (borrow_counts(&left_counts)?, borrow_counts(&right_counts)?);
        let block = block.as_slice_mut()?;
        run_in_pool(py, thread_count, None, |progress| {
            core::convert_similarity_to_excess(block, &left, &right, row_count, progress)
        })
    }
}
