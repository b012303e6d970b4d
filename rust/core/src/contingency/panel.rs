//! A panel: the one-hot states of several columns, as one 512-bit line for each row.

use std::ops::Range;

use bytemuck::{cast, cast_mut, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::bits::{BitVector, LINE_BITS, Line, MAX_PARTS, transpose_bytes};
use super::dense::{CountedCode, DenseColumn};
use crate::simd::{for_each_grouped, prefetch_range};

/// Rows are packed in runs whose lines fit in the L1 cache.
pub const ROWS_PER_RUN: usize = 256;

/// Setting bits costs one step for each column, and comparing costs the same for any number of
/// columns. Up to this many, setting bits is faster.
const MAX_SET_BITS_COLUMNS: usize = 16;

/// One byte for each row of a run.
type Run = [u8; ROWS_PER_RUN];

/// State t of column c has slot t × width + c, so that sums over states vectorise across columns.
/// The `depth` observed states come first, and then the missing one if `has_missing`.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub columns: &'a [DenseColumn<'a>],
    /// The index of the first column in the list that was split.
    pub start: usize,
    pub depth: usize,
    pub has_missing: bool,
}

impl<'a> Panel<'a> {
    /// Splits columns, sorted by their number of states, into as few panels as hold them.
    pub fn split(columns: &'a [DenseColumn<'a>]) -> Vec<Panel<'a>> {
        let mut panels: Vec<Panel> = vec![];
        for (index, column) in columns.iter().enumerate() {
            let extend = |panel: Panel| Panel {
                columns: &columns[panel.start..=index],
                start: panel.start,
                depth: panel.depth.max(column.observed().len()),
                has_missing: panel.has_missing || column.missing_count > 0,
            };
            match panels.last_mut() {
                Some(last) if extend(*last).slot_count() <= LINE_BITS => *last = extend(*last),
                _ => panels.push(extend(Panel {
                    columns,
                    start: index,
                    depth: 1,
                    has_missing: false,
                })),
            }
        }
        panels
    }

    pub fn slot_count(&self) -> usize {
        self.columns.len() * (self.depth + usize::from(self.has_missing))
    }

    /// Calls `function` with the slot, the column's index and the code, for each slot in use.
    #[inline(always)]
    pub fn for_each_slot(&self, mut function: impl FnMut(usize, usize, CountedCode)) {
        for (index, column) in self.columns.iter().enumerate() {
            let observed_count = column.observed().len();
            for (state, &counted) in column.counted.iter().enumerate() {
                let state = if state < observed_count { state } else { self.depth };
                function(state * self.columns.len() + index, index, counted);
            }
        }
    }

    /// Fills `lines`, which holds whole runs, with one line for each of `rows`. Slot i is
    /// bit i / 64 of byte i % 64, the order that `read_counts` undoes.
    #[inline(always)]
    pub fn pack<V: BitVector>(&self, rows: Range<usize>, lines: &mut [Line]) {
        if self.columns.len() <= MAX_SET_BITS_COLUMNS {
            self.pack_by_setting_bits(rows, lines);
        } else {
            self.pack_by_comparing::<V>(rows, lines);
        }
    }

    #[inline(always)]
    fn pack_by_setting_bits(&self, rows: Range<usize>, lines: &mut [Line]) {
        // For each column and code, the index of a byte and the mask of a bit in it.
        let mut targets = [[[0u8; 256]; 2]; MAX_SET_BITS_COLUMNS];
        self.for_each_slot(|slot, index, counted| {
            let [indices, masks] = &mut targets[index];
            let code = usize::from(counted.code);
            (indices[code], masks[code]) = ((slot % 64) as u8, 1 << (slot / 64));
        });
        for (start, lines) in rows.clone().step_by(ROWS_PER_RUN).zip(lines.as_chunks_mut().0) {
            *lines = [Line::ZERO; ROWS_PER_RUN];
            for (y, [indices, masks]) in self.columns.iter().zip(&targets) {
                prefetch_next_run(&y.codes[start..]);
                let mut line = lines.as_mut_ptr();
                for_each_grouped(
                    &y.codes[start..rows.end.min(start + ROWS_PER_RUN)],
                    usize::from,
                    #[inline(always)]
                    |code| {
                        // SAFETY: there are no more codes than lines, and each index is below 64.
                        unsafe { *line.cast::<u8>().add(indices[code].into()) |= masks[code] };
                        line = line.wrapping_add(1);
                    },
                );
            }
        }
    }

    #[inline(always)]
    fn pack_by_comparing<V: BitVector>(&self, rows: Range<usize>, lines: &mut [Line]) {
        // For each byte and bit of a line, the column to read and the code that sets it. A spare
        // bit compares an extra column of zeros with 1.
        let mut sources = [[(self.columns.len() as u16, 1); 8]; 64];
        self.for_each_slot(|slot, index, counted| {
            sources[slot % 64][slot / 64] = (index as u16, counted.code);
        });
        let bit_count = self.slot_count().div_ceil(64);
        // No list has a row past the end, so the padding's value does not matter.
        let tail_start = rows.end - rows.len() % ROWS_PER_RUN;
        let tail_columns = self.columns.iter().filter(|_| tail_start < rows.end);
        let tails: Vec<Run> =
            tail_columns.map(|y| pad_run(&y.codes[tail_start..rows.end])).collect();
        let mut runs = vec![&[0; ROWS_PER_RUN]; self.columns.len() + 1];
        for (start, lines) in rows.step_by(ROWS_PER_RUN).zip(lines.as_chunks_mut().0) {
            for (index, (run, y)) in runs.iter_mut().zip(self.columns).enumerate() {
                *run = match y.codes[start..tail_start].first_chunk() {
                    Some(codes) => codes,
                    None => &tails[index],
                };
            }
            pack_run::<V>(&sources, bit_count, &runs, lines);
        }
    }
}

