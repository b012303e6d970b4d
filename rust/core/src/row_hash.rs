//! A hash of each row of a table of codes.

use rayon::prelude::*;

use crate::memory::allocate_zeroed;
use crate::{Code, Column, Progress, Result, with_codes};

/// The hashes of this many rows stay in the L1 cache.
const ROWS_PER_TASK: usize = 2048;

/// Rows that have the same codes in `columns` get the same hash, and others almost surely do not.
pub fn hash_rows(columns: &[&Column], row_count: usize, progress: &Progress) -> Result<Vec<u64>> {
    /// 2⁶⁴ over the golden ratio. It is odd, so each step is a bijection of the hash.
    const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    let mut hashes = allocate_zeroed::<u64>(row_count)?;
    hashes.par_chunks_mut(ROWS_PER_TASK).enumerate().try_for_each(|(index, hashes)| {
        for column in columns {
            progress.check()?;
            with_codes!(column.codes(), codes => {
                for (hash, code) in hashes.iter_mut().zip(&codes[index * ROWS_PER_TASK..]) {
                    *hash = (hash.rotate_left(27) ^ code.index() as u64).wrapping_mul(MULTIPLIER);
                }
            });
        }
        Ok(())
    })?;
    Ok(hashes)
}
