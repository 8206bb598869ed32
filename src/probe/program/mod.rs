//! Starts the user's program on every host or on none, and sees it to its end.

mod lines;
mod watch;

use std::collections::HashSet;
use std::time::Duration;

pub use lines::Lines;
pub use watch::{Ending, Failure};

use super::Session;
use crate::diagnose::{self, program};
use crate::launch::{Halt, HostEvent};
use crate::protocol::{FromAgent, FromPrograms, Program, SILENCE_LIMIT, ToAgent, ToPrograms};
use crate::units::{HostId, Seconds};
use watch::Watch;

/// A job should outlive a stall that would fail a test.
const PATIENCE: Duration = Duration::from_secs(60);
/// Output on its way from all hosts together, and the bounds of one host's share.
const IN_FLIGHT: usize = 32 << 20;
const WINDOWS: (usize, usize) = (32 << 10, 2 << 20);

pub struct Launch {
    pub program: Program,
    pub keep_going: bool,
    /// From asking the ranks to stop until killing them.
    pub grace: Duration,
    pub lines: Lines,
}

impl Session<'_> {
    /// `None` if nothing was started. The record then says why.
    pub fn launch(&mut self, launch: Launch) -> Result<Option<Ending>, Halt> {
        let connected = self.connect();
        diagnose::choose_backend(&mut self.record, self.request);
        self.backend = self.record.backend;
        connected?;
        if program::needs_survey(&self.record, self.request) {
            self.survey()?;
        }
        self.record.ranks.clear();
        let port = self.rehearse(&launch.program)?;
        let Some(plan) = program::plan(&mut self.record, self.request, port) else {
            return Ok(None);
        };
        self.progress.finish();

        let patience = self.request.timeout.unwrap_or(PATIENCE).max(SILENCE_LIMIT);
        let window = (IN_FLIGHT / plan.len()).clamp(WINDOWS.0, WINDOWS.1);
        let hosts =
            self.hosts().zip(&plan).flat_map(|(host, ranks)| ranks.iter().map(move |_| host));
        let watch = match Watch::new(launch, hosts.collect(), &self.record) {
            Ok(watch) => watch,
            Err(problem) => return Ok(Some(Ending::of_problem(problem))),
        };
        // A signal from before the watch began still halts the run, with nothing started.
        self.fleet.endure(patience)?;
        for (host, ranks) in self.hosts().zip(plan) {
            self.fleet
                .send(host, &ToAgent::Programs(ToPrograms::Start { ranks, window, patience }));
        }
        Ok(Some(watch.run(&mut self.fleet, &mut self.record)))
    }

    /// Has every host check that the program could start. Gives a free port of the first.
    fn rehearse(&mut self, program: &Program) -> Result<u16, Halt> {
        let mut asked: HashSet<HostId> = self.usable_hosts();
        for &host in &asked {
            if let Some(table) = &self.request.rank_table {
                self.fleet.send(host, &ToAgent::StoreRankTable(table.parcel.clone()));
            }
            let order = ToPrograms::Rehearse { program: program.clone(), wants_port: host.0 == 0 };
            self.fleet.send(host, &ToAgent::Programs(order));
        }
        let (limit, began, mut port) = (self.deadlines().phase(1), self.fleet.now(), 0);
        while !asked.is_empty() && self.fleet.now() - began < limit {
            let Some((host, event)) = self.fleet.next()? else { continue };
            match event {
                HostEvent::Message(FromAgent::Programs(FromPrograms::Rehearsed(outcome))) => {
                    match outcome {
                        Ok(free) => port = free.unwrap_or(port),
                        Err(problem) => program::refuse(&mut self.record, host, &problem),
                    }
                }
                HostEvent::Down(failure) => {
                    self.record.hosts[host.0].failure.get_or_insert(failure);
                }
                _ => continue,
            }
            asked.remove(&host);
        }
        let problem = format!("looking for the program took over {}", Seconds::from(limit));
        asked.into_iter().for_each(|host| program::refuse(&mut self.record, host, &problem));
        Ok(port)
    }
}
