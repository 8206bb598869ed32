//! Who this host is, and the limits that this process runs under.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use super::failed;
use crate::backend::host::{pci::cpu_list, tool};
use crate::files::{self, field};
use crate::protocol::audit::{Reading, System};

const CAP_IPC_LOCK: u64 = 1 << 14;

pub fn read() -> Reading<System> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(failed("no /proc"))?;
    let limit = |resource| getrlimit(resource).map_err(failed("getrlimit"));
    let capabilities = field(&status, "CapEff:").and_then(|it| u64::from_str_radix(it, 16).ok());
    // Inside a user namespace the capability does not lift the limit.
    let may_lock = capabilities.is_some_and(|all| all & CAP_IPC_LOCK != 0)
        && files::read("/proc/self/uid_map").ends_with(&u32::MAX.to_string());
    let listed = |file: &str| -> BTreeSet<usize> {
        cpu_list(&files::read(format!("/sys/devices/system/{file}"))).collect()
    };
    let (online, with_memory) = (listed("cpu/online"), listed("node/has_memory"));
    let allowed = cpu_list(field(&status, "Cpus_allowed_list:").unwrap_or_default());
    let release = files::read("/etc/os-release");
    Ok(System {
        hostname: files::read("/proc/sys/kernel/hostname"),
        boot_id: files::read("/proc/sys/kernel/random/boot_id"),
        kernel: files::read("/proc/sys/kernel/osrelease"),
        distribution: field(&release, "PRETTY_NAME=").unwrap_or_default().replace('"', ""),
        architecture: std::env::consts::ARCH.to_owned(),
        in_container: ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists())
            || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        in_vm: field(&files::read("/proc/cpuinfo"), "flags")
            .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor")),
        has_mpi: tool::is_installed("ompi_info"),
        memlock: Some(limit(Resource::RLIMIT_MEMLOCK)?.0)
            .filter(|&bytes| bytes != RLIM_INFINITY && !may_lock),
        open_files: limit(Resource::RLIMIT_NOFILE)?.1,
        cpus_allowed: allowed.filter(|cpu| online.is_empty() || online.contains(cpu)).collect(),
        cpus_online: online.len(),
        cpu_quota: cgroups("cpu").iter().filter_map(|it| cpu_quota(it)).min_by(f64::total_cmp),
        memoryless_nodes: listed("node/has_cpu").difference(&with_memory).copied().collect(),
    })
}

/// The folders of this process's cgroup and of those above it, in either version of cgroups.
pub fn cgroups(controller: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for line in files::read("/proc/self/cgroup").lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(path)) = (parts.next(), parts.next()) else { continue };
        if controllers.is_empty() || controllers.split(',').any(|it| it == controller) {
            let root = Path::new("/sys/fs/cgroup").join(controllers);
            let path = Path::new(path.trim_start_matches('/'));
            folders.extend(path.ancestors().map(|group| root.join(group)));
        }
    }
    folders
}

fn cpu_quota(group: &Path) -> Option<f64> {
    let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
    let text = files.map(|file| files::read(group.join(file))).join(" ");
    // No quota is `max` in one version and -1 in the other.
    let mut numbers = text.split_whitespace().map(|word| word.parse::<u32>().ok());
    let (quota, period) = (numbers.next()??, numbers.next()??);
    (period > 0).then(|| f64::from(quota) / f64::from(period))
}
