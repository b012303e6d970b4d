//! Counting the pairs of one stratum, and adding their null moments.

use foldhash::HashMap;
use rayon::prelude::*;

use super::null_mean::{MeanPanel, MeanSummary, compute_null_mean};
use super::null_moments::{MarginClass, MomentCache};
use super::totals::{
    Consumer, PairSet, PerThread, Requirements, ThreadStates, TotalsBatch, count_observed_rows,
    refill,
};
use crate::contingency::{
    BatchConsumer, ConsumerFactory, NLogNTable, PairBatch, PairSums, count_pairs,
};
use crate::{Column, InstructionSet, Progress, Result};

/// The margin classes whose moments one task keeps: at most 2 MB.
const MAX_TASK_CLASSES: usize = 512;

pub struct StratumCounter<'a> {
    pairs: PairSet<'a>,
    requirements: Requirements,
    table: NLogNTable,
    caches: PerThread<MomentCache>,
    progress: &'a Progress,
}

impl<'a> StratumCounter<'a> {
    pub fn new(
        pairs: PairSet<'a>,
        requirements: Requirements,
        progress: &'a Progress,
    ) -> Result<Self> {
        let columns = pairs.list_columns();
        let table = NLogNTable::new(columns.first().map_or(0, |column| column.row_count()))?;
        let cached_count = if requirements.moments { columns.len() } else { 0 };
        let caches = PerThread::new(|| MomentCache::new(cached_count))?;
        Ok(StratumCounter { pairs, requirements, table, caches, progress })
    }

    /// `columns` are those of `self.pairs`, on the rows of one stratum.
    pub fn count<C: Consumer>(&self, columns: &[&Column], consumer: &C) -> Result<ThreadStates<C>> {
        let select = |is_required: bool| if is_required { columns } else { &[] }.par_iter();
        let summarise = |column: &&Column| {
            self.progress.check()?;
            MeanSummary::new(column.state_counts(), column.row_count())
        };
        let stratum = Stratum {
            counter: self,
            row_count: columns.first().map_or(0, |column| column.row_count()),
            entropies: select(self.requirements.entropies || self.requirements.diagonal)
                .map(|column| f64::from(count_observed_rows(column)) * column.entropy())
                .collect(),
            summaries: select(self.requirements.expected).map(summarise).collect::<Result<_>>()?,
            classes: select(self.requirements.moments)
                .map(|column| MarginClass::new(column.state_counts()))
                .collect(),
            states: PerThread::new(|| Ok(Default::default()))?,
            consumer,
        };
        let (left, right) = columns.split_at(self.pairs.left.len());
        let right = self.pairs.right.and(Some(right));
        count_pairs(left, right, &self.table, self.pairs.instruction_set, &stratum, self.progress)?;
        if self.requirements.diagonal {
            let mut task = stratum.create_task(&[], self.pairs.instruction_set)?;
            for (index, column) in columns.iter().enumerate() {
                let totals = (index, count_observed_rows(column), [stratum.entropies[index]; 3]);
                task.forward(index, false, |batch| {
                    stratum.load_totals(batch, [totals].into_iter())
                });
            }
        }
        Ok(stratum.states)
    }
}

struct Stratum<'a, C: Consumer> {
    counter: &'a StratumCounter<'a>,
    row_count: usize,
    /// Each column's entropy times its observed rows.
    entropies: Vec<f64>,
    summaries: Vec<MeanSummary>,
    classes: Vec<MarginClass>,
    states: ThreadStates<C>,
    consumer: &'a C,
}

impl<C: Consumer> Stratum<'_, C> {
    /// Each of `pairs` is a partner, the common rows, and the information and the two entropies.
    #[inline(always)]
    fn load_totals(
        &self,
        batch: &mut TotalsBatch,
        pairs: impl ExactSizeIterator<Item = (usize, u32, [f64; 3])> + Clone,
    ) {
        refill(&mut batch.partners, pairs.clone().map(|pair| pair.0));
        refill(&mut batch.row_counts, pairs.clone().map(|pair| pair.1.into()));
        refill(&mut batch.information, pairs.clone().map(|pair| pair.2[0]));
        if self.counter.requirements.entropies {
            refill(&mut batch.column_entropies, pairs.clone().map(|pair| pair.2[1]));
            refill(&mut batch.partner_entropies, pairs.map(|pair| pair.2[2]));
        }
    }

    /// `load_totals` for pairs without missing values, in loops that vectorise.
    #[inline(always)]
    fn load_complete_totals(&self, batch: &mut TotalsBatch, pairs: &PairBatch) {
        let (table, row_count) = (&self.counter.table, self.row_count as u32);
        let (total, length) = (table.get(row_count), pairs.partners.len());
        refill(&mut batch.partners, pairs.partners.iter().copied());
        refill(&mut batch.row_counts, (0..length).map(|_| row_count.into()));
        batch.information.resize(length, 0.0);
        let (cells, column_margins) =
            (&pairs.cell_sums[..length], &pairs.column_margin_sums[..length]);
        let partner_margins = &pairs.partner_margin_sums[..length];
        for (i, information) in batch.information[..length].iter_mut().enumerate() {
            let (column_margin, partner_margin) = (column_margins[i], partner_margins[i]);
            let sums = PairSums { cells: cells[i], column_margin, partner_margin, row_count };
            *information = table.compute_information(sums, total) * f64::from(row_count);
        }
        if self.counter.requirements.entropies {
            let entropy = self.entropies[pairs.column];
            refill(&mut batch.column_entropies, (0..length).map(|_| entropy));
            refill(&mut batch.partner_entropies, pairs.partners.iter().map(|&y| self.entropies[y]));
        }
    }

    fn create_task<'a>(
        &'a self,
        partners: &'a [usize],
        instruction_set: InstructionSet,
    ) -> Result<StratumTask<'a, C>> {
        let summaries: Vec<_> = partners.iter().filter_map(|&y| self.summaries.get(y)).collect();
        let mean_panel = MeanPanel::new(summaries, self.row_count)?;
        let class_moments = HashMap::default();
        Ok(StratumTask { stratum: self, instruction_set, mean_panel, class_moments })
    }
}

