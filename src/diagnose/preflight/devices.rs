//! What the survey found of either vendor's library and accelerators.

use std::path::Path;

use itertools::Itertools;

use super::{Cluster, Host, Sheet, error, note, warning};
use crate::diagnose::placement::inventory;
use crate::protocol::audit::Unknown;
use crate::protocol::{BackendKind, Source};
use crate::report::{Action, Code, Severity};
use crate::text::{self, number_ranges};

pub fn library(cluster: &Cluster, sheet: &mut Sheet) {
    for host in cluster.hosts.iter().filter(|host| host.survey.library.is_none()) {
        sheet.mark(host.id, Severity::Error, Code::LibraryNotFound);
    }
    let loaded =
        cluster.hosts.iter().filter_map(|host| Some((host, host.survey.library.as_ref()?)));
    for (host, _) in loaded.clone().filter(|(_, it)| !it.has_version()) {
        sheet.cannot(host, Unknown::OutOfReach("the library does not name its version".to_owned()));
    }
    inventory::library_troubles(cluster.record).into_iter().for_each(|it| sheet.add(it));
    environments(cluster, sheet);
    let name = cluster.backend.prefix();
    sheet.tabulate(
        &format!("{name} version"),
        loaded.clone().map(|(host, it)| (host, it.version.clone())),
    );
    sheet.tabulate(&format!("{name} library"), loaded.map(|(host, it)| (host, it.path.clone())));
}

/// Whether a login lacks what would put the library on the path.
fn environments(cluster: &Cluster, sheet: &mut Sheet) {
    for host in cluster.hosts.iter().filter(|host| host.target.library.is_none()) {
        let is_sourced_for_it = host.target.preparation.script.is_none()
            && host
                .facts
                .setting("ASCEND_HOME_PATH")
                .is_some_and(|it| it.value.source == Source::Script);
        let file = host.state.usual_library.iter().flatten().next().map(Path::new);
        let is_listed = |folder: &&Path| {
            let list = host.variable("LD_LIBRARY_PATH").unwrap_or_default();
            list.split(':').any(|it| Path::new(it) == *folder)
        };
        let folder = file.and_then(Path::parent).filter(|folder| !is_listed(folder));
        if let Some(folder) = folder.filter(|_| host.survey.library.is_none()) {
            let what = format!(
                "it has the library that its peers load, but its LD_LIBRARY_PATH lacks {}",
                folder.display()
            );
            let fix = "A login over SSH skips the profile that sets it. Source the same set-up on {host} as on its peers; for commdiag, name it with --env-script.";
            let trouble = error(Code::RemoteEnvMissing, what, fix);
            sheet.flag(host, trouble, host.quote("LD_LIBRARY_PATH"));
        } else if is_sourced_for_it {
            let what = "a login over SSH does not set CANN up, so commdiag sourced its set_env.sh";
            let fix = "Have the job's launcher source it too, before each rank.";
            sheet.flag(
                host,
                note(Code::RemoteEnvMissing, what, fix),
                host.quote("ASCEND_HOME_PATH"),
            );
        }
    }
}

pub fn not_listed() -> Unknown {
    Unknown::Blocked("the library listed no devices".to_owned())
}

