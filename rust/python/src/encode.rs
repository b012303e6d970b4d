//! NumPy arrays to encoded columns.

use std::sync::Arc;

use entropic_scree_core::{
    self as core, BinningRule, MAX_ROWS, ValueBlock, Values, collect_vec, compute_centre_and_spread,
};
use ndarray::{ArrayView2, Axis, Ix2};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::codes::{Codes, create_fingerprint_array};
use crate::run::{ProgressCallback, limit_thread_count, run_in_pool};

/// The approximate speed of encoding on one thread.
const CELLS_PER_MICROSECOND: usize = 200;

type Array<'py> = Bound<'py, PyUntypedArray>;
type EncodingResult<'py> = (Codes, Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<u64>>);

/// The array as `n_rows` × columns, if it is aligned and holds `T`.
fn create_view<'a, T: Element>(array: &'a Array, n_rows: usize) -> Option<ArrayView2<'a, T>> {
    let typed = array.cast::<PyArrayDyn<T>>().ok().filter(|_| array.is_aligned())?;
    // SAFETY: the array outlives the view and is only read. rust-numpy's own borrow tracking
    // would take quadratic time over many views of one buffer.
    let view = unsafe { typed.as_array() };
    let view = if view.ndim() == 1 { view.insert_axis(Axis(1)) } else { view };
    view.into_dimensionality::<Ix2>().ok().filter(|view| view.nrows() == n_rows)
}

fn create_block<'a>(
    (array, mask, categorical): &'a (Array, Option<Array>, bool),
    n_rows: usize,
) -> Option<ValueBlock<'a>> {
    macro_rules! try_types {
        ($($name:ident)*) => { None$(.or_else(|| create_view(array, n_rows).map(Values::$name)))* };
    }
    let mask = match mask {
        Some(mask) => Some(create_view(mask, n_rows).filter(|_| mask.shape() == array.shape())?),
        None => None,
    };
    let values = try_types!(F64 I64 F32 I32 U8 I8 I16 U16 U32 U64)?;
    Some(ValueBlock { values, mask, is_categorical: *categorical })
}

#[pyfunction]
#[pyo3(signature = (
    blocks, *, n_rows, bins, fingerprints, thread_count, isolate_ties=false, report=None
))]
#[allow(clippy::too_many_arguments)]
pub fn encode_columns<'py>(
    py: Python<'py>,
    blocks: Vec<(Array<'py>, Option<Array<'py>>, bool)>,
    n_rows: usize,
    bins: usize,
    fingerprints: bool,
    thread_count: usize,
    isolate_ties: bool,
    report: ProgressCallback,
) -> PyResult<EncodingResult<'py>> {
    if n_rows > MAX_ROWS || bins < 2 {
        let message = format!(
            "n_rows must be at most {MAX_ROWS} and bins at least 2; got {n_rows} and {bins}."
        );
        return Err(PyValueError::new_err(message));
    }
    let blocks: Option<Vec<_>> = blocks.iter().map(|arrays| create_block(arrays, n_rows)).collect();
    let blocks = blocks.ok_or_else(|| {
        PyTypeError::new_err(
            "blocks must hold aligned, native numeric arrays of n_rows rows, with uint8 masks.",
        )
    })?;
    let cell_count = n_rows * blocks.iter().map(ValueBlock::column_count).sum::<usize>();
    let thread_count = limit_thread_count(thread_count, cell_count / CELLS_PER_MICROSECOND);
    let encoded = run_in_pool(py, thread_count, report, |progress| {
        core::encode_columns(
            &blocks,
            BinningRule { bin_count: bins, isolate_ties },
            fingerprints,
            progress,
        )
    })?;
    let ranges = PyArray1::from_iter(py, encoded.iter().flat_map(|encoded| encoded.range));
    let ranges = ranges.reshape([encoded.len(), 2])?;
    let fingerprints: Vec<u128> = encoded.iter().map(|encoded| encoded.fingerprint).collect();
    let columns = encoded.into_iter().map(|encoded| Arc::new(encoded.column)).collect();
    Ok((Codes { n_rows, columns }, ranges, create_fingerprint_array(py, &fingerprints)?))
}

#[pyfunction]
pub fn compute_centres_and_spreads<'py>(
    py: Python<'py>,
    values: Array<'py>,
    thread_count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let n_rows = values.shape().first().copied().filter(|&n_rows| n_rows > 0);
    let values = n_rows.and_then(|n_rows| create_view::<f64>(&values, n_rows));
    let values = values.ok_or_else(|| {
        PyTypeError::new_err("values must be a non-empty, aligned float64 array.")
    })?;
    let statistics: Vec<[f64; 2]> = run_in_pool(py, thread_count, None, |progress| {
        let describe_column = |index| {
            progress.check()?;
            Ok(compute_centre_and_spread(&mut collect_vec(values.column(index).iter().copied())?))
        };
        (0..values.ncols()).into_par_iter().map(describe_column).collect()
    })?;
    PyArray1::from_slice(py, statistics.as_flattened()).reshape([statistics.len(), 2])
}
