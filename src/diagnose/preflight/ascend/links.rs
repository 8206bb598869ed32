//! The NPUs' RoCE ports: their links, their optics, and what they have counted.

use std::collections::HashMap;

use itertools::Itertools;

use super::super::counters::{MANY_RESENDS, usual_and_many};
use super::super::sheet::usual;
use super::super::{Cluster, Sheet, error, note};
use super::{Flags, NO_LINK, Need, Npu, compare, linked, ports};
use crate::protocol::audit::Unknown;
use crate::protocol::audit::ascend::{Gauge, Port};
use crate::report::{Action, Code, Severity};
use crate::text::number_ranges;

/// In mW. While the link is up, a lane this dark is one that the link does not use.
const DARK: f64 = 0.001;
/// A link loses a few frames each time it trains.
const MANY_BAD_FRAMES: u64 = 100;
/// Ethernet's own bound of one bad bit in 10^12 spoils far fewer frames than this.
const FRAMES_PER_BAD_FRAME: u64 = 1_000_000;
const RESEAT: &str = "Clean, reseat or replace its optic and cable, at both ends.";

/// Tells whether a port has a property in at least half of its like: the ports of that number on
/// all hosts, or else those of its host.
pub(super) fn is_usual(
    all: &[(Npu, &Port)],
    has: fn(&Npu, &Port) -> bool,
) -> impl Fn(&Npu) -> bool + use<> {
    let (mut of_rail, mut of_host) = (HashMap::new(), HashMap::new());
    for (npu, port) in all {
        let tallies: [&mut (usize, usize); 2] =
            [of_rail.entry(npu.id).or_default(), of_host.entry(npu.host.id).or_default()];
        for (with, total) in tallies {
            (*with, *total) = (*with + usize::from(has(npu, port)), *total + 1);
        }
    }
    move |npu| {
        let rail = of_rail.get(&npu.id).filter(|(_, total)| *total > 1);
        rail.or(of_host.get(&npu.host.id)).is_some_and(|(with, total)| 2 * with >= *total)
    }
}

pub fn state(cluster: &Cluster, sheet: &mut Sheet) {
    let (all, need) = (ports(cluster, sheet), Need::of(cluster));
    let is_usually_up = is_usual(&all, |_, port| port.is_up);
    let mut flags = Flags::default();
    for own in all.chunk_by(|a, b| a.0.host.id == b.0.host.id) {
        let (host, mut dead, mut unused) = (own[0].0.host, Vec::new(), Vec::new());
        let down = own.iter().filter(|(_, port)| !port.is_up);
        let are_few = 2 * down.clone().count() < own.len();
        for &(npu, port) in down {
            // A lone host may be cabled in part, and has no peer to show otherwise.
            let is_missed = need != Need::OneHost || (are_few && npu.address().is_some());
            if is_usually_up(&npu) && is_missed {
                let trouble = |id: &str| {
                    let fix = format!(
                        "Check its optic, its cable and its switch port. `hccn_tool -i {id} -link_stat -g` on {{host}} shows when it went down."
                    );
                    let trouble = error(Code::NpuNetworkDown, "the port of {who} is down", fix);
                    trouble.action(Action::Drain).severity(need.if_odd(Severity::Error))
                };
                flags.add(npu, trouble, [why_down(port)]);
            } else if npu.address().is_some() {
                dead.push(format!("NPU {}: {}", npu.id, why_down(port)));
            } else {
                unused.push(npu.id);
            }
        }
        sheet.exempts(host, own.iter().all(|(_, port)| !port.is_up), NO_LINK);
        if !dead.is_empty() {
            let what = "NPU ports that have an address are down, like many of their peers";
            let fix = "A job that spans hosts needs them. Check that they are cabled, and that their switch is up.";
            let trouble = error(Code::NpuNetworkDown, what, fix).action(Action::Inspect);
            sheet.flag(host, trouble.severity(need.if_common(Severity::Error)).blameless(), dead);
        }
        if !unused.is_empty() && need == Need::Always {
            let what = format!(
                "the ports of NPU {} have neither a link nor an address, so a job on those NPUs cannot span hosts",
                number_ranges(unused, 0)
            );
            let fix = "Nothing, if jobs stay within a host. Otherwise cable the ports, and give each an address.";
            sheet.flag(host, note(Code::NpuNetworkDown, what, fix).blameless(), []);
        }
    }

    for host in &cluster.hosts {
        if let Some(Unknown::OutOfReach(why)) = sheet.unknown.get(&host.id).cloned()
            && need == Need::Always
        {
            let what = format!("the network between the NPUs was not checked: {why}");
            let fix = "Run as a user who may run npu-smi and hccn_tool, with /usr/local/Ascend/driver mounted in a container. `commdiag init-check` needs neither tool.";
            sheet.flag(host, note(Code::NotTested, what, fix), []);
        }
    }

    let up = all.iter().filter(|(_, port)| port.is_up);
    let rates = up.clone().filter_map(|&(npu, port)| {
        Some((npu, *sheet.read(npu.host, &port.megabits_per_second)? / 1000))
    });
    let rates = rates.collect_vec();
    let like = |npu: &Npu| (npu.chip, Some(npu.id).filter(|_| !cluster.is_one_host()));
    let usual = usual(rates.iter().map(|(npu, rate)| (like(npu), *rate)));
    for (npu, rate) in rates {
        let usual = usual[&like(&npu)];
        if rate < usual {
            let what = format!(
                "the port of {{who}} negotiated {rate} Gbit/s, where its peers have {usual}"
            );
            let trouble = error(Code::DegradedLinkSlowNode, what, RESEAT).action(Action::Drain);
            let trouble = trouble.severity(need.if_odd(Severity::Error));
            flags.add(npu, |_| trouble.clone(), [format!("hccn_tool -speed gives {rate} Gbit/s")]);
        }
    }
    flags.raise(cluster, sheet);

    let mtus = up.filter_map(|&(npu, port)| Some((npu, *sheet.read(npu.host, &port.mtu)?)));
    let mtus = mtus.collect();
    compare(cluster, sheet, "MTU", mtus, |message, id, usual| {
        let usual = usual.map_or("MTU".to_owned(), u64::to_string);
        let fix =
            format!("As root, run `hccn_tool -i {id} -mtu -s size {usual}` so that all agree.");
        error(Code::MtuMismatch, message, fix).severity(need.if_odd(Severity::Error))
    });
}

