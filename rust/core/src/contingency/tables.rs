//! One column's contingency tables against a whole panel, reduced to sums of n ln n.
//!
//! A *slice* is the counts of one state of the column x: for each state of the panel, a row with
//! one count for each of its columns. The counts of the modes follow from the margins.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::bits::{BitVector, LINE_BITS, Line};
use super::counter::{Count, read_counts};
use super::dense::DenseColumn;
use super::entropy::{MAX_RADIX, NLogNTable};
use super::panel::Panel;
use super::sink::PairBatch;

/// The number of slices that are reduced together. They stay in the L1 cache.
const MAX_SLICES: usize = 8;

#[repr(align(64))]
struct Aligned<T>(T);

/// Slices that are not yet reduced, one after another.
struct SliceBuffer<'a, C> {
    /// The slices, and then a row of the modes for each. The rest is for overruns.
    counts: Aligned<[C; 2 * LINE_BITS * (MAX_SLICES + 1)]>,
    /// The number of rows in each slice's state of x.
    row_counts: [u32; MAX_SLICES],
    length: usize,
    panel: &'a Panel<'a>,
    table: &'a NLogNTable,
}

/// For each column of a panel, sums over some slices.
struct Totals {
    /// Σ n ln n over the cells.
    cells: [i64; LINE_BITS],
    /// Σ n ln n over the slices' totals. Only a panel with missing values needs it.
    margins: [i64; LINE_BITS],
}

pub struct TableReducer<'a, C> {
    slices: SliceBuffer<'a, C>,
    /// The number of rows of each slot.
    slot_counts: Aligned<[C; LINE_BITS]>,
    /// `slot_counts`, less the counts that were read so far.
    remainder: Aligned<[C; LINE_BITS]>,
    totals: Totals,
    /// The panel's Σ n ln n over its margins, on the rows where x is observed.
    observed_totals: Totals,
    /// The same on all rows, and the number of observed rows of each column.
    panel_margin_sums: [i64; LINE_BITS],
    panel_row_counts: [u32; LINE_BITS],
    row_counts: [u32; LINE_BITS],
}

impl<'a, C: Count> TableReducer<'a, C> {
    #[inline(always)]
    pub fn new(panel: &'a Panel<'a>, table: &'a NLogNTable) -> Self {
        let mut slot_counts = Aligned([C::zero(); _]);
        panel
            .for_each_slot(|slot, _, counted| slot_counts.0[slot] = C::truncate(counted.row_count));
        let (mut panel_margin_sums, mut panel_row_counts) = ([0; _], [0; _]);
        for (index, column) in panel.columns.iter().enumerate() {
            panel_margin_sums[index] = column.margin_sum;
            panel_row_counts[index] = column.codes.len() as u32 - column.missing_count;
        }
        let counts = Aligned([C::zero(); _]);
        TableReducer {
            slices: SliceBuffer { counts, row_counts: [0; _], length: 0, panel, table },
            slot_counts,
            remainder: Aligned([C::zero(); _]),
            totals: Totals { cells: [0; _], margins: [0; _] },
            observed_totals: Totals { cells: [0; _], margins: [0; _] },
            panel_margin_sums,
            panel_row_counts,
            row_counts: [0; _],
        }
    }

