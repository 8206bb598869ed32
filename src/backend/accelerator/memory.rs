//! Device memory.

use std::ffi::c_void;

use super::Runtime;
use crate::protocol::Fault;

/// In a device's address space. The host never dereferences it.
pub type Address = *mut c_void;

/// Bytes of a live allocation.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    runtime: &'a dyn Runtime,
    address: Address,
    bytes: usize,
}

/// Kept until it is freed. After a fault it never is, for the reason that [`with_buffer`] gives.
pub struct Allocation {
    address: Address,
    bytes: usize,
}

impl Allocation {
    pub fn new(runtime: &dyn Runtime, bytes: usize) -> Result<Self, Fault> {
        Ok(Self { address: runtime.allocate(bytes.max(1))?, bytes })
    }

    pub fn span<'a>(&'a self, runtime: &'a dyn Runtime) -> Span<'a> {
        Span { runtime, address: self.address, bytes: self.bytes }
    }

    pub fn free(self, runtime: &dyn Runtime) -> Result<(), Fault> {
        runtime.free(self.address)
    }
}

impl Span<'_> {
    pub fn address(self) -> Address {
        self.address
    }

    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// Cut short where it would pass the end.
    pub fn part(self, offset: usize, bytes: usize) -> Self {
        let offset = offset.min(self.bytes);
        let address = self.address.wrapping_byte_add(offset);
        Self { address, bytes: bytes.min(self.bytes - offset), ..self }
    }

    /// Copies as much of `data` as fits.
    pub fn write(self, data: &[u8]) -> Result<(), Fault> {
        self.runtime.upload(self.address, &data[..data.len().min(self.bytes)])
    }

    /// Copies as much as fits in `data`.
    pub fn read(self, data: &mut [u8]) -> Result<(), Fault> {
        let bytes = data.len().min(self.bytes);
        self.runtime.download(self.address, &mut data[..bytes])
    }
}

/// `work` must leave the stream idle if it succeeds. After a fault the memory is never freed: the
/// stream may still use it, and freeing would wait for that.
pub fn with_buffer<T>(
    runtime: &dyn Runtime,
    bytes: usize,
    work: impl FnOnce(Span) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let buffer = Allocation::new(runtime, bytes)?;
    let result = work(buffer.span(runtime))?;
    buffer.free(runtime).map(|()| result)
}
