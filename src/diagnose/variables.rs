//! The variables that commdiag itself sets for the vendors' libraries.

use super::Record;
use crate::cluster::Request;
use crate::protocol::{BackendKind, Facts, Setting, Source, Value};
use crate::units::{IpVersion, Rank};

/// NCCL's default of two channels to a remote peer cannot fill a fast NIC.
const CHANNELS: [(&str, &str); 2] =
    [("NCCL_NCHANNELS_PER_NET_PEER", "4"), ("NCCL_MIN_P2P_NCHANNELS", "8")];
/// Without these, HCCL asks for the ports that the running job holds.
const PORTS_BESIDE_A_JOB: [(&str, &str); 2] =
    [("HCCL_NPU_SOCKET_PORT_RANGE", "auto"), ("HCCL_HOST_SOCKET_PORT_RANGE", "auto")];
/// Ranks on one GPU pose as hosts, with nothing but sockets between them.
const ON_ONE_GPU: [(&str, &str); 6] = [
    ("NCCL_NET", "Socket"),
    ("NCCL_IB_DISABLE", "1"),
    ("NCCL_NET_PLUGIN", "none"),
    ("NCCL_MNNVL_ENABLE", "0"),
    ("NCCL_NVLS_ENABLE", "0"),
    ("NCCL_RAS_ENABLE", "0"),
];
/// The settings that turn NCCL's RDMA off, each with the value that does it.
pub const RDMA_OFF: [(&str, &str); 2] = [("NCCL_IB_DISABLE", "1"), ("NCCL_NET", "socket")];
/// Stands for the value of a variable that commdiag removed.
const UNSET: &str = "";

/// Adds them to each host's facts, so that the report shows them with what they replaced.
pub fn settle(record: &mut Record, request: &Request, measures_links: bool) {
    let (backend, prefix) = (record.backend, record.backend.prefix());
    for host in &mut record.hosts {
        let Some(Ok(facts)) = &mut host.facts else { continue };
        let defaults = match backend {
            BackendKind::Nccl if measures_links => &CHANNELS[..],
            BackendKind::Hccl if request.allow_busy => &PORTS_BESIDE_A_JOB,
            _ => &[],
        };
        for (name, value) in defaults {
            if facts.setting(name).is_none() {
                set(facts, name, value);
            }
        }
        if request.share_device {
            ON_ONE_GPU.iter().for_each(|(name, value)| set(facts, name, value));
        }
        // It would make every id the same, and could send our ranks to a running job's root.
        let mut removed = vec!["NCCL_COMM_ID"];
        if !host.target.interfaces.is_empty() {
            set(
                facts,
                &format!("{prefix}_SOCKET_IFNAME"),
                &format!("={}", host.target.interfaces.join(",")),
            );
            removed.push("HCCL_IF_IP");
        }
        if let Some(version) = request.ip {
            let family = if version == IpVersion::V4 { "AF_INET" } else { "AF_INET6" };
            set(facts, &format!("{prefix}_SOCKET_FAMILY"), family);
        }
        for name in removed {
            if name.starts_with(&prefix) && facts.setting(name).is_some() {
                set(facts, name, UNSET);
            }
        }
    }
}

/// Whether this very run turned RDMA off. A value that a shell or a host holds may be a leftover.
pub fn asks_for_sockets(facts: &Facts) -> bool {
    RDMA_OFF.iter().any(|(name, off)| {
        facts.setting(name).is_some_and(|Setting { value: Value { value, source }, .. }| {
            matches!(source, Source::Flag | Source::Config | Source::Commdiag)
                && value.as_ref().is_some_and(|value| value.eq_ignore_ascii_case(off))
        })
    })
}

fn set(facts: &mut Facts, name: &str, value: &str) {
    let old = facts.environment.extract_if(.., |setting| setting.name == name).next();
    let overrode =
        old.into_iter().flat_map(|old| std::iter::once(old.value).chain(old.overrode)).collect();
    let value = Value { value: Some(value.to_owned()), source: Source::Commdiag };
    facts.environment.push(Setting { name: name.to_owned(), value, overrode });
}

/// What a rank's process gets on top of its host's environment. `None` removes a variable.
pub fn of_rank(record: &Record, request: &Request, rank: Rank) -> Vec<(String, Option<String>)> {
    let host = record.ranks[rank.0].host;
    let local = record.ranks_on(host).take_while(|&other| other < rank).count();
    let numbers = [("RANK", rank.0), ("LOCAL_RANK", local), ("WORLD_SIZE", record.ranks.len())];
    let numbers = numbers.map(|(name, number)| (name.to_owned(), Some(number.to_string())));

    // The agent has set the others already, and the report may show them cut short.
    let settings = record.hosts[host.0].usable().into_iter().flat_map(|facts| &facts.environment);
    let own = settings.filter(|it| {
        it.value.source == Source::Commdiag && it.name.starts_with(&record.backend.prefix())
    });
    let own =
        own.map(|it| (it.name.clone(), it.value.value.clone().filter(|value| value != UNSET)));

    let visible = record.backend.visible_devices();
    let device = record.topology.seats.get(&rank).and_then(|seat| seat.accelerator());
    let isolated = device
        .filter(|_| request.isolate_devices)
        .map(|it| (visible.to_owned(), Some(it.selector.clone())));
    // NCCL refuses two ranks that have both one host and one GPU.
    let identity = ("NCCL_HOSTID".to_owned(), Some(format!("commdiag-rank-{rank}")));
    let identity = request.share_device.then_some(identity);
    numbers.into_iter().chain(own).chain(isolated).chain(identity).collect()
}
