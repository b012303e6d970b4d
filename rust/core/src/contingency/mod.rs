//! Contingency counting for every pair of columns.
//!
//! The plain algorithm is `for row { table[x[row]][y[row]] += 1 }` for each pair. Here instead:
//!
//! 1. The one-hot states of many columns y are packed into one 512-bit line for each row (`panel`).
//! 2. The rows of a column x are listed state by state (`lists`), or by the joint state of a few
//!    such columns (`groups`).
//! 3. Summing the panel's lines over one list gives that state's counts against every y at once
//!    (`sums` and `counter`, on the vectors of `bits`).
//! 4. The counts are reduced to Σ n ln n (`tables`, `entropy`) and passed on (`sink`).
//!
//! A column's most frequent state is never counted, as it follows from the margins (`dense`).
//! `schedule` chooses which columns to pack and divides the work, by the costs in `plan`, and a
//! `task` takes the rows in blocks that stay in cache. Columns with very many states have their own
//! algorithm (`sparse`).

mod bits;
mod counter;
mod dense;
mod entropy;
mod groups;
mod lists;
mod panel;
mod plan;
mod schedule;
mod sink;
mod sparse;
mod sums;
mod tables;
mod task;
mod workers;

pub use entropy::{NLogNTable, PairSums};
pub use sink::{BatchConsumer, ConsumerFactory, MAX_PARTNERS, PairBatch};

use crate::{Column, InstructionSet, Progress, Result};

/// Whether the common rows are under half of all rows, and under twice the table's cells.
#[inline(always)]
pub fn has_too_few_rows(common_row_count: u32, row_count: usize, cell_count: usize) -> bool {
    let count = common_row_count as usize;
    2 * count < row_count && count < 2 * cell_count
}

/// Counts each pair of `left` with `right`, or within `left`. The sink gets indices into the
/// concatenation of the two.
///
/// # Panics
/// If the columns differ in length.
pub fn count_pairs(
    left: &[&Column],
    right: Option<&[&Column]>,
    table: &NLogNTable,
    instruction_set: InstructionSet,
    sink: &impl ConsumerFactory,
    progress: &Progress,
) -> Result<()> {
    let columns = &[left, right.unwrap_or_default()].concat();
    let row_count = columns.first().map_or(0, |column| column.row_count());
    assert!(columns.iter().all(|c| c.row_count() == row_count), "columns must have one length");
    let state_counts = columns.iter().flat_map(|column| column.state_counts());
    let table = &table.extend_to(state_counts.copied().max().unwrap_or(0), progress)?;
    let context = CountingContext { columns, row_count, table, instruction_set, sink, progress };
    match right {
        None => context.count_within(),
        Some(_) => context.count_across(left.len()),
    }
}

/// The unchecked accesses of this module rely on two invariants, which `count_pairs` establishes:
/// each column has `row_count` rows, and `table` stores a value for every state's row count.
struct CountingContext<'a> {
    columns: &'a [&'a Column],
    row_count: usize,
    table: &'a NLogNTable,
    instruction_set: InstructionSet,
    sink: &'a dyn ConsumerFactory,
    progress: &'a Progress,
}
