//! A device's place in the PCI tree.

use std::path::{Path, PathBuf};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::rdma;
use crate::files::{entries, file_name, read};
use crate::protocol::audit::{PciFunction, Trained};
use crate::protocol::{BackendKind, PathKind, PcieWidth, Vendor};

const DEVICES: &str = "/sys/bus/pci/devices";

/// A PCI function, by its folder in sysfs.
#[derive(Clone, Debug)]
pub struct Function(PathBuf);

/// As sysfs spells it. The vendors use capitals, and some a domain of eight digits.
pub fn normalize(address: &str) -> Option<String> {
    let (domain, rest) = address.trim().split_once(':')?;
    let domain = u32::from_str_radix(domain, 16).ok()?;
    let is_address =
        rest.contains(':') && rest.chars().all(|c| c.is_ascii_hexdigit() || ":.".contains(c));
    is_address.then(|| format!("{domain:04x}:{}", rest.to_lowercase()))
}

impl Function {
    pub fn at(address: &str) -> Option<Self> {
        Self::behind(&Path::new(DEVICES).join(address))
    }

    pub fn behind(link: &Path) -> Option<Self> {
        link.canonicalize().ok().map(Self)
    }

    /// In order of address. `class` is the start of a class code.
    pub fn all(vendor: &str, class: &str) -> Vec<Self> {
        let matches = |link: &&PathBuf| {
            read(link.join("vendor")) == vendor && read(link.join("class")).starts_with(class)
        };
        entries(DEVICES).iter().filter(matches).filter_map(|link| Self::behind(link)).collect()
    }

    /// Asks the bus, not the driver: a host whose driver is dead still has accelerators.
    pub fn accelerators(vendor: Vendor) -> Vec<Self> {
        let (vendor, class) = vendor.pci_ids();
        Self::all(vendor, class)
    }

    pub fn address(&self) -> String {
        file_name(&self.0)
    }

    pub fn width(&self) -> Option<PcieWidth> {
        let lanes = |file| lanes(&read(self.0.join(file)));
        Some(PcieWidth {
            lanes: lanes("current_link_width")?,
            most_lanes: lanes("max_link_width")?,
        })
    }

    /// The addresses from the root port down to this function.
    fn lineage(&self) -> Vec<String> {
        self.0.iter().filter_map(|part| normalize(part.to_str()?)).collect()
    }

    /// The root port that it hangs from.
    pub fn uplink(&self) -> Option<String> {
        self.lineage().into_iter().next()
    }

    fn shared_bridges(&self, other: &Self) -> usize {
        self.lineage().into_iter().zip(other.lineage()).take_while(|(a, b)| a == b).count()
    }

    pub fn path_to(&self, other: &Self) -> PathKind {
        let node = |function: &Self| read(function.0.join("numa_node")).parse::<u32>().ok();
        match (node(self), node(other)) {
            _ if self.shared_bridges(other) > 0 => PathKind::PcieSwitch,
            (Some(a), Some(b)) if a != b => PathKind::AcrossSockets,
            _ => PathKind::Pcie,
        }
    }

    /// Orders other functions from the nearest to the furthest.
    pub fn distance(&self, other: &Self) -> impl Ord + use<> {
        (self.path_to(other), std::cmp::Reverse(self.shared_bridges(other)))
    }

    /// The CPUs near it that this process may use, unless that is all of them or none.
    pub fn local_cpus(&self) -> Option<CpuSet> {
        let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
        let mut local = CpuSet::new();
        for cpu in cpu_list(&read(self.0.join("local_cpulist"))) {
            if allowed.is_set(cpu).ok()? {
                local.set(cpu).ok()?;
            }
        }
        (local != allowed && local != CpuSet::new()).then_some(local)
    }

    /// Moves every thread of this process to those CPUs. Failing to only costs speed.
    pub fn move_process_near(&self) {
        let Some(cpus) = self.local_cpus() else { return };
        for thread in
            entries("/proc/self/task").iter().filter_map(|task| file_name(task).parse().ok())
        {
            sched_setaffinity(Pid::from_raw(thread), &cpus).ok();
        }
    }
}

