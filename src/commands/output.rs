//! Writes results to standard output in the format asked for.

use std::io::{self, ErrorKind, Write};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde_json::json;

use super::Error;
use crate::cluster::Target;
use crate::report::table::{self, Page};
use crate::report::{Report, json};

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
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

impl OutputOptions {
    pub(super) fn print_report(&self, report: &Report) -> Result<(), Error> {
        print(match self.format {
            Format::Table => Ok(table::render(report, page(), self.all)),
            Format::Json => json::render(report),
        })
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
            Format::Table => {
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

fn page() -> Page {
    let columns = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    Page::new(columns.unwrap_or(USUAL_WIDTH).clamp(WIDTHS.0, WIDTHS.1), console::colors_enabled())
}

fn print(text: serde_json::Result<String>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    let written = text.map_err(io::Error::from).and_then(|text| stdout.write_all(text.as_bytes()));
    match written.and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| Error::Io("write the report", error)),
    }
}
