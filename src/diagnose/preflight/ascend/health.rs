//! What each NPU says of itself, and the versions of its driver and firmware.

use itertools::Itertools;

use super::super::nvidia::LEAST_FREE_MEMORY;
use super::super::{Cluster, Sheet, error, size, warning};
use super::{Flags, hosts, npus};
use crate::protocol::audit::Unknown;
use crate::report::{Action, Code, Severity};

/// The warning of a port that has lost its link, which is judged with the port.
const LINK_DOWN: &str = "81078603";

pub fn devices(cluster: &Cluster, sheet: &mut Sheet) {
    let mut flags = Flags::default();
    for npu in npus(cluster, sheet) {
        let is_busy =
            npu.host.accelerators().iter().any(|it| it.physical == npu.id && !it.users.is_empty());
        if let Some(free) = npu.state.free_memory.filter(|&it| it < LEAST_FREE_MEMORY && !is_busy) {
            let fix = "A process outside this container may hold it: see `npu-smi info` on the host. If none does, reset the NPU.";
            let trouble = warning(Code::DeviceOutOfMemory, "{who} has almost no free memory", fix);
            let evidence = format!("{} is free", size(free));
            flags.add(npu, |_| trouble.clone().action(Action::Inspect), [evidence]);
        }
        let Some(health) = sheet.read(npu.host, &npu.state.health) else { continue };
        let is_link = health.codes.as_deref() == Some(LINK_DOWN);
        let drain = "Drain {host}, and reset the NPU or reboot. If it comes back, have the NPU replaced, quoting the error code.";
        let (severity, action, fix) = match health.level.as_str() {
            "OK" => continue,
            "Warning" if is_link && npu.port().is_some_and(|port| !port.is_up) => continue,
            "Warning" if is_link => (
                super::Need::of(cluster).if_common(Severity::Warning),
                Action::Inspect,
                "That is the code for a port that lost its link. If the port is meant to be cabled, check its optic, cable and switch port.",
            ),
            "Warning" => (
                Severity::Warning,
                Action::Inspect,
                "Look the error code up in Huawei's list, and reset the NPU when {host} is idle.",
            ),
            _ => (Severity::Error, Action::Drain, drain),
        };
        let code = if is_link { Code::NpuNetworkDown } else { Code::GpuHardwareFault };
        let what = format!("{{who}} gives its health as {}", health.level);
        let codes = health.codes.iter().map(|codes| format!("error code {codes}"));
        let serial = npu.part().serial.map(|serial| format!("its serial number is {serial}"));
        let evidence = codes.chain(health.description.clone()).chain(serial);
        flags.add(npu, |_| error(code, &what, fix).severity(severity).action(action), evidence);
    }
    flags.raise(cluster, sheet);
}

/// CANN's own version is the library's, and is compared with it.
pub fn versions(cluster: &Cluster, sheet: &mut Sheet) {
    let (mut drivers, mut firmwares) = (Vec::new(), Vec::new());
    for (host, ascend) in hosts(cluster, sheet) {
        let running = ascend.states.iter().flat_map(|it| &it.firmware).sorted().dedup();
        let running = running.collect_vec();
        if ascend.driver.is_none() || running.is_empty() {
            let part = if ascend.driver.is_none() { "driver" } else { "firmware" };
            let why = format!("neither npu-smi nor version.info names the {part}");
            sheet.cannot(host, Unknown::OutOfReach(why));
        }
        drivers.extend(ascend.driver.clone().map(|driver| (host, driver)));
        let unsuited = ascend.suitable_firmware.as_ref().and_then(|ranges| {
            Some((ranges, running.iter().find(|it| is_within(it, ranges) == Some(false))?))
        });
        let fix = "Install the firmware that was released with the driver on {host}, and reboot.";
        if let Some((ranges, firmware)) = unsuited {
            let what = format!("its NPU driver is not made for the firmware {firmware}");
            let evidence = format!("the driver's version.info has compatible_version_fw={ranges}");
            sheet.flag(host, warning(Code::LibraryVersionMismatch, what, fix), [evidence]);
        } else if running.len() > 1 {
            let what = format!("its NPUs run different firmware: {}", running.iter().join(", "));
            sheet.flag(host, warning(Code::HostDrift, what, fix), []);
        } else {
            firmwares.extend(running.first().map(|&it| (host, it.clone())));
        }
    }
    for (part, code, values) in [
        ("driver", Code::LibraryVersionMismatch, drivers),
        ("firmware", Code::HostDrift, firmwares),
    ] {
        sheet.compare(&format!("the NPU {part}"), values, |message, usual| {
            let fix = match usual {
                Some(usual) => format!("Install the {part} {usual} on {{host}}, and reboot."),
                None => format!("Install one {part} on every host."),
            };
            warning(code, message, fix)
        });
    }
}

/// Whether `7.1.0.5.220` is in one of `[6.4.0,6.4.99],[7.0.0,7.1.99]`, by its first three numbers.
fn is_within(version: &str, ranges: &str) -> Option<bool> {
    let numbers = |text: &str| -> Option<(u32, u32, u32)> {
        let numbers = text.trim_matches(['[', ']', ' ']).split('.');
        numbers.map_while(|it| it.parse().ok()).next_tuple()
    };
    let (version, ends) = (numbers(version)?, ranges.split(',').map(numbers));
    let ends = ends.collect::<Option<Vec<_>>>().filter(|ends| ends.len() % 2 == 0)?;
    Some(ends.into_iter().tuples().any(|(low, high)| (low..=high).contains(&version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn firmware_is_compared_by_number_and_only_where_both_are_understood() {
        let within = |version| is_within(version, "[6.4.0,6.4.99],[7.0.0,7.9.99]");
        let versions = ["6.4.12.1.241", "7.3.3.0.b309", "7.10.0.1", "6.5.0", "NA"];
        assert_eq!(versions.map(within), [Some(true), Some(true), Some(false), Some(false), None]);
        assert_eq!([is_within("7.0.0", "[V100]"), is_within("7.0.0", "[7.1.0]")], [None, None]);
    }
}
