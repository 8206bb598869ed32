//! Hosts that have fewer accelerators than they should, or another library than the rest.

use itertools::Itertools;

use crate::diagnose::Record;
use crate::diagnose::trouble::{HostTrouble, Trouble};
use crate::protocol::{Inventory, devices_listed};
use crate::report::{Action, Code, Severity};
use crate::text::count;
use crate::units::{HostId, mode};

fn surveyed(record: &Record) -> impl Iterator<Item = (HostId, &Inventory)> + Clone {
    let hosts = (0..).map(HostId).zip(&record.hosts);
    hosts.filter_map(|(id, host)| Some((id, host.survey.inventory.as_deref()?)))
}

/// The odd hosts stay out, so that the library's own refusal does not show as a second fault.
pub fn compare_libraries(record: &mut Record) {
    for trouble in library_troubles(record) {
        record.hosts[trouble.host().0].left_out |= trouble.severity() == Severity::Error;
        record.troubles.push(trouble);
    }
}

pub fn library_troubles(record: &Record) -> Vec<HostTrouble> {
    let mut troubles = Vec::new();
    let library = |id: HostId| {
        Some((id, record.hosts[id.0].survey.library.as_ref().filter(|it| it.has_version())?))
    };
    let libraries = (0..record.hosts.len()).map(HostId).filter_map(library).collect_vec();
    let Some(usual) = mode(libraries.iter().map(|(_, it)| &it.version)) else { return troubles };
    let (same, odd): (Vec<_>, Vec<_>) = libraries.iter().partition(|(_, it)| it.version == *usual);
    let (name, others) = (record.backend.prefix(), count(same.len(), "other host"));
    for (id, library) in &odd {
        let what = format!("it loads {name} {}, unlike the {usual} of {others}", library.version);
        let fix = "Install one version everywhere, or choose it with --env-script or --lib.";
        let mut trouble = Trouble::new(Code::LibraryVersionMismatch, Action::Configure, what, fix);
        // With no majority, either side may be the wrong one.
        if same.len() <= odd.len() {
            trouble = trouble.blameless();
        }
        troubles.push(trouble.on(*id, vec![library.path.clone()]));
    }
    let Some(usual) = mode(same.iter().map(|(_, it)| &it.path)) else { return troubles };
    for (id, library) in same.iter().filter(|(_, it)| it.path != *usual) {
        let what = format!("it loads the same version from {}, not from {usual}", library.path);
        let trouble = Trouble::new(
            Code::LibraryVersionMismatch,
            Action::Configure,
            what,
            "Nothing, if both are the same build.",
        );
        troubles.push(trouble.severity(Severity::Note).on(*id, Vec::new()));
    }
    troubles
}

pub fn count_troubles(record: &Record) -> Vec<HostTrouble> {
    let noun = record.backend.device_noun();
    let on_bus = |id: HostId| {
        let devices =
            record.hosts[id.0].facts.iter().flatten().flat_map(|facts| &facts.accelerators);
        devices
            .filter(|it| it.vendor.backend() == record.backend)
            .map(|it| &it.address)
            .collect_vec()
    };
    // Where the user chose the devices, the others do not matter.
    let unchosen = surveyed(record).filter(|(id, _)| record.hosts[id.0].target.devices.is_none());
    let whole = unchosen.clone().filter(|(_, it)| it.hidden_by.is_none());
    let lacks_a_listed_one = |(id, inventory): (HostId, &Inventory)| {
        let variable = inventory.hidden_by.as_ref()?;
        let (listed, shown) = (devices_listed(variable), inventory.devices.len());
        let what = format!("{} are listed, but its driver shows {shown}", count(listed, noun));
        let fix = "Check the list. If it is right, read the kernel log (dmesg) of {host}.";
        let trouble = Trouble::new(Code::NoDevice, Action::Inspect, what, fix);
        (shown < listed && !on_bus(id).is_empty()).then(|| trouble.on(id, vec![variable.clone()]))
    };
    let model = |inventory: &Inventory| inventory.devices.first().map(|it| it.model.clone());
    let counts = whole.clone().map(|(_, it)| (model(it), it.devices.len())).into_group_map();
    let all_short = whole.clone().count() > 1
        && whole.clone().all(|(id, it)| it.devices.len() < on_bus(id).len());

    let trouble = |(id, inventory): (HostId, &Inventory)| {
        let (devices, on_bus) = (&inventory.devices, on_bus(id));
        let usual = mode(counts[&model(inventory)].iter().copied())?;
        let seen = count(devices.len(), noun);
        let fix = "Read its kernel log (dmesg), and reset or replace the device. If a container or the scheduler hides it on purpose, list the others with --devices.";
        let short = |what: String| Trouble::new(Code::NoDevice, Action::Drain, what, fix);
        if devices.len() < usual || (devices.len() < on_bus.len() && !all_short) {
            let known = devices.iter().filter_map(|it| it.pci_address.as_ref()).collect_vec();
            let missing =
                on_bus.iter().filter(|address| !known.is_empty() && !known.contains(address));
            let what = match devices.len() < on_bus.len() {
                true => format!("its driver shows {seen}, but its PCI bus has {}", on_bus.len()),
                false => format!("it has {seen}, but its peers have {usual}"),
            };
            return Some(
                short(what).on(
                    id,
                    missing.map(|address| format!("{address} is on the bus only")).collect(),
                ),
            );
        }
        // The same on every host is how containers are given a part of each.
        let what = format!(
            "only {seen} of the {} on the PCI bus can be seen, on every host",
            on_bus.len()
        );
        let partial = Trouble::new(
            Code::NotTested,
            Action::Configure,
            what,
            "If that is meant, list the visible ones with --devices.",
        );
        all_short.then(|| partial.severity(Severity::Warning).blameless().on(id, Vec::new()))
    };
    whole.clone().filter_map(trouble).chain(unchosen.filter_map(lacks_a_listed_one)).collect()
}
