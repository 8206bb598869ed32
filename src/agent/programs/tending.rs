//! One thread for each rank of the user's program: starts it, relays its output, ends its group.

use std::collections::HashMap;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::Signal;

use super::report;
use crate::process::Tethered;
use crate::protocol::{Bytes, Exit, FromPrograms, Stream};
use crate::units::Rank;

const CHUNK: usize = 32 << 10;
const LOOK_MILLISECONDS: u8 = 50;
const LOOK: Duration = Duration::from_millis(LOOK_MILLISECONDS as u64);
/// How long a rank's children, such as a `tee`, get to finish after it.
const AFTERMATH: Duration = Duration::from_secs(1);
/// The most that a pipe holds. Anything beyond comes from a daemon that left the group.
const LARGEST_PIPE: usize = 1 << 20;
/// As a shell reports a program that it cannot run.
const CANNOT_RUN: Exit = Exit::Status(126);

#[derive(Default)]
pub struct Shared {
    state: Mutex<State>,
    allowed: Condvar,
}

#[derive(Default)]
struct State {
    /// Bytes of output that may still be sent.
    credit: isize,
    running: HashMap<Rank, Arc<Tethered>>,
    /// A rank that was still starting when they came gets them then.
    signals: Vec<Signal>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allow(&self, bytes: usize) {
        self.state().credit += bytes as isize;
        self.allowed.notify_all();
    }

    pub fn signal(&self, signal: Signal) {
        let mut state = self.state();
        // The children of a rank that has ended may still be writing its last lines.
        let is_meant =
            |child: &&Arc<Tethered>| signal == Signal::SIGKILL || child.ending().is_none();
        state.running.values().filter(is_meant).for_each(|child| child.signal(signal));
        state.signals.push(signal);
    }

    fn has_credit(&self) -> bool {
        let waited = self.allowed.wait_timeout_while(self.state(), LOOK, |it| it.credit <= 0);
        waited.is_ok_and(|(state, _)| state.credit > 0)
    }

    fn send(&self, rank: Rank, stream: Stream, bytes: &[u8]) {
        self.state().credit -= bytes.len() as isize;
        report(FromPrograms::Output(rank, stream, Bytes(bytes.to_vec())));
    }
}

pub fn start(
    rank: Rank,
    command: Command,
    shared: &Arc<Shared>,
    patience: Duration,
) -> io::Result<()> {
    let shared = Arc::clone(shared);
    let tend = move || {
        let name = command.get_program().display().to_string();
        match Tended::spawn(rank, command, &shared) {
            Ok(tended) => tended.relay(patience),
            Err(error) => {
                shared.send(rank, Stream::Err, format!("cannot run {name}: {error}\n").as_bytes());
                report(FromPrograms::Ended(rank, CANNOT_RUN));
            }
        }
        shared.state().running.remove(&rank);
        report(FromPrograms::Closed(rank));
    };
    thread::Builder::new().spawn(tend).map(drop)
}

struct Tended<'a> {
    rank: Rank,
    shared: &'a Shared,
    child: Arc<Tethered>,
    open: Vec<(Stream, PipeReader)>,
}

impl<'a> Tended<'a> {
    fn spawn(rank: Rank, mut command: Command, shared: &'a Shared) -> io::Result<Self> {
        let ((out, to_out), (err, to_err)) = (io::pipe()?, io::pipe()?);
        command.stdin(Stdio::null()).stdout(to_out).stderr(to_err);
        let child = Tethered::spawn_watched(command)?;
        let (child, mut state) = (Arc::new(child), shared.state());
        state.signals.iter().for_each(|&signal| child.signal(signal));
        state.running.insert(rank, Arc::clone(&child));
        Ok(Self { rank, shared, child, open: vec![(Stream::Out, out), (Stream::Err, err)] })
    }

    /// A rank may stay stopped for `patience`. Its peers would wait for it for ever.
    fn relay(mut self, patience: Duration) {
        // On a thread of its own, so that its end is told before that of any peer which it fells.
        let (rank, child) = (self.rank, Arc::clone(&self.child));
        let tell_end = move || {
            report(FromPrograms::Ended(
                rank,
                child.wait_while_it_runs(patience).unwrap_or(CANNOT_RUN),
            ))
        };
        let waiter = thread::spawn(tell_end);
        while !self.open.is_empty() && !waiter.is_finished() {
            if self.shared.has_credit() {
                self.read(LOOK_MILLISECONDS);
            }
        }
        waiter.join().ok();

        // Time spent waiting for a slow reader does not count, or its lines would be lost.
        let mut spent = Duration::ZERO;
        while !self.open.is_empty() && spent < AFTERMATH {
            if self.shared.has_credit() {
                let began = Instant::now();
                self.read(LOOK_MILLISECONDS);
                spent += began.elapsed();
            }
        }
        self.child.kill();
        let mut left = self.open.len() * LARGEST_PIPE;
        while left > 0
            && let length @ 1.. = self.read(0)
        {
            left = left.saturating_sub(length);
        }
    }

    /// Sends what the pipes have within the time, and tells how much that was.
    fn read(&mut self, milliseconds: u8) -> usize {
        let mut polled: Vec<PollFd> = self
            .open
            .iter()
            .map(|(_, pipe)| PollFd::new(pipe.as_fd(), PollFlags::POLLIN))
            .collect();
        poll(&mut polled, milliseconds).ok();
        let ready: Vec<bool> = polled.iter().map(|it| it.any() == Some(true)).collect();
        let (mut ready, mut buffer, mut total) = (ready.into_iter(), [0; CHUNK], 0);
        self.open.retain_mut(|(stream, pipe)| {
            if ready.next() != Some(true) {
                return true;
            }
            let Ok(length @ 1..) = pipe.read(&mut buffer) else { return false };
            self.shared.send(self.rank, *stream, &buffer[..length]);
            total += length;
            true
        });
        total
    }
}
