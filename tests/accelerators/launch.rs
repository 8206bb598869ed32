//! `launch` on hosts with accelerators.

use itertools::Itertools;

use crate::machine::{A2, H100, Machine};
use crate::support::{Outcome, Running};

fn launch(host: &str, flags: &str, text: &str) -> Outcome {
    let machine = Machine::new(host);
    let mut command = machine.command(&format!("launch {flags}"));
    machine.finish(Running::start(command.args(["--", "sh", "-c", &format!("echo {text}")])))
}

fn printed(outcome: Outcome) -> Vec<String> {
    let stdout = outcome.exits(0).stdout;
    stdout.lines().sorted().map(|line| line.split_once(": ").unwrap().1.to_owned()).collect()
}

#[test]
fn each_device_gets_a_rank() {
    let text = "$RANK_ID/$RANK_SIZE $ASCEND_DEVICE_ID $ASCEND_RT_VISIBLE_DEVICES";
    assert_eq!(
        printed(launch(A2, "", text)),
        [0, 1, 2, 3].map(|rank| format!("{rank}/4 {rank} 0,1,2,3"))
    );
    assert_eq!(
        printed(launch(A2, "--devices 3,1 --isolate-devices", text)),
        ["0/2 0 3", "1/2 0 1"]
    );

    let visible = printed(launch(H100, "--isolate-devices", "$CUDA_VISIBLE_DEVICES"));
    assert!(visible.len() == 4 && visible.iter().all_unique(), "{visible:?}");
    assert_eq!(printed(launch(H100, "--devices 2", "$CUDA_VISIBLE_DEVICES")), visible[2..3]);
}

#[test]
fn nothing_starts_on_a_device_that_is_not_there() {
    for (flags, said) in [
        ("--devices 7", "it has no GPU 7"),
        ("--ranks-per-host 5 --isolate-devices", "it has only 4 GPUs"),
    ] {
        let outcome = launch(H100, flags, "ran").exits(1);
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains(said), "{}", outcome.stderr);
    }
}
