//! A TCP communicator's memory: the caller's buffers, then the algorithms' own.

use std::ops::{Deref, DerefMut, Range};

use nix::libc;

use crate::protocol::Fault;

const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub struct Memory {
    bytes: Vec<u8>,
    /// The caller's part.
    reserved: usize,
}

impl Memory {
    /// Where terms arrive that are to be reduced in place.
    pub const INBOX: usize = 512 << 10;

    pub fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        let (bytes, mut fresh) = (bytes.next_multiple_of(64), Vec::<u8>::new());
        // With room for the scratch of any large operation, so that it need not move.
        let room = bytes.saturating_add(8 * Self::INBOX);
        fresh.try_reserve_exact(room).map_err(|_| refused(room))?;
        // The kernel copies to and from huge pages faster.
        let skipped = fresh.as_ptr().align_offset(HUGE_PAGE);
        if let Some(length) = room.checked_sub(skipped).filter(|_| bytes >= HUGE_PAGE) {
            let start = fresh.as_mut_ptr().wrapping_add(skipped).cast();
            // SAFETY: the range lies in the allocation, and this advice changes no content.
            unsafe { libc::madvise(start, length, libc::MADV_HUGEPAGE) };
        }
        *self = Self { bytes: fresh, reserved: bytes };
        self.scratch(0).map(drop)
    }

    pub fn check(&self, range: &Range<usize>) -> Result<(), Fault> {
        match range.end <= self.reserved {
            true => Ok(()),
            false => Err(Fault::own("a buffer lies outside the communicator's memory")),
        }
    }

    pub fn inbox(&self) -> usize {
        self.reserved
    }

    /// Apart from the inbox. Each call gives the same place.
    pub fn scratch(&mut self, bytes: usize) -> Result<Range<usize>, Fault> {
        let start = self.reserved + Self::INBOX;
        let missing = (start + bytes).saturating_sub(self.bytes.len());
        self.bytes.try_reserve_exact(missing).map_err(|_| refused(missing))?;
        // Touching a fresh page is slow, and there can be gigabytes of them.
        for at in (0..missing).step_by(ZEROES.len()) {
            self.bytes.extend_from_slice(&ZEROES[..ZEROES.len().min(missing - at)]);
            crate::backend::pulse::beat();
        }
        Ok(start..start + bytes)
    }
}

static ZEROES: [u8; 4096] = [0; _];

fn refused(bytes: usize) -> Fault {
    Fault::own(format!("cannot allocate {bytes} bytes"))
}

impl Deref for Memory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Memory {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}
