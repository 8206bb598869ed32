//! The archive for a ticket, as `tar` unpacks it.

use std::fs;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::machine::{A2, H100, Machine};
use crate::support::{Report, Running, Sandbox};

/// Gives the names of its files.
fn unpack(folder: &Path, name: &str) -> Vec<String> {
    let mut tar = Command::new("tar");
    let listed = Running::start(tar.args(["-xzvf", name]).current_dir(folder)).finish().exits(0);
    listed.stdout.lines().map(str::to_owned).sorted().collect()
}

#[test]
fn it_holds_the_report_facts_counters_and_logs_and_no_secret() {
    let machine = Machine::new(&format!("{H100}; fault=device=2 call=ncclAllReduce action=fail:3"));
    let printed = machine.run("triage --timeout 5s --bundle ticket.tar.gz -x NCCL_API_KEY=hunter2");
    let names = unpack(machine.path(), "ticket.tar.gz");
    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!("files", names.join("\n"));
    });
    let read = |name: &str| fs::read_to_string(machine.path().join(name)).unwrap();
    assert!(names.iter().all(|name| !read(name).contains("hunter2")));
    assert_eq!(read("ticket/report.json"), printed.stdout);
    assert!(
        Report::parse(&printed.stdout).verdicts().contains(&"rank-failed device localhost".into())
    );
    assert!(read("ticket/report.txt").starts_with("FAIL triage over nccl"));

    let json = |name| serde_json::from_str::<Value>(&read(name)).unwrap();
    let facts = json("ticket/hosts/localhost/facts.json");
    assert_eq!(facts["devices"]["devices"].as_array().unwrap().len(), 4);
    assert!(facts["state"]["system"]["Ok"]["kernel"].is_string(), "{facts}");
    assert!(json("ticket/hosts/localhost/counters.json")["after"].is_object());
    let [healthy, failed] = [0, 2].map(|it| read(&format!("ticket/hosts/localhost/rank-{it}.log")));
    assert!(healthy.contains("NCCL INFO") && healthy.ends_with("done\n"), "{healthy}");
    assert!(failed.contains("NCCL INFO") && failed.contains("ncclInternalError"), "{failed}");
}

#[test]
fn the_other_tests_write_one_too_with_the_log_of_a_rank_that_crashed() {
    let machine = Machine::new(&format!("{A2}; fault=device=1 call=HcclAllReduce action=crash"));
    machine.run("init-check --timeout 5s --bundle 'a b.tgz'").fails();
    unpack(machine.path(), "a b.tgz");
    let log = fs::read_to_string(machine.path().join("a_b/hosts/localhost/rank-1.log")).unwrap();
    assert!(log.contains("] HCCL(") && log.contains("SIGSEGV"), "{log}");
}

#[test]
fn a_bad_name_is_refused_before_the_test() {
    let sandbox = Sandbox::new();
    for (name, cause) in [("run.zip", "must end in .tar.gz"), ("no/run.tar.gz", "does not exist")] {
        let outcome = sandbox.run(&format!("triage --backend tcp --bundle {name}")).exits(2);
        assert!(outcome.stderr.contains(cause) && outcome.stdout.is_empty(), "{}", outcome.stderr);
    }
}
