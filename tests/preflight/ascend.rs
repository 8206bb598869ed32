//! The NPUs and their network, through the doubles of npu-smi and hccn_tool. No ping is sent.

use serde_json::json;

use crate::checks::assert_says;
use crate::fleet::{A2, Fleet, check, snapshot, status, with_code};
use crate::machine::{self, Machine};
use crate::support::Report;

const A3: &str = "model=a3; devices=4";
const OF_PORTS: [&str; 6] =
    ["npu-link", "npu-optics", "npu-errors", "npu-address", "npu-tls", "npu-ping"];

/// This machine's own state may raise findings, so only the NPUs' checks are asked about.
fn npu_faults(report: &Report) -> Vec<&str> {
    let names = report.column("checks", "name").into_iter().filter(|it| it.starts_with("npu-"));
    names.filter(|it| !["passed", "not-applicable"].contains(&status(report, it))).collect()
}

#[test]
fn a_lone_host_of_any_chip_needs_no_cable() {
    let uncabled = "nic_down=0,1; device_ip=0:,1:; optic=0:absent,1:absent";
    for model in ["310p", "910", "a2", "a3"] {
        for extra in ["", uncabled, "nic_down=1"] {
            let extra = if model == "310p" { "" } else { extra };
            let report = machine::run(&format!("model={model}; devices=2; {extra}"), "preflight");
            assert_eq!(npu_faults(&report.report()), [""; 0], "{model}; {extra}");
        }
    }
}

