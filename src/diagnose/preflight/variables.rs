//! The libraries' settings: whether they are well formed, and the same on every host.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{Cluster, Sheet, error, note, warning};
use crate::protocol::BackendKind;
use crate::protocol::audit::port_list;
use crate::report::{Code, Severity};

/// Ranks that differ in these hang or fail.
const MUST_AGREE: [&str; 20] = [
    "NCCL_ALGO",
    "NCCL_PROTO",
    "NCCL_BUFFSIZE",
    "NCCL_P2P_NET_CHUNKSIZE",
    "NCCL_NCHANNELS_PER_NET_PEER",
    "NCCL_MIN_NCHANNELS",
    "NCCL_MAX_NCHANNELS",
    "NCCL_MIN_P2P_NCHANNELS",
    "NCCL_MAX_P2P_NCHANNELS",
    "NCCL_NET",
    "NCCL_NET_PLUGIN",
    "NCCL_IB_DISABLE",
    "NCCL_IB_QPS_PER_CONNECTION",
    "NCCL_SOCKET_FAMILY",
    "NCCL_COMM_ID",
    "NCCL_OOB_NET_ENABLE",
    "NCCL_RUNTIME_CONNECT",
    "NCCL_NVLS_ENABLE",
    "HCCL_BUFFSIZE",
    "HCCL_SOCKET_FAMILY",
];
/// These name a host's own parts, and other checks judge where they lead.
const MAY_DIFFER: [&str; 8] = [
    "_SOCKET_IFNAME",
    "_IF_IP",
    "_IB_HCA",
    "_IB_GID_INDEX",
    "_HOSTID",
    "_SUPERPOD_ID",
    "_FILE",
    "HOST_SOCKET_PORT_RANGE",
];
/// These change what is logged, or are not the library's own.
const HARMLESS: [&str; 5] = ["DEBUG", "_LOG_", "_HOME", "_DIR", "_VERSION"];
/// To set one of these so changes nothing.
const DEFAULTS: [(&str, &str); 7] = [
    ("NCCL_IB_DISABLE", "0"),
    ("NCCL_P2P_DISABLE", "0"),
    ("NCCL_SHM_DISABLE", "0"),
    ("NCCL_BUFFSIZE", "4194304"),
    ("HCCL_BUFFSIZE", "200"),
    ("HCCL_CONNECT_TIMEOUT", "120"),
    ("HCCL_SOCKET_FAMILY", "AF_INET"),
];
const UNSET: &str = "unset";
/// HCCL refuses to start outside these. The code is that of the cause which the variable bears on.
const HCCL_RANGES: [(&str, RangeInclusive<u64>, Code); 9] = [
    ("HCCL_CONNECT_TIMEOUT", 120..=7200, Code::SlowRankTimeout),
    ("HCCL_EXEC_TIMEOUT", 0..=2_147_483_647, Code::SlowRankTimeout),
    ("HCCL_IF_BASE_PORT", 1024..=65520, Code::HcclPortInUse),
    ("HCCL_BUFFSIZE", 1..=4_294_967_295, Code::HcclBuffsizeTooSmall),
    ("HCCL_RDMA_TC", 0..=255, Code::RoceLossyFabric),
    ("HCCL_RDMA_SL", 0..=7, Code::RoceLossyFabric),
    ("HCCL_RDMA_QPS_PER_CONNECTION", 1..=32, Code::RoceLossyFabric),
    ("HCCL_RDMA_TIMEOUT", 5..=24, Code::LinkFlap),
    ("HCCL_RDMA_RETRY_CNT", 1..=7, Code::LinkFlap),
];

pub fn agree(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    let hosts = match cluster.backend {
        BackendKind::Hccl => cluster.hosts.iter().collect_vec(),
        _ => sheet
            .each(cluster, |state| &state.nccl_conf)
            .into_iter()
            .map(|(host, _)| host)
            .collect(),
    };
    let is_tcp = cluster.backend == BackendKind::Tcp;
    let is_wanted = |name: &str| match is_tcp {
        true => name.starts_with("NCCL_") || name.starts_with("HCCL_"),
        false => name.starts_with(&format!("{}_", cluster.backend.prefix())),
    };
    let names = hosts.iter().flat_map(|host| host.variables.keys().copied());
    for name in names.filter(|name| is_wanted(name)).sorted().dedup() {
        let default = DEFAULTS.iter().find(|(known, _)| *known == name).map(|&(_, value)| value);
        let is_all_or_none = name == "HCCL_NPU_SOCKET_PORT_RANGE";
        let values = hosts.iter().map(|&host| match host.variable(name).map(str::trim) {
            Some(_) if is_all_or_none => (host, "set".to_owned()),
            value => (host, value.filter(|&it| Some(it) != default).unwrap_or(UNSET).to_owned()),
        });
        // NCCL reads its keywords in either case.
        let spellings =
            values.clone().map(|(_, it)| (it.to_lowercase(), it)).into_grouping_map().min();
        let values = values.map(|(host, it)| (host, spellings[&it.to_lowercase()].clone()));
        let severity = match name {
            _ if MAY_DIFFER.iter().any(|end| name.ends_with(end)) => {
                sheet.tabulate(name, values);
                continue;
            }
            _ if is_tcp || HARMLESS.iter().any(|part| name.contains(part)) => Severity::Note,
            _ if is_all_or_none || MUST_AGREE.contains(&name) => Severity::Error,
            _ => Severity::Warning,
        };
        sheet.compare(name, values, |message, usual| {
            let fix = match usual {
                Some(UNSET) => format!("Unset {name} on {{host}}, or set it on every host."),
                Some(usual) if !is_all_or_none => format!("Set {name}={usual} on {{host}} too."),
                _ => format!("Set {name} alike on every host, from the launcher."),
            };
            error(Code::EnvDiffersAcrossRanks, message, fix).severity(severity)
        });
    }
}

