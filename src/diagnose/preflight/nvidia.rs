//! NVIDIA's driver, and the health of the GPUs and their NVLinks.

use std::time::Duration;

use itertools::Itertools;

use super::sheet::usual;
use super::{Cluster, Host, Sheet, error, size, warning};
use crate::diagnose::trouble::Trouble;
use crate::protocol::audit::{GpuHealth, Nvml, Unknown, Xid};
use crate::report::{Action, Code, Part, Severity};

/// A context and one communicator's buffers.
pub const LEAST_FREE_MEMORY: u64 = 1 << 30;
/// An older Xid may have been cured by a reset, which the log does not show.
const RECENT: Duration = Duration::from_secs(24 * 3600);
const RESET: &str = "Drain {host}, and reset the GPU with `nvidia-smi -r` or reboot. If it comes back, have the GPU replaced.";
const RESET_FABRIC: &str = "Drain and reboot {host}. If it comes back, have the GPU board checked.";

/// The hosts on which NVML started.
fn with_nvml<'c, 'a>(cluster: &'c Cluster<'a>, sheet: &mut Sheet) -> Vec<(&'c Host<'a>, &'a Nvml)> {
    let hosts = sheet.each(cluster, |state| &state.nvml).into_iter();
    let started = hosts.filter_map(|(host, nvml)| {
        let why = |why| match host.survey.inventory {
            Some(_) => Unknown::Failed(format!("NVML did not start: {why}")),
            None => Unknown::Blocked("NVML did not start".to_owned()),
        };
        Some((host, nvml.as_ref().map_err(|error| sheet.cannot(host, why(error))).ok()?))
    });
    started.collect()
}

fn gpus<'a>(host: &Host, nvml: &'a Nvml) -> Vec<&'a GpuHealth> {
    let wanted = host.accelerators().iter().map(|it| it.physical).collect_vec();
    let is_chosen = host.target.devices.is_some()
        || host.survey.inventory.iter().any(|it| it.hidden_by.is_some());
    let is_wanted = |gpu: &&GpuHealth| {
        !is_chosen || wanted.is_empty() || gpu.index.is_some_and(|it| wanted.contains(&it))
    };
    nvml.gpus.iter().filter(is_wanted).collect()
}

/// `trouble` gets the name of the GPU.
fn flag_gpu(
    sheet: &mut Sheet,
    host: &Host,
    gpu: &GpuHealth,
    trouble: impl FnOnce(String) -> Trouble,
    evidence: Option<String>,
) {
    let name = gpu
        .index
        .map_or_else(|| format!("the GPU at {}", gpu.address), |index| format!("GPU {index}"));
    let known = host.part_at(&gpu.address);
    let part =
        Part { device: gpu.index, serial: gpu.serial.clone().or(known.serial.clone()), ..known };
    let serial = part.serial.as_ref().map(|serial| format!("its serial number is {serial}"));
    sheet.flag_part(host, part, trouble(name), evidence.into_iter().chain(serial));
}

pub fn driver(cluster: &Cluster, sheet: &mut Sheet) {
    for host in &cluster.hosts {
        if let Ok(Err(why)) = &host.state.nvml
            && why.contains("VERSION_MISMATCH")
        {
            let what = "the NVIDIA kernel module and its libraries are of different versions";
            let fix = "The driver was upgraded while it was loaded. Reboot {host}.";
            let module =
                host.state.nvidia.iter().map(|it| it.module.clone()).filter(|it| !it.is_empty());
            sheet.flag(host, error(Code::DriverTooOld, what, fix), module.chain([why.clone()]));
        }
    }
    for (host, nvml) in with_nvml(cluster, sheet) {
        let Some(&(major, minor)) = sheet.read(host, &host.state.nccl_cuda) else { continue };
        let Some((own_major, own_minor)) = nvml.cuda else {
            sheet.cannot(host, Unknown::OutOfReach("NVML does not name a CUDA version".to_owned()));
            continue;
        };
        // Within one major version, a newer library runs on an older driver.
        if own_major < major {
            let what = format!(
                "its NCCL is built for CUDA {major}.{minor}, but its driver supports only {own_major}.{own_minor}"
            );
            let fix = format!(
                "Upgrade the driver to one for CUDA {major}, or install a build of NCCL for CUDA {own_major}, such as nvidia-nccl-cu{own_major}."
            );
            let driver = nvml.driver.iter().map(|version| format!("the driver is {version}"));
            let library =
                host.survey.library.iter().map(|it| format!("the library is {}", it.path));
            sheet.flag(host, error(Code::DriverTooOld, what, fix), driver.chain(library));
        }
    }
}

