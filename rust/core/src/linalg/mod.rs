//! Arithmetic on the pair matrices, with the same bits for any thread count.

mod centering;
mod matmul;

pub use centering::centre_matrix;
pub use matmul::{Tile, TileCells, multiply_tiles};
