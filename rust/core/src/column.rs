//! A column as state codes.

use xxhash_rust::xxh3::Xxh3Default;

use crate::memory::{allocate_capacity, allocate_zeroed, collect_vec};
use crate::{Progress, Result};

/// Rows are counted in 32 bits.
pub const MAX_ROWS: usize = i32::MAX as usize;

#[derive(Clone, Debug, PartialEq)]
pub enum CodeBuffer {
    U8(Vec<u8>),
    U32(Vec<u32>),
}

/// Runs `$body` with `$slice` bound to the vector in a `CodeBuffer`, whatever its element type.
#[macro_export]
macro_rules! with_codes {
    ($codes:expr, $slice:ident => $body:expr) => {
        match $codes {
            $crate::CodeBuffer::U8($slice) => $body,
            $crate::CodeBuffer::U32($slice) => $body,
        }
    };
}

/// A state code or a temporary label.
pub trait Code: bytemuck::Pod {
    fn index(self) -> usize;
}

macro_rules! implement_code {
    ($($type:ty)*) => {$(
        impl Code for $type {
            #[inline(always)]
            fn index(self) -> usize {
                self as usize
            }
        }
    )*};
}
implement_code!(u8 u16 u32);

impl From<Vec<u8>> for CodeBuffer {
    fn from(codes: Vec<u8>) -> Self {
        CodeBuffer::U8(codes)
    }
}

impl From<Vec<u32>> for CodeBuffer {
    fn from(codes: Vec<u32>) -> Self {
        CodeBuffer::U32(codes)
    }
}

/// One code for each row. The observed states are 0, 1, …, none is empty, and a missing value has
/// the code `state_count()`.
///
/// The counts always match the codes. The unchecked accesses of `contingency` rely on that.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    codes: CodeBuffer,
    state_counts: Vec<u32>,
    missing_count: u32,
}

impl Column {
    /// # Safety
    /// `state_counts` and `missing_count` must be the histogram of `codes`.
    pub(crate) unsafe fn from_counted_codes(
        codes: CodeBuffer,
        state_counts: Vec<u32>,
        missing_count: u32,
    ) -> Column {
        let column = Column { codes, state_counts, missing_count };
        debug_assert!(
            Column::new(column.codes.clone(), column.state_count()) == Ok(Some(column.clone()))
        );
        column
    }

    /// `None` unless each code below `state_count` occurs, and none is above it.
    pub fn new(codes: CodeBuffer, state_count: usize) -> Result<Option<Column>> {
        let mut state_counts = allocate_zeroed::<u32>(state_count + 1)?;
        let mut increment = |index| state_counts.get_mut(index).map(|count: &mut u32| *count += 1);
        let is_valid = with_codes!(&codes, codes => {
            codes.len() <= MAX_ROWS && codes.iter().all(|code| increment(code.index()).is_some())
        });
        let missing_count = state_counts.pop().unwrap_or(0);
        let is_valid = is_valid && !state_counts.contains(&0);
        Ok(is_valid.then_some(Column { codes, state_counts, missing_count }))
    }

    pub fn codes(&self) -> &CodeBuffer {
        &self.codes
    }

    /// The number of rows in each observed state.
    pub fn state_counts(&self) -> &[u32] {
        &self.state_counts
    }

    pub fn state_count(&self) -> usize {
        self.state_counts.len()
    }

    pub fn missing_count(&self) -> u32 {
        self.missing_count
    }

    pub fn row_count(&self) -> usize {
        with_codes!(&self.codes, codes => codes.len())
    }

    /// The number of observed states, plus one if any value is missing.
    pub fn code_count(&self) -> usize {
        self.state_count() + usize::from(self.missing_count > 0)
    }

    /// In nats, over the observed rows.
    pub fn entropy(&self) -> f64 {
        let observed = self.row_count() as f64 - f64::from(self.missing_count);
        let term = |&count: &u32| f64::from(count) / observed * (observed / f64::from(count)).ln();
        // Fixed-point sums are exact, so the order of the states does not matter.
        const SCALE: f64 = (1u64 << 58) as f64;
        let terms = self.state_counts.iter().map(|count| (term(count) * SCALE).round() as i64);
        terms.sum::<i64>() as f64 / SCALE
    }

