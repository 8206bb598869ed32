//! `init-check`: forms communicators, moves verified data, and goes on without whoever fails.

use std::collections::HashSet;
use std::time::Duration;

use itertools::Itertools;

use super::Session;
use super::jobs::Outcome;
use crate::diagnose::{Breakdown, Inquiry, ring_of};
use crate::launch::Halt;
use crate::protocol::{CommId, Meeting, Membership, Phase, Step};
use crate::units::{Link, Rank};

/// Each attempt leaves out the ranks that the one before showed to be at fault.
const ATTEMPTS: usize = 3;
const ROOT: usize = 0;

pub fn init_check(session: &mut Session) -> Result<(), Halt> {
    let mut left_out = HashSet::new();
    for attempt in 0..ATTEMPTS {
        let mut pending = session.record.fit_ranks();
        pending.retain(|rank| {
            !left_out.contains(rank) && session.record.ranks[rank.0].phase != Phase::Done
        });
        // A rank that is left alone proves nothing by trying again.
        let groups = session.record.topology.communicators(&pending);
        let with_peers =
            groups.into_iter().filter(|group| attempt == 0 || group.len() > 1).concat();
        session.progress.begin("forming communicators", 5);
        session.start(with_peers.iter().copied())?;
        let ready =
            with_peers.into_iter().filter(|&rank| session.record.is_fit(rank)).collect_vec();
        let groups = session.record.topology.communicators(&ready);
        let breakdowns = session.shake_hands(groups)?;
        if !breakdowns.is_empty() {
            left_out.extend(session.look_into(breakdowns)?);
        }
    }
    Ok(())
}

impl Session<'_> {
    /// Takes all groups through the phases in step, so that a phase's time is its own.
    fn shake_hands(&mut self, groups: Vec<Vec<Rank>>) -> Result<Vec<Breakdown>, Halt> {
        self.progress.advance(1);
        let began = self.fleet.now();
        let ids = self.create_ids(groups.iter().map(|group| group[ROOT]))?;
        let mut groups: Vec<(Vec<Rank>, CommId)> = (groups.into_iter().zip(ids))
            .filter_map(|(group, id)| {
                self.await_id(&group, id.is_some(), began).then_some((group, id?))
            })
            .collect();

        let (deadlines, seed) = (self.deadlines, fastrand::u64(..));
        let join = |member, size, id: &CommId| {
            let patience = deadlines.handshake_patience(size);
            Step::Join(Membership {
                meeting: Meeting::Id(id.clone()),
                seed,
                member,
                size,
                root: ROOT,
                patience,
            })
        };
        let steps: [&dyn Fn(usize, usize, &CommId) -> Step; 3] =
            [&join, &|_, _, _| Step::Verify { all_collectives: false }, &|_, _, _| Step::Destroy];
        let mut breakdowns = Vec::new();
        for step in steps {
            self.progress.advance(1);
            let job = |(group, id): &(Vec<Rank>, CommId)| {
                (0..)
                    .zip(group)
                    .map(|(member, &rank)| (rank, vec![step(member, group.len(), id)]))
                    .collect()
            };
            let mut outcomes = self.run_jobs(groups.iter().map(job).collect())?.into_iter();
            groups.retain(|(members, _)| match outcomes.next() {
                Some(Outcome::Done(_)) => true,
                Some(Outcome::Broke { phase, faults }) => {
                    breakdowns.push(Breakdown {
                        phase,
                        members: members.clone(),
                        faults,
                        explained: false,
                    });
                    false
                }
                _ => false,
            });
        }
        for (members, _) in groups {
            members.iter().for_each(|rank| self.record.ranks[rank.0].phase = Phase::Done);
            self.record.peerless.extend(members.into_iter().exactly_one());
        }
        Ok(breakdowns)
    }

    /// Records that the members waited for the root's id, and passes `arrived` on.
    fn await_id(&mut self, group: &[Rank], arrived: bool, since: Duration) -> bool {
        let others = group.iter().filter(|&&rank| rank != group[ROOT] && self.record.is_fit(rank));
        for rank in others.copied().collect_vec() {
            let record = &mut self.record.ranks[rank.0];
            (record.phase, record.waited) = (Phase::Rendezvous, !arrived);
            match arrived {
                true => drop(record.times.insert(Phase::Rendezvous, self.fleet.now() - since)),
                false => self.record.ranks[group[ROOT].0].held_up.push(rank),
            }
        }
        arrived
    }

    /// Tests, in pairs, the links that failed handshakes used. Gives the ranks to leave out.
    fn look_into(&mut self, breakdowns: Vec<Breakdown>) -> Result<HashSet<Rank>, Halt> {
        let used = |breakdown: &Breakdown| {
            let Breakdown { members, faults, .. } = breakdown;
            let named = faults.iter().filter_map(|(rank, fault)| {
                Some(Link { from: *rank, to: *members.get(fault.peer?)? })
            });
            // When all name the same peer, a few are enough.
            let named = named.sorted_by_key(|link| link.to).chunk_by(|link| link.to);
            let named = named.into_iter().flat_map(|(_, links)| links.take(3)).collect_vec();
            ring_of(members).chain(named).flat_map(|link| [link, link.reversed()]).collect_vec()
        };
        let links =
            breakdowns.iter().flat_map(used).unique().filter(|link| link.from != link.to).collect();
        let first = self.record.breakdowns.len();
        self.record.breakdowns.extend(breakdowns);

        // The report is to show how far each rank got in the handshake, not in these tests.
        let before = self.record.ranks.iter().map(|it| (it.phase, it.times.clone())).collect_vec();
        let outcome = self.inquire(Inquiry::new(links, None));
        for (rank, (phase, times)) in self.record.ranks.iter_mut().zip(before) {
            if rank.fault.is_none() && phase != Phase::Done {
                (rank.phase, rank.times, rank.waited) = (phase, times, true);
            }
        }
        let record = &mut self.record;
        let implicated =
            record.inquiries.last().map(|it| it.implicated(&record.topology)).unwrap_or_default();
        for index in first..record.breakdowns.len() {
            let mut members = record.breakdowns[index].members.iter();
            record.breakdowns[index].explained =
                members.any(|&rank| implicated.contains(&rank) || !record.is_fit(rank));
        }
        outcome.map(|()| implicated)
    }
}
