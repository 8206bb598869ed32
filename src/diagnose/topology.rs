//! Which ranks can be paired, which links are alike, and which can be measured at the same time.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use crate::protocol::DeviceChoice;
use crate::report::Part;
use crate::units::{HostId, Link, Rank};

/// Where a rank sits.
#[derive(Clone, Debug)]
pub struct Seat {
    pub host: HostId,
    /// Which of its host's NICs it uses. Only ranks on the same rail can reach each other.
    pub rail: usize,
    pub device: DeviceChoice,
    pub part: Part,
}

/// Links of one class should perform alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    InHost,
    Rail(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Topology {
    pub seats: BTreeMap<Rank, Seat>,
}

impl Topology {
    /// The class of a link, or `None` if its ends cannot be paired.
    pub fn class(&self, link: Link) -> Option<Class> {
        let (from, to) = (self.seats.get(&link.from)?, self.seats.get(&link.to)?);
        let class = if from.host == to.host { Class::InHost } else { Class::Rail(from.rail) };
        (link.from != link.to && from.rail == to.rail).then_some(class)
    }

    pub fn class_name(&self, class: Class) -> String {
        let Class::Rail(rail) = class else { return "inside a host".to_owned() };
        let on_rail = self.seats.values().filter(|seat| seat.rail == rail);
        on_rail.filter_map(|seat| seat.part.nic.as_deref()).unique().take(3).join("/")
    }

    /// The sets of ranks that can form one communicator.
    pub fn communicators(&self, ranks: &[Rank]) -> Vec<Vec<Rank>> {
        groups(ranks.iter().copied(), |rank| self.seats[rank].rail)
    }

    /// The rings that cover every rank's own path: one across the hosts for each rail, and one
    /// among the ranks that share a NIC.
    pub fn rings(&self, ranks: &[Rank]) -> Vec<Link> {
        let in_hosts = groups(ranks.iter().copied(), |rank| self.nic(*rank));
        let rails = groups(in_hosts.iter().map(|ranks| ranks[0]), |rank| self.seats[rank].rail);
        let forward = rails.iter().chain(&in_hosts).flat_map(|ring| ring_of(ring)).collect_vec();
        forward.iter().copied().chain(forward.iter().map(|link| link.reversed())).unique().collect()
    }

    fn nic(&self, rank: Rank) -> (HostId, usize) {
        (self.seats[&rank].host, self.seats[&rank].rail)
    }

    /// Deals links into rounds in which no NIC has two jobs.
    pub fn rounds(&self, links: impl IntoIterator<Item = Link>) -> Vec<Vec<Link>> {
        let mut rounds: Vec<Vec<Link>> = Vec::new();
        let mut busy: HashMap<(HostId, usize), Vec<usize>> = HashMap::new();
        for link in links {
            let nics = [self.nic(link.from), self.nic(link.to)];
            let is_free = |round: &usize| {
                !nics.iter().filter_map(|nic| busy.get(nic)).any(|b| b.contains(round))
            };
            let round = (0..rounds.len()).find(is_free).unwrap_or(rounds.len());
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(link);
            nics.into_iter().for_each(|nic| busy.entry(nic).or_default().push(round));
        }
        rounds
    }
}

/// Each rank to its successor, and the last to the first.
pub fn ring_of(ranks: &[Rank]) -> impl Iterator<Item = Link> {
    let links = ranks.iter().circular_tuple_windows().map(|(&from, &to)| Link { from, to });
    links.filter(|link| link.from != link.to)
}

fn groups<K: Ord>(ranks: impl Iterator<Item = Rank>, key: impl Fn(&Rank) -> K) -> Vec<Vec<Rank>> {
    let mut groups: BTreeMap<K, Vec<Rank>> = BTreeMap::new();
    ranks.for_each(|rank| groups.entry(key(&rank)).or_default().push(rank));
    groups.into_values().collect()
}