    /// The probability that two random rows have the same code.
    pub fn match_probability(&self) -> f64 {
        let counts = self.state_counts.iter().chain([&self.missing_count]);
        counts.map(|&count| (f64::from(count) / self.row_count() as f64).powi(2)).sum()
    }

    /// Equal for two columns that partition the rows alike and have the same missing rows.
    pub fn compute_partition_fingerprint(&self, progress: &Progress) -> Result<u128> {
        // States are renumbered from 1 by first appearance. The missing code becomes 0.
        let state_count = self.state_count();
        let mut new_codes = allocate_zeroed::<u32>(state_count + 1)?;
        let mut seen_count = 0;
        let mut hasher = Xxh3Default::new();
        let (mut narrow, mut wide) = (Vec::<u8>::new(), Vec::<u32>::new());
        with_codes!(&self.codes, codes => for rows in progress.split_rows(codes.len()) {
            let indices = codes[rows?].iter().map(|code| code.index());
            for index in indices.clone() {
                if seen_count == state_count {
                    break;
                }
                if index < state_count && new_codes[index] == 0 {
                    seen_count += 1;
                    new_codes[index] = seen_count as u32;
                }
            }
            if state_count <= u8::MAX.into() {
                narrow.clear();
                narrow.extend(indices.map(|index| new_codes[index] as u8));
                hasher.update(&narrow);
            } else {
                wide.clear();
                wide.extend(indices.map(|index| new_codes[index]));
                hasher.update(bytemuck::cast_slice(&wide));
            }
        });
        Ok(hasher.digest128())
    }

    /// The given rows, without the states that do not occur in them.
    ///
    /// # Panics
    /// If an index is out of bounds, or there are more than `MAX_ROWS`.
    pub fn take_rows(&self, row_indices: &[usize], progress: &Progress) -> Result<Column> {
        assert!(row_indices.len() <= MAX_ROWS, "row_indices must have at most MAX_ROWS entries");
        let mut state_counts = allocate_zeroed::<u32>(self.state_count() + 1)?;
        let codes = with_codes!(&self.codes, codes => {
            let mut taken = allocate_capacity(row_indices.len())?;
            for rows in progress.split_rows(row_indices.len()) {
                let rows = rows?;
                taken.extend(row_indices[rows.clone()].iter().map(|&row| codes[row]));
                taken[rows].iter().for_each(|code| state_counts[code.index()] += 1);
            }
            if state_counts[..self.state_count()].contains(&0) {
                let mut next_code = 0;
                let new_codes = collect_vec(state_counts.iter().map(|&count| {
                    let code = next_code;
                    next_code += u32::from(count > 0);
                    code
                }))?;
                for rows in progress.split_rows(taken.len()) {
                    taken[rows?].iter_mut().for_each(|code| *code = new_codes[code.index()] as _);
                }
            }
            CodeBuffer::from(taken)
        });
        let missing_count = state_counts.pop().unwrap_or(0);
        state_counts.retain(|&count| count > 0);
        Ok(Column { codes, state_counts, missing_count })
    }

    /// A copy with the observed values in random order. Missing values keep their rows, so each
    /// pair keeps its common rows.
    pub fn shuffle(&self, seed: u64, progress: &Progress) -> Result<Column> {
        let mut random = fastrand::Rng::with_seed(seed);
        let state_count = self.state_count();
        let codes = with_codes!(&self.codes, codes => {
            let mut values = allocate_capacity(codes.len())?;
            for rows in progress.split_rows(codes.len()) {
                let codes = &codes[rows?];
                if self.missing_count == 0 {
                    values.extend_from_slice(codes);
                } else {
                    values.extend(codes.iter().filter(|code| code.index() < state_count));
                }
            }
            for rows in progress.split_rows(values.len()) {
                for row in rows?.skip_while(|&row| row == 0) {
                    values.swap(row, random.usize(..=row));
                }
            }
            if self.missing_count > 0 {
                let mut shuffled = values.into_iter();
                values = allocate_capacity(codes.len())?;
                for rows in progress.split_rows(codes.len()) {
                    values.extend(codes[rows?].iter().map(|&code| {
                        let is_observed = code.index() < state_count;
                        if is_observed { shuffled.next().unwrap_or(code) } else { code }
                    }));
                }
            }
            CodeBuffer::from(values)
        });
        let state_counts = collect_vec(self.state_counts.iter().copied())?;
        Ok(Column { codes, state_counts, missing_count: self.missing_count })
    }
}
