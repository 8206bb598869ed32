//! The room in memory and in /dev/shm.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use super::{failed, system};
use crate::files::{self, entries, field, file_name};
use crate::protocol::audit::{Memory, Reading, Shm, Unknown};

const SHM: &str = "/dev/shm";

pub fn shm() -> Reading<Shm> {
    let space = match statvfs(SHM) {
        Err(Errno::ENOENT) => {
            return Ok(Shm { size: 0, free: 0, is_writable: false, nccl_bytes: 0 });
        }
        space => space.map_err(failed(SHM))?,
    };
    // A tmpfs with no limit has no blocks to count.
    let bytes = |blocks: u64| match space.blocks() {
        0 => u64::MAX,
        _ => blocks.saturating_mul(space.fragment_size()),
    };
    let segments = entries(SHM).into_iter().filter(|file| file_name(file).starts_with("nccl-"));
    Ok(Shm {
        size: bytes(space.blocks()),
        free: bytes(space.blocks_available()),
        is_writable: access(SHM, AccessFlags::W_OK).is_ok(),
        nccl_bytes: segments
            .filter_map(|it| Some(it.symlink_metadata().ok()?.blocks() * 512))
            .sum(),
    })
}

fn number(text: &str, name: &str) -> Option<u64> {
    field(text, name)?.split(' ').next()?.parse().ok()
}

pub fn read() -> Reading<Memory> {
    let meminfo = files::read("/proc/meminfo");
    let bytes = |name| {
        let missing = || Unknown::Failed(format!("/proc/meminfo has no {name}"));
        number(&meminfo, name).map(|kibibytes| kibibytes.saturating_mul(1024)).ok_or_else(missing)
    };
    let total = bytes("MemTotal:")?;
    let groups = system::cgroups("memory");
    let limited = groups.iter().filter_map(|it| room(it)).filter(|&(limit, _)| limit < total);
    Ok(Memory {
        total,
        available: bytes("MemAvailable:")?,
        cgroup: limited.min_by_key(|&(_, room)| room),
        oom_kills: number(&files::read("/proc/vmstat"), "oom_kill ").unwrap_or(0),
    })
}

/// A cgroup's limit, and what is left of it once the kernel has dropped its cached files.
fn room(group: &Path) -> Option<(u64, u64)> {
    let either = |files: [&str; 2]| -> Option<u64> {
        files.iter().find_map(|file| files::read(group.join(file)).parse().ok())
    };
    let limit = either(["memory.max", "memory.limit_in_bytes"])?;
    let used = either(["memory.current", "memory.usage_in_bytes"])?;
    let statistics = files::read(group.join("memory.stat"));
    let cached = ["active_file ", "inactive_file "].iter().filter_map(|name| {
        number(&statistics, &format!("total_{name}")).or_else(|| number(&statistics, name))
    });
    Some((limit, limit.saturating_sub(cached.fold(used, u64::saturating_sub))))
}
