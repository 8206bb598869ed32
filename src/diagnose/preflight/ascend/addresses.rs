//! The addresses of the NPUs' ports, and /etc/hccn.conf.

use std::collections::HashSet;

use itertools::Itertools;

use super::super::{Cluster, Sheet, error};
use super::links::is_usual;
use super::{Flags, NO_LINK, Need, Npu, compare, hosts, npus, ports};
use crate::protocol::audit::Unknown;
use crate::protocol::npus::Live;
use crate::report::{Code, Severity};

pub fn check(cluster: &Cluster, sheet: &mut Sheet) {
    let (all, need) = (ports(cluster, sheet), Need::of(cluster));
    let is_usually_set = is_usual(&all, |npu, _| npu.address().is_some());
    let (mut flags, mut families, mut in_use) = (Flags::default(), Vec::new(), HashSet::new());
    for &(npu, port) in &all {
        if let Live::Unknown(why) = &npu.listed.port {
            sheet.cannot(npu.host, Unknown::Failed(format!("{why} for NPU {}", npu.id)));
        }
        // A port with no link has its own finding, or is not in use.
        if !port.is_up {
            continue;
        }
        in_use.insert(npu.host.id);
        families.extend(npu.address().map(|it| (npu, if it.is_ipv4() { "IPv4" } else { "IPv6" })));
        let stale = npu.listed.stale();
        let severity = match (&npu.listed.port, stale) {
            (Live::Has(live), Some(stale)) => {
                let key = if stale.is_ipv4() { "address" } else { "IPv6address" };
                let live = live.iter().find(|it| it.is_ipv4() == stale.is_ipv4());
                let trouble = |id: &str| {
                    let fix = match live.filter(|_| id != "N") {
                        Some(live) => {
                            format!("Write {key}_{id}={live} in /etc/hccn.conf on {{host}}")
                        }
                        None => {
                            format!("Correct or remove {key}_{id} in /etc/hccn.conf on {{host}}")
                        }
                    };
                    let fix = format!(
                        "{fix}. If the file is right, run `hccn_tool -i {id} -cfg recovery` as root."
                    );
                    let what = "/etc/hccn.conf has an address that {who} does not have";
                    error(Code::HccnConfStale, what, fix).severity(need.if_odd(Severity::Error))
                };
                let live = live.copied().or(npu.address()).map(|it| it.to_string());
                let live = live.unwrap_or_default();
                flags.add(npu, trouble, [format!("the file has {stale}, and the port {live}")]);
                continue;
            }
            (Live::Unset, _) if is_usually_set(&npu) && need != Need::OneHost => {
                need.if_odd(Severity::Error)
            }
            (Live::Unset, _) => need.if_common(Severity::Error),
            _ => continue,
        };
        let unset = |id: &str| {
            let (code, command) = match stale {
                Some(_) => (Code::HccnConfStale, "-cfg recovery"),
                None => (Code::NpuNetworkDown, "-ip -s address ADDRESS netmask MASK"),
            };
            let fix = format!("As root on {{host}}, run `hccn_tool -i {id} {command}`.");
            error(code, "the port of {who} has a link, but no address", fix).severity(severity)
        };
        let stored = stale.map_or("none either".to_owned(), |stale| stale.to_string());
        flags.add(npu, unset, [format!("/etc/hccn.conf has {stored}")]);
    }
    flags.raise(cluster, sheet);
    for (npu, _) in &all {
        sheet.exempts(npu.host, !in_use.contains(&npu.host.id), NO_LINK);
    }
    compare(cluster, sheet, "address family", families, |message, id, _| {
        let fix =
            format!("HCCL needs one family on all ports. Set it with `hccn_tool -i {id} -ip`.");
        error(Code::HccnConfStale, message, fix).severity(need.if_odd(Severity::Error))
    });
    repeats(cluster, sheet, need);

    let hosts = hosts(cluster, sheet);
    let some_have_it = hosts.iter().any(|(_, ascend)| ascend.has_hccn_conf);
    for (host, _) in hosts.iter().filter(|(it, own)| !own.has_hccn_conf && in_use.contains(&it.id))
    {
        let what = "/etc/hccn.conf is missing, so programs that look the NPUs' addresses up there will fail";
        let fix = "Give the container `-v /etc/hccn.conf:/etc/hccn.conf:ro`. Outside a container, restore the file.";
        let severity = if some_have_it { need.if_odd(Severity::Warning) } else { Severity::Note };
        sheet.flag(host, error(Code::HccnConfStale, what, fix).severity(severity), []);
    }
}

/// Where a port cannot be asked, the file stands for it.
fn repeats(cluster: &Cluster, sheet: &mut Sheet, need: Need) {
    let address = |npu: &Npu| match &npu.listed.port {
        _ if npu.port().is_some_and(|port| !port.is_up) => None,
        Live::Unknown(_) => npu.listed.stored.first().copied(),
        _ => npu.address(),
    };
    let all = npus(cluster, sheet);
    let owners = all.iter().filter_map(|npu| Some((address(npu)?, npu))).into_group_map();
    for (address, owners) in owners.into_iter().sorted_by_key(|(address, _)| *address) {
        // One that differs from its own file has a finding, and is the one to change.
        if owners.iter().filter(|npu| npu.listed.stale().is_none()).count() < 2 {
            continue;
        }
        let fix = "Give each port an address of its own, with `hccn_tool -i N -ip -s address ADDRESS netmask MASK` as root.";
        let trouble = error(Code::HccnConfStale, "several NPUs have the same address", fix);
        let trouble = trouble.severity(need.if_odd(Severity::Error)).blameless();
        for npu in owners {
            sheet.flag(npu.host, trouble.clone(), [format!("NPU {} has {address}", npu.id)]);
        }
    }
}
