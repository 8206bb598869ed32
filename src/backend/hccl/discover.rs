//! Describes the host's NPUs without opening any.
//!
//! A device has three numbers: its index among the visible ones, its logical id, which a container
//! renumbers, and its physical id.

use std::cell::LazyCell;
use std::env;

use itertools::Itertools;

use super::acl::Acl;
use super::census;
use super::chip::Chip;
use super::tools::{self, Deadline, Survey, VISIBLE};
use crate::backend::host;
use crate::backend::host::pci::{self, Function};
use crate::backend::host::users::{self, OpenDevices};
use crate::protocol::{Accelerator, Inventory, Vendor};

pub fn inventory(acl: Acl, count: usize) -> Inventory {
    let (model, survey) = (acl.soc_name(), Survey::take());
    let chip = Chip::named(&model);
    let mut devices = (0..count).map(|index| identify(acl, &survey, &model, index)).collect_vec();
    let use_unknown = find_users(&mut devices, &survey);

    let slot = |index| Some(survey.mapping(logical_id(index))?.slot);
    let details = tools::at_once(&devices, |device| {
        let nic = chip.has_network_port().then(|| tools::nic(device.physical));
        let serial = |slot| tools::board(slot, "Serial Number", Deadline::NONE);
        (nic, slot(device.index).and_then(serial))
    });
    for (device, details) in devices.iter_mut().zip(details) {
        (device.nic, device.serial) = details.unwrap_or_default();
    }
    let avoids_hccs =
        env::var("HCCL_INTER_HCCS_DISABLE").is_ok_and(|value| value.eq_ignore_ascii_case("TRUE"));
    let super_pod = slot(0)
        .filter(|_| chip == Chip::A3 && !avoids_hccs)
        .and_then(|slot| tools::seat(slot, Deadline::NONE)?.super_pod);

    let placed = devices
        .iter()
        .map(|device| (device.physical, function(&survey, device.index)))
        .collect_vec();
    let row = |(a, at): &(usize, Option<Function>)| {
        placed
            .iter()
            .map(|(b, other)| chip.path(*a, *b, pci::path_between(at.as_ref(), other.as_ref())))
            .collect()
    };
    Inventory {
        paths: placed.iter().map(row).collect(),
        devices,
        has_own_link_per_pair: chip == Chip::A2,
        group_sizes: chip.group_sizes(),
        reaches_other_hosts: chip.has_network_port(),
        super_pod,
        hidden_by: host::hiding(Vendor::Ascend),
        use_unknown,
    }
}

/// Only npu-smi knows where a device is, and it is slow, so it is asked only if that matters.
pub fn move_process_near(index: usize) {
    if Function::accelerators(Vendor::Ascend).iter().any(|npu| npu.local_cpus().is_some())
        && let Some(function) = function(&Survey::take(), index)
    {
        function.move_process_near();
    }
}

fn logical_id(index: usize) -> usize {
    let listed = |list: String| list.split(',').nth(index)?.split(' ').next()?.parse().ok();
    env::var(VISIBLE).ok().and_then(listed).unwrap_or(index)
}

fn function(survey: &Survey, index: usize) -> Option<Function> {
    Function::at(survey.pci_address(logical_id(index))?)
}

fn identify(acl: Acl, survey: &Survey, model: &str, index: usize) -> Accelerator {
    let (logical, function) = (logical_id(index), function(survey, index));
    Accelerator {
        index,
        physical: acl
            .physical_id(index)
            // For runtimes too old to tell.
            .or_else(|| census::physical_id(&survey.mappings, logical))
            .unwrap_or(logical),
        selector: logical.to_string(),
        model: model.to_owned(),
        pci_address: survey.pci_address(logical).map(str::to_owned),
        serial: None,
        pcie: function.as_ref().and_then(Function::width),
        uplink: function.as_ref().and_then(Function::uplink),
        nic: None,
        users: Vec::new(),
    }
}

/// Gives the reason if it cannot tell of some NPU whether it is in use.
fn find_users(devices: &mut [Accelerator], survey: &Survey) -> Option<String> {
    let (open, mut unknown) = (LazyCell::new(OpenDevices::scan), None);
    for device in devices {
        if let Some((processes, mapping)) =
            survey.overview.processes.as_ref().zip(survey.mapping(logical_id(device.index)))
        {
            let holders = processes.iter().filter(|process| process.slot == mapping.slot);
            device.users =
                holders.map(|process| users::describe(process.pid, Some(&process.name))).collect();
            continue;
        }
        let file = format!("/dev/davinci{}", device.physical);
        device.users = open.users_of(&file);
        // A job may work through the manager's file alone, which does not tell its device.
        let is_surely_idle =
            open.can_vouch_for(&file) && open.users_of("/dev/davinci_manager").is_empty();
        if device.users.is_empty() && !is_surely_idle {
            let why = survey
                .failure
                .as_deref()
                .unwrap_or("npu-smi shows no table of processes that can be read");
            unknown = Some(format!("{why}, and /proc cannot tell either"));
        }
    }
    unknown
}
