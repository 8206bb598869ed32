//! What npu-smi, hccn_tool and CANN's log might say, spoilt.

use super::{Chip, plog, smi};
use crate::fuzz::mutants;

const MAPPINGS: &str = "\
\tNPU ID   Chip ID   Chip Logic ID   Chip Phy-ID   Chip Name
\t3        0         6               6             Ascend910
\t3        2         -               -             Mcu
";
const OVERVIEW: &str = "\
| NPU  Name    | Health       | Power(W) |
| 3  Ascend910 | OK           | 170      |
| 0  6         | 0000:9D:00.0 | 0        |
| NPU  Chip | Process id | Process name |
| 3    0    | 42         | python       |
| No running processes found in NPU 4   |
";
const VALUES: &str = "\tSDID   : 4259841\nipaddr:198.19.100.1\nlink status: UP\n";
const LOG: &str = "[INFO] HCCL(7,r):t fine\n[ERROR] HCCL(7,r):t [a.cc:1] first\n[ERROR] HCCL(7,r):t EI0006: late\n";

#[test]
fn the_tools_give_no_more_than_they_print() {
    let mut understood = 0;
    for text in mutants(&[MAPPINGS, OVERVIEW, VALUES], "NA Ascend 910B 310P _93") {
        let (mappings, overview) = (smi::mappings(&text), smi::overview(&text));
        let rows = mappings.len()
            + overview.pci_addresses.len()
            + overview.processes.map_or(0, |it| it.len());
        assert!(rows <= text.lines().count(), "{text}");
        for mapping in &mappings {
            Chip::named(&mapping.name).group_sizes();
        }
        let values = ["SDID", "ipaddr", "link status"].map(|key| smi::value(&text, key));
        assert!(values.iter().flatten().all(|value| !value.contains('\n')), "{text}");
        understood += rows;
    }
    assert!(understood > 100, "only {understood} rows were understood");
}

#[test]
fn the_log_gives_a_few_short_errors() {
    for text in mutants(&[LOG.repeat(4)], "[ERROR] EI0 LinkInfo") {
        let errors = plog::errors(&text);
        let is_quotable = |line: &String| line.starts_with("[ERROR]") && line.chars().count() < 500;
        assert!(errors.len() <= 6 && errors.iter().all(is_quotable), "{text}");
    }
}
