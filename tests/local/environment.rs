//! The ranks' environment: its layers, its secrets, and scripts that misbehave.

use std::fs;

use serde_json::{Value, json};

use crate::INIT_CHECK;
use crate::support::{Action, Report, Running, Sandbox, Trap};

fn setting<'a>(report: &'a Report, name: &str) -> &'a Value {
    let settings = report["hosts"][0]["environment"].as_array().unwrap();
    settings.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}"))
}

#[test]
fn flag_beats_config_beats_caller_beats_script() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "export NCCL_A=script NCCL_B=script NCCL_C=script NCCL_D=script");
    sandbox.write("c.yaml", "hosts: localhost\nenv: {NCCL_A: config, NCCL_B: 010}");
    let trap = Trap::new(sandbox.path(), Action::Hold, 0, "start");
    let line = format!("{INIT_CHECK} --config c.yaml --env-script env.sh -x NCCL_A=flag");
    let mut command = sandbox.command(&format!("{line} {}", trap.flags));
    command.envs(["NCCL_A", "NCCL_B", "NCCL_C"].map(|name| (name, "caller")));
    command.env("HCCL_IF_IP", "127.0.0.1").env("COMMDIAG_SSH_PASSWORD", "hunter2");
    let run = Running::start(&mut command);

    trap.await_sprung();
    let environments = sandbox.processes().into_iter().map(|it| fs::read(it.join("environ")));
    let mut environments = environments.flatten().map(|it| String::from_utf8(it).unwrap());
    let rank = environments.find(|it| it.contains("\0RANK=0\0")).unwrap();
    for expected in ["NCCL_A=flag", "NCCL_B=010", "NCCL_C=caller", "NCCL_D=script", "WORLD_SIZE=4"]
    {
        assert!(rank.split('\0').any(|it| it == expected), "no {expected} in {rank:?}");
    }
    assert!(!rank.contains("hunter2"));
    trap.release();

    let report = run.finish().passes();
    let sources = ["NCCL_A", "NCCL_B", "NCCL_C", "NCCL_D", "HCCL_IF_IP"];
    let sources = sources.map(|name| &setting(&report, name)["source"]);
    assert_eq!(sources, ["flag", "config", "caller", "script", "host"]);
    let overrode = &setting(&report, "NCCL_A")["overrode"];
    for (index, source) in ["config", "caller", "script"].into_iter().enumerate() {
        assert_eq!(overrode[index], json!({"value": source, "source": source}));
    }
}

#[test]
fn secrets_stay_out_of_the_report() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "export INNOCENT=hunter2 NCCL_AUTH=hunter2");
    let flags = "--env-script env.sh -x HF_TOKEN=hunter2 -x PROXY=http://u:hunter2@proxy \
                 -x NCCL_IB_PKEY=0x7fff";
    for format in ["table", "json"] {
        let outcome = sandbox.run(&format!("init-check --backend tcp --format {format} {flags}"));
        let printed = outcome.exits(0).stdout;
        assert!(!printed.contains("hunter2") && printed.contains("0x7fff"), "{printed}");
    }
}

#[test]
fn a_script_that_cannot_be_sourced_is_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("exits.sh", "echo no licence; exit 3");
    sandbox.write("hangs.sh", "sleep 600");
    for (script, phrase) in [
        ("missing.sh", "No such file"),
        (".", "directory"),
        ("exits.sh", "ended its shell"),
        ("hangs.sh", "did not finish"),
    ] {
        let outcome = sandbox.run(&format!("{INIT_CHECK} --timeout 3s --env-script {script}"));
        outcome.in_under(10).fails().assert_blames("localhost", "remote-env-missing", phrase);
        sandbox.assert_nothing_left();
    }
}

#[test]
fn the_trace_of_a_script_that_fails_keeps_its_secrets() {
    let sandbox = Sandbox::new();
    let script = "set -ex; export HF_TOKEN='hunter2 hunter2'; true --api-key hunter2 \
        ; true https://u:hunter2@proxy/?a=b; false";
    sandbox.write("env.sh", script);
    let outcome = sandbox.run(&format!("{INIT_CHECK} --env-script env.sh")).exits(1);
    assert!(outcome.stdout.contains("true --api-key (hidden)"), "{}", outcome.stdout);
    assert!(!outcome.stdout.contains("hunter2"), "{}", outcome.stdout);
}

#[test]
fn a_script_that_returns_a_failure_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "echo no driver; false");
    let report = sandbox.run(&format!("{INIT_CHECK} --env-script env.sh")).passes();
    assert_eq!(report.finding()["evidence"], json!(["no driver"]));
    sandbox.run(&format!("{INIT_CHECK} --env-script env.sh --strict")).exits(1);
}

#[test]
fn what_a_script_leaves_in_the_background_neither_delays_nor_outlives_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "sleep 600 &\nread -r answer\nyes | head -c 3000000\ntrue");
    sandbox.run(&format!("{INIT_CHECK} --env-script '~/env.sh'")).passes();
    sandbox.assert_nothing_left();
}

#[test]
fn a_script_may_change_the_state_of_its_shell() {
    let sandbox = Sandbox::new();
    for script in
        ["set -euo pipefail", "true & wait", "set -x; cd /; PATH=/nowhere", "exec >/dev/null 2>&1"]
    {
        sandbox.write("env.sh", format!("{script}\nexport NCCL_A=1"));
        let report = sandbox.run(&format!("{INIT_CHECK} --env-script env.sh")).passes();
        assert_eq!(setting(&report, "NCCL_A")["value"], "1", "{script}");
    }
}

#[test]
fn escape_codes_from_a_host_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let noise = "\x1b[31mred\x1b]0;title\x07\u{9b}2J\u{202e}";
    sandbox.write("env.sh", format!("echo '{noise}'; export NCCL_A='{noise}'; false"));
    for format in ["table", "json"] {
        let line = format!("init-check --backend tcp --format {format} --env-script env.sh");
        let outcome = sandbox.run(&line).exits(0);
        outcome.assert_plain();
        assert!(outcome.stdout.contains("31mred"), "{}", outcome.stdout);
    }
}
