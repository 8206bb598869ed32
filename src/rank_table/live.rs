//! Compares a table with what its hosts say of their devices.

use std::collections::HashMap;
use std::net::IpAddr;

use itertools::Itertools;

use super::check::parse_address;
use super::dialect::Dialect;
use super::fault::{Fault, Faults};
use super::key::Key;
use super::layout::{Device, Layout, Server};
use super::review::Options;
use super::rule::Rule;
use crate::protocol::npus::{Census, Chip, Live, Npu};
use crate::text::number_ranges;

/// What was read from one host.
#[derive(Clone)]
pub struct LiveHost {
    pub name: String,
    /// `None` if it could not be read, which has its own finding.
    pub census: Option<Census>,
    /// All of the host's own.
    pub addresses: Vec<IpAddr>,
}

/// The one that all hosts should have: the table's, if it shows one, else that of most hosts.
pub fn chip(layout: &Layout, hosts: &[LiveHost]) -> Option<Chip> {
    if layout.has_super_pods() {
        return Some(Chip::A3);
    }
    let chips = hosts.iter().filter_map(|host| host.census.as_ref()).map(|census| census.chip);
    super::check::commonest(chips.filter(|&chip| chip != Chip::Unknown))
}

pub fn compare(layout: &Layout, options: &Options, faults: &mut Faults) {
    if options.hosts.is_empty() {
        return;
    }
    let mut physical_pods = HashMap::new();
    for (server, host) in layout.servers_by_rank().into_iter().zip(&options.hosts) {
        let Some(census) = &host.census else { continue };
        let mut found = whole_host(server, host, census, options.chip);
        for device in &server.devices {
            let Some(id) = device.id else { continue };
            match census.npus.iter().find(|npu| npu.physical == id as usize) {
                Some(npu) => {
                    // A version 1.1 rank may use its host's NIC.
                    let stated = device.address_text().and_then(|text| parse_address(&text));
                    if layout.dialect != Dialect::V11
                        || stated.is_none_or(|it| !host.addresses.contains(&it))
                    {
                        found.extend(address(device, npu, layout.dialect, census.chip));
                    }
                    let has_sdids = matches!(census.chip, Chip::A3 | Chip::Unknown);
                    found.extend(sdid(device, npu, layout.dialect).filter(|_| has_sdids));
                }
                None => {
                    let ids = number_ranges(census.npus.iter().map(|npu| npu.physical), 0);
                    let fault =
                        Fault::new(Rule::LiveDevice, "the host has no such device", device.place());
                    found.push(fault.label(format!("it has {ids}")));
                }
            }
        }
        // The ids need not agree, since one physical pod may be split into logical ones.
        if let Some(pod) = server.pod.as_ref().filter(|_| layout.dialect == Dialect::V12)
            && let Some(seat) = census.npus.iter().find_map(|npu| npu.seat.as_ref())
        {
            let (first, its_pod) =
                *physical_pods.entry(pod).or_insert((&host.name, &seat.super_pod));
            if first != &host.name && (its_pod != &seat.super_pod || its_pod.is_none()) {
                let name = |pod: &Option<String>| pod.clone().unwrap_or("none".to_owned());
                let label =
                    format!("it is in {}, and {first} in {}", name(&seat.super_pod), name(its_pod));
                let title = "the servers of one super pod are not cabled into one";
                found.push(Fault::new(Rule::LivePod, title, server.place()).label(label));
            }
        }
        faults.extend(found.into_iter().map(|fault| fault.on_host(&host.name)));
    }
}

fn whole_host(server: &Server, host: &LiveHost, census: &Census, chip: Option<Chip>) -> Vec<Fault> {
    let fault = |rule, title| Fault::new(rule, title, server.place());
    let mut found = Vec::new();
    match (&census.doubt, census.chip) {
        (Some(doubt), _) => found
            .push(fault(Rule::LiveUnknown, "the driver did not confirm the devices").label(doubt)),
        (_, Chip::Unknown) => found.push(fault(Rule::LiveUnknown, "the chip is not a known one")),
        (_, actual) => found.extend(chip.filter(|&chip| chip != actual).map(|chip| {
            fault(Rule::LiveChip, "the host has another chip")
                .label(format!("{actual}, not {chip}"))
        })),
    }
    if let Some(stated) = server.host_ip().and_then(|text| parse_address(&text))
        && !host.addresses.contains(&stated)
        && let Some(node) = server.node.get(Key::HostIp)
    {
        let own = host.addresses.iter().filter(|address| !address.is_loopback()).take(3).join(", ");
        let fault = Fault::new(Rule::LiveAddress, "{key} is not an address of the host", node);
        found.push(fault.label(format!("it has {own}")));
    }
    found
}

fn address(device: &Device, npu: &Npu, dialect: Dialect, chip: Chip) -> Vec<Fault> {
    let Some((node, text)) = device.address.zip(device.address_text()) else { return Vec::new() };
    let stated = text.split(',').filter_map(parse_address).collect_vec();
    // One that is no address has its own fault, and a 310P has no port to ask about.
    if stated.is_empty() || !chip.has_network_port() {
        return Vec::new();
    }
    let is_vnic = dialect == Dialect::PrefillDecode && chip == Chip::A3;
    let (live, stored) = if is_vnic { (&npu.vnic, &[][..]) } else { (&npu.port, &npu.stored[..]) };
    let fault = |rule, title, label: String| Fault::new(rule, title, node).label(label);
    let wrong = |label| fault(Rule::LiveAddress, "{key} is not the device's address", label);
    let mut found = Vec::from_iter(match live {
        Live::Has(actual) if actual.iter().any(|it| stated.contains(it)) => None,
        Live::Has(actual) => Some(wrong(format!("it has {}", actual.iter().join(", ")))),
        Live::Unset => Some(wrong("it has none".to_owned())),
        Live::Unknown(why) => {
            Some(match stored.iter().any(|it| stated.contains(it)) || stored.is_empty() {
                true => {
                    fault(Rule::LiveUnknown, "the device's address could not be read", why.clone())
                }
                false => {
                    let title =
                        "{key} differs from /etc/hccn.conf, and the device could not be asked";
                    fault(
                        Rule::LiveUnknown,
                        title,
                        format!("the file has {}", stored.iter().join(", ")),
                    )
                }
            })
        }
    });
    found.extend(npu.stale().map(|stale| {
        fault(
            Rule::LiveStored,
            "/etc/hccn.conf disagrees with the device",
            format!("the file has {stale}"),
        )
    }));
    found
}

fn sdid(device: &Device, npu: &Npu, dialect: Dialect) -> Option<Fault> {
    let node = device.node.get(Key::SuperDeviceId).or(device.node.get(Key::Sdid))?;
    let stated = node.number().filter(|_| dialect != Dialect::V10)?;
    match &npu.seat {
        None => Some(Fault::new(Rule::LiveUnknown, "the device's SDID could not be read", node)),
        Some(seat) if seat.sdid == stated => None,
        Some(seat) => {
            let fault = Fault::new(Rule::LivePod, "{key} is not the device's SDID", node);
            Some(fault.label(format!("it has {}", seat.sdid)))
        }
    }
}
