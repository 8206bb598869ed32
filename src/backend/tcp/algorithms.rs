//! The collectives, for any number of members and of elements.
//!
//! Small buffers take a logarithmic number of steps. Large ones pass along the ring in pieces that
//! stay in the CPU's cache, and no link carries more than it must.

use std::ops::Range;

use super::listener::{ADDRESS_BYTES, decode_address, encode_address};
use super::memory::Memory;
use super::peers::{Peers, doublings};
use super::relay::{Relay, combine};
use crate::backend::Call;
use crate::protocol::{Collective, Fault, Member, Reduction, Workload};

/// A step of latency costs about as much as sending this many bytes.
const SMALL: usize = 32 << 10;
/// Reduced and passed on while it is still in the cache. A multiple of every element's size.
const PIECE: usize = Memory::INBOX;
/// Pieces on their way round the ring at once, so that a link is busy while one is reduced.
const LANES: usize = 2;
/// Up to this share, an AlltoAll forwards through its neighbours and needs no other connection.
const FORWARDED_SHARE: usize = 256;

type Bytes = Range<usize>;

/// One member's part in one call.
struct Run<'a> {
    peers: &'a mut Peers,
    relay: &'a mut Relay,
    memory: &'a mut Memory,
    workload: Workload,
    member: Member,
    size: usize,
}

pub fn run(
    peers: &mut Peers,
    relay: &mut Relay,
    memory: &mut Memory,
    call: &Call,
) -> Result<(), Fault> {
    let (member, size, workload) = (peers.of.member, peers.of.size, call.workload);
    let [input, output] = call.buffers(size);
    memory.check(&input).and(memory.check(&output))?;
    let mut run = Run { peers, relay, memory, workload, member, size };
    let result = output.clone();
    match workload.collective {
        _ if size == 1 => run.copy(input, output.start),
        Collective::AllReduce => run.all_reduce(input, output)?,
        Collective::ReduceScatter => run.reduce_scatter(input, output)?,
        Collective::AllGather => run.all_gather(input, output)?,
        Collective::Broadcast { root } => run.broadcast(root, input, output)?,
        Collective::Reduce { root } => run.reduce(root, input, output)?,
        Collective::AllToAll => run.all_to_all(input, output)?,
        Collective::Ring => run.shift(1, input, output)?,
    }
    let has_sums = workload.collective.root().is_none_or(|root| root == member);
    if workload.collective.reduces() && workload.reduction == Reduction::Avg && has_sums {
        workload.element.divide(&mut run.memory[result], size);
    }
    Ok(())
}

fn at(start: usize, length: usize) -> Bytes {
    start..start + length
}

fn inside(start: usize, part: &Bytes) -> Bytes {
    at(start + part.start, part.len())
}

/// `whole`, in parts of `length` bytes and a last one.
fn pieces(whole: Bytes, length: usize) -> impl Iterator<Item = Bytes> {
    whole.clone().step_by(length).map(move |start| start..whole.end.min(start + length))
}

