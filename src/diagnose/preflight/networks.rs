//! Sets of addresses, one on each host, and the calls that show whether they join the hosts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};

use itertools::Itertools;

use super::choices::{self, Choice};
use super::{Audit, Cluster, Host};
use crate::cluster::Request;
use crate::diagnose::Record;
use crate::diagnose::interfaces::is_link_local;
use crate::protocol::audit::{Call, Dialled, Reading};
use crate::protocol::{BackendKind, Interface};
use crate::report::SocketChoice;
use crate::units::HostId;

/// Each host calls this many peers, so a cluster of up to 17 is tried in full.
const PEERS: usize = 16;
/// Enough to tell a bad host from its neighbour, where the network is only a side question.
const FEW_PEERS: usize = 4;
const MOST_SPARES: usize = 4;

pub struct Listener {
    pub port: Reading<u16>,
    pub token: u64,
    /// How many seconds its clock was ahead of this machine's when the hosts were asked.
    pub ahead: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// What the backend bootstraps over.
    Own,
    Gloo,
    /// What another library would choose. It is shown, but not judged.
    Foreign,
    /// Tried when a choice fails, to find one that works.
    Spare,
}

pub struct Network {
    pub role: Role,
    pub library: &'static str,
    pub choices: BTreeMap<HostId, Choice>,
    /// Hosts whose address a peer has too, or that is loopback. A call would not lead to them.
    pub hidden: Vec<HostId>,
    /// Caller, callee, call.
    calls: Vec<(HostId, HostId, Call)>,
}

pub struct Attempt<'a> {
    pub from: HostId,
    pub to: HostId,
    pub result: &'a Dialled,
}

impl Attempt<'_> {
    pub fn passed(&self) -> bool {
        *self.result == Dialled::Answered
    }
}

impl Network {
    fn new(
        cluster: &Cluster,
        role: Role,
        library: &'static str,
        choose: impl Fn(&Host) -> Option<Choice>,
    ) -> Self {
        let choices = cluster.hosts.iter().filter_map(|host| Some((host.id, choose(host)?)));
        let choices: BTreeMap<_, _> = choices.collect();
        let owners = address_counts(cluster);
        let places = choices.iter().filter_map(|(&host, it)| Some((host, it.place.as_ref()?)));
        let is_hidden = |address: &IpAddr| {
            !cluster.is_one_host() && (address.is_loopback() || owners.get(address) > Some(&1))
        };
        let hidden = places.filter(|(_, (_, it))| is_hidden(it)).map(|(host, _)| host).collect();
        Self { role, library, choices, hidden, calls: Vec::new() }
    }

    pub fn place(&self, host: HostId) -> Option<&(String, IpAddr)> {
        self.choices.get(&host)?.place.as_ref()
    }

    pub fn interface(&self, host: HostId) -> Option<&str> {
        self.place(host).map(|(interface, _)| interface.as_str())
    }

    /// The calls that were made.
    pub fn attempts<'a>(&self, audit: &'a Audit) -> Vec<Attempt<'a>> {
        let attempt = |(from, to, call): &(HostId, HostId, Call)| {
            let result = audit.calls.get(&(*from, call.clone()))?;
            (!matches!(result, Dialled::NotTried(_))).then_some(Attempt {
                from: *from,
                to: *to,
                result,
            })
        };
        self.calls.iter().filter_map(attempt).collect()
    }

    /// Whether most of a host's callers got through. A few that did not have a fault of their own.
    pub fn reached(&self, audit: &Audit) -> HashMap<HostId, bool> {
        let inbound =
            self.attempts(audit).into_iter().map(|it| (it.to, it.passed())).into_group_map();
        let most = |all: Vec<bool>| 2 * all.iter().filter(|&&passed| passed).count() >= all.len();
        let unusable =
            self.choices.keys().filter(|it| self.place(**it).is_none()).chain(&self.hidden);
        let inbound = inbound.into_iter().map(|(host, all)| (host, most(all)));
        inbound.chain(unusable.map(|&host| (host, false))).collect()
    }

    /// The variable that steers this library to an interface.
    pub fn setting(&self, interface: &str) -> String {
        match self.library {
            "Gloo" => format!("GLOO_SOCKET_IFNAME={interface}"),
            "TCP" => format!("--iface {interface}"),
            library => format!("{library}_SOCKET_IFNAME=={interface}"),
        }
    }
}

