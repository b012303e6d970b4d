//! The ways in which a computation can fail.

use std::fmt;

/// After either error, the output of the computation is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// `Progress::cancel` was called.
    Cancelled,
    /// An allocation of `bytes` failed.
    OutOfMemory { bytes: usize },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Cancelled => write!(formatter, "The computation was cancelled."),
            Error::OutOfMemory { bytes } => write!(formatter, "Cannot allocate {bytes} bytes."),
        }
    }
}

impl std::error::Error for Error {}
