//! Reads what npu-smi prints. Widths vary with the driver, so only order and headings count.

use std::collections::HashMap;

use crate::backend::host::pci;
use crate::text::excerpt;

const LONGEST_VALUE: usize = 200;

/// How npu-smi names a chip: its `NPU ID` and its `Chip ID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub card: usize,
    pub chip: usize,
}

/// A row of `npu-smi info -m`.
#[derive(Debug, PartialEq)]
pub struct Mapping {
    pub slot: Slot,
    pub logical: usize,
    pub physical: Option<usize>,
    pub name: String,
}

/// What `npu-smi info` shows.
#[derive(Debug, Default)]
pub struct Overview {
    /// The tool's own, which is that of the driver that it came with.
    pub version: Option<String>,
    pub pci_addresses: HashMap<Slot, String>,
    /// `OK`, `Warning`, `Alarm`, `Critical` or `UNKNOWN`.
    pub health: HashMap<Slot, String>,
    /// In bytes.
    pub free_memory: HashMap<Slot, u64>,
    /// `None` unless there is a process table and all of it was understood.
    pub processes: Option<Vec<Process>>,
}

#[derive(Debug, PartialEq)]
pub struct Process {
    pub slot: Slot,
    pub pid: u32,
    pub name: String,
}

pub fn mappings(text: &str) -> Vec<Mapping> {
    // Headings and names hold single spaces.
    let cells = |line: &str| -> Vec<String> {
        let cells = line.split('\t').flat_map(|part| part.split("  ")).map(str::trim);
        cells.filter(|cell| !cell.is_empty()).map(str::to_owned).collect()
    };
    let mut rows = text.lines().skip_while(|line| !line.contains("NPU ID")).map(cells);
    let headings = rows.next().unwrap_or_default();
    let mapping = |row: Vec<String>| {
        let cell = |name: &str| row.get(headings.iter().position(|heading| heading == name)?);
        let number = |name: &str| cell(name)?.parse().ok();
        let slot = Slot { card: number("NPU ID")?, chip: number("Chip ID")? };
        Some(Mapping {
            slot,
            logical: number("Chip Logic ID")?,
            physical: number("Chip Phy-ID"),
            name: cell("Chip Name").cloned().unwrap_or_default(),
        })
    };
    rows.filter_map(mapping).collect()
}

pub fn overview(text: &str) -> Overview {
    let rows = text.lines().filter_map(|line| line.trim().strip_prefix('|'));
    let mut rows = rows.map(|row| row.split('|').map(str::trim).collect::<Vec<_>>());
    let number = |cell: &str, at: usize| cell.split_whitespace().nth(at)?.parse::<usize>().ok();

    let version = text.split_once("Version:").and_then(|(_, it)| it.split_whitespace().next());
    let version = version.map(|it| excerpt(it, LONGEST_VALUE));
    let (mut overview, mut begun) = (Overview { version, ..Overview::default() }, None);
    while let Some(row) = rows.next() {
        let [first, second, ..] = row[..] else { continue };
        if row.iter().any(|cell| cell.eq_ignore_ascii_case("Process id")) {
            let process = |row: Vec<&str>| {
                let [place, pid, name, ..] = row[..] else { return None };
                let slot = Slot { card: number(place, 0)?, chip: number(place, 1)? };
                Some(Process { slot, pid: pid.parse().ok()?, name: name.to_owned() })
            };
            let rows: Vec<_> = rows.collect();
            let is_whole = !rows.is_empty();
            let busy = rows
                .into_iter()
                .filter(|row| !row.iter().any(|cell| cell.starts_with("No running processes")));
            overview.processes = busy.map(process).collect::<Option<_>>().filter(|_| is_whole);
            break;
        }
        // A chip has two rows: its card and health, and then its number and PCI address.
        let Some(leading) = number(first, 0) else { continue };
        if second != "NA" && !second.is_empty() && second.chars().all(char::is_alphabetic) {
            begun = Some((leading, second));
        } else if let Some((card, health)) = begun.take() {
            let slot = Slot { card, chip: leading };
            overview.health.insert(slot, excerpt(health, LONGEST_VALUE));
            overview.pci_addresses.extend(pci::normalize(second).map(|it| (slot, it)));
            overview.free_memory.extend(row.get(2).and_then(|it| free(it)).map(|it| (slot, it)));
        }
    }
    overview
}

