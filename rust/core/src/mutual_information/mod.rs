//! Counts to matrices: mutual information, its normalised form, and its excess over chance.

mod excess;
mod output;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use excess::{ExcessCalculator, SummaryTable};
use half::f16;
use output::{MatrixShape, MatrixWriter, SharedMatrix};

use crate::contingency::{
    BatchConsumer, ConsumerFactory, MAX_PARTNERS, NLogNTable, PairBatch, count_pairs,
    has_too_few_rows,
};
use crate::simd::convert_to_f16;
use crate::{Column, InstructionSet, Progress, Result};

/// The row-major matrices to fill. Any may be left out.
#[derive(Default)]
pub struct OutputMatrices<'a> {
    /// I(X; Y) in nats, with H(X) on the diagonal.
    pub information: Option<&'a mut [f64]>,
    /// I(X; Y) / H(X, Y), with 1 on the diagonal.
    pub similarity: Option<&'a mut [f64]>,
    pub compact_similarity: Option<&'a mut [f32]>,
    /// See `compute_excess`; 0 on the diagonal.
    pub excess: Option<&'a mut [f16]>,
    /// The information and the similarity of a pair with too few common rows.
    pub sparse_value: f64,
}

/// Fills the matrices of `left` against `right`, or against itself. Returns the number of pairs
/// with too few common rows.
///
/// # Panics
/// If the columns differ in length or a matrix has the wrong size.
pub fn compute_pair_matrices(
    left: &[&Column],
    right: Option<&[&Column]>,
    matrices: OutputMatrices,
    instruction_set: InstructionSet,
    progress: &Progress,
) -> Result<u64> {
    let columns = &[left, right.unwrap_or_default()].concat();
    let shape = MatrixShape {
        height: left.len(),
        width: right.unwrap_or(left).len(),
        is_symmetric: right.is_none(),
    };
    let summaries =
        matrices.excess.is_some().then(|| SummaryTable::new(columns, instruction_set, progress));
    let sink = MatrixSink {
        summaries: summaries.transpose()?,
        information: SharedMatrix::new(matrices.information, shape, progress)?,
        similarity: SharedMatrix::new(matrices.similarity, shape, progress)?,
        compact_similarity: SharedMatrix::new(matrices.compact_similarity, shape, progress)?,
        excess: SharedMatrix::new(matrices.excess, shape, progress)?,
        table: NLogNTable::new(columns.first().map_or(0, |column| column.row_count()))?,
        sparse_value: matrices.sparse_value,
        sparse_pair_count: AtomicU64::new(0),
        columns,
    };
    count_pairs(left, right, &sink.table, instruction_set, &sink, progress)?;
    if shape.is_symmetric {
        sink.information.into_iter().for_each(|m| m.fill_diagonal(|x| left[x].entropy()));
        sink.similarity.into_iter().for_each(|m| m.fill_diagonal(|_| 1.0));
        sink.compact_similarity.into_iter().for_each(|m| m.fill_diagonal(|_| 1.0));
        sink.excess.into_iter().for_each(|m| m.fill_diagonal(|_| f16::ZERO));
    }
    Ok(sink.sparse_pair_count.into_inner())
}

struct MatrixSink<'a> {
    information: Option<SharedMatrix<'a, f64>>,
    similarity: Option<SharedMatrix<'a, f64>>,
    compact_similarity: Option<SharedMatrix<'a, f32>>,
    excess: Option<SharedMatrix<'a, f16>>,
    summaries: Option<SummaryTable>,
    columns: &'a [&'a Column],
    table: NLogNTable,
    sparse_value: f64,
    sparse_pair_count: AtomicU64,
}