pub fn health(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, nvml) in with_nvml(cluster, sheet) {
        if nvml.gpus.is_empty() {
            sheet.cannot(host, Unknown::Failed("NVML shows no GPU".to_owned()));
        }
        for gpu in gpus(host, nvml) {
            gpu.failures
                .first()
                .into_iter()
                .for_each(|why| sheet.cannot(host, Unknown::Failed(why.clone())));
            let errors = gpu.uncorrected_errors.filter(|&count| count > 0);
            let fault = match gpu {
                _ if gpu.lost.is_some() => Some(("has fallen off the bus or needs a reset", RESET)),
                _ if gpu.repair_failed => Some((
                    "has bad memory that it could not remap",
                    "Drain {host}, and have the GPU replaced.",
                )),
                _ if errors.is_some() => Some(("has had uncorrectable ECC errors", RESET)),
                _ if gpu.repair_is_pending => {
                    Some(("has bad memory that only a reset will take out of use", RESET))
                }
                _ => None,
            };
            if let Some((what, fix)) = fault {
                let counted = errors.map(|count| {
                    format!("uncorrectable errors since the driver was loaded: {count}")
                });
                let trouble = |name| {
                    error(Code::GpuHardwareFault, format!("{name} {what}"), fix)
                        .action(Action::Drain)
                };
                flag_gpu(sheet, host, gpu, trouble, gpu.lost.clone().or(counted));
            }
            // A GPU with a known user has its finding.
            let is_busy = host
                .accelerators()
                .iter()
                .any(|it| Some(it.physical) == gpu.index && !it.users.is_empty());
            if let Some(free) = gpu.free_memory.filter(|&free| free < LEAST_FREE_MEMORY && !is_busy)
            {
                let fix = "A process outside this container may hold it: see `nvidia-smi` on the host. If none does, reset the GPU.";
                let trouble = |name| {
                    warning(
                        Code::DeviceOutOfMemory,
                        format!("{name} has almost no free memory"),
                        fix,
                    )
                    .action(Action::Inspect)
                };
                flag_gpu(sheet, host, gpu, trouble, Some(format!("{} is free", size(free))));
            }
        }
    }
}

pub fn nvlinks(cluster: &Cluster, sheet: &mut Sheet) {
    let hosts = with_nvml(cluster, sheet);
    // Fabric Manager trains the links to an NVSwitch.
    let can_link = |gpu: &GpuHealth| gpu.lost.is_none() && gpu.fabric_problem.is_none();
    let all = hosts.iter().flat_map(|&(host, nvml)| {
        let model = host.accelerators().first().map(|it| &it.model);
        let linked = gpus(host, nvml).into_iter().filter(|gpu| can_link(gpu));
        linked.filter_map(move |gpu| Some((host, model, gpu, gpu.active_nvlinks? as u64)))
    });
    let all = all.collect_vec();
    // Some models have links that lead nowhere, and PCIe cards are bridged in pairs or not at all.
    let of_slot = usual(all.iter().map(|&(_, model, gpu, links)| ((model, gpu.index), links)));
    let of_host = usual(all.iter().map(|&(host, _, _, links)| (host.id, links)));
    for &(host, model, gpu, links) in &all {
        let has_switch = host.state.nvidia.iter().any(|it| it.has_nvswitch);
        let expected =
            of_slot[&(model, gpu.index)].max(if has_switch { of_host[&host.id] } else { 0 });
        if links < expected {
            let what = format!("has {links} active NVLinks, where its peers have {expected}");
            let trouble = |name| {
                error(Code::NvlinkFault, format!("{name} {what}"), RESET_FABRIC)
                    .action(Action::Drain)
            };
            flag_gpu(
                sheet,
                host,
                gpu,
                trouble,
                Some("`nvidia-smi nvlink -s` shows each link".to_owned()),
            );
        }
    }
    for (host, nvml) in hosts {
        if !gpus(host, nvml).into_iter().all(can_link) {
            sheet.cannot(host, Unknown::Blocked("a GPU is lost, or not in the fabric".to_owned()));
        }
        sheet.exempts(host, !of_host.contains_key(&host.id), "its GPUs have no NVLink");
    }
}

