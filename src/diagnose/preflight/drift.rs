//! What should be equal across hosts, and has no check of its own.

use itertools::Itertools;

use super::{Cluster, Host, Sheet, error, size};
use crate::protocol::BackendKind;
use crate::protocol::audit::System;
use crate::report::{Action, Code, Severity};
use crate::units::median;

/// The firmware keeps a little more or less of equal memory for itself.
const MEMORY_TOLERANCE: f64 = 0.02;

type Property = (&'static str, Severity, fn(&Host) -> Option<String>);

fn system<'a>(host: &Host<'a>) -> Option<&'a System> {
    host.state.system.as_ref().ok()
}

fn distinct<'a>(values: impl Iterator<Item = &'a String>) -> Option<String> {
    Some(values.filter(|it| !it.is_empty()).sorted().dedup().join(", ")).filter(|it| !it.is_empty())
}

const PROPERTIES: [Property; 8] = [
    ("the kernel", Severity::Warning, |host| Some(system(host)?.kernel.clone())),
    ("the distribution", Severity::Warning, |host| {
        distinct([&system(host)?.distribution].into_iter())
    }),
    ("the CPU type", Severity::Warning, |host| Some(system(host)?.architecture.clone())),
    ("the number of CPUs", Severity::Note, |host| Some(system(host)?.cpus_online.to_string())),
    ("the device model", Severity::Warning, |host| {
        distinct(host.accelerators().into_iter().map(|it| &it.model))
    }),
    ("the NVIDIA driver", Severity::Warning, |host| {
        host.state.nvml.iter().flatten().next()?.driver.clone()
    }),
    ("the VBIOS", Severity::Note, |host| {
        distinct(host.state.nvml.iter().flatten().flat_map(|it| &it.gpus).flat_map(|it| &it.vbios))
    }),
    ("the RDMA firmware", Severity::Warning, |host| {
        distinct(host.active_ports().into_iter().map(|it| &it.firmware))
    }),
];

pub fn compare(cluster: &Cluster, sheet: &mut Sheet) {
    // A lone host's values still go in the report, for comparison with a later one.
    sheet.lacks_peers(cluster);
    sheet.each(cluster, |state| &state.system);
    let mut compare = |what: &str, severity, values: Vec<(&Host, String)>| {
        sheet.compare(what, values, |message, usual| {
            let fix = match usual {
                Some(_) => "Bring {host} in line with the others, unless the difference is meant.",
                None => "Bring the hosts in line, unless the difference is meant.",
            };
            error(Code::HostDrift, message, fix).severity(severity).action(Action::Inspect)
        })
    };
    for (what, severity, value) in PROPERTIES {
        compare(
            what,
            severity,
            cluster.hosts.iter().filter_map(|it| Some((it, value(it)?))).collect(),
        );
    }
    let totals = cluster
        .hosts
        .iter()
        .filter_map(|host| Some((host, host.state.memory.as_ref().ok()?.total)));
    let usual = median(totals.clone().map(|(_, total)| total)).unwrap_or(0);
    let is_usual = |total: u64| (total.abs_diff(usual) as f64) < usual as f64 * MEMORY_TOLERANCE;
    let rounded = |total: u64| size(if total >> 30 > 0 { total >> 30 << 30 } else { total });
    let totals =
        totals.map(|(host, total)| (host, rounded(if is_usual(total) { usual } else { total })));
    // Among accelerator hosts, less memory is often a DIMM that has failed.
    let severity =
        if cluster.backend == BackendKind::Tcp { Severity::Note } else { Severity::Warning };
    compare("the memory", severity, totals.collect());
}
