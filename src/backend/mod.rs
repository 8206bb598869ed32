//! What a rank needs from a communication stack. Only rank processes run this code.

pub mod payload;
mod sampler;
mod tcp;

use crate::protocol::{
    BackendKind, CommId, DeviceChoice, Fault, Member, Membership, Opened, Received, Sampling, Sent,
};

pub fn load(kind: BackendKind) -> Result<Box<dyn Backend>, Fault> {
    match kind {
        BackendKind::Tcp => Ok(Box::new(tcp::Tcp)),
    }
}

pub trait Backend {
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
    fn broadcast(&mut self, data: &mut [u8], root: Member) -> Result<(), Fault>;

    fn all_reduce_sum(&mut self, values: &mut [i32]) -> Result<(), Fault>;

    fn all_gather(&mut self, own: &[u8], all: &mut [u8]) -> Result<(), Fault>;

    /// In a communicator of two: sends until the other member has its measurement.
    fn send_to_peer(&mut self, sampling: Sampling) -> Result<Sent, Fault>;

    /// In a communicator of two: times and verifies what the other member sends.
    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault>;

    fn destroy(self: Box<Self>) -> Result<(), Fault>;
}
