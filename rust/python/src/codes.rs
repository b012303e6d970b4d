//! Encoded columns as a Python object.

use std::sync::Arc;

use entropic_scree_core::{
    Code, CodeBuffer, Column, MAX_ROWS, Progress, Result, allocate_zeroed, collect_vec, hash_rows,
    with_codes,
};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::run::{convert_error, limit_thread_count, run_in_pool};

/// The approximate speed of one thread.
const HASHED_CELLS_PER_MICROSECOND: usize = 1000;

/// Columns of one length. They are immutable, so selections share them.
#[pyclass(frozen, module = "entropic_scree._native")]
pub struct Codes {
    #[pyo3(get)]
    pub n_rows: usize,
    pub columns: Vec<Arc<Column>>,
}

type IntegerArray<'py> = Bound<'py, PyArray1<i64>>;
type PickleArguments<'py> = (usize, IntegerArray<'py>, IntegerArray<'py>, Bound<'py, PyArray1<u8>>);

/// An int64 array is read directly; any other sequence, element by element.
#[derive(FromPyObject)]
pub enum Indices<'py> {
    Array(PyReadonlyArray1<'py, i64>),
    Sequence(Vec<i64>),
}

impl Indices<'_> {
    /// Raises `IndexError` unless each index is in `0..length`.
    pub fn validate(&self, length: usize) -> PyResult<Vec<usize>> {
        let view = match self {
            Indices::Array(array) => array.as_array(),
            Indices::Sequence(indices) => ndarray::aview1(indices),
        };
        if let Some(index) = view.iter().find(|index| !(0..length as i64).contains(index)) {
            return Err(PyIndexError::new_err(format!("Index {index} is not in range({length}).")));
        }
        collect_vec(view.iter().map(|&index| index as usize)).map_err(convert_error)
    }
}

/// Fingerprints as rows of two 64-bit words.
pub fn create_fingerprint_array<'py>(
    py: Python<'py>,
    fingerprints: &[u128],
) -> PyResult<Bound<'py, PyArray2<u64>>> {
    PyArray1::from_slice(py, bytemuck::cast_slice(fingerprints)).reshape([fingerprints.len(), 2])
}

fn count_bytes(column: &Column) -> usize {
    with_codes!(column.codes(), codes => size_of_val(&codes[..]))
}

/// `None` unless `bytes` are `row_count` valid codes, as `u8` or little-endian `u32`.
fn deserialize_column(
    bytes: &[u8],
    row_count: usize,
    state_count: usize,
) -> Result<Option<Column>> {
    let codes = match bytes.as_chunks() {
        _ if bytes.len() == row_count => CodeBuffer::U8(collect_vec(bytes.iter().copied())?),
        (words, []) if words.len() == row_count => {
            CodeBuffer::U32(collect_vec(words.iter().map(|&word| u32::from_le_bytes(word)))?)
        }
        _ => return Ok(None),
    };
    Column::new(codes, row_count.min(state_count))
}

impl Codes {
    pub fn borrow_columns(&self) -> Vec<&Column> {
        self.columns.iter().map(|column| &**column).collect()
    }

    fn map_to_array<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        function: impl Fn(&Column) -> T,
    ) -> Bound<'py, PyArray1<T>> {
        PyArray1::from_iter(py, self.columns.iter().map(|column| function(column)))
    }

    /// Calls `function` in parallel with each column and its index.
    fn map_in_pool<T: Send>(
        &self,
        py: Python<'_>,
        thread_count: usize,
        function: impl Fn(&Column, usize, &Progress) -> Result<T> + Sync,
    ) -> PyResult<Vec<T>> {
        run_in_pool(py, thread_count, None, |progress| {
            let columns = self.columns.par_iter().enumerate();
            columns.map(|(index, column)| function(column, index, progress)).collect()
        })
    }
}

#[pymethods]
impl Codes {
    #[new]
    fn new(
        n_rows: usize,
        state_counts: Vec<usize>,
        byte_counts: Vec<usize>,
        data: PyReadonlyArray1<u8>,
    ) -> PyResult<Self> {
        let create_error = || PyValueError::new_err("The state codes are damaged.");
        let mut remaining = data.as_slice()?;
        let mut columns = vec![];
        for (&state_count, &byte_count) in state_counts.iter().zip(&byte_counts) {
            let bytes = remaining.split_off(..byte_count).ok_or_else(create_error)?;
            let column = deserialize_column(bytes, n_rows, state_count).map_err(convert_error)?;
            columns.push(Arc::new(column.ok_or_else(create_error)?));
        }
        if !remaining.is_empty() || state_counts.len() != byte_counts.len() {
            return Err(create_error());
        }
        Ok(Codes { n_rows, columns })
    }

