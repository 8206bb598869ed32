//! The memory, files and CPUs that a rank may use.

use itertools::Itertools;

use super::{Cluster, Sheet, error, note, size, warning};
use crate::protocol::BackendKind;
use crate::protocol::audit::Unknown;
use crate::report::{Action, Code, Severity};
use crate::text::{count, number_ranges};

const GIB: u64 = 1 << 30;
/// What NVIDIA asks for in a container.
const AMPLE_SHM: u64 = GIB;
/// Docker's default of 64 MiB fails from four GPUs on.
const LEAST_SHM: u64 = 256 << 20;
/// The kernel's default since 5.16.
const DEFAULT_MEMLOCK: u64 = 8 << 20;
const LEAST_OPEN_FILES: u64 = 4096;
const LEAST_MEMORY: u64 = 512 << 20;

pub fn shm(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, shm) in sheet.each(cluster, |state| &state.shm) {
        let enlarge = "Start the container with --shm-size=8g or --ipc=host; on Kubernetes, mount an emptyDir of medium Memory at /dev/shm. Outside a container: mount -o remount,size=50% /dev/shm";
        let (what, fix) = match shm {
            _ if !shm.is_writable => ("is missing or read-only".to_owned(), enlarge),
            _ if shm.size < AMPLE_SHM => (format!("holds only {}", size(shm.size)), enlarge),
            // A container of the advised size has a few small files in it.
            _ if shm.free >= AMPLE_SHM / 2 => continue,
            _ if shm.nccl_bytes > (shm.size - shm.free.min(shm.size)) / 2 => (
                "is nearly full of NCCL's segments".to_owned(),
                "Once no job runs on {host}, remove them: rm /dev/shm/nccl-*",
            ),
            _ => (
                "is nearly full".to_owned(),
                "See what fills it with `du -sh /dev/shm/*` on {host}.",
            ),
        };
        let is_fatal = shm.free < LEAST_SHM || !shm.is_writable;
        let trouble = error(Code::ShmTooSmall, format!("/dev/shm {what}"), fix);
        let room = format!("{} free, where NCCL should have 1 GiB", size(shm.free));
        let left =
            (shm.nccl_bytes > 0).then(|| format!("{} in /dev/shm/nccl-*", size(shm.nccl_bytes)));
        let severity = if is_fatal { Severity::Error } else { Severity::Warning };
        sheet.flag(host, trouble.severity(severity), [room].into_iter().chain(left));
    }
}

pub fn memlock(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, system) in sheet.each(cluster, |state| &state.system) {
        let ports = host.active_ports();
        let is_asked_for = cluster.request.backend.is_some();
        let is_exempt = ports.is_empty() && !is_asked_for;
        if sheet.read(host, &host.state.rdma).is_none()
            || sheet.exempts(host, is_exempt, super::rdma::NO_PORT)
        {
            continue;
        }
        let Some(limit) = system.memlock.filter(|&limit| limit < GIB) else { continue };
        let what =
            format!("a rank may lock only {} of memory, and RDMA needs far more", size(limit));
        let fix = if system.in_container {
            "Start the container with --ulimit memlock=-1, or with the capability IPC_LOCK."
        } else {
            "Add `* - memlock unlimited` to /etc/security/limits.conf, and LimitMEMLOCK=infinity to the units of sshd and slurmd. Then restart those."
        };
        let trouble = cluster.across_hosts(error(Code::MemlockLimit, what, fix));
        let evidence = format!("ulimit -l is {} in a process started as a rank", limit / 1024);
        let (trouble, rdma) = match ports.first() {
            Some(port) => (trouble, format!("{} is active", port.name)),
            None => {
                let was_lowered = limit < DEFAULT_MEMLOCK;
                sheet.exempts(host, true, super::rdma::NO_PORT);
                let severity = if was_lowered { Severity::Warning } else { Severity::Note };
                (trouble.severity(severity), "no RDMA port is active now".to_owned())
            }
        };
        sheet.flag(host, trouble, [evidence, rdma]);
    }
}

pub fn open_files(cluster: &Cluster, sheet: &mut Sheet) {
    // In an all-to-all over TCP, a rank has a few sockets for every other.
    let ranks: usize = cluster.hosts.iter().map(|host| host.ranks()).sum();
    let needed = LEAST_OPEN_FILES.max(4 * ranks as u64);
    for (host, system) in sheet.each(cluster, |state| &state.system) {
        if system.open_files < needed {
            let what = format!("a rank may open only {} files and sockets", system.open_files);
            let more = (2 * needed).max(65536);
            let fix = format!(
                "Add `* - nofile {more}` to /etc/security/limits.conf. A service needs LimitNOFILE={more}, and a container --ulimit nofile={more}."
            );
            let evidence =
                format!("that is the hard limit; {} should have {needed}", count(ranks, "rank"));
            sheet.flag(host, warning(Code::OpenFilesLimit, what, fix), [evidence]);
        }
    }
}

