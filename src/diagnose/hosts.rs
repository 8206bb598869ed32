//! Findings for hosts that could not take part, or dropped out.

use itertools::Itertools;

use super::Record;
use super::ranks::victims;
use super::record::HostRecord;
use super::trouble::{HostTrouble, Trouble};
use crate::cluster::Reason;
use crate::protocol::ScriptFailure;
use crate::report::{Action, Code, Severity};
use crate::units::{HostId, Seconds};

pub fn troubles(record: &Record) -> Vec<HostTrouble> {
    let shared = shared_silence(record);
    let mut troubles = Vec::new();
    for (id, host) in (0..).map(HostId).zip(&record.hosts) {
        match &host.facts {
            Some(Err(failure)) => troubles.push(script(failure, Severity::Error, id)),
            Some(Ok(facts)) => {
                troubles.extend(
                    facts.script_complaint.iter().map(|it| script(it, Severity::Warning, id)),
                );
            }
            None => {}
        }
        let Some(failure) = &host.failure else { continue };
        let mut evidence = failure.evidence.clone();
        if host.launcher.is_some() {
            let ranks = record.ranks_on(id);
            let phase = ranks.clone().map(|rank| record.ranks[rank.0].phase).min();
            evidence.extend(phase.map(|phase| format!("its ranks had reached the {phase} phase")));
            evidence.extend(victims(record, ranks));
        }
        let shared = shared.clone().filter(|_| failure.reason.is_silence());
        let trouble = shared.unwrap_or_else(|| explain(&failure.reason));
        troubles.push(trouble.on(id, evidence));
    }
    troubles
}

/// When every host is silent, none of them is to blame: this machine may be the one that is cut off.
fn shared_silence(record: &Record) -> Option<Trouble> {
    fn silence(host: &HostRecord) -> Option<&Reason> {
        host.failure.as_ref().map(|failure| &failure.reason).filter(|reason| reason.is_silence())
    }
    let reached = record.hosts.iter().filter(|host| host.launcher.is_some()).collect_vec();
    let witnesses = if reached.len() > 1 { reached } else { record.hosts.iter().collect() };
    let reasons: Vec<&Reason> =
        witnesses.iter().map(|host| silence(host)).collect::<Option<_>>()?;
    if reasons.len() < 2 {
        return None;
    }
    // Where all hang at one step of the login, that step is a clue, as with a hung home folder.
    if reasons.iter().all_equal() && witnesses.iter().all(|host| host.launcher.is_none()) {
        let own = explain(reasons[0]);
        let fix = "Every host does this, so look at what they share: the network of the machine that commdiag runs on, a firewall, an MTU, a hung home folder. If it is only slow, raise --timeout.";
        return Some(Trouble::new(own.code(), Action::Inspect, own.what(), fix).blameless());
    }
    Some(explain(&Reason::CutOff))
}

fn script(failure: &ScriptFailure, severity: Severity, host: HostId) -> HostTrouble {
    let what = format!("the script {} {}", failure.script, failure.problem);
    let fix = "The script is read on each host, not copied there. Source it on {host} to see what it does.";
    let trouble = Trouble::new(Code::RemoteEnvMissing, Action::Configure, what, fix);
    trouble.severity(severity).on(host, failure.output.clone())
}

