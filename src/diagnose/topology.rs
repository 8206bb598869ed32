//! Which ranks can be paired, which links are alike, and which can be measured at the same time.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;

use crate::protocol::{Accelerator, BackendKind, DeviceChoice, Inventory, PathKind};
use crate::report::Part;
use crate::units::{HostId, Link, Rank};

/// Where a rank sits.
#[derive(Clone, Debug)]
pub struct Seat {
    pub host: HostId,
    /// Across hosts, a rank is paired with those of the same number.
    pub rail: usize,
    /// Ranks of one host with the same number share a NIC.
    pub nic: usize,
    pub backend: BackendKind,
    pub device: DeviceChoice,
    /// The host's accelerators, and which of them is this rank's.
    pub accelerator: Option<(Arc<Inventory>, usize)>,
    pub part: Part,
}

impl Seat {
    pub fn accelerator(&self) -> Option<&Accelerator> {
        self.accelerator.as_ref().map(|(inventory, index)| &inventory.devices[*index])
    }

    pub fn inventory(&self) -> Option<&Inventory> {
        self.accelerator.as_ref().map(|(inventory, _)| &**inventory)
    }
}

/// A set of paths on which any healthy rank can stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Plane {
    /// With no kind of path: TCP over loopback.
    Inside(HostId, Option<PathKind>),
    Rail(usize),
    CrossRail,
}

