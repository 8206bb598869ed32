//! The agents of one run: bounded fan-out, every connection's deadline, and signs of life.
//!
//! Each host has a thread that blocks as it pleases. All deadlines are kept here, so that no name
//! lookup, ssh-agent or login script can hang the run.

use std::collections::VecDeque;
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use socket2::Socket;

use super::channel::Channel;
use super::crew::Crew;
use super::{Clock, Halt, Launcher, Stage, own_fault};
use crate::cluster::{HostFailure, Reason};
use crate::hostlist::Host;
use crate::protocol::{self, BEAT, Exit, FromAgent, SILENCE_LIMIT, ToAgent, watchdog};
use crate::units::{HostId, Seconds};

/// Logins and uploads at work at once.
const FAN_OUT: usize = 64;
const SWEEP: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_millis(15);
/// How long agents get to end their ranks when the run is over.
const PARTING: Duration = Duration::from_millis(2500);
/// If no agent is heard for this long, the fault lies in what they share.
const BLACKOUT: Duration = Duration::from_millis(2500);

#[derive(Clone, Debug)]
pub struct Arrival {
    pub transport: &'static str,
    pub took: Duration,
}

pub enum HostEvent {
    Up(Arrival),
    Message(FromAgent),
    Down(HostFailure),
}

/// From a host's thread.
enum Note {
    Entered(Stage),
    Up(Arrival, Arc<Socket>),
    Message(FromAgent),
    Down(HostFailure),
}

enum State {
    Queued,
    Connecting { stage: Stage, entered: Duration, deadline: Duration },
    Up { socket: Arc<Socket>, heard: Duration },
    Down,
}

pub struct Fleet {
    launcher: Arc<Launcher>,
    clock: Clock,
    states: Vec<State>,
    queue: VecDeque<(HostId, Host)>,
    post: Sender<(HostId, Note)>,
    notes: Receiver<(HostId, Note)>,
    events: VecDeque<(HostId, HostEvent)>,
    next_sweep: Duration,
    last_beat: Instant,
    /// When all hosts were last seen to be silent together.
    blackout: Option<Duration>,
}

