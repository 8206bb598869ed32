//! Asks each NPU about its health and its port, and has it ping. No device is opened.

use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::census::{Listed, Roll, STORED};
use super::chip::Chip;
use super::hccn;
use super::smi::{self, Overview, Slot};
use super::tools::{self, Deadline};
use crate::files::{self, field};
use crate::protocol::audit::ascend::{Ascend, Echoes, Fabric, Health, NpuState, Ping, Port};
use crate::protocol::audit::{Reading, Unknown};
use crate::text::excerpt;

const INSTALLED: &str = "/usr/local/Ascend";
const UNSUPPORTED: &str = "not supported on this";

pub fn read(patience: Duration) -> Reading<Ascend> {
    let deadline = Deadline::after(patience);
    let roll = Roll::call(deadline).map_err(unknown)?;
    let (chips, asked) = thread::scope(|scope| {
        let chips = thread::Builder::new().spawn_scoped(scope, || chips(&roll.devices, deadline));
        // A device is asked one thing at a time, since it refuses a second asker as busy.
        let asked = tools::at_once(&roll.devices, |&device| {
            (roll.read(device, deadline), port(roll.chip, device.0, deadline))
        });
        (chips.ok().and_then(|it| it.join().ok()).flatten(), asked)
    });
    let asked: Option<Vec<_>> = asked.into_iter().collect();
    let ((tool_version, chips), asked) = chips.zip(asked).ok_or_else(no_thread)?;
    let (npus, ports): (Vec<_>, Vec<_>) = asked.into_iter().unzip();

    let installed = |part: &str, key: &str| {
        let text = files::read(format!("{INSTALLED}/{part}/version.info"));
        field(&text, key).filter(|it| !it.is_empty()).map(|it| excerpt(it, 200))
    };
    let firmware = installed("firmware", "Version=");
    let state = |((health, free_memory, running), port): (ChipFacts, _)| NpuState {
        health,
        free_memory,
        firmware: running.or(firmware.clone()),
        port,
    };
    Ok(Ascend {
        census: roll.census(npus),
        states: chips.into_iter().zip(ports).map(state).collect(),
        has_hccn_conf: Path::new(STORED).is_file(),
        // The file and the tool differ in the case of `RC`.
        driver: installed("driver", "Version=").or(tool_version).map(|it| it.to_lowercase()),
        suitable_firmware: installed("driver", "compatible_version_fw="),
    })
}

fn no_thread() -> Unknown {
    Unknown::Failed("cannot start a thread".to_owned())
}

/// A container often lacks the tools, and an ordinary user the right to run them.
fn unknown(why: String) -> Unknown {
    let signs = ["was not found", "permission denied", UNSUPPORTED];
    match signs.iter().any(|sign| why.to_lowercase().contains(sign)) {
        true => Unknown::OutOfReach(why),
        false => Unknown::Failed(why),
    }
}

/// Its health, its free memory, and the firmware that it runs.
type ChipFacts = (Reading<Health>, Option<u64>, Option<String>);

/// With npu-smi's own version.
fn chips(devices: &[Listed], deadline: Deadline) -> Option<(Option<String>, Vec<ChipFacts>)> {
    let overview = deadline.run("npu-smi", "info").map(|text| smi::overview(&text));
    let facts = tools::at_once(devices, |&(_, slot)| match (&overview, slot) {
        (Ok(overview), Some(slot)) => (
            health(overview, slot, deadline),
            overview.free_memory.get(&slot).copied(),
            tools::board(slot, "Firmware Version", deadline),
        ),
        (Ok(_), None) => (Err(unknown("npu-smi was not found".to_owned())), None, None),
        (Err(why), _) => (Err(unknown(why.clone())), None, None),
    });
    Some((overview.ok().and_then(|it| it.version), facts.into_iter().collect::<Option<_>>()?))
}

