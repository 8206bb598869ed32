//! RoCE's addresses, and whether its rails reach each other.

use itertools::Itertools;

use super::rdma::with_ports;
use super::subnets::subnets;
use super::{Cluster, Sheet, error, note, warning};
use crate::diagnose::interfaces::is_link_local;
use crate::protocol::BackendKind;
use crate::protocol::audit::{Gid, RdmaPort};
use crate::report::Code;

const INDEX: &str = "NCCL_IB_GID_INDEX";

fn is_routable(gid: &Gid) -> bool {
    gid.is_v2 && !is_link_local(&gid.address)
}

fn quote(port: &RdmaPort, gid: &Gid) -> String {
    let version = if gid.is_v2 { 2 } else { 1 };
    format!(
        "{} GID {} is RoCE v{version}, {} on {}",
        port.name, gid.index, gid.address, gid.interface
    )
}

fn best(port: &RdmaPort) -> Option<&Gid> {
    port.gids.iter().filter(|gid| is_routable(gid)).min_by_key(|gid| gid.address.is_ipv6())
}

pub fn gids(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, mut ports) in with_ports(cluster, sheet) {
        ports.retain(|port| port.is_roce);
        if sheet.exempts(host, ports.is_empty(), "InfiniBand needs no GID index") {
            continue;
        }
        // Since 2.21, NCCL looks for a routable entry by itself.
        let can_choose = host.has_nccl([2, 21]);
        let set = host.variable(INDEX).and_then(|index| index.trim().parse::<usize>().ok());
        let index = set.or((!can_choose).then_some(0));
        let common =
            ports.iter().map(|port| Some(best(port)?.index)).all_equal_value().ok().flatten();
        let (mut lacking, mut wrong, mut is_empty) = (Vec::new(), Vec::new(), false);
        for port in ports {
            let used = index.map(|index| (index, port.gids.iter().find(|gid| gid.index == index)));
            match (used, best(port)) {
                (_, None) => lacking.push(match port.gids.last() {
                    Some(gid) => quote(port, gid),
                    None => format!("{} shows no GID", port.name),
                }),
                (Some((index, None)), Some(good)) => {
                    is_empty = true;
                    wrong
                        .extend([format!("{} GID {index} is empty", port.name), quote(port, good)]);
                }
                (Some((_, Some(gid))), Some(good)) if !is_routable(gid) => {
                    wrong.extend([quote(port, gid), quote(port, good)])
                }
                _ => {}
            }
        }
        if !wrong.is_empty() {
            let fix = match (can_choose, common) {
                (true, Some(good)) => format!("Unset {INDEX}, so that NCCL chooses, or set {INDEX}={good}."),
                (true, None) => format!("Unset {INDEX}, so that NCCL chooses for each port."),
                (false, Some(good)) => format!("Set {INDEX}={good}."),
                (false, None) => "The right index differs between its ports. Use NCCL 2.21 or later, which chooses for each.".to_owned(),
            };
            let problem = if is_empty { "is empty" } else { "cannot be routed" };
            let what = format!("NCCL would use GID {}, which {problem}", index.unwrap_or(0));
            let trouble = error(Code::RoceGidWrong, what, fix);
            sheet.flag(
                host,
                cluster.across_hosts(trouble),
                host.quote(INDEX).into_iter().chain(wrong),
            );
        }
        if !lacking.is_empty() {
            let what =
                "a RoCE port has no routable GID, so it reaches only hosts under its own switch";
            let fix = "Give the port's interface an IP address, or leave the port out with NCCL_IB_HCA. A container needs the host's network to see the GIDs.";
            sheet.flag(host, cluster.across_hosts(warning(Code::RoceGidWrong, what, fix)), lacking);
        }
    }
}

/// A call cannot show this: Linux answers for any of its addresses on any NIC, and RoCE does not.
pub fn rails(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    for (host, _) in sheet.each(cluster, |state| &state.links) {
        let names = match cluster.backend {
            BackendKind::Tcp => host.target.interfaces.iter().map(String::as_str).collect(),
            _ => host.roce_interfaces(),
        };
        let rail =
            |name| Some((name, subnets(host.device(name)?).next()?.trunc(), host.device(name)?));
        let rails = names.into_iter().filter_map(rail).collect_vec();
        let is_routed = rails.iter().any(|(.., it)| it.has_gateway || it.has_source_route);
        if sheet.exempts(host, rails.len() < 2, "no two Ethernet rails are in use")
            || is_routed
            || rails.iter().map(|(_, subnet, _)| subnet).all_equal()
            || host.variable("NCCL_CROSS_NIC") == Some("0")
        {
            continue;
        }
        let what = "no route joins the rails, so each NIC reaches only its own rail on the peers";
        let fix = "Many fabrics are built so. Jobs then need NCCL_CROSS_NIC=0 with PXN on; otherwise, route between the rails.";
        let settings = ["NCCL_CROSS_NIC", "NCCL_PXN_DISABLE"];
        let must_cross = settings.iter().any(|name| host.variable(name) == Some("1"));
        let trouble = if must_cross { warning } else { note };
        let subnets = rails.iter().map(|(name, subnet, _)| format!("{name} is on {subnet}"));
        let evidence = settings.iter().filter_map(|name| host.quote(name)).chain(subnets);
        sheet.flag(host, trouble(Code::CrossRailUnreachable, what, fix).blameless(), evidence);
    }
}
