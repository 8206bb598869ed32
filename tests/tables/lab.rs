//! Several hosts, over SSH.

use crate::cluster::Cluster;
use crate::support::{Lab, Outcome};
use crate::{assert_says, example, json, ranks, rules};

fn run(cluster: &Cluster, line: &str) -> Outcome {
    let tools = "-x PATH=/shared/doubles/ascend-split:/usr/bin:/bin";
    let outcome = cluster.lab.run(&format!("commdiag rank-table {line} {tools}"));
    cluster.lab.assert_nothing_left();
    outcome
}

#[test]
#[ignore = "needs root and the lab"]
fn a_table_is_generated_distributed_and_compared() {
    let cluster = Cluster::up(3, "model=a2; devices=2");
    let (lab, generate) = (&cluster.lab, "generate -H node02,node01,node03");
    lab.root("node01", "echo address_1=198.19.101.77 >/etc/hccn.conf");
    let made =
        run(&cluster, &format!("{generate} --output t.json --distribute ~/copy.json")).exits(0);
    assert_says(&made.stderr, "node01: device 1 has 198.19.101.1, and the file 198.19.101.77");
    let table = lab.on("login", "cat t.json");
    assert!(ranks(&table).starts_with("node02/0@198.19.100.2 node02/1@198.19.101.2 node01/0@"));
    for node in &lab.nodes {
        assert_eq!(lab.on(node, "stat -c %a copy.json; cat copy.json"), format!("640\n{table}"));
    }
    let live = "validate t.json --live --format json";
    assert_eq!(rules(&run(&cluster, live).exits(0)), "?live-hccn-conf");
    assert_eq!(cluster.run("init-check --rank-table t.json").passes().list("ranks").len(), 6);

    run(&cluster, &format!("{generate} --to mindie --distribute /shared/m.json")).exits(0);
    lab.run("commdiag rank-table validate /shared/m.json --for mindie --strict").exits(0);

    lab.root("node03", "echo older >/tmp/t.json");
    let refused = run(&cluster, "convert t.json --distribute /tmp/t.json").exits(1);
    assert_says(&refused.stderr, "copied to none");
    lab.on("node01", "test ! -e /tmp/t.json");

    cluster.alter("node03", "fault=call=hccn_tool action=crash");
    lab.root(
        "node03",
        r"printf 'address_0=198.19.100.3\naddress_1=198.19.101.3\n' >/etc/hccn.conf",
    );
    let stored = run(&cluster, generate).exits(0);
    assert_says(&stored.stderr, "node03: addresses were taken from /etc/hccn.conf");
    assert_eq!(stored.stdout.trim(), table);
    run(&cluster, live).exits(2);

    cluster.alter("node02", "missing=1");
    assert_says(&run(&cluster, generate).exits(1).stderr, "node02: a device is missing");
    let report = json(&run(&cluster, live).exits(1));
    assert_eq!(report["findings"][0]["blame"]["hosts"], serde_json::json!(["198.18.0.2"]));

    lab.tool("fault sshd-down node02");
    let outcome = run(&cluster, generate).exits(1);
    assert_says(&outcome.stderr, "error[ssh-launch-failure]: node02");
    assert_eq!(outcome.stdout, "");
}

#[test]
#[ignore = "needs root and the lab"]
fn super_pods_stay_together() {
    let cluster = Cluster::up(3, "model=a3; devices=2; super_pod=1");
    cluster.alter("node02", "super_pod=2");
    cluster.alter("node03", "server_index=1");
    let made = run(&cluster, "generate -H node[01-03] --output t.json").exits(0);
    assert_says(&made.stderr, "servers were moved");
    let live = "validate t.json --live --format json -H node01,node03,node02";
    assert_eq!(rules(&run(&cluster, live).exits(0)), "");
    cluster.alter("node03", "server_index=1; super_pod=2");
    assert_eq!(rules(&run(&cluster, live).exits(1)), "!live-super-pod");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_device_that_only_the_bus_or_the_files_show() {
    let cluster = Cluster::up(1, "model=a2; devices=4; missing=2");
    let (lab, generate) = (&cluster.lab, "generate -H node01");
    assert_says(&run(&cluster, generate).exits(1).stderr, "0-1,3, but its PCI bus has 4 devices");

    cluster.alter("node01", "devices=2; missing=");
    lab.tool("own-dev node01");
    let without_tools = || lab.run(&format!("commdiag rank-table {generate}"));
    assert_says(&without_tools().exits(1).stderr, "neither /dev nor /etc/hccn.conf shows an NPU");
    lab.root(
        "node01",
        r"printf 'address_4=198.19.104.1\r\naddress_5=198.19.105.1' >/etc/hccn.conf",
    );
    let both = "node01/4@198.19.104.1 node01/5@198.19.105.1";
    let stored = without_tools().exits(0);
    assert_eq!(ranks(&stored.stdout), both);
    assert_says(&stored.stderr, "npu-smi was not found, so they are those in /etc/hccn.conf");

    lab.root("node01", "touch /dev/davinci4 /dev/davinci_manager");
    assert_says(&without_tools().exits(1).stderr, "it has 4, but /etc/hccn.conf also lists 5");
    lab.root("node01", "touch /dev/davinci5");
    let listed = without_tools().exits(0);
    assert_eq!(ranks(&listed.stdout), both);
    assert_says(&listed.stderr, "so they are those in /dev");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_file_that_is_readable_only_through_its_group() {
    let lab = Lab::up(1);
    std::fs::write(lab.shared().join("t.json"), example("mindie.json")).unwrap();
    for (mode, reader, cause) in [
        ("640", "mindie", "the file is not yours"),
        ("040", "torch-npu", "its owner cannot read it"),
    ] {
        lab.root("login", &format!("install -o root -g ops -m {mode} /shared/t.json /tmp/t.json"));
        let validate = "commdiag rank-table validate /tmp/t.json";
        lab.run(validate).exits(0);
        assert_says(&lab.run(&format!("{validate} --for {reader}")).exits(1).stdout, cause);
    }
}
