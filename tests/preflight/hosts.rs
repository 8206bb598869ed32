//! Limits, names and clocks.

use serde_json::json;

use crate::checks::assert_says;
use crate::fleet::{Fleet, H100, check, snapshot, status, with_code};

#[test]
#[ignore = "needs root and the lab"]
fn a_healthy_cluster_passes_and_a_dead_host_does_not_stop_the_rest() {
    let fleet = Fleet::plain(4);
    // These cannot matter to tcp.
    fleet.lab.tool("fault small-shm node02");
    fleet.lab.tool("limit node02 --memlock=65536");
    let report = fleet.is_clean("--strict");
    assert_eq!(report.list("findings").len(), 0, "{report}");
    assert_eq!(report["good_hosts"].as_array().unwrap().len(), 4);
    snapshot("healthy", &fleet.table(""));
    fleet.lab.assert_nothing_left();

    fleet.lab.tool("fault sshd-down node03");
    let report = fleet.finds("", "ssh-launch-failure host node03", &[]);
    assert_eq!(report["good_hosts"], json!(["node01", "node02", "node04"]));
    assert_eq!(check(&report, "memory")["outcomes"][0]["hosts"], json!(["node03"]));
    assert_eq!(status(&report, "memory"), "not-run");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_named_backend_is_checked_without_its_library_or_devices() {
    let fleet = Fleet::plain(3);
    fleet.lab.tool("fault small-shm node02");
    fleet.lab.tool("limit node03 --memlock=65536");
    let report = fleet.run("--backend nccl --lib /nowhere");
    let expected = [
        "library-not-found host node01 node02 node03",
        "memlock-limit host node03 (warning)",
        "shm-too-small host node02",
    ];
    assert_eq!(report.verdicts(), expected, "{report}");
    assert_says(with_code(&report, "shm-too-small"), &["64 MiB", "--shm-size"]);
    for name in ["devices", "busy-devices", "gpu-health"] {
        assert_eq!(status(&report, name), "not-run", "{name}");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn limits_are_those_of_a_rank() {
    let fleet = Fleet::plain(3);
    fleet.lab.tool("limit node01 --nofile=1024:8192");
    fleet.is_clean("");
    fleet.lab.tool("limit node01 --nofile=1024:1024");
    fleet.finds("", "open-files-limit host node01 (warning)", &["1024", "LimitNOFILE"]);

    let others = "-H node02,node03";
    let cgroup = "mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu memory";
    let each = |files: &str| format!("{cgroup}; for d in . cpu memory; do (cd $d; {files}); done");
    let nearly_full = "echo 1073741824 >memory.max; echo 1063741824 >memory.current";
    fleet.lab.root("node02", &each(nearly_full));
    fleet.finds(others, "host-oom-kill host node02 (warning)", &["cgroup", "of 1 GiB"]);
    fleet.lab.root(
        "node02",
        &each(&format!("{nearly_full}; echo inactive_file 900000000 >memory.stat")),
    );
    fleet.is_clean(others);
    fleet.lab.root("node02", &each("echo 50000 100000 >cpu.max"));
    fleet.finds(others, "cpu-binding host node02 (warning)", &["0.5 CPUs"]);
    fleet.lab.root("node02", &each("echo max 100000 >cpu.max"));

    let starve = "sed 's/^MemAvailable:.*/MemAvailable: 90000 kB/' /proc/meminfo >/run/meminfo";
    fleet.lab.root("node02", &format!("{starve}; mount --bind /run/meminfo /proc/meminfo"));
    fleet.finds(others, "host-oom-kill host node02 (warning)", &["87.9 MiB available"]);
    fleet.lab.root("node02", "umount /proc/meminfo");

    fleet.lab.root("node03", "taskset -cp 0 $(cat /run/sshd.pid)");
    fleet.finds(others, "cpu-binding host node03 (warning)", &["bound to 1 of", "--bind-to none"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn shm_that_is_full_and_a_numa_node_without_memory() {
    let fleet = Fleet::of(2, H100);
    let fill = "mount -o remount,size=1g /dev/shm; fallocate -l 800m /dev/shm/nccl-abc";
    fleet.lab.root("node02", fill);
    fleet.finds("", "shm-too-small host node02", &["800 MiB in /dev/shm/nccl-*", "rm /dev/shm"]);
    fleet.lab.root("node02", "rm /dev/shm/nccl-abc");

    let nodes = "/sys/devices/system/node";
    let script =
        format!("mount -t tmpfs tmpfs {nodes}; cd {nodes}; echo 0-1 >has_cpu; echo 0 >has_memory");
    fleet.lab.root("node01", &script);
    fleet.finds("", "cumem-host-numa host node01 (warning)", &["NCCL_CUMEM_HOST_ENABLE=0"]);
    fleet.is_clean("-x NCCL_CUMEM_HOST_ENABLE=0");
}

#[test]
#[ignore = "needs root and the lab"]
fn hosts_that_cannot_be_told_apart() {
    let fleet = Fleet::of(3, H100);
    let twice = "-H node01,node02,198.18.0.1";
    let report = fleet.finds(twice, "host-identity-confusion host 198.18.0.1", &["same machine"]);
    assert_eq!(status(&report, "identity"), "failed");
    let all = "host-identity-confusion host node01 node02 node03";
    fleet.finds("-x NCCL_HOSTID=one", all, &["Unset NCCL_HOSTID"]);

    fleet.alter("node03", "name=node01");
    let report = fleet.run("");
    assert_eq!(report.verdicts(), ["duplicate-device host node01", "duplicate-device host node03"]);

    fleet.lab.root("node02", "hostname node01");
    let named = "-H node01,node02 --backend tcp -x GLOO_SOCKET_IFNAME=eth0";
    fleet.finds(named, "host-identity-confusion host node02 (warning)", &["set-hostname node02"]);
    fleet.lab.root("node02", "hostname node01.example");
    fleet.lab.root("node01", "hostname node01.example");
    fleet.finds(named, "host-identity-confusion host node02 (warning)", &[]);
}

const LATE_CLOCK: &str = r#"#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec -= 90;
    return result;
}"#;

#[test]
#[ignore = "needs root and the lab"]
fn a_clock_or_a_kernel_unlike_the_others() {
    let fleet = Fleet::plain(4);
    fleet.compile("late.so", LATE_CLOCK);
    fleet.export("node01", "LD_PRELOAD=/shared/late.so");
    for hosts in ["", "-H node01,node02"] {
        fleet.finds(hosts, "clock-skew host node01 (warning)", &["s behind the others"]);
    }
    fleet.export("node01", "");

    let file = "/proc/sys/kernel/osrelease";
    fleet
        .lab
        .root("node03", &format!("echo 4.1.0 >/run/release; mount --bind /run/release {file}"));
    let words = "node03 differs from the other 3: the kernel is 4.1.0";
    let report = fleet.finds("", "host-drift host node03 (warning)", &[words]);
    let kernel = report.list("drift").iter().find(|it| it["what"] == "the kernel").unwrap();
    assert_eq!(kernel["values"][1], json!({"value": "4.1.0", "hosts": ["node03"]}));
    fleet.finds("-H node02,node03", "host-drift unknown (warning)", &["disagree on the kernel"]);
}
