//! The hosts and rank processes of one run, and the record of what becomes of them.

use std::collections::HashMap;
use std::time::Duration;

use super::Test;
use super::deadlines::Deadlines;
use super::progress::Progress;
use crate::cluster::{Reason, Request};
use crate::diagnose::{self, RankFault, Record, variables};
use crate::launch::{Clock, Fleet, Halt, HostEvent, Launcher};
use crate::protocol::{BackendKind, FromAgent, FromRank, ProcessId, ToAgent, ToRank};
use crate::units::{HostId, Rank};

pub struct Session<'a> {
    pub(super) request: &'a Request,
    pub(super) record: Record,
    pub(super) fleet: Fleet,
    pub(super) progress: Progress,
    /// What the ranks load. It differs from the record's only while bootstrap addresses are tested.
    pub(super) backend: BackendKind,
    processes: HashMap<Rank, ProcessId>,
    ranks: HashMap<ProcessId, Rank>,
    processes_started: u32,
    /// Killed ranks that may still hold their device, and when each device is free again.
    dying: HashMap<ProcessId, Rank>,
    free_at: HashMap<Rank, Duration>,
    /// If logs are wanted: the processes that have not sent theirs. One with no rank described its host.
    unlogged: Option<HashMap<ProcessId, (HostId, Option<Rank>)>>,
    pub(super) log_bytes: usize,
}

/// Past this, only the logs of ranks that have failed are kept.
const MOST_LOG_BYTES: usize = 256 << 20;

pub(super) enum News {
    /// The host has answered what it was asked, or has failed. The record has it.
    Settled(HostId),
    Connected(HostId),
    From(Rank, FromRank),
    /// The record says why.
    Lost(Rank),
}

