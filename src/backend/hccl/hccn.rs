//! Reads what hccn_tool prints. Each reader gives `None` for a text that is not its answer.

use std::collections::BTreeMap;
use std::time::SystemTime;

use itertools::Itertools;

use super::smi::{known, value};
use crate::protocol::audit::ascend::{Echoes, Gauge, Optic, Tls};
use crate::text::excerpt;

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// The start of a figure's name, and that of its limits'. A power may have its lane's number.
const GAUGES: [(&str, &str); 3] =
    [("temperature", "Temp"), ("Tx Power", "TxPower"), ("Rx Power", "RxPower")];
/// More counters, gauges or certificates than any port has.
const MOST: usize = 100;

pub fn is_up(text: &str) -> Option<bool> {
    match value(text, "link status")? {
        "UP" => Some(true),
        "DOWN" => Some(false),
        _ => None,
    }
}

pub fn megabits(text: &str) -> Option<u64> {
    value(text, "Speed")?.strip_suffix(" Mb/s")?.parse().ok()
}

pub fn mtu(text: &str) -> Option<u64> {
    value(text, "mtu")?.parse().ok()
}

pub fn gateway(text: &str) -> Option<String> {
    Some(known(text, "default gateway")?.split(',').next()?.to_owned())
}

pub fn tls(text: &str, now: SystemTime) -> Option<Tls> {
    let is_on = match in_brackets(text, "tls switch")? {
        "0" => false,
        "1" => true,
        _ => return None,
    };
    // A certificate's lines follow `dev_id:0, [pub cert] info:`.
    let expired = text.split("dev_id:").filter_map(|section| {
        let end = in_brackets(section, "end_time")?;
        let name = in_brackets(section, ", ").unwrap_or("certificate");
        (time(end)? <= now).then(|| (excerpt(name, 40), excerpt(end, 40)))
    });
    Some(Tls { is_on, expired: expired.take(MOST).collect() })
}

fn in_brackets<'a>(text: &'a str, before: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("{before}["))?.1.split_once(']')?.0)
}

/// Reads `Sat Feb 16 03:19:21 2030 GMT`, with or without the day of the week.
fn time(text: &str) -> Option<SystemTime> {
    let (_, year, clock, day, month) = text.split_whitespace().rev().next_tuple()?;
    let month = MONTHS.iter().position(|name| *name == month)? + 1;
    humantime::parse_rfc3339(&format!("{year}-{month:02}-{day:0>2}T{clock}Z")).ok()
}

/// `Some(None)` for an empty cage.
pub fn optic(text: &str) -> Option<Option<Optic>> {
    fn figure(text: &str) -> Option<(f64, &str)> {
        let (number, unit) = text.split_whitespace().next_tuple()?;
        Some((number.parse().ok().filter(|it: &f64| it.is_finite())?, unit))
    }
    let gauge = |line: &str| {
        let (name, reading) = line.split_once(':')?;
        let (_, limits) = GAUGES.iter().find(|(start, _)| name.trim().starts_with(start))?;
        let limit = |side| Some(figure(value(text, &format!("{limits} {side} Thres"))?)?.0);
        let ((value, unit), low, high) = (figure(reading)?, limit("Low")?, limit("High")?);
        let (name, unit) = (excerpt(name.trim(), 20), excerpt(unit, 20));
        (low < high).then_some(Gauge { name, unit, value, low, high })
    };
    Some((value(text, "present")? == "present").then(|| Optic {
        serial: known(text, "vendor serial number"),
        gauges: text.lines().take(10 * MOST).filter_map(gauge).take(MOST).collect(),
    }))
}

pub fn counters(text: &str) -> Option<BTreeMap<String, u64>> {
    let counter = |line: &str| {
        let (name, count) = line.split_once(':')?;
        Some((excerpt(name.trim(), 40), count.trim().parse().ok()?))
    };
    let (_, lines) = text.split_once("packet statistics:")?;
    let counters: BTreeMap<_, _> = lines.lines().filter_map(counter).take(MOST).collect();
    (!counters.is_empty()).then_some(counters)
}

/// How often the link went down. Older drivers count only how often it came up.
pub fn drops(text: &str) -> Option<u64> {
    let count = |name: &str| -> Option<u64> {
        text.split_once(name)?.1.lines().next()?.split_once(':')?.1.trim().parse().ok()
    };
    count("link down count").or_else(|| Some(count("link up count")?.saturating_sub(1)))
}

