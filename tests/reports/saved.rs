//! `commdiag report`: saved runs, old ones, damaged ones, and their schema.

use std::process::Command;

use serde_json::{Value, json};

use crate::machine::{A2, H100, Machine};
use crate::made::{self, read, saved};
use crate::support::{Outcome, Running, Sandbox};
use crate::{BURN_IN, EXPLAIN, INIT_CHECK, PREFLIGHT, RING_TEST, SCHEMA_1, VALIDATE, with_log};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json");

/// Real runs, and their statuses.
fn runs() -> [(String, i32); 9] {
    [
        (format!("{INIT_CHECK} --groups tp=2 -x NCCL_DEBUG=WARN -x MY_TOKEN=x"), 0),
        (RING_TEST.to_owned(), 0),
        ("mesh-test --backend tcp --tolerance 99 --ranks-per-host 3".to_owned(), 0),
        (format!("{INIT_CHECK} --iface nosuch0"), 1),
        (format!("{RING_TEST} --ranks-per-host 1"), 2),
        (BURN_IN.to_owned(), 0),
        (format!("{PREFLIGHT} --iface nosuch0"), 1),
        (VALIDATE.to_owned(), 1),
        (EXPLAIN.to_owned(), 1),
    ]
}

const OUTPUTS: &str = "--output run.json --output run.html --output run.csv --output run.prom";

#[track_caller]
fn assert_renders_again(sandbox: &Sandbox, live: Outcome, status: i32) {
    assert_eq!(sandbox.run("report run.json").exits(status).stdout, live.exits(status).stdout);
    for format in ["json", "html", "csv", "prom"] {
        let again = sandbox.run(&format!("report run.json --format {format}")).exits(status);
        assert_eq!(again.stdout, read(sandbox, &format!("run.{format}")));
    }
}

#[test]
fn a_saved_run_renders_as_the_live_one_did() {
    for (line, status) in runs() {
        let sandbox = with_log();
        assert_renders_again(&sandbox, sandbox.run(&format!("{line} {OUTPUTS}")), status);
    }
}

#[test]
fn so_does_a_sweep_in_the_columns_of_nccl_tests() {
    let sandbox = Sandbox::new();
    let live = sandbox.run(&format!("{BURN_IN} --format nccl-tests --output run.json")).exits(0);
    assert_eq!(sandbox.run("report run.json --format nccl-tests").exits(0).stdout, live.stdout);
}

#[test]
fn so_does_a_run_on_accelerators() {
    let crash = format!("{A2}; fault=device=2 call=HcclAllReduce action=crash");
    for (host, line, status) in [(H100, "ring-test --tolerance 99", 0), (&crash, "init-check", 1)] {
        let machine = Machine::new(host);
        assert_renders_again(&machine.sandbox, machine.table(&format!("{line} {OUTPUTS}")), status);
    }
}

#[test]
fn figures_survive_to_the_last_digit() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut report = made::sweep(|_| 1.0);
    made::each(&mut report, "results").for_each(|it| it["busbw"] = (random.f64() / 7e3).into());
    let again = saved(&report).run("report run.json --format json").exits(0).stdout;
    for result in made::each(&mut report, "results") {
        assert!(again.contains(&format!("\"busbw\": {},", result["busbw"])), "{result}");
    }
}

#[track_caller]
fn assert_within(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, it)| assert_within(it, &new[key], &format!("{path}.{key}"))),
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(at, it)| assert_within(it, &new[at], path));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_report_of_schema_1_still_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("run.json", SCHEMA_1);
    let again = sandbox.run("report run.json --format json").exits(1).stdout;
    assert_within(
        &serde_json::from_str(SCHEMA_1).unwrap(),
        &serde_json::from_str(&again).unwrap(),
        "",
    );
    insta::assert_snapshot!("schema_1", sandbox.run("report run.json").exits(1).table());
}

#[test]
fn a_report_opens_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let table = |bytes: Vec<u8>| {
        sandbox.write("run.json", bytes);
        sandbox.run("report run.json").exits(1).stdout
    };
    let from_windows = format!("\u{feff}{}", SCHEMA_1.trim_end().replace('\n', " \r\n"));
    let from_powershell = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with_later_field = SCHEMA_1.replacen('{', r#"{"later": [1],"#, 1);
    for variant in [from_windows.into(), from_powershell, with_later_field.into()] {
        assert_eq!(table(variant), table(SCHEMA_1.into()));
    }
}

#[test]
fn a_report_with_no_hosts_shows_its_places() {
    let mut report = made::cluster("explain", 0, 1);
    report["backend"] = Value::Null;
    report["findings"] = json!([serde_json::from_str::<Value>(SCHEMA_1).unwrap()["findings"][1]]);
    let sandbox = saved(&report);
    for format in ["table", "html", "csv"] {
        let shown = sandbox.run(&format!("report run.json --format {format}")).exits(0).stdout;
        assert!(shown.contains("table.json:7:3"), "{shown}");
    }
    sandbox.run("report run.json --strict --format prom").exits(1);
    report["command"] = "mesh-test".into();
    saved(&report).run("report run.json").exits(0);
}

