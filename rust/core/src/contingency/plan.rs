//! The cost model, and its choice of the block size and of the columns that are listed together.
//! Costs are approximate, in units of adding one line to a sum.

use super::bits::LINE_BITS;
use super::dense::DenseColumn;
use super::groups::{ColumnGroup, MAX_GROUP_COLUMNS, MAX_JOINT_CODES};
use super::lists::MAX_BLOCK_ROWS;
use super::panel::ROWS_PER_RUN;

/// Packing one row of a panel.
pub const PACK_COST: usize = 8;
/// Listing one row, by comparing it with one code and by sorting.
const MATCH_COST: f32 = 0.15;
const SORT_COST: f32 = 1.0;
/// Starting one list and padding it, and adding its sum to one counter.
const LIST_COST: f32 = 3.0;
const COUNTER_COST: f32 = 4.5;
/// Reducing one state's counters against a panel.
const REDUCE_COST: usize = 150;
/// Passing one pair to the sink.
pub const PAIR_COST: usize = 4;

/// Shorter lists cost more to start than grouping can save.
const MIN_LIST_ROWS: usize = 8;

/// A larger block would leave too little of the L3 cache if each thread had its own.
const MAX_PRIVATE_BLOCK_ROWS: usize = 1 << 14;

/// The limits on the block size that are compared. The smallest block stays in the L2 cache.
const BLOCK_ROW_LIMITS: [usize; 3] = [4096, MAX_PRIVATE_BLOCK_ROWS, MAX_BLOCK_ROWS];

/// The relative cost of a line grows by this each time that the block doubles beyond the smallest.
const CACHE_PENALTY: f32 = 0.05;

/// A group, with its costs as in `ListingPlan`.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    group: ColumnGroup<'a>,
    sum_cost: f32,
    total_cost: f32,
}

/// How the listed columns are counted against each panel.
pub struct ListingPlan<'a> {
    /// The number of rows in each block but the last.
    pub block_rows: usize,
    pub groups: Vec<ColumnGroup<'a>>,
    /// For each group, the cost of summing its lists against one panel.
    pub sum_costs: Vec<f32>,
    /// Against one panel, with its share of the listing.
    total_cost: f32,
}

impl<'a> ListingPlan<'a> {
    /// The cheapest plan, if a column is counted against `panel_count` panels on average.
    pub fn new(listed: &'a [DenseColumn<'a>], panel_count: f32) -> Self {
        let row_count = listed[0].codes.len();
        let mut sizes = Vec::from(BLOCK_ROW_LIMITS.map(|limit| {
            row_count.div_ceil(row_count.div_ceil(limit)).next_multiple_of(ROWS_PER_RUN)
        }));
        sizes.dedup();
        let plans = sizes.into_iter().map(|block_rows| {
            let mut plan = Self::group_columns(listed, block_rows, panel_count);
            let doublings = (block_rows as f32 / BLOCK_ROW_LIMITS[0] as f32).log2().max(0.0);
            plan.total_cost += (PACK_COST * row_count) as f32;
            plan.total_cost *= 1.0 + CACHE_PENALTY * doublings;
            plan
        });
        plans.min_by(|a, b| a.total_cost.total_cmp(&b.total_cost)).expect("at least one size")
    }

    /// Whether all threads work on one block at a time.
    pub fn shares_blocks(&self) -> bool {
        self.block_rows > MAX_PRIVATE_BLOCK_ROWS
    }

    /// Each group has the length with the lowest cost, relative to that of its columns alone.
    fn group_columns(listed: &'a [DenseColumn<'a>], block_rows: usize, panel_count: f32) -> Self {
        let create_candidate = |start: usize, last: usize| {
            let group = ColumnGroup::new(&listed[start..=last], start);
            let sum_cost = estimate_sum_cost(&group, block_rows);
            let total_cost = sum_cost + estimate_listing_cost(&group) / panel_count;
            Candidate { group, sum_cost, total_cost }
        };
        let singles: Vec<_> = (0..listed.len()).map(|i| create_candidate(i, i)).collect();
        let max_code_count = MAX_JOINT_CODES.min(block_rows / MIN_LIST_ROWS);
        let mut plan =
            ListingPlan { block_rows, groups: vec![], sum_costs: vec![], total_cost: 0. };
        let mut start = 0;
        while start < listed.len() {
            let (mut best, mut best_ratio) = (singles[start], 1.0);
            let mut separate_cost = best.total_cost;
            for (last, single) in (start + 1..start + MAX_GROUP_COLUMNS).zip(&singles[start + 1..])
            {
                let candidate = create_candidate(start, last);
                if candidate.group.joint_code_count > max_code_count {
                    break;
                }
                separate_cost += single.total_cost;
                if candidate.total_cost < best_ratio * separate_cost {
                    (best, best_ratio) = (candidate, candidate.total_cost / separate_cost);
                }
            }
            plan.groups.push(best.group);
            plan.sum_costs.push(best.sum_cost);
            plan.total_cost += best.total_cost;
            start = best.group.end();
        }
        plan
    }
}

/// Assumes that the columns are independent. Dependent ones have fewer lists, and cost less.
fn estimate_sum_cost(group: &ColumnGroup, block_rows: usize) -> f32 {
    let row_count = group.columns[0].codes.len();
    let (mut mode_share, mut counters_per_list) = (1.0, 0.0);
    for x in group.columns {
        mode_share *= x.mode_count as f32 / row_count as f32;
        counters_per_list += 1.0 - 1.0 / x.code_count() as f32;
    }
    let code_count = group.joint_code_count as f32;
    let block_cost = (code_count - 1.0) * LIST_COST + code_count * counters_per_list * COUNTER_COST;
    row_count as f32 * (1.0 - mode_share) + row_count.div_ceil(block_rows) as f32 * block_cost
}

fn estimate_listing_cost(group: &ColumnGroup) -> f32 {
    let row_cost = match group.find_matched_column() {
        Some(x) => MATCH_COST * x.counted.len() as f32,
        None => SORT_COST,
    };
    row_cost * group.columns[0].codes.len() as f32
}

/// The cost of reducing the tables of `x` against one panel.
pub fn estimate_reduce_cost(x: &DenseColumn) -> usize {
    REDUCE_COST * x.code_count()
}

/// The cost of counting each of `packed` with each of `listed`, if each column is listed alone.
pub fn estimate_pairing_cost(packed: &[DenseColumn], listed: &[DenseColumn]) -> usize {
    let ([first, ..], [_, ..]) = (packed, listed) else { return 0 };
    let row_count = first.codes.len();
    let panel_count =
        packed.iter().map(|y| y.counted.len().max(1)).sum::<usize>().div_ceil(LINE_BITS);
    let column_costs = listed.iter().map(|x| x.listed_row_count() + estimate_reduce_cost(x));
    panel_count * (PACK_COST * row_count + column_costs.sum::<usize>()) + row_count * listed.len()
}
