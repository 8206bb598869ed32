//! Healthy links: the right interface, and the right rate.

use crate::commdiag;
use crate::support::{Lab, Report, text};

/// What iperf3 reads on a data link of the lab, in bytes a second.
const LINK_RATE: f64 = 198.6e6 / 8.0;

/// With a wide tolerance: unshaped links are as uneven as the CPU is busy.
fn ring_test(lab: &Lab, flags: &str) -> Report {
    lab.measure(&commdiag(lab, "ring-test", &format!("--tolerance 99 {flags}"))).passes()
}

#[track_caller]
fn assert_data0_rates(report: &Report, links: usize) {
    let on_data0 = report.list("links").iter().filter(|link| link["from"]["nic"] == "data0");
    let shares: Vec<f64> =
        on_data0.map(|link| link["bytes_per_second"].as_f64().unwrap() / LINK_RATE).collect();
    assert_eq!(shares.len(), links);
    assert!(shares.iter().all(|share| (share - 1.0).abs() < 0.03), "{shares:.3?}");
}

fn bytes_sent(lab: &Lab, interface: &str) -> u64 {
    let counter = format!("cat /sys/class/net/{interface}/statistics/tx_bytes");
    lab.on("node01", &counter).parse().unwrap()
}

#[test]
#[ignore = "needs root and the lab"]
fn every_link_reads_within_three_percent() {
    let lab = Lab::up(5);
    assert_data0_rates(&ring_test(&lab, "--iface data0"), 10);
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_very_slow_link_gets_no_backlog_that_could_fail_the_next_round() {
    let lab = Lab::up(2);
    lab.tool("fault slow-tx node01 10mbit");
    let run = lab.start(&commdiag(&lab, "ring-test", "--iface data0 --tolerance 99 --duration 3s"));
    let watch = "for _ in $(seq 300); do tc -s -j qdisc show dev data0; sleep 0.01; done";
    let backlog =
        |line| serde_json::from_str::<serde_json::Value>(line).unwrap()[0]["backlog"].as_u64();
    let most = lab.root("node01", watch).lines().filter_map(backlog).max().unwrap();
    run.finish().passes();
    // The upper bound takes 145 ms to send, and a screen waits 400 for both ends.
    assert!((9_000..180_000).contains(&most), "{most} bytes");
}

#[test]
#[ignore = "needs root and the lab"]
fn traffic_keeps_to_the_interface_even_against_the_routes() {
    let lab = Lab::up(2);
    lab.root("node01", "ip route add 198.19.0.2 dev eth0");
    ring_test(&lab, "--iface data0");
    let (data, management) = (bytes_sent(&lab, "data0"), bytes_sent(&lab, "eth0"));
    assert!(data > 1_000_000 && management < 500_000, "data0 {data}, eth0 {management}");
}

#[test]
#[ignore = "needs root and the lab"]
fn the_default_interface() {
    let lab = Lab::up(2);
    for (flags, interface) in [("", "eth0"), ("-x NCCL_SOCKET_IFNAME=data", "data0")] {
        assert_eq!(ring_test(&lab, flags).column("ranks", "nic"), [interface; 2]);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn ipv6_for_data_and_for_ssh() {
    let lab = Lab::up(3);
    let report = ring_test(
        &lab,
        "-H fd00:198:18::1,node[02-03] --accept-new-host-keys --iface data0 --ip 6",
    );
    assert!(report.column("ranks", "address").iter().all(|it| it.starts_with("fd00:198:19:")));
    assert_data0_rates(&report, 6);
}

#[test]
#[ignore = "needs root and the lab"]
fn each_interface_has_a_ring_of_its_own() {
    let lab = Lab::up(3);
    lab.tool("second-rail");
    let report = ring_test(&lab, "--iface data0,data1");
    assert_eq!(report.column("ranks", "nic"), ["data0", "data1"].repeat(3));
    for nic in ["data0", "data1"] {
        let crosses = |link: &&serde_json::Value| {
            text(&link["from"]["host"]) != text(&link["to"]["host"])
                && [&link["from"]["nic"], &link["to"]["nic"]] == [nic; 2]
        };
        assert_eq!(report.list("links").iter().filter(crosses).count(), 6, "{nic}");
        assert!(bytes_sent(&lab, nic) > 1_000_000, "{nic}");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn streams_are_separate_connections_that_add_up() {
    let lab = Lab::up(2);
    assert_data0_rates(&ring_test(&lab, "--iface data0 --streams 4"), 2);

    let connections = |streams: usize| {
        let opened = || {
            let counter = "nstat -asz TcpActiveOpens | awk '/Opens/ { print $2 }'";
            lab.nodes
                .iter()
                .map(|host| lab.on(host, counter).parse::<usize>().unwrap())
                .sum::<usize>()
        };
        let before = opened();
        let flags = format!("--iface data0 --tolerance 99 --streams {streams}");
        lab.run(&commdiag(&lab, "ring-test", &flags)).passes();
        opened() - before
    };
    assert!(connections(8) >= connections(1) + 7);
}
