//! Whether the hosts can reach each other at the addresses that the library chose.
//!
//! Those addresses are tested with `tcp` ranks of our own: a stray connection to the library's
//! listener can end it.

use std::net::IpAddr;

use itertools::Itertools;

use super::placement::interface_seat;
use super::topology::Topology;
use super::trouble::Trouble;
use super::{LinkResults, Record};
use crate::protocol::Interface;
use crate::report::{Action, BlameKind, Code, Finding, Severity};
use crate::units::Rank;

fn interface_with(record: &Record, rank: Rank, address: Option<IpAddr>) -> Option<&Interface> {
    record.hosts[record.ranks[rank.0].host.0].interface_with(address?)
}

/// Seats each of these ranks, for now, at the address that its library chose.
pub fn topology(record: &Record, chosen: &[(Rank, IpAddr)]) -> Topology {
    let seat = |&(rank, address): &(Rank, IpAddr)| {
        let interface = interface_with(record, rank, Some(address))?;
        Some((rank, interface_seat(record.ranks[rank.0].host, 0, interface, address, 1)))
    };
    Topology { seats: chosen.iter().filter_map(seat).collect() }
}

/// The faults that the test found. `record` still has the topology above.
pub fn findings(record: &Record, results: &LinkResults) -> Vec<Finding> {
    let seats = &record.topology.seats;
    let (library, hosts_using) =
        (record.backend.prefix(), seats.values().counts_by(|seat| &seat.part.nic));
    let reached_on = |rank: Rank| {
        let facts = record.hosts[record.ranks[rank.0].host.0].usable()?;
        Some(&interface_with(record, rank, facts.reached_at)?.name)
    };
    let explain = |mut finding: Finding| {
        let nothing_works = finding.blame.kind == BlameKind::Unknown;
        let involved = if nothing_works {
            seats.keys().copied().collect()
        } else {
            finding.blame.ranks.clone()
        };
        // It chose unlike most, or all chose badly; and it is not the one that is known to work.
        let is_odd = |&rank: &Rank| {
            let nic = &seats[&rank].part.nic;
            nic.as_ref() != reached_on(rank)
                && (nothing_works || 2 * hosts_using[nic] <= seats.len())
        };
        let odd = involved.into_iter().filter(is_odd).collect_vec();
        let (Some(&first), Code::Unreachable) = (odd.first(), finding.code) else {
            finding.evidence.push(format!(
                "tested with plain TCP, at the addresses that {library} chose for its bootstrap"
            ));
            return finding;
        };
        let chosen =
            odd.iter().filter_map(|rank| seats[rank].part.nic.as_ref()).unique().join(", ");
        let what = format!(
            "{library} chose {chosen} for its bootstrap on {}, and the peers cannot reach that",
            record.hosts_of(&odd)
        );
        let good = seats
            .iter()
            .find(|(rank, _)| !odd.contains(rank))
            .and_then(|(_, seat)| seat.part.nic.as_ref());
        let good = good.or(reached_on(first)).map_or("NAME", String::as_str);
        let fix = format!(
            "Name the interface that joins the hosts: set {library}_SOCKET_IFNAME=={good}, or try it here with --iface {good}."
        );
        Trouble::new(Code::WrongSocketInterface, Action::Configure, what, fix)
            .finding(record.blame(&odd), finding.evidence)
    };
    let faults =
        results.findings(record).into_iter().filter(|finding| finding.severity == Severity::Error);
    // These ranks only stood in for their hosts.
    let of_hosts = |mut finding: Finding| {
        finding.blame.ranks.clear();
        finding
    };
    faults.map(explain).map(of_hosts).collect()
}
