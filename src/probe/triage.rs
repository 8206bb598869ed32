//! `triage`: the audit, the handshake, the ring and the mesh, each with what the last left healthy.

use std::time::Duration;

use super::{LinkTest, Session, Test};
use crate::cluster::HandshakeOptions;
use crate::diagnose::plan::Pattern;
use crate::diagnose::triage;
use crate::launch::Halt;
use crate::protocol::Phase;

impl Session<'_> {
    pub fn triage(&mut self, links: LinkTest) -> Result<(), Halt> {
        self.record.audit.is_wanted = true;
        let ready = self.prepare(true).and_then(|()| self.audit());
        triage::close_audit(&mut self.record);
        self.test_prepared(ready, &Test::Triage(links))
    }

    pub(super) fn run_stages(&mut self, last: &LinkTest) -> Result<(), Halt> {
        let handshake = HandshakeOptions { waits_for_devices: true, ..HandshakeOptions::default() };
        // A bad host costs the ring a few rounds, but would slow every round of the mesh.
        let ring = LinkTest { pattern: Pattern::Ring, duration: Duration::ZERO, ..*last };
        let ring = matches!(last.pattern, Pattern::Mesh { .. }).then_some(&ring);

        let mut outcome = self.check_init(&handshake);
        for stage in ring.into_iter().chain([last]) {
            if outcome.is_err() || !triage::close_stage(&mut self.record) {
                break;
            }
            let before: Vec<_> = self
                .record
                .ranks
                .iter()
                .map(|it| (it.phase, it.waited, it.times.clone()))
                .collect();
            outcome = self.test_links(stage);
            for (rank, (phase, waited, times)) in self.record.ranks.iter_mut().zip(before) {
                // A rank has passed only if it passed every stage.
                if phase != Phase::Done && rank.fault.is_none() {
                    (rank.phase, rank.waited) = (phase, waited);
                }
                rank.times.extend(times);
            }
        }
        if outcome.is_err() {
            // Whatever had passed had later stages still to come.
            let passed = self.record.ranks.iter_mut().filter(|rank| rank.phase == Phase::Done);
            passed.for_each(|rank| rank.phase = Phase::Measure);
        }
        outcome
    }
}
