//! What every test of a cluster does around its own probe.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use clap::Args;
use itertools::Itertools;

use super::bundle::Bundle;
use super::good_hosts::GoodHosts;
use super::output::OutputOptions;
use super::report::BaselineOptions;
use super::{Error, Status, tell_user};
use crate::cluster::{ClusterOptions, HandshakeOptions, LinkOptions, Rendezvous, Request};
use crate::diagnose::plan::Pattern;
use crate::diagnose::{Heading, conclude, crew, triage};
use crate::input::InputError;
use crate::launch::crew::Crew;
use crate::launch::{Clock, Halt, Launcher, password};
use crate::probe::{LinkTest, Session, Test};
use crate::protocol::BackendKind;
use crate::units::HostId;

#[derive(Args)]
pub struct TestArguments {
    #[command(flatten)]
    pub(super) cluster: ClusterOptions,

    #[command(flatten)]
    pub(super) output: OutputOptions,

    #[command(flatten)]
    baseline: BaselineOptions,

    /// Write the hosts that passed to a host file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    good_hosts: Option<PathBuf>,

    /// Keep the report, the hosts' facts and counters, and the ranks' logs in a .tar.gz file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    bundle: Option<PathBuf>,

    /// List the hosts as they were understood, and contact none
    #[arg(long, help_heading = "Output")]
    dry_run: bool,

    #[arg(skip)]
    pub(super) crew: Option<Arc<Crew>>,
}

impl TestArguments {
    pub(super) fn check_init(&self, options: &HandshakeOptions) -> Result<Status, Error> {
        let request = Request::resolve(&self.cluster, &LinkOptions::default())?;
        if options.rendezvous == Some(Rendezvous::RankTable) && request.rank_table.is_none() {
            return Err(InputError::new(
                "--rendezvous rank-table",
                "name the table with --rank-table",
            )
            .into());
        }
        if options.rendezvous == Some(Rendezvous::Mpi) && self.crew.is_none() {
            let cause = "start commdiag with mpirun, for two or more ranks, and name no hosts";
            return Err(InputError::new("--rendezvous mpi", cause).into());
        }
        if options.rendezvous_path.is_some() && options.rendezvous != Some(Rendezvous::File) {
            return Err(
                InputError::new("--rendezvous-path", "it goes with --rendezvous file").into()
            );
        }
        self.run("init-check", &request, |session| session.test(&Test::Handshake(options)))
    }

    pub(super) fn test_links(
        &self,
        command: &'static str,
        options: &LinkOptions,
        pattern: Pattern,
    ) -> Result<Status, Error> {
        let (request, test) = self.plan_links(options, pattern)?;
        self.run(command, &request, |session| session.test(&Test::Links(test)))
    }

    pub(super) fn plan_links(
        &self,
        options: &LinkOptions,
        pattern: Pattern,
    ) -> Result<(Request, LinkTest), Error> {
        let request = Request::resolve(&self.cluster, options)?;
        let find = |name: &String| {
            let position =
                request.targets.iter().position(|it| it.host.name.eq_ignore_ascii_case(name));
            position.map(HostId).ok_or_else(|| {
                InputError::new("--suspect", format!("{name} is not one of the hosts"))
            })
        };
        let suspect = options.suspect.as_ref().map(find).transpose()?;
        let test = LinkTest { pattern, suspect, duration: options.duration.unwrap_or_default() };
        Ok((request, test))
    }

    pub(super) fn run(
        &self,
        command: &'static str,
        request: &Request,
        work: impl FnOnce(&mut Session) -> Result<(), Halt>,
    ) -> Result<Status, Error> {
        request.doubts.iter().for_each(|doubt| tell_user("warning", doubt));
        let rank_table = request.rank_table.as_ref().map(|table| table.path.as_path());
        let inputs =
            rank_table.into_iter().chain(request.configured_hostfile.as_deref()).collect_vec();
        let output = self.output.prepare_for(command == "bench", &inputs)?;
        let good_hosts = self.good_hosts.as_deref();
        let good_hosts = good_hosts.map(|path| GoodHosts::prepare(path, &inputs)).transpose()?;
        let bundle = self.bundle.as_deref();
        let mut bundle = bundle.map(|path| Bundle::prepare(path, &inputs)).transpose()?;
        let baseline = self.baseline.read()?;
        if self.dry_run {
            return self.output.print_targets(&request.targets).map(|()| Status::Clean);
        }
        let (launcher, clock) = launcher(&self.cluster, request)?;

        let (started_at, began) = (SystemTime::now(), Instant::now());
        let work = |session: &mut Session| match bundle {
            Some(_) => session.keeping_logs(work),
            None => work(session),
        };
        let (mut record, outcome) =
            Session::run(request, launcher.with_crew(self.crew.clone()), clock, work);
        record.crew_findings.extend(self.crew.iter().flat_map(|it| crew::absence(&it.absence)));
        bundle.iter_mut().for_each(|bundle| bundle.gather(&mut record));
        let halt = outcome.err();
        let cut_short = halt.map(|halt| match halt {
            Halt::Interrupted => "was interrupted",
            Halt::Suspended => "was suspended for so long that its agents left",
        });
        let (took, shares_device) = (began.elapsed(), request.share_device);
        let mut report =
            conclude(record, Heading { command, started_at, took, shares_device, cut_short });
        let has_streams = report.backend == Some(BackendKind::Tcp) && !report.links.is_empty();
        report.streams = has_streams.then_some(request.streams);
        baseline.iter().for_each(|baseline| baseline.judge(&mut report));
        triage::advise(&mut report);
        // An unfinished run must not replace a good list with a short one.
        let good_hosts = good_hosts.filter(|_| halt.is_none());
        let written = [
            good_hosts.map(|file| file.write(&request.targets, &report.good_hosts)),
            bundle.map(|bundle| bundle.write(&report)),
        ];
        let status = output.deliver(&mut report, None);
        written.into_iter().flatten().collect::<Result<(), _>>()?;
        status.map(
            |status| if halt == Some(Halt::Interrupted) { Status::Interrupted } else { status },
        )
    }
}

/// What a session needs to start. From here on, signals are handled.
pub(super) fn launcher(
    flags: &ClusterOptions,
    request: &Request,
) -> Result<(Launcher, Clock), Error> {
    let password = password::obtain(flags.ask_pass).map_err(|error| {
        Error::Io("ask for a password (with no terminal, set COMMDIAG_SSH_PASSWORD)", error)
    })?;
    let launcher = Launcher::new(request, password)?;
    Ok((launcher, Clock::start().map_err(|error| Error::Io("handle signals", error))?))
}
