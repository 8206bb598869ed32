//! Against real slurmctld and slurmd.

use crate::support::Lab;
use crate::{column, lab_with_binary, sorted_lines};

fn slurm_without_ssh(lab: Lab) -> Lab {
    lab.tool("slurm");
    lab.nodes.iter().for_each(|node| lab.tool(&format!("fault sshd-down {node}")));
    lab
}

#[test]
#[ignore = "needs root, the lab and Slurm"]
fn an_allocation_needs_no_flag_no_ssh_and_no_shared_folder() {
    let lab = slurm_without_ssh(Lab::up(4));
    for shape in ["", "--ntasks-per-node=4 --cpus-per-task=2"] {
        let report = lab
            .run(&format!("salloc -Q -w node[02-04] {shape} commdiag init-check --format json"))
            .passes();
        assert_eq!(column(&report, "hosts", "name"), ["node02", "node03", "node04"]);
        assert_eq!(column(&report, "hosts", "launcher"), ["srun"; 3]);
    }
    let outcome =
        lab.run("salloc -Q -N2 commdiag launch -- sh -c 'hostname; exit $((RANK * 3))'").exits(3);
    assert!(
        sorted_lines(&outcome.stdout).contains(&"[node02 rank1]: node02"),
        "{}",
        outcome.stdout
    );

    // A batch script has the variables of a task, and is not one.
    lab.tool(&format!("put node01 '{}'", crate::support::BINARY));
    lab.run(
        "sbatch -W -N3 -n6 -o /shared/out --wrap 'commdiag ring-test --iface data0 --tolerance 90'",
    )
    .exits(0);
    assert!(
        lab.on("login", "cat /shared/out")
            .starts_with("PASS ring-test over tcp: 3 hosts and 6 links ok")
    );

    let script = "salloc -Q -N4 sh -c 'touch /shared/in; until [ -e /shared/go ]; do sleep 0.1; done; commdiag init-check --format json --timeout 4s'";
    let running = lab.start(script);
    lab.root("node03", "until [ -e /shared/in ]; do sleep 0.1; done; kill -STOP $(cat /run/slurmd.pid); touch /shared/go");
    assert_eq!(running.finish().fails().verdicts(), ["launch-failure host node03"]);
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root, the lab and Slurm"]
fn each_agent_gets_all_the_jobs_gpus_on_its_host() {
    let lab = slurm_without_ssh(Lab::up(2));
    for (shape, expected) in [
        ("--gpus=8", ["0,1,2,3", "0,1,2,3"]),
        ("--ntasks-per-node=4 --gpus-per-task=1", ["0,1,2,3", "0,1,2,3"]),
        ("-n6 --gpus-per-task=1", ["0,1", "0,1,2,3"]),
        ("--gpus-per-node=2", ["0,1", "0,1"]),
        ("--gres=gpu:2", ["0,1", "0,1"]),
    ] {
        let outcome = lab
            .run(&format!("salloc -Q -N2 {shape} commdiag launch -- printenv SLURM_STEP_GPUS"))
            .exits(0);
        let mut gpus: Vec<_> =
            outcome.stdout.lines().map(|line| line.split_once(": ").unwrap().1).collect();
        gpus.sort();
        assert_eq!(gpus, expected, "{shape}");
    }
    let report = lab
        .run("env SLURM_JOB_ID=1 SLURM_JOB_NODELIST=node[01-02] commdiag init-check --format json")
        .exits(2)
        .report();
    assert_eq!(report.verdicts(), ["agent-cannot-run unknown (warning)"], "the job is over");
}

#[test]
#[ignore = "needs root, the lab and Slurm"]
fn slurms_signals_reach_the_ranks_and_blame_no_host() {
    let lab = slurm_without_ssh(lab_with_binary(2));
    lab.on("login", r#"cat >/shared/rank <<'END'
trap 'echo saved' USR1; trap 'touch /shared/ended$RANK; exit' TERM; echo ready; while :; do sleep 0.1; done
END
        id=$(sbatch --parsable -N2 -o /shared/out --wrap 'exec /shared/commdiag launch -- sh /shared/rank')
        await() { until [ "$(grep -sc $1 /shared/out)" = 2 ]; do sleep 0.1; done; }
        await ready; scancel --signal=USR1 $id; await saved; scancel $id
        while squeue -h | grep -q .; do sleep 0.1; done"#);
    let printed = lab.on("login", "cat /shared/out; ls /shared");
    assert!(printed.contains("ended0\nended1") && !printed.contains("error["), "{printed}");
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root, the lab and Slurm"]
fn srun_starts_one_for_each_rank() {
    let lab = slurm_without_ssh(lab_with_binary(3));
    let report =
        lab.run("srun -N3 --ntasks-per-node=2 /shared/commdiag init-check --format json").passes();
    assert_eq!(
        column(&report, "ranks", "host"),
        ["node01", "node01", "node02", "node02", "node03", "node03"]
    );
    assert_eq!(column(&report, "hosts", "launcher"), ["external"; 3]);

    let one_stays_out =
        "'[ $SLURM_PROCID = 2 ] || exec /shared/commdiag init-check --format json --timeout 3s'";
    let report = lab.run(&format!("srun -N3 sh -c {one_stays_out}")).fails();
    assert_eq!(report.verdicts(), ["rendezvous-incomplete host node03"]);

    // Rank 0 here is another user's, who knows all about the job that is not secret.
    let pose =
        "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=node[01-02] SLURM_STEP_NUM_TASKS=2";
    let command = "/shared/commdiag init-check --timeout 2s";
    for impostor in ["", "COMMDIAG_TOKEN=guess"] {
        let mut rank_zero =
            lab.command(&format!("root node01 env {pose} SLURM_PROCID=0 {impostor} {command}"));
        let rank_zero = crate::support::Running::start(&mut rank_zero);
        let mut guest = lab.command(&format!("on node02 env {pose} SLURM_PROCID=1 {command}"));
        crate::support::Running::start(&mut guest).finish().exits(1);
        assert!(rank_zero.finish().exits(1).stdout.contains("rank 1 of the launcher never joined"));
    }
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root, the lab, Slurm and jq"]
fn the_example_epilog_drains_faulty_hosts_up_to_its_cap() {
    let lab = Lab::up(5);
    lab.tool(concat!("put login '", env!("CARGO_MANIFEST_DIR"), "/examples/slurm/epilog'"));
    lab.root(
        "login",
        "rm -rf /root/.ssh; cp -r /home/ops/.ssh /root/; mkdir -p /etc/commdiag
        printf 'ssh_user: ops\niface: data0\n' >/etc/commdiag/epilog.yaml",
    );
    lab.tool("slurm");
    lab.root(
        "login",
        "echo EpilogSlurmctld=/usr/local/bin/epilog >>/etc/slurm/slurm.conf
        kill $(cat /run/slurmctld.pid); while [ -e /run/slurmctld.pid ]; do sleep 0.1; done; slurmctld",
    );
    let drained_after_a_job = |nodes: &str| {
        lab.run(&format!("srun -w {nodes} true")).exits(0);
        lab.root("login", "while squeue -h | grep -q .; do sleep 0.2; done; sinfo -hR -o '%N %E'")
    };
    assert_eq!(drained_after_a_job("node[01-05]"), "");
    ["node01", "node02", "node03"]
        .iter()
        .for_each(|node| lab.tool(&format!("fault link-down {node}")));
    assert_eq!(drained_after_a_job("node[01-05]"), "", "three are over the cap");
    assert!(
        drained_after_a_job("node[03-05]")
            .starts_with("node03 commdiag: node03: data0 has no carrier")
    );
    assert_eq!(
        drained_after_a_job("node[01-02,04-05]").lines().count(),
        1,
        "those drained before count too"
    );
}
