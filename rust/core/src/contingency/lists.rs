//! A group's rows, listed by joint code within each block of rows.

use std::ops::Range;

use super::bits::BitVector;
use super::groups::ColumnGroup;
use super::panel::ROWS_PER_RUN;
use crate::memory::{allocate_capacity, borrow_scratch};
use crate::simd::for_each_grouped;
use crate::{Progress, Result};

/// Lists are padded to whole steps.
pub const ROWS_PER_STEP: usize = 4;

/// Rows of a block, each as the index of its line. Line 0 of a block is empty and serves as
/// padding, so row r has index r + 1.
pub type Step = [u16; ROWS_PER_STEP];

pub const MAX_BLOCK_ROWS: usize = (1 << 16) - ROWS_PER_RUN;

/// A longer list is split, so that each sum fits in eight planes.
const MAX_LIST_STEPS: usize = 255 / ROWS_PER_STEP;

/// This many steps follow the last list. Writes run past the end of a list, and reads run ahead.
pub const SPARE_STEPS: usize = 64 / ROWS_PER_STEP + 2;

/// Marks the first use of a counter, which sets it instead of adding to it.
pub const FIRST_USE: u16 = 1 << 15;

/// For each byte, the line indices of the rows of its set bits.
static BIT_OFFSETS: [[u16; 8]; 256] = {
    let mut offsets = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut index) = (byte, 0);
        while bits != 0 {
            offsets[byte][index] = usize::trailing_zeros(bits) as u16 + 1;
            (bits, index) = (bits & (bits - 1), index + 1);
        }
        byte += 1;
    }
    offsets
};

/// The lists of one block.
pub struct BlockLists<'a> {
    /// For each list: its step count + 256 × its counter count, and then the index of each counter.
    pub headers: &'a [u16],
    /// The lists, one after another, and then at least `SPARE_STEPS`.
    pub steps: &'a [Step],
}

/// The lists of every block.
pub struct RowLists<'a> {
    steps: &'a [Step],
    headers: Vec<u16>,
    /// The first step and the first header word of each block, and then the ends.
    starts: Vec<[usize; 2]>,
}

/// Buffers that a thread reuses from group to group.
#[derive(Default)]
pub struct SortBuffers {
    joint_codes: Vec<u16>,
    rows: Vec<u16>,
    /// For each joint code: its row count, then where its next row goes, and so finally its end.
    ends: Vec<u32>,
}

impl<'a> RowLists<'a> {
    /// The number of steps that `new` may write.
    pub fn compute_capacity(group: &ColumnGroup, block_rows: usize) -> usize {
        let row_count = group.columns[0].codes.len();
        let listed_count: usize = group.columns.iter().map(|x| x.listed_row_count()).sum();
        let list_count = (group.joint_code_count * row_count.div_ceil(block_rows)).min(row_count);
        listed_count.min(row_count) / ROWS_PER_STEP + list_count + SPARE_STEPS
    }

    #[inline(always)]
    pub fn new<V: BitVector>(
        group: &ColumnGroup,
        block_rows: usize,
        steps: &'a mut [Step],
        buffers: &mut SortBuffers,
        progress: &Progress,
    ) -> Result<Self> {
        let row_count = group.columns[0].codes.len();
        let block_count = row_count.div_ceil(block_rows);
        let max_list_count = group.joint_code_count * block_count + steps.len() / MAX_LIST_STEPS;
        let mut writer = ListWriter {
            group,
            step_count: 0,
            headers: allocate_capacity(max_list_count * (1 + group.columns.len()))?,
            use_flags: vec![FIRST_USE; group.counter_count],
        };
        let mut starts = allocate_capacity(block_count + 1)?;
        starts.push([0, 0]);
        for start in (0..row_count).step_by(block_rows) {
            progress.check()?;
            let rows = start..row_count.min(start + block_rows);
            if let Some(x) = group.find_matched_column() {
                for counted in &x.counted {
                    let output = steps[writer.step_count..].as_flattened_mut();
                    let length =
                        list_matching_rows::<V>(&x.codes[rows.clone()], counted.code, output);
                    writer.finish_list(counted.code.into(), length, output);
                }
            } else {
                let (sorted, ends) = buffers.sort_rows(group, rows)?;
                let mut list_start = 0;
                for (joint_code, &end) in (0..).zip(ends) {
                    let list = &sorted[list_start..end as usize];
                    if !list.is_empty() && joint_code != group.joint_mode {
                        let output = steps[writer.step_count..].as_flattened_mut();
                        output[..list.len()].copy_from_slice(list);
                        writer.finish_list(joint_code, list.len(), output);
                    }
                    list_start = end as usize;
                }
            }
            starts.push([writer.step_count, writer.headers.len()]);
        }
        assert!(writer.step_count + SPARE_STEPS <= steps.len(), "steps must have the capacity");
        Ok(RowLists { steps, headers: writer.headers, starts })
    }

