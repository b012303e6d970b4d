//! Adjusting encoded columns for covariates.

use std::sync::Arc;

use entropic_scree_core::covariates::{self as core, LevelOrder, OrthogonalDesign};
use entropic_scree_core::{Column, Progress, Result};
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::codes::{Codes, Indices};
use crate::run::{ProgressCallback, convert_error, run_in_pool};

#[pymodule(submodule)]
pub mod covariates {
    #[pymodule_export]
    use super::{compute_effect_matrix, rank_within_levels, remove_design_effects};
}

fn read_design(array: &PyReadonlyArray2<f64>, row_count: usize) -> PyResult<OrthogonalDesign> {
    let shape = array.shape();
    if shape[0] != row_count {
        let message = format!("design must have {row_count} rows; got shape {shape:?}.");
        return Err(PyValueError::new_err(message));
    }
    OrthogonalDesign::new(array.as_array()).map_err(convert_error)
}

/// Applies `transform` to each column and its index, in parallel.
fn map_columns(
    py: Python<'_>,
    codes: &Codes,
    thread_count: usize,
    report: ProgressCallback,
    transform: impl Fn(usize, &Column, &Progress) -> Result<Column> + Sync,
) -> PyResult<Vec<Arc<Column>>> {
    run_in_pool(py, thread_count, report, |progress| {
        progress.add_total_work(codes.columns.len() as u64);
        let columns = codes.columns.par_iter().enumerate();
        columns
            .map(|(index, column)| {
                progress.advance(1)?;
                transform(index, column, progress).map(Arc::new)
            })
            .collect()
    })
}

#[pyfunction]
fn compute_effect_matrix<'py>(
    py: Python<'py>,
    codes: &Codes,
    design: PyReadonlyArray2<f64>,
    thread_count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let width = design.shape()[1];
    let design = read_design(&design, codes.n_rows)?;
    let columns = codes.borrow_columns();
    let matrix = run_in_pool(py, thread_count, None, |progress| {
        core::compute_effect_matrix(&columns, &design, progress)
    })?;
    PyArray1::from_vec(py, matrix).reshape([width; 2])
}

#[pyfunction]
fn remove_design_effects(
    py: Python<'_>,
    codes: &Codes,
    is_ordered: PyReadonlyArray1<bool>,
    design: PyReadonlyArray2<f64>,
    seed: u64,
    thread_count: usize,
    report: ProgressCallback,
) -> PyResult<Codes> {
    let (design, is_ordered) = (read_design(&design, codes.n_rows)?, is_ordered.as_slice()?);
    if is_ordered.len() != codes.columns.len() {
        return Err(PyValueError::new_err("is_ordered must have one entry for each column."));
    }
    let columns = map_columns(py, codes, thread_count, report, |index, column, progress| {
        core::remove_design_effects(column, is_ordered[index], &design, seed, progress)
    })?;
    Ok(Codes { n_rows: codes.n_rows, columns })
}

#[pyfunction]
fn rank_within_levels(
    py: Python<'_>,
    codes: &Codes,
    order: Indices,
    is_first: PyReadonlyArray1<bool>,
    seed: u64,
    thread_count: usize,
    report: ProgressCallback,
) -> PyResult<Codes> {
    let (order, is_first) = (order.validate(codes.n_rows)?, is_first.as_slice()?);
    if order.len() != codes.n_rows || is_first.len() != codes.n_rows {
        return Err(PyValueError::new_err("order and is_first must have one entry for each row."));
    }
    let order = LevelOrder::new(&order, is_first).map_err(convert_error)?;
    let columns = map_columns(py, codes, thread_count, report, |_, column, progress| {
        core::rank_within_levels(column, &order, seed, progress)
    })?;
    Ok(Codes { n_rows: order.output_row_count(), columns })
}
