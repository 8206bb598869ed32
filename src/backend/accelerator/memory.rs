//! Device memory, lent for the length of a closure.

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

/// Rounds an offset up to where both vendors' copy engines like a buffer to start.
pub fn aligned(offset: usize) -> usize {
    offset.next_multiple_of(512)
}

/// `work` must leave the stream idle if it succeeds. After a fault the memory is never freed: the
/// stream may still use it, and freeing would wait for that.
pub fn with_buffer<T>(
    runtime: &dyn Runtime,
    bytes: usize,
    work: impl FnOnce(Span) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let address = runtime.allocate(bytes.max(1))?;
    let result = work(Span { runtime, address, bytes })?;
    runtime.free(address).map(|()| result)
}