    #[inline(always)]
    pub fn get_block(&self, block_index: usize) -> BlockLists<'_> {
        let ([step, start], [_, end]) = (self.starts[block_index], self.starts[block_index + 1]);
        BlockLists { headers: &self.headers[start..end], steps: &self.steps[step..] }
    }
}

struct ListWriter<'a> {
    group: &'a ColumnGroup<'a>,
    step_count: usize,
    headers: Vec<u16>,
    /// For each counter, `FIRST_USE` until a list has it.
    use_flags: Vec<u16>,
}

impl ListWriter<'_> {
    /// Pads the first `length` of `rows`, and appends their headers.
    #[inline(always)]
    fn finish_list(&mut self, joint_code: u32, length: usize, rows: &mut [u16]) {
        rows[length..][..ROWS_PER_STEP].fill(0);
        let mut remaining_count = length.div_ceil(ROWS_PER_STEP);
        self.step_count += remaining_count;
        while remaining_count > 0 {
            let step_count = remaining_count.min(MAX_LIST_STEPS);
            remaining_count -= step_count;
            let start = self.headers.len();
            self.headers.push(0);
            self.group.for_each_counter(joint_code, |counter| {
                self.headers.push(counter as u16 | std::mem::take(&mut self.use_flags[counter]));
            });
            self.headers[start] = (step_count + 256 * (self.headers.len() - start - 1)) as u16;
        }
    }
}

/// Writes the line indices of the rows that have `code`, and returns their number. `output` must
/// have 64 entries to spare.
#[inline(always)]
fn list_matching_rows<V: BitVector>(block: &[u8], code: u8, output: &mut [u16]) -> usize {
    let (chunks, rest) = block.as_chunks::<64>();
    let mut last = [!code; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut length, mut first_offsets) = (0, [0u16; 8]);
    for index in 0..block.len().div_ceil(64) {
        let matches = V::match_bytes(chunks.get(index).unwrap_or(&last), code);
        let window: &mut [u16; 64] = output[length..].first_chunk_mut().expect("64 spare entries");
        let mut end = 0;
        for byte in matches.to_le_bytes() {
            let offsets = BIT_OFFSETS[usize::from(byte)];
            let offsets: [u16; 8] = std::array::from_fn(|i| offsets[i] + first_offsets[i]);
            window[end..][..8].copy_from_slice(&offsets);
            end += byte.count_ones() as usize;
            first_offsets = first_offsets.map(|offset| offset + 8);
        }
        length += end;
    }
    length
}

impl SortBuffers {
    /// The line indices of `rows` in the order of their joint codes, and where each code ends.
    #[inline(always)]
    fn sort_rows(&mut self, group: &ColumnGroup, rows: Range<usize>) -> Result<(&[u16], &[u32])> {
        assert!(group.joint_code_count <= 1 << 16 && rows.len() <= MAX_BLOCK_ROWS);
        let codes = borrow_scratch(&mut self.joint_codes, rows.len())?;
        let sorted = borrow_scratch(&mut self.rows, rows.len())?;
        let ends = borrow_scratch(&mut self.ends, group.joint_code_count)?;
        for (index, x) in group.columns.iter().enumerate() {
            let radix = if index == 0 { 0 } else { x.code_count() as u16 };
            for (joint, &code) in codes.iter_mut().zip(&x.codes[rows.clone()]) {
                *joint = *joint * radix + u16::from(code);
            }
        }
        debug_assert!(codes.iter().all(|&code| usize::from(code) < ends.len()));
        ends.fill(0);
        // SAFETY: each column's codes are below its `code_count`, so a joint code indexes `ends`.
        for_each_grouped(codes, usize::from, |code| unsafe { *ends.get_unchecked_mut(code) += 1 });
        let mut total = 0;
        ends.iter_mut().for_each(|end| (*end, total) = (total, total + *end));
        let mut line = 0;
        for_each_grouped(
            codes,
            #[inline(always)]
            |code| {
                // SAFETY: as above.
                let end = unsafe { ends.get_unchecked_mut(usize::from(code)) };
                std::mem::replace(end, *end + 1) as usize
            },
            #[inline(always)]
            |index| {
                line += 1;
                // SAFETY: the starts are the cumulative counts of the codes, one for each row.
                unsafe { *sorted.get_unchecked_mut(index) = line };
            },
        );
        Ok((sorted, ends))
    }
}
