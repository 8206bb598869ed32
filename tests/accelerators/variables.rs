//! The variables that commdiag sets and removes.

use std::collections::HashMap;
use std::fs;

use crate::checks::clean;
use crate::machine::{H100, Machine, run};
use crate::support::{Action, Report, Running, Trap};

/// What the process of rank 2 really has.
pub fn of_rank_2(host: &str, line: &str) -> HashMap<String, String> {
    let machine = Machine::new(host);
    let trap = Trap::new(machine.path(), Action::Hold, 2, "device");
    let running = Running::start(&mut machine.command(&format!("{line} {}", trap.flags)));
    trap.await_sprung();
    let variables = |process: std::path::PathBuf| -> HashMap<String, String> {
        let all = fs::read_to_string(process.join("environ")).unwrap_or_default();
        let pairs = all.split('\0').filter_map(|it| it.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let mut all = machine.sandbox.processes().into_iter().map(variables);
    let found = all.find(|it| it.get("RANK").is_some_and(|rank| rank == "2")).unwrap();
    trap.release();
    machine.finish(running).exits(0);
    found
}

fn reported(report: &Report, name: &str) -> String {
    let settings = report["hosts"][0]["environment"].as_array().unwrap();
    let setting = settings.iter().find(|it| it["name"] == name).unwrap();
    format!("{} from {}", setting["value"], setting["source"]).replace('"', "")
}

#[test]
fn pairs_get_enough_channels_and_no_fixed_root() {
    let line = "ring-test -x NCCL_MIN_P2P_NCHANNELS=16 -x NCCL_COMM_ID=127.0.0.1:1";
    let seen = of_rank_2(H100, line);
    assert_eq!(
        [&seen["NCCL_NCHANNELS_PER_NET_PEER"], &seen["NCCL_MIN_P2P_NCHANNELS"]],
        ["4", "16"]
    );
    assert!(!seen.contains_key("NCCL_COMM_ID"));

    let report = clean(run(H100, line));
    assert_eq!(reported(&report, "NCCL_NCHANNELS_PER_NET_PEER"), "4 from commdiag");
    assert_eq!(reported(&report, "NCCL_MIN_P2P_NCHANNELS"), "16 from flag");
    assert_eq!(reported(&report, "NCCL_COMM_ID"), " from commdiag");
}

#[test]
fn a_handshake_keeps_the_jobs_own_channels() {
    assert!(!of_rank_2(H100, "init-check").contains_key("NCCL_NCHANNELS_PER_NET_PEER"));
}
