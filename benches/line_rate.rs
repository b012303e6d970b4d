//! Prints how many 64-byte lines a second one core can read from its L2 cache. The kernel reads
//! one for each row that it adds, so this is its limit. `kernel.py` builds and runs this probe.

use std::hint::black_box;
use std::time::Instant;

fn main() {
    const LINES: usize = 4096;
    let words = vec![1u64; 8 * (LINES + 1)];
    let aligned = &words[words.as_ptr().align_offset(64)..][..8 * LINES];
    let measure_rate = |_| {
        let start = Instant::now();
        for _ in 0..200 {
            black_box(black_box(aligned).iter().fold(0, |sum, word| sum ^ word));
        }
        (200 * LINES) as f64 / start.elapsed().as_secs_f64()
    };
    println!("{}", (0..200).map(measure_rate).fold(0.0, f64::max));
}
