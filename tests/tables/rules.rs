//! Runs the fixtures in cases.txt.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{example, rules};

const SHORT: [(&str, &str); 11] = [
    ("S0", "/server_list/0"),
    ("S1", "/server_list/1"),
    ("D0", "/server_list/0/device/0"),
    ("D1", "/server_list/0/device/1"),
    ("D2", "/server_list/1/device/0"),
    ("D3", "/server_list/1/device/1"),
    ("G", "/group_list/0"),
    ("R0", "/rank_list/0"),
    ("R1", "/rank_list/1"),
    ("L", "/rank_list/0/level_list/0"),
    ("A", "/rank_list/0/level_list/0/rank_addr_list/0"),
];

fn set_servers(table: &mut Value, servers: usize, ids: &[String]) {
    let server = |number: usize| {
        let device = |(at, id): (usize, &String)| {
            let rank = (number * ids.len() + at).to_string();
            json!({"device_id": id, "device_ip": format!("198.19.{number}.1{id}"), "rank_id": rank})
        };
        json!({"server_id": format!("n{number}"), "device": ids.iter().enumerate().map(device).collect_vec()})
    };
    table["server_list"] = (0..servers).map(server).collect();
    table["server_count"] = servers.to_string().into();
}

fn change(table: &mut Value, change: &str) {
    let (pointer, value) = change.split_once('=').unwrap_or((change.trim_start_matches('-'), ""));
    if pointer == "ids" {
        return set_servers(table, 1, &value.split(',').map(String::from).collect_vec());
    }
    if pointer == "twice" {
        let devices = table["server_list"][0]["device"].as_array().unwrap().iter();
        let ids = devices.map(|it| it["device_id"].as_str().unwrap().to_owned()).collect_vec();
        return set_servers(table, 2, &ids);
    }
    let long =
        |(short, long): &(&str, &str)| Some(format!("{long}{}", pointer.strip_prefix(short)?));
    let pointer = SHORT.iter().find_map(long).unwrap_or(pointer.to_owned());
    let repeated = |it: &Captures| it[1].repeat(it[2].parse().unwrap());
    let value = Regex::new(r"(\w)\*(\d+)").unwrap().replace(value, repeated);
    let value = (!value.is_empty()).then(|| serde_json::from_str(&value).unwrap());
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (table.pointer_mut(parent).unwrap(), value) {
        (Value::Array(items), value) => {
            let at: usize = key.parse().unwrap();
            drop(items.splice(at..items.len().min(at + 1), value));
        }
        (object, Some(value)) => object[key] = value,
        (object, None) => drop(object.as_object_mut().unwrap().shift_remove(key).unwrap()),
    }
}

#[test]
fn each_fixture_fires_its_rules_and_no_other() {
    let (sandbox, mut wrong) = (Sandbox::new(), Vec::new());
    let cases =
        include_str!("cases.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
    for case in cases {
        let (start, changes, expected) = case.split('|').map(str::trim).collect_tuple().unwrap();
        let (name, flags) = start.split_once(' ').unwrap_or((start, ""));
        let mut table = serde_json::from_str(&example(&format!("{name}.json"))).unwrap();
        changes.split(" ; ").filter(|it| !it.is_empty()).for_each(|it| change(&mut table, it));
        let file = sandbox.write("t.json", format!("{table:#}"));
        set_permissions(file, Permissions::from_mode(0o640)).unwrap();
        let outcome = sandbox.run(&format!("rank-table validate t.json --format json {flags}"));
        let found = rules(&outcome);
        if found != expected || outcome.status != Some(expected.contains('!').into()) {
            wrong.push(format!("{case}\n  gave '{found}' and {:?}", outcome.status));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
