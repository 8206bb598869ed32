//! The catalogue, as `explain CODE` and the runbook show it.

use crate::support::Sandbox;
use crate::verdicts;

#[test]
fn the_runbook_is_the_catalogue() {
    let runbook = Sandbox::new().run("explain --runbook").exits(0).stdout;
    assert!(
        runbook == include_str!("../../docs/runbook.md"),
        "stale: run `cargo run -- explain --runbook > docs/runbook.md`"
    );
}

#[test]
fn entries() {
    let sandbox = Sandbox::new();
    let entry = |code| sandbox.run(&format!("explain {code}")).exits(0).table().to_owned();
    insta::assert_snapshot!(["shm-too-small", "EI0013"].map(entry).join("\n==========\n"));
    assert!(entry("--list").contains("hccl-tls-mismatch"));
}

#[test]
fn codes_are_found_as_people_type_them() {
    let sandbox = Sandbox::new();
    for (typed, likeliest) in [
        ("ei0006", "slow-rank-timeout"),
        ("EJ0001:", "stale-process-holds-device"),
        ("507046", "slow-rank-timeout"),
        ("ncclSystemError", "shm-too-small"),
        ("SHM_TOO_SMALL", "shm-too-small"),
        ("Xid 79", "gpu-hardware-fault"),
        ("hccl_e_unavail", "hccl-port-in-use"),
    ] {
        let found = verdicts(&sandbox.run(&format!("explain {typed} --format json")).exits(0));
        assert_eq!(found.split(';').next(), Some(likeliest), "{typed}");
    }
}

#[test]
fn a_near_miss_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    let refusal = |typed| sandbox.run(&format!("explain {typed}")).exits(2).stderr;
    assert!(refusal("shm-to-small").contains("Did you mean shm-too-small?"));
    assert!(refusal("memlock").contains("Did you mean memlock-limit?"));
    assert!(refusal("E10006").contains("Did you mean EI0006?"));
    let missing = refusal("missing.log");
    assert!(missing.contains("missing.log: no such file") && !missing.contains("Did you mean"));
}