impl ConsumerFactory for MatrixSink<'_> {
    fn create_consumer<'a>(
        &'a self,
        partners: &'a [usize],
        instruction_set: InstructionSet,
    ) -> Result<Box<dyn BatchConsumer + 'a>> {
        macro_rules! create_writer {
            ($matrix:ident) => {
                self.$matrix
                    .as_ref()
                    .map(|matrix| MatrixWriter::new(matrix, partners))
                    .transpose()?
            };
        }
        debug_assert!(partners.len() <= MAX_PARTNERS);
        let calculator =
            self.summaries.as_ref().map(|table| ExcessCalculator::new(table, partners));
        Ok(Box::new(MatrixConsumer {
            sink: self,
            instruction_set,
            information: create_writer!(information),
            similarity: create_writer!(similarity),
            compact_similarity: create_writer!(compact_similarity),
            excess: create_writer!(excess).zip(calculator),
            totals: vec![0; partners.len()],
            values: vec![0.0; partners.len()],
            sparse_offsets: vec![],
        }))
    }
}

struct MatrixConsumer<'a> {
    sink: &'a MatrixSink<'a>,
    instruction_set: InstructionSet,
    information: Option<MatrixWriter<'a, f64>>,
    similarity: Option<MatrixWriter<'a, f64>>,
    compact_similarity: Option<MatrixWriter<'a, f32>>,
    excess: Option<(MatrixWriter<'a, f16>, ExcessCalculator<'a>)>,
    /// For each pair of a batch, n ln n of its common row count.
    totals: Vec<i64>,
    values: Vec<f64>,
    /// The pairs of a batch that have too few common rows.
    sparse_offsets: Vec<usize>,
}

impl MatrixConsumer<'_> {
    #[inline(always)]
    fn write_batch(&mut self, batch: &PairBatch) -> Result<()> {
        let MatrixSink { ref table, columns, sparse_value, .. } = *self.sink;
        let (x, count) = (batch.column, batch.partners.len());
        let totals = &mut self.totals[..count];
        self.sparse_offsets.clear();
        if batch.is_complete {
            totals.fill(table.get(columns[0].row_count() as u32));
        } else {
            let (row_count, state_count) = (columns[x].row_count(), columns[x].state_count());
            for (offset, (y, sums)) in batch.iter().enumerate() {
                totals[offset] = table.get(sums.row_count);
                if has_too_few_rows(
                    sums.row_count,
                    row_count,
                    state_count * columns[y].state_count(),
                ) {
                    self.sparse_offsets.push(offset);
                }
            }
            if !self.sparse_offsets.is_empty() {
                self.sink.sparse_pair_count.fetch_add(self.sparse_offsets.len() as u64, Relaxed);
            }
        }

        macro_rules! compute {
            ($output:expr, $method:ident) => {
                for ((value, (_, sums)), &total) in
                    $output.iter_mut().zip(batch.iter()).zip(&*totals)
                {
                    *value = table.$method(sums, total) as _;
                }
            };
        }
        macro_rules! write_matrix {
            ($matrix:ident, $method:ident) => {
                if let Some(writer) = &mut self.$matrix {
                    let output = writer.next_row(count);
                    compute!(output, $method);
                    self.sparse_offsets
                        .iter()
                        .for_each(|&offset| output[offset] = sparse_value as _);
                    // SAFETY: `count_pairs` delivers each pair once.
                    unsafe { writer.commit_row(x, count) };
                }
            };
        }
        write_matrix!(information, compute_information);
        write_matrix!(similarity, compute_similarity);
        write_matrix!(compact_similarity, compute_similarity);
        if let Some((writer, calculator)) = &mut self.excess {
            let information = &mut self.values[..count];
            compute!(information, compute_information);
            convert_to_f16(calculator.compute(batch, information)?, writer.next_row(count));
            // SAFETY: `count_pairs` delivers each pair once.
            unsafe { writer.commit_row(x, count) };
        }
        Ok(())
    }
}

impl BatchConsumer for MatrixConsumer<'_> {
    fn consume(&mut self, batch: &PairBatch) -> Result<()> {
        self.instruction_set.vectorise(
            #[inline(always)]
            || self.write_batch(batch),
        )
    }

    fn flush(&mut self) {
        self.information.iter_mut().chain(&mut self.similarity).for_each(MatrixWriter::flush);
        self.compact_similarity.iter_mut().for_each(MatrixWriter::flush);
        self.excess.iter_mut().for_each(|(writer, _)| writer.flush());
    }
}
