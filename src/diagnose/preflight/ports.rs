//! The launcher's meeting point, and HCCL's fixed ports.

use std::net::IpAddr;

use itertools::Itertools;

use super::{Cluster, Host, Sheet, error, note, warning};
use crate::protocol::audit::{HeldPort, Ports, USUAL_MASTER_PORT, Unknown, hccl_ports, port_list};
use crate::report::{Code, Severity};
use crate::text::number_ranges;

fn quote(held: &HeldPort) -> String {
    let how = if held.is_listening { "listens on" } else { "has a connection from" };
    format!("{} {how} port {}", held.holder, held.port)
}

pub fn master(cluster: &Cluster, sheet: &mut Sheet) {
    let named = sheet.each(cluster, |state| &state.master);
    let named =
        named.into_iter().filter_map(|(host, master)| Some((host, master.as_ref()?))).collect_vec();
    let has = |host: &Host, addresses: &[IpAddr]| {
        let mut own = host.facts.interfaces.iter().flat_map(|it| &it.addresses);
        own.any(|address| addresses.contains(address) && !address.is_loopback())
    };
    let resolved = named.iter().flat_map(|(_, (_, addresses))| addresses);
    let resolved = resolved.filter(|address| !address.is_loopback()).counts();
    let votes = |host: &Host| -> usize {
        let own = host.facts.interfaces.iter().flat_map(|it| &it.addresses);
        own.filter_map(|address| resolved.get(address)).sum()
    };
    // Without MASTER_ADDR, launchers take the first host.
    let master = match named.is_empty() || cluster.is_one_host() {
        true => cluster.hosts.first().filter(|host| host.id.0 == 0),
        false => cluster.hosts.iter().rev().filter(|it| votes(it) > 0).max_by_key(|it| votes(it)),
    };
    let good = master
        .or(cluster.hosts.first())
        .and_then(|host| cluster.audit.networks.first()?.place(host.id));
    let fix = format!(
        "Give every host the master's address: MASTER_ADDR={}",
        good.map_or("ADDRESS".to_owned(), |(_, it)| it.to_string())
    );
    let mut meant = Vec::new();
    for &(host, (name, addresses)) in &named {
        let is_master = master.is_some_and(|master| master.id == host.id);
        let what = match addresses.first() {
            None => "does not resolve",
            Some(first) if first.is_loopback() && !is_master => {
                "leads to loopback, so its ranks will wait for themselves"
            }
            Some(_) => {
                let target = master.filter(|master| is_master || has(master, addresses));
                meant.push((
                    host,
                    target.map_or_else(
                        || addresses.iter().sorted().join(", "),
                        |it| it.name.to_owned(),
                    ),
                ));
                continue;
            }
        };
        sheet.flag(
            host,
            error(Code::RendezvousIncomplete, format!("MASTER_ADDR={name} {what}"), &fix),
            [],
        );
    }
    // A job may have its master elsewhere, so this is no fault.
    for (host, address) in meant.iter().filter(|_| master.is_none()) {
        let why = "MASTER_ADDR is none of these hosts, so its port was not looked up";
        sheet.cannot(host, Unknown::OutOfReach(why.to_owned()));
        let what = format!("MASTER_ADDR leads to {address}, which none of these hosts has");
        let fix = format!("Nothing, if the master is another machine. {fix}");
        sheet.flag(host, note(Code::RendezvousIncomplete, what, fix), []);
    }
    sheet.compare("the master", meant, |message, _| {
        error(Code::RendezvousIncomplete, message, &fix)
    });

    let ports = sheet.each(cluster, |state| &state.ports);
    let set = ports.iter().filter_map(|&(host, it)| Some((host, it.master_port.clone()?)));
    sheet.compare("MASTER_PORT", set, |message, _| {
        error(Code::RendezvousIncomplete, message, "Give every host the same MASTER_PORT.")
    });
    for (host, ports) in ports {
        let port = match ports.master_port.as_ref().map(|text| (text, text.parse())) {
            None => USUAL_MASTER_PORT,
            Some((_, Ok(port))) => port,
            Some((text, Err(_))) => {
                let what = format!("MASTER_PORT={text} is not a port");
                sheet.flag(
                    host,
                    error(Code::RendezvousIncomplete, what, "Set MASTER_PORT=29500."),
                    [],
                );
                continue;
            }
        };
        let Some(held) = ports.held.iter().find(|it| it.port == port && it.is_listening) else {
            continue;
        };
        let (severity, role) = match (master.is_some_and(|it| it.id == host.id), &ports.master_port)
        {
            (true, Some(_)) => (Severity::Error, "MASTER_PORT"),
            (true, None) => (Severity::Warning, "the usual master port"),
            (false, _) => (Severity::Note, "which it would need as the master"),
        };
        let what = format!("port {port}, {role}, is in use");
        let fix = "End that process if it is left from an earlier job, or give this job another MASTER_PORT.";
        sheet.flag(
            host,
            error(Code::RendezvousPortInUse, what, fix).severity(severity),
            [quote(held)],
        );
    }
}

pub fn hccl(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, Ports { held, ephemeral, reserved, .. }) in sheet.each(cluster, |state| &state.ports)
    {
        let range = host.variable("HCCL_HOST_SOCKET_PORT_RANGE");
        let wanted = hccl_ports(range, host.variable("HCCL_IF_BASE_PORT"));
        if sheet.exempts(host, wanted.is_empty(), "HCCL_HOST_SOCKET_PORT_RANGE names no ports") {
            continue;
        }
        let list = number_ranges(wanted.iter().map(|&port| port.into()), 0);
        let held = held.iter().filter(|it| wanted.contains(&it.port)).collect_vec();
        let reserve = match reserved.as_str() {
            "" => format!("sysctl -w net.ipv4.ip_local_reserved_ports={list}"),
            _ => format!("sysctl -w net.ipv4.ip_local_reserved_ports={reserved},{list}"),
        };
        let kept = port_list(reserved).unwrap_or_default();
        let is_exposed = |port: &u16| {
            matches!(ephemeral[..], [low, high] if (low..=high).contains(port))
                && !kept.contains(port)
        };
        // Given a range, HCCL takes whichever ports in it are free.
        let has_enough = range.is_some() && wanted.len() - held.len() >= host.ranks();
        let what = format!("some of HCCL's ports {list} are in use");
        let trouble = if held.is_empty() || has_enough {
            if !wanted.iter().any(is_exposed) {
                continue;
            }
            let what =
                format!("the kernel may give HCCL's ports {list} to any outgoing connection");
            sheet.flag(
                host,
                note(Code::HcclPortInUse, what, format!("Reserve them: {reserve}")),
                [],
            );
            continue;
        } else if held.iter().any(|it| it.is_listening) {
            let other = match range {
                Some(_) => "HCCL_HOST_SOCKET_PORT_RANGE=auto",
                None if wanted.contains(&61000) => "HCCL_IF_BASE_PORT=62000",
                None => "HCCL_IF_BASE_PORT=61000",
            };
            let fix = format!(
                "End what holds them if it is left from an earlier job, or give this job ports of its own: {other}"
            );
            error(Code::HcclPortInUse, what, fix)
        } else {
            warning(
                Code::HcclPortInUse,
                what,
                format!("Keep outgoing connections off them: {reserve}"),
            )
        };
        sheet.flag(host, trouble, held.into_iter().map(quote));
    }
}
