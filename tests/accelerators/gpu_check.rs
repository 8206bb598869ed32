//! scripts/gpu-check, on the doubles.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::libraries::{install_nccl, with_driver_only};
use crate::machine::Machine;
use crate::support::{BINARY, Outcome, Running};

const ONE_GPU: &str = "model=h100-nvlink; devices=1; rate.network=10";

/// Stands in for mpirun with nccl-tests, and takes 7 us.
const MPIRUN: &str = "#!/bin/sh
echo '# size count type redop root time algbw busbw #wrong time algbw busbw #wrong'
echo '1048576 262144 float sum -1 5.00 1 1 0 7.00 1 1 0'";

fn gpu_check(machine: &Machine) -> Outcome {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/gpu-check"));
    command.arg(BINARY).env_clear().env("HOME", machine.path()).env("SANDBOX", machine.path());
    machine.confine(&mut command);
    command.env("VIRTUAL_ENV", machine.path().join("venv"));
    command
        .env("BENCH_MIB", "1")
        .env("PATH", format!("{}:/usr/bin:/bin", machine.path().display()));
    machine.finish(Running::start(&mut command))
}

#[test]
fn it_finds_nccl_in_site_packages_and_runs_every_step() {
    let machine = with_driver_only(ONE_GPU);
    install_nccl(&machine, "venv/lib/python3.12/site-packages/nvidia/nccl/lib");
    let printed = gpu_check(&machine).exits(0).stdout;
    for phrase in [
        "2.28.9",
        "site-packages",
        "H100",
        "ok    init-check",
        "ok    ring-test",
        "ok    bench all-to-all",
        "ok    bench all-reduce, avg of half",
        "SKIP  bench's timing was not compared",
        "ok    killed rank",
    ] {
        assert!(printed.contains(phrase), "no '{phrase}' in:\n{printed}");
    }
}

#[test]
fn it_fails_when_bench_disagrees_with_nccl_tests() {
    let machine = Machine::new("model=h100-nvlink; devices=1; rate.network=200");
    for name in ["mpirun", "all_reduce_perf"] {
        let file = machine.sandbox.write(name, MPIRUN);
        fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
    }
    let printed = gpu_check(&machine).exits(1).stdout;
    assert!(printed.contains("FAIL  bench agrees with nccl-tests within 3%"), "{printed}");
    assert!(printed.contains(" us against 7 us"), "{printed}");
}

#[test]
fn it_fails_with_the_finding_when_a_step_does() {
    let machine = Machine::new(&format!("{ONE_GPU}; fault=call=ncclAllGather action=crash"));
    let printed = gpu_check(&machine).exits(1).stdout;
    assert!(printed.contains("FAIL  init-check") && printed.contains("rank-died"), "{printed}");
    assert!(printed.contains("ok    ring-test"), "{printed}");
}