impl Audit {
    /// Caller and callee of each call that failed on the network that the backend bootstraps over.
    pub fn failed_calls(&self) -> impl Iterator<Item = [HostId; 2]> {
        let own = self.networks.iter().filter(|network| network.role == Role::Own);
        let attempts = own.flat_map(|network| network.attempts(self));
        attempts.filter(|it| !it.passed()).map(|it| [it.from, it.to])
    }
}

/// How many hosts have each address.
pub fn address_counts(cluster: &Cluster) -> HashMap<IpAddr, usize> {
    let own = |host: &Host<'_>| {
        host.facts.interfaces.iter().flat_map(|it| &it.addresses).copied().unique().collect_vec()
    };
    cluster.hosts.iter().flat_map(own).counts()
}

fn at(interface: &Interface) -> Option<Choice> {
    let address = interface.addresses.iter().min_by_key(|it| (is_link_local(it), it.is_ipv6()))?;
    let place = Some((interface.name.clone(), *address));
    interface.carrier.then_some(Choice { place, rule: String::new() })
}

fn named(host: &Host, name: &str) -> Option<Choice> {
    at(host.facts.interfaces.iter().find(|it| it.name == name)?)
}

/// Those that the libraries would use.
pub fn chosen_networks(record: &Record, request: &Request) -> Vec<Network> {
    let cluster = &Cluster::of(record, request);
    let is_tcp = cluster.backend == BackendKind::Tcp;
    let mut networks = Vec::new();
    let named_interfaces = cluster.hosts.iter().map(|host| host.target.interfaces.len());
    for rail in (0..named_interfaces.max().unwrap_or(0).max(1)).filter(|_| is_tcp) {
        networks.push(Network::new(cluster, Role::Own, "TCP", |host| {
            let has_it = rail < host.target.interfaces.len().max(1);
            has_it.then(|| choices::tcp(host, rail, cluster.is_one_host(), request.ip))
        }));
    }
    let role = if is_tcp { Role::Foreign } else { Role::Own };
    if cluster.backend != BackendKind::Hccl {
        networks.push(Network::new(cluster, role, "NCCL", |host| Some(choices::nccl(host))));
    }
    if cluster.backend != BackendKind::Nccl {
        networks.push(Network::new(cluster, role, "HCCL", |host| Some(choices::hccl(host))));
    }
    networks.push(Network::new(cluster, Role::Gloo, "Gloo", choices::gloo));
    networks
}

/// Other ways to join the hosts, if a choice has failed: the fastest interfaces that all have, and
/// the way that they were reached.
pub fn spare_networks(record: &Record, request: &Request) -> Vec<Network> {
    let cluster = &Cluster::of(record, request);
    let mut chosen = cluster.audit.networks.iter().filter(|it| it.role != Role::Spare);
    if chosen.all(|network| network.reached(cluster.audit).into_values().all(|it| it)) {
        return Vec::new();
    }
    let owners = address_counts(cluster);
    let interfaces = cluster.hosts.iter().flat_map(|host| &host.facts.interfaces);
    let is_own = |address: &IpAddr| {
        owners[address] == 1 && !is_link_local(address) && !address.is_loopback()
    };
    let usable = interfaces.filter(|it| it.carrier && it.addresses.iter().any(is_own));
    let hosts_with = usable.clone().counts_by(|it| &it.name);
    let common = usable.filter(|it| 2 * hosts_with[&it.name] > cluster.hosts.len());
    let names = common.sorted_by_key(|it| Reverse(it.speed)).map(|it| &it.name).unique();
    let by_name = |name: &String| Network::new(cluster, Role::Spare, "", |host| named(host, name));
    let by_login = Network::new(cluster, Role::Spare, "", |host| {
        at(record.hosts[host.id.0].interface_with(host.facts.reached_at?)?)
    });
    names.take(MOST_SPARES).map(by_name).chain([by_login]).collect()
}