pub fn nccl_conf(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, lines) in sheet.each(cluster, |state| &state.nccl_conf) {
        for line in lines {
            let value = line.value.as_deref().unwrap_or_default();
            let is_in_force =
                host.variables.get(line.name.as_str()).is_some_and(|it| it.origin == line.place);
            // A number is read only as far as its digits go.
            let is_padded = value != value.trim() && value.trim().parse::<i64>().is_err();
            let problem = match value {
                _ if !line.is_understood => {
                    "is ignored, as the line has more than the name before its ="
                }
                _ if !is_in_force => continue,
                _ if value.starts_with(['"', '\'']) => "keeps its quotes",
                _ if is_padded && value.ends_with('\r') => {
                    "keeps the carriage return of a Windows line end"
                }
                _ if is_padded => "keeps the spaces around it",
                _ => continue,
            };
            let clean = value.trim().trim_matches(['"', '\'']);
            let what = format!("{} in {} {problem}", line.name, line.place);
            let fix = format!(
                "NCCL reads its files literally. Write exactly `{}={clean}`, in a file with Unix line ends and no byte-order mark.",
                line.name
            );
            sheet.flag(host, warning(Code::RemoteEnvMissing, what, fix), []);
        }
    }
}

pub fn hccl_values(cluster: &Cluster, sheet: &mut Sheet) {
    for host in &cluster.hosts {
        let mut refuse = |name: &str, code, allowed: &str| {
            let what = format!("HCCL refuses this value of {name}");
            sheet.flag(
                host,
                error(code, what, format!("Unset it, or set it to {allowed}.")),
                host.quote(name),
            );
        };
        for (name, range, code) in HCCL_RANGES {
            let step = if name == "HCCL_RDMA_TC" { 4 } else { 1 };
            let is_good = |value: &str| {
                // Newer releases take hundredths of a second.
                let fraction = value.split_once('.').filter(|(_, digits)| {
                    name == "HCCL_EXEC_TIMEOUT" && digits.parse::<u8>().is_ok() && digits.len() < 3
                });
                let whole = fraction.map_or(value, |(whole, _)| whole);
                whole.parse().is_ok_and(|it| range.contains(&it) && it % step == 0)
            };
            if !host.variable(name).is_none_or(is_good) {
                let kind = if step == 1 { "a whole number" } else { "a multiple of 4" };
                refuse(name, code, &format!("{kind} from {} to {}", range.start(), range.end()));
            }
        }
        for name in ["HCCL_HOST_SOCKET_PORT_RANGE", "HCCL_NPU_SOCKET_PORT_RANGE"] {
            if host.variable(name).is_some_and(|it| it != "auto" && port_list(it).is_none()) {
                refuse(name, Code::HcclPortInUse, "auto, or a list such as 60000,60050-60100");
            }
        }
        let megabytes = host.variable("HCCL_BUFFSIZE").and_then(|it| it.parse::<u64>().ok());
        if megabytes.is_some_and(|megabytes| (1..200).contains(&megabytes)) {
            let what = "HCCL_BUFFSIZE is under its default of 200 MB, which a mixture-of-experts model may not fit";
            let fix = "Raise it on every host if the job's log says that it is too small.";
            sheet.flag(
                host,
                note(Code::HcclBuffsizeTooSmall, what, fix),
                host.quote("HCCL_BUFFSIZE"),
            );
        }
    }
}

pub fn rank_table(cluster: &Cluster, sheet: &mut Sheet) {
    let tables = sheet.each(cluster, |state| &state.rank_tables);
    let none_has_one = tables.iter().all(|(_, tables)| tables.file.is_none());
    let fix = "Write the table again with `commdiag rank-table generate`, and put it on every host. `commdiag rank-table validate --live` shows every fault.";
    let mut checksums = Vec::new();
    for (host, tables) in tables {
        // Each fault may have a hundred lines, and the table is one cause.
        if let Some(fault) = tables.faults.first() {
            let others = tables.faults[1..].iter().map(|it| it.what.clone());
            let evidence = fault.evidence.iter().cloned().chain(others);
            sheet.flag(host, error(Code::RanktableInvalid, &fault.what, fix), evidence);
        }
        if !sheet.exempts(host, none_has_one, "RANK_TABLE_FILE is not set") {
            let unset = tables.file.is_none().then(|| UNSET.to_owned());
            let checksum = tables.checksum.map(|it| format!("{it:08x}")).or(unset);
            checksums.extend(checksum.map(|it| (host, it)));
        }
    }
    let faulty: HashSet<_> = sheet.troubles.iter().map(|it| it.host()).collect();
    checksums.retain(|(host, _)| !faulty.contains(&host.id));
    sheet.compare("the checksum of RANK_TABLE_FILE", checksums, |message, _| {
        error(Code::RanktableInvalid, message, fix)
    });
}
