//! `commdiag report`, and the `--baseline` that it shares with the tests.

use std::path::PathBuf;

use clap::Args;

use super::output::{OutputOptions, print};
use super::{Error, Status};
use crate::cluster::parse_tolerance;
use crate::diagnose::baseline::Baseline;
use crate::diagnose::triage;
use crate::input::InputError;
use crate::report::{Report, json, saved};

/// Render a saved report again, or compare it with an earlier one
///
/// Save a run with --output run.json, and make any other format from it later. It contacts no host.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag report run.json
  commdiag report run.json --output run.html --output run.csv
  commdiag report today.json --baseline last-week.json
  commdiag report --schema")]
pub struct Arguments {
    /// A report that --output or --format json saved
    #[arg(value_name = "RUN.json", required_unless_present = "schema")]
    run: Option<PathBuf>,

    /// Print the JSON Schema of a report
    #[arg(long, exclusive = true)]
    schema: bool,

    #[command(flatten)]
    output: OutputOptions,

    #[command(flatten)]
    baseline: BaselineOptions,
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        let Some(path) = &self.run else {
            return print(json::render(&schemars::schema_for!(Report))).map(|()| Status::Clean);
        };
        let mut report = saved::read(path)?;
        let has_sweep = report.command == "bench";
        let output = self.output.prepare_for(has_sweep, &[])?;
        if let Some(baseline) = self.baseline.read()? {
            baseline.judge(&mut report);
            triage::advise(&mut report);
        }
        output.deliver(&mut report, None)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct BaselineOptions {
    /// Flag what got slower, or changed, since this saved report
    #[arg(long, value_name = "OLD.json")]
    baseline: Option<PathBuf>,

    /// How much slower than the baseline the cluster may be, in percent; one host or link may be
    /// that twice over
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = parse_tolerance, requires = "baseline")]
    baseline_tolerance: f64,
}

impl BaselineOptions {
    pub(super) fn read(&self) -> Result<Option<Baseline>, InputError> {
        let read = |path: &PathBuf| {
            let (file, tolerance) = (path.display().to_string(), self.baseline_tolerance);
            Ok(Baseline { report: saved::read(path)?, file, tolerance })
        };
        self.baseline.as_ref().map(read).transpose()
    }
}
