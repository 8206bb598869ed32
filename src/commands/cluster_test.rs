//! What every test of a cluster does around its own probe.

use std::time::{Instant, SystemTime};

use clap::Args;

use super::output::OutputOptions;
use super::{Error, Status, tell_user};
use crate::cluster::{ClusterOptions, LinkOptions, Request};
use crate::diagnose::{Heading, conclude};
use crate::launch::{Clock, Halt, Launcher, password};
use crate::probe::Session;
use crate::report::{Severity, Verdict};

#[derive(Args)]
pub struct TestArguments {
    #[command(flatten)]
    cluster: ClusterOptions,

    #[command(flatten)]
    output: OutputOptions,

    /// Exit with 1 on a warning too
    #[arg(long, help_heading = "Output")]
    strict: bool,

    /// List the hosts as they were understood, and contact none
    #[arg(long, help_heading = "Output")]
    dry_run: bool,
}

impl TestArguments {
    pub(super) fn run(
        &self,
        command: &'static str,
        links: &LinkOptions,
        probe: fn(&mut Session) -> Result<(), Halt>,
    ) -> Result<Status, Error> {
        let request = Request::resolve(&self.cluster, links)?;
        request.doubts.iter().for_each(|doubt| tell_user("warning", doubt));
        if self.dry_run {
            return self.output.print_targets(&request.targets).map(|()| Status::Clean);
        }
        let password = password::obtain(self.cluster.ask_pass).map_err(|error| {
            Error::Io("ask for a password (with no terminal, set COMMDIAG_SSH_PASSWORD)", error)
        })?;
        let launcher = Launcher::new(&request, password)?;

        let (started_at, began) = (SystemTime::now(), Instant::now());
        let clock = Clock::start().map_err(|error| Error::Io("handle signals", error))?;
        let (record, halt) = Session::run(&request, launcher, clock, probe);
        let cut_short = halt.map(|halt| match halt {
            Halt::Interrupted => "was interrupted",
            Halt::Suspended => "was suspended for so long that its agents left",
        });
        let report =
            conclude(&record, Heading { command, started_at, took: began.elapsed(), cut_short });
        self.output.print_report(&report)?;

        let warned = report.findings.iter().any(|finding| finding.severity == Severity::Warning);
        Ok(match report.verdict {
            _ if halt == Some(Halt::Interrupted) => Status::Interrupted,
            Verdict::Fail => Status::Fault,
            Verdict::Incomplete => Status::CouldNotDo,
            Verdict::Pass if self.strict && warned => Status::Fault,
            Verdict::Pass => Status::Clean,
        })
    }
}
