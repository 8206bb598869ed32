//! Measures links, each in a communicator of two, for as long as an inquiry asks for more.

use std::collections::HashSet;

use itertools::Itertools;

use super::Session;
use super::jobs::Outcome;
use crate::diagnose::{Care, Inquiry, LinkFault, Measurement};
use crate::launch::Halt;
use crate::protocol::{Answer, FaultKind, Meeting, Membership, Phase, Step};
use crate::units::{Link, Rank, Seconds};

/// The receiver makes the id, so that only the sender has to connect.
const RECEIVER: usize = 0;
const SENDER: usize = 1;

type LinkResult = Result<Measurement, LinkFault>;

pub fn ring_test(session: &mut Session) -> Result<(), Halt> {
    session.progress.begin("starting ranks", 1);
    session.start(session.record.fit_ranks())?;
    let ranks = session.record.fit_ranks();
    let links = session.record.topology.rings(&ranks);
    let linked: HashSet<Rank> = links.iter().map(|link| link.from).collect();
    session.record.peerless.extend(ranks.iter().filter(|rank| !linked.contains(rank)));

    session.inquire(Inquiry::new(links, Some(session.request.tolerance)))?;
    let record = &mut session.record;
    for rank in record.inquiries.iter().flat_map(Inquiry::tried_ranks).collect_vec() {
        if record.is_fit(rank) {
            record.ranks[rank.0].phase = Phase::Done;
        }
    }
    Ok(())
}

impl Session<'_> {
    /// Adds the inquiry to the record, finished or not.
    pub(super) fn inquire(&mut self, mut inquiry: Inquiry) -> Result<(), Halt> {
        let outcome = self.answer(&mut inquiry);
        self.record.inquiries.push(inquiry);
        outcome
    }

    fn answer(&mut self, inquiry: &mut Inquiry) -> Result<(), Halt> {
        while let Some(batch) = inquiry.next(&self.record.topology, &self.record.fit_ranks()) {
            let activity =
                if batch.care == Care::Screen { "measuring links" } else { "retesting suspects" };
            self.progress.begin(activity, batch.rounds.iter().map(Vec::len).sum());
            for round in batch.rounds {
                for (link, result) in self.measure(&round, batch.care)? {
                    inquiry.record(link, batch.care, round.len() == 1, result);
                }
                self.progress.advance(round.len());
            }
        }
        Ok(())
    }

    /// A link that lost one of its ranks gets no result: that is the rank's fault, not the link's.
    fn measure(&mut self, round: &[Link], care: Care) -> Result<Vec<(Link, LinkResult)>, Halt> {
        self.start(round.iter().flat_map(|link| [link.from, link.to]))?;
        let is_fit = |link: &&Link| self.record.is_fit(link.from) && self.record.is_fit(link.to);
        let links = round.iter().filter(is_fit).copied().collect_vec();
        let ids = self.create_ids(links.iter().map(|link| link.to))?;

        let (patience, sampling) =
            (self.deadlines.link_patience(care), self.deadlines.sampling(care));
        let job = |(link, id): (Link, Option<_>)| {
            let receiver = Membership {
                meeting: Meeting::Id(id?),
                seed: fastrand::u64(..),
                member: RECEIVER,
                size: 2,
                root: RECEIVER,
                patience,
            };
            let sender = Membership { member: SENDER, ..receiver.clone() };
            let receive = vec![Step::Join(receiver), Step::Receive(sampling), Step::Destroy];
            let send = vec![Step::Join(sender), Step::Send(sampling), Step::Destroy];
            Some((link, vec![(link.to, receive), (link.from, send)]))
        };
        let (links, jobs): (Vec<Link>, _) = links.into_iter().zip(ids).filter_map(job).unzip();
        let outcomes = self.run_jobs(jobs)?;
        Ok(links
            .into_iter()
            .zip(outcomes)
            .filter_map(|(link, it)| Some((link, self.result(it)?)))
            .collect())
    }

    fn result(&self, outcome: Outcome) -> Option<LinkResult> {
        match outcome {
            Outcome::Done(answers) => match (answers[SENDER].get(1)?, answers[RECEIVER].get(1)?) {
                (Answer::Sent(sent), Answer::Received(received)) => {
                    Some(Ok(Measurement::new(sent, received)))
                }
                _ => None,
            },
            Outcome::Lost => None,
            Outcome::Broke { phase, faults } => {
                Some(Err(match faults.into_iter().max_by_key(|(_, it)| it.kind) {
                    Some((_, fault)) => LinkFault { kind: fault.kind, message: fault.message },
                    None => {
                        let message = format!(
                            "still in the {phase} phase after {}",
                            Seconds::from(self.deadlines.phase)
                        );
                        LinkFault { kind: FaultKind::Stalled, message }
                    }
                }))
            }
        }
    }
}
