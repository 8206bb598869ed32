//! `commdiag rank-table`.

mod convert;
mod generate;
mod remote;
mod show;
mod sink;
mod validate;

use std::io::{self, Write};

use clap::{Args, Subcommand};

use super::{Error, Status, output};
use crate::rank_table::Review;
use crate::report::table::{self, Page};
use crate::report::{Finding, Severity};

/// Generate, validate, show, convert and merge Ascend rank tables
///
/// A rank table is the JSON file that tells HCCL which servers and devices a job has, with their
/// addresses and ranks. Any test can also take its hosts from one, with --rank-table.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag rank-table validate hccl.json
  commdiag rank-table generate --hosts 'node[01-16]' --output hccl.json")]
pub struct Arguments {
    #[command(subcommand)]
    command: Box<Command>,
}

#[derive(Subcommand)]
enum Command {
    Validate(validate::Arguments),
    Generate(generate::Arguments),
    Show(show::Arguments),
    Convert(convert::Convert),
    Merge(convert::Merge),
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, Error> {
        match *self.command {
            Command::Validate(arguments) => arguments.run(),
            Command::Generate(arguments) => arguments.run(),
            Command::Show(arguments) => arguments.run(),
            Command::Convert(arguments) => arguments.run(),
            Command::Merge(arguments) => arguments.run(),
        }
    }
}

/// For the commands whose standard output is a table.
fn to_stderr(fill: impl FnOnce(&mut Page)) {
    let mut page = Page::new(output::page().width(), console::colors_enabled_stderr());
    fill(&mut page);
    io::stderr().write_all(page.finish().trim_start().as_bytes()).ok();
}

fn tell_faults(review: &Review) {
    to_stderr(|page| review.show_faults(page, Severity::Warning, false));
}

fn tell_findings(findings: &[Finding]) {
    to_stderr(|page| findings.iter().for_each(|finding| table::finding(finding, page)));
}

fn note(text: &str) {
    to_stderr(|page| page.paragraph("note: ", text));
}

/// The faults have been shown.
fn refuse(why: &str) -> Status {
    to_stderr(|page| page.paragraph("error: ", why));
    Status::Fault
}
