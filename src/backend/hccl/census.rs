//! The host's NPUs with their addresses and SDIDs, from the tools alone: it needs no CANN.

use std::collections::BTreeMap;
use std::net::IpAddr;

use itertools::Itertools;

use super::chip::Chip;
use super::hccn;
use super::smi::{self, Mapping, Slot};
use super::tools::{self, Deadline};
use crate::files::{entries, file_name};
use crate::protocol::npus::{Census, Live, Npu};

pub(super) const STORED: &str = "/etc/hccn.conf";

/// By physical id, IPv4 first.
type Stored = BTreeMap<usize, Vec<IpAddr>>;

/// A physical id, and how npu-smi names that chip.
pub(super) type Listed = (usize, Option<Slot>);

/// Which NPUs there are, before any is asked.
pub(super) struct Roll {
    pub chip: Chip,
    pub devices: Vec<Listed>,
    pub doubt: Option<String>,
    stored: Stored,
}

pub fn take() -> Result<Census, String> {
    let roll = Roll::call(Deadline::NONE)?;
    let npus = tools::at_once(&roll.devices, |&device| roll.read(device, Deadline::NONE));
    Ok(roll.census(npus.into_iter().collect::<Option<_>>().ok_or("cannot start a thread")?))
}

impl Roll {
    pub fn call(deadline: Deadline) -> Result<Self, String> {
        let stored = std::fs::read(STORED).unwrap_or_default();
        let stored = stored_addresses(&encoding_rs::UTF_8.decode(&stored).0);
        if tools::find("npu-smi").is_some() {
            let mappings = smi::mappings(&deadline.run("npu-smi", "info -m")?);
            let chip = chip_of(mappings.first().ok_or("npu-smi info -m shows no device")?);
            let place = |it: &Mapping| {
                (physical_id(&mappings, it.logical).unwrap_or(it.logical), Some(it.slot))
            };
            let devices = mappings.iter().map(place).sorted_by_key(|it| it.0).collect();
            return Ok(Self { chip, devices, doubt: None, stored });
        }
        let (ids, source) = match device_files() {
            files if files.is_empty() => (stored.keys().copied().collect(), STORED),
            files => (files, "/dev"),
        };
        if ids.is_empty() {
            return Err(format!(
                "npu-smi was not found, and neither /dev nor {STORED} shows an NPU"
            ));
        }
        let doubt = Some(format!("npu-smi was not found, so they are those in {source}"));
        let devices = ids.into_iter().map(|id| (id, None)).collect();
        Ok(Self { chip: Chip::Unknown, devices, doubt, stored })
    }

    pub fn read(&self, (physical, slot): Listed, deadline: Deadline) -> Npu {
        let ask = |is_there: bool, queries: &[(&str, &str)]| match is_there {
            true => live(physical, queries, deadline).unwrap_or_else(Live::Unknown),
            false => Live::Unset,
        };
        let (is_a3, of_port) =
            (self.chip == Chip::A3, [("-ip", "ipaddr"), ("-ip -inet6", "ipv6_address")]);
        Npu {
            physical,
            // First, so that a hung hccn_tool does not use up its time.
            seat: slot.filter(|_| is_a3).and_then(|slot| tools::seat(slot, deadline)),
            port: ask(self.chip.has_network_port(), &of_port),
            vnic: ask(is_a3, &[("-vnic", "vnic ipaddr")]),
            stored: self.stored.get(&physical).cloned().unwrap_or_default(),
        }
    }

    pub fn census(self, npus: Vec<Npu>) -> Census {
        let is_absent = |id: &usize| npus.iter().all(|npu| npu.physical != *id);
        let stored_only = self.stored.into_keys().filter(is_absent).collect();
        Census { chip: self.chip, stored_only, npus, doubt: self.doubt }
    }
}

/// npu-smi calls an A3 die just `Ascend910`, but only for those does it show a physical id.
fn chip_of(mapping: &Mapping) -> Chip {
    match mapping.name.replace(' ', "").trim_start_matches("Ascend") {
        "910" if mapping.physical.is_some() => Chip::A3,
        model => Chip::named(&format!("Ascend{model}")),
    }
}

