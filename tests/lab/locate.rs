//! Each fault of the data network is one finding, on the right part, from every command.

use crate::commdiag;
use crate::support::{Lab, Report, text};

const LINK_TESTS: [&str; 2] = ["ring-test", "mesh-test"];

fn run(lab: &Lab, command: &str, flags: &str) -> Report {
    lab.measure(&commdiag(lab, command, &format!("--iface data0 {flags}"))).report()
}

fn plant(lab: &Lab, faults: &str) {
    lab.tool("heal");
    faults.split("; ").for_each(|fault| lab.tool(&format!("fault {fault}")));
}

/// Each case is the faults, the findings in short, and a phrase of the first finding.
fn check(lab: &Lab, commands: &[&str], cases: &[(&str, &str, &str)]) {
    for (faults, expected, phrase) in cases {
        plant(lab, faults);
        for command in commands {
            let report = run(lab, command, "");
            assert_eq!(report.verdicts().join("; "), *expected, "{command}, {faults}: {report}");
            assert!(
                report["findings"][0].to_string().contains(phrase),
                "{command}, {faults}: {report}"
            );
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_slow_or_lossy_part_is_named() {
    let cases = [
        ("slow-link node03 node04 50mbit", "slow link node03 node04", "under the usual"),
        ("slow-tx node03 160mbit", "slow host node03 send", "drain"),
        ("slow-rx node03 20mbit", "slow host node03 receive", "drain"),
        ("slow-host node03 100mbit", "slow host node03", "drain"),
        ("loss node03 node04 5", "packet-loss link node03 node04", "packets lost"),
        ("uplink node04,node05 50mbit", "slow group node04 node05", "node[04-05] and the rest"),
    ];
    check(&Lab::up(6), &LINK_TESTS, &cases);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_broken_part_is_named_by_init_check_too() {
    let firewall = "firewall-blocks-ephemeral-ports host node03 receive";
    let cases = [
        ("cut node03 node04", "unreachable link node03 node04", "Both ends work"),
        ("link-down node03", "unreachable host node03", "no carrier"),
        ("firewall node03 drop", firewall, "no answer"),
        ("firewall node03 reject", firewall, "refused"),
        ("firewall node01", "firewall-blocks-ephemeral-ports host node01 receive", "no answer"),
        ("mtu-hole node03", "mtu-mismatch host node03", "passes has 1500 bytes"),
        ("corrupt node03 node04", "corrupt-data link node03 node04", "got deadbeef"),
        ("uplink node04,node05 down", "unreachable group node04 node05", "node[04-05]"),
    ];
    check(&Lab::up(5), &["ring-test", "mesh-test", "init-check"], &cases);
}

#[test]
#[ignore = "needs root and the lab"]
fn one_fault_neither_hides_nor_multiplies_another() {
    let cases = [
        (
            "slow-tx node02 100mbit; cut node02 node03; loss node05 node06 5",
            "packet-loss link node05 node06; slow host node02 send; unreachable link node02 node03",
            "carries no data",
        ),
        (
            "cut node02 node03; cut node03 node04",
            "unreachable link node02 node03; unreachable link node03 node04",
            "Both ends",
        ),
        (
            "mtu-hole node02; mtu-hole node03",
            "mtu-mismatch host node02; mtu-mismatch host node03",
            "1500",
        ),
    ];
    check(&Lab::up(7), &LINK_TESTS, &cases);
}

#[test]
#[ignore = "needs root and the lab"]
fn three_hosts_are_enough_to_name_one_and_two_are_not() {
    let lab = Lab::up(3);
    check(&lab, &["ring-test"], &[("slow-host node02 50mbit", "slow host node02", "drain")]);
    for (fault, code) in [("slow-tx node02 50mbit", "slow"), ("firewall node02", "unreachable")] {
        plant(&lab, fault);
        let report = run(&lab, "ring-test", "-H node01,node02");
        report.assert_blames("node02", code, "cannot tell which end");
        assert_eq!(report.finding()["blame"]["kind"], "link");
        assert_eq!(report["drain_hosts"], serde_json::json!([]));
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_group_is_named_by_its_label() {
    let lab = Lab::up(5);
    let config = "hosts: [{name: 'node[01-03]', rack: r1}, {name: 'node[04-05]', rack: r2}]";
    lab.on("login", &format!("echo \"{config}\" >racks.yaml"));
    plant(&lab, "uplink node04,node05 down");
    run(&lab, "ring-test", "--config racks.yaml").assert_blames(
        "node04",
        "unreachable",
        "(rack r2)",
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn links_that_share_an_uplink_are_only_a_warning() {
    let lab = Lab::up(6);
    plant(&lab, "uplink node04,node05,node06 200mbit");
    let line = commdiag(&lab, "mesh-test", "--iface data0");
    assert_eq!(lab.measure(&line).passes().verdicts(), ["fabric-path-collision unknown (warning)"]);
    lab.measure(&format!("{line} --strict")).exits(1);
}

#[test]
#[ignore = "needs root and the lab"]
fn limits_catch_a_cluster_that_is_bad_everywhere() {
    let lab = Lab::up(4);
    for (flags, phrase) in [
        ("--min-bandwidth 1Gbit/s", "under the required"),
        ("--max-latency 100ns", "over the allowed"),
    ] {
        let report = run(&lab, "ring-test", flags);
        assert_eq!(report.verdicts(), ["slow unknown"], "{report}");
        assert!(text(&report.finding()["message"]).contains(phrase), "{report}");
        assert_eq!(report["good_hosts"], serde_json::json!([]));
    }
    assert_eq!(
        run(&lab, "ring-test", "--min-bandwidth 20MB/s --max-latency 50ms")["verdict"],
        "pass"
    );
    plant(&lab, "slow-tx node02 180mbit");
    assert_eq!(run(&lab, "ring-test", "")["verdict"], "pass");
    assert_eq!(run(&lab, "ring-test", "--tolerance 6").verdicts(), ["slow host node02 send"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_suspect_meets_every_host_and_peers_limits_the_mesh() {
    let lab = Lab::up(6);
    plant(&lab, "slow-link node01 node04 50mbit");
    assert_eq!(run(&lab, "ring-test", "")["verdict"], "pass");
    assert_eq!(run(&lab, "ring-test", "--suspect node04").verdicts(), ["slow link node01 node04"]);
    lab.tool("heal");
    let senders = |flags| {
        run(&lab, "mesh-test", flags)
            .list("links")
            .iter()
            .map(|it| format!("{}{}", it["from"]["rank"], it["to"]["rank"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(senders("--peers 3").len(), 6 * 3);
    assert_eq!(senders("--peers 2 --seed 1"), senders("--peers 2 --seed 1"));
    assert_ne!(senders("--peers 2 --seed 1"), senders("--peers 2 --seed 2"));
}

#[test]
#[ignore = "needs root and the lab"]
fn rails_that_do_not_meet_are_a_warning() {
    let lab = Lab::up(3);
    lab.tool("second-rail");
    let report =
        lab.measure(&commdiag(&lab, "mesh-test", "--iface data0,data1 --cross-rail")).passes();
    assert_eq!(report.verdicts(), ["cross-rail-unreachable unknown (warning)"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn the_operator_gets_a_heat_map_and_lists_of_hosts() {
    let lab = Lab::up(6);
    plant(&lab, "slow-tx node02 100mbit; cut node04 node05");
    let outcome = lab
        .run(
            "commdiag mesh-test --backend tcp -H 'ops@node[01-06]' --iface data0 --good-hosts good",
        )
        .exits(1);
    let table = outcome.table();
    let map = &table[table.find("from \\ to").unwrap()..table.find("? untested").unwrap() + 11];
    insta::assert_snapshot!(
        "heat_map",
        format!("{map}\n{}", &table[table.find("Hosts to drain").unwrap()..])
    );
    assert_eq!(lab.on("login", "cat good"), "ops@node01\nops@node03\nops@node06");
    lab.measure("commdiag ring-test --backend tcp --hostfile good --iface data0").exits(0);
}