#[test]
fn a_command_with_a_table_of_its_own_keeps_it() {
    let mut report = made::cluster("explain", 0, 1);
    report["table"] = json!(["7 | <a> \u{1b}[2J", "  | ^^^ here"]);
    let sandbox = saved(&report);
    assert_eq!(
        sandbox.run("report run.json").exits(0).stdout,
        "7 | <a> \\u{1b}[2J\n  | ^^^ here\n"
    );
    assert!(sandbox.run("report run.json --format html").stdout.contains("7 | &lt;a&gt;"));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let changed = |pointer: &str, value: Value| {
        let mut report = made::mesh(2, 1, |_, _| 1.0);
        made::blame(&mut report, 1);
        *report.pointer_mut(pointer).unwrap() = value;
        serde_json::to_string_pretty(&report).unwrap()
    };
    let later_code = changed("/findings/0/code", "new-cause".into());
    let cases = [
        ("empty", String::new()),
        ("table", "PASS ring-test over tcp".to_owned()),
        ("rank-table", r#"{"version": "1.0", "server_list": []}"#.to_owned()),
        ("cut", SCHEMA_1[..SCHEMA_1.find("\"findings\"").unwrap()].to_owned()),
        ("appended", "{\"schema\": 1}\n{\"schema\": 1}".to_owned()),
        ("deep", format!("{{\"schema\": 1, \"hosts\": {}", "[".repeat(100_000))),
        ("newer", changed("/schema", 2.into())),
        ("newer-shape", r#"{"schema": 2, "hosts": {}}"#.to_owned()),
        ("later-code", later_code.replace(env!("CARGO_PKG_VERSION"), "99.0.0")),
        ("wrong-type", changed("/seconds", "long".into())),
        ("host-twice", changed("/hosts/1/name", "node001".into())),
        ("rank-number", changed("/ranks/1/rank", 7.into())),
        ("rank-host", changed("/ranks/1/host", "elsewhere".into())),
        ("link-end", changed("/links/0/to/rank", 9.into())),
        ("verdict", changed("/verdict", "pass".into())),
    ];
    let sandbox = Sandbox::new();
    let mut errors = sandbox.run("report missing").exits(2).stderr;
    for (name, text) in cases {
        sandbox.write(name, text);
        let outcome = sandbox.run(&format!("report {name}")).exits(2);
        assert_eq!(outcome.stdout, "");
        errors += &outcome.stderr;
    }
    insta::assert_snapshot!("refusals", errors.replace(env!("CARGO_PKG_VERSION"), "THIS"));
}

#[test]
fn no_figure_however_absurd_makes_it_panic() {
    fn set(value: &mut Value, figure: f64) {
        match value {
            Value::Number(number) if number.is_f64() => *value = figure.into(),
            Value::Number(number) if number.as_u64() > Some(100) => *value = (figure as u64).into(),
            Value::Array(items) => items.iter_mut().for_each(|item| set(item, figure)),
            Value::Object(fields) => fields.values_mut().for_each(|value| set(value, figure)),
            _ => {}
        }
    }
    for (command, figure) in
        itertools::iproduct!(["mesh-test", "bench", "init-check"], [0.0, -1.0, 1e-320, f64::MAX])
    {
        let mut report: Value = serde_json::from_str(SCHEMA_1).unwrap();
        report["command"] = command.into();
        let sandbox = saved(&report);
        set(&mut report, figure);
        sandbox.write("odd.json", report.to_string());
        for files in ["odd.json --baseline run.json", "run.json --baseline odd.json"] {
            let line = format!(
                "report {files} --output a.html --output a.csv --output a.prom --output a.json"
            );
            sandbox.run(&line).exits(1);
            assert_eq!(sandbox.run("report a.json").exits(1).stderr, "");
        }
    }
}

#[test]
fn the_published_schema_is_current() {
    let schema = Sandbox::new().run("report --schema").exits(0).stdout;
    assert!(
        schema == std::fs::read_to_string(SCHEMA).unwrap(),
        "rewrite it: cargo run -- report --schema > docs/report.schema.json"
    );
}

#[test]
#[ignore = "needs jsonschema, from Debian's python3-jsonschema"]
fn reports_keep_to_the_schema() {
    let sandbox = with_log();
    let validate = |report: &str| {
        let file = sandbox.write("checked.json", report);
        Running::start(Command::new("/usr/bin/jsonschema").arg("--instance").arg(file).arg(SCHEMA))
            .finish()
    };
    sandbox.run(&format!("{RING_TEST} --output old.json")).exits(0);
    for (line, _) in runs() {
        validate(&sandbox.run(&format!("{line} --format json --output run.json")).stdout).exits(0);
        validate(&sandbox.run("report run.json --baseline old.json --format json").stdout).exits(0);
    }
    validate(SCHEMA_1).exits(0);
    for (right, wrong) in [
        ("\"schema\": 1", "\"schema\": 2"),
        ("\"slow\"", "\"sluggish\""),
        ("\"verdict\"", "\"outcome\""),
    ] {
        validate(&SCHEMA_1.replace(right, wrong)).exits(1);
    }
}
