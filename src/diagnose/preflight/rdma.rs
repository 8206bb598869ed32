//! Whether the RDMA ports are up, and NCCL can use them in full.

use std::collections::HashMap;

use itertools::Itertools;

use super::sheet::usual;
use super::{Cluster, Host, Sheet, error, warning};
use crate::diagnose::variables::{RDMA_OFF, asks_for_sockets};
use crate::protocol::audit::{RdmaPort, Unknown};
use crate::report::{Action, Code, Part};
use crate::text::count;
use crate::units::mode;

pub const NO_PORT: &str = "no RDMA port is in use";

/// The hosts on which NCCL has an active port, with those ports.
pub fn with_ports<'c, 'a>(
    cluster: &'c Cluster<'a>,
    sheet: &mut Sheet,
) -> Vec<(&'c Host<'a>, Vec<&'a RdmaPort>)> {
    let hosts = sheet.each(cluster, |state| &state.rdma).into_iter();
    let hosts = hosts.map(|(host, _)| (host, host.active_ports()));
    hosts.filter(|(host, ports)| !sheet.exempts(host, ports.is_empty(), NO_PORT)).collect()
}

fn part(port: &RdmaPort) -> Part {
    Part { nic: Some(port.name.clone()), ..Part::default() }
}

pub fn ports(cluster: &Cluster, sheet: &mut Sheet) {
    let hosts =
        sheet.each(cluster, |state| &state.rdma).into_iter().map(|(host, _)| host).collect_vec();
    let active = hosts.iter().flat_map(|host| host.active_ports()).collect_vec();
    let hosts_with: HashMap<&String, usize> = active.iter().counts_by(|port| &port.name);
    let usual_count = mode(hosts.iter().map(|host| host.active_ports().len())).unwrap_or(0);
    let usual_rate = usual(
        active.iter().filter_map(|it| Some(((&it.name, &it.board), it.megabits_per_second?))),
    );
    for &host in &hosts {
        let (selected, own) = (host.rdma_ports(), host.active_ports());
        let is_exempt = asks_for_sockets(host.facts) || (selected.is_empty() && usual_count == 0);
        if sheet.exempts(host, is_exempt, NO_PORT) {
            continue;
        }
        // Ports that are down on most hosts are judged below, but are nothing that has passed.
        sheet.exempts(host, own.is_empty(), NO_PORT);
        let filter =
            host.variable("NCCL_IB_HCA").filter(|it| !it.starts_with('^')).unwrap_or_default();
        let is_short = own.len() < usual_count;
        let mut is_explained = false;
        for port in selected.iter().filter(|port| !port.is_active()) {
            // Ports that were never cabled are common, so one must be missed to be a fault.
            let is_named = filter.split(['=', ',', ':']).any(|name| name == port.adapter);
            let peers = hosts_with.get(&port.name).copied().unwrap_or(0);
            let is_missed = is_short && 2 * peers >= hosts.len();
            let has_link = matches!(port.state.as_str(), "INIT" | "ARMED");
            let trouble = if has_link {
                let what =
                    format!("{} has a link, but no subnet manager has made it active", port.name);
                let fix = "Start opensm on one host of that fabric, or the subnet manager of its switch. `sminfo` shows whether one runs.";
                if is_missed || is_named {
                    error(Code::UnevenRdmaDevices, what, fix)
                } else {
                    warning(Code::UnevenRdmaDevices, what, fix)
                }
            } else if is_missed {
                let fix = "Check its cable, its optic and its switch port.";
                error(Code::UnevenRdmaDevices, format!("the port {} is down", port.name), fix)
                    .action(Action::Drain)
            } else if is_named {
                let what = format!("the port {} is down, though NCCL_IB_HCA names it", port.name);
                let fix = "Check its cable, its optic and its switch port, or take it out of NCCL_IB_HCA.";
                warning(Code::UnevenRdmaDevices, what, fix).action(Action::Inspect)
            } else {
                continue;
            };
            is_explained |= is_missed;
            let state = format!("its state is {} {}", port.state, port.physical_state)
                .trim_end()
                .to_owned();
            let peers =
                (peers > 0).then(|| format!("it is active on {}", count(peers, "other host")));
            sheet.flag_part(
                host,
                part(port),
                cluster.across_hosts(trouble),
                [state].into_iter().chain(peers),
            );
        }
        if own.len() != usual_count && !is_explained && !super::hca::selects_nothing(host) {
            let what = format!(
                "NCCL has {} there, where most hosts have {usual_count}",
                count(own.len(), "active RDMA port")
            );
            let fix = "See with `ibstat` on {host} which port differs. Restore a missing one, or list the same number on every host in NCCL_IB_HCA.";
            let trouble = if is_short { error } else { warning };
            let names = (!own.is_empty())
                .then(|| format!("it has {}", own.iter().map(|it| &it.name).join(", ")));
            sheet.flag(
                host,
                trouble(Code::UnevenRdmaDevices, what, fix).action(Action::Inspect),
                names.into_iter().chain(host.quote("NCCL_IB_HCA")),
            );
        }
        for port in own {
            let rates = port.megabits_per_second.zip(usual_rate.get(&(&port.name, &port.board)));
            if let Some((own, usual)) = rates.filter(|(own, usual)| own < usual) {
                let what = format!(
                    "{} negotiated {} Gbit/s, where its peers have {}",
                    port.name,
                    own as f64 / 1e3,
                    *usual as f64 / 1e3
                );
                let fix = "Take {host} out of service, and reseat or replace the cable or optic.";
                sheet.flag_part(
                    host,
                    part(port),
                    error(Code::DegradedLinkSlowNode, what, fix).action(Action::Drain),
                    [],
                );
            }
        }
    }
}

