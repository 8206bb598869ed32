//! Why init stalls when all ranks are present.

use serde_json::json;

use crate::checks::{assert_only, assert_says, clean};
use crate::cluster::Cluster;

const H100: &str = "model=h100-nvlink; devices=2";

#[test]
#[ignore = "needs root and the lab"]
fn nccl_chooses_an_interface_that_leads_nowhere() {
    let cluster = Cluster::up(4, H100);
    cluster.lab.tool("fault decoy node03 ib0");
    for line in ["init-check", "init-check --root 4", "ring-test"] {
        let report = cluster.run(&format!("{line} --timeout 2s")).fails();
        assert_only(&report, "node03", "wrong-socket-interface");
        assert_says(report.finding(), &["chose ib0", "--iface eth0"]);
        assert_eq!(
            report["hosts"][2]["bootstrap"],
            json!({"interface": "ib0", "address": "198.19.255.1"})
        );
        assert_eq!(report["good_hosts"], json!(["node01", "node02", "node04"]));
    }
    let report = cluster.run("init-check --timeout 2s -H node01,node03").fails();
    assert_only(&report, "node03", "wrong-socket-interface");
    clean(cluster.run("init-check --iface eth0"));
}

#[test]
#[ignore = "needs root and the lab"]
fn hccl_chooses_an_interface_that_leads_nowhere() {
    let cluster = Cluster::up(4, "model=a2; devices=2");
    cluster.lab.tool("fault decoy node01");
    let report = cluster.run("init-check --timeout 2s").fails();
    assert_only(&report, "node01", "wrong-socket-interface");
    assert_says(report.finding(), &["chose br-decoy", "HCCL_SOCKET_IFNAME"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_firewall() {
    let cluster = Cluster::up(4, H100);
    cluster.lab.tool("fault firewall node02");
    for command in ["init-check", "ring-test"] {
        let report = cluster.run(&format!("{command} --iface data0 --timeout 2s")).fails();
        assert_only(&report, "node02", "firewall-blocks-ephemeral-ports");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_cut_in_the_data_network_only() {
    let cluster = Cluster::up(4, &format!("{H100}; data_interface=data0"));
    cluster.lab.tool("fault link-down node02");
    let report = cluster.run("init-check --timeout 2s").fails();
    assert_eq!(report.finding()["blame"]["hosts"], json!(["node02"]), "{report}");
}
