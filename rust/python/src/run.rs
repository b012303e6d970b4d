//! Running core work without the GIL, on its own thread pool, while polling for signals.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use entropic_scree_core::{Error, Progress, Result};
use memmap2::MmapOptions;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

/// Called every `POLL_INTERVAL` with the completed fraction of the work.
pub type ProgressCallback = Option<Py<PyAny>>;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The address space that one thread needs for its stack and its small allocations.
const BYTES_PER_THREAD: usize = 4 << 20;

/// glibc reserves this much address space for each thread's heap, and twice that for a moment.
const BYTES_PER_HEAP: usize = if cfg!(target_env = "gnu") { 64 << 20 } else { 0 };

pub fn convert_error(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
    }
}

/// `thread_count`, or fewer if the work takes only about `serial_microseconds` on one thread.
pub fn limit_thread_count(thread_count: usize, serial_microseconds: usize) -> usize {
    /// A few times the cost of starting a thread.
    const MIN_MICROSECONDS_PER_THREAD: usize = 150;
    thread_count.min(serial_microseconds / MIN_MICROSECONDS_PER_THREAD).max(1)
}

fn check_address_space(byte_count: usize) -> std::io::Result<()> {
    MmapOptions::new().len(byte_count).no_reserve_swap().map_anon().map(drop)
}

fn create_pool(mut thread_count: usize) -> PyResult<rayon::ThreadPool> {
    // A thread without a heap maps each small allocation, and aborts if another has left no space.
    let get_byte_count =
        |count: usize| (count + 1).saturating_mul(BYTES_PER_HEAP + BYTES_PER_THREAD);
    while thread_count > 1 && check_address_space(get_byte_count(thread_count)).is_err() {
        thread_count /= 2;
    }
    let convert = |error: &dyn std::error::Error| {
        PyMemoryError::new_err(format!(
            "Cannot start {thread_count} thread(s): {error}. Lower num_cores, or free memory."
        ))
    };
    // The C library aborts if a new thread cannot allocate its thread-local storage.
    check_address_space(BYTES_PER_THREAD).map_err(|error| convert(&error))?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build();
    let pool = pool.map_err(|error| convert(&error))?;
    if thread_count > 1 {
        // Every thread must have that storage before the work can use up the address space.
        pool.broadcast(|_| ());
    }
    Ok(pool)
}

/// The pool lives for one call only: a child forked after a global pool has started would hang.
pub fn run_in_pool<T: Send>(
    py: Python<'_>,
    thread_count: usize,
    report: ProgressCallback,
    work: impl FnOnce(&Progress) -> Result<T> + Send,
) -> PyResult<T> {
    let progress = &Progress::default();
    let poll = |py: Python<'_>| {
        py.check_signals()?;
        let arguments = (progress.completed_fraction(),);
        report.iter().try_for_each(|report| report.call1(py, arguments).map(drop))
    };
    py.detach(|| {
        let (sender, receiver) = channel();
        create_pool(thread_count.max(1))?.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(progress))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result.map_err(convert_error),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(poll).inspect_err(|_| progress.cancel())?;
                    }
                    // The work panicked, and the scope resumes the panic.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(convert_error(Error::Cancelled));
                    }
                }
            }
        })
    })
}

/// The number of CPUs that this process may use, after affinity and container quotas.
#[pyfunction]
pub fn count_available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
