//! Writes results to standard output in the format asked for.

use std::io::{self, ErrorKind, Write};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde_json::json;

use super::{Error, Status};
use crate::cluster::Target;
use crate::report::table::{self, Page};
use crate::report::{Report, Severity, Verdict, json, nccl_tests};

const USUAL_WIDTH: usize = 80;
/// Tables fall apart below the first, and prose is hard to read above the second.
const WIDTHS: (usize, usize) = (60, 120);

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Form of the report
    #[arg(long, default_value = "table")]
    format: Format,

    /// List every link and rank in the table, however many there are
    #[arg(long)]
    pub(super) all: bool,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    /// The columns of nccl-tests, for bench
    NcclTests,
}

/// Where a report is to go. It is made before the work, so that a bad path costs no run.
pub(super) struct Output<'a> {
    options: &'a OutputOptions,
}

impl Output<'_> {
    /// `table` stands in for the usual table, for a command that has a better one.
    pub fn deliver(self, report: &mut Report, table: Option<String>) -> Result<Status, Error> {
        let options = self.options;
        print(match options.format {
            Format::Table => {
                Ok(table.unwrap_or_else(|| table::render(report, page(), options.all)))
            }
            Format::Json => json::render(report),
            Format::NcclTests => Ok(nccl_tests::render(report)),
        })?;
        let warned = report.findings.iter().any(|finding| finding.severity == Severity::Warning);
        Ok(match report.verdict {
            Verdict::Fail => Status::Fault,
            Verdict::Incomplete => Status::CouldNotDo,
            Verdict::Pass if options.strict && warned => Status::Fault,
            Verdict::Pass => Status::Clean,
        })
    }
}

impl OutputOptions {
    pub(super) fn prepare(&self) -> Result<Output<'_>, Error> {
        Ok(Output { options: self })
    }

    pub(super) fn print_targets(&self, targets: &[Target]) -> Result<(), Error> {
        fn or_dash(value: Option<impl ToString>) -> String {
            value.map_or("-".to_owned(), |value| value.to_string())
        }
        let row = |Target { host, interfaces, .. }: &Target| {
            let interfaces = Some(interfaces.join(",")).filter(|list| !list.is_empty());
            vec![
                host.name.clone(),
                or_dash(host.user.as_ref()),
                or_dash(host.port),
                or_dash(host.ranks),
                or_dash(interfaces),
            ]
        };
        print(match self.format {
            Format::Table | Format::NcclTests => {
                let mut page = page();
                page.paragraph("", "Hosts in rank order. A dash stands for the default.");
                page.table(
                    &["Host", "User", "Port", "Ranks", "Interfaces"],
                    &targets.iter().map(row).collect_vec(),
                );
                Ok(page.finish())
            }
            Format::Json => json::render(&json!({ "hosts": targets })),
        })
    }
}

pub(super) fn page() -> Page {
    let columns = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    Page::new(columns.unwrap_or(USUAL_WIDTH).clamp(WIDTHS.0, WIDTHS.1), console::colors_enabled())
}

pub(super) fn print(text: serde_json::Result<String>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    let written = text.map_err(io::Error::from).and_then(|text| stdout.write_all(text.as_bytes()));
    match written.and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| Error::Io("write the report", error)),
    }
}
