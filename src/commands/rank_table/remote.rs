//! What the subcommands share when they contact hosts.

use std::time::{Instant, SystemTime};

use clap::Arg;

use crate::cluster::{BackendChoice, ClusterOptions, LinkOptions, Request};
use crate::commands::cluster_test::launcher;
use crate::commands::{Error, Status, tell_user};
use crate::diagnose::{Heading, Record, conclude};
use crate::input::InputError;
use crate::launch::Halt;
use crate::probe::Session;
use crate::report::Report;

/// Flags of `ClusterOptions` that are about running a communicator.
const UNUSED: [&str; 5] = ["lib", "isolate_devices", "share_device", "allow_busy", "meet"];
/// And those that only choose what goes into a new table.
const FOR_GENERATE: [&str; 6] =
    ["devices", "ranks_per_host", "iface", "ip", "exclude", "rank_table"];

/// Hides the flags that mean nothing here, and has clap refuse them.
pub fn for_generate(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        id if UNUSED.contains(&id) => flag.hide(true).exclusive(true),
        "backend" => flag.hide(true),
        _ => flag,
    }
}

/// The same, for a command that has a table, and contacts hosts only with the flag `reason`.
pub fn only_with(reason: &'static str) -> impl Fn(Arg) -> Arg {
    move |flag| match (flag.get_id().as_str(), flag.get_help_heading()) {
        (id, _) if FOR_GENERATE.contains(&id) => flag.hide(true).exclusive(true),
        ("hosts", _) => flag.requires(reason).help(
            "The host of each server, in rank order [default: its host_ip, else its server_id]",
        ),
        (_, Some("Hosts" | "Ranks" | "Launcher" | "SSH")) => for_generate(flag).requires(reason),
        _ => flag,
    }
}

pub fn resolve(flags: &mut ClusterOptions) -> Result<Request, Error> {
    if matches!(flags.backend, Some(BackendChoice::Tcp | BackendChoice::Nccl)) {
        return Err(InputError::new("--backend", "rank tables are for hccl").into());
    }
    // So that CANN's environment is set up, which the tools may need.
    flags.backend = Some(BackendChoice::Hccl);
    let request = Request::resolve(flags, &LinkOptions::default())?;
    request.doubts.iter().for_each(|doubt| tell_user("warning", doubt));
    Ok(request)
}

/// The hosts that the flags name, else the table's own.
pub fn resolve_for_table(
    flags: &mut ClusterOptions,
    name: &str,
    own: Result<Vec<String>, String>,
) -> Result<Request, Error> {
    if flags.hosts.is_empty() && flags.hostfile.is_none() {
        let refuse =
            |cause| InputError::new(name, format!("{cause}, or name the hosts with --hosts"));
        flags.hosts = own.map_err(refuse)?;
    }
    resolve(flags)
}

pub struct Visit<T> {
    /// With the findings on hosts that could not be reached or read.
    pub report: Report,
    pub outcome: Result<T, Halt>,
}

impl<T> Visit<T> {
    pub fn status_if_halted(&self) -> Option<Status> {
        self.outcome.as_ref().err().map(|halt| match halt {
            Halt::Interrupted => Status::Interrupted,
            Halt::Suspended => Status::CouldNotDo,
        })
    }
}

/// `look` sees the record before it becomes the report.
pub fn visit<T>(
    command: &'static str,
    (flags, request): (&ClusterOptions, &Request),
    work: impl FnOnce(&mut Session) -> Result<T, Halt>,
    look: impl FnOnce(&Record),
) -> Result<Visit<T>, Error> {
    let (launcher, clock) = launcher(flags, request)?;
    let (started_at, began) = (SystemTime::now(), Instant::now());
    let (record, outcome) = Session::run(request, launcher, clock, |session| {
        session.reach_npu_hosts()?;
        work(session)
    });
    look(&record);
    let cut_short = outcome.is_err().then_some("was cut short");
    let heading =
        Heading { command, started_at, took: began.elapsed(), shares_device: false, cut_short };
    // Its one process on each host was no rank of the table.
    Ok(Visit { report: Report { ranks: Vec::new(), ..conclude(record, heading) }, outcome })
}
