//! Gets each member of a communicator what it needs to join, in the way that the user's job does.

use std::collections::HashMap;
use std::thread;

use itertools::Itertools;

use super::Session;
use super::jobs::{Job, Outcome};
use crate::cluster::Rendezvous;
use crate::diagnose::crew;
use crate::launch::Halt;
use crate::protocol::{Answer, Bytes, CommId, Mailbox, Meeting, Member, Phase, RANK_TABLE, Step};
use crate::report::Severity;
use crate::units::Rank;

const SHARED_MEMORY: &str = "/dev/shm";

pub(super) struct Group {
    pub members: Vec<Rank>,
    pub root: Member,
}

impl Group {
    pub fn job(&self, steps: impl Fn(Member) -> Vec<Step>) -> Job {
        self.members.iter().enumerate().map(|(member, &rank)| (rank, steps(member))).collect()
    }
}

fn id_in(answers: Vec<Answer>) -> Option<CommId> {
    if let Some(Answer::Id(id)) = answers.into_iter().next() { Some(id) } else { None }
}

impl Session<'_> {
    /// Has each of `roots` make an id.
    pub(super) fn create_ids(
        &mut self,
        roots: impl Iterator<Item = Rank>,
    ) -> Result<Vec<Result<CommId, Outcome>>, Halt> {
        let outcomes =
            self.run_jobs(0, roots.map(|root| vec![(root, vec![Step::CreateId])]).collect())?;
        Ok(outcomes
            .into_iter()
            .map(|outcome| id_in(outcome.answers()?.concat()).ok_or(Outcome::Lost))
            .collect())
    }

    /// For each group, a meeting for each member. `path` is the shared folder, for `File`.
    pub(super) fn meet(
        &mut self,
        groups: &[&Group],
        method: Rendezvous,
        path: &str,
    ) -> Result<Vec<Result<Vec<Meeting>, Outcome>>, Halt> {
        let to_all = |group: &Group, meeting: Meeting| vec![meeting; group.members.len()];
        if method == Rendezvous::RankTable {
            return Ok(groups
                .iter()
                .map(|group| Ok(to_all(group, Meeting::RankTable(RANK_TABLE.to_owned()))))
                .collect());
        }
        let began = self.fleet.now();
        let mut ids = self.create_ids(groups.iter().map(|group| group.members[group.root]))?;
        let (nonce, patience) = (fastrand::u64(..), self.deadlines().file_patience());
        let mailbox = |index: usize, member: Member| Mailbox {
            path: if method == Rendezvous::Shm { SHARED_MEMORY } else { path }.to_owned(),
            nonce: nonce.wrapping_add(index as u64),
            barrier: (method == Rendezvous::Shm).then_some((member, groups[index].members.len())),
            patience,
        };
        let with_id = |ids: &[Result<CommId, Outcome>]| {
            ids.iter()
                .positions(Result::is_ok)
                .filter(|_| matches!(method, Rendezvous::File | Rendezvous::Shm))
                .collect_vec()
        };

        let publish = |&index: &usize| {
            let (Group { members, root }, id) = (groups[index], ids[index].as_ref().ok()?);
            Some(vec![(members[*root], vec![Step::Publish(mailbox(index, *root), id.clone())])])
        };
        let publishing = with_id(&ids);
        for (index, outcome) in publishing
            .iter()
            .zip(self.run_jobs(0, publishing.iter().filter_map(publish).collect())?)
        {
            if let Err(outcome) = outcome.answers() {
                ids[*index] = Err(outcome);
            }
        }
        groups.iter().zip(&ids).for_each(|(group, id)| self.await_root(group, id.is_ok()));

        let fetching = with_id(&ids);
        let fetch =
            |&index: &usize| groups[index].job(|member| vec![Step::Fetch(mailbox(index, member))]);
        let mut fetched = self.run_jobs(0, fetching.iter().map(fetch).collect())?.into_iter();
        let mut meetings = Vec::new();
        for (group, id) in groups.iter().zip(ids) {
            if let (Rendezvous::Mpi, Ok(id)) = (method, &id)
                && let Some(heard) = self.broadcast(group, id)?
            {
                meetings.push(Ok(heard));
                continue;
            }
            meetings.push(id.and_then(|id| {
                match fetched.next() {
                    // Each joins with the id that it read itself.
                    Some(outcome) => outcome
                        .answers()?
                        .into_iter()
                        .map(|it| id_in(it).map(Meeting::Id).ok_or(Outcome::Lost))
                        .collect(),
                    None => Ok(to_all(group, Meeting::Id(id))),
                }
            }));
        }
        let met = groups.iter().zip(&meetings).filter(|(_, meetings)| meetings.is_ok());
        for rank in met.flat_map(|(group, _)| &group.members) {
            self.record.ranks[rank.0].times.insert(Phase::Rendezvous, self.fleet.now() - began);
        }
        Ok(meetings)
    }

    /// Each member joins with the id that MPI delivered on its host. `None` if MPI failed.
    fn broadcast(&mut self, group: &Group, id: &CommId) -> Result<Option<Vec<Meeting>>, Halt> {
        let Some(crew) = self.fleet.crew().filter(|_| self.record.crew_findings.is_empty()) else {
            return Ok(None);
        };
        let (payload, limit) = (Bytes(id.bytes.clone()), self.deadlines().phase(1));
        // The agents must keep hearing from us meanwhile.
        let broadcast = thread::spawn(move || crew.broadcast(payload, limit));
        while !broadcast.is_finished() {
            self.next()?;
        }
        let meeting = |heard: &HashMap<String, Bytes>, rank: &Rank| {
            let host = &self.record.hosts[self.record.ranks[rank.0].host.0].target.host.name;
            Meeting::Id(CommId {
                bytes: heard.get(host).cloned().unwrap_or_default().0,
                address: id.address,
            })
        };
        match broadcast.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(heard) => Ok(Some(group.members.iter().map(|rank| meeting(&heard, rank)).collect())),
            Err(failure) => {
                let finding = crew::mpi_failed("met through commdiag", &failure, Severity::Error);
                self.record.crew_findings.push(finding);
                Ok(None)
            }
        }
    }

    /// Records that the other members waited for the root's id.
    fn await_root(&mut self, group: &Group, arrived: bool) {
        let root = group.members[group.root];
        for &rank in &group.members {
            if rank != root && self.record.is_fit(rank) {
                let record = &mut self.record.ranks[rank.0];
                (record.phase, record.waited) = (Phase::Rendezvous, !arrived);
                self.record.ranks[root.0].held_up.extend((!arrived).then_some(rank));
            }
        }
    }
}
