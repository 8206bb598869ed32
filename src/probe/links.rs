//! Tries links, each in a communicator of two, for as long as an inquiry asks for more.

use std::collections::HashSet;

use itertools::Itertools;

use super::jobs::{Job, Outcome};
use super::{LinkTest, Session};
use crate::cluster::Limits;
use crate::diagnose::{Inquiry, LinkFault, Measurement, Observation, Order, Probe, Round, plan};
use crate::launch::Halt;
use crate::protocol::{Answer, BackendKind, CommId, FaultKind, Meeting, Membership, Phase, Step};
use crate::report::Status;
use crate::units::{Link, Rank, Seconds};

/// The receiver makes the id, so that over TCP only the sender has to connect.
const RECEIVER: usize = 0;
const SENDER: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Payload {
    /// Timed, and one way.
    Streams,
    /// The handshake's own checks.
    Collectives { all: bool },
}

impl Session<'_> {
    pub(super) fn test_links(&mut self, test: &LinkTest) -> Result<(), Halt> {
        self.progress.begin("starting ranks", 1);
        self.start(self.record.fit_ranks())?;
        let ranks = self.record.fit_ranks();
        let mut links = plan::links(&self.record.topology, &ranks, test.pattern, test.suspect);
        let linked: HashSet<Rank> = links.iter().map(|link| link.from).collect();
        self.record.peerless.extend(ranks.iter().filter(|rank| !linked.contains(rank)));
        self.record.links.spare_retests(&mut links);

        let began = self.fleet.now();
        let outcome = loop {
            let outcome = self.inquire(links.clone(), self.request.limits, Payload::Streams, true);
            let any_left = links
                .iter()
                .any(|link| self.record.is_fit(link.from) && self.record.is_fit(link.to));
            if outcome.is_err() || !any_left || self.fleet.now() - began >= test.duration {
                break outcome;
            }
        };
        if outcome.is_ok() && self.record.links.init_failed_across_hosts {
            self.aside(|session| session.test_bootstrap(&ranks))?;
        }
        // A rank has passed only if a link shows that it works: to another host, if it has any.
        let is_across =
            |link: &Link| self.record.ranks[link.from.0].host != self.record.ranks[link.to.0].host;
        let outward: HashSet<Rank> =
            links.iter().filter(|link| is_across(link)).map(|link| link.from).collect();
        let ok = self
            .record
            .links
            .links
            .iter()
            .filter(|link| link.status == Status::Ok && outcome.is_ok());
        let ends = ok.flat_map(|link| {
            [link.from.rank, link.to.rank].map(|rank| (rank, link.from.host != link.to.host))
        });
        let good: HashSet<Rank> = ends
            .filter(|(rank, across)| *across || !outward.contains(rank))
            .map(|(rank, _)| rank)
            .collect();
        let is_confined = |rank: &Rank| {
            self.record.topology.seats[rank].inventory().is_some_and(|it| !it.reaches_other_hosts)
        };
        if self.record.hosts.len() > 1 && ranks.iter().any(is_confined) {
            self.record.skipped.insert(
                "links between hosts: this chip communicates only inside a host".to_owned(),
            );
        }
        for rank in self.record.fit_ranks().into_iter().filter(|rank| linked.contains(rank)) {
            let record = &mut self.record.ranks[rank.0];
            record.phase = if good.contains(&rank) { Phase::Done } else { Phase::Measure };
        }
        outcome
    }

    /// Adds the results to the record, finished or not. If the links are not `wanted` for their
    /// own sake, the report marks them as extra.
    pub(super) fn inquire(
        &mut self,
        links: Vec<Link>,
        limits: Limits,
        payload: Payload,
        wanted: bool,
    ) -> Result<(), Halt> {
        let mut inquiry = Inquiry::new(&self.record.topology, links, limits);
        let outcome = self.answer(&mut inquiry, payload);
        let mut results = std::mem::take(&mut self.record.links);
        results.add(&self.record, &inquiry, wanted);
        self.record.links = results;
        outcome
    }

    fn answer(&mut self, inquiry: &mut Inquiry, payload: Payload) -> Result<(), Halt> {
        self.progress.begin("measuring links", inquiry.planned().len());
        while let Some(Round { orders, is_screen }) =
            inquiry.next(&self.record.topology, &self.record.fit_ranks())
        {
            if !is_screen {
                self.progress.begin("retesting suspects", orders.len());
            }
            for (order, observation) in self.try_links(&orders, payload)? {
                inquiry.record(&self.record.topology, order, observation);
            }
            self.progress.advance(orders.len());
        }
        Ok(())
    }

    /// A link that lost one of its ranks gets no result: that is the rank's fault, not the link's.
    fn try_links(
        &mut self,
        orders: &[Order],
        payload: Payload,
    ) -> Result<Vec<(Order, Observation)>, Halt> {
        let is_fit = |session: &Self, order: &Order| {
            session.record.is_fit(order.link.from) && session.record.is_fit(order.link.to)
        };
        let mut orders = orders.iter().copied().filter(|order| is_fit(self, order)).collect_vec();
        self.start(orders.iter().flat_map(|order| [order.link.from, order.link.to]))?;
        orders.retain(|order| is_fit(self, order));
        let ids = self.create_ids(orders.iter().map(|order| order.link.to))?;

        let (ready, failed): (Vec<_>, Vec<_>) =
            orders.into_iter().zip(ids).partition_map(|(order, id)| match id {
                Ok(id) => itertools::Either::Left((order, self.pair_job(order, id, payload))),
                Err(outcome) => itertools::Either::Right((order, outcome)),
            });
        let (orders, jobs): (Vec<Order>, Vec<Job>) = ready.into_iter().unzip();
        let outcomes = orders.into_iter().zip(self.run_jobs(0, jobs)?).chain(failed);
        let observed =
            outcomes.filter_map(|(order, outcome)| Some((order, self.observation(outcome)?)));
        Ok(observed
            .flat_map(|(order, observation)| self.implications(order, observation, payload))
            .collect())
    }

    fn pair_job(&self, Order { link, probe }: Order, id: CommId, payload: Payload) -> Job {
        let (patience, sampling) =
            (self.deadlines().link_patience(probe), self.deadlines().sampling(probe));
        let receiver = Membership {
            meeting: Meeting::Id(id),
            seed: fastrand::u64(..),
            member: RECEIVER,
            size: 2,
            root: RECEIVER,
            is_timed: false,
            patience,
        };
        let sender = Membership { member: SENDER, ..receiver.clone() };
        let (receive, send) = match (probe, payload) {
            // The receiver's kernel answers, for as long as its listener stays open.
            (Probe::PacketSize, _) => (vec![], vec![Step::FindLargestPacket]),
            (_, Payload::Streams) => (
                vec![Step::Receive(sampling), Step::Destroy],
                vec![Step::Send(sampling), Step::Destroy],
            ),
            (_, Payload::Collectives { all }) => {
                let verify = Step::Verify { all_collectives: all };
                (vec![verify.clone(), Step::Destroy], vec![verify, Step::Destroy])
            }
        };
        let joining = |membership, then: Vec<Step>| [vec![Step::Join(membership)], then].concat();
        vec![(link.to, joining(receiver, receive)), (link.from, joining(sender, send))]
    }

    fn observation(&self, outcome: Outcome) -> Option<Observation> {
        Some(match outcome {
            Outcome::Done(mut answers) => {
                let mut second = |member: usize| answers[member].drain(..).nth(1);
                match (second(SENDER)?, second(RECEIVER)) {
                    (Answer::Sent(sent), Some(Answer::Received(received))) => {
                        Observation::Measured(Measurement::new(sent, received))
                    }
                    (Answer::LargestPacket { passes, mtu }, _) => {
                        Observation::LargestPacket { passes, mtu }
                    }
                    (Answer::Verified { .. }, Some(Answer::Verified { .. })) => Observation::Passed,
                    _ => return None,
                }
            }
            Outcome::Lost => return None,
            Outcome::Broke { phase, faults } => {
                // Of two that say as much: the sender's over TCP, and else the earlier.
                let telling = match self.backend {
                    BackendKind::Tcp => faults.into_iter().max_by_key(|(_, it)| it.kind),
                    _ => faults.into_iter().rev().max_by_key(|(_, it)| it.kind),
                };
                Observation::Failed(match telling {
                    Some((rank, fault)) => LinkFault {
                        kind: fault.kind,
                        phase,
                        // A vendor's fault can stand for both directions, so they do not tell whose it is.
                        message: match self.backend {
                            BackendKind::Tcp => fault.message,
                            _ => format!("on rank {rank}, {fault}"),
                        },
                        log: fault.log,
                    },
                    None => {
                        let message = format!(
                            "still in the {phase} phase after {}",
                            Seconds::from(self.deadlines().phase(2))
                        );
                        LinkFault { kind: FaultKind::Stalled, phase, message, log: Vec::new() }
                    }
                })
            }
        })
    }

    /// What one result says. A vendor's failure costs a whole deadline, so none is spent twice.
    fn implications(
        &self,
        order: Order,
        observation: Observation,
        payload: Payload,
    ) -> Vec<(Order, Observation)> {
        let Observation::Failed(fault) = &observation else {
            let back = Order { link: order.link.reversed(), ..order };
            let back = (payload != Payload::Streams).then(|| (back, observation.clone()));
            return std::iter::once((order, observation)).chain(back).collect();
        };
        if self.backend == BackendKind::Tcp {
            return vec![(order, observation)];
        }
        // Their screen is as patient as any retest, and a communicator has no direction.
        let holds_for_both = payload != Payload::Streams || fault.phase == Phase::Init;
        let links =
            std::iter::once(order.link).chain(holds_for_both.then(|| order.link.reversed()));
        links.map(|link| (Order { link, probe: Probe::Patient }, observation.clone())).collect()
    }
}