pub fn count(cluster: &Cluster, sheet: &mut Sheet) {
    inventory::count_troubles(cluster.record).into_iter().for_each(|it| sheet.add(it));
    let noun = cluster.backend.device_noun();
    let serials = cluster.hosts.iter().flat_map(|host| {
        host.accelerators().into_iter().filter_map(|it| it.serial.as_ref()).unique()
    });
    let serials = serials.counts();
    for host in &cluster.hosts {
        visibility(cluster, host, sheet);
        let Some(inventory) = &host.survey.inventory else {
            let mut own = cluster.record.troubles.iter().filter(|it| it.host() == host.id);
            match own.any(|it| it.code() == Code::NoDevice) {
                true => sheet.mark(host.id, Severity::Error, Code::NoDevice),
                false => sheet.cannot(host, not_listed()),
            }
            continue;
        };
        let shown = inventory.devices.iter().map(|it| it.physical).collect_vec();
        let evidence = [format!("it shows: {}", shown.iter().join(", "))]
            .into_iter()
            .chain(inventory.hidden_by.clone());
        let absent =
            host.target.devices.iter().flatten().filter(|it| !shown.contains(it)).join(", ");
        if !absent.is_empty() {
            let fix = "Check the number. If it is right, read the kernel log (dmesg) of {host}.";
            sheet.flag(
                host,
                error(Code::NoDevice, format!("it has no {noun} {absent}"), fix)
                    .action(Action::Inspect),
                evidence,
            );
        } else if host.ranks() > shown.len() && !cluster.request.share_device {
            let what = format!(
                "{} ranks would share its {}",
                host.ranks(),
                text::count(shown.len(), noun)
            );
            let fix = format!("Start at most {} there.", text::count(shown.len(), "rank"));
            sheet.flag(host, error(Code::DuplicateDevice, what, fix), evidence);
        }
        // The chips of one Ascend card share its serial number, and may go to different containers.
        let is_shared =
            |serial: &&String| serials[*serial] > 1 && cluster.backend == BackendKind::Nccl;
        let shared = host
            .accelerators()
            .into_iter()
            .filter_map(|it| it.serial.as_ref())
            .filter(is_shared)
            .collect_vec();
        if !shared.is_empty() {
            let what = format!("it shows the very same {noun}s as another host");
            let fix = "These are containers on one machine. Give each its own devices.";
            sheet.flag(
                host,
                error(Code::DuplicateDevice, what, fix),
                shared.iter().map(|it| format!("serial {it}")),
            );
        }
    }
}

fn visibility(cluster: &Cluster, host: &Host, sheet: &mut Sheet) {
    let is_nccl = cluster.backend == BackendKind::Nccl;
    let name = cluster.backend.visible_devices();
    let Some(list) = host.variable(name) else { return };
    let entries = list.split(',').filter(|entry| !entry.is_empty());
    let numbers: Option<Vec<usize>> = entries.clone().map(|it| it.parse().ok()).collect();
    let (code, what) = match entries.clone().duplicates().next() {
        Some(twice) => (Code::DuplicateDevice, format!("{name} lists device {twice} twice")),
        None if is_nccl || numbers.is_some_and(|numbers| numbers.is_sorted()) => return,
        None => (
            Code::DuplicateDevice,
            format!("{name} is not a rising list of numbers, so CANN drops some devices"),
        ),
    };
    let mut clean = entries.map(str::trim).unique().collect_vec();
    if !is_nccl {
        clean.sort_by_key(|entry| entry.parse::<usize>().ok());
    }
    sheet.flag(
        host,
        error(code, what, format!("Set {name}={}", clean.join(","))),
        host.quote(name),
    );
}

pub fn busy(cluster: &Cluster, sheet: &mut Sheet) {
    let noun = cluster.backend.device_noun();
    for host in &cluster.hosts {
        match host.survey.inventory.as_ref().map(|it| &it.use_unknown) {
            None => sheet.cannot(host, not_listed()),
            Some(Some(why)) if cluster.request.allow_busy => {
                sheet.cannot(host, Unknown::OutOfReach(why.clone()))
            }
            Some(Some(why)) => sheet.cannot(host, Unknown::Failed(why.clone())),
            Some(None) => {}
        }
        let devices = host.accelerators();
        let held = devices
            .iter()
            .flat_map(|it| it.users.iter().map(|user| (user, it.physical)))
            .into_group_map();
        if !held.is_empty() {
            let fix = "Wait for that job, or end it on {host} if it is left from an earlier one. Give the devices 10 s to come free.";
            let trouble =
                warning(Code::StaleProcessHoldsDevice, format!("its {noun}s are in use"), fix)
                    .action(Action::Inspect);
            let trouble =
                if cluster.request.allow_busy { trouble.severity(Severity::Note) } else { trouble };
            let users = held.into_iter().sorted_by_key(|(user, devices)| (devices[0], *user));
            sheet.flag(
                host,
                trouble,
                users
                    .map(|(user, devices)| format!("{noun} {}: {user}", number_ranges(devices, 0))),
            );
        }
    }
}
