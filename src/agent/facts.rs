//! Reads what the controller needs to know about this host.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use nix::net::if_::InterfaceFlags;

use crate::protocol::{Facts, Interface, PciDevice, ScriptFailure, Setting, Vendor};
use crate::units::Bandwidth;

pub fn gather(environment: Vec<Setting>, script_complaint: Option<ScriptFailure>) -> Facts {
    Facts {
        network_stack: network_stack(),
        reached_at: reached_at(),
        interfaces: interfaces(),
        accelerators: accelerators(),
        counters: super::counters::read(),
        environment,
        script_complaint,
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

pub fn network_stack() -> String {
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
        interfaces[position].addresses.extend(entry.address.and_then(|address| {
            let v4 = address.as_sockaddr_in().map(|v4| IpAddr::from(v4.ip()));
            v4.or(address.as_sockaddr_in6().map(|v6| IpAddr::from(v6.ip())))
        }));
    }
    interfaces
}

/// Asks the bus, not the driver: a host whose driver is dead still has accelerators.
pub fn accelerators() -> Vec<PciDevice> {
    let devices = fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let mut found: Vec<PciDevice> = devices
        .filter_map(|device| {
            let path = device.path();
            // Display controllers, and processing accelerators.
            let (vendor, class) = match read(path.join("vendor")).as_str() {
                "0x10de" => (Vendor::Nvidia, "0x03"),
                "0x19e5" => (Vendor::Ascend, "0x12"),
                _ => return None,
            };
            let address = device.file_name().to_string_lossy().into_owned();
            read(path.join("class")).starts_with(class).then_some(PciDevice { vendor, address })
        })
        .collect();
    found.sort_by(|a, b| a.address.cmp(&b.address));
    found
}