/// The last `used / total` of a cell is the chip's own memory, in MiB.
fn free(cell: &str) -> Option<u64> {
    let (before, total) = cell.rsplit_once('/')?;
    let used: u64 = before.split_whitespace().last()?.parse().ok()?;
    let total: u64 = total.trim().parse().ok().filter(|&total| total > 0)?;
    total.saturating_sub(used).checked_mul(1 << 20)
}

/// The same as `value`, cut to a length that a report can hold. `None` for `NA`.
pub fn known(text: &str, key: &str) -> Option<String> {
    value(text, key).filter(|it| !["", "NA"].contains(it)).map(|it| excerpt(it, LONGEST_VALUE))
}

/// The value in a line such as `Super Pod ID : 3` or `link status: UP`.
pub fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(found, _)| found.trim() == key).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHIPS: &str = "\
| npu-smi 25.0    Version: 25.0 |
| NPU  Name   | Health       | Power(W) |
| Chip Phy-ID | Bus-Id       | AICore(%) |
+=====+
| 3  Ascend910 | OK           | 170 |
| 0  6         | 0000:9D:00.0 | 0   0 / 0   65000/ 65536 |
| 3  Ascend910 | Alarm        | - |
| 1  7         | NA           | 0 |
| 4  Ascend910 | OK           | 170 |
| 0  8         | 0000:A1:00.0 | 0 |
";
    const HEADING: &str = "| NPU  Chip | Process id | Process name | Process memory(MB) |\n";

    #[test]
    fn a_chip_without_an_address_does_not_shift_the_others() {
        let found = overview(CHIPS).pci_addresses;
        assert_eq!(found[&Slot { card: 3, chip: 0 }], "0000:9d:00.0");
        assert_eq!((found[&Slot { card: 4, chip: 0 }].as_str(), found.len()), ("0000:a1:00.0", 2));
    }

    #[test]
    fn each_chip_keeps_its_own_health_and_memory() {
        let found = overview(CHIPS);
        let health = |card, chip| found.health[&Slot { card, chip }].as_str();
        assert_eq!([health(3, 0), health(3, 1), health(4, 0)], ["OK", "Alarm", "OK"]);
        assert_eq!(found.free_memory, [(Slot { card: 3, chip: 0 }, 536 << 20)].into());
        assert_eq!(found.version.as_deref(), Some("25.0"));
    }

    #[test]
    fn only_a_table_that_is_understood_says_who_is_busy() {
        let processes = |rows: &str| overview(&format!("{CHIPS}{HEADING}{rows}")).processes;
        let idle = "| No running processes found in NPU 4 |\n";
        let job = Process { slot: Slot { card: 3, chip: 1 }, pid: 42, name: "python".into() };
        assert_eq!(processes(&format!("| 3  1 | 42 | python | 900 |\n{idle}")), Some(vec![job]));
        assert_eq!(processes(idle), Some(vec![]));
        assert_eq!(
            [processes("| 3 | python |\n"), processes(""), overview(CHIPS).processes],
            [None, None, None]
        );
    }

    #[test]
    fn mappings_are_read_by_heading_and_leave_out_the_mcu() {
        let text = "\tNPU ID   Chip ID   Chip Logic ID   Chip Name\n\t5   0   1   Ascend 910B3\n\t5   1   -   Mcu  \n";
        assert_eq!(
            mappings(text),
            [Mapping {
                slot: Slot { card: 5, chip: 0 },
                logical: 1,
                physical: None,
                name: "Ascend 910B3".into()
            }]
        );
    }
}