/// `leaf-01 400GE1/0/7`, from the neighbour's LLDP. A switch with no name goes by its chassis id.
pub fn switch_port(text: &str) -> Option<String> {
    let under = |heading: &str| {
        let mut lines = text.lines().skip_while(|line| line.trim() != heading);
        let line = lines.nth(1).filter(|line| line.starts_with([' ', '\t']))?.trim();
        // An id follows its kind: `Ifname: 400GE1/0/7`.
        Some(excerpt(line.split_once(": ").map_or(line, |(_, id)| id), 80))
    };
    let switch = under("System Name TLV").or_else(|| under("Chassis ID TLV"));
    let port = under("Port ID TLV").filter(|port| !port.is_empty())?;
    Some(switch.into_iter().chain([port]).join(" "))
}

/// From `3 packets transmitted, 2 received, ...`, whatever the tool's status was.
pub fn echoes(text: &str) -> Option<Echoes> {
    let (before, after) = text.split_once(" packets transmitted,")?;
    let sent = before.split_whitespace().last()?.parse().ok().filter(|&sent| sent > 0)?;
    Some(Echoes { sent, received: after.split_whitespace().next()?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certificate_whose_end_has_passed_is_expired() {
        let text = "dev_id:4, tls switch[1](0:disable, 1:enable), tls alarm time threshold[60]days
dev_id:4, [pub cert] info:\n\t start_time[Mon Jan  1 00:00:00 2018 GMT]\n\t end_time[Tue Mar  5 08:00:00 2024 GMT]
dev_id:4, [ca1 cert] info:\n\t start_time[Mon Jan  1 00:00:00 2018 GMT]\n\t end_time[Dec 25 08:00:00 2040 GMT]";
        let expired = |now| {
            let found = tls(text, humantime::parse_rfc3339(now).unwrap()).unwrap();
            assert!(found.is_on);
            found.expired.into_iter().map(|(name, _)| name).join(", ")
        };
        assert_eq!(expired("2024-03-05T07:59:59Z"), "");
        assert_eq!(expired("2024-03-05T08:00:00Z"), "pub cert");
        assert_eq!(expired("2041-01-01T00:00:00Z"), "pub cert, ca1 cert");
    }

    #[test]
    fn an_optic_has_a_gauge_for_each_lane_that_has_limits() {
        let text =
            "optical info:\npresent : present\ntemperature : not supported\nTx Power : 1.0 mW
Rx Power0 : 0.0500 mW\nRx Power1 : NA\nRxPower High Thres : 4.0 mW\nRxPower Low Thres : 0.1 mW
TxPower High Thres : 0.0 mW\nTxPower Low Thres : 0.0 mW";
        let (name, unit) = ("Rx Power0".into(), "mW".into());
        let expected = Gauge { name, unit, value: 0.05, low: 0.1, high: 4.0 };
        assert_eq!(optic(text).unwrap().unwrap().gauges, [expected]);
        assert_eq!([optic("present : not present"), optic("")], [Some(None), None]);
    }

    #[test]
    fn the_switch_port_keeps_its_colons_and_needs_no_system_name() {
        let start =
            "Chassis ID TLV\n    MAC: 02:00:00:00:00:09\nPort ID TLV\n    Ifname: 200GE2/0/1:2\n";
        assert_eq!(switch_port(start).unwrap(), "02:00:00:00:00:09 200GE2/0/1:2");
        let named = format!("{start}System Name TLV\n\ttor-9\n");
        assert_eq!(switch_port(&named).unwrap(), "tor-9 200GE2/0/1:2");
        assert_eq!(switch_port("Port ID TLV\nEnd of LLDPDU TLV"), None);
    }

    #[test]
    fn drops_and_echoes_in_each_wording() {
        assert_eq!(drops("[device 1]link up count       : 4\n"), Some(3));
        assert_eq!(drops("[devid 1]link up count : 4\n[devid 1]link down count : 4\n"), Some(4));
        let summary =
            "recv time out seq=0\n3 packets transmitted, 0 received, 100.00% packets loss";
        assert_eq!(echoes(summary), Some(Echoes { sent: 3, received: 0 }));
        assert_eq!([echoes("0 packets transmitted, 0 received"), echoes("device 0")], [None, None]);
    }
}
