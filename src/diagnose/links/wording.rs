//! What to tell the operator about a fault on links: what it is, and what to do.

use itertools::Itertools;

use super::causes::Subject;
use super::findings::{Case, Charge, Scope};
use super::reading::Symptom;
use crate::diagnose::topology::Plane;
use crate::diagnose::trouble::Trouble;
use crate::hostlist::compress;
use crate::protocol::{BackendKind, FaultKind};
use crate::report::{Action, Blame, Code, Direction};
use crate::text::count;
use crate::units::{HostId, Seconds};

pub fn trouble(case: &Case, charge: &Charge, blame: &Blame) -> Trouble {
    let (code, state, special_fix) = condition(case, charge, blame);
    let (action, what, fix) = match &charge.scope {
        Scope::Everywhere { cross_rail: true } if charge.symptom == Symptom::Unreachable => {
            let what = "no path between different rails works";
            let fix = "Many fabrics are built so. Jobs then need NCCL_CROSS_NIC=0 with PXN on; otherwise, route between the rails.";
            return Trouble::new(Code::CrossRailUnreachable, Action::Configure, what, fix);
        }
        Scope::Everywhere { .. } => {
            let ways = charge
                .links
                .iter()
                .map(|&link| case.evidence.topology.class_name(link))
                .unique()
                .take(3)
                .join(", ");
            let what = format!(
                "every one of {} tried ({ways}) {state}",
                count(charge.links.len(), "link")
            );
            (
                Action::Inspect,
                what,
                "No one host stands out. Check what all share: the choice of interface, the switch, and the hosts' common settings.",
            )
        }
        Scope::Host(_) => of_host(case, charge, blame, &state),
        Scope::Group(hosts) => {
            let fix = match charge.subjects[0] {
                Subject::Group(Plane::Inside(..), _) => {
                    "Each side works by itself, so check what joins them inside {host}: its NVSwitch or PCIe switches, ACS, and the link between its CPUs."
                }
                _ => {
                    "Each side works by itself, so check what joins them: the uplinks of their switch, its VLANs and its routes."
                }
            };
            (Action::Inspect, format!("every path {} {state}", crossing(case, charge, hosts)), fix)
        }
        Scope::Hosts(..) | Scope::Pair(_) => of_link(case, charge, &state),
    };
    match special_fix {
        Some((action, fix)) => Trouble::new(code, action, what, fix),
        None => Trouble::new(code, action, what, fix),
    }
}

