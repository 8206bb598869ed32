//! Transports, and parts that run below their peers.

use crate::checks::{assert_names, assert_only, assert_says, clean, planned, transports};
use crate::cluster::Cluster;
use crate::machine::A2;

const H100: &str = "model=h100-nvlink; devices=2; nics=2";

#[test]
#[ignore = "needs root and the lab"]
fn each_link_shows_its_transport_and_a_fall_back_is_a_finding() {
    let cluster = Cluster::up(4, H100);
    let report = clean(cluster.run("ring-test"));
    assert_eq!(transports(&report), "IB/GDRDMA: 16, P2P: 8");
    for link in planned(&report).filter(|link| link["class"] == "network") {
        assert_eq!(link["to"]["transport"], format!("IB/GDRDMA mlx5_{}", link["to"]["device"]));
    }
    let report = clean(cluster.run("ring-test -x NCCL_IB_DISABLE=1"));
    assert_eq!(transports(&report), "P2P: 8, Socket: 16");

    cluster.alter("node02", "net=ib");
    let report = cluster.run("ring-test").passes();
    assert_only(&report, "node02", "gpudirect-rdma-off");

    cluster.alter("node02", "net=socket; rate.network=1");
    assert_only(&cluster.run("ring-test").fails(), "node02", "rdma-unusable-tcp-fallback");

    cluster.alter("node02", "");
    cluster.lab.on("node02", "echo 'export NCCL_IB_DISABLE=1' >.bashrc");
    let report = cluster.run("ring-test").fails();
    assert_only(&report, "node02", "rdma-unusable-tcp-fallback");
    assert_says(report.finding(), &["NCCL_IB_DISABLE=1"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_slow_port_or_narrow_slot_is_one_finding() {
    let mut cluster = Cluster::up(4, H100);
    for host in [H100, "model=pcie-only; devices=2; nics=2", "model=a2; devices=2"] {
        cluster.equip(host);
        for (lines, phrase) in
            [("slow_nic=1:100", "negotiated 100 Gbit/s"), ("narrow_pcie=1:8", "8 lanes")]
        {
            cluster.alter("node02", lines);
            let report = cluster.run("ring-test").fails();
            assert_names(&report, 3, "degraded-link-slow-node");
            assert_says(report.finding(), &[phrase]);
            assert_eq!(report["drain_hosts"], serde_json::json!(["node02"]));
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_port_that_is_down() {
    let mut cluster = Cluster::up(3, H100);
    for (host, rank, code) in
        [("model=h100-nvlink; devices=4; nics=4", 5, "unreachable"), (A2, 5, "npu-network-down")]
    {
        cluster.equip(host);
        cluster.alter("node02", "nic_down=1");
        assert_names(&cluster.run("init-check").fails(), rank, code);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_gpu_that_lost_its_nvlink() {
    let cluster = Cluster::up(2, "model=h100-nvlink; devices=4; nics=4");
    cluster.alter("node02", "nvlink_down=1");
    assert_names(&cluster.run("ring-test").fails(), 5, "degraded-link-slow-node");
}
