//! Pair statistics and pair search. `_native/pairs.pyi` documents each name.

use entropic_scree_core::pairs::{self as core, PairFilter, PairRecord, PairSet, Statistic};
use entropic_scree_core::{Progress, Result};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::codes::Codes;
use crate::matrices::parse_instruction_set;
use crate::run::{ProgressCallback, run_in_pool};

const RECORD_WIDTH: usize = size_of::<PairRecord>() / size_of::<f64>();

type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// Validates `left`, `right` and `strata`, and runs `work` on their pairs.
fn run_on_pairs<T: Send>(
    py: Python<'_>,
    (left, right, strata): (&Codes, Option<&Codes>, Option<&Codes>),
    instruction_set: &str,
    thread_count: usize,
    report: ProgressCallback,
    work: impl FnOnce(PairSet, &Progress) -> Result<T> + Send,
) -> PyResult<T> {
    let instruction_set = parse_instruction_set(instruction_set)?;
    let is_valid = |codes: &Codes| {
        codes.n_rows == left.n_rows && codes.n_rows > 0 && !codes.columns.is_empty()
    };
    if ![Some(left), right, strata].into_iter().flatten().all(is_valid) {
        return Err(PyValueError::new_err(
            "left, right and strata must be non-empty and have equal row counts.",
        ));
    }
    let (left, right) = (left.borrow_columns(), right.map(Codes::borrow_columns));
    let strata = strata.map(|codes| &*codes.columns[0]);
    let pairs = PairSet { left: &left, right: right.as_deref(), strata, instruction_set };
    run_in_pool(py, thread_count, report, |progress| work(pairs, progress))
}

fn convert_records(py: Python<'_>, records: Vec<PairRecord>) -> PyResult<Matrix<'_>> {
    let shape = [records.len(), RECORD_WIDTH];
    bytemuck::cast_vec::<_, f64>(records).into_pyarray(py).reshape(shape)
}

#[pyfunction]
#[pyo3(signature = (
    left, right, strata, *, statistic, bias_correction, min_association, instruction_set,
    thread_count, report=None
))]
#[allow(clippy::too_many_arguments)]
fn compute_statistic<'py>(
    py: Python<'py>,
    left: &Codes,
    right: Option<&Codes>,
    strata: Option<&Codes>,
    statistic: &str,
    bias_correction: bool,
    min_association: f64,
    instruction_set: &str,
    thread_count: usize,
    report: ProgressCallback,
) -> PyResult<Matrix<'py>> {
    let statistic = match statistic {
        "information" => Statistic::Information,
        "similarity" => Statistic::Similarity,
        "total_information" => Statistic::TotalInformation,
        "directed_association" => Statistic::DirectedAssociation { minimum: min_association },
        _ => return Err(PyValueError::new_err(format!("Unknown statistic {statistic:?}."))),
    };
    let codes = (left, right, strata);
    let cells =
        run_on_pairs(py, codes, instruction_set, thread_count, report, |pairs, progress| {
            core::compute_statistic(pairs, statistic, bias_correction, progress)
        })?;
    cells.into_pyarray(py).reshape([left.columns.len(), right.unwrap_or(left).columns.len()])
}

#[pyfunction]
#[pyo3(signature = (
    left, right, strata, *, persistence, min_association, min_score, top_k, max_record_count,
    instruction_set, thread_count, report=None
))]
#[allow(clippy::too_many_arguments)]
fn search_pairs<'py>(
    py: Python<'py>,
    left: &Codes,
    right: Option<&Codes>,
    strata: Option<&Codes>,
    persistence: Option<PyReadonlyArray2<'py, f64>>,
    min_association: f64,
    min_score: f32,
    top_k: Option<usize>,
    max_record_count: usize,
    instruction_set: &str,
    thread_count: usize,
    report: ProgressCallback,
) -> PyResult<(Matrix<'py>, Bound<'py, PyArray1<u64>>)> {
    let persistence = persistence.as_ref().map(PyReadonlyArray2::as_array);
    let column_count = left.columns.len() + right.map_or(0, |codes| codes.columns.len());
    if persistence
        .is_some_and(|persistence| persistence.nrows() != column_count || persistence.is_empty())
    {
        return Err(PyValueError::new_err(format!("persistence must have {column_count} rows.")));
    }
    let filter = PairFilter { min_association, min_score, top_k, max_record_count };
    let codes = (left, right, strata);
    let (records, histogram) =
        run_on_pairs(py, codes, instruction_set, thread_count, report, |pairs, progress| {
            core::search_pairs(pairs, persistence, filter, progress)
        })?;
    Ok((convert_records(py, records)?, histogram.into_pyarray(py)))
}

#[pyfunction]
fn sort_pairs<'py>(
    py: Python<'py>,
    records: PyReadonlyArray2<'py, f64>,
    top_k: Option<usize>,
    thread_count: usize,
) -> PyResult<Matrix<'py>> {
    if records.shape()[1] != RECORD_WIDTH || !records.is_c_contiguous() {
        let message = format!("records must be C-contiguous with {RECORD_WIDTH} columns.");
        return Err(PyValueError::new_err(message));
    }
    let records = bytemuck::cast_slice(records.as_slice()?);
    let sort = |progress: &Progress| core::sort_pairs(records, top_k, progress);
    convert_records(py, run_in_pool(py, thread_count, None, sort)?)
}

#[pymodule(submodule)]
pub mod pairs {
    #[pymodule_export]
    use super::{compute_statistic, search_pairs, sort_pairs};

    #[pymodule_export]
    const BINS_PER_SCORE: f32 = super::core::BINS_PER_SCORE;
    #[pymodule_export]
    const MIN_SCORE: f32 = super::core::MIN_SCORE;
}