#[test]
fn a_lone_host_is_blamed_for_what_stops_its_own_jobs() {
    let sick = Machine::new(&format!("{}; health=2:Alarm; tls=1:1", machine::A2));
    let report = sick.run("preflight").fails();
    assert_eq!(npu_faults(&report), ["npu-health", "npu-tls"]);
    let blame = &with_code(&report, "gpu-hardware-fault")["blame"];
    assert_eq!((&blame["kind"], &blame["device"]), (&json!("device"), &json!(2)));
    assert!(blame["switch_port"].as_str().unwrap().ends_with(" 200GE1/0/3"), "{blame}");
    assert_says(with_code(&report, "hccl-tls-mismatch"), &["hccn_tool -i 1 -tls -s enable 0"]);

    let page = sick.path().join("report.html");
    sick.run(&format!("preflight --devices 1,2 --output {}", page.display())).fails();
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("Switch port") && page.contains("disagree on their TLS switch"));
    assert_eq!(npu_faults(&sick.run("preflight --devices 0,3").report()), [""; 0]);

    let report = machine::run(&format!("{}; nic_down=1", machine::A2), "preflight").report();
    assert_eq!((npu_faults(&report), status(&report, "npu-link")), (vec!["npu-link"], "warned"));
    let inside = "preflight -x HCCL_INTRA_ROCE_ENABLE=1";
    let report = machine::run(&format!("{}; nic_down=1", machine::A2), inside).fails();
    assert_eq!(npu_faults(&report), ["npu-link"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn each_fault_of_an_npu_or_its_port_is_one_finding() {
    let fleet = Fleet::of(3, A2);
    let report = fleet.is_clean("--strict");
    for name in OF_PORTS.iter().chain(&["npu-health", "npu-versions"]) {
        assert_eq!(status(&report, name), "passed", "{}", check(&report, name));
    }
    assert_eq!(report["npu_ports"][3]["switch_port"], "tor-node02 200GE1/0/2");
    let (down, warning) = ("npu-network-down device node02", "device node02 (warning)");
    for (lines, verdict, phrase) in [
        ("health=1:Critical", "gpu-hardware-fault device node02", "error code 80E01801"),
        ("health=1:Warning", &format!("gpu-hardware-fault {warning}"), "NPU 1 gives its health"),
        ("memory=512", "device-out-of-memory host node02 (warning)", "every NPU has almost no"),
        ("nic_down=1", down, "receives no light"),
        ("nic_down=1; optic=1:absent; device_ip=1:", down, "no optic"),
        ("nic_down=0,1", "npu-network-down host node02", "the port of every NPU is down"),
        ("device_ip=1:", down, "hccn_tool -i 1 -ip -s address"),
        ("device_ip=1:198.19.101.3", "hccn-conf-stale unknown", "NPU 1 has 198.19.101.3"),
        ("device_ip=1:2001:db8::2", "hccn-conf-stale device node02", "IPv6, not IPv4"),
        ("slow_nic=1:100", "degraded-link-slow-node device node02", "100 Gbit/s"),
        ("port_mtu=1:1500", "mtu-mismatch device node02", "-i 1 -mtu -s size 8192"),
        ("tls=1:1", "hccl-tls-mismatch device node02", "differs from 5 others"),
        ("tls=0:1,1:1", "hccl-tls-mismatch host node02", "-i N -tls -s enable 0"),
        ("optic=1:dim", &format!("link-flap {warning}"), "Rx Power1 is 0.09 mW"),
        ("optic=1:hot", &format!("link-flap {warning}"), "serial number is OPTIC1"),
        ("link_drops=1:40", &format!("link-flap {warning}"), "down 40 times"),
        ("bad_frames=1:5000", &format!("packet-loss {warning}"), "tor-node02 200GE1/0/2"),
        ("net_health=1:Unreachable", &format!("npu-network-down {warning}"), "netdetect"),
        ("driver=24.1.0", "library-version-mismatch host node02 (warning)", "24.1.0, not 25.2.0"),
        ("firmware=7.5.0.1.1", "host-drift host node02 (warning)", "differs from the other 2"),
        ("version=8.3.RC1", "library-version-mismatch host node02", "8.3.RC1"),
    ] {
        fleet.describe("node02", lines);
        let report = fleet.finds("", verdict, &[phrase]);
        assert!(!verdict.contains(" device ") || report.finding()["blame"]["device"] == 1);
    }
    for lines in ["optic=0:copper,1:absent", "tls_expired=1", "bad_frames=1:500", "hccn_tool=busy"]
    {
        fleet.describe("node02", lines);
        fleet.is_clean("");
    }
    fleet.describe_all("tls=0:1,1:1");
    fleet.describe("node02", "tls=0:1,1:1; tls_expired=1");
    fleet.finds("", "hccl-tls-mismatch device node02", &["pub cert ended on", "2015"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn the_files_that_the_driver_leaves() {
    let fleet = Fleet::of(3, A2);
    let store = |host, octets: [u8; 2]| {
        let [a, b] = octets;
        let lines = format!("address_0=198.19.100.{a}\\naddress_1=198.19.101.{b}\\n");
        fleet.lab.root(host, &format!("printf '{lines}' >/etc/hccn.conf"));
    };
    store("node01", [1, 1]);
    store("node03", [3, 3]);
    fleet.finds("", "hccn-conf-stale host node02 (warning)", &["is missing"]);
    store("node02", [2, 77]);
    let stale = "hccn-conf-stale device node02";
    fleet.finds("", stale, &["the file has 198.19.101.77", "Write address_1=198.19.101.2"]);
    store("node02", [2, 2]);
    for lines in ["device_ip=1:", "device_ip=1:198.19.101.3"] {
        fleet.describe("node02", lines);
        fleet.finds("", stale, &["-i 1 -cfg recovery"]);
    }
    fleet.describe("node02", "");

    let lines = r"Version=25.2.0\ncompatible_version_fw=[7.0.0,7.5.99]\n";
    let folder = "/usr/local/Ascend/driver";
    fleet
        .lab
        .root("node02", &format!("mkdir -p {folder}; printf '{lines}' >{folder}/version.info"));
    fleet.finds("", "library-version-mismatch host node02 (warning)", &["firmware 7.7.0.6.236"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_failed_ping_blames_an_npu_only_when_its_peers_reach_each_other() {
    let fleet = Fleet::of(4, A2);
    let (dead, two) = ("npu-network-down device node02", "-H node01,node02");
    fleet.describe_all("ping_dead=198.19.101.2");
    let report = fleet.finds("", dead, &["0 of 3 answered"]);
    let blame = &report.finding()["blame"];
    assert_eq!(blame["device"], 1);
    assert_eq!(blame["switch_port"], "tor-node02 200GE1/0/2");
    assert_eq!(report["good_hosts"], json!(["node01", "node03", "node04"]));
    snapshot("dead_npu", &fleet.table(""));
    fleet.finds(two, dead, &[]);
    fleet.finds(&format!("{two} --devices 1"), "npu-network-down unknown", &["no one NPU"]);
    fleet.is_clean("--devices 0");

    for (lines, verdict) in [
        ("ping_dead=198.19.100.2,198.19.101.2", "npu-network-down host node02"),
        ("ping_dead=198.19.101.2-198.19.101.3", "npu-network-down unknown"),
        ("ping_lossy=198.19.101.2", "packet-loss device node02 (warning)"),
        ("ping_lossy=198.19.101.2-198.19.101.3", "packet-loss unknown (warning)"),
    ] {
        fleet.describe_all(lines);
        fleet.finds("", verdict, &["of 3 answered"]);
    }

    // Containers that were given different NPUs, over IPv6.
    fleet.describe("node01", "missing=1; device_ip=0:2001:db8::1; ping_dead=2001:db8::2");
    fleet.describe("node02", "missing=0; device_ip=1:2001:db8::2");
    let report = fleet.run(two);
    assert_says(with_code(&report, "npu-network-down"), &["NPU 0 to NPU 1 at 2001:db8::2"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn ports_that_nobody_uses_are_no_fault_but_those_with_an_address_are() {
    let fleet = Fleet::of(2, A2);
    fleet.describe_all("nic_down=0,1; device_ip=0:,1:; optic=0:absent,1:absent");
    let report = fleet.is_clean("--strict");
    assert_says(with_code(&report, "npu-network-down"), &["NPU 0-1", "cannot span hosts"]);
    assert_eq!([status(&report, "npu-link"), status(&report, "npu-ping")], ["not-applicable"; 2]);
    fleet.describe_all("nic_down=1; device_ip=1:");
    assert_eq!(status(&fleet.is_clean("--strict"), "npu-ping"), "passed");
    fleet.describe_all("nic_down=1");
    let report = fleet.finds("", "npu-network-down unknown", &["their switch is up"]);
    assert_eq!(report["drain_hosts"], json!([]));
    drop(fleet);

    let report = Fleet::of(2, "model=310p; devices=2").is_clean("--strict");
    assert_eq!(OF_PORTS.map(|name| status(&report, name)), ["not-applicable"; 6]);
}

#[test]
#[ignore = "needs root and the lab"]
fn super_pods() {
    let fleet = Fleet::of(3, A3);
    let describe = |shared: &str| {
        for (index, host) in fleet.lab.nodes.iter().enumerate() {
            fleet.describe(host, &format!("super_pod=7; server_index={index}; {shared}"));
        }
    };
    assert_eq!(status(&fleet.is_clean("--strict"), "hccs-ping"), "not-applicable");
    describe("nic_down=0,1,2,3");
    let report = fleet.is_clean("--strict");
    assert_eq!([status(&report, "super-pod"), status(&report, "hccs-ping")], ["passed"; 2]);
    let over_roce = "-x HCCL_INTER_HCCS_DISABLE=TRUE";
    fleet.finds(over_roce, "npu-network-down unknown", &[]);

    describe("ping_dead=198.18.102.1,198.18.102.2,198.18.102.3,198.18.102.4");
    fleet.finds("", "superpod-misconfigured host node03", &["over HCCS"]);
    fleet.is_clean(over_roce);

    describe("");
    fleet.describe("node03", "super_pod=7; server_index=2; nic_down=1");
    fleet.finds("", "npu-network-down device node03 (warning)", &[]);
    fleet.describe("node03", "super_pod=7; server_index=1");
    fleet.finds("", "superpod-misconfigured unknown", &["same SDID"]);
    fleet.describe("node03", "super_pod=8; server_index=1");
    fleet.is_clean("");
    fleet.finds("-x HCCL_LOGIC_SUPERPOD_ID=a", "superpod-misconfigured host node03", &["8, not 7"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_tool_that_hangs_or_refuses_is_never_a_pass() {
    let fleet = Fleet::of(3, A2);
    fleet.describe("node02", "hccn_tool=denied");
    let report = fleet.is_clean("");
    assert_eq!(OF_PORTS.map(|name| status(&report, name)), ["not-run"; 6]);
    assert_says(with_code(&report, "not-tested"), &["node02", "permission denied"]);

    for (fault, words) in [
        ("call=ping device=1 action=hang", "could not check npu-ping: hccn_tool did not answer"),
        ("call=hccn_tool device=1 action=crash", "hccn_tool gives no answer for NPU 1"),
    ] {
        fleet.describe("node02", &format!("fault={fault}"));
        let report = fleet.finds("--timeout 8s", "not-tested host node02 (warning)", &[words]);
        assert_eq!(report["verdict"], "incomplete");
        assert_eq!(report["good_hosts"], json!(["node01", "node03"]));
    }

    // The NPU that hangs does not hide its neighbour's fault.
    fleet.describe("node02", "fault=call=hccn_tool device=1 action=hang; nic_down=0");
    let report = fleet.run("");
    let expected = ["not-tested host node02 (warning)", "npu-network-down device node02"];
    assert_eq!(report.verdicts(), expected, "{report}");
    assert_says(with_code(&report, "not-tested"), &["did not answer in time for NPU 1"]);
    assert_eq!(fleet.lab.root("node02", "ps -eo args | grep -c '[h]ccn_tool -i' || true"), "0");
}
