//! A communicator over TCP. Its operations have ended by the time that they are queued.

use std::time::{Duration, Instant};

use super::endpoint::Wire;
use super::listener::Purpose;
use super::memory::Memory;
use super::peers::Peers;
use super::relay::Relay;
use super::{algorithms, packets, stream};
use crate::backend::{Call, Communicator, Outcome};
use crate::protocol::{Fault, Received, Sampling, Sent};

/// Small packets, so that even a slow link carries enough of them to count its losses.
const PACED_SEGMENT_BYTES: u32 = 1200;

pub struct Sockets {
    peers: Peers,
    /// For each link that is measured.
    streams: usize,
    relay: Relay,
    memory: Memory,
    marks: Vec<Instant>,
}

impl Sockets {
    pub fn new(peers: Peers, streams: usize) -> Self {
        let (relay, memory, marks) = Default::default();
        Self { peers, streams, relay, memory, marks }
    }

    fn dial_successor(&self, purpose: Purpose) -> Result<Wire, Fault> {
        self.peers.dial(self.peers.after(1), purpose)
    }

    fn accept_predecessor(&mut self, purpose: Purpose) -> Result<Wire, Fault> {
        Ok(self.peers.accept(self.peers.before(1), purpose)?.wire)
    }
}

impl Communicator for Sockets {
    fn is_queued(&self) -> bool {
        false
    }

    fn free_memory(&mut self) -> Result<Option<usize>, Fault> {
        Ok(None)
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        self.memory.reserve(bytes)
    }

    fn write(&mut self, at: usize, data: &[u8]) -> Result<(), Fault> {
        let bytes = at..at + data.len();
        self.memory.check(&bytes).map(|()| self.memory[bytes].copy_from_slice(data))
    }

    fn read(&mut self, at: usize, data: &mut [u8]) -> Result<(), Fault> {
        let bytes = at..at + data.len();
        self.memory.check(&bytes).map(|()| data.copy_from_slice(&self.memory[bytes]))
    }

    fn enqueue(&mut self, call: &Call) -> Result<Outcome, Fault> {
        algorithms::run(&mut self.peers, &mut self.relay, &mut self.memory, call)?;
        Ok(Outcome::Ran)
    }

    fn finish(&mut self, _: &str) -> Result<(), Fault> {
        Ok(())
    }

    fn mark(&mut self, index: usize) -> Result<(), Fault> {
        self.marks.truncate(index);
        self.marks.push(Instant::now());
        Ok(())
    }

    fn lap(&mut self, index: usize) -> Result<Duration, Fault> {
        match self.marks.get(index..index + 2) {
            Some(&[start, end]) => Ok(end - start),
            _ => Err(Fault::own("a lap was read before it was marked")),
        }
    }

    fn set_patience(&mut self, patience: Duration) {
        self.peers.of.patience = patience;
    }

    fn send_to_peer(&mut self, sampling: Sampling) -> Result<Sent, Fault> {
        let control = self.dial_successor(Purpose::Ring)?;
        if sampling.pace.is_some() {
            self.peers.endpoint = self.peers.endpoint.with_segments_of(PACED_SEGMENT_BYTES);
        }
        let streams = (0..self.streams).map(|_| self.dial_successor(Purpose::Stream));
        let streams = streams.collect::<Result<_, _>>()?;
        stream::send(control, streams, &self.peers.of, sampling)
    }

    fn find_largest_packet(&mut self) -> Result<(usize, usize), Fault> {
        packets::largest(|| self.peers.connect(self.peers.after(1)))
    }

    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault> {
        let control = self.accept_predecessor(Purpose::Ring)?;
        let streams = (0..self.streams).map(|_| self.accept_predecessor(Purpose::Stream));
        let streams = streams.collect::<Result<_, _>>()?;
        stream::receive(control, streams, &self.peers.of, sampling)
    }

    fn destroy(self: Box<Self>) -> Result<(), Fault> {
        Ok(())
    }
}
