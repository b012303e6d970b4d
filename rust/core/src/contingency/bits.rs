//! The bitwise vector operations that the kernel needs, for each instruction set.
//!
//! The implementations are private to `contingency`, where only `with_vector_type!` names one,
//! after matching the `InstructionSet` token that proves the CPU has its instructions. That is the
//! invariant that makes each intrinsic here sound.

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};

pub const LINE_BITS: usize = 512;

/// 512 bits in memory: one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u64; 8]);

impl Line {
    pub const ZERO: Line = Line([0; 8]);

    #[inline(always)]
    pub fn parts<V: BitVector>(&self) -> &[V] {
        cast_slice(std::slice::from_ref(self))
    }

    /// Volatile, because the compiler would make a short loop of these into a call to `memset`.
    #[inline(always)]
    pub fn clear<V: BitVector>(&mut self) {
        for part in self.parts_mut::<V>() {
            // SAFETY: `part` is a valid reference.
            unsafe { std::ptr::write_volatile(part, V::zeroed()) };
        }
    }

    #[inline(always)]
    pub fn parts_mut<V: BitVector>(&mut self) -> &mut [V] {
        cast_slice_mut(std::slice::from_mut(self))
    }
}

/// Evaluates `$body`, compiled for the instruction set, with `$vector` as its `BitVector` type.
macro_rules! with_vector_type {
    ($instruction_set:expr, $vector:ident => $body:expr) => {{
        macro_rules! run {
            ($type:ty) => {{
                type $vector = $type;
                $instruction_set.vectorise(
                    #[inline(always)]
                    || $body,
                )
            }};
        }
        match $instruction_set {
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx512(_) => run!(std::arch::x86_64::__m512i),
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx2(_) => run!(std::arch::x86_64::__m256i),
            #[cfg(target_arch = "aarch64")]
            $crate::InstructionSet::Neon(_) => run!(std::arch::aarch64::uint64x2_t),
            $crate::InstructionSet::Portable => run!([u64; 2]),
        }
    }};
}
pub(super) use with_vector_type;

/// The most registers that a line takes.
pub const MAX_PARTS: usize = 4;

/// Evaluates `$body` for each part of a line. A loop would keep arrays of parts in memory.
macro_rules! for_each_part {
    ($part:ident => $body:expr) => {
        for_each_part!($part => $body, 0 1 2 3)
    };
    ($part:ident => $body:expr, $($index:literal)*) => {{$(
        if $index < V::PARTS {
            let $part: usize = $index;
            $body;
        }
    )*}};
}
pub(super) use for_each_part;

/// One register of bits. Shifts and subtraction act on each 64-bit word.
pub trait BitVector: Pod {
    /// The number of registers in a line.
    const PARTS: usize = size_of::<Line>() / size_of::<Self>();

    fn and(self, other: Self) -> Self;
    /// `!self & other`.
    fn not_and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn shift_left(self, distance: u32) -> Self;
    fn shift_right(self, distance: u32) -> Self;
    /// Sets each byte to all ones where the operands' bytes are equal, and to 0 elsewhere.
    fn compare_bytes(self, other: Self) -> Self;
    /// Within each 16 bytes, alternates the operands' first eight bytes, or their last eight.
    fn interleave_low(self, other: Self) -> Self;
    fn interleave_high(self, other: Self) -> Self;

    #[inline(always)]
    fn is_zero(self) -> bool {
        cast_slice::<Self, u64>(&[self]).iter().fold(0, |any, word| any | word) == 0
    }

    /// Bit i says whether `bytes[i] == value`.
    #[inline(always)]
    fn match_bytes(bytes: &[u8; 64], value: u8) -> u64 {
        // The multiplication gathers the low bit of each byte in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let words: [[u8; 8]; 8] = cast(bytes.map(|byte| u8::from(byte == value)));
        u64::from_le_bytes(
            words.map(|word| (u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56) as u8),
        )
    }

    /// Two addends, encoded as (a, a ^ b). Two full adders on that encoding take eight operations
    /// instead of ten (Demenkov, Kojevnikov, Kulikov and Yaroslavtsev, 2010).
    #[inline(always)]
    fn encode_pair(a: Self, b: Self) -> [Self; 2] {
        [a, a.xor(b)]
    }

    /// Adds an encoded pair to this plane, and returns the carry.
    #[inline(always)]
    fn add_pair(&mut self, [a, differs]: [Self; 2]) -> Self {
        let carry_differs = differs.or(a.xor(*self));
        *self = self.xor(differs);
        carry_differs.xor(*self)
    }

