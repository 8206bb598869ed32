//! The running job: its output, its first failure, and the way that it is stopped.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use itertools::Itertools;
use nix::sys::signal::Signal;
use signal_hook::iterator::Signals;

use super::Launch;
use super::lines::{Piece, Receipt};
use crate::diagnose::Record;
use crate::launch::{Fleet, HostEvent, is_ignored};
use crate::protocol::{Exit, FromAgent, FromPrograms, ToAgent, ToPrograms};
use crate::text::Tail;
use crate::units::{HostId, Rank};

const ENDS_THE_JOB: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// Schedulers send these to ask for a checkpoint.
const ONLY_PASSED_ON: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];
/// A killed process that takes longer than this is stuck in a driver.
const DYING: Duration = Duration::from_secs(10);

const LAST_LINES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ending {
    /// In the order that they happened. Ranks that were told to stop are not among them.
    pub failures: Vec<Failure>,
    pub ranks: usize,
    pub stopped: usize,
    /// Ranks that outlived SIGKILL.
    pub stuck: Vec<(Rank, HostId)>,
    pub interrupted: bool,
    pub lost_its_reader: bool,
    /// What went wrong on this machine.
    pub problem: Option<String>,
}

pub struct Failure {
    pub rank: Rank,
    pub host: HostId,
    /// `None` if it was lost with its host.
    pub exit: Option<Exit>,
    pub last_lines: Tail,
}

impl Ending {
    pub(super) fn of_problem(problem: String) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Ended,
    Closed,
}

#[derive(Clone, Copy)]
enum Stop {
    AskedAt(Duration),
    KilledAt(Duration),
}

pub(super) struct Watch {
    keep_going: bool,
    grace: Duration,
    /// By rank, so in rising order.
    hosts: Vec<HostId>,
    states: Vec<State>,
    open: usize,
    stop: Option<Stop>,
    signals: Signals,
    pieces: Option<Sender<Piece>>,
    receipts: Receiver<Receipt>,
    writer: JoinHandle<()>,
    tails: Arc<Mutex<Vec<Tail>>>,
    ending: Ending,
}

impl Watch {
    pub fn new(launch: Launch, hosts: Vec<HostId>, record: &Record) -> Result<Self, String> {
        let Launch { keep_going, grace, lines, .. } = launch;
        let handled = ENDS_THE_JOB.iter().chain(&ONLY_PASSED_ON).map(|&signal| signal as i32);
        let signals = Signals::new(handled.filter(|&signal| !is_ignored(signal)));
        let signals = signals.map_err(|error| format!("cannot handle signals: {error}"))?;
        let writer =
            lines.open(hosts.iter().map(|host| record.hosts[host.0].target.host.name.as_str()))?;
        let tails = writer.tails();
        let ((pieces, inbox), (post, receipts)) = (mpsc::channel(), mpsc::channel());
        // On a thread of its own, so that a slow reader cannot keep the agents from hearing of us.
        let writer = thread::Builder::new().spawn(move || writer.run(&inbox, &post));
        Ok(Self {
            keep_going,
            grace,
            states: vec![State::Running; hosts.len()],
            open: hosts.len(),
            ending: Ending { ranks: hosts.len(), ..Ending::default() },
            hosts,
            stop: None,
            signals,
            pieces: Some(pieces),
            receipts,
            writer: writer.map_err(|error| format!("cannot start a thread: {error}"))?,
            tails,
        })
    }

    pub fn run(mut self, fleet: &mut Fleet, record: &mut Record) -> Ending {
        while self.open > 0 && !self.is_given_up(fleet) {
            match fleet.next() {
                Ok(Some((host, HostEvent::Message(FromAgent::Programs(news))))) => {
                    self.hear(host, news, fleet)
                }
                Ok(Some((host, HostEvent::Down(failure)))) => {
                    if self.lose(host, fleet) {
                        record.hosts[host.0].failure = Some(failure);
                    }
                }
                Ok(_) => {}
                Err(_) => {
                    self.ending.problem = Some(
                        "commdiag was suspended for so long that the hosts ended their ranks"
                            .to_owned(),
                    );
                    self.states.fill(State::Closed);
                    break;
                }
            }
            self.attend(fleet);
        }
        self.pieces = None;
        let since = Instant::now();
        // A slow reader is waited for, unless the user wants out.
        let is_left = |ending: &Ending| ending.interrupted && since.elapsed() > LAST_LINES;
        while !self.writer.is_finished() && !is_left(&self.ending) {
            thread::sleep(Duration::from_millis(1));
            self.attend(fleet);
        }
        self.attend(fleet);

        let mut tails = self.tails.lock().unwrap_or_else(PoisonError::into_inner);
        for failure in &mut self.ending.failures {
            failure.last_lines = std::mem::take(&mut tails[failure.rank.0]);
        }
        let running = self.states.iter().positions(|&state| state == State::Running);
        Ending {
            stuck: running.map(|rank| (Rank(rank), self.hosts[rank])).collect(),
            ..self.ending
        }
    }

