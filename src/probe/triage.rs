//! `triage`: the audit, the handshake, the ring and the mesh, each with what the last left healthy.

use std::time::Duration;

use itertools::Itertools;

use super::links::Payload;
use super::{LinkTest, Session, Test};
use crate::cluster::{HandshakeOptions, Limits};
use crate::diagnose::plan::{self, Pattern};
use crate::diagnose::triage;
use crate::launch::Halt;
use crate::protocol::{BackendKind, Phase};
use crate::units::{HostId, Link, Rank};

/// More than this have a common cause, which the ring shows too.
const MOST_FAILED_CALLS: usize = 8;

impl Session<'_> {
    pub fn triage(&mut self, links: LinkTest, is_unbound: bool) -> Result<(), Halt> {
        (self.record.audit.is_wanted, self.record.audit.is_unbound) = (true, is_unbound);
        let ready = self.prepare(true).and_then(|()| self.audit());
        triage::close_audit(&mut self.record);
        self.test_prepared(ready, &Test::Triage(links))
    }

    pub(super) fn run_stages(&mut self, last: &LinkTest) -> Result<(), Halt> {
        let outcome = self.stages(last);
        for rank in (0..self.record.ranks.len()).map(Rank) {
            let has_passed = outcome == Ok(true)
                && self.record.is_alive(rank)
                && !self.record.peerless.contains(&rank);
            let phase = &mut self.record.ranks[rank.0].phase;
            if *phase == Phase::Done && !has_passed {
                *phase = Phase::Measure;
            }
        }
        outcome.map(drop)
    }

    /// Over TCP, the pairs whose calls failed in the audit would only stall the handshake.
    fn locate_failed_calls(&mut self) -> Result<(), Halt> {
        let record = &self.record;
        let first = |host| record.ranks_on(host).find(|&rank| record.is_fit(rank));
        let link = |[from, to]: [HostId; 2]| Some(Link { from: first(from)?, to: first(to)? });
        let failed: Vec<Link> = record.audit.failed_calls().filter_map(link).collect();
        if self.backend != BackendKind::Tcp || failed.is_empty() {
            return Ok(());
        }
        let mut links = plan::links(&record.topology, &record.fit_ranks(), Pattern::Ring, None);
        links.extend(plan::both_ways(failed.into_iter().take(MOST_FAILED_CALLS)));
        let links = links.into_iter().filter(|&link| record.topology.plane(link).is_some());
        let links = links.unique().collect();
        self.aside(|session| session.inquire(links, Limits::NONE, Payload::Streams, false))?;
        for rank in &self.record.links.implicated {
            (self.record.ranks[rank.0].phase, self.record.ranks[rank.0].waited) =
                (Phase::Init, true);
        }
        triage::close_stage(&mut self.record);
        Ok(())
    }

    /// Gives whether all of them ran.
    fn stages(&mut self, last: &LinkTest) -> Result<bool, Halt> {
        self.locate_failed_calls()?;
        let handshake = HandshakeOptions { waits_for_devices: true, ..HandshakeOptions::default() };
        self.once_devices_are_free(|session| session.check_init(&handshake))?;

        // A bad host costs the ring a few rounds, but would slow every round of the mesh.
        let ring = LinkTest { pattern: Pattern::Ring, suspect: None, duration: Duration::ZERO };
        let ring = matches!(last.pattern, Pattern::Mesh { .. }).then_some(&ring);
        for stage in ring.into_iter().chain([last]) {
            if !triage::close_stage(&mut self.record) {
                return Ok(false);
            }
            let ranks = self.record.ranks.iter();
            let before: Vec<_> = ranks.map(|it| (it.phase, it.waited, it.times.clone())).collect();
            let outcome = self.test_links(stage);
            for (rank, (phase, waited, times)) in self.record.ranks.iter_mut().zip(before) {
                // A rank has passed only if it passed every stage.
                if phase != Phase::Done && rank.fault.is_none() {
                    (rank.phase, rank.waited) = (phase, waited);
                }
                rank.times.extend(times);
            }
            outcome?;
        }
        Ok(true)
    }
}
