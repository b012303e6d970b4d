//! Choosing which columns to pack, and dividing the pairs into tasks.

use std::ops::Range;

use rayon::iter::Either;
use rayon::prelude::*;

use super::CountingContext;
use super::bits::{LINE_BITS, with_vector_type};
use super::dense::DenseColumn;
use super::groups::ColumnGroup;
use super::lists::{ROWS_PER_STEP, RowLists, SortBuffers};
use super::panel::Panel;
use super::plan::{ListingPlan, PACK_COST, PAIR_COST, estimate_pairing_cost, estimate_reduce_cost};
use super::task::Task;
use super::workers::run_workers;
use crate::Result;
use crate::memory::PageBuffer;

/// The counters that a task may keep between blocks: 8 MB.
const MAX_TASK_PLANES: usize = 1 << 17;

/// Lists take up to two bytes a cell, so they are made for one band of columns at a time. A band
/// has this many steps, or more if there would be over `MAX_BANDS`.
const MIN_BAND_STEPS: usize = (1 << 26) / ROWS_PER_STEP;
const MAX_BANDS: usize = 5;

/// The number of columns that one thread prepares at a time.
const MIN_COLUMNS_PER_THREAD: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Pairing {
    /// Each column of a list with those before it.
    Within,
    /// Each column of one list with each of another.
    Across,
}

impl<'a> CountingContext<'a> {
    /// Counts every pair.
    pub fn count_within(&self) -> Result<()> {
        let count = self.columns.len();
        let (dense, sparse) = self.partition_columns(0..count);
        self.progress.add_total_work((count * count.saturating_sub(1) / 2) as u64);
        self.count_dense(&dense, &dense, Pairing::Within)?;
        let order: Vec<usize> = dense.iter().map(|x| x.index).chain(sparse).collect();
        (dense.len()..count)
            .into_par_iter()
            .try_for_each(|i| self.count_sparse(order[i], &order[..i]))
    }

    /// Counts every pair that has one column on each side of the index `split`.
    pub fn count_across(&self, split: usize) -> Result<()> {
        let count = self.columns.len();
        let (left, left_sparse) = self.partition_columns(0..split);
        let (right, right_sparse) = self.partition_columns(split..count);
        self.progress.add_total_work((split * (count - split)) as u64);

        // Packing the column with fewer states adds the fewest lines, but lists both sides.
        let mut by_class = vec![];
        let get_class = |column: &DenseColumn| column.counted.len().next_power_of_two();
        for (packed, others, tie_break) in [(&left, &right, 0), (&right, &left, 1)] {
            for run in packed.chunk_by(|a, b| get_class(a) == get_class(b)) {
                let start =
                    others.partition_point(|x| get_class(x) < get_class(&run[0]) + tie_break);
                by_class.push((run, &others[start..]));
            }
        }
        let plans = [vec![(&right[..], &left[..])], vec![(&left[..], &right[..])], by_class];
        let cheapest = plans.into_iter().min_by_key(|plan| {
            plan.iter().map(|(packed, listed)| estimate_pairing_cost(packed, listed)).sum::<usize>()
        });
        for (packed, listed) in cheapest.into_iter().flatten() {
            self.count_dense(packed, listed, Pairing::Across)?;
        }

        let all_right: Vec<usize> = (split..count).collect();
        let dense_left: Vec<usize> = left.iter().map(|x| x.index).collect();
        left_sparse.par_iter().try_for_each(|&x| self.count_sparse(x, &all_right))?;
        right_sparse.par_iter().try_for_each(|&x| self.count_sparse(x, &dense_left))
    }

    /// The dense columns, by ascending state count, and the indices of the others.
    fn partition_columns(&self, indices: Range<usize>) -> (Vec<DenseColumn<'a>>, Vec<usize>) {
        let indices = indices.into_par_iter().with_min_len(MIN_COLUMNS_PER_THREAD);
        let (mut dense, sparse): (Vec<_>, Vec<_>) = indices.partition_map(|index| {
            DenseColumn::new(index, self.columns[index], self.table)
                .map_or(Either::Right(index), Either::Left)
        });
        dense.sort_by_key(|column| (column.counted.len(), column.missing_count > 0));
        (dense, sparse)
    }