/// Links of one class should perform alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class<'a> {
    models: [Option<&'a str>; 2],
    way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Way {
    Inside(Option<PathKind>),
    /// Healthy PCIe paths differ severalfold, so only the same two devices are alike.
    Uncharted([Option<usize>; 2]),
    /// Each of a host's interfaces may lead to another kind of network.
    Interface(usize),
    Network,
    SuperPod,
    CrossRail,
}

/// What only one link of a round may use.
#[derive(PartialEq, Eq, Hash)]
enum Resource<'a> {
    Rank(Rank),
    Nic(HostId, usize),
    Uplink(HostId, &'a str),
    BetweenSockets(HostId),
}

#[derive(Clone, Debug, Default)]
pub struct Topology {
    pub seats: BTreeMap<Rank, Seat>,
}

impl Topology {
    /// `None` if the link's ends cannot be paired.
    pub fn plane(&self, link: Link) -> Option<Plane> {
        let (from, to) = (self.seats.get(&link.from)?, self.seats.get(&link.to)?);
        if from.host != to.host {
            let reach = [from, to]
                .iter()
                .filter_map(|seat| seat.inventory())
                .all(|it| it.reaches_other_hosts);
            return reach.then_some(if from.rail == to.rail {
                Plane::Rail(from.rail)
            } else {
                Plane::CrossRail
            });
        }
        match (&from.accelerator, &to.accelerator) {
            _ if link.from == link.to => None,
            (Some((inventory, a)), Some((_, b))) => {
                inventory.paths.get(*a)?.get(*b)?.map(|kind| Plane::Inside(from.host, Some(kind)))
            }
            // A socket that is bound to one interface cannot reach another of the same host.
            _ => (from.nic == to.nic).then_some(Plane::Inside(from.host, None)),
        }
    }

    pub fn class(&self, link: Link, plane: Plane) -> Class<'_> {
        let seats = [&self.seats[&link.from], &self.seats[&link.to]];
        let [pod, other_pod] = seats.map(|seat| seat.inventory()?.super_pod.as_ref());
        let way = match plane {
            Plane::Inside(_, Some(PathKind::Uncharted)) => {
                let [a, b] = seats.map(|seat| seat.part.device);
                Way::Uncharted([a.min(b), a.max(b)])
            }
            Plane::Inside(_, kind) => Way::Inside(kind),
            _ if pod.is_some() && pod == other_pod => Way::SuperPod,
            Plane::Rail(rail) if seats[0].accelerator.is_none() => Way::Interface(rail),
            Plane::Rail(_) => Way::Network,
            Plane::CrossRail => Way::CrossRail,
        };
        Class { models: seats.map(|seat| seat.accelerator().map(|it| it.model.as_str())), way }
    }

    pub fn class_name(&self, link: Link) -> &str {
        match self.plane(link).map(|plane| self.class(link, plane).way) {
            Some(Way::Inside(None)) | None => "loopback",
            Some(Way::Inside(Some(PathKind::Nvlink))) => "NVLink",
            Some(Way::Inside(Some(PathKind::Sio))) => "SIO",
            Some(Way::Inside(Some(PathKind::Hccs))) => "HCCS",
            Some(Way::Inside(Some(PathKind::PcieSwitch))) => "PCIe switch",
            Some(Way::Inside(Some(PathKind::Pcie))) => "PCIe",
            Some(Way::Inside(Some(PathKind::AcrossSockets))) => "across sockets",
            Some(Way::Inside(Some(PathKind::Uncharted)) | Way::Uncharted(_)) => "unknown PCIe",
            Some(Way::Inside(Some(PathKind::SameDevice))) => "same GPU",
            Some(Way::Interface(_)) => {
                self.seats[&link.from].part.nic.as_deref().unwrap_or_default()
            }
            Some(Way::Network) => "network",
            Some(Way::SuperPod) => "super pod",
            Some(Way::CrossRail) => "cross-rail",
        }
    }

    /// Sets of ranks that may each form one communicator. A rank that fits none is left over.
    pub fn communicators(&self, ranks: &[Rank], one_host_each: bool) -> Vec<Vec<Rank>> {
        let hosts = groups(ranks.iter().copied(), |rank| self.seats[rank].host);
        groups(hosts.into_iter().flat_map(|ranks| self.legal_together(ranks)), |rank| {
            let seat = &self.seats[rank];
            let confined =
                one_host_each || seat.inventory().is_some_and(|it| !it.reaches_other_hosts);
            (seat.accelerator.is_none().then_some(seat.rail), confined.then_some(seat.host))
        })
    }

    /// All of a host's devices always go together. Fewer must all be able to pair.
    fn legal_together(&self, ranks: Vec<Rank>) -> Vec<Rank> {
        let inventory = self.seats[&ranks[0]].inventory();
        let Some(inventory) = inventory.filter(|it| it.devices.len() != ranks.len()) else {
            return ranks;
        };
        let around = |&first: &Rank| {
            let mut kept = vec![first];
            for &from in &ranks {
                if kept.iter().all(|&to| self.plane(Link { from, to }).is_some()) {
                    kept.push(from);
                }
            }
            let allowed =
                inventory.group_sizes.iter().copied().filter(|&size| size <= kept.len()).max();
            kept.into_iter().sorted().take(allowed.unwrap_or(usize::MAX)).collect_vec()
        };
        ranks.iter().rev().map(around).max_by_key(Vec::len).unwrap_or_default()
    }

    fn resources(&self, link: Link) -> Vec<Resource<'_>> {
        let plane = self.plane(link);
        let mut resources = Vec::new();
        for rank in [link.from, link.to] {
            let seat = &self.seats[&rank];
            resources.push(Resource::Rank(rank));
            resources.extend(match plane {
                Some(Plane::Inside(host, Some(PathKind::AcrossSockets | PathKind::Uncharted))) => {
                    Some(Resource::BetweenSockets(host))
                }
                Some(Plane::Inside(_, Some(kind))) if kind != PathKind::SameDevice => None,
                _ => Some(Resource::Nic(seat.host, seat.nic)),
            });
            if let Some(Plane::Inside(host, Some(PathKind::Pcie | PathKind::AcrossSockets))) = plane
            {
                let uplink = seat.accelerator().and_then(|it| it.uplink.as_deref());
                resources.push(Resource::Uplink(host, uplink.unwrap_or_default()));
            }
        }
        resources
    }

    /// Deals each link into the first round in which it shares nothing with another.
    pub fn rounds(&self, links: impl IntoIterator<Item = Link>) -> Vec<Vec<Link>> {
        let mut rounds: Vec<Vec<Link>> = Vec::new();
        // A bit for each round in which the resource is taken.
        let mut busy: HashMap<Resource, Vec<u64>> = HashMap::new();
        for link in links {
            let resources = self.resources(link);
            let mut taken = vec![0; rounds.len() / 64 + 1];
            for bits in resources.iter().filter_map(|resource| busy.get(resource)) {
                taken.iter_mut().zip(bits).for_each(|(word, bits)| *word |= bits);
            }
            let full_words = taken.iter().take_while(|&&word| word == u64::MAX).count();
            let round = 64 * full_words + taken[full_words].trailing_ones() as usize;
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(link);
            for resource in resources {
                let bits = busy.entry(resource).or_default();
                bits.resize(taken.len(), 0);
                bits[round / 64] |= 1 << (round % 64);
            }
        }
        rounds
    }
}

/// `ranks` in sets of equal key, all in their given order.
pub fn groups<K: Hash + Eq>(
    ranks: impl IntoIterator<Item = Rank>,
    key: impl Fn(&Rank) -> K,
) -> Vec<Vec<Rank>> {
    let (mut groups, mut positions) = (Vec::<Vec<Rank>>::new(), HashMap::new());
    for rank in ranks {
        let position = *positions.entry(key(&rank)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(rank);
    }
    groups
}
