//! Reads what the controller needs to know about this host.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::backend::host::{entries, file_name, read};
use crate::protocol::{Facts, Interface, PciDevice, ScriptFailure, Setting, Vendor};
use crate::units::Bandwidth;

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

fn network_stack() -> String {
    let namespace = fs::read_link("/proc/self/ns/net").unwrap_or_default();
    let name = read("/proc/sys/kernel/hostname");
    format!("{name} {} {}", read("/proc/sys/kernel/random/boot_id"), namespace.display())
}

/// sshd sets `SSH_CONNECTION` to the client's address and port, then the server's.
fn reached_at() -> Option<IpAddr> {
    let connection = std::env::var("SSH_CONNECTION").ok()?;
    let address = connection.split(' ').nth(2)?.split('%').next()?;
    address.parse().ok().map(|address: IpAddr| address.to_canonical())
}

pub fn interfaces() -> Vec<Interface> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for entry in nix::ifaddrs::getifaddrs().into_iter().flatten() {
        let known = interfaces.iter().position(|known| known.name == entry.interface_name);
        let position = known.unwrap_or_else(|| {
            // A port with no link, or no speed of its own, has -1 or nothing here.
            let speed = read(format!("/sys/class/net/{}/speed", entry.interface_name)).parse().ok();
            interfaces.push(Interface {
                speed: speed.filter(|&megabits| megabits > 0).map(Bandwidth::of_megabits),
                name: entry.interface_name,
                up: entry.flags.contains(InterfaceFlags::IFF_UP),
                carrier: entry.flags.contains(InterfaceFlags::IFF_RUNNING),
                addresses: Vec::new(),
            });
            interfaces.len() - 1
        });
        interfaces[position].addresses.extend(entry.address.and_then(ip_of));
    }
    interfaces
}

pub fn ip_of(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|v4| IpAddr::from(v4.ip()));
    v4.or(address.as_sockaddr_in6().map(|v6| IpAddr::from(v6.ip())))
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