    fn hear(&mut self, host: HostId, news: FromPrograms, fleet: &Fleet) {
        let (FromPrograms::Output(rank, ..)
        | FromPrograms::Ended(rank, _)
        | FromPrograms::Closed(rank)) = news
        else {
            return;
        };
        // A host speaks only for its own ranks.
        if self.hosts.get(rank.0) != Some(&host) || self.states[rank.0] == State::Closed {
            return;
        }
        match news {
            FromPrograms::Output(_, stream, bytes) => {
                self.write(Piece::Bytes(rank, stream, bytes.0))
            }
            FromPrograms::Ended(_, exit) => self.end(rank, Some(exit), fleet),
            _ => self.close(rank),
        }
    }

    fn write(&self, piece: Piece) {
        self.pieces.iter().next().map(|pieces| pieces.send(piece));
    }

    fn end(&mut self, rank: Rank, exit: Option<Exit>, fleet: &Fleet) {
        self.states[rank.0] = State::Ended;
        // One that ends in a way that we did not ask for was failing already.
        let by_us = |signal| Some(128 + signal as i32) == exit.map(Exit::for_shell);
        let obeyed = exit == Some(Exit::Status(0))
            || by_us(Signal::SIGTERM)
            || (by_us(Signal::SIGKILL) && matches!(self.stop, Some(Stop::KilledAt(_))));
        if self.stop.is_some() && (obeyed || self.ending.interrupted) {
            self.ending.stopped += 1;
        } else if exit != Some(Exit::Status(0)) {
            let host = self.hosts[rank.0];
            self.ending.failures.push(Failure { rank, host, exit, last_lines: Tail::default() });
            if !self.keep_going {
                self.ask_to_stop(Signal::SIGTERM, fleet);
            }
        }
    }

    fn close(&mut self, rank: Rank) {
        self.states[rank.0] = State::Closed;
        self.open -= 1;
        self.write(Piece::End(rank));
    }

    /// Whether any of the host's ranks, or of their output, went with it.
    fn lose(&mut self, host: HostId, fleet: &Fleet) -> bool {
        let after = |host: usize| self.hosts.partition_point(|it| it.0 < host);
        let open =
            (after(host.0)..after(host.0 + 1)).filter(|&rank| self.states[rank] != State::Closed);
        let open = open.map(Rank).collect_vec();
        for &rank in &open {
            if !self.ending.failures.iter().any(|failure| failure.rank == rank) {
                self.end(rank, None, fleet);
            }
            self.close(rank);
        }
        !open.is_empty()
    }

    fn attend(&mut self, fleet: &Fleet) {
        while let Ok(receipt) = self.receipts.try_recv() {
            match receipt {
                Receipt::Written(rank, bytes) => {
                    fleet.send(self.hosts[rank.0], &ToAgent::Programs(ToPrograms::Written(bytes)));
                    continue;
                }
                Receipt::NoReader => self.ending.lost_its_reader = true,
                Receipt::Failed(problem) => drop(self.ending.problem.get_or_insert(problem)),
            }
            self.ask_to_stop(Signal::SIGTERM, fleet);
        }
        for signal in self.signals.pending().flat_map(Signal::try_from) {
            match ENDS_THE_JOB.contains(&signal) {
                true if self.stop.is_none() => self.ask_to_stop(signal, fleet),
                _ => self.pass_on(signal, fleet),
            }
            self.ending.interrupted |= ENDS_THE_JOB.contains(&signal);
        }
        if matches!(self.stop, Some(Stop::AskedAt(at)) if fleet.now() - at >= self.grace) {
            self.stop = Some(Stop::KilledAt(fleet.now()));
            self.pass_on(Signal::SIGKILL, fleet);
        }
    }

    fn ask_to_stop(&mut self, signal: Signal, fleet: &Fleet) {
        if self.stop.is_none() {
            self.stop = Some(Stop::AskedAt(fleet.now()));
            self.pass_on(signal, fleet);
            // A stopped process acts on no signal until it runs.
            self.pass_on(Signal::SIGCONT, fleet);
        }
    }

    fn pass_on(&self, signal: Signal, fleet: &Fleet) {
        let order = ToAgent::Programs(ToPrograms::Signal(signal as i32));
        self.hosts.iter().dedup().for_each(|&host| fleet.send(host, &order));
    }

    /// Only a rank that will not die, or the user's wish, ends the wait for the last lines.
    fn is_given_up(&self, fleet: &Fleet) -> bool {
        matches!(self.stop, Some(Stop::KilledAt(at)) if fleet.now() - at >= DYING)
            && (self.ending.interrupted || !self.states.contains(&State::Ended))
    }
}
