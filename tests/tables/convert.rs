//! The subcommands that write tables from files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::{assert_says, example, json, ranks, with_examples};

fn value(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn each_dialect_keeps_its_ranks_as_a_table_and_as_a_host_source() {
    let sandbox = with_examples();
    for (name, hosts) in [
        ("configmap.yaml", "node01 slots=2\nnode02 slots=2\n"),
        ("v1.1.json", "198.18.0.1 slots=1\n198.18.0.2 slots=1\n"),
        ("v1.2.json", "198.18.0.1 slots=2\n198.18.0.2 slots=2\n"),
        ("group-cloud.json", "198.18.0.10 slots=1\n198.18.0.9 slots=1\n"),
        ("group-lab.json", "node01 slots=2\n"),
        ("prefill-decode.json", "198.18.0.1 slots=1\n198.18.0.2 slots=1\n"),
        ("mindie-global.json", "198.18.0.1 slots=1\n198.18.0.2 slots=1\n"),
    ] {
        let converted = sandbox.run(&format!("rank-table convert {name} --to 1.0")).exits(0);
        assert_eq!(ranks(&converted.stdout), ranks(&example(name)));
        assert_says(&converted.stderr, "rank order:");
        assert_eq!(sandbox.run(&format!("rank-table convert {name} --to hostfile")).stdout, hosts);

        let listed =
            json(&sandbox.run(&format!("ring-test --dry-run --format json --rank-table {name}")));
        let line = |it: &Value| format!("{} slots={}\n", it["name"].as_str().unwrap(), it["ranks"]);
        assert_eq!(listed["hosts"].as_array().unwrap().iter().map(line).collect::<String>(), hosts);
    }
    let lab = json(&sandbox.run("ring-test --dry-run --format json --rank-table group-lab.json"));
    assert_eq!(lab["hosts"][0]["devices"], json!([1, 0]));
}

#[test]
fn what_the_data_does_not_allow_is_refused() {
    let sandbox = with_examples();
    sandbox.write("cpu.json", example("v1.1.json").replacen("\"device_id\": \"0\",", "", 1));
    sandbox.write("two.json", example("v1.0.json") + &example("mindie.json"));
    for (line, status, cause) in [
        ("rank-table merge two.json", 1, "more JSON after its table"),
        ("rank-table convert two.json --fix", 1, "more JSON after its table"),
        ("rank-table merge v2.0.json v2.0.json", 1, "local_id 0 of 'rack-a' is in several tables"),
        ("rank-table merge v2.0.json v1.0.json", 1, "does not merge with another dialect"),
        ("rank-table convert v2.0.json --to 1.0", 2, "names no servers"),
        ("rank-table convert cpu.json --to 1.0", 2, "runs on the CPU"),
        ("rank-table convert v1.0.json --to mindie", 2, "give it a host_ip"),
        ("rank-table convert broken/repairable.json --to 1.0", 1, "convert --fix repairs this"),
        ("rank-table convert broken/many-faults.json --fix", 1, "no one right answer"),
        ("rank-table merge v1.0.json v1.0.json", 1, "each time with device 0"),
        ("rank-table merge v1.0.json mindie.json", 1, "device_ip is repeated"),
        ("ring-test --dry-run --rank-table v2.0.json", 2, "names no hosts"),
        (
            "ring-test --dry-run --rank-table broken/template.json",
            2,
            "line 9: device_ip is an unfilled",
        ),
    ] {
        let outcome = sandbox.run(line).exits(status);
        assert_says(&outcome.stderr, cause);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn the_cloud_form_has_two_orders() {
    let sandbox = with_examples();
    let idle =
        r#""group_list": [{"group_name": "ps", "device_count": "0", "instance_list": null},"#;
    let table = example("group-cloud.json").replace("\"group_list\": [", idle);
    sandbox.write("job.json", table.replace("\"group_count\": \"1\"", "\"group_count\": \"2\""));
    sandbox.run("rank-table convert job.json --to 1.0").exits(1);
    let outcome = sandbox.run("rank-table convert job.json --to 1.0 --order modelarts").exits(0);
    assert_eq!(ranks(&outcome.stdout), "198.18.0.9/3@198.19.103.9 198.18.0.10/6@198.19.106.10");
    assert_says(&outcome.stderr, "rank order: the ModelArts launcher's");
}

#[test]
fn fix_lists_each_change() {
    let outcome = with_examples().run("rank-table convert broken/repairable.json --fix").exits(0);
    assert_eq!(json(&outcome), value(&example("v1.0.json")));
    insta::assert_snapshot!("fix", outcome.stderr);
}

#[test]
fn merge_renumbers_and_keeps_pods_and_unknown_keys() {
    let sandbox = with_examples();
    let other = example("v1.2.json").replace("node0", "next0").replace("198.19.10", "198.19.11");
    let other = other
        .replace("\"7\",", "\"8\", \"hall\": \"b\",")
        .replace("\"rank_id\"", "\"numa\": [0], \"rank_id\"");
    sandbox.write(
        "other.json",
        other
            .replacen('{', "{\"site\": {\"a\": null},", 1)
            .replace("\"host_ip", "\"rack\": 4, \"host_ip"),
    );
    let merged = json(&sandbox.run("rank-table merge v1.2.json other.json").exits(0));
    let last = &merged["server_list"][3];
    assert_eq!(
        [&merged["server_count"], &last["device"][1]["rank_id"], &merged["version"]],
        ["4", "7", "1.2"]
    );
    assert_eq!(
        [&merged["site"], &last["rack"], &last["device"][1]["numa"]],
        [&json!({"a": null}), &json!(4), &json!([0])]
    );
    let members = json!([{"server_id": "next01"}, {"server_id": "next02"}]);
    assert_eq!(
        merged["super_pod_list"][1],
        json!({"super_pod_id": "8", "server_list": members, "hall": "b"})
    );
}

#[test]
fn a_file_is_private_and_replaced_only_when_forced() {
    let sandbox = with_examples();
    let file = sandbox.path().join("new.json");
    let line = "rank-table generate --config servers.yaml --output new.json";
    assert_eq!(sandbox.run(line).exits(0).stdout, "");
    let first = fs::read_to_string(&file).unwrap();
    assert_eq!(ranks(&first), ranks(&example("v1.0.json")));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    assert_says(&sandbox.run(&format!("{line} --to mindie")).exits(2).stderr, "--force");
    assert_says(
        &sandbox.run(&format!("{line} --devices 2 --force")).exits(2).stderr,
        "has no device 2",
    );
    assert_says(&sandbox.run(&format!("{line}.txt")).exits(2).stderr, "ends in .json");
    assert_eq!(fs::read_to_string(&file).unwrap(), first);
    sandbox.run(&format!("{line} --to mindie --devices 1 --force")).exits(0);
    sandbox.run("rank-table validate new.json --for mindie --strict").exits(0);
    assert_eq!(
        ranks(&fs::read_to_string(&file).unwrap()),
        "node01/1@198.19.101.1 node02/1@198.19.101.2"
    );
}

#[test]
fn prefill_comes_first() {
    let line =
        "rank-table generate --config servers.yaml --devices 0 --to prefill-decode --prefill 1";
    assert_eq!(json(&with_examples().run(line).exits(0)), value(&example("prefill-decode.json")));
}

#[test]
fn version_2_0_merges_with_its_own_kind() {
    let sandbox = with_examples();
    let other = example("v2.0.json").replace("rack-a", "rack-b").replace("198.19.10", "198.19.11");
    let mut other = value(&other);
    (other["rank_list"][0]["rank_id"], other["topo_file_path"]) = (json!(9), json!("topo.json"));
    sandbox.write("other.json", other.to_string());
    let merged = sandbox.run("rank-table merge v2.0.json other.json").exits(0);
    assert_eq!(
        ranks(&merged.stdout),
        "rack-a/0@198.19.100.1 rack-a/1@198.19.101.1 rack-b/1@198.19.111.1 rack-b/0@198.19.110.1"
    );
    assert_eq!(json(&merged)["topo_file_path"], "topo.json");
}

#[test]
fn super_pod_data_is_kept_or_its_loss_is_told() {
    let sandbox = with_examples();
    let run = |table: &Value, flags: &str| {
        sandbox.write("t.json", table.to_string());
        sandbox.run(&format!("rank-table convert t.json --to {flags}")).exits(0)
    };
    let mut table = value(&example("v1.2.json"));
    table["super_pod_list"][0]["server_list"][1]["slot"] = json!(3);
    assert_eq!(json(&run(&table, "1.2")), table);

    table.as_object_mut().unwrap().shift_remove("super_pod_list");
    let device = |table: &Value| table["server_list"][1]["device"][1].clone();
    assert_eq!(device(&json(&run(&table, "mindie"))), device(&table));
    assert_says(&run(&table, "1.0").stderr, "no super pods or SDIDs");

    let mut global = value(&example("mindie-global.json"));
    let members = json!([{"server_id": "198.18.0.1"}, {"server_id": "198.18.0.2"}]);
    let (group, pods) = (
        &mut global["server_group_list"][1],
        json!([{"super_pod_id": "4", "server_list": members}]),
    );
    group["super_pod_list"] = pods.clone();
    for server in 0..2 {
        group["server_list"][server]["device"][0]["super_device_id"] = json!(server.to_string());
    }
    let converted = run(&global, "1.2");
    assert_eq!(json(&converted)["super_pod_list"], pods);
    assert_says(&converted.stderr, "left out: group_id, device_logical_id");
}

#[test]
fn another_nics_address_does_not_become_a_device_ip() {
    let sandbox = with_examples();
    let mut workers = value(&example("prefill-decode.json"));
    for (list, sdid) in [("prefill_device_list", "0"), ("decode_device_list", "4194304")] {
        (workers[list][0]["super_pod_id"], workers[list][0]["super_device_id"]) =
            (json!("1"), json!(sdid));
    }
    let mut nodes = value(&example("v1.1.json"));
    nodes["node_list"][1]["ranks"][0]["rank_ip"] = json!("198.18.0.2");
    for (table, first) in [(workers, "-"), (nodes, "198.19.100.1")] {
        sandbox.write("t.json", table.to_string());
        let converted = sandbox.run("rank-table convert t.json --to 1.2").exits(0);
        assert_eq!(ranks(&converted.stdout), format!("198.18.0.1/0@{first} 198.18.0.2/0@-"));
        assert_says(&converted.stderr, "not those of the devices' own ports are left out");
    }
}
