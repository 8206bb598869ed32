//! The addresses, MTUs and speeds of the hosts' interfaces.

use std::collections::{BTreeMap, HashSet};

use ipnet::IpNet;
use itertools::Itertools;

use super::choices::nccl_sockets;
use super::networks::{Role, address_counts};
use super::sheet::usual;
use super::{Cluster, Host, Sheet, error, note, warning};
use crate::protocol::audit::NetDevice;
use crate::protocol::{BackendKind, Interface};
use crate::report::{Action, Code, Part, Severity};
use crate::units::Bandwidth;

/// The names of the interfaces that carry a job's traffic on this host.
pub fn in_use<'a>(cluster: &Cluster<'a>, host: &Host<'a>) -> HashSet<&'a str> {
    let chosen =
        cluster.audit.networks.iter().filter(|it| matches!(it.role, Role::Own | Role::Gloo));
    let chosen = chosen.filter_map(|network| network.interface(host.id));
    let named = host.target.interfaces.iter().map(String::as_str);
    chosen.chain(named).chain(host.roce_interfaces()).filter(|&name| name != "lo").collect()
}

pub fn subnets(device: &NetDevice) -> impl Iterator<Item = IpNet> + Clone {
    let subnets =
        device.addresses.iter().flat_map(|&(address, prefix)| IpNet::new(address, prefix));
    // A single address has no neighbours, and IPv6 ties each link-local one to its interface.
    subnets.filter(|it| match it {
        IpNet::V4(v4) => {
            v4.prefix_len() < 32 && !v4.addr().is_link_local() && !v4.addr().is_loopback()
        }
        IpNet::V6(_) => false,
    })
}

pub fn overlaps(cluster: &Cluster, sheet: &mut Sheet) {
    let owners = address_counts(cluster);
    for (host, devices) in sheet.each(cluster, |state| &state.links) {
        let used = in_use(cluster, host);
        let up = host
            .facts
            .interfaces
            .iter()
            .filter(|it| it.up)
            .filter_map(|it| devices.get_key_value(&it.name));
        let all = up
            .flat_map(|(name, device)| subnets(device).map(move |net| (name.as_str(), device, net)))
            .collect_vec();
        let (mut names, mut evidence, mut are_nested) = (Vec::new(), Vec::new(), false);
        for (a, b) in all.iter().filter(|it| used.contains(it.0)).cartesian_product(&all) {
            let overlap = a.2.contains(&b.2.trunc()) || b.2.contains(&a.2.trunc());
            // RDMA over InfiniBand does not go by these addresses.
            let is_safe = |it: &NetDevice| it.guards_arp || it.has_source_route || it.is_infiniband;
            let is_one_subnet = a.2.trunc() == b.2.trunc();
            let is_handled = is_safe(a.1) && is_safe(b.1);
            // A narrower subnet takes some of the peers' addresses away; a wider one takes none.
            let takes_a_peer = || owners.keys().any(|it| b.2.contains(it) && *it != b.2.addr());
            let is_narrower = b.2.prefix_len() > a.2.prefix_len();
            if a.0 != b.0
                && overlap
                && !is_handled
                && (is_one_subnet || (is_narrower && takes_a_peer()))
            {
                names.extend([a.0, b.0]);
                evidence.extend([a, b].map(|(name, _, net)| format!("{name} has {net}")));
                are_nested |= !is_one_subnet;
            }
        }
        if !names.is_empty() {
            let what = format!(
                "the subnets of {} overlap, so the order of routes and ARP replies decides which carries the traffic",
                names.iter().sorted().dedup().join(", ")
            );
            let fix = match are_nested {
                true => {
                    "Move one of them to a subnet of its own. For Docker's bridge, set `bip` in /etc/docker/daemon.json."
                }
                false => {
                    "Give each its own subnet. Or run `sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2`, and add an `ip rule add from ADDRESS table N` for each."
                }
            };
            sheet.flag(
                host,
                cluster.across_hosts(warning(Code::SameSubnetMultiNic, what, fix)),
                evidence,
            );
        }
        let shared = all.iter().find(|(_, _, net)| owners.get(&net.addr()) > Some(&1));
        let has_mpi = host.state.system.as_ref().is_ok_and(|system| system.has_mpi);
        let own = cluster.audit.networks.first().and_then(|network| network.interface(host.id));
        if let (Some((name, _, net)), true, Some(own)) = (shared, has_mpi, own) {
            let what = format!(
                "Open MPI will try {name}, whose address {} other hosts have too",
                net.addr()
            );
            let fix = format!(
                "Give mpirun `--mca btl_tcp_if_include {own} --mca oob_tcp_if_include {own}`."
            );
            sheet.flag(host, note(Code::MpiOwnNetworkFailure, what, fix), []);
        }
    }
}

