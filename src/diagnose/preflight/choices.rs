//! The address that each library would choose on a host, by its own rules.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use itertools::Itertools;

use super::Host;
use crate::diagnose::placement::interfaces::{self, NCCL_DEFAULTS, first_match, matches};
use crate::protocol::Interface;
use crate::units::IpVersion;

#[derive(Clone)]
pub struct Choice {
    /// The interface and its address. `None` if the rule selects nothing.
    pub place: Option<(String, IpAddr)>,
    /// The setting that decided, or `its default`.
    pub rule: String,
}

const DEFAULT: &str = "its default";
pub const BY_NAME: &str = "the host's name";

fn choice(place: Option<(&Interface, IpAddr)>, rule: Option<String>) -> Choice {
    let place = place.map(|(interface, address)| (interface.name.clone(), address));
    Choice { place, rule: rule.unwrap_or_else(|| DEFAULT.to_owned()) }
}

fn owner<'a>(host: &Host<'a>, address: IpAddr) -> Option<(&'a Interface, IpAddr)> {
    let has = |it: &&Interface| match address.is_loopback() {
        true => it.addresses.iter().any(IpAddr::is_loopback),
        false => it.addresses.contains(&address),
    };
    Some((host.facts.interfaces.iter().find(has)?, address))
}

pub fn nccl(host: &Host) -> Choice {
    let root = host.variable("NCCL_COMM_ID").and_then(|id| id.parse::<SocketAddr>().ok());
    if let Some(root) = root {
        let near_root = |interface: &&Interface| {
            let addresses = host.device(&interface.name)?.addresses.iter();
            let mut subnets = addresses.flat_map(|&(address, prefix)| IpNet::new(address, prefix));
            subnets.find(|subnet| subnet.contains(&root.ip())).map(|subnet| subnet.addr())
        };
        let place = nccl_candidates(host).find_map(|it| Some((it, near_root(&it)?)));
        return choice(place, host.quote("NCCL_COMM_ID"));
    }
    // Where the library loaded, it has answered for itself.
    let asked = host.survey.bootstrap.and_then(|address| owner(host, address));
    let rule = nccl_list(host).and(host.quote("NCCL_SOCKET_IFNAME"));
    choice(asked.or_else(|| nccl_sockets(host).first().copied()), rule)
}

fn nccl_candidates<'a>(host: &Host<'a>) -> impl Iterator<Item = &'a Interface> + Clone + use<'a> {
    let needs_carrier = host.has_nccl([2, 28]);
    host.facts.interfaces.iter().filter(move |it| it.carrier || !needs_carrier)
}

/// NCCL ignores a value of one character.
fn nccl_list<'a>(host: &Host<'a>) -> Option<&'a str> {
    host.variable("NCCL_SOCKET_IFNAME").filter(|list| list.len() > 1)
}

/// NCCL bootstraps over the first of these. With no RDMA, its data may take any of them.
pub fn nccl_sockets<'a>(host: &Host<'a>) -> Vec<(&'a Interface, IpAddr)> {
    let version = host.variable("NCCL_SOCKET_FAMILY").and_then(interfaces::version_named);
    let versions = version.map_or(vec![IpVersion::V4, IpVersion::V6], |version| vec![version]);
    let lists = match nccl_list(host) {
        Some(list) => vec![list],
        None if host.has_nccl([2, 28]) => NCCL_DEFAULTS.to_vec(),
        None => vec!["ib", "^docker,lo", "docker", "lo"],
    };
    let mut selections = lists.iter().map(|list| {
        let mut selected = matches(nccl_candidates(host), list, &versions);
        selected.retain(|&(_, address)| address != Ipv6Addr::LOCALHOST);
        selected
    });
    selections.find(|selected| !selected.is_empty()).unwrap_or_default()
}

pub fn hccl(host: &Host) -> Choice {
    if let Some(address) = host.variable("HCCL_IF_IP") {
        let place = address.parse().ok().and_then(|address| owner(host, address));
        return choice(place, host.quote("HCCL_IF_IP"));
    }
    // The family is only a preference.
    let versions = match host.variable("HCCL_SOCKET_FAMILY").and_then(interfaces::version_named) {
        Some(IpVersion::V6) => [IpVersion::V6, IpVersion::V4],
        _ => [IpVersion::V4, IpVersion::V6],
    };
    let interfaces = host.facts.interfaces.iter().filter(|it| it.up);
    let place = match host.variable("HCCL_SOCKET_IFNAME") {
        Some(list) => first_match(interfaces, list, &versions),
        None => {
            let by_name = interfaces.sorted_by_key(|it| &it.name).collect_vec();
            let mut tries = versions.iter().cartesian_product(["^docker,lo", "docker", "lo"]);
            tries
                .find_map(|(&version, list)| first_match(by_name.iter().copied(), list, &[version]))
        }
    };
    choice(place, host.quote("HCCL_SOCKET_IFNAME"))
}

/// As PyTorch sets Gloo up. `None` if the lookup of the host's name did not end.
pub fn gloo(host: &Host) -> Option<Choice> {
    // Whole names only, and every one must exist.
    if let Some(list) = host.variable("GLOO_SOCKET_IFNAME").filter(|list| list.len() > 1) {
        let place = |name| {
            let interface = host.facts.interfaces.iter().find(|it| it.name == name)?;
            Some((interface, *interface.addresses.first()?))
        };
        let places: Option<Vec<_>> = list.split(',').map(place).collect();
        let first = places.and_then(|places| places.first().copied());
        return Some(choice(first, host.quote("GLOO_SOCKET_IFNAME")));
    }
    // The first that it can bind, else loopback.
    let resolved = host.state.own_addresses.as_ref().ok()?.iter().copied();
    let place = resolved.chain([IpAddr::from([127, 0, 0, 1])]).find_map(|it| owner(host, it));
    Some(choice(place, Some(BY_NAME.to_owned())))
}

/// The tcp backend's own: the interface of this number in `--iface`, else its default.
pub fn tcp(host: &Host, rail: usize, is_only_host: bool, version: Option<IpVersion>) -> Choice {
    let version = version.or(interfaces::version_in_environment(host.facts));
    let (chosen, rule) = match host.target.interfaces.get(rail) {
        Some(name) => (interfaces::named(host.facts, name), Some(format!("--iface {name}"))),
        None => {
            let names = ["NCCL_SOCKET_IFNAME", "HCCL_IF_IP", "HCCL_SOCKET_IFNAME"];
            let rule = names.iter().find_map(|name| host.quote(name));
            (interfaces::default(host.facts, is_only_host, version), rule)
        }
    };
    let place = chosen
        .ok()
        .and_then(|it| Some((it.interface, it.address_of(version.or(it.preferred_version())?)?)));
    choice(place, rule)
}
