//! The PCIe links of accelerators and NICs, and what stands between them.

use itertools::Itertools;

use super::sheet::usual;
use super::{Cluster, Host, Sheet, error, note, warning};
use crate::protocol::BackendKind;
use crate::protocol::audit::{PciFunction, System, Trained, Unknown};
use crate::report::{Action, Code, Part};

/// Those that a job would use.
fn used<'a>(host: &Host<'a>, functions: &'a [PciFunction]) -> Vec<&'a PciFunction> {
    let ports = host.active_ports();
    let is_used = |it: &&PciFunction| match &it.nic {
        Some(nic) => ports.iter().any(|port| port.adapter == *nic),
        None => !host.leaves_out(&it.address),
    };
    functions.iter().filter(is_used).collect()
}

fn hidden() -> Unknown {
    Unknown::OutOfReach("sysfs does not show the devices' PCI links".to_owned())
}

pub fn links(cluster: &Cluster, sheet: &mut Sheet) {
    let hosts = sheet.each(cluster, |state| &state.pci);
    let all = hosts
        .iter()
        .flat_map(|&(host, it)| used(host, it).into_iter().map(move |it| (host, it)))
        .collect_vec();
    for (host, functions) in &hosts {
        if used(host, functions).iter().all(|it| it.lanes.is_none()) {
            sheet.cannot(host, hidden());
        }
    }
    // An idle GPU lowers its speed to save power, so only what it could reach counts.
    let speed = |it: &PciFunction| match (&it.nic, cluster.backend) {
        (None, BackendKind::Nccl) => it.speed.map(|it| Trained { now: it.possible, ..it }),
        _ => it.speed,
    };
    type Gauge<'g> = (&'g dyn Fn(&PciFunction) -> Option<Trained>, fn(u64) -> String);
    let gauges: [Gauge; 2] = [
        (&|it| it.lanes, |lanes| format!("{lanes} lanes")),
        (&speed, |speed| format!("{} GT/s", speed as f64 / 1e3)),
    ];
    for (gauge, spell) in gauges {
        let readings =
            all.iter().filter_map(|&(host, it)| Some((host, it, gauge(it)?))).collect_vec();
        // Slots differ by design, so only the same slot of other hosts proves a fault.
        let of_slot =
            usual(readings.iter().map(|(_, it, link)| ((&it.model, &it.address), link.now.into())));
        let of_model = usual(readings.iter().map(|(_, it, link)| (&it.model, link.now.into())));
        let slots = readings.iter().counts_by(|(_, it, _)| (&it.model, &it.address));
        for &(host, function, link) in &readings {
            let (now, possible, slot) = (
                u64::from(link.now),
                u64::from(link.possible),
                (&function.model, &function.address),
            );
            let part = match &function.nic {
                Some(nic) => Part {
                    nic: Some(nic.clone()),
                    pci_address: Some(function.address.clone()),
                    ..Part::default()
                },
                None => host.part_at(&function.address),
            };
            let noun = cluster.backend.device_noun();
            let name =
                function.nic.clone().or(part.device.map(|number| format!("{noun} {number}")));
            let link = format!(
                "{} has a PCIe link of {}",
                name.unwrap_or(format!("the {noun} at {}", function.address)),
                spell(now)
            );
            let reseat = "reseat or replace the card or its riser";
            let trouble = if now < of_slot[&slot] {
                let what = format!("{link}, where its peers have {}", spell(of_slot[&slot]));
                error(
                    Code::DegradedLinkSlowNode,
                    what,
                    format!("Take {{host}} out of service, and {reseat}."),
                )
                .action(Action::Drain)
            } else if now < possible {
                let is_common =
                    slots[&slot] > 1 || (now >= of_model[&function.model] && readings.len() > 1);
                let what = format!("{link}, though card and slot can do {}", spell(possible));
                let fix = format!("This may be how the slot is wired. If not, {reseat}.");
                let trouble = if is_common { note } else { warning };
                trouble(Code::DegradedLinkSlowNode, what, fix).action(Action::Inspect)
            } else {
                continue;
            };
            sheet.flag_part(
                host,
                part,
                trouble,
                [format!("see current_link_* in /sys/bus/pci/devices/{}", function.address)],
            );
        }
    }
}

