//! RDMA ports and the PCIe tree, from files that stand for sysfs.

use serde_json::json;

use crate::checks::assert_says;
use crate::fleet::{Fleet, H100, status, with_code};

const ROCE: &str = "model=h100-nvlink; devices=2; nics=2; link_layer=Ethernet";
const PORT: &str = "/sys/class/infiniband/mlx5_1/ports/1";
const FALLS_BACK: &str = "rdma-unusable-tcp-fallback host node02";

#[test]
#[ignore = "needs root and the lab"]
fn ports_that_are_down_slow_or_missing() {
    let fleet = Fleet::of(3, H100);
    let uneven = "uneven-rdma-devices host node02";
    fleet.alter("node02", "nic_down=1");
    let report = fleet.finds("", uneven, &["mlx5_1 is down", "DOWN Polling"]);
    assert_eq!(report["drain_hosts"], json!(["node02"]));
    fleet.is_clean("-x NCCL_IB_HCA==mlx5_0");
    // With no peer to compare, it may never have been cabled.
    fleet.is_clean("-H node02");
    fleet.lab.root("node02", &format!("echo '2: INIT' >{PORT}/state"));
    assert_eq!(fleet.finds("", uneven, &["subnet manager"])["drain_hosts"], json!([]));
    fleet.alter("node02", "nics=0");
    fleet.finds("", uneven, &["0 active RDMA ports"]);
    fleet.alter("node02", "slow_nic=1:100");
    fleet.finds("", "degraded-link-slow-node host node02", &["100 Gbit/s", "400"]);
    fleet.alter("node02", "");
    fleet.lab.root("node02", "echo 28.1.1 >/sys/class/infiniband/mlx5_0/fw_ver");
    fleet.finds("", "host-drift host node02 (warning)", &["RDMA firmware"]);
    fleet.alter("node02", "");
    let damage = format!("mkdir -p {PORT}/counters; echo 65535 >{PORT}/counters/symbol_error");
    fleet.lab.root("node02", &damage);
    fleet.finds("", "link-flap host node02 (warning)", &["mlx5_1", "symbol_error: 65535"]);
    fleet.lab.nodes.iter().for_each(|host| fleet.alter(host, "nic_down=0,1"));
    assert_eq!(status(&fleet.is_clean(""), "rdma-ports"), "not-applicable");
}

