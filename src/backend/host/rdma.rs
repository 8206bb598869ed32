//! The host's RDMA ports, and which of them NCCL would give each GPU.

use itertools::Itertools;

use super::pci::Function;
use super::{entries, file_name, read};
use crate::protocol::Nic;

pub struct Port {
    nic: Nic,
    function: Function,
}

/// The ports that `filter`, a value of `NCCL_IB_HCA`, lets through.
pub fn ports(filter: &str) -> Vec<Port> {
    let mut ports = Vec::new();
    for adapter in entries("/sys/class/infiniband") {
        let Some(function) = Function::behind(&adapter.join("device")) else { continue };
        let (adapter, folders) = (file_name(&adapter), entries(adapter.join("ports")));
        for folder in &folders {
            let number = file_name(folder);
            let layer = read(folder.join("link_layer"));
            if !matches!(layer.as_str(), "InfiniBand" | "Ethernet")
                || !selects(filter, &adapter, &number)
            {
                continue;
            }
            let is_up = read(folder.join("state")).ends_with(" ACTIVE");
            let nic = Nic {
                name: if folders.len() == 1 {
                    adapter.clone()
                } else {
                    format!("{adapter}:{number}")
                },
                is_up,
                // A port that is down shows a default rate.
                megabits_per_second: megabits(&read(folder.join("rate"))).filter(|_| is_up),
                pcie: function.width(),
            };
            ports.push(Port { nic, function: function.clone() });
        }
    }
    ports.sort_by_key(|port| port.function.address());
    ports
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

/// A leading `^` excludes and a leading `=` asks for whole names; an entry may end in `:port`.
fn selects(filter: &str, adapter: &str, port: &str) -> bool {
    let (excludes, filter) = filter.strip_prefix('^').map_or((false, filter), |rest| (true, rest));
    let (is_exact, filter) = filter.strip_prefix('=').map_or((false, filter), |rest| (true, rest));
    let matches = |entry: &str| {
        let mut parts = entry.split(':');
        let name = parts.next().unwrap_or_default();
        let has_name = if is_exact { adapter == name } else { adapter.starts_with(name) };
        !name.is_empty()
            && has_name
            && parts.next().is_none_or(|only| only.is_empty() || only == port)
    };
    filter.is_empty() || filter.split(',').any(matches) != excludes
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
    fn the_filter_follows_nccl() {
        let passes = |filter| selects(filter, "mlx5_10", "1");
        assert!(["", "mlx5_1", "=mlx5_10:1", "^=mlx5_1", "x,mlx5"].into_iter().all(passes));
        assert!(!["=mlx5_1", "^mlx5", "mlx5_10:2", "x,"].into_iter().any(passes));
    }

    #[test]
    fn rates_may_be_fractions() {
        assert_eq!(["2.5 Gb/sec (1X SDR)", ""].map(megabits), [Some(2500), None]);
    }
}
