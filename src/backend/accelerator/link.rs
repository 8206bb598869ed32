//! Measures one direction of a communicator of two, on the receiving device's clock.
//!
//! After a warm-up and a run of small round trips, the receiver orders ever larger rounds from the
//! sender until their rate is flat. Each round is checked once its clock has stopped.

use std::time::Duration;

use super::memory::{Span, with_buffer};
use super::{Direction, Staged, Transfer};
use crate::backend::Outcome;
use crate::backend::payload::{self, POISON};
use crate::protocol::{CpuLoad, Fault, FaultKind, Member, Packets, Received, Sampling, Sent};
use crate::units::Bandwidth;

const ROUND_TRIPS: u32 = 8;
const FIRST_BYTES: usize = 128 << 10;
/// NVLink peaks at about this size.
const LARGEST_MESSAGE: usize = 1 << 30;
/// Ends the growth if a broken clock never does.
const MOST_MESSAGES: usize = 1 << 10;
/// In a shorter round, the cost of starting it is not yet lost in the rate.
const SHORTEST_ROUND: Duration = Duration::from_millis(10);
/// Two rounds whose rates are this close are flat.
const FLAT: f64 = 0.03;
/// A message repeats one tile. Its length divides no chunk size, so a misplaced chunk shows.
const TILE_BYTES: usize = (1 << 20) + 4096 + 64;
/// Two numbers and a check of them.
const NOTE_BYTES: usize = 24;

/// What the receiver orders. No messages means that it has its measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Round {
    bytes: usize,
    messages: usize,
}

impl Round {
    fn of(volume: usize, largest_message: usize) -> Self {
        let bytes = volume.min(largest_message).max(1);
        Self { bytes, messages: volume.div_ceil(bytes).min(MOST_MESSAGES) }
    }

    fn volume(self) -> usize {
        self.bytes * self.messages
    }
}

pub fn send(staged: &mut Staged) -> Result<Sent, Fault> {
    with_pair(staged, |pair| {
        let largest = pair.largest_message()?;
        pair.tell([largest, 0])?;
        let latency = pair.round_trips([Direction::Send, Direction::Receive])?;
        let (runtime, tile) = (pair.staged.runtime.clone(), pair.tile());
        while let [bytes, messages @ (1..)] = pair.hear()? {
            with_buffer(&*runtime, bytes, |buffer| {
                fill(buffer, &tile)?;
                pair.play(Direction::Send, buffer, messages)
            })?;
        }
        let transport = pair.staged.group.transport(Direction::Send, pair.peer);
        Ok(Sent { latency, packets: Packets::default(), transport, cpu: CpuLoad::Idle })
    })
}

pub fn receive(staged: &mut Staged, sampling: Sampling) -> Result<Received, Fault> {
    with_pair(staged, |pair| {
        let [senders_largest, _] = pair.hear()?;
        let mut growth =
            Growth::new(sampling.longest, pair.largest_message()?.min(senders_largest));
        pair.round_trips([Direction::Receive, Direction::Send])?;
        let (runtime, tile) = (pair.staged.runtime.clone(), pair.tile());
        let reading = loop {
            let Round { bytes, messages } = growth.round;
            let (took, verdict) = with_buffer(&*runtime, bytes, |buffer| {
                pair.tell([bytes, messages])?;
                fill(buffer, &vec![POISON; TILE_BYTES.min(bytes)])?;
                Ok((pair.play(Direction::Receive, buffer, messages)?, check(buffer, &tile)))
            })?;
            if let Some(reading) = verdict.map(|()| growth.record(took)).transpose() {
                break reading;
            }
        };
        // Also after wrong data, so that the sender does not look stuck.
        let dismissed = pair.tell([0, 0]);
        let (rate, noisy) = reading?;
        let transport = pair.staged.group.transport(Direction::Receive, pair.peer);
        dismissed.map(|()| Received {
            rate,
            between_stalls: None,
            transport,
            noisy,
            cpu: CpuLoad::Idle,
        })
    })
}

struct Pair<'a> {
    staged: &'a mut Staged,
    peer: Member,
    note: Span<'a>,
}

fn with_pair<T>(
    staged: &mut Staged,
    work: impl FnOnce(&mut Pair) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let (2, member @ ..2) = (staged.of.size, staged.of.member) else {
        return Err(Fault::own("a link is measured in a communicator of two"));
    };
    let (runtime, peer) = (staged.runtime.clone(), 1 - member);
    with_buffer(&*runtime, NOTE_BYTES, |note| work(&mut Pair { staged, peer, note }))
        .map_err(|fault| if fault.kind.is_own() { fault } else { fault.with(peer) })
}

