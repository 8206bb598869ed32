//! The host's RDMA ports, and which of them NCCL would give each GPU.

use std::ffi::c_void;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use nix::unistd::{AccessFlags, access};

use super::pci::Function;
use crate::backend::ffi::Loaded;
use crate::files::{entries, file_name, read};
use crate::protocol::Nic;
use crate::protocol::audit::{Gid, RdmaPort, hca_selects};

pub const ADAPTERS: &str = "/sys/class/infiniband";

pub struct Port {
    nic: Nic,
    function: Function,
}

/// The ports of the kinds that NCCL can use, each with the folder of its adapter. Only what is
/// quick to read is filled in.
fn list() -> Vec<(PathBuf, RdmaPort)> {
    let mut ports = Vec::new();
    for folder in entries(ADAPTERS) {
        let (adapter, own) = (file_name(&folder), entries(folder.join("ports")));
        for port in &own {
            let (number, layer) = (file_name(port), read(port.join("link_layer")));
            // `4: ACTIVE`
            let word = |file| read(port.join(file)).rsplit(' ').next().map(str::to_owned);
            let state = word("state").unwrap_or_default();
            let port = RdmaPort {
                name: if own.len() == 1 { adapter.clone() } else { format!("{adapter}:{number}") },
                adapter: adapter.clone(),
                number,
                physical_state: word("phys_state").unwrap_or_default(),
                is_roce: layer == "Ethernet",
                // A port that is down shows a default rate.
                megabits_per_second: megabits(&read(port.join("rate")))
                    .filter(|_| state == "ACTIVE"),
                state,
                ..RdmaPort::default()
            };
            ports.extend((port.is_roce || layer == "InfiniBand").then(|| (folder.clone(), port)));
        }
    }
    ports
}

/// The ports that `filter`, a value of `NCCL_IB_HCA`, lets through.
pub fn ports(filter: &str) -> Vec<Port> {
    let selected =
        list().into_iter().filter(|(_, it)| hca_selects(filter, &it.adapter, &it.number));
    let ports = selected.filter_map(|(adapter, port)| {
        let function = Function::behind(&adapter.join("device"))?;
        let (is_up, pcie) = (port.is_active(), function.width());
        let RdmaPort { name, megabits_per_second, .. } = port;
        Some(Port { nic: Nic { name, is_up, megabits_per_second, pcie }, function })
    });
    ports.sorted_by_key(|port| port.function.address()).collect()
}

/// Every port in full. No device is opened.
pub fn describe() -> Vec<RdmaPort> {
    let in_full = |(adapter, port): (PathBuf, RdmaPort)| RdmaPort {
        board: read(adapter.join("board_id")),
        firmware: read(adapter.join("fw_ver")),
        denied: denial(&adapter),
        gids: match port.is_roce {
            true => gids(&adapter.join("ports").join(&port.number)),
            false => Vec::new(),
        },
        ..port
    };
    list().into_iter().map(in_full).collect()
}

fn denial(adapter: &Path) -> Option<String> {
    let nodes = entries(adapter.join("device/infiniband_verbs"));
    let is_own = |node: &&PathBuf| read(node.join("ibdev")) == file_name(adapter);
    let Some(node) = nodes.iter().find(is_own).or(nodes.first()) else {
        return Some("it has no uverbs device: the module ib_uverbs is not loaded".to_owned());
    };
    let file = Path::new("/dev/infiniband").join(file_name(node));
    let error = access(&file, AccessFlags::R_OK | AccessFlags::W_OK).err()?;
    Some(format!("{}: {}", file.display(), error.desc()))
}

fn gids(port: &Path) -> Vec<Gid> {
    let gid = |file: PathBuf| {
        let address: Ipv6Addr = read(&file).parse().ok()?;
        let attribute = |name| read(port.join("gid_attrs").join(name).join(file_name(&file)));
        // An unused entry is all zeroes, or a bare link-local prefix.
        let is_used =
            !address.is_unspecified() && address.segments() != [0xfe80, 0, 0, 0, 0, 0, 0, 0];
        let index = file_name(&file).parse().ok().filter(|_| is_used)?;
        let (is_v2, interface) = (attribute("types") == "RoCE v2", attribute("ndevs"));
        Some(Gid { index, address: address.to_canonical(), is_v2, interface })
    };
    entries(port.join("gids")).into_iter().filter_map(gid).sorted_by_key(|it| it.index).collect()
}

/// libibverbs lists only the devices for which it has a provider, and opens none to do so.
pub fn count_verbs_devices() -> Result<usize, String> {
    type List = unsafe extern "C" fn(count: *mut i32) -> *mut *mut c_void;
    let library = Loaded::open("libibverbs.so.1")
        .or_else(|why| Loaded::open("libibverbs.so").or(Err(why)))?;
    // SAFETY: that is its signature in verbs.h.
    let list = unsafe { library.function::<List>("ibv_get_device_list") };
    let (list, mut count) = (list.ok_or("libibverbs has no ibv_get_device_list")?, 0);
    // SAFETY: it writes one count. The list is left for the end of this short-lived process.
    let devices = unsafe { list(&mut count) };
    Ok(if devices.is_null() { 0 } else { count.try_into().unwrap_or(0) })
}

/// Gives each device its nearest port, spreading them evenly over equally near ones.
///
/// NCCL passes over a port that is down, and so does this where a working one is as near and there
/// are enough of those to go round. Otherwise the device keeps it, so that the loss shows.
pub fn assign(devices: &[Option<Function>], ports: &[Port]) -> Vec<Option<Nic>> {
    let nearest = |device: &Option<Function>| {
        let distance =
            |&port: &usize| device.as_ref().map(|device| device.distance(&ports[port].function));
        (0..ports.len()).min_set_by_key(distance)
    };
    // Ports that were never cabled are common. With none up, the host uses its sockets.
    if ports.iter().all(|port| !port.nic.is_up) {
        return vec![None; devices.len()];
    }
    let choices: Vec<Vec<usize>> = devices.iter().map(nearest).collect();
    let choose = |(device, near): (usize, &Vec<usize>)| {
        let rivals = choices.iter().filter(|other| *other == near).count();
        let turn = choices[..device].iter().filter(|other| *other == near).count();
        let working = near.iter().copied().filter(|&port| ports[port].nic.is_up).collect_vec();
        let pool = if working.len() >= rivals { &working } else { near };
        let slot = if pool.len() >= rivals { turn } else { turn * pool.len() / rivals };
        Some(ports[*pool.get(slot)?].nic.clone())
    };
    choices.iter().enumerate().map(choose).collect()
}

/// Reads `400 Gb/sec (4X NDR)`.
fn megabits(rate: &str) -> Option<u64> {
    let gigabits: f64 = rate.split_once(" Gb/sec")?.0.parse().ok()?;
    Some((gigabits * 1e3) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_may_be_fractions() {
        assert_eq!(["2.5 Gb/sec (1X SDR)", ""].map(megabits), [Some(2500), None]);
    }
}
