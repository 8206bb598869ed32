//! Measures one direction of a pair: latency first, then verified streams until the rate settles.

use std::io::IoSlice;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::cpu::CpuMeter;
use super::endpoint::Wire;
use super::packets;
use super::throttle::Throttle;
use crate::backend::payload;
use crate::backend::sampler::{Reading, Sampler};
use crate::protocol::{CpuLoad, Fault, FaultKind, Membership, Packets, Received, Sampling, Sent};
use crate::units::{Bandwidth, median};

const ROUND_TRIPS: usize = 9;
/// Each stream repeats this many bytes. Few enough that pattern and receive buffer stay in the
/// CPU's cache, and odd, so that no whole number of lost or repeated packets lines up with it.
const PATTERN_BYTES: usize = (256 << 10) - 5;
const PATTERNS_PER_WRITE: usize = 4;

pub fn send(
    control: Wire,
    streams: Vec<Wire>,
    of: &Membership,
    sampling: Sampling,
) -> Result<Sent, Fault> {
    let pattern = payload::generate(of.seed, PATTERN_BYTES);
    let mut round_trips = Vec::new();
    for _ in 0..ROUND_TRIPS {
        let began = Instant::now();
        control.write(&[0])?;
        control.read(&mut [0])?;
        round_trips.push(began.elapsed());
    }
    let round_trip = median(round_trips).unwrap_or_default();
    // On a slow link a write blocks for long. The receiver is the judge of stalls.
    let patience = of.patience + sampling.longest;
    let pace = sampling.pace.map(|pace| Bandwidth(pace.0 / streams.len().max(1) as u64));
    let ends = on_each(streams, |stream| {
        let stream = stream.with_patience(patience)?;
        pace.map(|pace| packets::limit_rate(&stream.socket, pace))
            .transpose()
            .map_err(Fault::own)?;
        Ok((flood(&stream, &pattern, round_trip)?, packets::count(&stream.socket)))
    })?;
    let total = |part: fn(&Packets) -> u64| ends.iter().map(|(_, packets)| part(packets)).sum();
    let packets = Packets { sent: total(|it| it.sent), lost: total(|it| it.lost) };
    let latency = round_trip / 2;
    Ok(Sent {
        transport: None,
        latency,
        packets,
        cpu: ends.iter().map(|&(load, _)| load).max().unwrap_or_default(),
    })
}

/// Sends the pattern over and over, until the receiver hangs up.
fn flood(stream: &Wire, pattern: &[u8], round_trip: Duration) -> Result<CpuLoad, Fault> {
    let (socket, meter) = (SockRef::from(&stream.socket), CpuMeter::start());
    let mut paced = socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr"));
    let mut throttle = Throttle::new(round_trip);
    loop {
        let mut room = throttle.room(&stream.socket);
        let mut parts = [pattern; PATTERNS_PER_WRITE];
        parts[0] = &pattern[throttle.written % pattern.len()..];
        let slices = parts.map(|part| {
            let length = part.len().min(room);
            room -= length;
            IoSlice::new(&part[..length])
        });
        match stream.write_some(&slices) {
            Ok(length) => throttle.written += length,
            Err(fault) if fault.kind == FaultKind::PeerLeft => return Ok(meter.load()),
            Err(fault) => return Err(fault),
        }
        // BBR sets a timer for each burst, which can halve what a busy core sends. Where the CPU
        // is the limit, that would measure the timers. Any user may ask for Reno.
        if paced && meter.is_hard_at_work() {
            paced = false;
            socket.set_tcp_congestion(b"reno").ok();
        }
    }
}

pub fn receive(
    control: Wire,
    streams: Vec<Wire>,
    of: &Membership,
    sampling: Sampling,
) -> Result<Received, Fault> {
    let pattern = payload::generate(of.seed, PATTERN_BYTES);
    for _ in 0..ROUND_TRIPS {
        control.read(&mut [0])?;
        control.write(&[0])?;
    }
    let shortest = sampling.pace.map_or(Duration::ZERO, |_| sampling.longest);
    let (began, sampler) = (Instant::now(), Mutex::new(Sampler::new(shortest, sampling.longest)));
    let count = |bytes: usize| {
        let mut sampler = sampler.lock().unwrap_or_else(PoisonError::into_inner);
        sampler.record(began.elapsed(), bytes as u64)
    };
    let ends = on_each(streams, |stream| {
        // Closing then resets the connection, which stops the sender and drops what it has queued.
        SockRef::from(&stream.socket).set_linger(Some(Duration::ZERO)).map_err(Fault::own)?;
        let meter = CpuMeter::start();
        Ok((drain(&stream, &pattern, count)?, meter.load()))
    })?;
    let (Reading { rate, noisy, between_stalls }, _) =
        *ends.first().ok_or_else(|| Fault::own("has no stream"))?;
    Ok(Received {
        between_stalls,
        transport: None,
        rate,
        noisy,
        cpu: ends.iter().map(|&(_, load)| load).max().unwrap_or_default(),
    })
}

fn drain(
    stream: &Wire,
    pattern: &[u8],
    count: impl Fn(usize) -> Option<Reading>,
) -> Result<Reading, Fault> {
    let mut buffer = vec![payload::POISON; pattern.len()];
    let mut offset = 0;
    loop {
        let expected = &pattern[(offset % pattern.len() as u64) as usize..];
        let length = stream.read_some(&mut buffer[..expected.len()])?;
        let reading = count(length);
        payload::compare("the stream", offset, &expected[..length], &buffer[..length])
            .map_err(|fault| fault.with(stream.peer))?;
        offset += length as u64;
        if let Some(reading) = reading {
            return Ok(reading);
        }
    }
}

/// Runs `work` on a thread for each stream. Of several faults, gives the one that says most.
fn on_each<T: Send>(
    streams: Vec<Wire>,
    work: impl Fn(Wire) -> Result<T, Fault> + Sync,
) -> Result<Vec<T>, Fault> {
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = streams.into_iter().map(|s| scope.spawn(|| work(s))).collect();
        threads.into_iter().map(joined).collect()
    });
    results.sort_by_key(|result| std::cmp::Reverse(result.as_ref().err().map(|fault| fault.kind)));
    results.into_iter().collect()
}

pub fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
