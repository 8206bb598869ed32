//! Processes that someone else has started, one for each rank.

use std::net::TcpListener;

use itertools::Itertools;

use crate::support::{Outcome, Running, Sandbox};
use crate::{column, lab_with_binary};

const INIT_CHECK: &str = "init-check --backend tcp --format json";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// `variables` is `NAME=VALUE ...`, with `%` for the rank.
fn run_ranks(sandbox: &Sandbox, line: &str, variables: &str, ranks: &[usize]) -> Vec<Outcome> {
    let start = |rank: &usize| {
        let variables = variables.replace('%', &rank.to_string());
        Running::start(
            sandbox.command(line).envs(variables.split(' ').filter_map(|it| it.split_once('='))),
        )
    };
    ranks.iter().map(start).collect_vec().into_iter().map(Running::finish).collect()
}

#[test]
fn rank_zero_prints_the_one_report_and_all_exit_with_its_status() {
    let master = format!("WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 MASTER_PORT={}", free_port());
    for (flags, variables) in [
        ("", format!("RANK=% TORCHELASTIC_RUN_ID=none {master}")),
        ("", format!("JOB_COMPLETION_INDEX=% COMMDIAG_TOKEN=ours {master}")),
        ("--launcher external", format!("RANK=% {master}")),
        ("--meet ./", "RANK=% WORLD_SIZE=3".to_owned()),
    ] {
        for (more, status) in [("", 0), ("--iface none", 1)] {
            let sandbox = Sandbox::new();
            let outcomes = run_ranks(
                &sandbox,
                &format!("{INIT_CHECK} {flags} {more}"),
                &variables,
                &[2, 1, 0],
            );
            let outcomes = outcomes.into_iter().map(|it| it.exits(status)).collect_vec();
            assert!(outcomes[..2].iter().all(|it| it.stdout.is_empty() && it.stderr.is_empty()));
            assert_eq!(column(&outcomes[2].report(), "ranks", "host").len(), 3);
            assert_eq!(sandbox.path().read_dir().unwrap().count(), 0);
            sandbox.assert_nothing_left();
        }
    }
}

#[test]
fn a_rank_that_never_joins_is_named() {
    let sandbox = Sandbox::new();
    let variables = format!(
        "JOB_COMPLETION_INDEX=% WORLD_SIZE=5 MASTER_ADDR=127.0.0.1 MASTER_PORT={}",
        free_port()
    );
    let line = format!("{INIT_CHECK} --timeout 3s");
    let outcomes = run_ranks(&sandbox, &line, &variables, &[0, 2, 3])
        .into_iter()
        .map(|it| it.exits(1))
        .collect_vec();
    assert_eq!(
        column(&outcomes[0].report(), "findings", "message"),
        ["ranks 1,4 of the launcher never joined within 3.0 s"]
    );

    let alone = run_ranks(&sandbox, &line, &variables, &[3]).remove(0).exits(1);
    assert!(alone.stderr.contains("rank 0 never joined within 3.0 s"), "{}", alone.stderr);

    let outcomes =
        run_ranks(&sandbox, &line, &format!("{variables} WORLD_SIZE=2 COMMDIAG_TOKEN=%"), &[0, 1]);
    assert!(outcomes[0].stdout.contains("rank 1 of the launcher never joined"));
    sandbox.assert_nothing_left();
}

#[test]
fn stray_variables_change_nothing() {
    let sandbox = Sandbox::new();
    for (flags, variables) in [
        ("", "RANK=1 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"),
        ("", "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=8 PMI_RANK=1 PMI_SIZE=8"),
        ("", "SLURM_PROCID=0 SLURM_NTASKS=8"),
        (
            "",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_NODELIST=localhost SLURM_PTY_PORT=1",
        ),
        ("-H localhost", "RANK=1 WORLD_SIZE=8 TORCHELASTIC_RUN_ID=none MASTER_ADDR=127.0.0.1"),
    ] {
        let report = run_ranks(&sandbox, &format!("{INIT_CHECK} {flags}"), variables, &[0])
            .remove(0)
            .passes();
        assert_eq!(column(&report, "hosts", "launcher"), ["local"], "{variables}");
    }
}

