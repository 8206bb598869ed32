//! `triage`: the audit, the handshake, the ring and the mesh, each with what the last left healthy.

use std::time::Duration;

use super::{LinkTest, Session, Test};
use crate::cluster::HandshakeOptions;
use crate::diagnose::plan::Pattern;
use crate::diagnose::triage;
use crate::launch::Halt;
use crate::protocol::Phase;
use crate::units::Rank;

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

    /// Gives whether all of them ran.
    fn stages(&mut self, last: &LinkTest) -> Result<bool, Halt> {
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
