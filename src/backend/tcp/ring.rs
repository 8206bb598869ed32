//! Forming a TCP communicator, and collectives that pass along its ring.

use std::net::SocketAddr;

use super::endpoint::{Endpoint, Wire};
use super::listener::{ADDRESS_BYTES, Guest, Listener, Purpose, decode_address, encode_address};
use super::{packets, stream};
use crate::backend::{Collective, Communicator, Element, Outcome, payload};
use crate::protocol::{Fault, FaultKind, Member, Membership, Received, Sampling, Sent};
use crate::units::Seconds;

/// Forwarded as soon as it has arrived, so that all links of the ring work at once.
const CHUNK_BYTES: usize = 32 << 10;

/// Small packets, so that even a slow link carries enough of them to count its losses.
const PACED_SEGMENT_BYTES: u32 = 1200;

pub struct Ring {
    endpoint: Endpoint,
    listener: Listener,
    of: Membership,
    streams: usize,
    successor_at: SocketAddr,
    /// Each is made when first needed, by the sender. So a test of one direction of a pair
    /// connects in that direction only, and shows a firewall that blocks the other.
    successor: Option<Wire>,
    predecessor: Option<Wire>,
}

impl Ring {
    pub fn form(
        endpoint: Endpoint,
        listener: Listener,
        root_at: SocketAddr,
        of: Membership,
        streams: usize,
    ) -> Result<Self, Fault> {
        let (successor, predecessor) = (None, None);
        let mut ring =
            Self { endpoint, listener, of, streams, successor_at: root_at, successor, predecessor };
        ring.successor_at = match ring.of.member == ring.of.root {
            true => ring.introduce_members()?,
            false => ring.check_in(root_at)?,
        };
        Ok(ring)
    }

    fn check_in(&self, root_at: SocketAddr) -> Result<SocketAddr, Fault> {
        // The root gives up first, so that it is the one to say who is missing.
        let root = self.dial(self.of.root, root_at, Purpose::CheckIn)?;
        let mut address = [0; ADDRESS_BYTES];
        root.with_patience(2 * self.of.patience)?.read(&mut address)?;
        Ok(decode_address(address))
    }

    fn introduce_members(&mut self) -> Result<SocketAddr, Fault> {
        let mut addresses = vec![None; self.of.size];
        addresses[self.of.root] = Some(self.listener.address);
        let mut guests = Vec::new();
        let mut missing = 0;
        while let Some(skipped) = addresses[missing..].iter().position(Option::is_none) {
            missing += skipped;
            let Guest { wire, listens_at } = self.accept(missing, Purpose::CheckIn)?;
            if let Some(address) = addresses.get_mut(wire.peer) {
                *address = Some(listens_at);
                guests.push(wire);
            }
        }
        let addresses: Vec<SocketAddr> = addresses.into_iter().flatten().collect();
        for guest in guests {
            guest.write(&encode_address(addresses[self.after(guest.peer, 1)]))?;
        }
        Ok(addresses[self.after(self.of.root, 1)])
    }

    fn after(&self, member: Member, steps: usize) -> Member {
        (member + steps) % self.of.size
    }

    fn dial(&self, peer: Member, at: SocketAddr, purpose: Purpose) -> Result<Wire, Fault> {
        let wire = self.endpoint.connect(peer, at, self.of.patience)?;
        wire.write(&self.listener.greeting(purpose, self.of.member))?;
        Ok(wire)
    }

    fn accept(&mut self, expected: Member, purpose: Purpose) -> Result<Guest, Fault> {
        self.listener.accept(purpose, self.of.patience)?.ok_or_else(|| {
            let (at, waited) = (self.listener.address, Seconds::from(self.of.patience));
            let message = format!("the peer did not connect to {at} within {waited}");
            Fault::new(FaultKind::PeerAbsent, message).with(expected)
        })
    }

    fn dial_successor(&self, purpose: Purpose) -> Result<Wire, Fault> {
        self.dial(self.after(self.of.member, 1), self.successor_at, purpose)
    }

    fn accept_predecessor(&mut self, purpose: Purpose) -> Result<Wire, Fault> {
        Ok(self.accept(self.after(self.of.member, self.of.size - 1), purpose)?.wire)
    }

