//! Which NPU pings which, and whom the answers blame.
//!
//! Each pings the NPU of its own number on the next host: those are the paths that every job uses,
//! and a ring crosses any split. The two ends of a ping that failed then try other partners.
//! One that reaches none is blamed only once it has tried every group that the answers leave apart,
//! since it may just be on the other side of a split.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::super::{Cluster, Sheet};
use super::{Npu, first, npus, pods};
use crate::cluster::Request;
use crate::diagnose::Record;
use crate::protocol::audit::ascend::{Echoes, Fabric, Ping};
use crate::protocol::audit::{Reading, Unknown};
use crate::protocol::npus::Chip;
use crate::units::{HostId, mode};

/// A ping that fails takes seconds, and an NPU sends one at a time.
const FURTHER_PARTNERS: usize = 2;
pub const FURTHER_ROUNDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct End {
    pub host: HostId,
    /// Physical.
    pub id: usize,
    /// Ends of one rail must reach each other. Those of two need not.
    pub rail: usize,
    pub address: IpAddr,
    /// Ends of two super pods have no HCCS between them.
    plane: usize,
    /// The two dies of an A3 card do not answer each other.
    card: usize,
}

/// A ping, planned or made.
pub struct Sounding {
    pub from: End,
    pub to: End,
    pub ping: Ping,
    pub is_first_round: bool,
    pub result: Reading<Echoes>,
}

impl Sounding {
    fn new(fabric: Fabric, from: End, to: End, is_first_round: bool) -> Self {
        let result = Err(Unknown::Blocked("its process failed".to_owned()));
        Self {
            from,
            to,
            ping: Ping { fabric, from: from.id, to: to.address },
            is_first_round,
            result,
        }
    }
}

/// The ends that one fabric should join, by rail.
type Plane = (Fabric, BTreeMap<usize, Vec<End>>);

/// Without those that have a finding for their link or their address.
fn planes(cluster: &Cluster) -> Vec<Plane> {
    let all = npus(cluster, &mut Sheet::default());
    let linked = all.iter().filter(|npu| npu.port().is_some_and(|port| port.is_up));
    let roce = linked.filter_map(|npu| Some((npu, npu.address()?)));
    let family = mode(roce.clone().map(|(_, address)| address.is_ipv4()));
    let roce = roce.filter(|(_, address)| Some(address.is_ipv4()) == family);
    let in_pods = all.iter().filter_map(|npu| {
        Some(((pods::of(npu.host)?, pods::physical(npu.host)), (npu, first(&npu.listed.vnic)?)))
    });
    let in_pods = in_pods.into_group_map().into_iter().sorted_by_key(|(pod, _)| *pod);
    let hccs = in_pods.zip(1..).map(|((_, members), at)| (Fabric::Hccs, rails(&all, members, at)));
    [(Fabric::Roce, rails(&all, roce.collect(), 0))].into_iter().chain(hccs).collect()
}

/// By physical id. Where containers leave a host no id in common with the others, by position.
fn rails(all: &[Npu], members: Vec<(&Npu, IpAddr)>, plane: usize) -> BTreeMap<usize, Vec<End>> {
    let hosts_with = all.iter().counts_by(|npu| npu.id);
    let by_host = all.iter().map(|npu| (npu.host.id, npu.id)).into_group_map();
    let by_position = by_host.values().any(|own| own.iter().all(|id| hosts_with[id] == 1));
    let owners = members.iter().counts_by(|(_, address)| *address);
    let mut rails: BTreeMap<usize, Vec<End>> = BTreeMap::new();
    for (npu, address) in members.into_iter().filter(|(_, address)| owners[address] == 1) {
        let (host, id) = (npu.host.id, npu.id);
        let rail = if by_position { by_host[&host].partition_point(|&it| it < id) } else { id };
        let card = if npu.chip == Chip::A3 { id / 2 } else { id };
        rails.entry(rail).or_default().push(End { host, id, rail, address, plane, card });
    }
    rails
}

