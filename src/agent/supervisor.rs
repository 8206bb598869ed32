//! Starts, watches and kills the rank processes of one host.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use super::environment::Environment;
use super::output::Output;
use super::{Event, logs};
use crate::backend::log_variables;
use crate::process::{Temporary, Tethered, stdio, this_program};
use crate::protocol::{
    self, BackendKind, FromAgent, ProcessId, RANK_TABLE, Reader, SCRATCH_VARIABLE, ToRank,
};
use crate::text::Tail;

/// A debugger or profiler may stop a rank for a moment.
const STOPPED_FOR_GOOD: Duration = Duration::from_secs(1);
/// How long a rank gets to end by itself.
const LEAVING: Duration = Duration::from_millis(500);
/// How long killed ranks get to release their devices before the agent leaves anyway.
const DYING: Duration = Duration::from_secs(2);
const SOON: Duration = Duration::from_millis(1);

pub struct Supervisor {
    pub environment: Environment,
    pub rank_table: Option<Vec<u8>>,
    pub keeps_logs: bool,
    events: Sender<Event>,
    ranks: HashMap<ProcessId, RankProcess>,
}

struct RankProcess {
    child: Tethered,
    socket: UnixStream,
    output: Output,
    hung_up: bool,
    stopped_since: Option<Instant>,
    /// Removed with the rank.
    scratch: Option<Temporary>,
}

impl RankProcess {
    fn log(&self, process: ProcessId) -> FromAgent {
        let scratch = self.scratch.as_ref().map(Temporary::path);
        FromAgent::Log(process, logs::collect(&self.output.last(Tail::LINES), scratch))
    }
}

impl Supervisor {
    pub fn new(events: Sender<Event>) -> Self {
        Self {
            environment: Environment::new(),
            rank_table: None,
            keeps_logs: false,
            events,
            ranks: HashMap::new(),
        }
    }

    pub fn start(
        &mut self,
        process: ProcessId,
        backend: BackendKind,
        env: Vec<(String, Option<String>)>,
    ) -> io::Result<()> {
        let (socket, theirs) = UnixStream::pair()?;
        // A stopped rank must not block its agent.
        socket.set_write_timeout(Some(protocol::BEAT))?;
        let (output, pipe) = Output::capture()?;
        let mut command = this_program("rank");
        command.env_clear().envs(&self.environment);
        for (name, value) in env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let scratch = (backend != BackendKind::Tcp).then(|| self.scratch()).transpose()?;
        if let Some(folder) = scratch.as_ref().map(Temporary::path) {
            command.env(SCRATCH_VARIABLE, folder).envs(log_variables(backend, folder));
        }
        // Vendor libraries print to standard output, so the protocol stays off it.
        command.stdin(stdio(&theirs)?).stdout(pipe.try_clone()?).stderr(pipe);
        let child = Tethered::spawn(command)?;

        let (mut reader, events) = (Reader::new(socket.try_clone()?), self.events.clone());
        thread::Builder::new().spawn(move || {
            while let Some(message) = reader.next() {
                events.send(Event::Rank(process, message)).ok();
            }
            events.send(Event::RankHungUp(process)).ok();
        })?;
        let rank =
            RankProcess { child, socket, output, hung_up: false, stopped_since: None, scratch };
        self.ranks.insert(process, rank);
        Ok(())
    }

    /// A private folder for the library's log and the rank table.
    pub fn scratch(&self) -> io::Result<Temporary> {
        let within = |parent: &Path| {
            let folder = tempfile::Builder::new()
                .prefix("commdiag-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            let folder = Temporary::adopt(folder.keep());
            let table = self
                .rank_table
                .as_ref()
                .map(|text| std::fs::write(folder.path().join(RANK_TABLE), text));
            table.transpose().map(|_| folder)
        };
        within(&std::env::temp_dir()).or_else(|_: io::Error| within(Path::new("/dev/shm")))
    }

    /// A rank that cannot be told has died, and `look` reports that.
    pub fn tell(&self, process: ProcessId, message: &ToRank) {
        if let Some(rank) = self.ranks.get(&process) {
            protocol::send(&rank.socket, message).ok();
        }
    }

    pub fn kill(&self, process: ProcessId) {
        if let Some(rank) = self.ranks.get(&process) {
            rank.child.kill();
        }
    }

    pub fn expect_end(&mut self, process: ProcessId) {
        self.ranks.entry(process).and_modify(|rank| rank.hung_up = true);
    }

    /// A rank that has hung up is about to be gone, and its peers should not wait a whole tick.
    pub fn next_look(&self) -> Option<Duration> {
        self.ranks.values().any(|rank| rank.hung_up).then_some(SOON)
    }

    /// Reaps the ranks that have ended, and reports them and those that are stopped.
    pub fn look(&mut self) -> Vec<FromAgent> {
        let mut news = Vec::new();
        self.ranks.retain(|&process, rank| {
            if let Some(exit) = rank.child.ending() {
                // Its last messages tell the phase that it died in, so they go first. This ends
                // their reader even if a child of the rank still holds the socket.
                if !rank.hung_up {
                    rank.socket.shutdown(Shutdown::Both).ok();
                    return true;
                }
                news.push(FromAgent::Ended { process, exit, output: rank.output.last_words() });
                news.extend(self.keeps_logs.then(|| rank.log(process)));
                return false;
            }
            let since = rank.stopped_since.unwrap_or_else(Instant::now);
            rank.stopped_since = rank.child.is_stopped().then_some(since);
            if rank.stopped_since.take_if(|since| since.elapsed() >= STOPPED_FOR_GOOD).is_some() {
                news.push(FromAgent::Stopped(process));
            }
            true
        });
        news
    }

    /// Those of the ranks that still run, if logs are wanted.
    pub fn logs(&self) -> Vec<FromAgent> {
        let ranks = self.ranks.iter().filter(|_| self.keeps_logs);
        ranks.map(|(&process, rank)| rank.log(process)).collect()
    }

    /// An idle rank ends by itself when its socket closes, and so releases its device in order.
    pub fn end_all(&mut self) {
        self.ranks.values().for_each(|rank| drop(rank.socket.shutdown(Shutdown::Both)));
        let began = Instant::now();
        while !self.ranks.is_empty() && began.elapsed() < DYING {
            thread::sleep(SOON);
            self.ranks.retain(|_, rank| rank.child.ending().is_none());
            if began.elapsed() > LEAVING {
                self.ranks.values().for_each(|rank| rank.child.kill());
            }
        }
    }
}
