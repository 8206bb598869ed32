//! `--output`: what is refused before the run, and what survives a failure after it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::made::{self, read, saved};
use crate::support::{CLEAN_UP, Report, Running, Sandbox, within};
use crate::{INIT_CHECK, RING_TEST};

#[test]
fn a_bad_output_is_refused_before_the_run() {
    let sandbox = saved(&made::mesh(2, 1, |_, _| 1.0));
    sandbox.write("folder.json/file", "");
    fs::set_permissions(sandbox.write("locked.json", "kept"), Permissions::from_mode(0o444))
        .unwrap();
    // Every run sources this.
    sandbox.write("env.sh", "touch ran");
    let long = format!("--output {}.json", "x".repeat(300));
    let flags = [
        "--output report.txt",
        "--output -",
        "--output missing/run.json",
        "--output folder.json",
        "--output new.json/",
        "--output run.json/inside.json",
        "--output locked.json",
        &long,
        "--output new.json --output ./new.json",
        "--output new.csv --good-hosts new.csv",
        "--good-hosts missing/good",
        "--format nccl-tests",
        "--baseline missing.json",
        "--baseline env.sh",
    ];
    let refusal = |flags| {
        let outcome = sandbox.run(&format!("{RING_TEST} --env-script ./env.sh {flags}")).exits(2);
        assert!(outcome.stdout.is_empty() && !sandbox.path().join("ran").exists(), "{flags}");
        format!("{flags}\n    {}", outcome.stderr).replace(&"x".repeat(300), "LONG")
    };
    insta::assert_snapshot!("refusals", flags.map(refusal).concat());
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 4, "nothing is left behind");
    assert!(
        sandbox.run("report run.json --format nccl-tests").exits(2).stderr.contains("only bench")
    );
    sandbox.run(&format!("{INIT_CHECK} --env-script ./env.sh")).exits(0);
    assert!(sandbox.path().join("ran").exists());
}

#[test]
fn no_output_replaces_an_input() {
    let sandbox = saved(&made::mesh(2, 1, |_, _| 1.0));
    let table = r#"{"version": "1.0", "status": "completed", "server_count": "1",
        "server_list": [{"server_id": "localhost", "device": [{"device_id": "0", "rank_id": "0"}]}]}"#;
    sandbox.write("table.json", table);
    sandbox.write("hosts.csv", "localhost\n");
    sandbox.write("site/by-table.yaml", "rank_table: ../table.json");
    sandbox.write("site/by-file.yaml", "hostfile: ../hosts.csv");
    symlink("run.json", sandbox.path().join("latest.json")).unwrap();
    let inputs = || ["run.json", "table.json", "hosts.csv"].map(|name| read(&sandbox, name));
    let before = inputs();
    for line in [
        "report run.json --output run.json",
        "report latest.json --output=site/../run.json",
        "ring-test --backend tcp --baseline=run.json --output latest.json",
        "ring-test --backend tcp --rank-table table.json --output table.json",
        "ring-test --backend tcp --config site/by-table.yaml --output table.json",
        "ring-test --backend tcp --hostfile hosts.csv --good-hosts hosts.csv",
        "ring-test --backend tcp --config site/by-file.yaml --good-hosts hosts.csv",
    ] {
        let error = sandbox.run(line).exits(2).stderr;
        assert!(error.contains("this run also reads or writes that file"), "{line}: {error}");
    }
    let input = File::open(sandbox.path().join("run.json")).unwrap();
    Running::with_input(&mut sandbox.command("report /dev/stdin --output run.json"), input)
        .finish()
        .exits(2);
    assert_eq!(inputs(), before);
}

#[test]
fn an_older_file_is_replaced_whole_and_keeps_its_mode() {
    let sandbox = saved(&made::mesh(2, 1, |_, _| 1.0));
    let path = sandbox.write("kept/OUT.CSV", "older");
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    symlink(&path, sandbox.path().join("link.CSV")).unwrap();
    let reader = File::open(&path).unwrap();
    sandbox.run("report run.json --output link.CSV").exits(0);
    assert!(read(&sandbox, "kept/OUT.CSV").starts_with("record,"));
    assert_eq!(std::io::read_to_string(reader).unwrap(), "older");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_output_that_fails_late_loses_neither_the_others_nor_the_run() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path().join("gone")).unwrap();
    sandbox.write("env.sh", "rmdir gone");
    let flags = "--env-script ./env.sh --output gone/run.json --output run.csv --good-hosts good";
    let mut command = sandbox.command(&format!("{INIT_CHECK} {flags}"));
    let outcome = Running::start(command.env("TMPDIR", sandbox.path())).finish().exits(2);
    assert!(
        outcome.stdout.starts_with("PASS") && outcome.stderr.contains("gone/run.json"),
        "{}",
        outcome.stderr
    );
    assert!(read(&sandbox, "run.csv").contains(",init-check,pass,"));
    assert_eq!(read(&sandbox, "good"), "localhost\n");
    let (_, advice) = outcome.stderr.split_once("with: commdiag ").unwrap();
    assert_eq!(sandbox.run(advice).exits(0).stdout, outcome.stdout);
}

#[test]
fn files_are_written_though_standard_output_is_full() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("{INIT_CHECK} --output run.json --good-hosts good"));
    let outcome = command.stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(outcome.status.code(), Some(2));
    assert_eq!(Report::parse(&read(&sandbox, "run.json"))["verdict"], "pass");
    assert_eq!(read(&sandbox, "good"), "localhost\n");
}

#[test]
fn an_interrupted_run_is_saved_too() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "touch began");
    let line = format!("{RING_TEST} --duration 60s --env-script ./env.sh --output run.json");
    let running = Running::start(&mut sandbox.command(&line));
    within(4 * CLEAN_UP, || sandbox.path().join("began").metadata().map_err(|it| it.to_string()));
    running.signal(nix::sys::signal::Signal::SIGINT);
    let live = running.finish().exits(130);
    assert_eq!(sandbox.run("report run.json").exits(2).stdout, live.stdout);
}
