//! Healthy hosts of every shape pass, on exactly the links that should be measured.

use crate::checks::{assert_says, classes, clean, planned, transports};
use crate::cluster::Cluster;
use crate::machine::{A2, H100, Machine, run};

#[test]
fn every_model_passes_every_collective() {
    for model in ["h100-nvlink", "pcie-only", "a2", "a3"] {
        let report =
            clean(run(&format!("model={model}; devices=4"), "init-check --all-collectives"));
        assert_eq!(report.column("ranks", "phase"), ["done"; 4]);
        assert!(report.list("findings").is_empty(), "{report}");
    }
}

#[test]
fn what_a_chip_lacks_is_skipped_with_the_reason() {
    let report = clean(run("model=910; devices=8", "init-check"));
    assert_says(&report["findings"][0], &["AllReduce of bf16: this chip has no bf16"]);
    let report = clean(run("model=310p; devices=6", "init-check --all-collectives"));
    let reasons = ["Broadcast: Ascend 310P", "Reduce of int32: Ascend 310P", "at most 4 devices"];
    assert_says(&report["findings"][0], &reasons);
}

#[test]
fn a_310p_without_send_is_untested_and_not_blamed() {
    let lacking = "fault=call=HcclSend action=fail:5; fault=call=HcclRecv action=fail:5";
    let report = run(&format!("model=310p; devices=2; {lacking}"), "ring-test").exits(2).report();
    assert_eq!(report["findings"][0]["code"], "not-tested", "{report}");
    assert_says(&report["findings"][0], &["skipped", "does not support"]);
    assert_eq!(report.column("ranks", "status"), ["untested"; 2]);
}

#[test]
fn links_read_their_rate_on_device_time() {
    for (host, links, rate) in [(H100, "NVLink: 8", 200e6), (A2, "HCCS: 12", 80e6)] {
        let report = clean(run(host, "ring-test"));
        assert_eq!(classes(&report), links);
        for link in planned(&report) {
            assert!(
                (link["bytes_per_second"].as_f64().unwrap() / rate - 1.0).abs() < 0.02,
                "{link}"
            );
        }
    }
}

/// The doubles refuse an illegal pair.
#[test]
fn only_legal_pairs_are_measured() {
    for (host, line, links) in [
        ("model=910; devices=8", "mesh-test", "HCCS: 24"),
        ("model=a2-box16; devices=16", "ring-test --devices 0-2,8,9", "HCCS: 8, PCIe switch: 4"),
        ("model=a3; devices=4", "ring-test", "HCCS: 4, SIO: 4"),
    ] {
        assert_eq!(classes(&clean(run(host, line))), links);
    }
}

#[test]
fn a_rank_that_fits_no_legal_group_is_reported() {
    let report = run("model=910; devices=8", "init-check --devices 0-2").exits(2).report();
    assert_eq!(report.column("ranks", "status"), ["ok", "ok", "untested"]);
    assert_says(report.finding(), &["rank 2", "no communicator of that shape"]);
}

#[test]
fn pcie_paths_of_unknown_route_are_not_held_against_each_other() {
    let report = clean(run("model=pcie-only; devices=4", "ring-test"));
    assert_eq!(transports(&report), "P2P: 4, SHM: 4");
    clean(run("model=310p; devices=4", "ring-test"));
}

#[test]
fn little_free_memory_bounds_the_size() {
    clean(Machine::new("model=h100-nvlink; devices=2; memory=2").run("ring-test"));
}

/// Each case is a host description, and the links that `ring-test` must measure.
fn all_pass(hosts: usize, cases: &[(&str, &str)]) {
    let mut cluster = Cluster::up(hosts, cases[0].0);
    for (description, links) in cases {
        cluster.equip(description);
        let report = clean(cluster.run("init-check --all-collectives"));
        assert_eq!(report["backend"], crate::doubles::stack(description).0);
        assert_eq!(report["communicators"][0]["ranks"].as_array().unwrap().len(), 16);
        assert_eq!(classes(&clean(cluster.run("ring-test"))), *links, "{description}");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn two_hosts_of_eight() {
    all_pass(
        2,
        &[
            ("model=h100-nvlink; nics=8", "NVLink: 32, network: 16"),
            ("model=pcie-only; nics=2", "PCIe: 8, PCIe switch: 16, across sockets: 8, network: 16"),
            ("model=a2", "HCCS: 112, network: 16"),
            ("model=a3; devices=8; super_pod=1", "HCCS: 16, SIO: 16, super pod: 16"),
            ("model=910", "HCCS: 24, network: 16"),
        ],
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn eight_hosts_of_two() {
    all_pass(
        8,
        &[
            ("model=h100-nvlink; devices=2; nics=2", "NVLink: 16, network: 32"),
            ("model=a2; devices=2", "HCCS: 16, network: 32"),
        ],
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn pcie_hosts_among_nvlink_hosts_and_a3_among_a2() {
    let mut cluster = Cluster::up(4, "model=h100-nvlink; devices=4; nics=4");
    cluster.alter("node03", "model=pcie-only");
    clean(cluster.run("init-check"));
    assert_eq!(transports(&clean(cluster.run("ring-test"))), "IB/GDRDMA: 32, P2P: 28, SHM: 4");
    cluster.equip(A2);
    cluster.alter("node03", "model=a3");
    assert_eq!(classes(&clean(cluster.run("ring-test"))), "HCCS: 40, SIO: 4, network: 32");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_mesh_with_all_peers_or_some_and_across_rails() {
    let mut cluster = Cluster::up(4, "model=h100-nvlink; devices=2; nics=2");
    for (flags, links) in [
        ("", "NVLink: 8, network: 24"),
        ("--peers 2", "NVLink: 8, network: 16"),
        ("--cross-rail", "NVLink: 8, cross-rail: 16, network: 24"),
    ] {
        let report = clean(cluster.run(&format!("mesh-test {flags}")));
        assert_eq!(classes(&report), links);
    }
    cluster.equip("model=a2; devices=2");
    let report = clean(cluster.run("mesh-test --cross-rail"));
    assert_eq!(classes(&report), "HCCS: 8, cross-rail: 16, network: 24");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_box16_pairs_its_halves_and_310p_hosts_stay_apart() {
    let mut cluster = Cluster::up(2, "model=a2-box16");
    clean(cluster.run("init-check"));
    assert_eq!(classes(&clean(cluster.run("ring-test -H node01"))), "HCCS: 112, PCIe switch: 16");
    cluster.equip("model=310p; devices=4");
    let report = clean(cluster.run("init-check"));
    assert!(report.to_string().contains("no data passed between hosts"), "{report}");
    assert_eq!(classes(&clean(cluster.run("ring-test"))), "PCIe switch: 8, across sockets: 8");
}