#[test]
fn a_schedulers_hosts_are_the_default() {
    let sandbox = Sandbox::new();
    sandbox.write("nodes", "b\nb\na\na\n");
    for variables in ["SLURM_JOB_ID=1 SLURM_JOB_NODELIST=b,a", "PBS_NODEFILE=nodes"] {
        let listed = run_ranks(&sandbox, &format!("{INIT_CHECK} --dry-run"), variables, &[0])
            .remove(0)
            .exits(0);
        assert_eq!(
            listed.stdout.split_whitespace().join(""),
            r#"{"hosts":[{"name":"b"},{"name":"a"}]}"#
        );
    }
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    let sandbox = Sandbox::new();
    let said = [
        ("--launcher external", ""),
        ("--launcher external", "RANK=0 WORLD_SIZE=2"),
        ("--launcher external -H localhost", "RANK=0 WORLD_SIZE=2"),
        ("--meet ./", "RANK=2 WORLD_SIZE=2"),
        ("--meet /no/such", "RANK=0 WORLD_SIZE=2"),
        ("--rendezvous mpi", ""),
        ("--meet ./ --remote-prefix env", "RANK=0 WORLD_SIZE=1"),
    ]
    .map(|(flags, variables)| {
        let outcome = run_ranks(&sandbox, &format!("{INIT_CHECK} {flags}"), variables, &[0])
            .remove(0)
            .exits(2);
        format!("$ {variables} {flags}\n{}", outcome.stderr)
    });
    insta::assert_snapshot!(said.join("\n"));
}

const MPIRUNS: [&str; 2] = [
    "mpirun.openmpi --mca btl_tcp_if_include eth0 --mca oob_tcp_if_include eth0 -H node01:2,node02:2,node03:2",
    "mpiexec.mpich -genv UCX_NET_DEVICES eth0 -hosts node01:2,node02:2,node03:2 -n 6",
];

/// When processes fail, MPICH's launcher may add a banner of its own to standard output.
fn without_banner(mut outcome: crate::support::Outcome) -> crate::support::Outcome {
    outcome.stdout.truncate(outcome.stdout.find("\n=====").unwrap_or(outcome.stdout.len()));
    outcome
}

#[test]
#[ignore = "needs root, the lab, Open MPI and MPICH"]
fn both_mpis_carry_the_meeting_and_the_id() {
    let lab = lab_with_binary(3);
    for mpirun in MPIRUNS {
        let report = lab
            .run(&format!("{mpirun} /shared/commdiag {INIT_CHECK} --rendezvous mpi --groups tp=2"))
            .passes();
        assert_eq!(column(&report, "findings", "message"), [""; 0]);
        assert_eq!(
            column(&report, "ranks", "host"),
            ["node01", "node01", "node02", "node02", "node03", "node03"]
        );
        assert_eq!(column(&report, "communicators", "rendezvous"), ["mpi"; 4]);
    }
    lab.tool("fault link-down node02");
    for mpirun in MPIRUNS {
        let report = without_banner(lab.run(&format!(
            "{mpirun} /shared/commdiag ring-test --format json --iface data0 --tolerance 90"
        )))
        .fails();
        assert_eq!(report.verdicts(), ["unreachable host node02"]);
    }
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root, the lab, Open MPI and MPICH"]
fn mpi_init_has_a_deadline_and_the_absent_rank_is_named() {
    let lab = lab_with_binary(3);
    let script = format!(
        "cd /shared; if [ ${{PMI_RANK-$OMPI_COMM_WORLD_RANK}} = 3 ]; then sleep 15; else exec ./commdiag {INIT_CHECK} --timeout 4s; fi"
    );
    for mpirun in MPIRUNS {
        let report = without_banner(lab.run(&format!("{mpirun} sh -c '{script}'"))).report();
        assert_eq!(
            column(&report, "findings", "message"),
            ["rank 3 of the launcher never joined within 4.0 s"]
        );
        assert!(
            report
                .to_string()
                .contains("MPI_Init or the first MPI_Bcast did not return within 4.0 s"),
            "{report}"
        );
    }
    lab.assert_nothing_left();
}
