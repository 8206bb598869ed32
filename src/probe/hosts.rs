//! What is asked of hosts rather than of ranks: their facts, their accelerators, their counters.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::Session;
use super::deadlines::Deadlines;
use super::session::News;
use crate::diagnose::{self, RankRecord, variables};
use crate::launch::Halt;
use crate::protocol::{Answer, BackendKind, Phase, ScriptFailure, Step, ToAgent};
use crate::units::{HostId, Rank, Seconds};

impl Session<'_> {
    pub(super) fn hosts(&self) -> impl Iterator<Item = HostId> + use<> {
        (0..self.record.hosts.len()).map(HostId)
    }

    /// What comes before any audit or test: connects, chooses the backend, and asks its library
    /// about each host.
    pub fn prepare(&mut self, measures_links: bool) -> Result<(), Halt> {
        let mut ready = self.connect();
        diagnose::choose_backend(&mut self.record, self.request);
        self.backend = self.record.backend;
        if self.backend != BackendKind::Tcp {
            variables::settle(&mut self.record, self.request, measures_links);
            ready = ready.and_then(|()| self.survey());
            self.forget_surveyors();
        }
        ready
    }

    /// Waits until every host is described or given up.
    pub(super) fn connect(&mut self) -> Result<(), Halt> {
        self.progress.begin("connecting", self.record.hosts.len());
        let mut unsettled: HashMap<HostId, Option<Duration>> =
            self.hosts().map(|host| (host, None)).collect();
        while !unsettled.is_empty() {
            match self.next()? {
                Some(News::Connected(host)) => {
                    let preparation = self.record.hosts[host.0].target.preparation.clone();
                    self.fleet.send(host, &ToAgent::Prepare(preparation));
                    unsettled.insert(host, Some(self.fleet.now() + self.deadlines().phase(1)));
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
        let problem = format!("did not finish in {}", Seconds::from(self.deadlines().phase(1)));
        let (host, silence) = (&mut self.record.hosts[id.0], self.fleet.silence(id));
        match host.target.preparation.script.clone() {
            Some(script) if silence < Deadlines::ROLL_CALL => {
                host.facts = Some(Err(ScriptFailure { script, problem, output: Vec::new() }));
            }
            _ => self.give_up(id),
        }
    }

    pub(super) fn load_step(&self, rank: Rank) -> Step {
        let library = self.record.hosts[self.record.ranks[rank.0].host.0].target.library.clone();
        Step::Load { backend: self.backend, library }
    }

    /// Until the real ranks are placed, one process on each host stands in the record as the rank
    /// with the host's number. Returns the hosts that can run theirs.
    pub(super) fn seat_one_per_host(&mut self) -> Vec<HostId> {
        self.record.ranks = self.hosts().map(|host| RankRecord::new(host, Phase::Start)).collect();
        self.usable_hosts()
    }

    /// Has one process on each host ask the library about its devices.
    pub(super) fn survey(&mut self) -> Result<(), Halt> {
        self.progress.begin("finding devices", 1);
        let hosts = self.seat_one_per_host();
        self.ask_surveyors(&hosts, Self::load_step)?;
        // HCCL makes an id only on an open device.
        if self.backend == BackendKind::Nccl {
            self.ask_surveyors(&hosts, |_, _| Step::CreateId)?;
        }
        self.ask_surveyors(&hosts, |_, _| Step::Discover)?;
        for id in hosts {
            let surveyor = Rank(id.0);
            self.record.troubles.extend(diagnose::survey_trouble(&self.record, surveyor));
            let host = &mut self.record.hosts[id.0];
            if host.survey.inventory.is_none() {
                host.surveyed_to = Some(self.record.ranks[surveyor.0].phase);
            }
            self.kill(surveyor);
        }
        Ok(())
    }

    /// One step at a time, so that a host with no driver still shows its library.
    fn ask_surveyors(
        &mut self,
        hosts: &[HostId],
        step: impl Fn(&Self, Rank) -> Step,
    ) -> Result<(), Halt> {
        let steps = hosts.iter().map(|&host| (host, step(self, Rank(host.0)))).collect();
        for (id, answer) in self.ask_each(steps)? {
            let survey = &mut self.record.hosts[id.0].survey;
            match answer {
                Some(Answer::Loaded(library)) => survey.library = library,
                Some(Answer::Id(id)) => survey.bootstrap = id.address,
                Some(Answer::Found(inventory)) => survey.inventory = Some(Arc::new(inventory)),
                _ => {}
            }
        }
        Ok(())
    }

    /// One step for each host's process. One that fails gives no answer, and the record says why.
    pub(super) fn ask_each(
        &mut self,
        steps: Vec<(HostId, Step)>,
    ) -> Result<Vec<(HostId, Option<Answer>)>, Halt> {
        let job = |(host, step): (HostId, Step)| (host, vec![(Rank(host.0), vec![step])]);
        let (hosts, jobs): (Vec<_>, Vec<_>) = steps.into_iter().map(job).unzip();
        let answers = self.run_jobs(0, jobs)?.into_iter().map(|it| it.answers().ok()?.pop()?.pop());
        Ok(hosts.into_iter().zip(answers).collect())
    }

    pub(super) fn usable_hosts<Hosts: FromIterator<HostId>>(&self) -> Hosts {
        self.hosts().filter(|host| self.record.hosts[host.0].usable().is_some()).collect()
    }

    /// Counters are only evidence, so a host that is slow to give them is not waited for.
    pub(super) fn read_counters(&mut self) -> Result<(), Halt> {
        let is_there = |id: &HostId| {
            let host = &self.record.hosts[id.0];
            matches!(host.facts, Some(Ok(_))) && host.failure.is_none()
        };
        let mut asked: HashSet<HostId> = self.hosts().filter(is_there).collect();
        asked.iter().for_each(|&host| self.fleet.send(host, &ToAgent::ReadCounters));
        let mut heard = self.fleet.now();
        while !asked.is_empty() && self.fleet.now() < heard + Deadlines::ROLL_CALL {
            let logged = self.log_bytes;
            let has_answered =
                matches!(self.next()?, Some(News::Settled(host)) if asked.remove(&host));
            if has_answered || self.log_bytes > logged {
                heard = self.fleet.now();
            }
        }
        Ok(())
    }
}
