//! Allocations that return `Error::OutOfMemory` where `Vec` would abort the process. Use them for
//! every buffer whose size grows with the table.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use crate::{Error, Result};

fn create_error<T>(length: usize) -> Error {
    Error::OutOfMemory { bytes: length.saturating_mul(size_of::<T>()) }
}

/// An empty vector with capacity for `length` values.
pub fn allocate_capacity<T>(length: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(length).map_err(|_| create_error::<T>(length))?;
    Ok(vector)
}

/// Grows the capacity, geometrically, for at least `additional` more values.
pub fn reserve<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    vector
        .try_reserve(additional)
        .map_err(|_| create_error::<T>(vector.len().saturating_add(additional)))
}

/// The pages of a large vector are not touched until they are used.
pub fn allocate_zeroed<T: Zeroable>(length: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(length).map_err(|()| create_error::<T>(length))
}

pub fn allocate_filled<T: Clone>(length: usize, value: T) -> Result<Vec<T>> {
    let mut vector = allocate_capacity(length)?;
    vector.resize(length, value);
    Ok(vector)
}

#[inline(always)]
pub fn collect_vec<T>(values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = allocate_capacity(values.len())?;
    vector.extend(values);
    Ok(vector)
}

/// The first `length` values of a reusable buffer, which is replaced if it is shorter.
pub fn borrow_scratch<T: Zeroable>(buffer: &mut Vec<T>, length: usize) -> Result<&mut [T]> {
    if buffer.len() < length {
        *buffer = Vec::new();
        *buffer = allocate_zeroed(length)?;
    }
    Ok(&mut buffer[..length])
}

/// A zeroed, page-aligned buffer, in huge pages where the system has them. Faulting in small
/// pages would take a tenth of the counting time on a tall table.
pub struct PageBuffer<T> {
    map: MmapMut,
    byte_count: usize,
    element: PhantomData<T>,
}

impl<T: Pod> PageBuffer<T> {
    pub fn new(length: usize) -> Result<Self> {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        /// Clearing a huge page costs about as much as faulting in this many bytes of small ones.
        const MIN_HUGE_BYTES: usize = HUGE_PAGE_BYTES / 4;
        let byte_count = length.checked_mul(size_of::<T>()).ok_or(create_error::<T>(length))?;
        let unit = if byte_count > MIN_HUGE_BYTES { HUGE_PAGE_BYTES } else { 1 };
        let map = MmapMut::map_anon(byte_count.max(1).next_multiple_of(unit))
            .map_err(|_| create_error::<T>(length))?;
        #[cfg(target_os = "linux")]
        let _advisory_result = map.advise(memmap2::Advice::HugePage);
        Ok(PageBuffer { map, byte_count, element: PhantomData })
    }
}

impl<T: Pod> Deref for PageBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        cast_slice(&self.map[..self.byte_count])
    }
}

impl<T: Pod> DerefMut for PageBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.map[..self.byte_count])
    }
}
