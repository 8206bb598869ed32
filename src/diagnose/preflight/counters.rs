//! What the NICs have counted since boot. It may be long past, so it is never an error.

use itertools::Itertools;

use super::subnets::in_use;
use super::{Cluster, Host, Sheet, note, warning};
use crate::report::{Action, Code};
use crate::units::median;

/// Booting and recabling take a link down a few times.
const MANY_DROPS: u64 = 10;
pub const MANY_RESENDS: u64 = 10_000;
/// A link that trains spoils some symbols.
const MANY_SYMBOL_ERRORS: u64 = 1000;
const SYMBOL_ERRORS: [&str; 2] = ["symbol_error", "port_rcv_errors"];
const RESENDS: [&str; 3] = ["packet_seq_err", "out_of_sequence", "local_ack_timeout_err"];

fn count(host: &Host, nic: &str, counter: &str) -> u64 {
    host.facts.counters.get(nic).and_then(|all| all.get(counter)).copied().unwrap_or(0)
}

/// The usual number of drops, and the least that stands out. A switch that restarts takes every
/// link down alike.
pub fn usual_and_many(drops: &[u64]) -> (u64, u64) {
    let least = drops.iter().copied().min().filter(|_| drops.len() <= 2);
    let usual = least.or(median(drops.iter().copied().chain([0]))).unwrap_or(0);
    (usual, MANY_DROPS.max(usual.saturating_mul(5)))
}

pub fn since_boot(cluster: &Cluster, sheet: &mut Sheet) {
    let nics = cluster.hosts.iter().flat_map(|host| {
        let adapters =
            host.rdma_ports().into_iter().filter(|it| !it.is_roce).map(|it| it.adapter.as_str());
        let nics = in_use(cluster, host).into_iter().chain(adapters).sorted().dedup();
        // The carrier changes twice for each drop.
        nics.map(move |nic| {
            (
                host,
                nic,
                count(host, nic, "link_downed").max(count(host, nic, "carrier_changes") / 2),
            )
        })
    });
    let nics = nics.collect_vec();
    let (usual, many) = usual_and_many(&nics.iter().map(|it| it.2).collect_vec());
    for &(host, nic, drops) in nics.iter().filter(|it| it.2 >= many) {
        let what = format!("{nic} has gone down far more often than its peers");
        let fix = "Reseat or replace its cable or optic, unless that has been done since boot. `commdiag ring-test --duration 5m` shows whether it still flaps.";
        let evidence = format!("{drops} times since boot, where {usual} is usual");
        sheet.flag(host, warning(Code::LinkFlap, what, fix).action(Action::Inspect), [evidence]);
    }
    let steady = nics.iter().filter(|it| it.2 < many);
    let errors = steady
        .map(|&(host, nic, _)| (host, nic, SYMBOL_ERRORS.map(|counter| count(host, nic, counter))));
    let worst = |counts: [u64; 2]| counts[0].max(counts[1]);
    let (usual, many) = usual_and_many(&errors.clone().map(|it| worst(it.2)).collect_vec());
    for (host, nic, counts) in errors.filter(|it| worst(it.2) >= many.max(MANY_SYMBOL_ERRORS)) {
        let what = format!("{nic} has received far more damaged data than its peers");
        let fix =
            "Clean, reseat or replace its cable or optic, unless that has been done since boot.";
        let evidence =
            SYMBOL_ERRORS.iter().zip(counts).map(|(name, count)| format!("{name}: {count}"));
        let evidence = evidence.chain([format!("{usual} is usual")]);
        sheet.flag(host, warning(Code::LinkFlap, what, fix).action(Action::Inspect), evidence);
    }
    for host in &cluster.hosts {
        for port in host.active_ports().into_iter().filter(|port| port.is_roce) {
            let counts = RESENDS.map(|counter| (counter, count(host, &port.adapter, counter)));
            let high = counts.iter().filter(|(_, count)| *count >= MANY_RESENDS);
            let evidence = high
                .map(|(counter, count)| format!("{} {counter}: {count}", port.adapter))
                .collect_vec();
            if !evidence.is_empty() {
                let what = "its RoCE ports have lost or reordered many packets since boot";
                let fix = "If these counts rise under load, match PFC and ECN on the NICs and switches, and set NCCL_IB_TC to the lossless class.";
                sheet.flag(host, note(Code::RoceLossyFabric, what, fix), evidence);
            }
        }
    }
}