/// Whether NCCL sends data over a stray interface depends on its search, so this is only a note.
pub fn stray_sockets(cluster: &Cluster, sheet: &mut Sheet) {
    let shared = facing(cluster).into_values().flatten().map(|(host, it)| (host.id, &it.name));
    let shared: HashSet<_> = shared.collect();
    let is_many = cluster.backend == BackendKind::Nccl && cluster.hosts.len() > 1;
    for host in cluster.hosts.iter().filter(|host| is_many && host.active_ports().is_empty()) {
        let names = nccl_sockets(host).into_iter().map(|(it, _)| &it.name).collect_vec();
        let Some((first, others)) = names.split_first() else { continue };
        let strays = others.iter().filter(|&&name| !shared.contains(&(host.id, name))).join(", ");
        if !strays.is_empty() {
            let what = format!(
                "with no RDMA, NCCL may also send data over {strays}, whose subnet no peer is on"
            );
            let fix = format!("Set NCCL_SOCKET_IFNAME=={first}.");
            sheet.flag(host, note(Code::WrongSocketInterface, what, fix), []);
        }
    }
}

type Member<'c, 'a> = (&'c Host<'a>, &'a Interface);

/// Interfaces that face each other: those on one subnet, and else those of one name.
fn facing<'c, 'a>(cluster: &'c Cluster<'a>) -> BTreeMap<String, Vec<Member<'c, 'a>>> {
    let owners = address_counts(cluster);
    let members = cluster.hosts.iter().flat_map(|host| {
        let live = host.facts.interfaces.iter().filter(|it| it.carrier);
        live.filter_map(move |it| Some((host, it, subnets(host.device(&it.name)?).next())))
    });
    let members =
        members.filter(|(_, _, subnet)| subnet.is_none_or(|it| owners.get(&it.addr()) == Some(&1)));
    let hosts_on = members
        .clone()
        .filter_map(|(host, _, net)| Some((net?.trunc(), host.id)))
        .unique()
        .counts_by(|(net, _)| net);
    let mut groups: BTreeMap<String, Vec<Member>> = BTreeMap::new();
    for (host, interface, subnet) in members {
        let key = match subnet.map(|it| it.trunc()).filter(|it| hosts_on[it] > 1) {
            Some(subnet) => subnet.to_string(),
            None if in_use(cluster, host).contains(interface.name.as_str()) => {
                interface.name.clone()
            }
            None => continue,
        };
        groups.entry(key).or_default().push((host, interface));
    }
    groups
}

pub fn mtu(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    sheet.each(cluster, |state| &state.links);
    for (key, members) in facing(cluster) {
        let name = members.iter().map(|(_, it)| &it.name).all_equal_value().ok();
        let what = name.map_or(format!("the MTU on {key}"), |name| format!("the MTU of {name}"));
        let carries = |test: &dyn Fn(&Host, &str) -> bool| {
            members.iter().any(|(host, it)| test(host, &it.name))
        };
        // TCP settles on the smaller of two MTUs, but RoCE does not.
        let severity = match carries(&|host, name| host.roce_interfaces().contains(&name)) {
            true => Severity::Error,
            false => Severity::Warning,
        };
        let matters = carries(&|host, name| {
            let mut chosen = cluster.audit.networks.iter().filter(|it| it.role == Role::Foreign);
            in_use(cluster, host).contains(name)
                || chosen.any(|it| it.interface(host.id) == Some(name))
        });
        let values =
            members.iter().filter_map(|&(host, it)| Some((host, host.device(&it.name)?.mtu?)));
        let values =
            values.sorted_by_key(|(host, mtu)| (host.id, *mtu)).unique_by(|(host, _)| host.id);
        sheet.compare(&what, values.map(|(host, mtu)| (host, mtu.to_string())), |message, usual| {
            let (name, usual) = (name.map_or("NAME", |it| it), usual.unwrap_or("MTU"));
            let fix = format!("Run `ip link set {name} mtu {usual}` so that all agree, and put that in the network configuration.");
            error(Code::MtuMismatch, message, fix).severity(if matters { severity } else { Severity::Note })
        });
    }
}

pub fn speed(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    // RoCE ports are compared as RDMA ports.
    let is_judged = |host: &Host, name: &str| {
        in_use(cluster, host).contains(name) && !host.roce_interfaces().contains(&name)
    };
    let mut compared = HashSet::new();
    for members in facing(cluster).values() {
        let speeds =
            members.iter().filter_map(|&(host, it)| Some((host, it.name.as_str(), it.speed?)));
        let usual = usual(speeds.clone().map(|(_, name, speed)| (name, speed.0)));
        for (host, name, speed) in speeds.filter(|(host, name, _)| is_judged(host, name)) {
            compared.insert(host.id);
            if speed.0 < usual[name] {
                let what = format!(
                    "{name} negotiated {speed}, where its peers have {}",
                    Bandwidth(usual[name])
                );
                let fix = format!(
                    "Check its cable, optic and switch port. `ethtool {name}` on {{host}} shows what each end offers."
                );
                let part =
                    Part { nic: Some(name.to_owned()), nic_speed: Some(speed), ..Part::default() };
                sheet.flag_part(
                    host,
                    part,
                    warning(Code::DegradedLinkSlowNode, what, fix).action(Action::Inspect),
                    [],
                );
            }
        }
    }
    for host in &cluster.hosts {
        sheet.exempts(host, !compared.contains(&host.id), "its interfaces show no speed");
    }
}