pub fn first_pings(record: &Record, request: &Request) -> Vec<Sounding> {
    planes(&Cluster::of(record, request)).iter().flat_map(rings).collect()
}

fn rings((fabric, rails): &Plane) -> Vec<Sounding> {
    let rails = rails.values().filter(|rail| rail.len() > 1);
    let pairs = rails.flat_map(|rail| rail.iter().zip(rail.iter().cycle().skip(1)));
    pairs.map(|(&from, &to)| Sounding::new(*fabric, from, to, true)).collect()
}

/// None, once more would decide nothing.
pub fn further_pings(record: &Record, request: &Request) -> Vec<Sounding> {
    next_round(&planes(&Cluster::of(record, request)), &record.audit.soundings)
}

fn next_round(planes: &[Plane], made: &[Sounding]) -> Vec<Sounding> {
    if made.iter().all(|it| it.is_first_round) {
        return planes.iter().flat_map(|plane| witnesses(plane, made)).collect();
    }
    let mut planned = Vec::new();
    for fabric in [Fabric::Roce, Fabric::Hccs] {
        let own = made.iter().filter(|it| it.ping.fabric == fabric);
        let trials =
            own.filter_map(|it| Some((it.from, it.to, it.result.as_ref().ok()?.are_all())));
        for (from, untried) in isolated(&trials.collect_vec()) {
            let partners = untried.into_iter().take(FURTHER_PARTNERS);
            planned.extend(partners.map(|to| Sounding::new(fabric, from, to, false)));
        }
    }
    planned
}

fn witnesses((fabric, rails): &Plane, made: &[Sounding]) -> Vec<Sounding> {
    let made = made.iter().filter(|it| it.ping.fabric == *fabric);
    let ends = |passed: bool| -> BTreeSet<End> {
        let alike =
            made.clone().filter(|it| it.result.as_ref().is_ok_and(|it| it.are_all() == passed));
        alike.flat_map(|it| [it.from, it.to]).collect()
    };
    let (proven, suspects) = (ends(true), ends(false));
    let mut planned = Vec::new();
    for (number, rail) in rails {
        for (at, &from) in rail.iter().enumerate().filter(|(_, it)| suspects.contains(it)) {
            let partners = if rail.len() > 2 {
                // Its two neighbours have been tried. Each suspect starts at its own place, so
                // that no end answers them all.
                let others = rail.iter().cycle().skip(at + 2).take(rail.len() - 3);
                others.sorted_by_key(|it| !proven.contains(it)).take(FURTHER_PARTNERS).collect()
            } else {
                // With two hosts, only another rail can tell the ends apart, if it is routed.
                let is_apart = |other: &End| {
                    rail.iter().all(|it| (it.host, it.card) != (other.host, other.card))
                };
                let others =
                    rails.iter().filter(|(it, ends)| *it != number && ends.iter().all(is_apart));
                let best =
                    others.min_by_key(|(_, ends)| !ends.iter().all(|it| proven.contains(it)));
                best.into_iter().flat_map(|(_, ends)| ends).take(FURTHER_PARTNERS).collect_vec()
            };
            planned.extend(partners.into_iter().map(|&to| Sounding::new(*fabric, from, to, false)));
        }
    }
    planned
}

/// Two ends, and whether the ping between them passed.
type Trial = (End, End, bool);

pub fn culprits(trials: &[Trial]) -> BTreeSet<End> {
    let decided = isolated(trials).into_iter().filter(|(_, untried)| untried.is_empty());
    decided.map(|(end, _)| end).collect()
}

