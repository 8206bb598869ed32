//! The hosts and rank processes of one run, and the record of what becomes of them.

use std::collections::HashMap;
use std::time::Duration;

use super::deadlines::Deadlines;
use super::progress::Progress;
use crate::cluster::{Reason, Request};
use crate::diagnose::{self, RankFault, Record};
use crate::launch::{Clock, Fleet, Halt, HostEvent, Launcher};
use crate::protocol::{FromAgent, FromRank, ProcessId, ScriptFailure, ToAgent, ToRank};
use crate::units::{HostId, Rank, Seconds};

pub struct Session<'a> {
    pub(super) request: &'a Request,
    pub(super) record: Record,
    pub(super) fleet: Fleet,
    pub(super) deadlines: Deadlines,
    pub(super) progress: Progress,
    processes: HashMap<Rank, ProcessId>,
    ranks: HashMap<ProcessId, Rank>,
    processes_started: u32,
}

pub(super) enum News {
    /// The host is described in the record, or has failed.
    Settled(HostId),
    Connected(HostId),
    From(Rank, FromRank),
    /// The record says why.
    Lost(Rank),
}

impl<'a> Session<'a> {
    /// Runs `test`, and ends every process that it started, however it ends.
    pub fn run(
        request: &'a Request,
        launcher: Launcher,
        clock: Clock,
        test: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> (Record, Option<Halt>) {
        let hosts = request.targets.iter().map(|target| target.host.clone()).collect();
        let mut session = Self {
            request,
            record: Record::new(&request.targets),
            fleet: Fleet::launch(hosts, launcher, clock),
            deadlines: Deadlines::new(request.timeout),
            progress: Progress::new(),
            processes: HashMap::new(),
            ranks: HashMap::new(),
            processes_started: 0,
        };
        let connected = session.connect();
        diagnose::place(&mut session.record, request);
        let outcome = connected.and_then(|()| test(&mut session));
        session.fleet.disband();
        (session.record, outcome.err())
    }

    /// Waits until every host is described or given up.
    fn connect(&mut self) -> Result<(), Halt> {
        self.progress.begin("connecting", self.record.hosts.len());
        let mut unsettled: HashMap<HostId, Option<Duration>> =
            (0..self.record.hosts.len()).map(|host| (HostId(host), None)).collect();
        while !unsettled.is_empty() {
            match self.next()? {
                Some(News::Connected(host)) => {
                    let preparation = self.record.hosts[host.0].target.preparation.clone();
                    self.fleet.send(host, &ToAgent::Prepare(preparation));
                    unsettled.insert(host, Some(self.fleet.now() + self.deadlines.phase));
                }
                Some(News::Settled(host)) => {
                    self.progress.advance(unsettled.remove(&host).iter().count())
                }
                _ => {
                    let now = self.fleet.now();
                    let overdue =
                        unsettled.extract_if(|_, deadline| deadline.is_some_and(|at| at <= now));
                    overdue.for_each(|(host, _)| self.give_up_preparing(host));
                }
            }
        }
        Ok(())
    }

    fn give_up_preparing(&mut self, id: HostId) {
        let (host, silence) = (&mut self.record.hosts[id.0], self.fleet.silence(id));
        match host.target.preparation.script.clone() {
            Some(script) if silence < Deadlines::ROLL_CALL => {
                let problem = format!("did not finish in {}", Seconds::from(self.deadlines.phase));
                host.facts = Some(Err(ScriptFailure { script, problem, output: Vec::new() }));
            }
            _ => self.give_up(id),
        }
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
        // A host speaks only for its own ranks.
        let own = |process| {
            self.ranks.get(&process).copied().filter(|rank| self.record.ranks[rank.0].host == id)
        };
        let (rank, fault) = match event {
            HostEvent::Up(arrival) => {
                (host.launcher, host.connected_in) = (Some(arrival.transport), Some(arrival.took));
                return Ok(Some(News::Connected(id)));
            }
            HostEvent::Down(failure) => {
                host.failure.get_or_insert(failure);
                return Ok(Some(News::Settled(id)));
            }
            HostEvent::Message(FromAgent::Prepared(facts)) => {
                host.facts.get_or_insert(facts);
                return Ok(Some(News::Settled(id)));
            }
            HostEvent::Message(FromAgent::Rank(process, message)) => {
                return Ok(own(process).map(|rank| News::From(rank, message)));
            }
            HostEvent::Message(FromAgent::Ended { process, exit, output }) => {
                (own(process), RankFault::Died { exit, output })
            }
            HostEvent::Message(FromAgent::Stopped(process)) => (own(process), RankFault::Frozen),
            HostEvent::Message(_) => return Ok(None),
        };
        Ok(rank.inspect(|&rank| self.convict(rank, fault)).map(News::Lost))
    }

    /// Takes a rank out of the run, for a fault of its own.
    pub(super) fn convict(&mut self, rank: Rank, fault: RankFault) {
        self.record.ranks[rank.0].fault.get_or_insert(fault);
        self.kill(rank);
    }

    pub(super) fn is_running(&self, rank: Rank) -> bool {
        self.processes.contains_key(&rank)
    }

    pub(super) fn spawn(&mut self, rank: Rank) {
        let process = ProcessId(self.processes_started);
        self.processes_started += 1;
        self.processes.insert(rank, process);
        self.ranks.insert(process, rank);
        let host = self.record.ranks[rank.0].host;
        let local = self.record.ranks_on(host).take_while(|&other| other < rank).count();
        let env =
            [("RANK", rank.0), ("LOCAL_RANK", local), ("WORLD_SIZE", self.record.ranks.len())];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_string())).into();
        self.fleet.send(host, &ToAgent::Start { process, env });
    }

    pub(super) fn tell(&self, rank: Rank, message: ToRank) {
        if let Some(&process) = self.processes.get(&rank) {
            self.fleet.send(self.record.ranks[rank.0].host, &ToAgent::Tell(process, message));
        }
    }

    /// The only way to cancel a step: the vendors' calls have no timeout and no safe abort.
    pub(super) fn kill(&mut self, rank: Rank) {
        if let Some(process) = self.processes.remove(&rank) {
            self.ranks.remove(&process);
            self.fleet.send(self.record.ranks[rank.0].host, &ToAgent::Kill(process));
        }
    }
}