    /// Adds two encoded pairs to this plane, and returns the two carries as an encoded pair.
    #[inline(always)]
    fn add_two_pairs(&mut self, first: [Self; 2], second: [Self; 2]) -> [Self; 2] {
        let sum = self.xor(first[1]);
        // Each carry, as its difference from `sum`.
        let first_carry = first[1].or(first[0].xor(*self));
        let second_carry = second[1].not_and(second[0].xor(sum));
        *self = sum.xor(second[1]);
        [first_carry.xor(sum), first_carry.xor(second_carry)]
    }

    /// Adds one bit to this plane, and returns the carry.
    #[inline(always)]
    fn add_bit(&mut self, bit: Self) -> Self {
        let carry = self.and(bit);
        *self = self.xor(bit);
        carry
    }
}

macro_rules! implement_operations {
    ($($name:ident($type:ty) = $operation:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        fn $name(self, argument: $type) -> Self {
            // SAFETY: `with_vector_type!` has checked that the CPU has this type's instructions.
            unsafe { $operation(self, argument) }
        }
    )*};
}

impl BitVector for [u64; 2] {
    implement_operations! {
        and(Self) = |a: Self, b: Self| [a[0] & b[0], a[1] & b[1]];
        not_and(Self) = |a: Self, b: Self| [!a[0] & b[0], !a[1] & b[1]];
        or(Self) = |a: Self, b: Self| [a[0] | b[0], a[1] | b[1]];
        xor(Self) = |a: Self, b: Self| [a[0] ^ b[0], a[1] ^ b[1]];
        shift_left(u32) = |a: Self, distance| [a[0] << distance, a[1] << distance];
        shift_right(u32) = |a: Self, distance| [a[0] >> distance, a[1] >> distance];
        subtract(Self) = |a: Self, b: Self| [a[0].wrapping_sub(b[0]), a[1].wrapping_sub(b[1])];
        compare_bytes(Self) = |a, b| map_bytes(a, b, |a, b, i| if a[i] == b[i] { 255 } else { 0 });
        interleave_low(Self) = |a, b| map_bytes(a, b, |a, b, i| [a, b][i % 2][i / 2]);
        interleave_high(Self) = |a, b| map_bytes(a, b, |a, b, i| [a, b][i % 2][i / 2 + 8]);
    }
}