impl Run<'_> {
    /// Runs what is queued.
    fn exchange(&mut self, to: Member, from: Member) -> Result<(), Fault> {
        let ([sends, receives], patience) = (self.relay.needs(), self.peers.of.patience);
        let wires = self.peers.wires([sends.then_some(to), receives.then_some(from)])?;
        self.relay.run(wires, self.memory, self.workload, patience)
    }

    fn along_ring(&mut self) -> Result<(), Fault> {
        self.exchange(self.peers.after(1), self.peers.before(1))
    }

    fn shift(&mut self, steps: usize, send: Bytes, receive: Bytes) -> Result<(), Fault> {
        self.relay.send(send, 0);
        self.relay.receive(receive);
        self.exchange(self.peers.after(steps), self.peers.before(steps))
    }

    fn swap(&mut self, peer: Member, send: Bytes, receive: Bytes) -> Result<(), Fault> {
        self.relay.send(send, 0);
        self.relay.receive(receive);
        self.exchange(peer, peer)
    }

    /// Sends one range, and reduces what the peer sends into another.
    fn swap_reducing(&mut self, peer: Member, send: Bytes, into: Bytes) -> Result<(), Fault> {
        let inbox = self.memory.inbox();
        self.relay.send(send, 0);
        for piece in pieces(into, Memory::INBOX) {
            self.relay.reduce(piece.start, piece, inbox, 0);
        }
        self.exchange(peer, peer)
    }

    fn copy(&mut self, from: Bytes, to: usize) {
        if from.start != to {
            self.memory.copy_within(from, to);
        }
    }

    /// One of `parts` nearly equal parts, each of whole elements.
    fn part(&self, whole: &Bytes, index: usize, parts: usize) -> Bytes {
        let element = self.workload.element.bytes();
        let edge = |index| whole.start + whole.len() / element * index / parts * element;
        edge(index)..edge(index + 1)
    }

    fn all_reduce(&mut self, input: Bytes, output: Bytes) -> Result<(), Fault> {
        if input.len() <= SMALL * self.size {
            self.copy(input, output.start);
            return self.all_reduce_in_pairs(output);
        }
        // Each block is reduced and shared before the next begins, so that it stays in the cache.
        let (size, inbox) = (self.size, self.memory.inbox());
        for block in pieces(0..input.len(), size * LANES * PIECE) {
            let lanes = block.len().div_ceil(size * PIECE);
            let mut arrived = [0; LANES];
            for step in 0..2 * (size - 1) {
                for (lane, arrived) in arrived.iter_mut().enumerate().take(lanes) {
                    let [out, into] = [step, step + 1].map(|step| {
                        self.part(&block, self.peers.before(step) * lanes + lane, size * lanes)
                    });
                    let source = if step == 0 { input.start } else { output.start };
                    self.relay.send(inside(source, &out), *arrived);
                    let (own, result) = (inside(input.start, &into), inside(output.start, &into));
                    *arrived = match step < size - 1 {
                        true => self.relay.reduce(result.start, own, inbox, 0),
                        false => self.relay.receive(result),
                    };
                }
            }
        }
        self.along_ring()
    }

    /// In place, among a power of two of the members. Each of the rest leaves its part to one.
    fn all_reduce_in_pairs(&mut self, data: Bytes) -> Result<(), Fault> {
        let (member, core) = (self.member, 1 << self.size.ilog2());
        if member >= core {
            return self.swap(member - core, data.clone(), data);
        }
        let guest = Some(member + core).filter(|&guest| guest < self.size);
        guest.map(|guest| self.swap_reducing(guest, 0..0, data.clone())).transpose()?;
        // Recursive halving, until a part is so small that doubling it costs less than a step.
        let (mut own, mut halved) = (data.clone(), Vec::new());
        for distance in doublings(core) {
            let peer = member ^ distance;
            if own.len() > SMALL * 2 {
                let side = usize::from(member & distance != 0);
                let [kept, given] = [side, 1 - side].map(|side| self.part(&own, side, 2));
                self.swap_reducing(peer, given.clone(), kept.clone())?;
                own = kept.clone();
                halved.push((peer, kept, given));
            } else {
                let inbox = at(self.memory.inbox(), own.len());
                self.swap(peer, own.clone(), inbox.clone())?;
                combine(self.memory, self.workload, own.start, inbox)?;
            }
        }
        for (peer, kept, given) in halved.into_iter().rev() {
            self.swap(peer, kept, given)?;
        }
        guest.map_or(Ok(()), |guest| self.swap(guest, data, 0..0))
    }

    fn reduce_scatter(&mut self, input: Bytes, output: Bytes) -> Result<(), Fault> {
        let (size, share) = (self.size, output.len());
        if input.len() <= SMALL && size > 2 {
            let all = self.memory.scratch(input.len())?;
            self.copy(input, all.start);
            self.all_reduce_in_pairs(all.clone())?;
            self.copy(at(all.start + self.member * share, share), output.start);
            return Ok(());
        }
        let mut slots = Slots::new(self.memory, share)?;
        for block in pieces(0..share, LANES * PIECE) {
            let own =
                |steps, piece: &_| inside(input.start + self.peers.before(steps) * share, piece);
            for piece in pieces(block.clone(), PIECE) {
                self.relay.send(own(1, &piece), 0);
            }
            for steps in 2..=size {
                for piece in pieces(block.clone(), PIECE) {
                    let result = (steps == size).then_some(output.start + piece.start);
                    slots.reduce(self.relay, own(steps, &piece), result);
                }
            }
        }
        self.along_ring()
    }

    fn all_gather(&mut self, input: Bytes, output: Bytes) -> Result<(), Fault> {
        let (size, share) = (self.size, input.len());
        self.copy(input, output.start + self.member * share);
        if share <= SMALL {
            // Bruck's: each member holds a run of shares from its own on, which doubles each step.
            for distance in doublings(size) {
                let run = |first: Member| {
                    let end = first + distance.min(size - distance);
                    [first..end.min(size), 0..end.saturating_sub(size)]
                        .map(|it| at(output.start + it.start * share, it.len() * share))
                };
                for (send, receive) in
                    run(self.member).into_iter().zip(run(self.peers.after(distance)))
                {
                    self.relay.send(send, 0);
                    self.relay.receive(receive);
                }
                self.exchange(self.peers.before(distance), self.peers.after(distance))?;
            }
            return Ok(());
        }
        for block in pieces(0..share, LANES * PIECE) {
            let mut arrived = [0; LANES];
            for step in 0..size - 1 {
                for (piece, arrived) in pieces(block.clone(), PIECE).zip(&mut arrived) {
                    let of = |step| inside(output.start + self.peers.before(step) * share, &piece);
                    self.relay.send(of(step), *arrived);
                    *arrived = self.relay.receive(of(step + 1));
                }
            }
        }
        self.along_ring()
    }

    /// In a binomial tree: the distance back to the parent, and those on to the children.
    fn tree(
        &self,
        root: Member,
    ) -> (Option<usize>, impl DoubleEndedIterator<Item = usize> + use<>) {
        let place = self.peers.place_from(root);
        let parent = (place > 0).then(|| 1 << place.trailing_zeros());
        (parent, doublings(parent.unwrap_or(self.size).min(self.size - place)))
    }

    /// A chain fills for one piece at each member, so its pieces shrink as it grows.
    fn chain_piece(&self, bytes: usize) -> usize {
        (bytes / (32 * self.size)).next_power_of_two().clamp(SMALL, PIECE)
    }

    fn broadcast(&mut self, root: Member, input: Bytes, output: Bytes) -> Result<(), Fault> {
        let place = self.peers.place_from(root);
        let data = if place == 0 { input.clone() } else { output.clone() };
        if data.len() <= SMALL {
            let (parent, children) = self.tree(root);
            parent.map(|distance| self.shift(distance, 0..0, data.clone())).transpose()?;
            children.rev().try_for_each(|distance| self.shift(distance, data.clone(), 0..0))?;
        } else {
            for piece in pieces(data.clone(), self.chain_piece(data.len())) {
                let arrived = if place == 0 { 0 } else { self.relay.receive(piece.clone()) };
                if place + 1 < self.size {
                    self.relay.send(piece, arrived);
                }
            }
            self.along_ring()?;
        }
        self.copy(data, output.start);
        Ok(())
    }

    fn reduce(&mut self, root: Member, input: Bytes, output: Bytes) -> Result<(), Fault> {
        let place = self.peers.place_from(root);
        if input.len() <= SMALL {
            let (parent, children) = self.tree(root);
            let sums = if place == 0 { output } else { self.memory.scratch(input.len())? };
            self.copy(input, sums.start);
            for distance in children {
                self.swap_reducing(self.peers.after(distance), 0..0, sums.clone())?;
            }
            return parent.map_or(Ok(()), |it| self.swap(self.peers.before(it), sums, 0..0));
        }
        let mut slots = Slots::new(self.memory, input.len())?;
        for piece in pieces(0..input.len(), self.chain_piece(input.len())) {
            let own = inside(input.start, &piece);
            match place {
                1 => drop(self.relay.send(own, 0)),
                _ => slots.reduce(
                    self.relay,
                    own,
                    (place == 0).then_some(output.start + piece.start),
                ),
            }
        }
        self.along_ring()
    }

    fn all_to_all(&mut self, input: Bytes, output: Bytes) -> Result<(), Fault> {
        let (size, share) = (self.size, input.len() / self.size);
        let of = |all: usize, index: usize| at(all + index * share, share);
        if share > FORWARDED_SHARE || size <= 4 {
            self.learn_addresses()?;
            self.copy(of(input.start, self.member), of(output.start, self.member).start);
            return (1..size).try_for_each(|steps| {
                let (to, from) = (self.peers.after(steps), self.peers.before(steps));
                self.shift(steps, of(input.start, to), of(output.start, from))
            });
        }
        // Bruck's: a share that must go so many places takes one hop for each bit of that number.
        let scratch = self.memory.scratch(3 * input.len())?;
        let [held, outbox, inbox] = [0, 1, 2].map(|index| scratch.start + index * input.len());
        for steps in 0..size {
            self.copy(of(input.start, self.peers.after(steps)), of(held, steps).start);
        }
        for distance in doublings(size) {
            let hopping = (0..size).filter(|steps| steps & distance != 0).enumerate();
            for (slot, steps) in hopping.clone() {
                self.copy(of(held, steps), of(outbox, slot).start);
            }
            let bytes = hopping.clone().count() * share;
            self.shift(distance, at(outbox, bytes), at(inbox, bytes))?;
            hopping.for_each(|(slot, steps)| self.copy(of(inbox, slot), of(held, steps).start));
        }
        for steps in 0..size {
            self.copy(of(held, steps), of(output.start, self.peers.before(steps)).start);
        }
        Ok(())
    }

    fn learn_addresses(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.peers.knows_all, true) {
            return Ok(());
        }
        let all = self.memory.scratch(self.size * ADDRESS_BYTES)?;
        let own = at(all.start + self.member * ADDRESS_BYTES, ADDRESS_BYTES);
        self.memory[own.clone()].copy_from_slice(&encode_address(self.peers.listener.address));
        self.all_gather(own, all.clone())?;
        let addresses = self.memory[all].as_chunks().0.iter().copied().map(decode_address);
        self.peers.addresses.extend(addresses.enumerate());
        Ok(())
    }
}

/// Holds partial results on their way through a member, whose input must stay as it is.
struct Slots {
    first: usize,
    length: usize,
    inbox: usize,
    /// For each slot, the sends after which it is free again.
    free_after: [usize; 2 * LANES],
    used: usize,
}

impl Slots {
    fn new(memory: &mut Memory, bytes: usize) -> Result<Self, Fault> {
        let length = bytes.min(PIECE);
        let first = memory.scratch(2 * LANES * length)?.start;
        Ok(Self { first, length, inbox: memory.inbox(), free_after: [0; _], used: 0 })
    }

    /// Reduces what arrives with `own`. That is the `result`, or else it is passed on.
    fn reduce(&mut self, relay: &mut Relay, own: Bytes, result: Option<usize>) {
        if let Some(result) = result {
            relay.reduce(result, own, self.inbox, 0);
            return;
        }
        let slot = self.used % self.free_after.len();
        let bytes = at(self.first + slot * self.length, own.len());
        let arrived = relay.reduce(bytes.start, own, self.inbox, self.free_after[slot]);
        (self.free_after[slot], self.used) = (relay.send(bytes, arrived), self.used + 1);
    }
}
