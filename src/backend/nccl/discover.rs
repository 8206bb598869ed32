//! Describes the host's GPUs without making a context on any.

use std::cell::LazyCell;
use std::env;

use super::conf;
use super::cuda::Driver;
use super::nvml::Nvml;
use super::sys::nvml::Device;
use crate::backend::host::pci::{self, Function};
use crate::backend::host::users::{self, OpenDevices};
use crate::backend::host::{self, rdma};
use crate::files;
use crate::protocol::{Accelerator, BackendKind, Fault, FaultKind, Inventory, PathKind, Vendor};

const VISIBLE: &str = BackendKind::Nccl.visible_devices();

struct Found {
    accelerator: Accelerator,
    function: Option<Function>,
    /// NVML's handle, or why there is none.
    managed: Result<Device, String>,
}

pub fn inventory(driver: Driver) -> Result<Inventory, Fault> {
    let nvml = Nvml::start(&driver.file());
    let (mut gpus, mut sick) = (Vec::new(), None);
    for index in 0..driver.devices {
        match identify(driver, &nvml, index) {
            Ok(gpu) => gpus.push(gpu),
            Err(fault) => sick = sick.or(Some(fault)),
        }
    }
    if let (true, Some(fault)) = (gpus.is_empty(), sick) {
        return Err(Fault { kind: FaultKind::NoDevice, ..fault });
    }
    let use_unknown = find_users(&mut gpus, &nvml);
    assign_nics(&mut gpus);

    let path = |a: &Found, b: &Found| match (&nvml, &a.managed, &b.managed) {
        _ if a.accelerator.index == b.accelerator.index => None,
        (Ok(nvml), &Ok(a), &Ok(b)) if nvml.has_nvlink(a, b) => Some(PathKind::Nvlink),
        _ => Some(pci::path_between(a.function.as_ref(), b.function.as_ref())),
    };
    Ok(Inventory {
        paths: gpus.iter().map(|a| gpus.iter().map(|b| path(a, b)).collect()).collect(),
        devices: gpus.into_iter().map(|gpu| gpu.accelerator).collect(),
        has_own_link_per_pair: false,
        group_sizes: Vec::new(),
        reaches_other_hosts: true,
        super_pod: None,
        hidden_by: host::hiding(Vendor::Nvidia),
        use_unknown,
    })
}

fn identify(driver: Driver, nvml: &Result<Nvml, String>, index: usize) -> Result<Found, Fault> {
    let device = driver.device(index)?;
    let (model, pci_address) = (driver.name(device)?, driver.pci_address(device)?);
    let function = pci_address.as_deref().and_then(Function::at);
    let managed = (nvml.as_ref().map_err(String::clone))
        .and_then(|nvml| nvml.device_at(pci_address.as_deref().unwrap_or_default()));
    let known = nvml.as_ref().ok().zip(managed.as_ref().ok().copied());
    let listed =
        env::var(VISIBLE).ok().and_then(|list| Some(list.split(',').nth(index)?.trim().to_owned()));
    let selector = listed.unwrap_or_else(|| index.to_string());
    let physical = (known.and_then(|(nvml, device)| nvml.index(device)))
        // nvidia-smi counts in order of address.
        .or_else(|| {
            let on_bus = Function::accelerators(Vendor::Nvidia);
            on_bus.iter().position(|gpu| Some(gpu.address()) == pci_address)
        })
        .or_else(|| selector.parse().ok());
    let accelerator = Accelerator {
        index,
        physical: physical.unwrap_or(index),
        selector,
        model,
        pci_address,
        serial: known
            .and_then(|(nvml, device)| nvml.serial(device))
            .or_else(|| driver.uuid(device)),
        pcie: function.as_ref().and_then(Function::width),
        uplink: function.as_ref().and_then(Function::uplink),
        nic: None,
        users: Vec::new(),
    };
    Ok(Found { accelerator, function, managed })
}

/// Gives the reason if it cannot tell of some GPU whether it is in use.
fn find_users(gpus: &mut [Found], nvml: &Result<Nvml, String>) -> Option<String> {
    let (open, mut unknown) = (LazyCell::new(OpenDevices::scan), None);
    for Found { accelerator, managed, .. } in gpus {
        match managed.clone().and_then(|device| nvml.as_ref()?.processes(device)) {
            Ok(pids) => {
                accelerator.users = pids.into_iter().map(|pid| users::describe(pid, None)).collect()
            }
            Err(why) => {
                let file =
                    accelerator.pci_address.as_deref().and_then(device_file).unwrap_or_default();
                accelerator.users = open.users_of(&file);
                if accelerator.users.is_empty() && !open.can_vouch_for(&file) {
                    unknown = unknown.or(Some(format!("{why}, and /proc cannot tell either")));
                }
            }
        }
    }
    unknown
}

/// A GPU's minor number need not be its index.
fn device_file(pci_address: &str) -> Option<String> {
    let information = files::read(format!("/proc/driver/nvidia/gpus/{pci_address}/information"));
    let minor = information.lines().find_map(|line| line.strip_prefix("Device Minor:"))?;
    Some(format!("/dev/nvidia{}", minor.trim()))
}

fn assign_nics(gpus: &mut [Found]) {
    let functions: Vec<_> = gpus.iter().map(|gpu| gpu.function.clone()).collect();
    for (gpu, nic) in
        gpus.iter_mut().zip(rdma::assign(&functions, &rdma::ports(&conf::setting("NCCL_IB_HCA"))))
    {
        gpu.accelerator.nic = nic;
    }
}
