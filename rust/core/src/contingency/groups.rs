//! Columns whose rows are listed together, by their joint codes.
//!
//! The lines of one joint code are summed once, and that sum is added to one counter of each
//! column. So k columns cost one pass over the rows instead of k, as long as each joint code has
//! many rows.

use super::counter::count_planes;
use super::dense::DenseColumn;

/// A joint code is a `u16`, and the sort's histogram stays in the L1 cache.
pub const MAX_JOINT_CODES: usize = 1 << 12;

/// Columns with no observed value have one code, so the joint codes alone would not limit them.
pub const MAX_GROUP_COLUMNS: usize = MAX_JOINT_CODES.ilog2() as usize;

/// Up to this many codes of one column, one vector pass for each is faster than a sort.
const MAX_MATCHED_CODES: usize = 10;

#[derive(Clone, Copy)]
pub struct ColumnGroup<'a> {
    pub columns: &'a [DenseColumn<'a>],
    /// The index of the first column in the list that was split.
    pub start: usize,
    /// The first column's code is the most significant digit of a joint code.
    pub joint_code_count: usize,
    /// The joint code of the modes, which is not listed. Above every code if a column has no mode.
    pub joint_mode: u32,
    /// One counter for each counted code, column by column.
    pub counter_count: usize,
    pub planes_per_counter: usize,
}

impl<'a> ColumnGroup<'a> {
    pub fn new(columns: &'a [DenseColumn<'a>], start: usize) -> Self {
        let max_count = columns.iter().map(|x| x.max_counted_rows).fold(0, u32::max);
        ColumnGroup {
            columns,
            start,
            joint_code_count: columns.iter().map(DenseColumn::code_count).product(),
            joint_mode: columns.iter().fold(0, |joint: u32, x| {
                joint.saturating_mul(x.code_count() as u32).saturating_add(x.mode)
            }),
            counter_count: columns.iter().map(|x| x.counted.len()).sum(),
            planes_per_counter: count_planes(max_count),
        }
    }

    pub fn end(&self) -> usize {
        self.start + self.columns.len()
    }

    pub fn plane_count(&self) -> usize {
        self.counter_count * self.planes_per_counter
    }

    /// The only column, if its rows are listed by comparing with each code instead of by sorting.
    #[inline(always)]
    pub fn find_matched_column(&self) -> Option<&'a DenseColumn<'a>> {
        let [x] = self.columns else { return None };
        (x.counted.len() <= MAX_MATCHED_CODES).then_some(x)
    }

    /// Calls `function` with each counter that the rows of `joint_code` belong to.
    #[inline(always)]
    pub fn for_each_counter(&self, mut joint_code: u32, mut function: impl FnMut(usize)) {
        let mut first_counter = self.counter_count;
        for x in self.columns.iter().rev() {
            let radix = x.code_count() as u32;
            first_counter -= x.counted.len();
            if let Some(index) = x.find_counted(joint_code % radix) {
                function(first_counter + index);
            }
            joint_code /= radix;
        }
    }
}
