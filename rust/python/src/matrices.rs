//! The pair matrices, in arrays that Python allocates.

use entropic_scree_core::{self as core, InstructionSet, OutputMatrices, Tile, TileCells};
use half::f16;
use numpy::{
    Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::codes::Codes;
use crate::run::{ProgressCallback, limit_thread_count, run_in_pool};

/// The approximate speeds of one thread: pairs times rows counted, and tile cells multiplied.
const PAIR_ROWS_PER_MICROSECOND: usize = 2000;
const CELLS_PER_MICROSECOND: usize = 1000;

/// Reducing and writing a pair costs about as much as counting this many rows.
const ROWS_PER_PAIR: usize = 100;

type OutputArray<'py, T> = Option<PyReadwriteArray2<'py, T>>;

fn validate_layout(name: &str, array: &Bound<PyUntypedArray>, shape: [usize; 2]) -> PyResult<()> {
    if array.shape() == shape && array.is_c_contiguous() {
        return Ok(());
    }
    Err(PyValueError::new_err(format!(
        "{name} must be C-contiguous with shape {shape:?}; got shape {:?} and strides {:?}.",
        array.shape(),
        array.strides()
    )))
}

fn borrow_cells<'a, T: Element>(
    name: &str,
    output: &'a mut OutputArray<T>,
    shape: [usize; 2],
) -> PyResult<Option<&'a mut [T]>> {
    let Some(array) = output else { return Ok(None) };
    validate_layout(name, array.as_untyped(), shape)?;
    Ok(Some(array.as_slice_mut()?))
}

pub fn parse_instruction_set(name: &str) -> PyResult<InstructionSet> {
    InstructionSet::available().find(|available| available.name() == name).ok_or_else(|| {
        PyValueError::new_err(format!("instruction_set {name:?} is not available on this CPU."))
    })
}

#[derive(FromPyObject)]
pub enum TileArray<'py> {
    F16(PyReadonlyArray2<'py, f16>),
    F32(PyReadonlyArray2<'py, f32>),
}

#[pyfunction]
pub fn list_instruction_sets() -> Vec<&'static str> {
    InstructionSet::available().map(InstructionSet::name).collect()
}

#[pyfunction]
#[pyo3(signature = (
    left, right=None, *, information=None, similarity=None, compact_similarity=None, excess=None,
    sparse_value=0.0, instruction_set, thread_count, report=None
))]
#[allow(clippy::too_many_arguments)]
pub fn count_pairs<'py>(
    py: Python<'py>,
    left: &Codes,
    right: Option<&Codes>,
    mut information: OutputArray<'py, f64>,
    mut similarity: OutputArray<'py, f64>,
    mut compact_similarity: OutputArray<'py, f32>,
    mut excess: OutputArray<'py, f16>,
    sparse_value: f64,
    instruction_set: &str,
    thread_count: usize,
    report: ProgressCallback,
) -> PyResult<u64> {
    let instruction_set = parse_instruction_set(instruction_set)?;
    let other = right.unwrap_or(left);
    if left.n_rows != other.n_rows || left.n_rows == 0 {
        let (left, right) = (left.n_rows, other.n_rows);
        return Err(PyValueError::new_err(format!(
            "left and right must have equal, positive n_rows; got {left} and {right}."
        )));
    }
    let shape = [left.columns.len(), other.columns.len()];
    let matrices = OutputMatrices {
        sparse_value,
        information: borrow_cells("information", &mut information, shape)?,
        similarity: borrow_cells("similarity", &mut similarity, shape)?,
        compact_similarity: borrow_cells("compact_similarity", &mut compact_similarity, shape)?,
        excess: borrow_cells("excess", &mut excess, shape)?,
    };
    let pair_rows = (shape[0] * shape[1]).saturating_mul(left.n_rows + ROWS_PER_PAIR);
    let thread_count = limit_thread_count(thread_count, pair_rows / PAIR_ROWS_PER_MICROSECOND);
    let (left, right) = (left.borrow_columns(), right.map(Codes::borrow_columns));
    run_in_pool(py, thread_count, report, |progress| {
        core::compute_pair_matrices(&left, right.as_deref(), matrices, instruction_set, progress)
    })
}

#[pyfunction]
pub fn centre_matrix(
    py: Python<'_>,
    mut matrix: PyReadwriteArray2<f64>,
    thread_count: usize,
) -> PyResult<()> {
    let size = matrix.shape()[0];
    validate_layout("matrix", matrix.as_untyped(), [size.max(1); 2])?;
    let cells = matrix.as_slice_mut()?;
    run_in_pool(py, thread_count, None, |progress| core::centre_matrix(cells, size, progress))
}

#[pyfunction]
pub fn multiply_tiles<'py>(
    py: Python<'py>,
    tiles: Vec<(usize, usize, TileArray<'py>)>,
    block: PyReadonlyArray2<'py, f64>,
    thread_count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let block = block.as_array();
    let size = block.nrows();
    let (mut parts, mut cell_count) = (vec![], 0);
    for &(first_row, first_column, ref array) in &tiles {
        let (untyped, cells) = match array {
            TileArray::F16(array) => (array.as_untyped(), TileCells::F16(array.as_slice()?)),
            TileArray::F32(array) => (array.as_untyped(), TileCells::F32(array.as_slice()?)),
        };
        let (height, width) = (untyped.shape()[0], untyped.shape()[1]);
        validate_layout(
            "A tile",
            untyped,
            [if first_row == first_column { width } else { height }, width.max(1)],
        )?;
        if first_row.saturating_add(height).max(first_column.saturating_add(width)) > size {
            return Err(PyValueError::new_err(format!(
                "The {height} × {width} tile at ({first_row}, {first_column}) exceeds {size} rows."
            )));
        }
        cell_count += height * width;
        parts.push(Tile { cells, first_row, first_column, width });
    }
    let microseconds = cell_count * block.ncols().div_ceil(8) / CELLS_PER_MICROSECOND;
    let thread_count = limit_thread_count(thread_count, microseconds);
    let product = run_in_pool(py, thread_count, None, |progress| {
        core::multiply_tiles(&parts, block, InstructionSet::best(), progress)
    })?;
    Ok(product.into_pyarray(py))
}
