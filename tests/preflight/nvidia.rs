//! The driver and the GPUs, through the double of NVML and a kernel log.

use serde_json::json;

use crate::checks::assert_says;
use crate::fleet::{Fleet, H100, status};

#[test]
#[ignore = "needs root and the lab"]
fn each_fault_of_a_gpu_or_its_driver_is_one_finding() {
    let fleet = Fleet::of(3, H100);
    let report = fleet.is_clean("--strict");
    let statuses = report.column("checks", "status");
    assert!(
        statuses.iter().all(|it| ["passed", "not-applicable"].contains(it)),
        "{}",
        report["checks"]
    );
    for (lines, verdict, phrase) in [
        ("ecc=1:2", "gpu-hardware-fault device node02", "GPU 1 has had uncorrectable"),
        ("remap=0:failed", "gpu-hardware-fault device node02", "could not remap"),
        ("remap=0:pending", "gpu-hardware-fault device node02", "only a reset"),
        ("nvlink_down=1", "nvlink-fault device node02", "0 active NVLinks"),
        ("init_error=802", "fabric-manager-broken host node02", "systemctl enable"),
        ("fabric=2; nvlink_down=0,1", "fabric-manager-broken host node02", "IN_PROGRESS"),
        ("init_error=803", "driver-too-old host node02", "Reboot node02"),
        ("init_error=100", "no-device host node02", "no usable device"),
        ("cuda_driver=12040", "driver-too-old host node02", "nvidia-nccl-cu12"),
        ("driver=575.57.08", "host-drift host node02 (warning)", "NVIDIA driver is 575.57.08"),
        ("missing=1", "no-device host node02", "0000:1c:00.0"),
        ("version=2.27.7", "library-version-mismatch host node02", "2.27.7"),
        ("busy=1:1", "stale-process-holds-device host node02 (warning)", "GPU 1: "),
    ] {
        fleet.alter("node02", lines);
        fleet.finds("", verdict, &[phrase]);
    }
    fleet.alter("node02", "fault=device=1 call=nvmlDeviceGetMemoryInfo action=fail:15");
    fleet.finds("", "gpu-hardware-fault device node02", &["GPU 1 has fallen off", "GPU_IS_LOST"]);
    fleet.alter("node02", "");
    fleet.finds("--ranks-per-host 3", "duplicate-device host node01 node02 node03", &["at most 2"]);
    fleet.alter("node02", "memory=512");
    fleet.finds("--devices 1", "device-out-of-memory device node02 (warning)", &["512 MiB"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn the_kernel_log_and_fabric_managers_version() {
    let fleet = Fleet::of(2, H100);
    let log = |stamp: &str, line: &str| {
        fleet.lab.root("node02", &format!("echo \"[{stamp}] {line}\" >>/run/kernel.log"));
    };
    let now = "$(cut -d' ' -f1 /proc/uptime)";
    log(now, "NVRM: Xid (PCI:0000:1b:00): 13, pid=77, name=python, Graphics Exception");
    log(now, "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error");
    fleet.is_clean("");
    log("-90000.5", "NVRM: Xid (PCI:0000:1c:00): 48, pid=77, An uncorrectable double bit error");
    fleet.finds("", "gpu-hardware-fault device node02 (warning)", &["GPU 1 logged Xid 48"]);

    fleet.alter("node02", "ecc=1:1");
    log(now, "NVRM: Xid (PCI:0000:1c:00): 48, pid=77, An uncorrectable double bit error");
    let report = fleet.finds("", "gpu-hardware-fault device node02", &["ECC", "dmesg: "]);
    assert_eq!(report["drain_hosts"], json!(["node02"]));
    assert!(report.finding()["blame"]["serial"].is_string());

    fleet.alter("node02", "");
    log(now, "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up");
    fleet.finds("", "nvlink-fault host node02", &["SXid 20034"]);

    fleet.alter("node02", "init_error=802");
    let tool = "/usr/local/bin/nv-fabricmanager";
    let script = "#!/bin/sh\\necho Fabric Manager version is : 570.1.2\\n";
    fleet.lab.root("node02", &format!("printf '{script}' >{tool}; chmod 755 {tool}"));
    fleet.finds("", "fabric-manager-broken host node02", &["Install Fabric Manager 580.65.06"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_hung_tool_or_driver_costs_only_its_own_checks() {
    let fleet = Fleet::of(3, H100);
    fleet.lab.root("node01", "printf '#!/bin/sh\\nexec sleep 777\\n' >/usr/local/bin/dmesg");
    fleet.alter("node02", "fault=call=nvmlDeviceGetTotalEccErrors action=hang");
    let report = fleet.table("--timeout 5s --format json").exits(2).report();
    let expected = ["not-tested host node01 (warning)", "not-tested host node02 (warning)"];
    assert_eq!(report.verdicts(), expected, "{report}");
    assert_eq!(report["verdict"], "incomplete");
    assert_says(report.finding_on("node01"), &["could not check xid: dmesg did not answer"]);
    assert_says(report.finding_on("node02"), &["gpu-health", "NVML gave no answer"]);
    assert_eq!(report["good_hosts"], json!(["node03"]));
    assert_eq!([status(&report, "xid"), status(&report, "shm")], ["not-run", "passed"]);
    assert_eq!(fleet.lab.root("node01", "ps -eo args | grep -c '^sleep 777' || true"), "0");
}