impl<C: Consumer> ConsumerFactory for Stratum<'_, C> {
    fn create_consumer<'a>(
        &'a self,
        partners: &'a [usize],
        instruction_set: InstructionSet,
    ) -> Result<Box<dyn BatchConsumer + 'a>> {
        Ok(Box::new(self.create_task(partners, instruction_set)?))
    }
}

/// Several columns against one list of partners.
struct StratumTask<'a, C: Consumer> {
    stratum: &'a Stratum<'a, C>,
    instruction_set: InstructionSet,
    mean_panel: Option<MeanPanel<'a>>,
    /// By the fingerprint of a complete column's class: its moments with the first partners.
    class_moments: HashMap<u64, Vec<[f32; 2]>>,
}

impl<C: Consumer> BatchConsumer for StratumTask<'_, C> {
    fn consume(&mut self, pairs: &PairBatch) -> Result<()> {
        let stratum = self.stratum;
        let table = &stratum.counter.table;
        self.instruction_set.vectorise(
            #[inline(always)]
            || {
                self.forward(
                    pairs.column,
                    pairs.is_complete,
                    #[inline(always)]
                    |batch| {
                        if pairs.is_complete {
                            return stratum.load_complete_totals(batch, pairs);
                        }
                        let totals = pairs
                            .iter()
                            .map(|(y, sums)| (y, sums.row_count, table.compute_totals(sums)));
                        stratum.load_totals(batch, totals);
                    },
                );
            },
        );
        Ok(())
    }
}

impl<C: Consumer> StratumTask<'_, C> {
    /// Passes on the batch of `column` that `load_totals` fills, with its null moments.
    #[inline(always)]
    fn forward(
        &mut self,
        column: usize,
        is_complete: bool,
        load_totals: impl FnOnce(&mut TotalsBatch),
    ) {
        let requirements = self.stratum.counter.requirements;
        let (batch, state) = &mut *self.stratum.states.lock();
        batch.column = column;
        load_totals(batch);
        if requirements.expected {
            self.add_means(batch, is_complete);
        }
        if requirements.moments {
            self.add_moments(batch, is_complete);
        }
        self.stratum.consumer.consume(state, batch);
    }

    #[inline(always)]
    fn add_means(&mut self, batch: &mut TotalsBatch, is_complete: bool) {
        let summaries = &self.stratum.summaries;
        let x = &summaries[batch.column];
        if is_complete && let Some(panel) = &mut self.mean_panel {
            batch.expected.resize(batch.partners.len(), 0.0);
            return panel.compute_means(x, &mut batch.expected);
        }
        let pairs = batch.partners.iter().zip(&batch.row_counts);
        let means =
            pairs.map(|(&y, &row_count)| compute_null_mean(row_count as u32, x, &summaries[y]));
        refill(&mut batch.expected, means);
    }

    #[inline(always)]
    fn add_moments(&mut self, batch: &mut TotalsBatch, is_complete: bool) {
        let classes = &self.stratum.classes;
        let x = &classes[batch.column];
        if self.class_moments.len() >= MAX_TASK_CLASSES {
            self.class_moments.clear();
        }
        let uncached = &mut Vec::new();
        let moments = if is_complete {
            self.class_moments.entry(x.fingerprint).or_default()
        } else {
            uncached
        };
        let mut cache = self.stratum.counter.caches.lock();
        let pairs = batch.partners.iter().zip(&batch.row_counts).skip(moments.len());
        moments.extend(
            pairs.map(|(&y, &row_count)| cache.get_moments(row_count as u32, x, &classes[y])),
        );
        let moments = &moments[..batch.partners.len()];
        refill(&mut batch.variances, moments.iter().map(|pair| pair[0].into()));
        refill(&mut batch.third_cumulants, moments.iter().map(|pair| pair[1].into()));
    }
}