fn health(overview: &Overview, slot: Slot, deadline: Deadline) -> Reading<Health> {
    let missing = || Unknown::Failed("npu-smi info does not show every chip".to_owned());
    let level = overview.health.get(&slot).ok_or_else(missing)?.clone();
    let query = format!("info -t health -i {} -c {}", slot.card, slot.chip);
    let details = (level != "OK").then(|| deadline.run("npu-smi", &query).ok()).flatten();
    let detail = |key| smi::known(details.as_ref()?, key);
    Ok(Health { level, codes: detail("Error Code"), description: detail("Error Information") })
}

/// `query` is all that follows the device, such as `-link -g`.
fn ask<T>(
    physical: usize,
    query: &str,
    deadline: Deadline,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Reading<T> {
    let text =
        deadline.run("hccn_tool", &format!("-i {physical} {query}")).map_err(
            |why| match unknown(why) {
                Unknown::Failed(why) => Unknown::Failed(format!("{why} for NPU {physical}")),
                other => other,
            },
        )?;
    parse(&text).ok_or_else(|| {
        let option = query.split(' ').next().unwrap_or_default();
        match text.lines().map(str::trim).find(|line| !line.is_empty()) {
            Some(line) => unknown(format!("hccn_tool {option} says: {}", excerpt(line, 100))),
            None => Unknown::Failed(format!("hccn_tool gives no answer for NPU {physical}")),
        }
    })
}

fn port(chip: Chip, physical: usize, deadline: Deadline) -> Reading<Option<Port>> {
    if chip == Chip::Ascend950 {
        return Err(Unknown::OutOfReach("the ports of Ascend 950 are not supported".to_owned()));
    }
    let link =
        |text: &str| hccn::is_up(text).map(Some).or(text.contains(UNSUPPORTED).then_some(None));
    let is_up = chip.has_network_port().then(|| ask(physical, "-link -g", deadline, link));
    let Some(is_up) = is_up.transpose()?.flatten() else { return Ok(None) };
    let keyed = |query, key| ask(physical, query, deadline, |text| smi::known(text, key)).ok();
    Ok(Some(Port {
        is_up,
        megabits_per_second: ask(physical, "-speed -g", deadline, hccn::megabits),
        mtu: ask(physical, "-mtu -g", deadline, hccn::mtu),
        tls: ask(physical, "-tls -g", deadline, |text| hccn::tls(text, SystemTime::now())),
        optic: ask(physical, "-optical -g", deadline, hccn::optic),
        counters: ask(physical, "-stat -g", deadline, hccn::counters),
        drops: ask(physical, "-link_stat -g", deadline, hccn::drops),
        switch_port: ask(physical, "-lldp -g", deadline, hccn::switch_port).ok(),
        net_health: keyed("-net_health -g", "net health status"),
        netmask: keyed("-ip -g", "netmask"),
        gateway: ask(physical, "-gateway -g", deadline, hccn::gateway).ok(),
    }))
}

/// The devices ping side by side, each its own targets in turn.
pub fn ping(pings: &[Ping], patience: Duration) -> Vec<Reading<Echoes>> {
    let deadline = Deadline::after(patience);
    let by_device = pings.iter().enumerate().into_group_map_by(|(_, ping)| ping.from);
    let done = tools::at_once(&by_device.into_values().collect_vec(), |own| {
        own.iter().map(|&(at, ping)| (at, echo(ping, deadline))).collect_vec()
    });
    let mut results = vec![Err(no_thread()); pings.len()];
    done.into_iter().flatten().flatten().for_each(|(at, result)| results[at] = result);
    results
}

fn echo(&Ping { fabric, from, to }: &Ping, deadline: Deadline) -> Reading<Echoes> {
    let query = match fabric {
        Fabric::Hccs => format!("-hccs_ping -g address {to}"),
        Fabric::Roce if to.is_ipv6() => format!("-ping -inet6 -g ipv6_address {to}"),
        Fabric::Roce => format!("-ping -g address {to}"),
    };
    let once = || ask(from, &query, deadline, hccn::echoes);
    match once()? {
        // A first packet may be lost while the peer's address is resolved.
        first if first.received > 0 && !first.are_all() => once().or(Ok(first)),
        first => Ok(first),
    }
}