    /// Takes `data` once round the ring from `start`. Each member on the way calls `amend` on the
    /// chunk that it received before passing it on, and `start` ends with what comes back.
    fn pass_round(
        &mut self,
        data: &mut [u8],
        start: Member,
        amend: impl Fn(usize, &mut [u8]),
    ) -> Result<(), Fault> {
        if self.of.size == 1 {
            return Ok(());
        }
        let successor =
            self.successor.take().map_or_else(|| self.dial_successor(Purpose::Ring), Ok)?;
        let predecessor =
            self.predecessor.take().map_or_else(|| self.accept_predecessor(Purpose::Ring), Ok)?;
        if self.of.member == start {
            // Sent from a second thread: more data than the ring can hold would deadlock one.
            let sent = data.to_vec();
            data.fill(payload::POISON);
            std::thread::scope(|scope| {
                let sender = scope.spawn(|| successor.write(&sent));
                let received = predecessor.read(data);
                stream::joined(sender).and(received)
            })?;
        } else {
            for (index, chunk) in data.chunks_mut(CHUNK_BYTES).enumerate() {
                predecessor.read(chunk)?;
                amend(index * CHUNK_BYTES, chunk);
                successor.write(chunk)?;
            }
        }
        (self.successor, self.predecessor) = (Some(successor), Some(predecessor));
        Ok(())
    }

    /// One round in which every member adds its part, and one that shares the result.
    fn collect(&mut self, data: &mut [u8], add: impl Fn(usize, &mut [u8])) -> Result<(), Fault> {
        self.pass_round(data, self.of.root, add)?;
        self.pass_round(data, self.of.root, |_, _| {})
    }

    /// Every member's 32-bit integers, added up.
    fn sum(&mut self, own: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut sums = own.to_vec();
        self.collect(&mut sums, |offset, chunk| {
            for (sum, term) in chunk.as_chunks_mut().0.iter_mut().zip(own[offset..].as_chunks().0) {
                *sum =
                    i32::from_le_bytes(*sum).wrapping_add(i32::from_le_bytes(*term)).to_le_bytes();
            }
        })?;
        Ok(sums)
    }

    /// Every member's bytes, in the members' order.
    fn gather(&mut self, own: &[u8]) -> Result<Vec<u8>, Fault> {
        let slot = self.of.member * own.len();
        let add = |offset: usize, chunk: &mut [u8]| {
            let places = chunk.iter_mut().skip(slot.saturating_sub(offset));
            for (place, &byte) in places.zip(own.iter().skip(offset.saturating_sub(slot))) {
                *place = byte;
            }
        };
        let mut all = vec![payload::POISON; own.len() * self.of.size];
        add(0, &mut all);
        self.collect(&mut all, add)?;
        Ok(all)
    }
}

impl Communicator for Ring {
    fn run(
        &mut self,
        collective: Collective,
        element: Element,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<Outcome, Fault> {
        // To a socket they are the same bytes as integers, and each would cost two more rounds.
        if matches!(element, Element::Float32 | Element::Bfloat16) {
            return Ok(Outcome::Needless);
        }
        let (member, share) = (self.of.member, collective.share(input.len(), self.of.size));
        let share_of = |member: Member, all: &[u8]| all[member * share..][..share].to_vec();
        let result = match collective {
            Collective::Broadcast { root } => {
                let mut data = input.to_vec();
                self.pass_round(&mut data, root, |_, _| {})?;
                data
            }
            Collective::AllReduce | Collective::Reduce { .. } => self.sum(input)?,
            Collective::ReduceScatter => share_of(member, &self.sum(input)?),
            Collective::AllGather => self.gather(input)?,
            Collective::AllToAll => {
                let inputs = self.gather(input)?;
                inputs.chunks(input.len().max(1)).flat_map(|row| share_of(member, row)).collect()
            }
            Collective::Ring => {
                share_of(self.after(member, self.of.size - 1), &self.gather(input)?)
            }
        };
        output.copy_from_slice(&result);
        Ok(Outcome::Ran)
    }

    fn send_to_peer(&mut self, sampling: Sampling) -> Result<Sent, Fault> {
        let control = self.dial_successor(Purpose::Ring)?;
        if sampling.pace.is_some() {
            self.endpoint = self.endpoint.with_segments_of(PACED_SEGMENT_BYTES);
        }
        let streams = (0..self.streams).map(|_| self.dial_successor(Purpose::Stream));
        let streams = streams.collect::<Result<_, _>>()?;
        stream::send(control, streams, &self.of, sampling)
    }

    fn find_largest_packet(&mut self) -> Result<(usize, usize), Fault> {
        let peer = self.after(self.of.member, 1);
        packets::largest(|| self.endpoint.connect(peer, self.successor_at, self.of.patience))
    }

    fn receive_from_peer(&mut self, sampling: Sampling) -> Result<Received, Fault> {
        let control = self.accept_predecessor(Purpose::Ring)?;
        let streams = (0..self.streams).map(|_| self.accept_predecessor(Purpose::Stream));
        let streams = streams.collect::<Result<_, _>>()?;
        stream::receive(control, streams, &self.of, sampling)
    }

    fn destroy(self: Box<Self>) -> Result<(), Fault> {
        Ok(())
    }
}