    /// One array holds all the codes, so that Dask sends them without a copy.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<PickleArguments<'py>> {
        let mut data = allocate_zeroed::<u8>(self.__sizeof__()).map_err(convert_error)?;
        let mut remaining = &mut data[..];
        for column in &self.columns {
            let bytes;
            (bytes, remaining) = remaining.split_at_mut(count_bytes(column));
            match column.codes() {
                CodeBuffer::U8(codes) => bytes.copy_from_slice(codes),
                CodeBuffer::U32(codes) => {
                    let words = bytes.as_chunks_mut().0.iter_mut();
                    words.zip(codes).for_each(|(word, code)| *word = code.to_le_bytes());
                }
            }
        }
        let byte_counts = self.map_to_array(py, |column| count_bytes(column) as i64);
        Ok((self.n_rows, self.count_states(py), byte_counts, PyArray1::from_vec(py, data)))
    }

    fn __len__(&self) -> usize {
        self.columns.len()
    }

    fn __sizeof__(&self) -> usize {
        self.columns.iter().map(|column| count_bytes(column)).sum()
    }

    #[staticmethod]
    fn concatenate(parts: Vec<PyRef<Codes>>) -> PyResult<Codes> {
        let n_rows = parts.first().map_or(0, |part| part.n_rows);
        if let Some(part) = parts.iter().find(|part| part.n_rows != n_rows) {
            let message =
                format!("parts must have equal n_rows; got {n_rows} and {}.", part.n_rows);
            return Err(PyValueError::new_err(message));
        }
        Ok(Codes { n_rows, columns: parts.iter().flat_map(|part| part.columns.clone()).collect() })
    }

    fn take(&self, indices: Indices) -> PyResult<Codes> {
        let indices = indices.validate(self.columns.len())?;
        let columns = indices.into_iter().map(|index| self.columns[index].clone()).collect();
        Ok(Codes { n_rows: self.n_rows, columns })
    }

    fn count_states<'py>(&self, py: Python<'py>) -> IntegerArray<'py> {
        self.map_to_array(py, |column| column.state_count() as i64)
    }

    fn count_missing<'py>(&self, py: Python<'py>) -> IntegerArray<'py> {
        self.map_to_array(py, |column| column.missing_count().into())
    }

    fn compute_entropies<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.map_to_array(py, Column::entropy)
    }

    fn compute_match_probabilities<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.map_to_array(py, Column::match_probability)
    }

    fn hash_rows<'py>(
        &self,
        py: Python<'py>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray1<u64>>> {
        let microseconds = self.n_rows * self.columns.len() / HASHED_CELLS_PER_MICROSECOND;
        let hashes =
            run_in_pool(py, limit_thread_count(thread_count, microseconds), None, |progress| {
                hash_rows(&self.borrow_columns(), self.n_rows, progress)
            })?;
        Ok(PyArray1::from_vec(py, hashes))
    }

    fn get_state_counts<'py>(&self, py: Python<'py>) -> PyResult<Vec<IntegerArray<'py>>> {
        let create_array = |column: &Arc<Column>| {
            let counts = collect_vec(column.state_counts().iter().map(|&count| count.into()));
            Ok(PyArray1::from_vec(py, counts.map_err(convert_error)?))
        };
        self.columns.iter().map(create_array).collect()
    }

    fn get_column<'py>(
        &self,
        py: Python<'py>,
        index: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let column = self.columns.get(index).ok_or_else(|| PyIndexError::new_err(index))?;
        let codes = with_codes!(column.codes(), codes => {
            collect_vec(codes.iter().map(|code| code.index() as u32))
        });
        Ok(PyArray1::from_vec(py, codes.map_err(convert_error)?))
    }

    fn compute_partition_fingerprints<'py>(
        &self,
        py: Python<'py>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<u64>>> {
        let fingerprints = self.map_in_pool(py, thread_count, |column, _, progress| {
            column.compute_partition_fingerprint(progress)
        })?;
        create_fingerprint_array(py, &fingerprints)
    }

    fn take_rows(&self, py: Python<'_>, rows: Indices, thread_count: usize) -> PyResult<Codes> {
        let rows = rows.validate(self.n_rows)?;
        if rows.len() > MAX_ROWS {
            return Err(PyValueError::new_err(format!(
                "rows must have at most {MAX_ROWS} entries."
            )));
        }
        let columns = self.map_in_pool(py, thread_count, |column, _, progress| {
            column.take_rows(&rows, progress).map(Arc::new)
        })?;
        Ok(Codes { n_rows: rows.len(), columns })
    }

    fn shuffle_columns(
        &self,
        py: Python<'_>,
        seeds: Vec<u64>,
        thread_count: usize,
    ) -> PyResult<Codes> {
        if seeds.len() != self.columns.len() {
            return Err(PyValueError::new_err("seeds must have one entry for each column."));
        }
        let columns = self.map_in_pool(py, thread_count, |column, index, progress| {
            column.shuffle(seeds[index], progress).map(Arc::new)
        })?;
        Ok(Codes { n_rows: self.n_rows, columns })
    }
}
