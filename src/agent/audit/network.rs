//! The interfaces in more detail than every test needs, and what names resolve to.

use std::collections::{BTreeMap, HashSet};
use std::net::{IpAddr, ToSocketAddrs};
use std::process::Command;
use std::time::Duration;

use ipnet::IpNet;
use itertools::Itertools;

use super::failed;
use crate::backend::host::tool;
use crate::files::read;
use crate::machine::ip_of;
use crate::protocol::audit::{NetDevice, Reading};

/// `ARPHRD_INFINIBAND`.
const INFINIBAND: &str = "32";

pub fn devices(patience: Duration) -> Reading<BTreeMap<String, NetDevice>> {
    let mut devices = BTreeMap::new();
    for entry in nix::ifaddrs::getifaddrs().map_err(failed("getifaddrs"))? {
        // `eth0:1` is only a label on an address of eth0.
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        let device = devices.entry(name.to_owned()).or_insert_with(|| describe(name));
        let prefix = entry.netmask.and_then(ip_of).and_then(|it| ipnet::ip_mask_to_prefix(it).ok());
        device.addresses.extend(entry.address.and_then(ip_of).zip(prefix));
    }
    let sources = routed_sources(patience);
    let routes = read("/proc/net/route");
    let routes = routes.lines().filter_map(|route| route.split_whitespace().next_tuple());
    let routed: HashSet<&str> =
        routes.filter(|&(_, _, gateway)| gateway != "00000000").map(|(name, ..)| name).collect();
    for (name, device) in &mut devices {
        device.has_gateway = routed.contains(name.as_str());
        let mut addresses = device.addresses.iter();
        device.has_source_route = addresses.any(|(address, _)| sources.contains(address));
    }
    Ok(devices)
}

fn describe(name: &str) -> NetDevice {
    let is_on = |setting: &str| {
        let value = |scope| read(format!("/proc/sys/net/ipv4/conf/{scope}/{setting}"));
        [name, "all"].map(value).iter().any(|value| matches!(value.as_str(), "1" | "2"))
    };
    NetDevice {
        mtu: read(format!("/sys/class/net/{name}/mtu")).parse().ok(),
        is_infiniband: read(format!("/sys/class/net/{name}/type")) == INFINIBAND,
        guards_arp: is_on("arp_ignore") || is_on("arp_filter"),
        ..NetDevice::default()
    }
}

/// The addresses after `from` in `ip rule`. None, where the tool is missing.
fn routed_sources(patience: Duration) -> Vec<IpAddr> {
    let mut command = Command::new("ip");
    command.arg("rule");
    let rules = tool::output(command, patience).unwrap_or_default();
    let sources = rules.split_whitespace().tuple_windows().filter(|(word, _)| *word == "from");
    let address = |source: &str| source.parse().or(source.parse().map(|it: IpNet| it.addr())).ok();
    sources.filter_map(|(_, source)| address(source)).collect()
}

/// In the resolver's order. None, if the name is unknown.
fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip()).unique().collect()
}

pub fn own_addresses() -> Reading<Vec<IpAddr>> {
    Ok(resolve(&nix::unistd::gethostname().map_err(failed("gethostname"))?.to_string_lossy()))
}

pub fn master() -> Reading<Option<(String, Vec<IpAddr>)>> {
    let name = std::env::var("MASTER_ADDR").ok().filter(|name| !name.is_empty());
    Ok(name.map(|name| (crate::text::excerpt(&name, 255), resolve(&name))))
}