impl Fleet {
    pub fn launch(hosts: Vec<Host>, launcher: Launcher, clock: Clock) -> Self {
        crate::process::raise_open_files_limit();
        let (post, notes) = mpsc::channel();
        Self {
            launcher: Arc::new(launcher),
            clock,
            states: hosts.iter().map(|_| State::Queued).collect(),
            queue: (0..).map(HostId).zip(hosts).collect(),
            post,
            notes,
            events: VecDeque::new(),
            next_sweep: Duration::ZERO,
            last_beat: Instant::now(),
            blackout: None,
        }
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// For a job: hosts may be silent for `patience`, and the caller deals with signals.
    pub fn endure(&mut self, patience: Duration) -> Result<(), Halt> {
        self.clock.advance()?;
        (self.clock.patience, self.clock.halts_on_signal) = (patience, false);
        Ok(())
    }

    pub fn crew(&self) -> Option<Arc<Crew>> {
        self.launcher.crew.clone()
    }

    /// A host that cannot be written to is soon reported down.
    pub fn send(&self, host: HostId, message: &ToAgent) {
        if let State::Up { socket, .. } = &self.states[host.0]
            && protocol::send(&**socket, message).is_err()
        {
            socket.shutdown(Shutdown::Write).ok();
        }
    }

    /// How long the host's agent has been silent.
    pub fn silence(&self, host: HostId) -> Duration {
        match self.states[host.0] {
            State::Up { heard, .. } => self.now() - heard,
            _ => Duration::MAX,
        }
    }

    /// Gives a host up. Its agent, if it still runs, leaves by itself.
    pub fn dismiss(&mut self, host: HostId, mut failure: HostFailure) {
        let waited = match std::mem::replace(&mut self.states[host.0], State::Down) {
            State::Down => return,
            State::Up { socket, .. } => {
                socket.shutdown(Shutdown::Both).ok();
                self.clock.patience
            }
            State::Queued | State::Connecting { .. } => self.launcher.deadline,
        };
        // After an outage, only TCP's timers decide which hosts are heard again in time.
        if failure.reason.is_silence() && self.blackout.is_some_and(|at| self.now() - at < waited) {
            failure.reason = Reason::CutOff;
        }
        self.events.push_back((host, HostEvent::Down(failure)));
    }

    /// The next event, or `None` after a short wait, so that the caller can check its deadlines.
    pub fn next(&mut self) -> Result<Option<(HostId, HostEvent)>, Halt> {
        if self.now() >= self.next_sweep {
            self.next_sweep = self.now() + SWEEP;
            self.sweep();
        }
        if self.events.is_empty() {
            let note = self.notes.recv_timeout(LONGEST_WAIT);
            self.clock.advance()?;
            if let Ok((host, note)) = note {
                self.take(host, note);
            }
        }
        Ok(self.events.pop_front())
    }

    fn take(&mut self, host: HostId, note: Note) {
        let now = self.now();
        let (silence, patience) = (self.silence(host), self.clock.patience);
        match (note, &mut self.states[host.0]) {
            (Note::Entered(next), State::Connecting { stage, entered, deadline }) => {
                (*stage, *entered) = (next, now);
                if matches!(next, Stage::Upload | Stage::WaitingForTurn | Stage::Command) {
                    *deadline = now + self.launcher.deadline.max(SILENCE_LIMIT);
                }
            }
            (Note::Up(arrival, socket), state @ State::Connecting { .. }) => {
                socket.set_write_timeout(Some(BEAT)).ok();
                *state = State::Up { socket, heard: now };
                self.events.push_back((host, HostEvent::Up(arrival)));
                self.admit();
            }
            (Note::Up(_, too_late), _) => drop(too_late.shutdown(Shutdown::Both)),
            (Note::Message(message), State::Up { heard, .. }) => {
                *heard = now;
                self.events.push_back((host, HostEvent::Message(message)));
            }
            (Note::Down(failure), State::Up { .. })
                if matches!(failure.reason, Reason::AgentDied(_))
                    && silence > watchdog(patience) - BEAT =>
            {
                self.dismiss(host, Reason::AgentFroze.into());
            }
            // The agent gave up first. Its thread does not know how long a job's agents wait.
            (Note::Down(HostFailure { reason: Reason::WentSilent(_), evidence }), _) => {
                self.dismiss(host, HostFailure { reason: Reason::WentSilent(patience), evidence });
            }
            (Note::Down(failure), _) => self.dismiss(host, failure),
            (Note::Entered(_) | Note::Message(_), _) => {}
        }
    }

    fn is_blacked_out(&self) -> bool {
        let silences = (0..self.states.len()).map(|host| self.silence(HostId(host)));
        let mut living = self.states.iter().filter(|state| !matches!(state, State::Down));
        silences.min().is_some_and(|least| (BLACKOUT..Duration::MAX).contains(&least))
            && living.nth(1).is_some()
    }

    fn sweep(&mut self) {
        if self.is_blacked_out() {
            self.blackout = Some(self.now());
        }
        let beat = self.last_beat.elapsed() >= BEAT;
        if beat {
            self.last_beat = Instant::now();
        }
        for host in (0..self.states.len()).map(HostId) {
            match self.states[host.0] {
                State::Connecting { stage, deadline, .. } if self.now() >= deadline => {
                    let waited = format!("gave up after {}", Seconds::from(self.launcher.deadline));
                    self.dismiss(host, stage.overdue().because(waited));
                }
                State::Up { .. } if self.silence(host) > self.clock.patience => {
                    self.dismiss(host, Reason::WentSilent(self.clock.patience).into());
                }
                State::Up { .. } if beat => self.send(host, &ToAgent::Beat),
                _ => {}
            }
        }
        self.admit();
    }

    /// Starts queued hosts. One that has gone quiet costs nothing, and gives up its place.
    fn admit(&mut self) {
        if self.queue.is_empty() {
            return;
        }
        let now = self.now();
        let at_work = |state: &&State| match **state {
            State::Connecting { stage: Stage::Dialing, entered, .. } => now - entered < 4 * SWEEP,
            State::Connecting { entered, .. } => now - entered < 2 * BEAT,
            _ => false,
        };
        for _ in self.states.iter().filter(at_work).count()..FAN_OUT {
            let Some((id, host)) = self.queue.pop_front() else { return };
            let deadline = now + self.launcher.deadline;
            self.states[id.0] =
                State::Connecting { stage: Stage::Resolving, entered: now, deadline };
            let (launcher, notes) = (Arc::clone(&self.launcher), self.post.clone());
            let tend = move || tend(&launcher, &host, &|note| drop(notes.send((id, note))));
            if let Err(error) = thread::Builder::new().spawn(tend) {
                self.dismiss(id, own_fault(error));
            }
        }
    }

    /// Ends every agent, and waits a little for them to confirm that their ranks are gone.
    pub fn disband(&mut self) {
        let is_up = |state: &&State| matches!(state, State::Up { .. });
        let mut remaining = self.states.iter().filter(is_up).count();
        (0..self.states.len()).for_each(|host| self.send(HostId(host), &ToAgent::Leave));
        let deadline = Instant::now() + PARTING;
        while remaining > 0
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok((host, note)) = self.notes.recv_timeout(left)
        {
            if matches!(note, Note::Down(_)) && is_up(&&self.states[host.0]) {
                self.states[host.0] = State::Down;
                remaining -= 1;
            }
        }
    }
}

/// A host's thread: starts its agent, then relays what the agent says.
fn tend(launcher: &Launcher, host: &Host, tell: &dyn Fn(Note)) {
    let began = Instant::now();
    let agent = launcher.start_agent(host, &|stage| tell(Note::Entered(stage)));
    let failure = agent.map_or_else(std::convert::identity, |channel| {
        let arrival = Arrival { transport: channel.transport, took: began.elapsed() };
        tell(Note::Up(arrival, Arc::clone(&channel.socket)));
        relay(channel, tell)
    });
    tell(Note::Down(failure));
}

fn relay(mut channel: Channel, tell: &dyn Fn(Note)) -> HostFailure {
    let reason = loop {
        match channel.reader.next() {
            Some(FromAgent::Leaving) => {
                // Slurm would wait for a killed srun, and log its step as failed.
                if channel.transport == "srun" {
                    channel.ends_within(PARTING);
                }
                break Reason::WentSilent(SILENCE_LIMIT);
            }
            Some(FromAgent::Exited { status, .. }) => {
                break Reason::AgentDied(Some(Exit::from_shell(status)));
            }
            Some(message) => tell(Note::Message(message)),
            None => {
                if let Some(failure) = channel.killed_client() {
                    return failure;
                }
                // Only a local agent is itself the process at the far end.
                break Reason::AgentDied(channel.close().filter(|_| channel.transport == "local"));
            }
        }
    };
    HostFailure { reason, evidence: channel.reader.other_output.last(3) }
}
