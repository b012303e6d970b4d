//! Instruction-set dispatch, and helpers for the inner loops.

mod half_precision;
mod instruction_set;

pub use half_precision::{convert_from_f16, convert_to_f16};
pub use instruction_set::InstructionSet;
use pulp::Simd;

/// Runs `work` compiled for `simd`. Only what is inlined gains, so mark it `#[inline(always)]`.
/// The bound makes the closure `FnOnce`: pulp would call any other through a shim, not inlined.
#[inline(always)]
pub fn vectorise<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

/// Starts to load the cache line at `_address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Starts to load `length` values from `start`, one cache line at a time.
#[inline(always)]
pub fn prefetch_range<T>(start: *const T, length: usize) {
    let offsets = (0..length * size_of::<T>()).step_by(64);
    offsets.for_each(|offset| prefetch(start.wrapping_byte_add(offset)));
}

/// Calls `write(locate(item))` for each item in order, eight items at a time: first the loads, then
/// each `locate`, then each `write`. Some CPUs make a load wait for the address of each earlier
/// store, which makes the plain loop up to three times slower.
#[inline(always)]
pub fn for_each_grouped<T: Copy, U>(
    items: &[T],
    mut locate: impl FnMut(T) -> U,
    mut write: impl FnMut(U),
) {
    let (groups, rest) = items.as_chunks::<8>();
    for group in groups {
        macro_rules! process {
            ($($item:ident)*) => {
                let [$($item),*] = *group;
                $(let $item = locate($item);)*
                $(write($item);)*
            };
        }
        process!(a b c d e f g h);
    }
    rest.iter().for_each(|&item| write(locate(item)));
}