fn why_down(port: &Port) -> String {
    let lanes = |gauges: &[Gauge], way: &str| {
        let mut lanes = gauges.iter().filter(|it| it.name.starts_with(way)).peekable();
        lanes.peek().is_some() && lanes.all(|it| it.value < it.low)
    };
    match &port.optic {
        Ok(None) => "no optic or cable is plugged in",
        Ok(Some(optic)) if lanes(&optic.gauges, "Tx") => "its optic sends no light",
        Ok(Some(optic)) if lanes(&optic.gauges, "Rx") => "its optic receives no light",
        Ok(Some(_)) => "an optic or cable is plugged in",
        Err(_) => "hccn_tool -link gives DOWN",
    }
    .to_owned()
}

pub fn optics(cluster: &Cluster, sheet: &mut Sheet) {
    let (mut flags, need) = (Flags::default(), Need::of(cluster));
    for own in linked(cluster, sheet).chunk_by(|a, b| a.0.host.id == b.0.host.id) {
        let mut has_gauges = false;
        for &(npu, port) in own {
            let Some(Some(optic)) = sheet.read(npu.host, &port.optic) else { continue };
            has_gauges |= !optic.gauges.is_empty();
            let used = optic.gauges.iter().filter(|it| it.unit != "mW" || it.value >= DARK);
            let outside = used.filter(|it| !(it.low..=it.high).contains(&it.value));
            let outside = outside.map(|Gauge { name, unit, value, low, high }| {
                format!("{name} is {value} {unit}, outside {low} to {high}")
            });
            let mut evidence = outside.collect_vec();
            if !evidence.is_empty() {
                let serial = optic.serial.iter();
                evidence.extend(serial.map(|it| format!("the optic's serial number is {it}")));
                let what = "the optic of {who} is outside its own limits, so its link may drop";
                let trouble = error(Code::LinkFlap, what, RESEAT).action(Action::Inspect);
                let trouble = trouble.severity(need.if_odd(Severity::Warning));
                flags.add(npu, |_| trouble.clone(), evidence);
            }
        }
        sheet.exempts(own[0].0.host, !has_gauges, "its links have no optic that measures itself");
    }
    flags.raise(cluster, sheet);
}

/// The counts may be long past, so none is an error.
pub fn errors(cluster: &Cluster, sheet: &mut Sheet) {
    let (all, need) = (linked(cluster, sheet), Need::of(cluster));
    let drops = all.iter().filter_map(|(_, port)| port.drops.clone().ok()).collect_vec();
    let (usual, many) = usual_and_many(&drops);
    let mut flags = Flags::default();
    for (npu, port) in all {
        let drops = sheet.read(npu.host, &port.drops).filter(|&&drops| drops >= many);
        let counters = sheet.read(npu.host, &port.counters);
        let count = |name: &str| counters.and_then(|all| all.get(name)).copied().unwrap_or(0);
        let bad = count("mac_rx_fcs_err_pkt_num").max(count("mac_rx_bad_pkt_num"));
        let (frames, resends) = (count("mac_rx_total_pkt_num"), count("roce_new_pkt_rty_num"));
        let evidence = [
            drops.map(|drops| format!("down {drops} times since boot, where {usual} is usual")),
            (bad >= MANY_BAD_FRAMES.max(frames / FRAMES_PER_BAD_FRAME))
                .then(|| format!("{bad} bad frames among {frames} received")),
            (resends >= MANY_RESENDS).then(|| format!("roce_new_pkt_rty_num: {resends}")),
        ];
        let worn = |code, what| {
            let fix = format!(
                "{RESEAT} If that has been done since boot, see whether the count still rises."
            );
            error(code, what, fix).action(Action::Inspect).severity(need.if_odd(Severity::Warning))
        };
        let trouble = match &evidence {
            [Some(_), ..] => worn(
                Code::LinkFlap,
                "the port of {who} has gone down far more often than its peers",
            ),
            [_, Some(_), _] => {
                worn(Code::PacketLoss, "the port of {who} has received many damaged frames")
            }
            [.., Some(_)] => note(
                Code::RoceLossyFabric,
                "the port of {who} has resent many packets since boot",
                "If the count rises under load, match PFC and ECN on the ports and switches, and set HCCL_RDMA_TC and HCCL_RDMA_SL to the lossless class.",
            ),
            _ => continue,
        };
        flags.add(npu, |_| trouble.clone(), evidence.into_iter().flatten());
    }
    flags.raise(cluster, sheet);
}
