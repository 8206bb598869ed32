//! The members of a TCP communicator: how they meet, and the connections between them.

use std::collections::HashMap;
use std::net::SocketAddr;

use itertools::Itertools;

use super::endpoint::{Endpoint, Wire};
use super::listener::{ADDRESS_BYTES, Guest, Listener, Purpose, decode_address, encode_address};
use crate::protocol::{Fault, FaultKind, Member, Membership};
use crate::units::Seconds;

pub struct Peers {
    pub endpoint: Endpoint,
    pub listener: Listener,
    pub of: Membership,
    /// At first only of the neighbours, so that the root's work does not grow with the square.
    pub addresses: HashMap<Member, SocketAddr>,
    pub knows_all: bool,
    /// One for each pair, made when first needed. So a test of one direction of a pair connects
    /// in that direction only, and shows a firewall that blocks the other.
    wires: Vec<Option<Wire>>,
}

/// The members at a distance that is a power of two. Only a large AlltoAll needs any other.
fn neighbours(member: Member, size: usize) -> Vec<Member> {
    let both = |distance| [(member + distance) % size, (member + size - distance) % size];
    doublings(size).flat_map(both).unique().collect()
}

/// 1, 2, 4 and so on, below `end`.
pub fn doublings(end: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..end.next_power_of_two().ilog2()).map(|power| 1 << power)
}

impl Peers {
    pub fn meet(
        endpoint: Endpoint,
        listener: Listener,
        root_at: SocketAddr,
        of: Membership,
    ) -> Result<Self, Fault> {
        // Among so few, every other member is a neighbour.
        let knows_all = of.size <= 5;
        let wires = (0..of.size).map(|_| None).collect();
        let mut peers =
            Self { endpoint, listener, of, addresses: HashMap::new(), knows_all, wires };
        match peers.of.member == peers.of.root {
            true => peers.introduce_members()?,
            false => peers.check_in(root_at)?,
        }
        Ok(peers)
    }

    fn check_in(&mut self, root_at: SocketAddr) -> Result<(), Fault> {
        self.addresses.insert(self.of.root, root_at);
        let neighbours = neighbours(self.of.member, self.of.size);
        let mut addresses = vec![0; ADDRESS_BYTES * neighbours.len()];
        // The root gives up first, so that it is the one to say who is missing.
        let root = self.dial(self.of.root, Purpose::CheckIn)?;
        root.with_patience(2 * self.of.patience)?.read(&mut addresses)?;
        let addresses = addresses.as_chunks().0.iter().copied().map(decode_address);
        self.addresses.extend(neighbours.into_iter().zip(addresses));
        Ok(())
    }

    fn introduce_members(&mut self) -> Result<(), Fault> {
        self.addresses.insert(self.of.root, self.listener.address);
        let mut guests = Vec::new();
        for member in 0..self.of.size {
            while !self.addresses.contains_key(&member) {
                let Guest { wire, listens_at } = self.accept(member, Purpose::CheckIn)?;
                if wire.peer < self.of.size {
                    self.addresses.insert(wire.peer, listens_at);
                    guests.push(wire);
                }
            }
        }
        guests.into_iter().try_for_each(|guest| {
            let neighbours = neighbours(guest.peer, self.of.size).into_iter();
            guest.write(&neighbours.map(|it| encode_address(self.addresses[&it])).concat())
        })
    }

    /// The member so many places after this one, round the ring.
    pub fn after(&self, steps: usize) -> Member {
        (self.of.member + steps) % self.of.size
    }

    pub fn before(&self, steps: usize) -> Member {
        self.after(self.of.size - steps % self.of.size)
    }

    /// How many places this member lies after `origin`.
    pub fn place_from(&self, origin: Member) -> usize {
        self.before(origin)
    }

    pub fn connect(&self, peer: Member) -> Result<Wire, Fault> {
        let at = self.addresses.get(&peer).ok_or_else(|| Fault::own("lacks a peer's address"))?;
        self.endpoint.connect(peer, *at, self.of.patience)
    }

    pub fn dial(&self, peer: Member, purpose: Purpose) -> Result<Wire, Fault> {
        let wire = self.connect(peer)?;
        wire.write(&self.listener.greeting(purpose, self.of.member))?;
        Ok(wire)
    }

    /// The next member to connect. If none does, `expected` is the one that is missed.
    pub fn accept(&mut self, expected: Member, purpose: Purpose) -> Result<Guest, Fault> {
        self.listener.accept(purpose, self.of.patience)?.ok_or_else(|| {
            let (at, waited) = (self.listener.address, Seconds::from(self.of.patience));
            let message = format!("the peer did not connect to {at} within {waited}");
            Fault::new(FaultKind::PeerAbsent, message).with(expected)
        })
    }

    /// The one that has the shorter way round the ring dials. In a tie it is the one nearer to the
    /// root: the other member of a pair has dialled already, to check in.
    fn dials(&self, peer: Member) -> bool {
        let (size, behind) = (self.of.size, self.place_from(peer));
        2 * behind > size || (2 * behind == size && 2 * self.place_from(self.of.root) < size)
    }

    /// Non-blocking connections to `wanted`, which must ask for this member in the same step.
    pub fn wires(&mut self, wanted: [Option<Member>; 2]) -> Result<[Option<&Wire>; 2], Fault> {
        // Dialling waits only for the peer's kernel, so with that first nobody waits in a circle.
        for peer in wanted.into_iter().flatten() {
            if self.wires[peer].is_none() && self.dials(peer) {
                self.keep(self.dial(peer, Purpose::Ring)?)?;
            }
        }
        for peer in wanted.into_iter().flatten() {
            while self.wires[peer].is_none() {
                let guest = self.accept(peer, Purpose::Ring)?;
                self.keep(guest.wire)?;
            }
        }
        Ok(wanted.map(|peer| self.wires[peer?].as_ref()))
    }

    fn keep(&mut self, wire: Wire) -> Result<(), Fault> {
        wire.socket.set_nonblocking(true).map_err(Fault::own)?;
        if self.of.is_timed {
            wire.stop_pacing();
        }
        if let Some(place) = self.wires.get_mut(wire.peer) {
            *place = Some(wire);
        }
        Ok(())
    }
}
