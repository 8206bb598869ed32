//! Which RDMA ports `NCCL_IB_HCA` selects, and whether they belong together.

use itertools::Itertools;

use super::rdma::NO_PORT;
use super::{Cluster, Host, Sheet, error, note, warning};
use crate::diagnose::variables::asks_for_sockets;
use crate::protocol::audit::{RdmaPort, hca_selects};
use crate::report::Code;

const HCA: &str = "NCCL_IB_HCA";

fn all_active<'a>(host: &Host<'a>) -> Vec<&'a RdmaPort> {
    let ports = host.state.rdma.iter().flatten().filter(|_| !asks_for_sockets(host.facts));
    ports.filter(|port| port.is_active()).collect()
}

pub fn selects_nothing(host: &Host) -> bool {
    host.rdma_ports().is_empty() && !all_active(host).is_empty()
}

fn layer(port: &RdmaPort) -> &'static str {
    if port.is_roce { "RoCE" } else { "InfiniBand" }
}

fn names(ports: &[&RdmaPort]) -> String {
    ports.iter().map(|port| &port.name).join(",")
}

/// The compute fabric is taken to be the fastest kind, and of those the most numerous.
fn likeliest(ports: &[&RdmaPort]) -> String {
    let kinds = ports.iter().copied().into_group_map_by(|it| (it.megabits_per_second, it.is_roce));
    let best = kinds.iter().max_by_key(|((rate, is_roce), ports)| (*rate, ports.len(), !is_roce));
    format!(
        "List the compute fabric's ports exactly: {HCA}=={}",
        best.map(|(_, it)| names(it)).unwrap_or_default()
    )
}

pub fn selection(cluster: &Cluster, sheet: &mut Sheet) {
    let mut in_use = Vec::new();
    for (host, _) in sheet.each(cluster, |state| &state.rdma) {
        let (all, chosen) = (all_active(host), host.active_ports());
        if sheet.exempts(host, all.is_empty(), NO_PORT) {
            continue;
        }
        let filter = host.variable(HCA).unwrap_or_default();
        let entries = filter.trim_start_matches(['^', '=']).split(',').filter(|it| !it.is_empty());
        let name_in = |entry: &str| entry.split(':').next().unwrap_or_default().to_owned();
        let (is_named, unnamed): (Vec<&RdmaPort>, Vec<_>) = chosen
            .iter()
            .partition(|port| entries.clone().any(|entry| name_in(entry) == port.adapter));
        let exact = if filter.starts_with('=') { "=" } else { "" };
        let matches = |entry: &str| {
            let mut ports = host.state.rdma.iter().flatten();
            ports.any(|port| hca_selects(&format!("{exact}{entry}"), &port.adapter, &port.number))
        };
        let unmatched =
            entries.clone().filter(|entry| !filter.starts_with('^') && !matches(entry)).join(", ");
        // `mlx5_1` is also the start of `mlx5_10`.
        let strays = unnamed
            .into_iter()
            .filter(|port| is_named.iter().any(|it| port.adapter.starts_with(&it.adapter)))
            .collect_vec();
        let code = Code::WrongHcaSelected;
        let trouble = if selects_nothing(host) {
            Some(error(
                code,
                format!("{HCA} selects none of its RDMA ports, so NCCL will fall back to TCP"),
                likeliest(&all),
            ))
        } else if !strays.is_empty() {
            let what =
                format!("{HCA} also selects {}, since its entries are prefixes", names(&strays));
            Some(warning(code, what, format!("Ask for whole names: {HCA}=={filter}")))
        } else if !unmatched.is_empty() {
            Some(warning(
                code,
                format!("{HCA} names {unmatched}, which it does not have"),
                likeliest(&all),
            ))
        } else if !chosen.iter().map(|it| it.is_roce).all_equal() {
            let what =
                "NCCL would use both InfiniBand and RoCE ports, which cannot talk to each other";
            Some(warning(code, what, likeliest(&chosen)))
        } else if !chosen.iter().map(|it| it.megabits_per_second).all_equal()
            && cluster.is_one_host()
        {
            Some(note(code, "NCCL would use ports of different rates", likeliest(&chosen)))
        } else {
            None
        };
        let described = all.iter().map(|it| {
            format!(
                "{} ({}, {} Gbit/s)",
                it.name,
                layer(it),
                it.megabits_per_second.unwrap_or(0) / 1000
            )
        });
        let evidence =
            host.quote(HCA).into_iter().chain([format!("active: {}", described.format(", "))]);
        match trouble {
            Some(trouble) => sheet.flag(host, cluster.across_hosts(trouble), evidence),
            None if chosen.is_empty() => {}
            None => in_use.push((host, chosen)),
        }
    }
    sheet.tabulate("RDMA ports in use", in_use.iter().map(|(host, ports)| (*host, names(ports))));
    let layers = in_use.iter().map(|(host, ports)| (*host, layer(ports[0]).to_owned()));
    sheet.compare("the RDMA link layer", layers, |message, _| {
        let fix = "Select ports of one kind on every host with NCCL_IB_HCA, or change the ports' type with `mlxconfig set LINK_TYPE_P1`.";
        error(Code::WrongHcaSelected, message, fix)
    });
}
