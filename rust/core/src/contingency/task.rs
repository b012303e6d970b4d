//! One task of the kernel: some groups of listed columns against one panel.

use super::CountingContext;
use super::bits::{Line, with_vector_type};
use super::counter::{Count, Counters};
use super::groups::ColumnGroup;
use super::lists::RowLists;
use super::panel::{Panel, ROWS_PER_RUN};
use super::tables::TableReducer;
use super::workers::run_workers;
use crate::Result;
use crate::memory::borrow_scratch;

/// Threads that share a block pack this many of its rows at a time.
const ROWS_PER_PACK: usize = 8 * ROWS_PER_RUN;

pub struct Task<'a> {
    pub panel: &'a Panel<'a>,
    pub groups: &'a [ColumnGroup<'a>],
    /// The lists of each of `groups`.
    pub lists: &'a [RowLists<'a>],
    /// If true, the groups and the panel are from one list, and a column pairs with those before
    /// it.
    pub is_triangular: bool,
    /// The number of rows in each block but the last.
    pub block_rows: usize,
    /// The number of threads that share each block.
    pub worker_count: usize,
}

/// A group, its lists, and its counters if they outlive a block.
type GroupWork<'a> = (&'a ColumnGroup<'a>, &'a RowLists<'a>, Option<&'a mut [Line]>);

impl Task<'_> {
    pub fn count_pairs(&self) -> usize {
        let indices = self.groups.iter().flat_map(|group| group.start..group.end());
        indices.map(|index| self.count_partners(index)).sum()
    }

    /// How many of the panel's columns pair with the listed column at `index`.
    fn count_partners(&self, index: usize) -> usize {
        let width = self.panel.columns.len();
        if self.is_triangular { width.min(index.saturating_sub(self.panel.start)) } else { width }
    }

    /// The lines that `run` needs: a block with its empty line, and the counters that outlive it.
    pub fn count_scratch_lines(&self, row_count: usize) -> usize {
        let plane_counts = self.groups.iter().map(ColumnGroup::plane_count);
        self.block_rows + 1 + if row_count > self.block_rows { plane_counts.sum() } else { 0 }
    }

    pub fn run(&self, context: &CountingContext, scratch: &mut [Line]) -> Result<()> {
        let CountingContext { row_count, instruction_set, .. } = *context;
        let (block, planes) = scratch.split_at_mut(self.block_rows + 1);
        block[0] = Line::ZERO;
        for (block_index, start) in (0..row_count).step_by(self.block_rows).enumerate() {
            let end = row_count.min(start + self.block_rows);
            let length = if self.worker_count > 1 { ROWS_PER_PACK } else { self.block_rows };
            let parts = (start..end).step_by(length).zip(block[1..].chunks_mut(length));
            run_workers(self.worker_count, parts, |parts| {
                for (start, lines) in parts {
                    let rows = start..end.min(start + length);
                    with_vector_type!(instruction_set, V => self.panel.pack::<V>(rows, lines));
                }
                Ok(())
            })?;

            let mut free_planes = (row_count > self.block_rows).then_some(&mut planes[..]);
            let groups = self.groups.iter().zip(self.lists).map(|(group, lists)| {
                let free_planes = free_planes.as_mut();
                (
                    group,
                    lists,
                    free_planes.and_then(|free| free.split_off_mut(..group.plane_count())),
                )
            });
            run_workers(self.worker_count, groups, |groups| match row_count {
                _ if end < row_count => {
                    self.add_block(context, block_index, block, groups, |_, _| Ok(()))
                }
                ..=0xFFFF => self.reduce_last_block::<u16>(context, block_index, block, groups),
                _ => self.reduce_last_block::<u32>(context, block_index, block, groups),
            })?;
        }
        Ok(())
    }

    /// Adds the block to each group's counters, and then passes those to `read_counters`.
    fn add_block(
        &self,
        context: &CountingContext,
        block_index: usize,
        block: &[Line],
        groups: &mut dyn Iterator<Item = GroupWork>,
        mut read_counters: impl FnMut(&ColumnGroup, &[Line]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![];
        // In a list of this length, the expected count of the panel's largest slot is 1.5.
        let max_count = self.panel.columns.iter().map(|y| y.max_counted_rows).fold(1, u32::max);
        let max_sparse_rows = context.row_count * 3 / 2 / max_count as usize;
        for (group, lists, planes) in groups {
            context.progress.check()?;
            let planes = match planes {
                Some(planes) => planes,
                None => borrow_scratch(&mut buffer, group.plane_count())?,
            };
            let mut counters = Counters { planes, planes_per_counter: group.planes_per_counter };
            let lists = lists.get_block(block_index);
            // SAFETY: the lists were made for blocks of `block_rows`, and `block` has one more
            // line.
            with_vector_type!(context.instruction_set, V => unsafe {
                counters.add_lists::<V>(lists, block, max_sparse_rows)
            });
            read_counters(group, planes)?;
        }
        Ok(())
    }

    /// Adds the last block, and passes the pairs to the sink.
    fn reduce_last_block<C: Count>(
        &self,
        context: &CountingContext,
        block_index: usize,
        block: &[Line],
        groups: &mut dyn Iterator<Item = GroupWork>,
    ) -> Result<()> {
        let partners: Vec<usize> = self.panel.columns.iter().map(|y| y.index).collect();
        let mut consumer = context.sink.create_consumer(&partners, context.instruction_set)?;
        let mut reducer = TableReducer::<C>::new(self.panel, context.table);
        self.add_block(context, block_index, block, groups, |group, mut planes| {
            for (index, x) in (group.start..).zip(group.columns) {
                let partners = &partners[..self.count_partners(index)];
                if !partners.is_empty() {
                    let (reducer, plane_count) = (&mut reducer, group.planes_per_counter);
                    // SAFETY: every block was added, and the context's table covers every state.
                    let batch = with_vector_type!(context.instruction_set, V => unsafe {
                        TableReducer::reduce::<V>({ reducer }, x, planes, plane_count, partners)
                    });
                    consumer.consume(&batch)?;
                }
                planes = &planes[x.counted.len() * group.planes_per_counter..];
            }
            Ok(())
        })?;
        consumer.flush();
        Ok(())
    }
}
