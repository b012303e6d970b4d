//! Slices of `f16` to and from `f32`. `half` makes a function call for every eight values, which
//! slows a tile product, so whole registers use F16C directly.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

use half::f16;
use half::slice::HalfFloatSliceExt;

/// Defines a function that converts a slice, and panics if the lengths differ.
macro_rules! define_conversion {
    ($name:ident, $from:ty => $to:ty, $intrinsic:expr, $fallback:expr) => {
        pub fn $name(input: &[$from], output: &mut [$to]) {
            /// Returns the number of values that it converted.
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "f16c")]
            fn convert_registers(input: &[$from], output: &mut [$to]) -> usize {
                let input = input.as_chunks::<8>().0;
                for (output, &input) in output.as_chunks_mut::<8>().0.iter_mut().zip(input) {
                    *output = bytemuck::cast($intrinsic(bytemuck::cast(input)));
                }
                8 * input.len()
            }

            assert_eq!(input.len(), output.len(), "input and output must have one length");
            let start = cfg_select! {
                // SAFETY: the function is called only if the CPU has F16C.
                target_arch = "x86_64" => match is_x86_feature_detected!("f16c") {
                    true => unsafe { convert_registers(input, output) },
                    false => 0,
                },
                _ => 0,
            };
            if start < input.len() {
                $fallback(&input[start..], &mut output[start..]);
            }
        }
    };
}

define_conversion!(
    convert_to_f16, f32 => f16,
    _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>,
    |input, output: &mut [f16]| output.convert_from_f32_slice(input)
);
define_conversion!(convert_from_f16, f16 => f32, _mm256_cvtph_ps, <[f16]>::convert_to_f32_slice);