pub fn fabric_manager(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, nvidia) in sheet.each(cluster, |state| &state.nvidia) {
        let nvml = host.state.nvml.iter().flatten().next();
        let problems = nvml.iter().flat_map(|it| &it.gpus).filter_map(|gpu| {
            Some(format!("GPU {}: {}", gpu.index?, gpu.fabric_problem.as_ref()?))
        });
        let problems = problems.take(2).collect_vec();
        // Older GPUs show it only in how CUDA refuses to start.
        let mut surveyed = cluster.record.troubles.iter().filter(|it| it.host() == host.id);
        let is_refused =
            surveyed.any(|it| it.code() == Code::NoDevice && it.what().contains("(802)"));
        if problems.is_empty() && !is_refused {
            if !sheet.exempts(host, !nvidia.has_nvswitch, "there is no NVSwitch")
                && host.survey.inventory.is_none()
            {
                sheet.cannot(host, Unknown::Blocked("the library listed no devices".to_owned()));
            }
            continue;
        }
        let versions =
            host.state.fabric_manager.as_ref().ok().zip(nvml.and_then(|it| it.driver.as_ref()));
        let (fix, mismatch) = match versions.filter(|(own, driver)| own != driver) {
            Some((own, driver)) => (
                format!("Install Fabric Manager {driver} on {{host}}, then run `systemctl enable --now nvidia-fabricmanager`."),
                Some(format!("Fabric Manager is {own}, but the driver is {driver}")),
            ),
            None => (
                "On {host}, run `systemctl stop nvidia-fabricmanager`, `nvidia-smi -r` and `systemctl enable --now nvidia-fabricmanager`, or reboot.".to_owned(),
                None,
            ),
        };
        let what = "Fabric Manager has not joined its GPUs to the NVSwitches";
        sheet.flag(
            host,
            error(Code::FabricManagerBroken, what, fix),
            mismatch.into_iter().chain(problems),
        );
    }
}

/// The others come from a faulty program, or follow from one of these.
fn meaning(xid: &Xid) -> Option<(Code, Severity, &'static str)> {
    let gpu = |severity, what| Some((Code::GpuHardwareFault, severity, what));
    match xid.number {
        _ if xid.is_switch => xid.line.contains(", Fatal").then_some((
            Code::NvlinkFault,
            Severity::Error,
            "a fatal NVSwitch error",
        )),
        74 | 144..=150 if xid.line.contains("Nonfatal") => None,
        74 | 144..=150 => Some((Code::NvlinkFault, Severity::Error, "an NVLink error")),
        48 | 95 | 140 => gpu(Severity::Error, "an uncorrectable memory error"),
        64 => gpu(Severity::Error, "a failure to remap bad memory"),
        79 => gpu(Severity::Error, "a fall off the bus"),
        119 | 120 => gpu(Severity::Error, "a failure of its GSP processor"),
        63 | 94 => gpu(Severity::Warning, "a memory error that it contained"),
        _ => None,
    }
}

pub fn xids(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, xids) in sheet.each(cluster, |state| &state.xids) {
        let known = xids.iter().filter(|it| it.is_switch || !host.leaves_out(&it.address));
        let known = known.filter_map(|xid| {
            let (code, severity, what) = meaning(xid)?;
            let is_old = xid.age.is_some_and(|age| age > RECENT);
            Some((if is_old { Severity::Warning } else { severity }, code, what, xid))
        });
        // One fault logs several, so the gravest speaks for its device.
        let known = known.sorted_by_key(|&(severity, code, _, xid)| (&xid.address, severity, code));
        for (_, mut own) in &known.chunk_by(|(.., xid)| &xid.address) {
            let Some((severity, code, what, xid)) = own.next() else { continue };
            let part = host.part_at(&xid.address);
            let name = part
                .device
                .map_or(format!("the device at {}", xid.address), |it| format!("GPU {it}"));
            let what = format!(
                "{name} logged {}Xid {}, {what}",
                if xid.is_switch { "S" } else { "" },
                xid.number
            );
            let (action, fix) = match (severity, code) {
                (Severity::Error, Code::NvlinkFault) => (Action::Drain, RESET_FABRIC),
                (Severity::Error, _) => (Action::Drain, RESET),
                _ => (
                    Action::Inspect,
                    "Unless it has been reset since, reset it with `nvidia-smi -r` when {host} is idle.",
                ),
            };
            let lines = [xid]
                .into_iter()
                .chain(own.map(|(.., xid)| xid))
                .map(|it| format!("dmesg: {}", it.line));
            sheet.flag_part(
                host,
                part,
                error(code, what, fix).severity(severity).action(action),
                lines,
            );
        }
    }
}
