//! What must hold for any table.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{example, json, ranks, rules};

/// For each server, its name and its devices in rank order.
fn servers() -> impl Strategy<Value = Vec<(String, Vec<u32>)>> {
    let devices = proptest::sample::subsequence((0..16).collect_vec(), 1..5).prop_shuffle();
    proptest::collection::vec(("[a-c\"\\\\é表 ]{0,6}", devices), 2..5)
}

/// `first` tells the servers of one table from another's.
fn table(servers: &[(String, Vec<u32>)], first: usize) -> Value {
    let mut next_rank = 0..;
    let server = |(number, (name, devices)): (usize, &(String, Vec<u32>))| {
        let device = |id| {
            let (address, rank) = (format!("198.19.{id}.{number}"), next_rank.next().unwrap());
            json!({"device_id": format!("{id}"), "device_ip": address, "rank_id": format!("{rank}")})
        };
        let devices = devices.iter().map(device).collect_vec();
        json!({"server_id": format!("n{number}{name}"), "note": [name], "device": devices})
    };
    let list = (first..).zip(servers).map(server).collect_vec();
    json!({"version": "1.0", "status": "completed", "server_count": list.len().to_string(), "server_list": list})
}

fn shuffle_keys(value: &Value, random: &mut fastrand::Rng) -> Value {
    match value {
        Value::Object(members) => {
            let mut members = members.iter().collect_vec();
            random.shuffle(&mut members);
            members.into_iter().map(|(key, it)| (key.clone(), shuffle_keys(it, random))).collect()
        }
        Value::Array(items) => items.iter().map(|item| shuffle_keys(item, random)).collect(),
        other => other.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_round_trip_through_version_1_2_changes_nothing(servers in servers()) {
        let (sandbox, table) = (Sandbox::new(), table(&servers, 1));
        sandbox.write("a.json", table.to_string());
        sandbox.run("rank-table convert a.json --to 1.2 --output b.json").exits(0);
        prop_assert_eq!(json(&sandbox.run("rank-table convert b.json --to 1.0").exits(0)), table);
    }

    #[test]
    fn merging_the_parts_gives_the_whole(servers in servers()) {
        let sandbox = Sandbox::new();
        sandbox.write("a.json", table(&servers[..1], 1).to_string());
        sandbox.write("b.json", table(&servers[1..], 2).to_string());
        prop_assert_eq!(json(&sandbox.run("rank-table merge a.json b.json").exits(0)), table(&servers, 1));
    }

    #[test]
    fn fix_undoes_numbers_comments_and_trailing_commas(servers in servers()) {
        let (sandbox, table) = (Sandbox::new(), table(&servers, 1));
        let numbers = regex::Regex::new(r#""(\d+)""#).unwrap();
        let spoilt = numbers.replace_all(&format!("{table:#}"), "$1 /* n */").replace("]\n", "], // end\n");
        sandbox.write("a.json", spoilt);
        prop_assert_eq!(json(&sandbox.run("rank-table convert a.json --fix").exits(0)), table);
    }

    #[test]
    fn a_bom_crlf_and_key_order_change_nothing(seed: u64, which in 0..6usize) {
        let name = ["v1.2", "v2.0", "group-cloud", "group-lab", "broken/many-faults", "broken/super-pods"][which];
        let (sandbox, clean) = (Sandbox::new(), example(&format!("{name}.json")));
        let shuffled = shuffle_keys(&serde_json::from_str(&clean).unwrap(), &mut fastrand::Rng::with_seed(seed));
        let saved = format!("\u{feff}{shuffled:#}").replace('\n', " \r\n").replace("  ", "\t");
        let [first, second] = [&clean, &saved].map(|text| {
            sandbox.write("t.json", text);
            rules(&sandbox.run("rank-table validate t.json --format json"))
        });
        prop_assert_eq!(&first, &second);
        if first.is_empty() {
            prop_assert_eq!(ranks(&clean), ranks(&saved));
        }
    }
}
