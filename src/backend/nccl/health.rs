//! What the driver, NVML and the kernel log say about the GPUs. No context is made on any.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use super::conf;
use super::nvml::Nvml;
use crate::backend::ffi::Loaded;
use crate::backend::host::pci::{self, Function};
use crate::backend::host::tool;
use crate::files::read;
use crate::protocol::Vendor;
use crate::protocol::audit::{self, Nvidia, Reading, Unknown, Xid};
use crate::text::excerpt;

/// Where NCCL looks.
const PEER_MEMORY: [&str; 3] = [
    "/sys/module/nvidia_peermem/version",
    "/sys/kernel/mm/memory_peers/nv_mem/version",
    "/sys/kernel/mm/memory_peers/nv_mem_nc/version",
];
const USUAL_TOPOLOGY: &str = "/var/run/nvidia-topologyd/virtualTopology.xml";
/// The library's strings come before its hundreds of megabytes of GPU code.
const LIBRARY_HEAD: u64 = 16 << 20;
const MOST_XIDS: usize = 64;

fn has_nvswitch() -> bool {
    !Function::all("0x10de", "0x0680").is_empty()
}

pub fn kernel_side() -> Nvidia {
    let named = Some(conf::setting("NCCL_TOPO_FILE")).filter(|file| !file.is_empty());
    let file = named.or_else(|| Path::new(USUAL_TOPOLOGY).exists().then(|| USUAL_TOPOLOGY.into()));
    Nvidia {
        module: read("/proc/driver/nvidia/version").lines().next().unwrap_or_default().to_owned(),
        has_peer_memory: PEER_MEMORY.iter().any(|file| Path::new(file).exists()),
        has_nvswitch: has_nvswitch(),
        topology_file: file.map(|file| (file.clone(), File::open(file).is_ok())),
    }
}

/// No call gives this, but the library holds the line that it logs: `NCCL version 2.28.9+cuda13.0`.
pub fn built_for(library: Option<&str>) -> Reading<(u32, u32)> {
    let library = library.ok_or(Unknown::Blocked("the library did not load".to_owned()))?;
    let mut bytes = Vec::new();
    (File::open(library).and_then(|file| file.take(LIBRARY_HEAD).read_to_end(&mut bytes)))
        .map_err(|error| Unknown::Failed(format!("cannot read {library}: {error}")))?;
    let version = |at: usize| {
        let text = String::from_utf8_lossy(bytes.get(at..at + 8)?);
        let (major, minor) = text.split(|c: char| !c.is_ascii_digit()).next_tuple()?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    };
    let found = memchr::memmem::find_iter(&bytes, "+cuda").find_map(|at| version(at + 5));
    found.ok_or(Unknown::OutOfReach("the library does not name its CUDA version".to_owned()))
}

pub fn ask_nvml() -> Result<audit::Nvml, String> {
    let driver = Loaded::open("libcuda.so.1").map(|it| it.file_of("cuInit")).unwrap_or_default();
    let nvml = Nvml::start(&driver)?;
    // The bus also has the GPUs that the driver has lost, and NVML those that sysfs hides.
    let on_bus = Function::accelerators(Vendor::Nvidia).iter().map(Function::address).collect_vec();
    let gpus = nvml.gpus(&on_bus);
    Ok(audit::Nvml { driver: nvml.driver_version(), cuda: nvml.cuda_version(), gpus })
}

pub fn fabric_manager(patience: Duration) -> Reading<String> {
    if !has_nvswitch() {
        return Err(Unknown::OutOfReach("there is no NVSwitch".to_owned()));
    }
    let mut command = Command::new("nv-fabricmanager");
    command.arg("--version");
    let printed = tool::output(command, patience).map_err(Unknown::OutOfReach)?;
    let version = printed.split_whitespace().find(|word| word.starts_with(char::is_numeric));
    version.map(|it| excerpt(it, 20)).ok_or(Unknown::OutOfReach("it names no version".to_owned()))
}

/// The newest of each kind on each device.
pub fn xids(patience: Duration) -> Reading<Vec<Xid>> {
    let out_of_reach = |why: &str| Unknown::OutOfReach(why.to_owned());
    if !tool::is_installed("dmesg") {
        return Err(out_of_reach("dmesg is not installed"));
    }
    let log = tool::output(Command::new("dmesg"), patience).map_err(Unknown::Failed)?;
    if log.is_empty() {
        return Err(out_of_reach("dmesg shows this user no kernel log"));
    }
    let uptime = read("/proc/uptime").split(' ').next().and_then(|it| it.parse().ok());
    let xids = log.lines().rev().filter_map(|line| xid(line, uptime));
    Ok(xids.unique_by(|it| (it.number, it.address.clone())).take(MOST_XIDS).collect())
}

/// Reads `[ 812.5] NVRM: Xid (PCI:0000:1b:00): 79, ...`, and an NVSwitch's `SXid`.
fn xid(line: &str, uptime: Option<f64>) -> Option<Xid> {
    let (before, rest) = line.split_once("Xid (")?;
    let (device, rest) = rest.split_once("): ")?;
    let address = device.trim_start_matches("PCI:").split([' ', '.']).next()?;
    let stamp = before.strip_prefix('[').and_then(|it| it.split_once(']'));
    let logged = stamp.and_then(|(seconds, _)| seconds.trim().parse::<f64>().ok());
    Some(Xid {
        number: rest.split(',').next()?.trim().parse().ok()?,
        is_switch: before.ends_with('S'),
        address: pci::normalize(address)?,
        age: uptime.zip(logged).and_then(|(now, at)| Duration::try_from_secs_f64(now - at).ok()),
        line: excerpt(line.trim(), 200),
    })
}