/// The backend's accelerators, and the RDMA NICs if it uses them.
pub fn describe(backend: BackendKind) -> Vec<PciFunction> {
    let vendors = Vendor::ALL.into_iter().filter(|vendor| vendor.backend() == backend);
    let accelerators = vendors.flat_map(Function::accelerators).map(|it| it.describe(None));
    let adapters = entries(rdma::ADAPTERS).into_iter().filter(|_| backend == BackendKind::Nccl);
    let nics = adapters.filter_map(|adapter| {
        Some(Function::behind(&adapter.join("device"))?.describe(Some(file_name(&adapter))))
    });
    accelerators.chain(nics).collect()
}

impl Function {
    fn describe(&self, nic: Option<String>) -> PciFunction {
        let is_bridge = |folder: &&Path| normalize(&file_name(folder)).is_some();
        let bridges: Vec<&Path> = self.0.ancestors().skip(1).take_while(is_bridge).collect();
        let trained = |what: &str, parse: fn(&str) -> Option<u32>| {
            let of =
                |folder: &Path, which| parse(&read(folder.join(format!("{which}_link_{what}"))));
            let (own, slot) = (of(&self.0, "max")?, bridges.first().and_then(|it| of(it, "max")));
            Some(Trained { now: of(&self.0, "current")?, possible: own.min(slot.unwrap_or(own)) })
        };
        let redirects = |bridge: &&Path| {
            let config = std::fs::read(bridge.join("config")).ok()?;
            Some(acs_redirects(&config)?.then(|| file_name(bridge)))
        };
        let acs: Option<Vec<_>> = bridges.iter().map(redirects).collect();
        PciFunction {
            address: self.address(),
            nic,
            model: ["vendor", "device"].map(|file| read(self.0.join(file))).join(":"),
            lanes: trained("width", lanes),
            speed: trained("speed", megatransfers),
            uplink: self.uplink().filter(|_| !bridges.is_empty()),
            local_cpus: cpu_list(&read(self.0.join("local_cpulist"))).collect(),
            iommu: Some(read(self.0.join("iommu_group/type"))).filter(|it| !it.is_empty()),
            acs_bridges: acs.map(|bridges| bridges.into_iter().flatten().collect()),
        }
    }
}

/// Virtual functions read 0 or 255.
fn lanes(width: &str) -> Option<u32> {
    width.parse().ok().filter(|lanes| (1..=32).contains(lanes))
}

/// Reads `16.0 GT/s PCIe`.
fn megatransfers(speed: &str) -> Option<u32> {
    Some((speed.split_once(" GT/s")?.0.parse::<f64>().ok()? * 1e3) as u32)
}

/// `None` without the extended part of the configuration space, which only root can read.
fn acs_redirects(config: &[u8]) -> Option<bool> {
    const EXTENDED: usize = 0x100;
    const ACS: u16 = 0x000d;
    /// Source validation, and the redirection of requests and of completions.
    const REDIRECTS: u16 = 0b1101;
    let word = |at: usize| Some(u16::from_le_bytes(*config.get(at..)?.first_chunk()?));
    let mut at = EXTENDED;
    // The bound ends a list that loops.
    for _ in 0..config.len() / 4 {
        if word(at)? == ACS {
            return Some(word(at + 6)? & REDIRECTS != 0);
        }
        at = usize::from(word(at + 2)? >> 4);
        if at < EXTENDED {
            return Some(false);
        }
    }
    None
}

/// The path between two devices that have only PCIe between them.
pub fn path_between(a: Option<&Function>, b: Option<&Function>) -> PathKind {
    a.zip(b).map_or(PathKind::Uncharted, |(a, b)| a.path_to(b))
}

/// Reads `0-3,8`.
pub fn cpu_list(list: &str) -> impl Iterator<Item = usize> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse::<usize>().ok()?.min(CpuSet::count() - 1))
    };
    list.split(',').filter_map(range).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_spelt_as_in_sysfs() {
        assert_eq!(normalize("00000000:C1:00.0").as_deref(), Some("0000:c1:00.0"));
        assert_eq!(["NA", "pci0000:18", "0000:../x:"].map(normalize), [None, None, None]);
    }

    #[test]
    fn cpu_lists_hold_ranges_and_single_cpus() {
        assert_eq!(cpu_list("0-2,8,x").collect::<Vec<_>>(), [0, 1, 2, 8]);
    }
}