/// The code, what each of the links does, and the fix where the cause itself is known.
fn condition(
    case: &Case,
    charge: &Charge,
    blame: &Blame,
) -> (Code, String, Option<(Action, &'static str)>) {
    let readings = charge.links.iter().map(|link| &case.evidence.readings[link]);
    match charge.symptom {
        Symptom::Corrupt => (Code::CorruptData, "delivers wrong data".to_owned(), None),
        Symptom::Loss => {
            let worst = readings.filter_map(|it| it.paced).map(|it| it.loss()).fold(0.0, f64::max);
            (Code::PacketLoss, format!("loses packets, up to {:.1}% of them", worst * 100.0), None)
        }
        Symptom::Slow => (Code::Slow, how_slow(case, charge), None),
        Symptom::Unreachable => {
            let sizes = charge.links.iter().filter_map(|link| case.inquiry.packet_sizes.get(link));
            if let Some((passes, mtu)) =
                sizes.filter(|(passes, mtu)| 0 < *passes && passes < mtu).min()
            {
                let state = format!(
                    "drops large packets: the largest that passes has {passes} bytes, but the interface's MTU is {mtu}"
                );
                let fix = "Set one MTU on the interfaces and on every switch port between them.";
                return (Code::MtuMismatch, state, Some((Action::Configure, fix)));
            }
            if blame.direction == Some(Direction::Receive)
                && case.all_fail_with(charge, &[FaultKind::Connect])
            {
                let fix = "In the firewall of {host}, allow TCP from the other hosts to all ports: NCCL and HCCL listen on random ones.";
                let state = "is refused or dropped, though its own connections work".to_owned();
                return (Code::FirewallBlocksEphemeralPorts, state, Some((Action::Configure, fix)));
            }
            let phase = readings.clone().filter_map(|it| it.fault).map(|fault| fault.phase).min();
            let (Some(phase), false) = (
                phase,
                case.evidence.topology.seats[&charge.links[0].from].backend == BackendKind::Tcp,
            ) else {
                return (Code::Unreachable, "carries no data".to_owned(), None);
            };
            // With no network in the way, it is the device or the library that fails.
            let is_inside = readings.clone().any(|it| matches!(it.plane, Plane::Inside(..)))
                && matches!(charge.scope, Scope::Host(_));
            match (case.all_fail_with(charge, &[FaultKind::Stalled]), is_inside) {
                (true, true) => (Code::RankStalled, format!("stalls in the {phase} phase"), None),
                (false, true) => (Code::RankFailed, format!("fails in the {phase} phase"), None),
                (_, false) => (Code::Unreachable, format!("fails in the {phase} phase"), None),
            }
        }
    }
}

/// How the best of the confirmed links misses the limits.
fn how_slow(case: &Case, charge: &Charge) -> String {
    let readings =
        charge.links.iter().map(|link| &case.evidence.readings[link]).filter(|it| it.settled);
    let measured = readings.filter_map(|it| Some((it.measurement?, it.usual?.rate)));
    let Some((best, usual)) =
        measured.max_by(|a, b| b.0.rate.shortfall(b.1).total_cmp(&a.0.rate.shortfall(a.1)))
    else {
        return "is slow".to_owned();
    };
    let (limits, rate) = (case.evidence.limits, best.rate);
    match (limits.min_bandwidth, limits.max_latency) {
        _ if rate.shortfall(usual) > limits.tolerance => {
            format!(
                "is slow: {}, {:.0}% under the usual {}",
                case.rate(rate),
                rate.shortfall(usual) * 100.0,
                case.rate(usual)
            )
        }
        (Some(least), _) if rate < least => {
            format!("is slow: {}, under the required {}", case.rate(rate), case.rate(least))
        }
        (_, most) => {
            let (latency, most) =
                (Seconds::from(best.latency), Seconds::from(most.unwrap_or_default()));
            format!("is slow: its latency is {latency}, over the allowed {most}")
        }
    }
}

fn of_host(
    case: &Case,
    charge: &Charge,
    blame: &Blame,
    state: &str,
) -> (Action, String, &'static str) {
    let who = case.record.describe_parts(&blame.ranks);
    let what = match blame.direction {
        _ if matches!(charge.subjects[..], [Subject::Plane(_), ..]) => {
            format!("every link inside {} {state}", blame.hosts[0])
        }
        Some(Direction::Send) => format!("every link from {who} {state}"),
        Some(Direction::Receive) => format!("every link to {who} {state}"),
        None => format!("every link to and from {who} {state}"),
    };
    let (action, fix) = match charge.symptom {
        Symptom::Unreachable if blame.part.address.is_some() => (
            Action::Inspect,
            "Check its address, routes and firewall, then its cable and its switch port's VLAN.",
        ),
        Symptom::Unreachable => (
            Action::Inspect,
            "Check the device's health and its port's state, and read the kernel log (dmesg) of {host}.",
        ),
        Symptom::Corrupt => {
            (Action::Drain, "Take {host} out of service. Test that part, and the memory.")
        }
        Symptom::Loss => (
            Action::Drain,
            "Take {host} out of service. Reseat or replace its cable and optic, and read its switch port's error counters.",
        ),
        Symptom::Slow => (
            Action::Drain,
            "Take {host} out of service. Check the port's negotiated speed, the PCIe width (lspci -vv), the cable, and any traffic shaping.",
        ),
    };
    (action, what, fix)
}

fn of_link(case: &Case, charge: &Charge, state: &str) -> (Action, String, &'static str) {
    let (evidence, link) = (case.evidence, charge.links[0]);
    let back = if charge.links.contains(&link.reversed()) { ", and back," } else { "" };
    let pairs = charge.links.iter().map(|link| link.pair()).unique().count();
    let others = if pairs > 1 {
        format!(", as on {} between these hosts", count(pairs - 1, "more rail"))
    } else {
        String::new()
    };
    let what = format!("{}{back} {state}{others}", case.name(link));
    // An end that has been convicted in its own right has been told apart from the link too.
    let is_known = |end| {
        evidence.is_cleared(end, charge.symptom) || evidence.is_convicted(end, charge.symptom)
    };
    if !charge.links.iter().flat_map(|&link| evidence.ends(link)).all(is_known) {
        let fix =
            "Run the test again with one more healthy host or device, which tells the ends apart.";
        return (
            Action::Inspect,
            format!(
                "{what}. With no third partner to compare, commdiag cannot tell which end, or the path, is at fault"
            ),
            fix,
        );
    }
    let fix = match charge.scope {
        Scope::Pair(_) => {
            "Both work with other partners, so check the path between them: nvidia-smi nvlink -e, npu-smi info -t hccs, or the PCIe switch."
        }
        _ => {
            "Both ends work with other partners, so check what only this pair uses: the switch ports and uplinks between them, and any route or filter for their addresses."
        }
    };
    (Action::Inspect, what, fix)
}

/// `between node[01-04] (rack r1) and the rest`, or `from … to …` if only one way is bad.
fn crossing(case: &Case, charge: &Charge, hosts: &[HostId]) -> String {
    let (record, side) = (case.record, case.accused(charge));
    let mut name = match hosts {
        [_] => record.describe(side.iter().copied()),
        _ => compress(hosts.iter().map(|&host| record.name(host))),
    };
    // A label names the side if all its hosts have one of that kind, and the other side shares none.
    let labels = |host: HostId| &record.hosts[host.0].target.labels;
    let ends = charge.links.iter().flat_map(|link| [link.from, link.to]);
    let others = ends
        .map(|rank| case.host(rank))
        .filter(|host| !hosts.contains(host))
        .unique()
        .collect_vec();
    let fits = |kind: &str| {
        let own = hosts.iter().map(|&host| labels(host).get(kind)).unique().collect_vec();
        !others.is_empty()
            && !own.contains(&None)
            && others.iter().all(|&host| !own.contains(&labels(host).get(kind)))
    };
    let on_side = hosts.iter().flat_map(|&host| labels(host)).unique().sorted();
    let named = on_side
        .filter(|(kind, _)| fits(kind))
        .map(|(kind, value)| format!("{kind} {value}"))
        .join(", ");
    if !named.is_empty() {
        name += &format!(" ({named})");
    }
    match charge.links.iter().map(|link| side.binary_search(&link.from).is_ok()).all_equal_value() {
        Ok(true) => format!("from {name} to the rest"),
        Ok(false) => format!("from the rest to {name}"),
        Err(_) => format!("between {name} and the rest"),
    }
}
