//! Finds out why ranks that are all alive cannot form a communicator.

use std::collections::HashSet;

use itertools::Itertools;

use super::Session;
use super::links::Payload;
use crate::cluster::Limits;
use crate::diagnose::plan::{self, Pattern, both_ways};
use crate::diagnose::{Breakdown, LinkResults, bootstrap};
use crate::launch::Halt;
use crate::protocol::{BackendKind, Phase};
use crate::units::{Link, Rank};

/// When all name the same peer, a few of those links are enough.
const MOST_LINKS_TO_ONE_PEER: usize = 3;

impl Session<'_> {
    /// Gives the ranks that the next attempt should leave out.
    pub(super) fn look_into(
        &mut self,
        breakdowns: Vec<Breakdown>,
        all_collectives: bool,
    ) -> Result<HashSet<Rank>, Halt> {
        let links =
            breakdowns.iter().flat_map(|breakdown| self.links_used(breakdown)).unique().collect();
        let stalled_in_init = breakdowns.iter().filter(|breakdown| breakdown.phase == Phase::Init);
        let stalled_in_init = stalled_in_init
            .flat_map(|breakdown| &breakdown.members)
            .copied()
            .sorted()
            .collect_vec();
        let first = self.record.breakdowns.len();
        self.record.breakdowns.extend(breakdowns);

        let mut implicated = self.aside(|session| session.test_bootstrap(&stalled_in_init))?;
        if implicated.is_empty() {
            // A vendor's collectives can fail where its Send and Recv work.
            let payload = if self.backend == BackendKind::Tcp {
                Payload::Streams
            } else {
                Payload::Collectives { all: all_collectives }
            };
            self.aside(|session| session.inquire(links, Limits::NONE, payload, false))?;
            implicated.clone_from(&self.record.links.implicated);
        }
        for index in first..self.record.breakdowns.len() {
            let mut members = self.record.breakdowns[index].members.iter();
            self.record.breakdowns[index].explained =
                members.any(|&rank| implicated.contains(&rank) || !self.record.is_fit(rank));
        }
        Ok(implicated)
    }

    fn links_used(&self, Breakdown { members, faults, .. }: &Breakdown) -> Vec<Link> {
        let topology = &self.record.topology;
        let named = faults
            .iter()
            .filter_map(|(rank, fault)| Some(Link { from: *rank, to: *members.get(fault.peer?)? }));
        let named = named
            .into_group_map_by(|link| link.to)
            .into_values()
            .flat_map(|links| links.into_iter().take(MOST_LINKS_TO_ONE_PEER));
        let mut links = plan::links(topology, members, Pattern::Ring, None);
        if self.backend == BackendKind::Tcp {
            // Its ring runs through every rank, not only the first of each host.
            links.extend(both_ways(plan::ring_of(members).chain(named.sorted())));
        }
        links.retain(|&link| topology.plane(link).is_some());
        links
    }

    /// Runs `tests`, but keeps in the record how far each rank had got before them.
    pub(super) fn aside<T>(
        &mut self,
        tests: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        let before = self
            .record
            .ranks
            .iter()
            .map(|it| (it.phase, it.times.clone(), it.waited))
            .collect_vec();
        let outcome = tests(self);
        for (rank, before) in self.record.ranks.iter_mut().zip(before) {
            if rank.fault.is_none() {
                (rank.phase, rank.times, rank.waited) = before;
            }
        }
        outcome
    }

    /// Tests the addresses that the library chooses on the hosts of `ranks`. Gives the ranks of
    /// the hosts that cannot be reached there.
    pub(super) fn test_bootstrap(&mut self, ranks: &[Rank]) -> Result<HashSet<Rank>, Halt> {
        let fit = ranks.iter().copied().filter(|&rank| self.record.is_fit(rank));
        let envoys = fit.unique_by(|rank| self.record.ranks[rank.0].host).collect_vec();
        if self.backend == BackendKind::Tcp || envoys.len() < 2 {
            return Ok(HashSet::new());
        }
        self.start(envoys.iter().copied())?;
        let ids = self.create_ids(envoys.iter().copied())?;
        let chosen = envoys
            .iter()
            .zip(ids)
            .filter_map(|(&rank, id)| Some((rank, id.ok()?.address?)))
            .collect_vec();
        envoys.iter().for_each(|&rank| self.kill(rank));

        let topology = bootstrap::topology(&self.record, &chosen);
        let real_topology = std::mem::replace(&mut self.record.topology, topology);
        let real_results = std::mem::take(&mut self.record.links);
        self.backend = BackendKind::Tcp;
        let links =
            plan::links(&self.record.topology, &self.record.fit_ranks(), Pattern::Ring, None);
        let outcome = self.inquire(links, Limits::NONE, Payload::Streams, false);
        envoys.iter().for_each(|&rank| self.kill(rank));
        let results: LinkResults = std::mem::replace(&mut self.record.links, real_results);
        let mut findings = bootstrap::findings(&self.record, &results);
        (self.backend, self.record.topology) = (self.record.backend, real_topology);

        // A finding that blames nobody leaves no host to go on with.
        let is_blamed = |&rank: &Rank| {
            findings.iter().any(|it| {
                it.blame.hosts.is_empty()
                    || it.blame.hosts.iter().any(|host| host == self.record.host_of(rank))
            })
        };
        let implicated = ranks.iter().copied().filter(is_blamed).collect();
        let known = &mut self.record.bootstrap_findings;
        findings.retain(|finding| !known.iter().any(|it| it.is_same_as(finding)));
        known.extend(findings);
        outcome.map(|()| implicated)
    }
}
