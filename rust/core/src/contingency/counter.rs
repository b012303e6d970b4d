//! 512 counters held as bit planes: plane p has bit p of every counter.

use bytemuck::{Pod, cast_ref};
use num_traits::PrimInt;

use super::bits::{BitVector, LINE_BITS, Line, MAX_PARTS, for_each_part, transpose_bits};
use super::lists::{BlockLists, FIRST_USE, ROWS_PER_STEP, SPARE_STEPS};
use super::sums::{Sum, sum_list};

/// An integer wide enough for the number of rows. The narrower it is, the more fit in a vector.
pub trait Count: Pod + PrimInt + Into<u32> {
    fn truncate(count: u32) -> Self;
}

impl Count for u16 {
    #[inline(always)]
    fn truncate(count: u32) -> u16 {
        count as u16
    }
}

impl Count for u32 {
    #[inline(always)]
    fn truncate(count: u32) -> u32 {
        count
    }
}

/// A sum that overflows three planes wastes the time that this many others save.
const OVERFLOW_COST: i32 = 5;

/// The number of planes that hold counts up to `max_count`.
#[inline(always)]
pub fn count_planes(max_count: u32) -> usize {
    max_count.bit_width().max(8) as usize
}

/// The counters of a group of columns.
pub struct Counters<'a> {
    pub planes: &'a mut [Line],
    pub planes_per_counter: usize,
}

impl Counters<'_> {
    /// Sums the lines of each list, and adds that sum to the list's counters. Up to
    /// `max_sparse_rows`, a list's counts are expected to be below 8, and take three planes.
    ///
    /// # Safety
    /// `lists` must be from `RowLists::get_block` for this group, and `block` must have their
    /// lines.
    #[inline(always)]
    pub unsafe fn add_lists<V: BitVector>(
        &mut self,
        lists: BlockLists,
        block: &[Line],
        max_sparse_rows: usize,
    ) {
        // Prefetching takes a sixth of the instructions, and gains nothing if the block fits in
        // half of the L2 cache. CPUs with AVX-512 have at least 1 MB, and others may have 512 kB.
        let max_cached_rows = if V::PARTS == 1 { 8192 } else { 4096 };
        // SAFETY: the requirement is the same.
        unsafe {
            match block.len() > max_cached_rows + 1 {
                true => self.add_lists_with::<V, true>(lists, block, max_sparse_rows),
                false => self.add_lists_with::<V, false>(lists, block, max_sparse_rows),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_lists_with<V: BitVector, const PREFETCH: bool>(
        &mut self,
        BlockLists { mut headers, steps }: BlockLists,
        block: &[Line],
        max_sparse_rows: usize,
    ) {
        let (mut next_step, mut sparse_score) = (steps.as_ptr(), 4 * OVERFLOW_COST);
        while let [header, remaining @ ..] = headers {
            let (first, step_count, counters);
            (first, step_count) = (next_step, usize::from(header % 256));
            (counters, headers) = remaining.split_at(usize::from(header / 256));
            next_step = first.wrapping_add(step_count);
            debug_assert!(next_step.wrapping_add(SPARE_STEPS) <= steps.as_ptr_range().end);
            macro_rules! sum_planes {
                ($planes:literal) => {
                    // SAFETY: a list has at least one step, and spare steps follow the last list.
                    unsafe { sum_list::<V, $planes, PREFETCH>(block, first, step_count) }
                };
            }
            if step_count * ROWS_PER_STEP <= max_sparse_rows && sparse_score > 0 {
                let (sum, mut overflow) = (sum_planes!(4), V::zeroed());
                for_each_part!(part => overflow = overflow.or(sum[part][3]));
                if overflow.is_zero() {
                    self.add_sum::<V, _, 6>(&sum, 3, counters);
                    sparse_score += 1;
                    continue;
                }
                sparse_score -= OVERFLOW_COST;
            }
            match step_count * ROWS_PER_STEP {
                ..64 => self.add_sum::<V, _, 8>(&sum_planes!(6), 6, counters),
                _ => self.add_sum::<V, _, 8>(&sum_planes!(8), 8, counters),
            }
        }
    }

    /// Adds the first `plane_count` planes of `sum`. A carry seldom leaves the `LOW` planes.
    #[inline(always)]
    fn add_sum<V: BitVector, const PLANES: usize, const LOW: usize>(
        &mut self,
        sum: &Sum<V, PLANES>,
        plane_count: usize,
        counters: &[u16],
    ) {
        for &counter in counters {
            let start = usize::from(counter & !FIRST_USE) * self.planes_per_counter;
            let planes = &mut self.planes[start..][..self.planes_per_counter];
            let (low, high) = planes.split_first_chunk_mut::<LOW>().expect("at least 8 planes");
            if counter & FIRST_USE != 0 {
                for_each_part!(part => for (index, line) in low.iter_mut().enumerate() {
                    line.parts_mut()[part] = *sum[part].get(index).unwrap_or(&V::zeroed());
                });
                high.iter_mut().for_each(|line| line.clear::<V>());
                continue;
            }
            let (mut carries, mut any_carry) = ([V::zeroed(); MAX_PARTS], V::zeroed());
            for_each_part!(part => {
                for (index, line) in low.iter_mut().enumerate() {
                    let plane = &mut line.parts_mut::<V>()[part];
                    carries[part] = match sum[part][..plane_count].get(index) {
                        Some(&addend) => plane.add_pair(V::encode_pair(addend, carries[part])),
                        None => plane.add_bit(carries[part]),
                    };
                }
                any_carry = any_carry.or(carries[part]);
            });
            if !any_carry.is_zero() {
                for line in high {
                    let planes = line.parts_mut::<V>();
                    for_each_part!(part => carries[part] = planes[part].add_bit(carries[part]));
                }
            }
        }
    }
}

/// Writes a counter to `counts`. Count i is that of bit i / 64 of byte i % 64.
#[inline(always)]
pub fn read_counts<V: BitVector, C: Count>(planes: &[Line], counts: &mut [C; LINE_BITS]) {
    let (low_planes, high_planes) = planes.split_first_chunk::<8>().expect("at least 8 planes");
    let bytes = transpose_bits::<V>(low_planes);
    // Widening from memory takes fewer instructions than from registers.
    let bytes: &[u8; LINE_BITS] = cast_ref(std::hint::black_box(&bytes));
    for slot in 0..LINE_BITS {
        counts[slot] = C::truncate(bytes[slot].into());
    }
    for (index, planes) in high_planes.chunks(8).enumerate() {
        let mut any_bit = V::zeroed();
        for plane in planes {
            for_each_part!(part => any_bit = any_bit.or(plane.parts()[part]));
        }
        if any_bit.is_zero() {
            continue;
        }
        let padded = std::array::from_fn(|index| *planes.get(index).unwrap_or(&Line::ZERO));
        let bytes = transpose_bits::<V>(&padded);
        let bytes: &[u8; LINE_BITS] = cast_ref(&bytes);
        let shift = if size_of::<C>() == 2 { 8 } else { 8 * (index + 1) };
        for slot in 0..LINE_BITS {
            counts[slot] = counts[slot] | C::truncate(bytes[slot].into()) << shift;
        }
    }
}
