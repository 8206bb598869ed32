//! Delivers a report to standard output and to files, in the formats asked for.

use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde_json::json;

use super::{Error, Status, tell_user};
use crate::cluster::Target;
use crate::destination::Destination;
use crate::input::InputError;
use crate::report::table::{self, Page};
use crate::report::{Report, Severity, Verdict, csv, html, json, nccl_tests, prometheus};

const USUAL_WIDTH: usize = 80;
/// Tables fall apart below the first, and prose is hard to read above the second.
const WIDTHS: (usize, usize) = (60, 120);

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Form of the report on standard output
    #[arg(long, default_value = "table")]
    format: Format,

    /// Also write the report to a .json, .html, .csv or .prom file; may be repeated
    #[arg(long = "output", value_name = "FILE")]
    report_files: Vec<PathBuf>,

    /// List every link and rank, however many there are
    #[arg(long)]
    pub(super) all: bool,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    /// One page that works offline
    Html,
    Csv,
    /// For node_exporter's textfile collector
    Prom,
    /// The columns of nccl-tests, for bench
    NcclTests,
}

impl Format {
    fn of_file(path: &Path) -> Result<Self, InputError> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().as_bytes() {
            b"json" => Ok(Self::Json),
            b"html" | b"htm" => Ok(Self::Html),
            b"csv" => Ok(Self::Csv),
            b"prom" => Ok(Self::Prom),
            _ => Err(InputError::new(
                format!("--output {}", path.display()),
                "the name must end in .json, .html, .csv or .prom; --format is for standard output",
            )),
        }
    }

    fn render(self, report: &Report, all: bool) -> io::Result<String> {
        Ok(match self {
            Self::Table => table::render(report, page(), all),
            Self::Json => json::render(report)?,
            Self::Html => html::render(report, all),
            Self::Csv => csv::render(report)?,
            Self::Prom => prometheus::render(report, all),
            Self::NcclTests => nccl_tests::render(report),
        })
    }
}

/// Where a report is to go. It is made before the work, so that a bad path costs no run.
pub(super) struct Output<'a> {
    options: &'a OutputOptions,
    files: Vec<(Format, Destination)>,
}

impl Output<'_> {
    /// `table` stands in for the usual table, for a command that has a better one. An output that
    /// fails is reported at once, and costs no other.
    pub fn deliver(self, report: &mut Report, table: Option<String>) -> Result<Status, Error> {
        let OutputOptions { format, all, strict, .. } = *self.options;
        if let Some(table) = &table {
            report.table = console::strip_ansi_codes(table).lines().map(str::to_owned).collect();
        }
        let mut written = Vec::new();
        // The files come first, since a reader of standard output can hold it up for ever.
        for (format, file) in &self.files {
            match format.render(report, all).and_then(|text| file.write(text.as_bytes())) {
                Ok(()) => written.push(*format),
                Err(error) => {
                    tell_user("error", &format!("cannot write {}: {error}", file.path().display()))
                }
            }
        }
        let table = table.filter(|_| format == Format::Table);
        let text = table.map_or_else(|| format.render(report, all), Ok);
        match write_out(text) {
            Ok(()) => written.push(format),
            Err(error) => tell_user("error", &error.to_string()),
        }
        let is_delivered = written.len() == self.files.len() + 1;
        if !is_delivered && !written.contains(&Format::Json) {
            match rescue(report) {
                Ok(path) => tell_user(
                    "note",
                    &format!(
                        "the run is saved; render it with: commdiag report {}",
                        path.display()
                    ),
                ),
                Err(error) => {
                    tell_user("error", &format!("cannot save the run elsewhere: {error}"))
                }
            }
        }

        let warned = report.findings.iter().any(|finding| finding.severity == Severity::Warning);
        Ok(match report.verdict {
            Verdict::Fail => Status::Fault,
            Verdict::Incomplete => Status::CouldNotDo,
            Verdict::Pass if strict && warned => Status::Fault,
            Verdict::Pass if is_delivered => Status::Clean,
            Verdict::Pass => Status::CouldNotDo,
        })
    }
}

/// Saves the run in the temporary folder, as JSON, from which every other format can be made.
fn rescue(report: &Report) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("commdiag-").suffix(".json").tempfile()?;
    file.write_all(json::render(report)?.as_bytes())?;
    Ok(file.keep()?.1)
}

/// A file that this run may write: it can, and has no other use for it.
///
/// The whole command line is searched for other uses, so that no command can forget to declare
/// one. `inputs` are the files that it reads without their being named there.
pub(super) fn claim(path: &Path, inputs: &[&Path]) -> Result<Destination, InputError> {
    let file = Destination::new(path);
    let named = std::env::args_os().skip(1).map(|word| {
        let value =
            word.as_bytes().strip_prefix(b"--").and_then(|it| it.splitn(2, |&c| c == b'=').nth(1));
        PathBuf::from(value.map_or(word.as_os_str(), OsStrExt::from_bytes))
    });
    let unnamed = inputs.iter().copied().chain([Path::new("/dev/stdin")]).map(Path::to_owned);
    if named.chain(unnamed).filter(|other| Destination::new(other).path() == file.path()).count()
        > 1
    {
        let cause = "this run also reads or writes that file; choose another name";
        return Err(InputError::new(path.display(), cause));
    }
    file.checked()
        .map_err(|error| InputError::new(path.display(), format!("cannot be written: {error}")))
}

impl OutputOptions {
    /// For a command that has no sweep, and reads only files that its command line names.
    pub(super) fn prepare(&self) -> Result<Output<'_>, Error> {
        self.prepare_for(false, &[])
    }

    pub(super) fn prepare_for(
        &self,
        has_sweep: bool,
        inputs: &[&Path],
    ) -> Result<Output<'_>, Error> {
        if self.format == Format::NcclTests && !has_sweep {
            let cause = "it lists a size sweep, which only bench makes";
            return Err(InputError::new("--format nccl-tests", cause).into());
        }
        let file = |path: &PathBuf| Ok((Format::of_file(path)?, claim(path, inputs)?));
        let files: Result<_, InputError> = self.report_files.iter().map(file).collect();
        Ok(Output { options: self, files: files? })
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
            Format::Json => json::render(&json!({ "hosts": targets })),
            _ => {
                let mut page = page();
                page.paragraph("", "Hosts in rank order. A dash stands for the default.");
                page.table(
                    &["Host", "User", "Port", "Ranks", "Interfaces"],
                    &targets.iter().map(row).collect_vec(),
                );
                Ok(page.finish())
            }
        })
    }
}

pub(super) fn page() -> Page {
    let columns = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    Page::new(columns.unwrap_or(USUAL_WIDTH).clamp(WIDTHS.0, WIDTHS.1), console::colors_enabled())
}

pub(super) fn print(text: serde_json::Result<String>) -> Result<(), Error> {
    write_out(text.map_err(io::Error::from))
}

fn write_out(text: io::Result<String>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    let written = text.and_then(|text| stdout.write_all(text.as_bytes()));
    match written.and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| Error::Io("write the report", error)),
    }
}