impl Pair<'_> {
    fn tile(&self) -> Vec<u8> {
        payload::generate(self.staged.of.seed, TILE_BYTES)
    }

    /// Leaves most of the free memory to the library, and to any job that shares the device.
    fn largest_message(&self) -> Result<usize, Fault> {
        let spare = (self.staged.runtime.free_memory()? / 4).clamp(FIRST_BYTES, LARGEST_MESSAGE);
        Ok(1 << spare.ilog2())
    }

    fn tell(&mut self, numbers: [usize; 2]) -> Result<(), Fault> {
        self.note.write(&encode_note(numbers, self.staged.of.seed))?;
        self.pass_note(Direction::Send)
    }

    fn hear(&mut self) -> Result<[usize; 2], Fault> {
        let mut note = [POISON; NOTE_BYTES];
        self.note.write(&note)?;
        self.pass_note(Direction::Receive)?;
        self.note.read(&mut note)?;
        let words = note.as_chunks().0;
        let numbers = [0, 1].map(|at| u64::from_le_bytes(words[at]) as usize);
        if encode_note(numbers, self.staged.of.seed) != note {
            return Err(Fault::new(
                FaultKind::Corrupt,
                "a small message from the peer arrived damaged",
            ));
        }
        Ok(numbers)
    }

    fn pass_note(&mut self, direction: Direction) -> Result<(), Fault> {
        queue(self.staged, Transfer { direction, peer: self.peer, data: self.note })?;
        self.staged.drain(name(direction))
    }

    /// The time of one way. The first trip is not timed: it connects both directions.
    fn round_trips(&mut self, trip: [Direction; 2]) -> Result<Duration, Fault> {
        trip.iter().try_for_each(|&direction| self.pass_note(direction))?;
        let trip = trip.map(|direction| Transfer { direction, peer: self.peer, data: self.note });
        let took = self.staged.timed("a round trip", |staged| {
            (0..ROUND_TRIPS).flat_map(|_| trip).try_for_each(|transfer| queue(staged, transfer))
        })?;
        Ok(took / (2 * ROUND_TRIPS))
    }

    fn play(
        &mut self,
        direction: Direction,
        data: Span,
        messages: usize,
    ) -> Result<Duration, Fault> {
        let peer = self.peer;
        // The clock starts behind a small message, which passes only once both ends are ready.
        queue(self.staged, Transfer { direction, peer, data: self.note })?;
        self.staged.timed(name(direction), |staged| {
            (0..messages).try_for_each(|_| queue(staged, Transfer { direction, peer, data }))
        })
    }
}

fn name(direction: Direction) -> &'static str {
    match direction {
        Direction::Send => "Send",
        Direction::Receive => "Recv",
    }
}

fn queue(staged: &mut Staged, transfer: Transfer) -> Result<(), Fault> {
    match staged.group.exchange(&[transfer])? {
        Outcome::Unsupported(reason) => Err(Fault::new(FaultKind::Unsupported, reason)),
        Outcome::Ran | Outcome::Needless => Ok(()),
    }
}

fn encode_note(numbers: [usize; 2], seed: u64) -> Vec<u8> {
    let [first, second] = numbers.map(|number| number as u64);
    let check = !(seed ^ first ^ second.rotate_left(32));
    [first, second, check].into_iter().flat_map(u64::to_le_bytes).collect()
}

fn fill(buffer: Span, tile: &[u8]) -> Result<(), Fault> {
    (0..buffer.bytes())
        .step_by(tile.len())
        .try_for_each(|at| buffer.part(at, tile.len()).write(tile))
}

fn check(buffer: Span, tile: &[u8]) -> Result<(), Fault> {
    let mut actual = Vec::new();
    (0..buffer.bytes()).step_by(tile.len()).try_for_each(|at| {
        let part = buffer.part(at, tile.len());
        actual.resize(part.bytes(), POISON);
        part.read(&mut actual)?;
        payload::compare("the received data", at as u64, &tile[..part.bytes()], &actual)
    })
}

/// Chooses each round from the time that the last one took.
struct Growth {
    round: Round,
    largest_message: usize,
    /// Device time only: filling and checking buffers says nothing about the link.
    time_left: Duration,
    previous: Option<Bandwidth>,
}

impl Growth {
    fn new(longest: Duration, largest_message: usize) -> Self {
        let round = Round::of(FIRST_BYTES, largest_message);
        Self { round, largest_message, time_left: longest, previous: None }
    }

    /// Gives the rate, and whether it is noisy, once no further round is needed.
    fn record(&mut self, took: Duration) -> Option<(Bandwidth, bool)> {
        let volume = self.round.volume();
        let rate = Bandwidth::of(volume as u64, took.max(Duration::from_micros(1)));
        self.time_left = self.time_left.saturating_sub(took);
        let previous = self.previous.replace(rate);
        let is_flat = previous.is_some_and(|previous| rate.shortfall(previous).abs() <= FLAT);
        let is_out_of_time =
            self.time_left < took && (previous.is_some() || self.time_left.is_zero());
        if took >= SHORTEST_ROUND && (is_flat || is_out_of_time)
            || self.round.messages == MOST_MESSAGES
        {
            return Some((rate, !is_flat));
        }
        let factor = if took < SHORTEST_ROUND / 4 { 4 } else { 2 };
        self.round = Round::of(volume * factor, self.largest_message);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the rate, whether it was noisy, and the last round.
    fn measure(largest: usize, seconds: impl Fn(Round) -> f64) -> (f64, bool, Round) {
        let mut growth = Growth::new(Duration::from_millis(400), largest);
        loop {
            if let Some((rate, noisy)) =
                growth.record(Duration::from_secs_f64(seconds(growth.round)))
            {
                return (rate.0 as f64, noisy, growth.round);
            }
        }
    }

    #[test]
    fn a_fast_link_grows_past_its_start_up_cost_within_the_memory_it_has() {
        let seconds = |round: Round| round.messages as f64 * 20e-6 + round.volume() as f64 / 300e9;
        let (rate, noisy, last) = measure(512 << 20, seconds);
        assert!(rate > 290e9 && !noisy && last.bytes == 512 << 20, "{rate} {last:?}");
    }

    #[test]
    fn a_crawling_link_gets_one_round() {
        let (rate, noisy, last) = measure(LARGEST_MESSAGE, |round| round.volume() as f64 / 1e5);
        assert!((rate - 1e5).abs() < 2.0 && noisy && last.volume() == FIRST_BYTES);
    }

    #[test]
    fn a_clock_that_stands_still_does_not_keep_it_growing() {
        assert!(measure(LARGEST_MESSAGE, |_| 0.0).1);
    }
}
