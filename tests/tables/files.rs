//! The examples, what an operator reads, and files as they really are.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use itertools::Itertools;
use serde_json::json;

use crate::support::{Running, Sandbox};
use crate::{assert_says, example, json, rules, with_examples};

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let files = fs::read_dir(sandbox.path().join(folder)).unwrap().flatten();
    let names = files.map(|it| format!("{folder}{}", it.file_name().display()));
    names.filter(|name| name.contains('.') && name != "servers.yaml").sorted().collect()
}

#[test]
fn every_example_passes_and_every_broken_one_fails() {
    let sandbox = with_examples();
    let good =
        sandbox.run(&format!("rank-table validate --strict {}", names(&sandbox, "").join(" ")));
    insta::assert_snapshot!("examples", good.exits(0).table());
    let validate =
        |name| sandbox.run(&format!("rank-table validate {name}")).exits(1).table().to_owned();
    insta::assert_snapshot!("broken", names(&sandbox, "broken/").iter().map(validate).join("\n"));
}

#[test]
fn show_lists_each_rank() {
    let sandbox = with_examples();
    let show =
        |name| sandbox.run(&format!("rank-table show {name}.json")).exits(0).table().to_owned();
    insta::assert_snapshot!(
        "show",
        ["v1.2", "group-cloud", "prefill-decode", "v2.0"].map(show).join("\n")
    );
    sandbox.run("rank-table show broken/many-faults.json").exits(1);
}

#[test]
fn what_is_not_a_table_is_named_at_once() {
    let table = example("v1.0.json");
    let utf16 =
        |bom: &[u8]| [bom, &table.encode_utf16().flat_map(u16::to_le_bytes).collect_vec()].concat();
    let edit = |old, new| table.replacen(old, new, 1).into_bytes();
    let cases: [(Vec<u8>, &str); 16] = [
        (utf16(b"\xff\xfe"), "the file is UTF-16"),
        (utf16(b""), "the file is UTF-16"),
        (b"".into(), "the file is empty"),
        (b"\x7fELF\x02\x01\x01\0\0".into(), "binary data"),
        ("[".repeat(1 << 20).into(), "nested deeper than the limit of 64"),
        (b"node01 slots=8\n".into(), "this is not JSON"),
        (b"{\"name\": 1}".into(), "JSON, but not a rank table"),
        (table.to_uppercase().into(), "server_list is misspelt"),
        (table[..200].into(), "never closed"),
        (table[..table.len() - 3].into(), "ends in the middle"),
        (edit("\"version\"", "'version'"), "straight double quotes"),
        (edit("\"1.0\",", "\"1.0\"，"), "full-width punctuation"),
        (edit("\"1.0\",", "\"1.0\""), "a comma is missing"),
        (edit("\"2\"", "${COUNT}"), "a placeholder was never filled in"),
        (edit("\"rank_id\": \"0\"", "\"rank_id\": \"\u{202e}\u{9b}\""), "rank_id is not a number"),
        ([b"{\"a\": \"\xb2\xe2\",", &table.as_bytes()[1..]].concat(), "is not UTF-8"),
    ];
    let sandbox = Sandbox::new();
    for (content, cause) in cases {
        sandbox.write("t.json", content);
        assert_says(sandbox.run("rank-table validate t.json").exits(1).table(), cause);
    }
    assert_says(&sandbox.run("rank-table validate /dev/zero").exits(1).stdout, "binary data");
    assert_says(&sandbox.run("rank-table validate absent.json").exits(2).stderr, "No such file");
    sandbox.write("t.json", &table);
    let some = sandbox.run("rank-table validate t.json absent.json --format json").exits(2);
    assert_eq!(rules(&some), "?not-tested");
}

#[test]
fn text_around_a_table_is_judged_as_its_reader_would() {
    let sandbox = Sandbox::new();
    for (content, expected) in [
        (example("v1.0.json").repeat(2), "?trailing-text"),
        (example("v2.0.json").repeat(2), "!syntax"),
        (format!("/*\n  Save as: hccl.json\n*/\n{}", example("v1.0.json")), "!strict-json"),
        (format!("\u{feff}{}", example("prefill-decode.json")), "?byte-order-mark other-reader"),
        (example("v1.0.json").replacen('{', "{\"status\": \"no\",", 1), "?repeated-key"),
    ] {
        sandbox.write("t.json", content);
        assert_eq!(rules(&sandbox.run("rank-table validate t.json --format json")), expected);
    }
}

