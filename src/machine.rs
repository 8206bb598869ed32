//! This machine's identity and interfaces.

use std::fs;
use std::net::IpAddr;

use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::files::read;
use crate::protocol::Interface;
use crate::units::Bandwidth;

pub fn name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn network_stack() -> String {
    let namespace = fs::read_link("/proc/self/ns/net").unwrap_or_default();
    let name = read("/proc/sys/kernel/hostname");
    format!("{name} {} {}", read("/proc/sys/kernel/random/boot_id"), namespace.display())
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