pub fn access(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, ports) in with_ports(cluster, sheet) {
        let off = RDMA_OFF.iter().find(|(name, off)| {
            host.variable(name).is_some_and(|it| it.trim().eq_ignore_ascii_case(off))
        });
        let denied = ports
            .iter()
            .filter_map(|it| Some(format!("{}: {}", it.adapter, it.denied.as_ref()?)))
            .collect_vec();
        let in_container = host.state.system.as_ref().is_ok_and(|it| it.in_container);
        let install =
            "Install libibverbs1 and ibverbs-providers, or rdma-core, where the job runs.";
        let (why, fix, evidence) = if let Some((name, _)) = off {
            (
                format!("{name} turns RDMA off"),
                format!("Unset {name}. If it is meant, pass it with -x."),
                host.quote(name).into_iter().collect(),
            )
        } else if !denied.is_empty() {
            let fix = match in_container {
                true => "Start the container with --device /dev/infiniband --cap-add IPC_LOCK.",
                false => {
                    "Run `modprobe ib_uverbs` on {host}, and let the job's user read and write /dev/infiniband/uverbs*."
                }
            };
            ("a rank cannot open its RDMA devices".to_owned(), fix.to_owned(), denied)
        } else {
            match sheet.read(host, &host.state.verbs) {
                Some(Err(why)) => {
                    ("libibverbs does not load".to_owned(), install.to_owned(), vec![why.clone()])
                }
                Some(Ok(0)) => (
                    "libibverbs has no provider for its NICs".to_owned(),
                    install.to_owned(),
                    Vec::new(),
                ),
                _ => continue,
            }
        };
        let trouble = error(
            Code::RdmaUnusableTcpFallback,
            format!("{why}, so NCCL will fall back to TCP"),
            fix,
        );
        let active = format!("active: {}", ports.iter().map(|it| &it.name).join(", "));
        sheet.flag(host, cluster.across_hosts(trouble), evidence.into_iter().chain([active]));
    }
}

pub fn gpudirect(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, _) in with_ports(cluster, sheet) {
        let (Some(nvidia), Some(system)) =
            (sheet.read(host, &host.state.nvidia), sheet.read(host, &host.state.system))
        else {
            continue;
        };
        // DMA-BUF does without the peer-memory module.
        let kernel = system.kernel.split(['.', '-']).take(2).flat_map(str::parse::<u32>);
        let lack = match host.quote("NCCL_DMABUF_ENABLE") {
            _ if nvidia.has_peer_memory => continue,
            _ if nvidia.module.is_empty() => {
                sheet.cannot(
                    host,
                    Unknown::OutOfReach("/proc/driver/nvidia/version is missing".to_owned()),
                );
                continue;
            }
            Some(setting) if host.variable("NCCL_DMABUF_ENABLE") == Some("0") => {
                format!("{setting} turns DMA-BUF off")
            }
            _ if !nvidia.module.contains("Open Kernel Module") => {
                "DMA-BUF needs NVIDIA's open kernel module".to_owned()
            }
            // Red Hat has it in older kernels too.
            _ if kernel.lt([5, 12]) && !system.kernel.contains(".el") => {
                format!("DMA-BUF needs Linux 5.12, not {}", system.kernel)
            }
            _ => continue,
        };
        let what = "GPUDirect RDMA is off, so data between hosts will pass through host memory";
        let fix = "Run `modprobe nvidia-peermem` on {host}, and list it in /etc/modules-load.d.";
        let evidence = ["nvidia_peermem is not loaded".to_owned(), lack];
        sheet.flag(
            host,
            cluster.across_hosts(warning(Code::GpudirectRdmaOff, what, fix)),
            evidence,
        );
    }
}