pub fn memory(cluster: &Cluster, sheet: &mut Sheet) {
    let is_short = |free: u64, total: u64| free < LEAST_MEMORY.max(total / 50);
    for (host, memory) in sheet.each(cluster, |state| &state.memory) {
        let killed = (memory.oom_kills > 0)
            .then(|| format!("processes killed for memory since boot: {}", memory.oom_kills));
        let (what, fix, free, total) = match memory.cgroup {
            Some((limit, room)) if room < memory.available && is_short(room, limit) => {
                let fix = "Ask the scheduler or the container for more memory, or end what else runs in it.";
                ("its cgroup is nearly out of memory", fix, room, limit)
            }
            _ if is_short(memory.available, memory.total) => {
                let fix = "See what holds it with `ps -eo rss,pid,user,comm --sort=-rss | head` on {host}.";
                ("it is nearly out of memory", fix, memory.available, memory.total)
            }
            _ => continue,
        };
        let trouble = warning(Code::HostOomKill, what, fix).action(Action::Inspect);
        let left = format!("{} available of {}", size(free), size(total));
        sheet.flag(host, trouble, [left].into_iter().chain(killed));
    }
}

pub fn cpus(cluster: &Cluster, sheet: &mut Sheet) {
    let unbind = "Start the ranks with `mpirun --bind-to none` or `srun --cpu-bind=none`, give the container or job more CPUs, or remove the taskset from the login.";
    for (host, system) in sheet.each(cluster, |state| &state.system) {
        if cluster.audit.is_unbound {
            let why = "triage lifts the launcher's binding; preflight checks it";
            sheet.cannot(host, Unknown::OutOfReach(why.to_owned()));
        }
        // Each rank has a thread that drives the network, beside its own.
        let (allowed, needed) = (&system.cpus_allowed, 2 * host.ranks());
        let list = format!("Cpus_allowed_list is {}", number_ranges(allowed.iter().copied(), 0));
        let wanted = format!("{} should have {needed} CPUs", count(host.ranks(), "rank"));
        let functions = host.state.pci.iter().flatten();
        let far = functions.filter(|it| it.nic.is_none() && !host.leaves_out(&it.address));
        let far = far.filter(|it| !it.local_cpus.is_empty() && it.local_cpus.is_disjoint(allowed));
        let far = far.map(|it| {
            format!(
                "{} is near CPUs {}",
                it.address,
                number_ranges(it.local_cpus.iter().copied(), 0)
            )
        });
        let far = far.collect_vec();
        if allowed.len() < needed.min(system.cpus_online) {
            let what =
                format!("its ranks are bound to {} of {} CPUs", allowed.len(), system.cpus_online);
            sheet.flag(host, warning(Code::CpuBinding, what, unbind), [list, wanted]);
        } else if let Some(quota) =
            system.cpu_quota.filter(|&it| it < needed.min(allowed.len()) as f64)
        {
            let what = format!("its cgroup gets the time of only {quota:.1} CPUs");
            let fix = format!("Raise the CPU limit of the container or job to {needed} or more.");
            let is_harmless = cluster.backend == BackendKind::Tcp && quota >= 1.0;
            let trouble = if is_harmless { note } else { warning };
            sheet.flag(host, trouble(Code::CpuBinding, what, fix), [wanted]);
        } else if !far.is_empty() {
            let what = format!(
                "its ranks are bound to CPUs far from their {}s",
                cluster.backend.device_noun()
            );
            sheet.flag(
                host,
                warning(Code::CpuBinding, what, unbind),
                [list].into_iter().chain(far),
            );
        }
    }
}

pub fn numa(cluster: &Cluster, sheet: &mut Sheet) {
    for (host, system) in sheet.each(cluster, |state| &state.system) {
        let is_on =
            host.variable("NCCL_CUMEM_HOST_ENABLE").map_or(host.has_nccl([2, 24]), |it| it != "0");
        if !sheet.exempts(host, !is_on, "NCCL does not use cuMem for host memory")
            && !system.memoryless_nodes.is_empty()
        {
            let what =
                "a NUMA node has CPUs but no memory, so NCCL's ranks may fail to share memory";
            let fix =
                "Set NCCL_CUMEM_HOST_ENABLE=0. If the node should have memory, check its DIMMs.";
            let nodes =
                format!("nodes without memory: {}", system.memoryless_nodes.iter().join(", "));
            sheet.flag(host, warning(Code::CumemHostNuma, what, fix), [nodes]);
        }
    }
}