#[test]
fn the_file_itself_must_suit_its_reader() {
    let sandbox = Sandbox::new();
    let check =
        |line: &str| rules(&sandbox.run(&format!("rank-table validate --format json {line}")));
    for name in ["t.JSON", "t.json.bak", "a.json.d/t.json"] {
        sandbox.write(name, example("v1.0.json"));
        assert_eq!(check(name), "!file-name");
    }
    sandbox.write("any-name", example("v2.0.json"));
    assert_eq!(check("any-name"), "");

    let file = sandbox.write("t.json", example("mindie.json"));
    for (mode, expected) in [(0o644, "!mindie-file"), (0o600, ""), (0o640, "")] {
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        assert_eq!(check("t.json --for mindie"), expected);
    }
    symlink(&file, sandbox.path().join("link")).unwrap();
    assert_eq!(check("link"), "");
    assert_eq!(check("link --for mindie,torch-npu"), "!mindie-file !torch-npu");

    let padded = format!("{{\"padding\": \"{}\",", "x".repeat(40 << 20));
    sandbox.write("t.json", example("mindie.json").replacen('{', &padded, 1));
    assert_eq!(check("t.json --for mindie"), "!file-size !mindie-file");

    File::create(&file).unwrap().set_len((1 << 30) + 1).unwrap();
    assert_says(sandbox.run("rank-table validate t.json").exits(1).table(), "over 1 GiB");
}

#[test]
fn mindie_takes_512_ranks() {
    let sandbox = Sandbox::new();
    for (servers, status) in [(32, 0), (33, 1)] {
        let server = |number| {
            let addresses = (0..16).map(|device| format!("198.19.{device}.{number}")).join(", ");
            format!("- {{id: 198.18.0.{number}, device_ips: [{addresses}]}}\n")
        };
        sandbox.write("s.yaml", format!("servers:\n{}", (1..=servers).map(server).join("")));
        let outcome = sandbox.run("rank-table generate --config s.yaml --to mindie").exits(status);
        assert_eq!(outcome.stderr.contains("MindIE's ranks end at 511 (16 times)"), status == 1);
    }
}

#[test]
fn a_fault_in_a_config_map_has_its_place_in_that_file() {
    let table = example("v1.0.json").replace("198.19.100.2", "198.19.100.256");
    let one_line = table.split_whitespace().join(" ");
    let as_json = json!({"kind": "ConfigMap", "data": {"hccl.json": table}});
    let sandbox = Sandbox::new();
    for file in [
        format!("{as_json:#}"),
        json!({"kind": "List", "items": [{"data": {"ca.crt": ""}}, as_json]}).to_string(),
        format!("kind: List\nitems:\n- data: {{a: b}}\n- data:\n    hccl.json: '{one_line}'\n"),
        example("configmap.yaml").replace("198.19.100.2", "198.19.100.256"),
        format!(
            "kind: Job\r\n---\r\n# 表\r\nkind: ConfigMap\r\ndata:\r\n  hccl.json: '{one_line}'\r\n"
        ),
        format!("kind: ConfigMap\ndata:\n  hccl.json: {}\n", json!(table)),
    ] {
        let input = File::open(sandbox.write("map", &file)).unwrap();
        let command = &mut sandbox.command("rank-table validate - --format json");
        let report = json(&Running::with_input(command, input).finish().exits(1));
        let at =
            |key: &str| report["findings"][0]["blame"]["place"][key].as_u64().unwrap() as usize - 1;
        let found: String =
            file.lines().nth(at("line")).unwrap().chars().skip(at("column")).collect();
        assert!(found.trim_start_matches('\\').starts_with("\"198.19.100.256"), "{found}\n{file}");
    }
}

#[test]
fn every_repeat_of_a_fault_has_its_place() {
    let server = |rank| json!({"server_id": format!("n{rank}"), "device": [{"device_id": 0, "rank_id": format!("{rank}"), "device_ip": format!("198.19.0.{rank}")}]});
    let table = json!({"version": "1.0", "status": "completed", "server_list": (0..100).map(server).collect_vec()});
    let sandbox = Sandbox::new();
    sandbox.write("t.json", table.to_string());
    assert_says(
        sandbox.run("rank-table validate t.json").table(),
        "and 85 more, which --all lists",
    );
    assert_eq!(
        sandbox.run("rank-table validate t.json --all").stdout.matches("--> t.json:1:").count(),
        100
    );
    let report = json(&sandbox.run("rank-table validate t.json --format json"));
    let column = table.to_string().rfind("\"device_id\":0").unwrap() + 13;
    assert_eq!(
        report["findings"][0]["evidence"][99],
        format!("line 1, column {column}: 0: this is a number")
    );
}