/// The hosts whose devices talk to each other over PCIe, with those devices.
fn with_peer_traffic<'c, 'a>(
    cluster: &'c Cluster<'a>,
    sheet: &mut Sheet,
    in_vm: bool,
) -> Vec<(&'c Host<'a>, &'a System, Vec<&'a PciFunction>)> {
    let mut hosts = Vec::new();
    for (host, system) in sheet.each(cluster, |state| &state.system) {
        let Some(functions) = sheet.read(host, &host.state.pci) else { continue };
        let functions = used(host, functions);
        let gpus = host.state.nvml.iter().flatten().flat_map(|nvml| &nvml.gpus).collect_vec();
        let has_nvlink = !gpus.is_empty() && gpus.iter().all(|gpu| gpu.active_nvlinks > Some(0));
        let is_idle =
            functions.iter().all(|it| it.nic.is_none()) && (has_nvlink || functions.len() < 2);
        let kind = if in_vm { "not a virtual machine" } else { "a virtual machine needs it" };
        if sheet.exempts(host, system.in_vm != in_vm, kind) {
            continue;
        }
        if functions.is_empty() {
            sheet.cannot(host, hidden());
        } else if !sheet.exempts(host, is_idle, "no two devices talk over PCIe") {
            hosts.push((host, system, functions));
        }
    }
    hosts
}

pub fn acs(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, _, functions) in with_peer_traffic(cluster, sheet, false) {
        if functions.iter().any(|it| it.acs_bridges.is_none()) {
            sheet.cannot(
                host,
                Unknown::OutOfReach("only root can read a bridge's ACS bits".to_owned()),
            );
        }
        // Traffic that has reached the root port can be redirected no further.
        let below_root = functions.iter().flat_map(|it| {
            it.acs_bridges.iter().flatten().filter(|&bridge| Some(bridge) != it.uplink.as_ref())
        });
        let bridges = below_root.sorted().dedup().join(" ");
        if !bridges.is_empty() {
            let what = "ACS sends traffic between its GPUs and NICs through the CPU, which slows or hangs it";
            let fix = format!(
                "Turn ACS off in the firmware. Until the next boot: for b in {bridges}; do setpci -s $b ECAP_ACS+6.w=0; done"
            );
            sheet.flag(
                host,
                warning(Code::AcsIommuBlocksP2p, what, fix),
                [format!("ACSCtl redirects on {bridges}")],
            );
        }
    }
}

pub fn iommu(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, system, functions) in with_peer_traffic(cluster, sheet, false) {
        let translated = functions.iter().filter_map(|it| {
            Some((&it.address, it.iommu.as_ref().filter(|it| it.starts_with("DMA"))?))
        });
        let evidence = translated
            .map(|(address, kind)| format!("the IOMMU group of {address} has the type {kind}"))
            .take(2)
            .collect_vec();
        if !sheet.exempts(
            host,
            system.architecture != "x86_64",
            "this CPU's IOMMU lets devices talk",
        ) && !evidence.is_empty()
        {
            let what = "the IOMMU translates its devices' addresses, which can hang transfers between them";
            let fix = "Add iommu=pt to the kernel's command line, and reboot. NCCL_P2P_DISABLE=1 is a slow stopgap.";
            sheet.flag(host, warning(Code::AcsIommuBlocksP2p, what, fix), evidence);
        }
    }
}

pub fn vm_topology(cluster: &Cluster, sheet: &mut Sheet) {
    let fix = "Set NCCL_TOPO_FILE to your provider's topology file for this type of machine.";
    for (host, nvidia) in sheet.each(cluster, |state| &state.nvidia) {
        if let Some((file, false)) = &nvidia.topology_file {
            let what = format!("NCCL cannot read its topology file {file}");
            sheet.flag(
                host,
                warning(Code::VmTopologyHidden, what, fix),
                host.quote("NCCL_TOPO_FILE"),
            );
        }
    }
    for (host, _, functions) in with_peer_traffic(cluster, sheet, true) {
        let (nics, gpus): (Vec<&PciFunction>, Vec<_>) =
            functions.iter().partition(|it| it.nic.is_some());
        let is_paired = nics
            .iter()
            .cartesian_product(&gpus)
            .any(|(nic, gpu)| nic.uplink.is_some() && nic.uplink == gpu.uplink);
        let has_file = host.state.nvidia.iter().any(|it| it.topology_file.is_some());
        if nics.len() > 1 && gpus.len() > 1 && !is_paired && !has_file {
            let what =
                "this virtual machine hides which NIC is near which GPU, so NCCL pairs them badly";
            let evidence = format!(
                "none of its {} GPUs shares a PCIe switch with one of its {} NICs",
                gpus.len(),
                nics.len()
            );
            sheet.flag(
                host,
                cluster.across_hosts(warning(Code::VmTopologyHidden, what, fix)),
                [evidence],
            );
        }
    }
}
