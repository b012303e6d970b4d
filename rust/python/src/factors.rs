//! The loops of the factor model. `_native/factors.pyi` documents each function.

use entropic_scree_core::{Progress, Result};
use ndarray::ArrayView2;
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::run::{convert_error, run_in_pool};

/// Below this many operations, starting threads costs more than they save.
const MIN_PARALLEL_OPERATIONS: usize = 1 << 21;

fn run_by_size(
    py: Python<'_>,
    operation_count: usize,
    thread_count: usize,
    work: impl FnOnce(&Progress) -> Result<()> + Send,
) -> PyResult<()> {
    if operation_count >= MIN_PARALLEL_OPERATIONS {
        return run_in_pool(py, thread_count, None, work);
    }
    py.detach(|| work(&Progress::default())).map_err(convert_error)
}

/// Views of the blocks, and their total number of cells.
fn view_blocks<'a>(blocks: &'a [PyReadonlyArray2<f64>]) -> (Vec<ArrayView2<'a, f64>>, usize) {
    let views: Vec<_> = blocks.iter().map(|block| block.as_array()).collect();
    let cell_count = views.iter().map(|view| view.len()).sum();
    (views, cell_count)
}

#[pymodule(submodule)]
pub mod factors {
    use entropic_scree_core::factors as core;
    use numpy::{
        PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyReadwriteArray2,
        PyReadwriteArray3,
    };
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use super::{run_by_size, view_blocks};

    /// Operations for each cell of a search or a sort, relative to one addition.
    const SEARCH_COST: usize = 16;

    #[pymodule_export]
    const MAX_EDGES: usize = core::MAX_EDGES;
    #[pymodule_export]
    const GRID_SIZE: usize = core::GRID_SIZE;

    #[pyfunction]
    fn fit_bins(
        py: Python<'_>,
        blocks: Vec<PyReadonlyArray2<f64>>,
        bounds: Vec<f64>,
        mut edges: PyReadwriteArray3<f64>,
        mut codes: PyReadwriteArray2<u8>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (blocks, cell_count) = view_blocks(&blocks);
        let (edges, codes) = (edges.as_array_mut(), codes.as_array_mut());
        run_by_size(py, cell_count * SEARCH_COST, thread_count, |progress| {
            core::fit_bins(&blocks, &bounds, edges, codes, progress)
        })
    }

    #[pyfunction]
    fn assign_bins(
        py: Python<'_>,
        blocks: Vec<PyReadonlyArray2<f64>>,
        edges: PyReadonlyArray3<f64>,
        mut codes: PyReadwriteArray2<u8>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (blocks, cell_count) = view_blocks(&blocks);
        let (edges, codes) = (edges.as_array(), codes.as_array_mut());
        run_by_size(py, cell_count * SEARCH_COST, thread_count, |progress| {
            core::assign_bins(&blocks, edges, codes, progress)
        })
    }

    #[pyfunction]
    fn multiply_codes(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        state_values: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray2<f64>,
        mut output: PyReadwriteArray2<f64>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (codes, state_values) = (codes.as_array(), state_values.as_array());
        let (weights, output) = (weights.as_array(), output.as_array_mut());
        run_by_size(py, codes.len(), thread_count, |progress| {
            core::multiply_codes(codes, state_values, weights, output, progress)
        })
    }

    #[pyfunction]
    fn multiply_codes_transposed(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        state_values: PyReadonlyArray2<f64>,
        vectors: PyReadonlyArray2<f64>,
        mut output: PyReadwriteArray2<f64>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (codes, state_values) = (codes.as_array(), state_values.as_array());
        let (vectors, output) = (vectors.as_array(), output.as_array_mut());
        run_by_size(py, codes.len() * vectors.nrows(), thread_count, |progress| {
            core::multiply_codes_transposed(codes, state_values, vectors, output, progress)
        })
    }

    #[pyfunction]
    fn sum_by_state(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        row_values: PyReadonlyArray3<f64>,
        sources: PyReadonlyArray1<usize>,
        mut output: PyReadwriteArray3<f64>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (codes, row_values) = (codes.as_array(), row_values.as_array());
        let (sources, output) = (sources.as_slice()?, output.as_array_mut());
        let sum_by_state = match row_values.dim().2 {
            1 => core::sum_by_state::<1>,
            8 => core::sum_by_state::<8>,
            core::GRID_SIZE => core::sum_by_state::<{ core::GRID_SIZE }>,
            width => {
                let message = format!("row_values must have width 1, 8 or 32; got {width}.");
                return Err(PyValueError::new_err(message));
            }
        };
        run_by_size(py, codes.len(), thread_count, |progress| {
            sum_by_state(codes, row_values, sources, output, progress)
        })
    }

    #[pyfunction]
    fn compute_grid_posteriors(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        ratios: PyReadonlyArray3<f64>,
        prior: [f64; core::GRID_SIZE],
        mut output: PyReadwriteArray2<f64>,
        mut log_likelihoods: PyReadwriteArray1<f64>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (codes, ratios) = (codes.as_array(), ratios.as_array());
        let output = output.as_slice_mut()?.as_chunks_mut().0;
        let log_likelihoods = log_likelihoods.as_slice_mut()?;
        run_by_size(py, codes.len() * SEARCH_COST, thread_count, |progress| {
            core::compute_grid_posteriors(codes, ratios, &prior, output, log_likelihoods, progress)
        })
    }

    #[pyfunction]
    fn solve_gaussian_posteriors(
        py: Python<'_>,
        codes: PyReadonlyArray2<u8>,
        discriminations: PyReadonlyArray2<f64>,
        precision: PyReadonlyArray2<f64>,
        mut means: PyReadwriteArray2<f64>,
        mut variances: PyReadwriteArray2<f64>,
        thread_count: usize,
    ) -> PyResult<()> {
        let (codes, discriminations) = (codes.as_array(), discriminations.as_array());
        let (means, variances) = (means.as_array_mut(), variances.as_array_mut());
        let precision = precision.as_slice()?;
        let operation_count = codes.len() + means.len() * precision.len();
        run_by_size(py, operation_count, thread_count, |progress| {
            core::solve_gaussian_posteriors(
                codes,
                discriminations,
                precision,
                means,
                variances,
                progress,
            )
        })
    }
}