    /// The pairs of `x` with the panel's first `partners.len()` columns.
    ///
    /// # Safety
    /// `planes` must start with the counters of x's counted codes against the panel, over all rows,
    /// and the table must store a value for the row count of each state of the panel.
    #[inline(always)]
    pub unsafe fn reduce<'b, V: BitVector>(
        &'b mut self,
        x: &DenseColumn,
        planes: &[Line],
        planes_per_counter: usize,
        partners: &'b [usize],
    ) -> PairBatch<'b> {
        let TableReducer { slices, remainder: Aligned(remainder), totals, .. } = self;
        let (panel, partner_count) = (slices.panel, partners.len());
        let observed_count = x.codes.len() as u32 - x.missing_count;
        let get_counter =
            |index: usize| &planes[index * planes_per_counter..][..planes_per_counter];
        *remainder = self.slot_counts.0;
        let (mut y_margin_sums, mut row_counts) = (&self.panel_margin_sums, &self.panel_row_counts);
        if x.missing_count > 0 {
            let counts = slices.push(observed_count);
            read_counts::<V, C>(get_counter(x.counted.len() - 1), counts);
            subtract_slices::<V, C>(remainder, counts, 0, 1);
            *counts = *remainder;
            self.row_counts[..partner_count].fill(observed_count);
            if panel.has_missing {
                let missing_counts = &remainder[panel.depth * panel.columns.len()..];
                for (count, &missing) in
                    self.row_counts[..partner_count].iter_mut().zip(missing_counts)
                {
                    *count -= missing.into();
                }
            }
            self.observed_totals.cells[..partner_count].fill(0);
            self.observed_totals.margins[..partner_count].fill(0);
            // SAFETY: the slice counts the rows where x is observed.
            unsafe { slices.drain::<V>(&mut self.observed_totals, partner_count) };
            (y_margin_sums, row_counts) = (&self.observed_totals.cells, &self.row_counts);
        }

        totals.cells[..partner_count].fill(0);
        let x_margin_sum = if panel.has_missing { 0 } else { x.margin_sum };
        totals.margins[..partner_count].fill(x_margin_sum);
        let observed = x.observed();
        for first in (0..=observed.len()).step_by(MAX_SLICES) {
            for (state, counted) in observed.iter().enumerate().skip(first).take(MAX_SLICES) {
                read_counts::<V, C>(get_counter(state), slices.push(counted.row_count));
            }
            subtract_slices::<V, C>(remainder, &slices.counts.0, panel.slot_count(), slices.length);
            if slices.length < MAX_SLICES {
                *slices.push(x.mode_count) = *remainder;
            }
            // SAFETY: each slice counts the rows of one state of x.
            unsafe { slices.drain::<V>(totals, partner_count) };
        }
        PairBatch {
            column: x.index,
            partners,
            cell_sums: &totals.cells[..partner_count],
            column_margin_sums: &totals.margins[..partner_count],
            partner_margin_sums: &y_margin_sums[..partner_count],
            row_counts: &row_counts[..partner_count],
            is_complete: x.missing_count == 0 && !panel.has_missing,
        }
    }
}

impl<C: Count> SliceBuffer<'_, C> {
    /// Appends a slice for a state with `row_count` rows, and returns its slots to be filled.
    #[inline(always)]
    fn push(&mut self, row_count: u32) -> &mut [C; LINE_BITS] {
        let start = self.length * self.panel.slot_count();
        self.row_counts[self.length] = row_count;
        self.length += 1;
        self.counts.0[start..].first_chunk_mut().expect("capacity for MAX_SLICES")
    }

    /// Adds the slices to the totals of the first `column_count` columns, and removes them.
    ///
    /// # Safety
    /// Each slice must hold the slots' counts over some set of rows, and that set's size. The table
    /// must store a value for the row count of each state of the panel.
    #[inline(always)]
    unsafe fn drain<V: BitVector>(&mut self, totals: &mut Totals, column_count: usize) {
        let (width, margins) = (self.panel.columns.len(), &mut totals.margins[..column_count]);
        match width.div_ceil(size_of::<V>() / size_of::<C>()) {
            1 => self.count_modes::<V, 1>(margins),
            2 => self.count_modes::<V, 2>(margins),
            _ => self.count_modes::<V, 4>(margins),
        }
        let mut row_count = std::mem::take(&mut self.length) * (self.panel.depth + 1);
        let (counts, mut values) = (&mut self.counts.0, self.table.values());

        // The look-ups cost the most, so small counts share them, as the digits of one index.
        let counts = &mut counts[..row_count * width];
        let mut max_count = C::max_value();
        if self.row_counts[0] < MAX_RADIX * (self.panel.depth as u32 + 1) {
            max_count = counts.iter().fold(C::zero(), |max, &count| max.max(count));
        }
        if let Some(packed) = self.table.find_packed(max_count.into()) {
            (row_count, values) = (row_count.div_ceil(packed.digit_count), &packed.values);
            let (indices, mut remaining) = counts.split_at_mut(row_count * width);
            let (radix, mut weight) = (C::truncate(packed.radix), C::one());
            while !remaining.is_empty() {
                let digits;
                (digits, remaining) = remaining.split_at_mut(remaining.len().min(indices.len()));
                weight = weight * radix;
                for (index, &digit) in indices.iter_mut().zip(&*digits) {
                    *index = *index + weight * digit;
                }
            }
        }

        let (counts, sums) = (&counts[..row_count * width], &mut totals.cells[..column_count]);
        // SAFETY: each count is at most the row count of a state of the panel, or has at most
        // `digit_count` digits if `values` are packed. `column_count` is at most `width`.
        unsafe {
            let start = add_look_ups::<C, 8>(counts, width, values, sums, 0);
            macro_rules! add_rest {
                ($($count:literal)*) => {match column_count - start {
                    $($count => add_look_ups::<C, $count>(counts, width, values, sums, start),)*
                    _ => start,
                }};
            }
            add_rest!(1 2 3 4 5 6 7);
        }
    }

    /// Appends each slice's row of the modes, or puts it in place of its row of missing values.
    #[inline(always)]
    fn count_modes<V: BitVector, const VECTORS: usize>(&mut self, margins: &mut [i64]) {
        let Panel { columns, depth, has_missing, .. } = *self.panel;
        let (width, size) = (columns.len(), self.panel.slot_count());
        for (index, &row_count) in self.row_counts[..self.length].iter().enumerate() {
            let (slice, output) = (index * size, self.length * size + index * width);
            let totals = [load_vector::<V, C>(&[C::truncate(row_count); 32]); VECTORS];
            let mut first = 0;
            while first < width {
                let rows = &self.counts.0[slice + first..];
                let modes = subtract_rows(totals, rows, width, depth + usize::from(has_missing));
                // Lanes past the last column belong to the next row, which is written later.
                first += store_vectors(modes, &mut self.counts.0[output + first..]);
            }
            if has_missing {
                let missing = slice + depth * width;
                for (sum, &count) in margins.iter_mut().zip(&self.counts.0[missing..]) {
                    *sum += self.table.get(row_count - count.into());
                }
                self.counts.0.copy_within(output..output + width, missing);
            }
        }
    }
}

