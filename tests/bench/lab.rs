//! Sweeps between the lab's hosts.

use std::thread::sleep;
use std::time::Duration;

use crate::checks::assert_says;
use crate::support::Lab;
use crate::{COLLECTIVES, assert_verified, figure};

const HOSTS: &str = "--hosts node[01-04] --iface data0 --format json";

#[test]
#[ignore = "needs root and the lab"]
fn busbw_is_the_rate_of_a_shaped_link() {
    let lab = Lab::at_rate(4, "100mbit");
    for collective in COLLECTIVES {
        let line = format!("commdiag bench {collective} -b 4M -e 4M -n 8 -w 0 {HOSTS}");
        let report = lab.measure(&line).passes();
        assert_verified(&report);
        let share = figure(&report["sweep"], "plateau_busbw") * 8e9 / 100e6;
        println!("{collective}: {share:.3}");
        assert!((0.9..1.1).contains(&share), "{collective}: {share}");
    }
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn a_link_that_fails_in_a_sweep_is_named_and_no_rank_is() {
    let lab = Lab::up(4);
    for (fault, verdict) in [
        ("cut node02 node03", "unreachable link node02 node03"),
        ("corrupt node02 node03", "corrupt-data link node02 node03"),
    ] {
        let running =
            lab.start(&format!("commdiag bench all-reduce -b 1M -e 1M -n 2 --duration 1m {HOSTS}"));
        sleep(Duration::from_secs(6));
        lab.tool(&format!("fault {fault}"));
        let report = running.finish().fails();
        assert_eq!(report.list("results").len(), 2, "{report}");
        let mut errors = report.verdicts();
        errors.retain(|it| !it.ends_with("(warning)"));
        assert_eq!(errors, [verdict], "{report}");
        lab.tool("heal");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_burn_in_reports_when_a_link_slowed() {
    let lab = Lab::up(4);
    let running = lab
        .start(&format!("commdiag bench all-reduce -b 512K -e 512K -n 2 --duration 14s {HOSTS}"));
    sleep(Duration::from_secs(8));
    lab.tool("fault slow-link node03 node04 50mbit");
    let report = running.finish().passes();
    let incidents = report["sweep"]["burn_in"]["incidents"].as_array().unwrap();
    let dip =
        incidents.iter().rfind(|it| it["kind"] == "dip").unwrap_or_else(|| panic!("{report}"));
    assert!(figure(dip, "seconds") > 4.0 && figure(dip, "after_seconds") > 2.0, "{dip}");
    assert!((figure(dip, "busbw") * 8e9 / 50e6 - 1.0).abs() < 0.2, "{dip}");
}

#[test]
#[ignore = "needs root and the lab"]
fn each_interface_has_a_communicator_and_the_slowest_shows() {
    let lab = Lab::up(2);
    lab.tool("second-rail");
    let line = "commdiag bench all-reduce -b 2M -e 2M -n 4 -H node01,node02 --iface data0,data1";
    let report = lab.measure(&format!("{line} --format json")).passes();
    assert_eq!(report.list("communicators").len(), 2);
    assert!(figure(&report["sweep"], "plateau_busbw") * 8e9 < 220e6, "{}", report["sweep"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn sizes_stop_at_the_memory_limit_of_the_job() {
    let lab = Lab::up(2);
    let limit =
        "for d in . memory; do echo 16777216 >$d/memory.max; echo 0 >$d/memory.current; done";
    let cgroup = "mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory";
    lab.root("node02", &format!("{cgroup}; {limit}"));
    let line = "commdiag bench reduce -b 1M -e 8M -f 8 -n 1 -H node01,node02 --iface data0";
    let report = lab.run(&format!("{line} --format json")).exits(2).report();
    assert_says(report.finding(), &["sizes from 8 MiB up were left out", "node02"]);
}
