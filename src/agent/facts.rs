//! Reads what the controller needs to know about this host.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::files::{entries, file_name, read};
use crate::machine::{interfaces, network_stack};
use crate::protocol::{Facts, PciDevice, ScriptFailure, Setting, Vendor};

pub fn gather(environment: Vec<Setting>, script_complaint: Option<ScriptFailure>) -> Facts {
    Facts {
        network_stack: network_stack(),
        reached_at: reached_at(),
        interfaces: interfaces(),
        accelerators: accelerators().to_vec(),
        counters: super::counters::read(),
        environment,
        script_complaint,
    }
}

/// sshd sets `SSH_CONNECTION` to the client's address and port, then the server's.
fn reached_at() -> Option<IpAddr> {
    let connection = std::env::var("SSH_CONNECTION").ok()?;
    let address = connection.split(' ').nth(2)?.split('%').next()?;
    address.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Asks the bus, not the driver: a host whose driver is dead still has accelerators. A large host
/// has hundreds of functions, so they are read once.
pub fn accelerators() -> &'static [PciDevice] {
    static FOUND: LazyLock<Vec<PciDevice>> = LazyLock::new(|| {
        let accelerator = |path: PathBuf| {
            let id = read(path.join("vendor"));
            let vendor = Vendor::ALL.into_iter().find(|vendor| vendor.pci_ids().0 == id)?;
            let is_one = read(path.join("class")).starts_with(vendor.pci_ids().1);
            is_one.then(|| PciDevice { vendor, address: file_name(&path) })
        };
        entries("/sys/bus/pci/devices").into_iter().filter_map(accelerator).collect()
    });
    &FOUND
}
