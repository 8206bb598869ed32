//! `generate`, `validate --live` and `--distribute` on this machine, with doubles for its tools.

use serde_json::json;

use crate::machine::{A2, Machine};
use crate::support::{Outcome, Running};
use crate::{assert_says, json, ranks, rules};

const ADDRESSES: &str = "device_ip=0:198.19.100.1,1:198.19.101.1,2:198.19.102.1,3:198.19.103.1";
const A3: &str = "model=a3; devices=2; super_pod=5; server_index=1";

fn generate(description: &str, flags: &str) -> Outcome {
    Machine::new(description).table(&format!("rank-table generate {flags}"))
}

fn validate(description: &str, table: &str, flags: &str) -> Outcome {
    let machine = Machine::new(description);
    machine.sandbox.write("t.json", table);
    let mut command =
        machine.sandbox.command(&format!("rank-table validate t.json --live {flags}"));
    machine.confine(&mut command);
    machine.finish(Running::start(&mut command))
}

#[test]
fn devices_go_by_physical_id() {
    let outcome = generate(&format!("{A2}; missing=0; {ADDRESSES}"), "--devices 3,1").exits(0);
    assert_eq!(ranks(&outcome.stdout), "localhost/3@198.19.103.1 localhost/1@198.19.101.1");
    let ipv6 = generate("model=910; devices=1; device_ip=0:2001:db8::5", "").exits(0);
    assert_eq!(ranks(&ipv6.stdout), "localhost/0@2001:db8::5");
    assert_eq!(
        ranks(&generate("model=310p; devices=2", "").exits(0).stdout),
        "localhost/0@- localhost/1@-"
    );
}

#[test]
fn a3_has_super_pods_and_its_workers_have_vnic_addresses() {
    let table = json(&generate(A3, "").exits(0));
    assert_eq!(
        table["super_pod_list"],
        json!([{"super_pod_id": "5", "server_list": [{"server_id": "localhost"}]}])
    );
    assert_eq!(table["server_list"][0]["device"][1]["super_device_id"], "4259841");

    let workers = json(&generate(A3, "--prefill 1").exits(0));
    let decoder = json!({
        "server_id": "127.0.0.1", "device_id": "1", "device_ip": "198.18.101.2",
        "super_device_id": "4259841", "super_pod_id": "5", "cluster_id": "2",
    });
    assert_eq!(workers["decode_device_list"], json!([decoder]));
}

#[test]
fn what_cannot_be_read_gives_no_table() {
    for (lines, flags, cause) in [
        ("missing=2", "--devices 0-3", "it has 0-1,3, not 2"),
        ("device_ip=1:", "", "device 1: hccn_tool shows none"),
        ("fault=call=hccn_tool device=2 action=crash", "", "device 2: hccn_tool gives no answer"),
        ("init_error=1", "", "npu-smi info -m shows no device"),
        ("fault=call=npu-smi action=hang", "--timeout 2s", "did not finish"),
        ("device_ip=0:198.19.0.1,1:198.19.0.1", "", "device_ip is repeated"),
        ("model=910", "--devices 0-2", "910-shape"),
    ] {
        let outcome = generate(&format!("{A2}; {lines}"), flags).exits(1);
        assert_says(&outcome.stderr, cause);
        assert_eq!(outcome.stdout, "");
    }
    generate(&format!("{A2}; device_ip=1:"), "--without-addresses").exits(0);
}

#[test]
fn live_compares_devices_addresses_sdids_and_chip() {
    let table = generate(A3, "").exits(0).stdout;
    for (lines, flags, expected, status) in [
        ("", "", "", 0),
        ("missing=1", "", "!live-device", 1),
        ("device_ip=1:198.19.7.7", "", "!live-address", 1),
        ("server_index=2", "", "!live-super-pod", 1),
        ("", "--chip a2", "!live-chip ?super-pods-ignored", 1),
        ("fault=call=hccn_tool action=crash", "", "?live-unknown", 2),
        ("model=a2", "", "!live-chip", 1),
        ("init_error=1", "", "!no-device", 1),
    ] {
        let outcome =
            validate(&format!("{A3}; {lines}"), &table, &format!("--format json {flags}"))
                .exits(status);
        assert_eq!(rules(&outcome), expected, "{lines}");
        assert_eq!(outcome.report().list("good_hosts").len(), usize::from(status == 0));
    }
    let table = generate(&format!("{A2}; {ADDRESSES}"), "").exits(0).stdout;
    let changed = format!("{A2}; missing=3; {}", ADDRESSES.replace("101.1", "101.9"));
    insta::assert_snapshot!("live", validate(&changed, &table, "").exits(1).table());
}

#[test]
fn a_copy_replaces_another_file_only_when_forced() {
    let machine = Machine::new(A2);
    let file = machine.sandbox.write("copy.json", "older");
    let line = "rank-table generate --distribute copy.json";
    assert_says(&machine.table(line).exits(1).stderr, "--force replaces it");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "older");
    let outcome = machine.table(&format!("{line} --force")).exits(0);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), outcome.stdout);
    machine.table(line).exits(0);
}
