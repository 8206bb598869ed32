//! Reads what npu-smi prints. Widths vary with the driver, so only order and headings count.

use std::collections::HashMap;

use crate::backend::host::pci;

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
    pub pci_addresses: HashMap<Slot, String>,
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

    let (mut overview, mut card) = (Overview::default(), None);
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
        // A chip has two rows: the first starts with its card, and the second with its number.
        match (pci::normalize(second), card.take(), number(first, 0)) {
            (Some(address), Some(card), Some(chip)) => {
                drop(overview.pci_addresses.insert(Slot { card, chip }, address))
            }
            (_, _, leading) => card = leading,
        }
    }
    overview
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
| 0  6         | 0000:9D:00.0 | 0 |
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
