//! Summing the lines of one list, in registers.

use super::bits::{BitVector, Line, MAX_PARTS, for_each_part};
use super::lists::{ROWS_PER_STEP, SPARE_STEPS, Step};
use crate::simd::prefetch;

/// How far ahead a list's lines are prefetched, and the lists themselves.
const LINE_PREFETCH_STEPS: usize = 8;
const LIST_PREFETCH_STEPS: usize = 64;
const _: () = assert!(LINE_PREFETCH_STEPS <= SPARE_STEPS);

/// For each part of a line, the bit planes of 512 counts.
pub type Sum<V, const PLANES: usize> = [[V; PLANES]; MAX_PARTS];

/// The sum of a list's lines. The top plane stays set once a count reaches it, so the sum is exact
/// if the list has under 2^`PLANES` rows, or if that plane is empty.
///
/// # Safety
/// As for `add_steps`, for each of `step_count >= 1` steps.
#[inline(always)]
pub unsafe fn sum_list<V: BitVector, const PLANES: usize, const PREFETCH: bool>(
    block: &[Line],
    first: *const Step,
    step_count: usize,
) -> Sum<V, PLANES> {
    let mut sum = [[V::zeroed(); _]; _];
    // SAFETY: the steps are those of the list. The first is separate, as adding to zero costs less.
    unsafe {
        let (mut step, end) = (first.add(2 - step_count % 2), first.add(step_count));
        match step_count % 2 {
            1 => add_steps::<V, _, 1, PREFETCH>(&mut sum, block, first),
            _ => add_steps::<V, _, 2, PREFETCH>(&mut sum, block, first),
        }
        while step < end {
            add_steps::<V, _, 2, PREFETCH>(&mut sum, block, step);
            step = step.add(2);
        }
    }
    sum
}

/// Adds the lines of one or two steps to `sum`, by a carry-save (Harley–Seal) tree.
///
/// # Safety
/// `STEPS` steps from `first` must hold indices of `block`, and `SPARE_STEPS` more must be
/// readable.
#[inline(always)]
unsafe fn add_steps<V: BitVector, const PLANES: usize, const STEPS: usize, const PREFETCH: bool>(
    sum: &mut Sum<V, PLANES>,
    block: &[Line],
    first: *const Step,
) {
    prefetch(first.wrapping_add(LIST_PREFETCH_STEPS));
    // SAFETY: the caller ensures that these steps are readable.
    let read_index = |row: usize| usize::from(unsafe { first.cast::<u16>().add(row).read() });
    for_each_part!(part => {
        macro_rules! load {
            ($row:expr) => {{
                if PREFETCH && $row & (V::PARTS - 1) == part {
                    let ahead = read_index($row + LINE_PREFETCH_STEPS * ROWS_PER_STEP);
                    prefetch(block.as_ptr().wrapping_add(ahead));
                }
                debug_assert!(read_index($row) < block.len());
                // SAFETY: the caller ensures that the index is one of `block`.
                unsafe { block.get_unchecked(read_index($row)) }.parts::<V>()[part]
            }};
        }
        let planes = &mut sum[part];
        macro_rules! add_four {
            ($row:literal) => {{
                let first = V::encode_pair(load!($row), load!($row + 1));
                planes[0].add_two_pairs(first, V::encode_pair(load!($row + 2), load!($row + 3)))
            }};
        }
        let mut carries = add_four!(0);
        if STEPS == 2 {
            let second = add_four!(4);
            carries = planes[1].add_two_pairs(carries, second);
        }
        let mut carry = planes[STEPS].add_pair(carries);
        for plane in &mut planes[STEPS + 1..PLANES - 1] {
            carry = plane.add_bit(carry);
        }
        planes[PLANES - 1] = planes[PLANES - 1].or(carry);
    });
}