/// Subtracts `slice_count` slices, which are `stride` apart. Slots past `stride` become
/// meaningless.
#[inline(always)]
fn subtract_slices<V: BitVector, C: Count>(
    remainder: &mut [C; LINE_BITS],
    slices: &[C],
    stride: usize,
    slice_count: usize,
) {
    let length = size_of::<[V; 8]>() / size_of::<C>();
    for (index, chunk) in remainder.chunks_exact_mut(length).enumerate() {
        let totals: [V; 8] = pod_read_unaligned(cast_slice(chunk));
        store_vectors(subtract_rows(totals, &slices[index * length..], stride, slice_count), chunk);
    }
}

/// Subtracts the start of `row_count` rows, which are `stride` apart, from `totals`. Counts are
/// subtracted as 64-bit words: a result that is in use is never negative, so it borrows from none.
#[inline(always)]
fn subtract_rows<V: BitVector, C: Count, const VECTORS: usize>(
    mut totals: [V; VECTORS],
    rows: &[C],
    stride: usize,
    row_count: usize,
) -> [V; VECTORS] {
    let length = size_of_val(&totals) / size_of::<C>();
    assert!(row_count.saturating_sub(1) * stride + length <= rows.len(), "rows are too short");
    let mut row = rows.as_ptr();
    for _ in 0..row_count {
        for (index, total) in totals.iter_mut().enumerate() {
            // SAFETY: the assertion covers these vectors of each row.
            *total = total.subtract(unsafe { row.cast::<V>().add(index).read_unaligned() });
        }
        row = row.wrapping_add(stride);
    }
    totals
}

/// The vector at the start of `values`.
#[inline(always)]
fn load_vector<V: BitVector, T: Pod>(values: &[T]) -> V {
    pod_read_unaligned(&cast_slice(values)[..size_of::<V>()])
}

/// Writes the vectors at the start of `output`, and returns their number of counts.
#[inline(always)]
fn store_vectors<V: BitVector, C: Count, const VECTORS: usize>(
    vectors: [V; VECTORS],
    output: &mut [C],
) -> usize {
    let counts: &[C] = cast_slice(&vectors);
    output[..counts.len()].copy_from_slice(counts);
    counts.len()
}

/// From column `start`, in whole groups, adds `values[count]` for each count in a column of the
/// row-major `counts` to its sum. Returns the first column that is left.
///
/// # Safety
/// Each count must be an index of `values`. `counts` must be whole rows of `width >= sums.len()`.
#[inline(always)]
unsafe fn add_look_ups<C: Count, const GROUP: usize>(
    counts: &[C],
    width: usize,
    values: &[i64],
    sums: &mut [i64],
    mut start: usize,
) -> usize {
    let end = counts.as_ptr_range().end;
    for group in sums[start..].as_chunks_mut::<GROUP>().0 {
        let mut sums = [0i64; GROUP];
        let mut row = counts.as_ptr().wrapping_add(start);
        while row < end {
            for (offset, sum) in sums.iter_mut().enumerate() {
                debug_assert!(row.wrapping_add(offset) < end);
                // SAFETY: the group's columns are below `width`, so they lie within this row.
                let index: u32 = unsafe { row.add(offset).read() }.into();
                debug_assert!((index as usize) < values.len());
                // SAFETY: each count is an index of `values`. The read is volatile only to keep
                // the compiler from emitting gathers, which are slower.
                *sum = sum
                    .wrapping_add(unsafe { values.as_ptr().add(index as usize).read_volatile() });
            }
            row = row.wrapping_add(width);
        }
        for (total, sum) in group.iter_mut().zip(sums) {
            // SAFETY: `total` is a valid reference. The volatile write keeps `sums` out of vectors.
            unsafe { std::ptr::write_volatile(total, total.wrapping_add(sum)) };
        }
        start += GROUP;
    }
    start
}