impl Audit {
    /// Keeps the networks, and gives each host's calls on them that it has not made before.
    pub fn plan_calls(&mut self, networks: Vec<Network>) -> BTreeMap<HostId, Vec<Call>> {
        let mut planned: BTreeMap<HostId, Vec<Call>> = BTreeMap::new();
        for mut network in networks {
            let hosts = network.choices.keys().copied().collect_vec();
            let peers = if network.role == Role::Own { PEERS } else { FEW_PEERS };
            for (position, &to) in hosts.iter().enumerate() {
                let (Some(&(_, address)), Some(Listener { port: Ok(port), token, .. }), false) =
                    (network.place(to), self.listeners.get(&to), network.hidden.contains(&to))
                else {
                    continue;
                };
                for offset in offsets(hosts.len(), peers) {
                    let from = hosts[(position + offset) % hosts.len()];
                    let exit = network
                        .interface(from)
                        .filter(|_| is_link_local(&address))
                        .map(str::to_owned);
                    let call =
                        Call { to: SocketAddr::new(address, *port), token: *token, from: exit };
                    let own = planned.entry(from).or_default();
                    if !own.contains(&call) && !self.calls.contains_key(&(from, call.clone())) {
                        own.push(call.clone());
                    }
                    network.calls.push((from, to, call));
                }
            }
            self.networks.push(network);
        }
        planned
    }

    /// For each host, an interface that its peers reached. One that serves all hosts comes first.
    pub fn working_interfaces<'a>(&'a self, first: &'a Network) -> HashMap<HostId, &'a str> {
        let others = self.networks.iter();
        let good = |network: &'a Network| {
            let reached = network.reached(self).into_iter().filter(|&(_, is_reached)| is_reached);
            reached.filter_map(|(host, _)| Some((host, network.interface(host)?))).collect_vec()
        };
        // A host whose choice fails should join the others where they are, if it can.
        let own = good(first);
        let usual = crate::units::mode(own.iter().map(|&(_, interface)| interface));
        let others = others.map(good).sorted_by_key(|hosts| {
            Reverse((hosts.len(), hosts.iter().any(|&(_, interface)| Some(interface) == usual)))
        });
        own.iter().copied().chain(others.flatten()).unique_by(|&(host, _)| host).collect()
    }
}

/// Neighbours and far hosts alike, and each pair in both directions.
fn offsets(hosts: usize, peers: usize) -> Vec<usize> {
    if hosts <= peers + 1 {
        return (1..hosts).collect();
    }
    let forward = (0..peers / 2).map(|step| 1 + step * (hosts - 1) / peers);
    forward.flat_map(|offset| [offset, hosts - offset]).unique().collect()
}

pub fn report(cluster: &Cluster) -> Vec<SocketChoice> {
    let shown = cluster.audit.networks.iter().filter(|it| it.role != Role::Spare);
    let rows = |network: &Network| {
        let (reached, working) =
            (network.reached(cluster.audit), cluster.audit.working_interfaces(network));
        let row = |(&host, choice): (&HostId, &Choice)| SocketChoice {
            library: network.library.to_owned(),
            host: cluster.record.name(host).to_owned(),
            interface: network.interface(host).map(str::to_owned),
            address: choice.place.as_ref().map(|&(_, address)| address),
            rule: choice.rule.clone(),
            is_reached: reached.get(&host).copied(),
            working_setting: working.get(&host).map(|interface| network.setting(interface)),
        };
        network.choices.iter().map(row).collect_vec()
    };
    shown.flat_map(rows).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_go_both_ways_and_do_not_grow_with_the_cluster() {
        for hosts in 1..300 {
            let offsets = offsets(hosts, PEERS);
            assert_eq!(offsets.len(), PEERS.min(hosts - 1), "{hosts}");
            assert!(offsets.iter().all(|&it| it > 0 && offsets.contains(&(hosts - it))), "{hosts}");
        }
    }
}
