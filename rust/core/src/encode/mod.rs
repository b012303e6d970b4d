//! Values to state codes, in parallel over columns.
//!
//! A column is loaded as `f64` with NaN for its missing values (`load`), its rows are put into
//! ordered groups without a full sort (`group`, `buckets`), and the groups are merged into states
//! (`states`). Small integers take a fast path (`bytes`).

mod buckets;
mod bytes;
mod group;
mod load;
mod states;

pub use load::{ValueBlock, Values};
use rayon::prelude::*;
pub use states::BinningRule;
use xxhash_rust::xxh3::Xxh3Default;

use crate::{Column, InstructionSet, Progress, Result};

/// Adding this to a small number leaves its nearest integer in the low bits. Unlike a cast, that
/// vectorises.
const ROUNDING_OFFSET: f64 = (1u64 << 52) as f64;

pub struct EncodedColumn {
    pub column: Column,
    /// The minimum and the maximum of the observed values.
    pub range: [f64; 2],
    /// Equal for columns with equal values in every row; 0 unless it was requested.
    pub fingerprint: u128,
}

/// What encoding one column needs.
#[derive(Clone, Copy)]
struct Encoder<'a> {
    /// `None` gives each distinct value a state.
    rule: Option<BinningRule>,
    needs_fingerprint: bool,
    progress: &'a Progress,
}

impl Encoder<'_> {
    fn compute_fingerprint<T: bytemuck::Pod>(&self, offset: f64, values: &[T]) -> Result<u128> {
        if !self.needs_fingerprint {
            return Ok(0);
        }
        let mut hasher = Xxh3Default::new();
        hasher.update(&offset.to_le_bytes());
        for rows in self.progress.split_rows(values.len()) {
            hasher.update(bytemuck::cast_slice(&values[rows?]));
        }
        Ok(hasher.digest128())
    }
}

/// Buffers that a thread reuses from column to column.
#[derive(Default)]
struct Buffers {
    bytes: Vec<u8>,
    floats: Vec<f64>,
    labels: Vec<u32>,
}

/// Encodes the columns of every block, in order.
pub fn encode_columns<'a>(
    blocks: &'a [ValueBlock<'a>],
    rule: BinningRule,
    needs_fingerprint: bool,
    progress: &Progress,
) -> Result<Vec<EncodedColumn>> {
    let instruction_set = InstructionSet::best();
    let batches = load::split_into_batches(blocks);
    progress.add_total_work(batches.len() as u64);
    let encoded = batches.par_iter().map_init(Buffers::default, |buffers, batch| {
        let rule = (!batch.block.is_categorical).then_some(rule);
        let encoder = Encoder { rule, needs_fingerprint, progress };
        let encoded = instruction_set.vectorise(
            #[inline(always)]
            || encoder.encode_batch(batch, buffers),
        );
        progress.advance(1).and(encoded)
    });
    Ok(encoded.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

impl Encoder<'_> {
    #[inline(always)]
    fn encode_batch(
        &self,
        batch: &load::ColumnBatch,
        buffers: &mut Buffers,
    ) -> Result<Vec<EncodedColumn>> {
        let Buffers { bytes, floats, labels } = buffers;
        let mut encoded = vec![];
        if let Some(columns) = batch.load_bytes(bytes, self.progress)? {
            for values in columns {
                encoded.push(self.encode_bytes(values)?);
            }
            return Ok(encoded);
        }
        for part in batch.split_for_floats() {
            for (offset, values) in part.load_floats(floats, self.progress)?.enumerate() {
                let exact_fingerprint = part.finish_column(offset, values, self.progress)?;
                let column = self.encode_floats(values, bytes, labels)?;
                let fingerprint = exact_fingerprint.unwrap_or(column.fingerprint);
                encoded.push(EncodedColumn { fingerprint, ..column });
            }
        }
        Ok(encoded)
    }
}