#[test]
#[ignore = "needs root and the lab"]
fn whatever_keeps_a_rank_from_rdma() {
    let mut fleet = Fleet::of(2, H100);
    fleet.lab.root("node02", "rm /dev/infiniband/uverbs1");
    fleet.finds("", FALLS_BACK, &["/dev/infiniband/uverbs1"]);
    fleet.is_clean("-x NCCL_IB_DISABLE=1");
    fleet.alter("node02", "");
    fleet.export("node02", "NO_PROVIDER=1");
    fleet.finds("", FALLS_BACK, &["no provider"]);
    fleet.lab.nodes.iter().for_each(|host| fleet.export(host, "NCCL_IB_DISABLE=1"));
    fleet.finds("", "rdma-unusable-tcp-fallback host node01 node02", &["Unset NCCL_IB_DISABLE"]);
    fleet.lab.nodes.iter().for_each(|host| fleet.export(host, ""));

    fleet.lab.root("node02", "rm -r /sys/module/nvidia_peermem");
    fleet.finds("", "gpudirect-rdma-off host node02 (warning)", &["modprobe nvidia-peermem"]);
    let open = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06";
    fleet.lab.root("node02", &format!("echo '{open}' >/proc/driver/nvidia/version"));
    fleet.is_clean("");

    fleet.flags = fleet.flags.replace("--ssh-user root", "");
    for host in &fleet.lab.nodes {
        fleet.lab.root(host, "chmod 666 /dev/infiniband/*; rm -rf /tmp/state");
        fleet.lab.tool(&format!("limit {host} --memlock=65536"));
    }
    fleet.finds("", "memlock-limit host node01 node02", &["64 KiB", "mlx5_0 is active"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn the_list_of_adapters() {
    let fleet = Fleet::of(2, H100);
    let wrong = "wrong-hca-selected host node01 node02";
    fleet.finds("-x NCCL_IB_HCA=mlx4", wrong, &["selects none", "NCCL_IB_HCA==mlx5_0,mlx5_1"]);
    let warned = format!("{wrong} (warning)");
    fleet.finds("-x NCCL_IB_HCA=mlx5_0,mlx5_7", &warned, &["names mlx5_7"]);
    for host in &fleet.lab.nodes {
        fleet.lab.root(host, "cd /sys/class/infiniband; mv mlx5_0 mlx5_10");
    }
    fleet.finds("-x NCCL_IB_HCA=mlx5_1", &warned, &["also selects mlx5_10", "NCCL_IB_HCA==mlx5_1"]);
    fleet.is_clean("-x NCCL_IB_HCA=mlx5");
}

#[test]
#[ignore = "needs root and the lab"]
fn roce_needs_a_routable_gid_and_one_mtu() {
    let fleet = Fleet::of(3, ROCE);
    fleet.is_clean("");
    fleet.is_clean("-x NCCL_IB_GID_INDEX=3");
    let all = "roce-gid-wrong host node01 node02 node03";
    fleet.finds("-x NCCL_IB_GID_INDEX=1", all, &["fe80::", "NCCL_IB_GID_INDEX=3"]);
    fleet.finds("-x NCCL_IB_GID_INDEX=2", all, &["RoCE v1"]);
    let shift = format!("cd {PORT}; for d in gids gid_attrs/*; do mv $d/3 $d/5; done");
    fleet.lab.root("node02", &shift);
    fleet.finds("-x NCCL_IB_GID_INDEX=3", "roce-gid-wrong host node02", &["GID 3 is empty"]);
    fleet.is_clean("");
    fleet.alter("node02", "version=2.18.3");
    fleet.alter("node03", "version=2.18.3");
    let old = "roce-gid-wrong host node02 node03";
    fleet.finds("-H node02,node03", old, &["Set NCCL_IB_GID_INDEX=3"]);
    fleet.alter("node02", "");
    fleet.alter("node03", "");

    let lossy = format!("mkdir {PORT}/hw_counters; echo 99999 >{PORT}/hw_counters/packet_seq_err");
    fleet.lab.root("node03", &lossy);
    assert_says(with_code(&fleet.is_clean(""), "roce-lossy-fabric"), &["packet_seq_err: 99999"]);

    fleet.lab.root("node01", "ip link set data0 mtu 1500");
    fleet.finds("", "mtu-mismatch host node01", &["1500, not 9000"]);
    fleet.lab.root("node02", &format!("echo InfiniBand >{PORT}/link_layer"));
    fleet.finds(
        "-H node02,node03",
        "wrong-hca-selected host node02 (warning)",
        &["both InfiniBand"],
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn pcie_width_speed_acs_and_iommu() {
    let fleet = Fleet::of(3, H100);
    let (gpu, nic) = ("/sys/bus/pci/devices/0000:1b:00.0", "/sys/class/infiniband/mlx5_0/device");
    fleet.alter("node02", "narrow_pcie=1:8");
    let report = fleet.finds("", "degraded-link-slow-node device node02", &["GPU 1", "8 lanes"]);
    assert_eq!(report.finding()["blame"]["pci_address"], "0000:1c:00.0");
    fleet.finds("-H node02", "degraded-link-slow-node device node02 (warning)", &["can do 16"]);
    fleet.is_clean("--devices 0");

    fleet.alter("node02", "");
    let slow = |device| format!("echo '2.5 GT/s PCIe' >{device}/current_link_speed");
    // An idle GPU does that by itself.
    fleet.lab.root("node02", &slow(gpu));
    fleet.is_clean("");
    fleet.lab.root("node02", &slow(nic));
    fleet.finds("", "degraded-link-slow-node host node02", &["mlx5_0", "2.5 GT/s"]);

    fleet.alter("node02", "");
    // AER at 0x100 leads to ACS at 0x140, with SrcValid, ReqRedir and CmpltRedir set.
    let acs = format!(
        r"cd -P {gpu}/..; put() {{ printf $2 | dd of=config bs=1 seek=$1 conv=notrunc 2>/dev/null; }}
        put 256 '\001\000\001\024'; put 320 '\015\000\001\000\137\000\035\000'"
    );
    fleet.lab.root("node02", &acs);
    let blocked = "acs-iommu-blocks-p2p host node02 (warning)";
    fleet.finds("", blocked, &["0000:1a:00.0", "setpci"]);
    // What any user but root reads.
    fleet.lab.root("node02", &format!("cd -P {gpu}/..; truncate -s 64 config"));
    assert_eq!(status(&fleet.is_clean(""), "acs"), "not-run");

    fleet
        .lab
        .root("node02", &format!("mkdir {gpu}/iommu_group; echo DMA-FQ >{gpu}/iommu_group/type"));
    if cfg!(target_arch = "x86_64") {
        fleet.finds("", blocked, &["iommu=pt"]);
    }
    fleet.lab.root("node02", "echo 'flags : fpu hypervisor' >/run/cpuinfo");
    fleet.is_clean("");
    let flatten = "for n in 0 1; do mkdir /run/sys/devices/0000:f$n:00.0
        mv /sys/class/infiniband/mlx5_$n/device/infiniband_verbs /run/sys/devices/0000:f$n:00.0
        ln -sfn /run/sys/devices/0000:f$n:00.0 /sys/class/infiniband/mlx5_$n/device; done";
    fleet.lab.root("node02", flatten);
    fleet.finds("", "vm-topology-hidden host node02 (warning)", &["NCCL_TOPO_FILE"]);
    fleet.is_clean("-x NCCL_TOPO_FILE=/etc/hosts");
}