/// Each query is an option of hccn_tool, and the key of the address in its answer.
fn live(physical: usize, queries: &[(&str, &str)], deadline: Deadline) -> Result<Live, String> {
    let ask = |option: &str| deadline.run("hccn_tool", &format!("-i {physical} {option} -g"));
    let mut addresses = Vec::new();
    for (option, key) in queries {
        addresses.extend(smi::value(&ask(option)?, key).and_then(address));
    }
    if !addresses.is_empty() {
        return Ok(Live::Has(addresses));
    }
    // It prints no address either way, so another query tells a port with no address from a refusal.
    let answers = hccn::is_up(&ask("-link")?).is_some();
    answers.then_some(Live::Unset).ok_or_else(|| "hccn_tool gives no answer".to_owned())
}

fn address(text: &str) -> Option<IpAddr> {
    text.trim().parse().ok().filter(|address: &IpAddr| !address.is_unspecified())
}

/// Of a key that is given twice, the last counts.
fn stored_addresses(text: &str) -> Stored {
    let entry = |line: &str| {
        let (key, value) = line.split_once('=')?;
        let (name, id) = key.trim().rsplit_once('_')?;
        let family = ["address", "IPv6address"].iter().position(|known| *known == name)?;
        Some(((id.parse::<usize>().ok()?, family), address(value)?))
    };
    let mut stored = Stored::new();
    for ((id, _), address) in text.lines().filter_map(entry).collect::<BTreeMap<_, _>>() {
        stored.entry(id).or_default().push(address);
    }
    stored
}

/// These keep their physical ids, also in a container.
fn device_files() -> Vec<usize> {
    let id = |file: &std::path::PathBuf| file_name(file).strip_prefix("davinci")?.parse().ok();
    entries("/dev").iter().filter_map(id).sorted().collect()
}

pub(super) fn physical_id(mappings: &[Mapping], logical: usize) -> Option<usize> {
    let has_one_chip_per_card = mappings.iter().all(|mapping| mapping.slot.chip == 0);
    let mapping = mappings.iter().find(|mapping| mapping.logical == logical);
    let mapped =
        mapping.and_then(|it| it.physical.or(has_one_chip_per_card.then_some(it.slot.card)));
    mapped.or_else(|| device_files().get(logical).copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_addresses_are_read_however_the_file_was_saved() {
        let text = "IPv6address_1=2001:db8::1\r\naddress_1=192.0.2.9\n address_1 = 192.0.2.1 \r\n\
                    netmask_1=255.0.0.0\n#address_2=192.0.2.2\naddress_3=\naddress_10=192.0.2.10";
        let shown = stored_addresses(text).iter().map(|it| format!("{it:?}")).join(" ");
        assert_eq!(shown, "(1, [192.0.2.1, 2001:db8::1]) (10, [192.0.2.10])");
    }

    #[test]
    fn no_text_upsets_the_readers() {
        let pieces = [
            "address_",
            "IPv6address_",
            "=",
            "1",
            "99999999999999999999",
            "192.0.2.1",
            "::",
            "\n",
            "\t",
            "  ",
            "é",
            "NPU ID",
            "Chip ID",
            "Chip Logic ID",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let text: String = (0..30).filter_map(|_| random.choice(pieces)).collect();
            assert!(
                stored_addresses(&text).len() + smi::mappings(&text).len() <= text.lines().count()
            );
        }
    }

    #[test]
    fn the_chip_goes_by_name_and_column() {
        let chip = |name: &str, physical| {
            chip_of(&Mapping {
                slot: Slot { card: 0, chip: 0 },
                logical: 0,
                physical,
                name: name.into(),
            })
        };
        let chips = [
            chip("Ascend910", Some(0)),
            chip("Ascend 910", None),
            chip("Ascend 910B3", None),
            chip("310P3", None),
        ];
        assert_eq!(chips, [Chip::A3, Chip::Ascend910, Chip::A2, Chip::Ascend310P]);
    }
}
