//! What a rank needs from a communication stack. Only rank processes run this code.

mod accelerator;
mod collective;
mod ffi;
pub mod hccl;
pub mod host;
pub mod mpi;
pub mod nccl;
mod numbers;
pub mod payload;
pub mod pulse;
mod sampler;
mod tcp;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::protocol::{
    BackendKind, CommId, DeviceChoice, Fault, Inventory, Library, Membership, Opened, Received,
    Sampling, Sent,
};
pub use crate::protocol::{Collective, Element};
pub use accelerator::log::read as read_log;
pub use collective::{Call, Outcome};

/// `library` is the file or folder that the user named, if any.
pub fn load(kind: BackendKind, library: Option<&Path>) -> Result<Box<dyn Backend>, Fault> {
    match kind {
        BackendKind::Tcp => Ok(Box::new(tcp::Tcp)),
        BackendKind::Nccl => nccl::load(library),
        BackendKind::Hccl => hccl::load(library),
    }
}

/// What a rank must start with for its library to log into `scratch`, where the rank reads it.
pub fn log_variables(backend: BackendKind, scratch: &Path) -> Vec<(String, OsString)> {
    let variables = match backend {
        BackendKind::Tcp => Vec::new(),
        BackendKind::Nccl => nccl::log_variables(scratch),
        BackendKind::Hccl => hccl::log_variables(scratch),
    };
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub trait Backend {
    fn library(&self) -> Option<Library>;

    /// Opens no device, so that it cannot disturb a running job.
    fn discover(&mut self) -> Result<Inventory, Fault>;

    /// An id made with no device open, which shows the address that the library chooses.
    fn create_id(&mut self) -> Result<CommId, Fault> {
        Err(Fault::own("this backend needs an open device to make an id"))
    }

    /// The device and its communicators belong to the calling thread.
    fn open(&mut self, device: DeviceChoice) -> Result<Box<dyn Device>, Fault>;
}

pub trait Device {
    fn describe(&self) -> Opened;

    /// An id serves one communicator, and the rank that made it must join.
    fn create_id(&mut self) -> Result<CommId, Fault>;

    fn join(&mut self, membership: &Membership) -> Result<Box<dyn Communicator>, Fault>;
}

/// Calls may block for ever, as the vendors' do. The controller has the deadline.
pub trait Communicator {
    /// Whether a device runs the operations later, rather than this thread at once.
    fn is_queued(&self) -> bool;

    /// The bytes that it could reserve on its device. `None` if its memory is the host's.
    fn free_memory(&mut self) -> Result<Option<usize>, Fault>;

    /// Replaces the memory that its operations work on, which is the device's where there is one.
    fn reserve(&mut self, bytes: usize) -> Result<(), Fault>;

    /// Only while nothing is queued, as for `read` and `reserve`.
    fn write(&mut self, at: usize, data: &[u8]) -> Result<(), Fault>;

    fn read(&mut self, at: usize, data: &mut [u8]) -> Result<(), Fault>;

    /// Whatever the output holds beforehand stays wherever the operation fails to write.
    fn enqueue(&mut self, call: &Call) -> Result<Outcome, Fault>;

    /// Waits for all that is queued, which a fault calls `what`.
    fn finish(&mut self, what: &str) -> Result<(), Fault>;

    /// Queues a reading of the device's clock. Marks are made in order, from 0.
    fn mark(&mut self, index: usize) -> Result<(), Fault>;

    /// From a mark to the next, once all has finished.
    fn lap(&mut self, index: usize) -> Result<Duration, Fault>;

    /// Replaces the membership's.
    fn set_patience(&mut self, patience: Duration);

    /// In a communicator of two: sends until the other member has its measurement.
    fn send_to_peer(&mut self, sampling: Sampling) -> Result<Sent, Fault>;

    /// In a communicator of two: times and verifies what the other member sends.
    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault>;

    /// In a communicator of two: the size of the largest packet that reaches the other member,
    /// and of the largest that the interface would send.
    fn find_largest_packet(&mut self) -> Result<(usize, usize), Fault> {
        Err(Fault::own("this backend does not see packets"))
    }

    fn destroy(self: Box<Self>) -> Result<(), Fault>;
}