impl<'a> Session<'a> {
    /// Does `work`, and ends every process that it started, however it ends.
    pub fn run<T>(
        request: &'a Request,
        launcher: Launcher,
        clock: Clock,
        work: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> (Record, Result<T, Halt>) {
        let hosts = request.targets.iter().map(|target| target.host.clone()).collect();
        let mut session = Self {
            request,
            record: Record::new(&request.targets),
            fleet: Fleet::launch(hosts, launcher, clock),
            progress: Progress::new(),
            backend: BackendKind::Tcp,
            processes: HashMap::new(),
            ranks: HashMap::new(),
            processes_started: 0,
            dying: HashMap::new(),
            free_at: HashMap::new(),
            unlogged: None,
            log_bytes: 0,
        };
        let outcome = work(&mut session);
        session.fleet.disband();
        (session.record, outcome)
    }

    /// Does `work`, and has the record keep the ranks' logs and the hosts' last counters.
    pub fn keeping_logs(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.unlogged = Some(HashMap::new());
        work(self)?;
        self.read_counters()
    }

    pub fn test(&mut self, test: &Test) -> Result<(), Halt> {
        let ready = self.prepare(matches!(test, Test::Links(_)));
        self.test_prepared(ready, test)
    }

    /// Processes that only described their hosts opened no device, and their numbers were not ranks'.
    pub(super) fn forget_surveyors(&mut self) {
        (self.dying, self.free_at) = Default::default();
    }

    /// The ranks are placed even if the run is not `ready`, so that the report can list them.
    pub fn test_prepared(&mut self, ready: Result<(), Halt>, test: &Test) -> Result<(), Halt> {
        diagnose::place(&mut self.record, self.request);
        ready?;
        match test {
            Test::Handshake(options) => self.once_devices_are_free(|it| it.check_init(options)),
            Test::Links(links) => self.once_devices_are_free(|it| it.test_links(links)),
            Test::Bench(bench) => self.once_devices_are_free(|it| it.bench(bench)),
            Test::Triage(links) => self.run_stages(links),
        }?;
        let is_read_later = self.unlogged.is_some();
        if is_read_later || self.record.links.links.is_empty() {
            Ok(())
        } else {
            self.read_counters()
        }
    }

    /// An NPU is held for a while after any job is killed, our own last run included. So `test`
    /// is made again if it met one, unless that would forget a fault.
    pub(super) fn once_devices_are_free(
        &mut self,
        test: impl Fn(&mut Self) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        test(self)?;
        if !self.record.met_only_held_devices() {
            return Ok(());
        }
        self.progress.announce(
            "an earlier process still holds some devices; testing again once they are free",
        );
        self.record.fit_ranks().into_iter().for_each(|rank| self.kill(rank));
        self.record.forget_test();
        test(self)
    }

    pub(super) fn deadlines(&self) -> Deadlines {
        Deadlines::new(self.request.timeout, self.backend)
    }

    /// For a host whose agent does not answer when it must.
    pub(super) fn give_up(&mut self, host: HostId) {
        let reason = Reason::WentSilent(self.fleet.silence(host));
        self.record.hosts[host.0].failure.get_or_insert(reason.clone().into());
        self.fleet.dismiss(host, reason.into());
    }

    /// The next news, or `None` when it is time to look at deadlines.
    pub(super) fn next(&mut self) -> Result<Option<News>, Halt> {
        let Some((id, event)) = self.fleet.next()? else {
            self.progress.tick();
            return Ok(None);
        };
        let host = &mut self.record.hosts[id.0];
        match event {
            HostEvent::Up(arrival) => {
                (host.launcher, host.connected_in) = (Some(arrival.transport), Some(arrival.took));
                if self.unlogged.is_some() {
                    self.fleet.send(id, &ToAgent::KeepLogs);
                }
                return Ok(Some(News::Connected(id)));
            }
            HostEvent::Down(failure) => drop(host.failure.get_or_insert(failure)),
            HostEvent::Message(FromAgent::Prepared(facts)) => drop(host.facts.get_or_insert(facts)),
            HostEvent::Message(FromAgent::Counters(counters)) => {
                host.counters_after = Some(counters)
            }
            HostEvent::Message(FromAgent::Log(process, text)) => {
                self.keep_log(id, process, &text);
                return Ok(None);
            }
            HostEvent::Message(message) => return Ok(self.about_a_rank(id, message)),
        }
        Ok(Some(News::Settled(id)))
    }

    fn keep_log(&mut self, host: HostId, process: ProcessId, text: &str) {
        let owner = self.unlogged.as_mut().and_then(|it| it.remove(&process));
        let Some(owner) = owner.filter(|owner| owner.0 == host && !text.is_empty()) else { return };
        self.log_bytes += text.len();
        let has_failed = owner.1.is_some_and(|rank| !self.record.is_alive(rank));
        let kept = match self.log_bytes <= MOST_LOG_BYTES || has_failed {
            true => text,
            false => "# a log is left out, as the bundle is full\n",
        };
        self.record.logs.entry(owner).or_default().push_str(kept);
    }

    fn about_a_rank(&mut self, host: HostId, message: FromAgent) -> Option<News> {
        if let FromAgent::Ended { process, .. } = &message
            && let Some(rank) = self.dying.remove(process)
        {
            self.free_at.insert(
                rank,
                self.fleet.now() + Deadlines::new(None, self.record.backend).cool_down(),
            );
        }
        // A host speaks only for its own ranks.
        let own = |process| {
            self.ranks.get(&process).copied().filter(|rank| self.record.ranks[rank.0].host == host)
        };
        let (rank, fault) = match message {
            FromAgent::Rank(process, message) => return Some(News::From(own(process)?, message)),
            FromAgent::Ended { process, exit, output } => {
                (own(process)?, RankFault::Died { exit, output })
            }
            FromAgent::Stopped(process) => (own(process)?, RankFault::Frozen),
            _ => return None,
        };
        self.convict(rank, fault);
        Some(News::Lost(rank))
    }

    /// Takes a rank out of the run, for a fault of its own.
    pub(super) fn convict(&mut self, rank: Rank, fault: RankFault) {
        let is_news = self.record.is_fit(rank) && !matches!(fault, RankFault::Failed(_));
        self.record.ranks[rank.0].fault.get_or_insert(fault);
        // Testing the others can take minutes, and whoever watches need not wait for that.
        if is_news && let Some(line) = diagnose::describe_fault(&self.record, rank) {
            self.progress.announce(&line);
        }
        self.kill(rank);
    }

    pub(super) fn is_running(&self, rank: Rank) -> bool {
        self.processes.contains_key(&rank)
    }

    /// Waits until the devices of `ranks` can be opened again.
    pub(super) fn await_devices(&mut self, ranks: &[Rank]) -> Result<(), Halt> {
        let is_held = |session: &Self, rank| {
            session.free_at.get(rank).is_some_and(|&at| at > session.fleet.now())
        };
        while self.backend != BackendKind::Tcp && ranks.iter().any(|rank| is_held(self, rank)) {
            self.next()?;
        }
        Ok(())
    }

    pub(super) fn spawn(&mut self, rank: Rank) {
        let process = ProcessId(self.processes_started);
        self.processes_started += 1;
        self.processes.insert(rank, process);
        self.ranks.insert(process, rank);
        if let Some(unlogged) = &mut self.unlogged {
            let seated = self.record.topology.seats.contains_key(&rank).then_some(rank);
            unlogged.insert(process, (self.record.ranks[rank.0].host, seated));
        }
        let env = variables::of_rank(&self.record, self.request, rank);
        self.fleet.send(
            self.record.ranks[rank.0].host,
            &ToAgent::Start { process, backend: self.backend, env },
        );
    }

    pub(super) fn tell(&self, rank: Rank, message: ToRank) {
        if let Some(&process) = self.processes.get(&rank) {
            self.fleet.send(self.record.ranks[rank.0].host, &ToAgent::Tell(process, message));
        }
    }

    /// The only way to cancel a step: the vendors' calls have no timeout and no safe abort.
    pub(super) fn kill(&mut self, rank: Rank) {
        let Some(process) = self.processes.remove(&rank) else { return };
        self.ranks.remove(&process);
        self.fleet.send(self.record.ranks[rank.0].host, &ToAgent::Kill(process));
        if self.backend != BackendKind::Tcp {
            self.dying.insert(process, rank);
            self.free_at
                .insert(rank, self.fleet.now() + Deadlines::RELEASE + self.deadlines().cool_down());
        }
    }
}
