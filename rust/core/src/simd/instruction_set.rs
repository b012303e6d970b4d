//! Choosing an instruction set at run time.

#[cfg(target_arch = "aarch64")]
use pulp::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Simd, WithSimd};

/// An instruction set that this CPU has. Each token is pulp's proof of that.
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Portable,
}

impl InstructionSet {
    /// Fastest first.
    pub fn available() -> impl Iterator<Item = InstructionSet> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(InstructionSet::Avx512),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(InstructionSet::Avx2),
            #[cfg(target_arch = "aarch64")]
            Neon::try_new().map(InstructionSet::Neon),
            Some(InstructionSet::Portable),
        ];
        candidates.into_iter().flatten()
    }

    pub fn best() -> InstructionSet {
        InstructionSet::available().next().unwrap_or(InstructionSet::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon(_) => "neon",
            InstructionSet::Portable => "portable",
        }
    }

    /// Runs `work` compiled for this instruction set. Only what is inlined gains, so mark the
    /// closure and the loops under it `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(simd) => simd.vectorize(work),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(simd) => simd.vectorize(work),
            _ => work(),
        }
    }

    /// Runs an operation that is generic over pulp's vector types.
    #[inline(always)]
    pub fn dispatch<W: WithSimd>(self, operation: W) -> W::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512(simd) => Simd::vectorize(simd, operation),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(simd) => Simd::vectorize(simd, operation),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon(simd) => Simd::vectorize(simd, operation),
            InstructionSet::Portable => Simd::vectorize(pulp::Scalar::new(), operation),
        }
    }
}
