//! Each pair's information and null moments, multiplied by its common rows and summed over strata.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::stratum::StratumCounter;
use crate::contingency::has_too_few_rows;
use crate::memory::allocate_capacity;
use crate::{Code, Column, InstructionSet, Progress, Result, with_codes};

/// Each column of `left` with each of `right`, or the pairs within `left`. A column's index is its
/// position in the concatenation of the two. All columns must have one length.
#[derive(Clone, Copy)]
pub struct PairSet<'a> {
    pub left: &'a [&'a Column],
    pub right: Option<&'a [&'a Column]>,
    /// The column to condition on. Rows where it is missing are not counted.
    pub strata: Option<&'a Column>,
    pub instruction_set: InstructionSet,
}

impl<'a> PairSet<'a> {
    pub(super) fn list_columns(&self) -> Vec<&'a Column> {
        [self.left, self.right.unwrap_or_default()].concat()
    }

    /// Whether the columns at indices `x` and `y` have too few common rows.
    #[inline(always)]
    pub(super) fn is_sparse(&self, x: usize, y: usize, common_row_count: f64) -> bool {
        let row_count = self.left[0].row_count();
        let count_states = |index: usize| match (self.left.get(index), self.right) {
            (Some(column), _) => column.state_count(),
            (None, right) => right.unwrap_or_default()[index - self.left.len()].state_count(),
        };
        common_row_count < row_count as f64
            && has_too_few_rows(
                common_row_count as u32,
                row_count,
                count_states(x) * count_states(y),
            )
    }
}

/// The optional parts of a `TotalsBatch`.
#[derive(Clone, Copy, Default)]
pub struct Requirements {
    pub entropies: bool,
    pub expected: bool,
    pub moments: bool,
    /// Within `left`, also pair each column with itself.
    pub diagonal: bool,
}

/// One column's pairs with several partners. Information and entropies are in nats times rows.
/// A field that is not required is empty.
#[derive(Default)]
pub struct TotalsBatch {
    pub column: usize,
    pub partners: Vec<usize>,
    pub row_counts: Vec<f64>,
    pub information: Vec<f64>,
    pub column_entropies: Vec<f64>,
    pub partner_entropies: Vec<f64>,
    /// This and the next two are the cumulants of `information` under independence.
    pub expected: Vec<f64>,
    pub variances: Vec<f64>,
    pub third_cumulants: Vec<f64>,
}

pub const FIELD_COUNT: usize = 7;

impl TotalsBatch {
    #[inline(always)]
    pub fn borrow_fields(&mut self) -> [&mut Vec<f64>; FIELD_COUNT] {
        [
            &mut self.row_counts,
            &mut self.information,
            &mut self.column_entropies,
            &mut self.partner_entropies,
            &mut self.expected,
            &mut self.variances,
            &mut self.third_cumulants,
        ]
    }
}

/// Receives each pair once, in either order, with the state of the calling thread.
pub trait Consumer: Sync {
    type State: Default + Send;
    fn consume(&self, state: &mut Self::State, batch: &mut TotalsBatch);
}

pub fn count_observed_rows(column: &Column) -> u32 {
    column.row_count() as u32 - column.missing_count()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One value for each thread of the current pool.
pub struct PerThread<T>(Vec<Mutex<T>>);

impl<T> PerThread<T> {
    pub fn new(create: impl Fn() -> Result<T>) -> Result<Self> {
        let values = (0..rayon::current_num_threads()).map(|_| create().map(Mutex::new));
        Ok(PerThread(values.collect::<Result<_>>()?))
    }

    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0[rayon::current_thread_index().unwrap_or(0)])
    }
}

/// Passes every pair's totals to `consumer`, and returns the state of each thread.
pub fn count_totals<C: Consumer>(
    pairs: PairSet,
    requirements: Requirements,
    consumer: &C,
    progress: &Progress,
) -> Result<Vec<C::State>> {
    let columns = pairs.list_columns();
    let requirements =
        Requirements { diagonal: requirements.diagonal && pairs.right.is_none(), ..requirements };
    let counter = StratumCounter::new(pairs, requirements, progress)?;
    let states = if let Some(strata) = pairs.strata {
        let accumulator = Accumulator::new(pairs, requirements, strata)?;
        for rows in list_stratum_rows(strata)? {
            let stratum = columns.par_iter().map(|column| column.take_rows(&rows, progress));
            let stratum = stratum.collect::<Result<Vec<_>>>()?;
            counter.count(&stratum.iter().collect::<Vec<_>>(), &accumulator)?;
        }
        accumulator.drain(consumer, progress)?
    } else {
        counter.count(&columns, consumer)?
    };
    let into_state = |mutex: Mutex<(TotalsBatch, C::State)>| std::mem::take(&mut lock(&mutex).1);
    Ok(states.0.into_iter().map(into_state).collect())
}

fn list_stratum_rows(strata: &Column) -> Result<Vec<Vec<usize>>> {
    let lists = strata.state_counts().iter().map(|&count| allocate_capacity(count as usize));
    let mut lists = lists.collect::<Result<Vec<Vec<usize>>>>()?;
    with_codes!(strata.codes(), codes => for (row, code) in codes.iter().enumerate() {
        if let Some(list) = lists.get_mut(code.index()) {
            list.push(row);
        }
    });
    Ok(lists)
}

pub type ThreadStates<C> = PerThread<(TotalsBatch, <C as Consumer>::State)>;

/// Replaces the contents of `vector`. Unlike `extend`, it is inlined into vectorised callers.
#[inline(always)]
pub fn refill<T: Default + Clone>(vector: &mut Vec<T>, values: impl ExactSizeIterator<Item = T>) {
    vector.resize(values.len(), T::default());
    for (slot, value) in vector.iter_mut().zip(values) {
        *slot = value;
    }
}
