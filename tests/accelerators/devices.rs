//! Which devices a run takes, and which it leaves alone.

use serde_json::json;

use crate::checks::{assert_names, assert_only, assert_says, clean, devices, transports};
use crate::cluster::Cluster;
use crate::machine::{A2, H100, run};
use crate::support::text;

/// Any process that opens the device then dies.
fn mined(host: &str, device: usize) -> String {
    let call = if host == H100 { "cuDevicePrimaryCtxRetain" } else { "aclrtSetDevice" };
    format!("{host}; fault=device={device} call={call} action=crash")
}

#[test]
fn a_busy_device_is_never_opened_unless_that_is_allowed() {
    for host in [H100, A2] {
        let busy = format!("{}; busy=1:4242", mined(host, 1));
        for command in ["init-check", "ring-test"] {
            let report = run(&busy, command).exits(2).report();
            assert_eq!(report.finding()["code"], "stale-process-holds-device", "{report}");
            assert_says(report.finding(), &["pid 4242", "--allow-busy"]);
            assert_eq!(report.column("ranks", "status"), ["ok", "untested", "ok", "ok"]);
        }
        assert_names(&run(&busy, "init-check --allow-busy").fails(), 1, "rank-died");
        clean(run(&format!("{host}; busy=1:4242"), "ring-test --allow-busy"));
    }
}

#[test]
fn a_device_whose_use_cannot_be_told_is_left_alone() {
    let blind = format!("{}; fault=call=npu-smi action=fail:1", mined(A2, 1));
    let report = run(&blind, "init-check").exits(2).report();
    assert_says(report.finding(), &["left alone"]);
}

#[test]
fn devices_are_chosen_by_physical_number_and_in_order() {
    for host in [H100, A2] {
        for isolate in ["", "--isolate-devices"] {
            let line = format!("init-check --devices 3,1 {isolate}");
            assert_eq!(devices(&clean(run(&mined(host, 0), &line))), [3, 1]);
            let report = run(&mined(host, 3), &line).fails();
            assert_eq!(report["findings"][0]["blame"]["device"], 3, "{report}");
            assert!(report["findings"][0]["blame"]["pci_address"].is_string(), "{report}");
        }
        let report = run(host, "init-check --devices 0,1,9").fails();
        assert_names(&report, 2, "no-device");
    }
}

#[test]
fn an_isolated_rank_sees_only_its_own_device() {
    for (host, variable) in [(H100, "CUDA_VISIBLE_DEVICES"), (A2, "ASCEND_RT_VISIBLE_DEVICES")] {
        let seen = crate::variables::of_rank_2(host, "ring-test --isolate-devices");
        assert_eq!(seen[variable], "2");
    }
}

#[test]
fn ranks_can_share_one_gpu_for_the_software_stack_only() {
    let slow = "model=h100-nvlink; devices=1; rate.network=10; fault=call=ncclSend nth=20+ action=slow:4 once";
    let report = clean(run(slow, "ring-test --share-device --ranks-per-host 3"));
    assert_eq!(devices(&report), [0; 3]);
    assert_eq!(transports(&report), "Socket: 6");
    assert!(text(&report["scope"]).contains("software stack only"));

    assert!(run(A2, "init-check --share-device").exits(2).stderr.contains("--backend nccl"));
    let outcome = run(H100, "ring-test --share-device --min-bandwidth 1GB/s").exits(2);
    assert!(outcome.stderr.contains("judges no rate"));
    let report =
        run("model=h100-nvlink; devices=2", "init-check --ranks-per-host 3").exits(2).report();
    assert_says(report.finding(), &["more ranks were asked for than its 2 GPUs"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_missing_device_shows_against_the_bus_and_against_peers() {
    let mut cluster = Cluster::up(3, H100);
    for host in [H100, A2] {
        cluster.equip(host);
        for (lines, phrase) in
            [("missing=1", "its PCI bus has 4"), ("devices=3", "its peers have 4")]
        {
            cluster.alter("node02", lines);
            let report = cluster.run("init-check").fails();
            assert_only(&report, "node02", "no-device");
            assert_says(report.finding(), &[phrase]);
            assert_eq!(report["good_hosts"], json!(["node01", "node03"]));
        }
    }
    cluster.alter("node02", "missing=1");
    assert_only(&cluster.run("ring-test").fails(), "node02", "no-device");
    assert_only(&cluster.run("init-check -H node02").fails(), "node02", "no-device");

    // A scheduler's list does not hide a device that is on it.
    cluster.equip(H100);
    for (lines, list) in [("missing=1", "0,1,2,3"), ("missing=2,3", "0,1,2")] {
        cluster.alter("node02", lines);
        let report = cluster.run(&format!("init-check -x CUDA_VISIBLE_DEVICES={list}")).fails();
        assert_only(&report, "node02", "no-device");
    }
}
