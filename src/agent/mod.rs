//! The host's side: one agent, which describes the host and looks after its ranks.

mod ascend;
mod audit;
mod bench;
mod checks;
mod counters;
mod environment;
mod facts;
mod logs;
mod mailbox;
pub mod mpi;
mod npus;
mod output;
mod programs;
pub mod rank;
mod supervisor;
mod watchdog;

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::{Temporary, Tethered};
use crate::protocol::{
    self, Answer, BEAT, Facts, FromAgent, FromRank, ProcessId, Reader, SILENCE_LIMIT,
    ScriptFailure, ToAgent, ToRank,
};
use environment::Environment;
use programs::Programs;
use supervisor::Supervisor;
use watchdog::Watchdog;

/// How often the agent looks at its ranks and its clocks.
const TICK: Duration = Duration::from_millis(200);

enum Event {
    Controller(ToAgent),
    ControllerGone,
    Sourcing(Option<Tethered>),
    Prepared(Result<(Environment, Facts), ScriptFailure>),
    Rank(ProcessId, FromRank),
    RankHungUp(ProcessId),
}

/// Serves the controller on standard input and output until it leaves or falls silent.
pub fn run() -> io::Result<()> {
    let mut watchdog = Watchdog::start()?;
    let (events, inbox) = mpsc::channel();
    listen_to_controller(events.clone());
    say(&FromAgent::Hello { version: protocol::VERSION })?;

    let ranks = Supervisor::new(events.clone());
    let mut agent =
        Agent { ranks, programs: Programs::default(), events, script: None, published: Vec::new() };
    let served = agent.serve(&inbox, &mut watchdog);
    agent.programs.end_all();
    agent.ranks.end_all();
    agent.published.clear();
    // Unasked, that word means silence. With its input closed, the agent just closes its output.
    if served? { say(&FromAgent::Leaving) } else { Ok(()) }
}

fn say(message: &FromAgent) -> io::Result<()> {
    protocol::send(io::stdout().lock(), message)
}

fn listen_to_controller(events: Sender<Event>) {
    thread::spawn(move || {
        let mut reader = Reader::new(io::stdin());
        while let Some(message) = reader.next() {
            events.send(Event::Controller(message)).ok();
        }
        events.send(Event::ControllerGone).ok();
    });
}

struct Agent {
    events: Sender<Event>,
    ranks: Supervisor,
    programs: Programs,
    /// Held so that a script that hangs is killed when the agent leaves.
    script: Option<Tethered>,
    /// Files that ranks left for their peers. A rank that is killed cannot remove its own.
    published: Vec<Temporary>,
}

impl Agent {
    /// Gives whether its input is still open.
    fn serve(&mut self, inbox: &Receiver<Event>, watchdog: &mut Watchdog) -> io::Result<bool> {
        let (mut heard, mut spoke) = (Instant::now(), Instant::now());
        loop {
            match inbox.recv_timeout(self.ranks.next_look().unwrap_or(TICK)) {
                Ok(Event::Controller(ToAgent::Leave)) => return Ok(true),
                Ok(Event::ControllerGone) => return Ok(false),
                Ok(Event::Controller(message)) => {
                    heard = Instant::now();
                    self.obey(message)?;
                }
                Ok(Event::Sourcing(script)) => self.script = script,
                Ok(Event::Prepared(prepared)) => {
                    let facts = prepared.map(|(environment, facts)| {
                        self.ranks.environment = environment;
                        facts
                    });
                    say(&FromAgent::Prepared(facts))?;
                }
                Ok(Event::Rank(process, message)) => {
                    if let FromRank::Finished { answer: Answer::Published(path), .. } = &message {
                        self.published.push(Temporary::adopt(path.into()));
                    }
                    say(&FromAgent::Rank(process, message))?;
                }
                Ok(Event::RankHungUp(process)) => self.ranks.expect_end(process),
                Err(_) => {}
            }
            let patience = self.programs.patience.unwrap_or(SILENCE_LIMIT);
            watchdog.feed(patience)?;
            self.ranks.look().iter().try_for_each(say)?;
            if heard.elapsed() > patience {
                return Ok(true);
            }
            if spoke.elapsed() >= BEAT {
                spoke = Instant::now();
                say(&FromAgent::Beat)?;
            }
        }
    }

    fn obey(&mut self, message: ToAgent) -> io::Result<()> {
        match message {
            ToAgent::Prepare(preparation) => {
                let events = self.events.clone();
                // A script, a home folder or a sick device can block, and the agent must answer.
                thread::spawn(move || {
                    let (script, finish) = environment::prepare(preparation);
                    events.send(Event::Sourcing(script)).ok();
                    let prepared = finish().map(|prepared| {
                        let facts = facts::gather(prepared.settings, prepared.complaint);
                        (prepared.environment, facts)
                    });
                    events.send(Event::Prepared(prepared)).ok();
                });
            }
            ToAgent::StoreRankTable(table) => self.ranks.rank_table = Some(table.unpack()?),
            ToAgent::KeepLogs => self.ranks.keeps_logs = true,
            ToAgent::ReadCounters => {
                self.ranks.logs().iter().try_for_each(say)?;
                // A sick NIC's driver can block the read.
                thread::spawn(|| say(&FromAgent::Counters(counters::read())));
            }
            ToAgent::Start { process, backend, env } => {
                if let Err(error) = self.ranks.start(process, backend, env) {
                    let fault = protocol::Fault::own(format!("cannot start a process: {error}"));
                    say(&FromAgent::Rank(process, FromRank::Failed(fault)))?;
                }
            }
            ToAgent::Tell(process, message) => {
                // Shows that, if the rank stays silent, it is not for want of an agent.
                if matches!(message, ToRank::RollCall) {
                    say(&FromAgent::Beat)?;
                }
                self.ranks.tell(process, &message);
            }
            ToAgent::Kill(process) => self.ranks.kill(process),
            ToAgent::Programs(order) => self.programs.obey(order, &self.ranks)?,
            ToAgent::Beat | ToAgent::Leave => {}
        }
        Ok(())
    }
}
