//! What the NICs have counted since boot. It may be long past, so it is never an error.

use itertools::Itertools;

use super::subnets::in_use;
use super::{Cluster, Host, Sheet, note, warning};
use crate::report::{Action, Code};
use crate::units::median;

/// Booting and recabling take a link down a few times.
const MANY_DROPS: u64 = 10;
const MANY_RESENDS: u64 = 10_000;
const RESENDS: [&str; 3] = ["packet_seq_err", "out_of_sequence", "local_ack_timeout_err"];

fn count(host: &Host, nic: &str, counter: &str) -> u64 {
    host.facts.counters.get(nic).and_then(|all| all.get(counter)).copied().unwrap_or(0)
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
    // A switch that restarts takes every link down alike. The lower median suits two hosts.
    let usual = median(nics.iter().map(|&(_, _, drops)| drops).chain([0])).unwrap_or(0);
    let usual = if nics.len() > 2 { usual } else { nics.iter().map(|it| it.2).min().unwrap_or(0) };
    for &(host, nic, drops) in
        nics.iter().filter(|it| it.2 >= MANY_DROPS.max(usual.saturating_mul(5)))
    {
        let what = format!("{nic} has gone down far more often than its peers");
        let fix = "Reseat or replace its cable or optic, unless that has been done since boot. `commdiag ring-test --duration 5m` shows whether it still flaps.";
        let evidence = format!("{drops} times since boot, where {usual} is usual");
        sheet.flag(host, warning(Code::LinkFlap, what, fix).action(Action::Inspect), [evidence]);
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
