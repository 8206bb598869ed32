//! Gives each `tcp` rank an interface and an address.

use std::net::IpAddr;

use itertools::Itertools;

use super::interfaces::{self, Choice, Refusal};
use crate::cluster::Request;
use crate::diagnose::Record;
use crate::diagnose::record::{HostRecord, RankRecord};
use crate::diagnose::topology::Seat;
use crate::diagnose::trouble::Trouble;
use crate::protocol::{BackendKind, DeviceChoice, Interface, Phase};
use crate::report::{Action, Code, Part};
use crate::units::{HostId, IpVersion, Rank};

/// Enough for a ring in which a link is not just its own reverse.
const RANKS_ON_THIS_MACHINE_ALONE: usize = 4;

pub fn place(record: &mut Record, request: &Request) {
    let Record { hosts, ranks, topology, troubles, .. } = record;
    let admitted = hosts.iter().map(HostRecord::usable).collect_vec();
    let version = request
        .ip
        .or(admitted.iter().flatten().find_map(|facts| interfaces::version_in_environment(facts)));
    let choose =
        |(host, facts): (&HostRecord, &Option<_>)| match (facts, host.target.interfaces.as_slice())
        {
            (None, _) => Vec::new(),
            (&Some(facts), []) => vec![interfaces::default(facts, hosts.len() == 1, version)],
            (&Some(facts), names) => {
                names.iter().map(|name| interfaces::named(facts, name)).collect()
            }
        };
    let choices = hosts.iter().zip(&admitted).map(choose).collect_vec();
    let rails = choices.iter().map(Vec::len).max().unwrap_or(0);
    let versions = (0..rails)
        .map(|rail| version.unwrap_or_else(|| usual_version(&choices, rail)))
        .collect_vec();

    for ((id, host), choices) in (0..).map(HostId).zip(hosts.iter()).zip(choices) {
        let take = |(rail, choice): (usize, Result<Choice, Refusal>)| {
            let found = choice.and_then(|it| {
                Ok(seat(id, rail, it.interface, it.address(versions[rail])?, request.streams))
            });
            found.map_err(|(trouble, evidence)| troubles.push(trouble.on(id, evidence))).ok()
        };
        let seats = choices.into_iter().enumerate().map(take).collect_vec();
        let interfaces = host.target.interfaces.len().max(1);
        let alone = hosts.len() == 1 && host.target.host.is_local();
        let usual = if alone { RANKS_ON_THIS_MACHINE_ALONE * interfaces } else { 1 };
        for local in 0..host.target.host.ranks.unwrap_or(usual).max(interfaces) {
            let seat = seats.get(local % interfaces).cloned().flatten();
            let phase = match host.connected_in {
                None => Phase::Connect,
                Some(_) if seat.is_none() && !seats.is_empty() => Phase::Device,
                Some(_) => Phase::Start,
            };
            topology.seats.extend(seat.map(|seat| (Rank(ranks.len()), seat)));
            ranks.push(RankRecord::new(id, phase));
        }
    }
    refuse_shared_addresses(record);
}

pub fn seat(
    host: HostId,
    rail: usize,
    interface: &Interface,
    address: IpAddr,
    streams: usize,
) -> Seat {
    let name = interface.name.clone();
    let part = Part {
        nic: Some(name.clone()),
        nic_speed: interface.speed,
        address: Some(address),
        ..Part::default()
    };
    let device = DeviceChoice::Interface { name, address, streams };
    Seat { host, rail, nic: rail, backend: BackendKind::Tcp, device, accelerator: None, part }
}

/// One version for a whole rail, so that a host which lost its address is the odd one out.
fn usual_version(choices: &[Vec<Result<Choice, Refusal>>], rail: usize) -> IpVersion {
    let votes =
        choices.iter().filter_map(|host| host.get(rail)?.as_ref().ok()?.preferred_version());
    let (v4, v6): (Vec<_>, Vec<_>) = votes.partition(|&version| version == IpVersion::V4);
    if v4.len() >= v6.len() { IpVersion::V4 } else { IpVersion::V6 }
}

/// A rank that dials an address which its own host also has reaches only itself.
fn refuse_shared_addresses(record: &mut Record) {
    let seats = &mut record.topology.seats;
    let key = |seat: &Seat| -> (usize, Option<IpAddr>) { (seat.rail, seat.part.address) };
    let owners =
        seats.values().map(|seat| (key(seat), seat.host)).unique().counts_by(|(key, _)| key);
    let shared = seats.extract_if(.., |_, seat| owners[&key(seat)] > 1).collect_vec();
    shared.iter().for_each(|(rank, _)| record.ranks[rank.0].phase = Phase::Device);
    for seat in shared.iter().map(|(_, seat)| seat).unique_by(|seat| (seat.host, seat.rail)) {
        let DeviceChoice::Interface { name, address, .. } = &seat.device else { continue };
        let what = format!("{name} has the address {address}, and so has another host");
        let fix = "Choose the interface that joins the hosts with --iface, or give each host an address of its own.";
        record.troubles.push(
            Trouble::new(Code::WrongSocketInterface, Action::Configure, what, fix)
                .on(seat.host, Vec::new()),
        );
    }
}