fn explain(reason: &Reason) -> Trouble {
    use Action::{Configure, Inspect};
    let ssh =
        |action, what: &str, fix: &str| Trouble::new(Code::SshLaunchFailure, action, what, fix);
    // The host may be healthy: commdiag just cannot run there.
    let cannot_run = |what: &str, fix: &str| {
        Trouble::new(Code::AgentCannotRun, Configure, what, fix).severity(Severity::Warning)
    };
    let other_binary = "Build commdiag for that host, and name the binary with --agent PATH.";
    let look_for_cause = "Look in its kernel log (dmesg) for an out-of-memory kill or a hung task, and for a job that ends stray processes.";
    match reason {
        Reason::UnknownName => ssh(
            Configure,
            "the name does not resolve",
            "Check the spelling, or add the name to DNS, /etc/hosts or ~/.ssh/config.",
        ),
        Reason::Refused => ssh(
            Configure,
            "the SSH connection was refused",
            "Start sshd there, or give its port with --ssh-port.",
        ),
        Reason::NoAnswer => ssh(
            Inspect,
            "no answer on the SSH port",
            "Check that it is powered on, and that its management network is up and lets SSH through.",
        ),
        Reason::Silent => ssh(
            Inspect,
            "the SSH port accepts connections but stays silent",
            "sshd or the whole host is hung. Look at its console.",
        ),
        Reason::Dropped => ssh(
            Inspect,
            "the SSH connection was closed before the login",
            "Read its sshd log. MaxStartups, hosts.deny or another service on that port can do this.",
        ),
        Reason::UnknownKey => ssh(
            Configure,
            "its host key is not known",
            "Check the key and record it with `ssh {host} true`, or trust new keys with --accept-new-host-keys.",
        ),
        Reason::ChangedKey => ssh(
            Inspect,
            "its host key has changed or is revoked",
            "Find out why: another machine may be posing as it. If it was reinstalled, drop the old key with `ssh-keygen -R {host}`.",
        ),
        Reason::LoginRefused => ssh(
            Configure,
            "the login was refused: it accepts none of your keys",
            "Install your key with `ssh-copy-id {host}`, load it with ssh-add, or log in by password with --ask-pass.",
        ),
        Reason::PasswordRefused => ssh(
            Configure,
            "the login was refused: it does not accept the password",
            "Check the user and the password, and that the account is not locked.",
        ),
        Reason::LoginHung => ssh(
            Inspect,
            "the SSH login did not finish",
            "`ssh -v {host} true` shows where it waits. If it is only slow, raise --timeout.",
        ),
        Reason::ProxyFailed => ssh(
            Inspect,
            "the jump host or proxy in front failed",
            "`ssh -v {host} true` shows which hop fails.",
        )
        .blameless(),
        Reason::NeedsSystemSsh => cannot_run(
            "the built-in SSH client cannot log in there",
            "Install OpenSSH's ssh on this machine, and use --launcher auto or ssh.",
        ),
        Reason::SshFailed => {
            ssh(Inspect, "ssh failed", "Make `ssh {host} true` work without a prompt.")
        }
        Reason::LauncherFailed { program, hung } => {
            let what =
                if *hung { "gave no shell there in time" } else { "could not start a shell there" };
            let fix = match program.as_str() {
                "srun" => {
                    "See `scontrol show node {host}` and its slurmd log. `srun --overlap -N1 -n1 -w {host} true` must work in this job."
                }
                _ => {
                    "The launch command must pass standard input on (-i, and no -t) to /bin/sh on {host}. If it is only slow, raise --timeout."
                }
            };
            Trouble::new(Code::LaunchFailure, Inspect, format!("{program} {what}"), fix)
        }
        Reason::SlurmIsSilent => cannot_run("not tried, as Slurm's controller does not answer", "Check it with `scontrol ping`.").blameless(),
        Reason::PrefixFailed => Trouble::new(
            Code::LaunchFailure,
            Configure,
            "it was reached, but no shell started behind --remote-prefix",
            "Check that the container runs on {host}. The prefix must pass standard input on (-i, and no -t) to /bin/sh.",
        ),
        Reason::ShellHung => ssh(
            Inspect,
            "the login worked, but the shell hangs",
            "Look for a hung home folder or a start-up file that waits. If it is only slow, raise --timeout.",
        ),
        Reason::ShellFailed => ssh(
            Configure,
            "the login worked, but the shell ended at once",
            "Check that `ssh {host} /bin/sh -c id` runs. The account needs a real shell.",
        ),
        Reason::UploadStalled => ssh(
            Inspect,
            "the upload of the agent stalled",
            "Look for a hung home folder, or an MTU mismatch on the management network.",
        ),
        Reason::NoAgentFor { system, machine } if system == "Linux" => cannot_run(
            &format!("its CPU type is {machine}, and there is no commdiag binary for that"),
            other_binary,
        ),
        Reason::NoAgentFor { system, .. } => cannot_run(
            &format!("it runs {system}, and commdiag needs Linux"),
            "Leave it out with --exclude.",
        ),
        Reason::OldLibc { has } if has.is_empty() => {
            cannot_run("it has no glibc, or one too old for this binary", other_binary)
        }
        Reason::OldLibc { has } => {
            cannot_run(&format!("its {has} is older than this binary needs"), other_binary)
        }
        Reason::NoCache { tried } => cannot_run(
            &format!("the agent cannot be stored and run in any of {tried}"),
            "One of these must be writable, have room and allow programs to run. Or set XDG_CACHE_HOME there to a folder that does.",
        ),
        Reason::AgentWontRun => cannot_run("the agent would not start", other_binary),
        Reason::OtherProtocol { version } => cannot_run(
            &format!("its agent speaks protocol {version}, not {}", crate::protocol::VERSION),
            "Give --agent a binary of the same commdiag version as this one.",
        ),
        Reason::Controller => cannot_run(
            "not tried, because of a fault on this machine",
            "Mend that here. If it ran out of files or processes, raise `ulimit -n` and `ulimit -u`.",
        )
        .blameless(),
        Reason::ClientKilled(exit) => ssh(
            Inspect,
            &format!("lost, as the ssh process on this machine {exit}"),
            "Look on the machine that commdiag runs on for an out-of-memory kill, or a job that ends stray processes.",
        )
        .blameless(),
        Reason::AgentDied(Some(exit)) => Trouble::new(
            Code::RankDied,
            Inspect,
            format!("its agent {exit}, and took its ranks with it"),
            look_for_cause,
        ),
        Reason::AgentDied(None) => Trouble::new(
            Code::RankDied,
            Inspect,
            "the connection to its agent closed",
            look_for_cause,
        ),
        Reason::AgentFroze => {
            Trouble::new(Code::RankStalled, Inspect, "its agent froze", look_for_cause)
        }
        Reason::CutOff => Trouble::new(
            Code::Unreachable,
            Inspect,
            "lost when all hosts stopped answering at once",
            "Check the network of the machine that commdiag runs on.",
        )
        .blameless(),
        Reason::WentSilent(time) => Trouble::new(
            Code::Unreachable,
            Inspect,
            format!(
                "its agent stopped answering for {}: it froze, or the host lost its network",
                Seconds::from(*time)
            ),
            "Check with `ssh {host} true` whether the host is still up, and read its kernel log.",
        ),
    }
}
