//! What the person on call sees first, which is where the runbook starts.

use super::causes::{INIT_CHECK, PREFLIGHT};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Complaint {
    WillNotStart,
    HangsAtInit,
    FailsAtInit,
    HangsLater,
    RunsSlowly,
    DiedLater,
    WrongResults,
    AboutTheReport,
}

pub struct Section {
    pub complaint: Complaint,
    pub heading: &'static str,
    pub commands: &'static [&'static str],
    /// How to read their answer.
    pub reading: &'static str,
}

const EXPLAIN: &str = "commdiag explain job.log";

pub const SECTIONS: [Section; 8] = [
    Section {
        complaint: Complaint::WillNotStart,
        heading: "The job does not start",
        commands: &[PREFLIGHT, "commdiag launch --hosts HOSTS -- python train.py"],
        reading: "Give `preflight` the job's own `--env-script`, so that it sees what a rank sees. \
            Each finding names the host and the change to make. `launch` then starts the program \
            without your launcher: if that works, the fault is in the launcher's settings.",
    },
    Section {
        complaint: Complaint::HangsAtInit,
        heading: "It hangs at init",
        commands: &[INIT_CHECK, PREFLIGHT],
        reading: "`init-check` names the rank and the phase that stop. A rank marked `waited` is \
            healthy. A stop in `rendezvous` or `init` points at the host network, and `preflight` \
            prints the interface setting that works. If both pass, compare the job's launch arguments.",
    },
    Section {
        complaint: Complaint::FailsAtInit,
        heading: "It fails at init",
        commands: &[EXPLAIN, PREFLIGHT, "commdiag rank-table validate FILE"],
        reading: "`unhandled system error` and HCCL's result numbers hide the reason, which is in \
            one rank's `NCCL WARN` line or plog. `explain` quotes that line. If it finds none, run \
            the job again with `NCCL_DEBUG=INFO`. The last command is for Ascend jobs with a rank table.",
    },
    Section {
        complaint: Complaint::HangsLater,
        heading: "It hangs or times out in a collective",
        commands: &["commdiag explain logs/", INIT_CHECK],
        reading: "Pass the logs of all ranks: those that time out are victims, and the suspect is \
            the one that is silent or made another call. If `init-check` stops in `first-transfer`, \
            the data network is at fault. If it passes, look at the program, and drain nothing.",
    },
    Section {
        complaint: Complaint::RunsSlowly,
        heading: "It is slow",
        commands: &[
            "commdiag ring-test --hosts HOSTS",
            "commdiag mesh-test --hosts HOSTS",
            "commdiag bench all-reduce --hosts HOSTS --output new.json",
            "commdiag report new.json --baseline old.json",
        ],
        reading: "The link tests compare each link with its like. In the heat map, a bad row or \
            column is a host, and one bad cell is a path. If all links are equally slow, none stands \
            out: look for a warning about the transport, and compare `bench` with an earlier run.",
    },
    Section {
        complaint: Complaint::DiedLater,
        heading: "It died after hours",
        commands: &[
            "commdiag explain logs/",
            "commdiag triage --hosts HOSTS --bundle ticket.tar.gz",
        ],
        reading: "The first and loudest error is usually a victim's, and torchrun's \"Root Cause\" \
            is only the first exit on one host. `explain` follows the errors back, and also reads \
            saved `dmesg` output. Run `triage` while you still have the hosts, and drain only those it lists.",
    },
    Section {
        complaint: Complaint::WrongResults,
        heading: "The results are wrong",
        commands: &["commdiag mesh-test --hosts HOSTS", "commdiag bench all-reduce --hosts HOSTS"],
        reading: "Both verify the data that they move. If they find nothing wrong, see \
            [collective-mismatch](#collective-mismatch).",
    },
    Section {
        complaint: Complaint::AboutTheReport,
        heading: "The report has a remark",
        commands: &["commdiag explain CODE"],
        reading: "These codes qualify a result. They do not name a broken part.",
    },
];