/// A panel reads more columns at once than the hardware prefetcher can follow.
#[inline(always)]
fn prefetch_next_run(codes: &[u8]) {
    prefetch_range(codes.as_ptr().wrapping_add(ROWS_PER_RUN), ROWS_PER_RUN);
}

fn pad_run(codes: &[u8]) -> Run {
    let mut run = [0; _];
    run[..codes.len()].copy_from_slice(codes);
    run
}

#[inline(always)]
fn pack_run<V: BitVector>(
    sources: &[[(u16, u8); 8]; 64],
    bit_count: usize,
    runs: &[&Run],
    lines: &mut [Line; ROWS_PER_RUN],
) {
    let mut bytes = [[Line::ZERO; ROWS_PER_RUN / 64]; 16];
    for (quarter, sources) in sources.as_chunks::<16>().0.iter().enumerate() {
        for (output, sources) in bytes.iter_mut().zip(sources) {
            compare_run::<V>(&sources[..bit_count], runs, output);
        }
        for (index, lines) in lines.chunks_exact_mut(size_of::<V>()).enumerate() {
            let mut vectors = [V::zeroed(); 16];
            for (vector, bytes) in vectors.iter_mut().zip(&bytes) {
                *vector = cast_slice(bytes)[index];
            }
            for (row, vector) in transpose_bytes(vectors).into_iter().enumerate() {
                for (lane, &cells) in cast_slice::<V, [u64; 2]>(&[vector]).iter().enumerate() {
                    cast_mut::<_, [[u64; 2]; 4]>(&mut lines[16 * lane + row])[quarter] = cells;
                }
            }
        }
    }
}

/// For each row, writes a byte whose bit j says whether the column of source j has its code.
#[inline(always)]
fn compare_run<V: BitVector>(
    sources: &[(u16, u8)],
    runs: &[&Run],
    output: &mut [Line; ROWS_PER_RUN / 64],
) {
    let mut vectors = [V::zeroed(); ROWS_PER_RUN / 64 * MAX_PARTS];
    let vectors = &mut vectors[..ROWS_PER_RUN / size_of::<V>()];
    let mut bit: V = cast::<_, Line>([1u8; 64]).parts()[0];
    for &(column, code) in sources {
        let expected: V = cast::<_, Line>([code; 64]).parts()[0];
        let run = runs[usize::from(column)];
        prefetch_next_run(run);
        for (vector, codes) in vectors.iter_mut().zip(run.chunks_exact(size_of::<V>())) {
            *vector = vector.or(pod_read_unaligned::<V>(codes).compare_bytes(expected).and(bit));
        }
        bit = bit.shift_left(1);
    }
    cast_slice_mut(output).copy_from_slice(vectors);
}