    fn count_dense(
        &self,
        packed: &[DenseColumn],
        listed: &[DenseColumn],
        pairing: Pairing,
    ) -> Result<()> {
        if packed.is_empty() || listed.is_empty() {
            return Ok(());
        }
        let panels = Panel::split(packed);
        let panel_count = match pairing {
            Pairing::Within => (panels.len() + 1) as f32 / 2.0,
            Pairing::Across => panels.len() as f32,
        };
        let plan = ListingPlan::new(listed, panel_count);
        let get_capacity = |group: &ColumnGroup| RowLists::compute_capacity(group, plan.block_rows);
        let capacities: Vec<usize> = plan.groups.iter().map(get_capacity).collect();
        let total_capacity: usize = capacities.iter().sum();
        let band_capacity = total_capacity.div_ceil(MAX_BANDS).max(MIN_BAND_STEPS)
            + capacities.iter().max().unwrap_or(&0);
        let mut steps = PageBuffer::new(band_capacity.min(total_capacity))?;
        let mut band_start = 0;
        while band_start < plan.groups.len() {
            let mut free_steps = &mut steps[..];
            let outputs: Vec<_> = capacities[band_start..]
                .iter()
                .map_while(|&capacity| free_steps.split_off_mut(..capacity))
                .collect();
            let band = band_start..band_start + outputs.len();
            band_start = band.end;
            let lists = plan.groups[band.clone()].par_iter().zip(outputs).map_init(
                SortBuffers::default,
                |buffers, (group, output)| {
                    let (block_rows, progress) = (plan.block_rows, self.progress);
                    with_vector_type!(self.instruction_set, V => {
                        RowLists::new::<V>(group, block_rows, { output }, buffers, progress)
                    })
                },
            );
            let lists = lists.collect::<Result<Vec<_>>>()?;
            self.run_tasks(&plan, &self.create_tasks(&panels, &plan, band, &lists, pairing))?;
        }
        Ok(())
    }

    /// Tasks get shorter toward the end of the list, so that the threads finish together.
    fn create_tasks<'b>(
        &self,
        panels: &'b [Panel],
        plan: &'b ListingPlan,
        band: Range<usize>,
        lists: &'b [RowLists],
        pairing: Pairing,
    ) -> Vec<Task<'b>> {
        let (groups, sum_costs) = (&plan.groups[band.clone()], &plan.sum_costs[band]);
        // The cost and the number of columns of the groups from each index on.
        let mut suffix_sums = vec![(0, 0); groups.len() + 1];
        for (index, group) in groups.iter().enumerate().rev() {
            let reduce_cost: usize = group.columns.iter().map(estimate_reduce_cost).sum();
            let (cost, count) = suffix_sums[index + 1];
            suffix_sums[index] =
                (cost + sum_costs[index] as usize + reduce_cost, count + group.columns.len());
        }
        let get_cost = |panel: &Panel, start: usize| {
            suffix_sums[start].0 + PAIR_COST * panel.columns.len() * suffix_sums[start].1
        };
        let get_start = |panel: &Panel| match pairing {
            Pairing::Within => groups.partition_point(|group| group.end() <= panel.start + 1),
            Pairing::Across => 0,
        };
        let mut max_length = groups.len();
        if self.row_count > plan.block_rows {
            let max_planes = groups.iter().map(ColumnGroup::plane_count).fold(1, usize::max);
            max_length = (MAX_TASK_PLANES / max_planes).max(1);
        }
        let share_count = 2 * count_task_workers(plan) - 1;
        // A shorter task would spend much of its time on packing the panel.
        let min_cost = 2 * PACK_COST * self.row_count.max(LINE_BITS);

        let mut remaining_cost: usize = panels.iter().map(|p| get_cost(p, get_start(p))).sum();
        let mut tasks = vec![];
        for panel in panels {
            let mut start = get_start(panel);
            while start < groups.len() {
                let (cost, length) = (get_cost(panel, start), groups.len() - start);
                let part_count = (cost / (remaining_cost / share_count).max(min_cost))
                    .max(length.div_ceil(max_length));
                let end = start + length.div_ceil(part_count);
                tasks.push(Task {
                    panel,
                    groups: &groups[start..end],
                    lists: &lists[start..end],
                    is_triangular: pairing == Pairing::Within,
                    block_rows: plan.block_rows,
                    worker_count: rayon::current_num_threads() / count_task_workers(plan),
                });
                remaining_cost -= cost - get_cost(panel, end);
                start = end;
            }
        }
        tasks
    }

    fn run_tasks(&self, plan: &ListingPlan, tasks: &[Task]) -> Result<()> {
        run_workers(count_task_workers(plan), tasks.iter(), |tasks| {
            let mut scratch = None;
            for task in tasks {
                let line_count = task.count_scratch_lines(self.row_count);
                scratch.take_if(|buffer: &mut PageBuffer<_>| buffer.len() < line_count);
                let buffer = match &mut scratch {
                    Some(buffer) => buffer,
                    None => scratch.insert(PageBuffer::new(line_count)?),
                };
                task.run(self, buffer)?;
                self.progress.advance(task.count_pairs() as u64)?;
            }
            Ok(())
        })
    }
}

/// The number of tasks that run at once.
fn count_task_workers(plan: &ListingPlan) -> usize {
    if plan.shares_blocks() { 1 } else { rayon::current_num_threads() }
}