#[inline(always)]
fn map_bytes(
    a: [u64; 2],
    b: [u64; 2],
    get_byte: impl Fn([u8; 16], [u8; 16], usize) -> u8,
) -> [u64; 2] {
    cast::<[u8; 16], _>(std::array::from_fn(|index| get_byte(cast(a), cast(b), index)))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    impl super::BitVector for __m256i {
        implement_operations! {
            and(Self) = _mm256_and_si256;
            not_and(Self) = _mm256_andnot_si256;
            or(Self) = _mm256_or_si256;
            xor(Self) = _mm256_xor_si256;
            subtract(Self) = _mm256_sub_epi64;
            compare_bytes(Self) = _mm256_cmpeq_epi8;
            interleave_low(Self) = _mm256_unpacklo_epi8;
            interleave_high(Self) = _mm256_unpackhi_epi8;
            shift_left(u32) = |a, distance| _mm256_sll_epi64(a, cast([distance, 0, 0, 0]));
            shift_right(u32) = |a, distance| _mm256_srl_epi64(a, cast([distance, 0, 0, 0]));
        }

        #[inline(always)]
        fn match_bytes(bytes: &[u8; 64], value: u8) -> u64 {
            let ([low, high], value): ([Self; 2], Self) = (cast(*bytes), cast([value; 32]));
            // SAFETY: `with_vector_type!` has checked that the CPU has AVX2.
            cast(unsafe {
                [
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, value)),
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, value)),
                ]
            })
        }
    }

    /// A full adder is two instructions here, so pairs are not encoded.
    impl super::BitVector for __m512i {
        implement_operations! {
            and(Self) = _mm512_and_si512;
            not_and(Self) = _mm512_andnot_si512;
            or(Self) = _mm512_or_si512;
            xor(Self) = _mm512_xor_si512;
            subtract(Self) = _mm512_sub_epi64;
            compare_bytes(Self) = |a, b| _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(a, b));
            interleave_low(Self) = _mm512_unpacklo_epi8;
            interleave_high(Self) = _mm512_unpackhi_epi8;
            shift_left(u32) = |a, distance| _mm512_sll_epi64(a, cast([distance, 0, 0, 0]));
            shift_right(u32) = |a, distance| _mm512_srl_epi64(a, cast([distance, 0, 0, 0]));
        }

        #[inline(always)]
        fn match_bytes(bytes: &[u8; 64], value: u8) -> u64 {
            // SAFETY: `with_vector_type!` has checked that the CPU has AVX-512BW.
            unsafe { _mm512_cmpeq_epi8_mask(cast(*bytes), cast([value; 64])) }
        }

        #[inline(always)]
        fn encode_pair(a: Self, b: Self) -> [Self; 2] {
            [a, b]
        }

        #[inline(always)]
        fn add_pair(&mut self, [a, b]: [Self; 2]) -> Self {
            const PARITY: i32 = 0x96;
            /// The carry from a, b and the sum bit: a where a == b, and otherwise not the sum.
            const CARRY: i32 = 0xD4;
            // SAFETY: `with_vector_type!` has checked that the CPU has AVX-512F.
            unsafe {
                *self = _mm512_ternarylogic_epi64::<PARITY>(*self, a, b);
                _mm512_ternarylogic_epi64::<CARRY>(a, b, *self)
            }
        }

        #[inline(always)]
        fn add_two_pairs(&mut self, first: [Self; 2], second: [Self; 2]) -> [Self; 2] {
            [self.add_pair(first), self.add_pair(second)]
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use bytemuck::cast;

    impl super::BitVector for uint64x2_t {
        implement_operations! {
            and(Self) = vandq_u64;
            not_and(Self) = |a, b| vbicq_u64(b, a);
            or(Self) = vorrq_u64;
            xor(Self) = veorq_u64;
            subtract(Self) = vsubq_u64;
            compare_bytes(Self) = |a, b| cast(vceqq_u8(cast(a), cast(b)));
            interleave_low(Self) = |a, b| cast(vzip1q_u8(cast(a), cast(b)));
            interleave_high(Self) = |a, b| cast(vzip2q_u8(cast(a), cast(b)));
            shift_left(u32) = |a, distance| vshlq_u64(a, vdupq_n_s64(i64::from(distance)));
            shift_right(u32) = |a, distance| vshlq_u64(a, vdupq_n_s64(-i64::from(distance)));
        }
    }
}

/// Transposes each 8 × 8 matrix of bits that lies across the lines.
#[inline(always)]
pub fn transpose_bits<V: BitVector>(lines: &[Line; 8]) -> [Line; 8] {
    let mut output = [Line::ZERO; 8];
    for part in 0..V::PARTS {
        let mut vectors = [V::zeroed(); 8];
        for (vector, line) in vectors.iter_mut().zip(lines) {
            *vector = line.parts()[part];
        }
        macro_rules! swap {
            ($distance:literal: $($first:literal)*) => {$(
                let low_cells: V = Line([u64::MAX / ((1 << $distance) + 1); 8]).parts()[0];
                let (a, b) = (vectors[$first], vectors[$first + $distance]);
                let difference = a.shift_right($distance).xor(b).and(low_cells);
                vectors[$first] = a.xor(difference.shift_left($distance));
                vectors[$first + $distance] = b.xor(difference);
            )*};
        }
        swap!(4: 0 1 2 3);
        swap!(2: 0 1 4 5);
        swap!(1: 0 2 4 6);
        for (vector, line) in vectors.into_iter().zip(&mut output) {
            line.parts_mut()[part] = vector;
        }
    }
    output
}

/// Transposes each 16 × 16 matrix of bytes that lies across the vectors.
#[inline(always)]
pub fn transpose_bytes<V: BitVector>(mut vectors: [V; 16]) -> [V; 16] {
    // Each round of interleaving rotates the bits of a byte's (row, column) index by one. Two
    // rounds at a time keep four vectors in registers.
    for _ in 0..2 {
        let input = vectors;
        for (index, output) in vectors.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let [a, b, c, d] =
                [input[index], input[index + 4], input[index + 8], input[index + 12]];
            let (a, b, c, d) = (
                a.interleave_low(c),
                a.interleave_high(c),
                b.interleave_low(d),
                b.interleave_high(d),
            );
            *output = [
                a.interleave_low(c),
                a.interleave_high(c),
                b.interleave_low(d),
                b.interleave_high(d),
            ];
        }
    }
    vectors
}