/// The ends that failed with two partners or more and passed with none, though one of those
/// partners passed with another end of that rail. Each comes with one end from every group of its
/// rail that it has yet to try.
fn isolated(trials: &[Trial]) -> BTreeMap<End, Vec<End>> {
    let partners = |wanted: bool| {
        let alike = trials.iter().filter(|(.., passed)| *passed == wanted);
        alike.flat_map(|&(a, b, _)| [(a, b), (b, a)]).unique().into_group_map()
    };
    let (good, bad) = (partners(true), partners(false));
    let ends = good.keys().chain(bad.keys()).copied().sorted().dedup().collect_vec();
    let index = |end: &End| ends.partition_point(|it| it < end);
    let mut groups = UnionFind::new(ends.len());
    for (a, b, _) in trials.iter().filter(|(.., passed)| *passed) {
        groups.union(index(a), index(b));
    }
    let group = |end: &End| groups.find(index(end));
    let envoys = ends.iter().unique_by(|it| (it.plane, it.rail, group(it)));
    let envoys = envoys.copied().into_group_map_by(|it| (it.plane, it.rail));

    let suspects = bad.iter().filter(|(end, failed)| {
        let mut reached = failed.iter().filter_map(|partner| good.get(partner)).flatten();
        !good.contains_key(end) && failed.len() > 1 && reached.any(|it| it.rail == end.rail)
    });
    let with_untried = |(end, failed): (&End, &Vec<End>)| {
        let tried: BTreeSet<usize> = failed.iter().chain([end]).map(group).collect();
        let envoys = envoys[&(end.plane, end.rail)].iter().copied();
        (*end, envoys.filter(|it| !tried.contains(&group(it))).collect())
    };
    suspects.map(with_untried).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All rounds, on hosts of two rails. `passes` is asked of each pair in both orders.
    fn blamed(hosts: usize, passes: impl Fn(&End, &End) -> bool) -> Vec<(usize, usize)> {
        let end = |host, id| End {
            host: HostId(host),
            id,
            rail: id,
            plane: 0,
            card: id,
            address: [192, 0, 2, 1].into(),
        };
        let rails = (0..2).map(|id| (id, (0..hosts).map(|host| end(host, id)).collect()));
        let planes = [(Fabric::Roce, rails.collect())];
        let passes = |it: &Sounding| passes(&it.from, &it.to) && passes(&it.to, &it.from);
        let mut made = Vec::new();
        for round in 0..=FURTHER_ROUNDS {
            let planned = if round == 0 { rings(&planes[0]) } else { next_round(&planes, &made) };
            for mut it in planned {
                it.result = Ok(Echoes { sent: 3, received: if passes(&it) { 3 } else { 0 } });
                made.push(it);
            }
        }
        let trials = made.iter().map(|it| (it.from, it.to, passes(it))).collect_vec();
        culprits(&trials).iter().map(|it| (it.host.0, it.id)).collect()
    }

    #[test]
    fn dead_ports_are_named_wherever_two_of_their_rail_work() {
        for (hosts, is_routed) in (3..11).cartesian_product([false, true]) {
            for dead in (1..=3.min(hosts - 2)).flat_map(|count| (0..hosts).combinations(count)) {
                let found = blamed(hosts, |a, b| {
                    (is_routed || a.rail == b.rail) && !(a.id == 1 && dead.contains(&a.host.0))
                });
                assert_eq!(found, dead.iter().map(|&host| (host, 1)).collect_vec(), "of {hosts}");
            }
        }
    }

    #[test]
    fn two_hosts_are_told_apart_only_through_another_rail() {
        let is_alive = |it: &End| (it.host.0, it.id) != (1, 0);
        assert_eq!(blamed(2, |a, _| is_alive(a)), [(1, 0)]);
        assert_eq!(blamed(2, |a, b| is_alive(a) && a.rail == b.rail), []);
    }

    #[test]
    fn a_cut_a_split_or_a_dead_rail_blames_nobody() {
        for hosts in 2..12 {
            assert_eq!(blamed(hosts, |a, b| (a.host.0, b.host.0) != (0, 1)), []);
            assert_eq!(blamed(hosts, |a, _| a.rail != 0), []);
            for side in (2..hosts - 1).flat_map(|count| (0..hosts).combinations(count)) {
                let is_in = |it: &End| side.contains(&it.host.0);
                assert_eq!(blamed(hosts, |a, b| is_in(a) == is_in(b)), [], "{side:?} of {hosts}");
            }
        }
    }
}
