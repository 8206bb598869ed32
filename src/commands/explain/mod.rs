//! `explain`: the root cause in job logs, or the catalogue's entry for a code.

mod entries;
mod files;

use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use console::Style;
use itertools::Itertools;

use super::output::{OutputOptions, page, print};
use super::{Error, Status};
use crate::catalogue::{self, Code, Topic};
use crate::diagnose::logs::{Explanation, Scanner};
use crate::hostlist::compress;
use crate::input::InputError;
use crate::report::{Action, Blame, Finding, Report, Severity, Verdict, table};
use crate::text::count;

const COMMAND: &str = "explain";
const SCOPE: &str = "This covers only what the logs show. No host was tested.";

/// Find the root cause in job logs, or print the runbook entry for a code
///
/// Give it the logs of all of a job's ranks: it tells the one that failed first from those that
/// followed. It contacts no host.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag explain slurm-1234.out
  commdiag explain logs/ ~/ascend/log
  kubectl logs --prefix -l job-name=train --tail -1 | commdiag explain
  commdiag explain EI0006
  commdiag explain shm-too-small")]
pub struct Arguments {
    /// The logs of one job: files, folders, gzip, or - for standard input. Or a code, such as
    /// shm-too-small, ncclSystemError, EI0006, 507046 or xid79
    #[arg(value_name = "LOG|CODE")]
    subjects: Vec<PathBuf>,

    /// List every cause
    #[arg(long, conflicts_with = "subjects")]
    list: bool,

    /// Print the whole runbook, as Markdown
    #[arg(long, exclusive = true)]
    runbook: bool,

    #[command(flatten)]
    output: OutputOptions,
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        if self.runbook {
            return print(Ok(catalogue::runbook::markdown())).map(|()| Status::Clean);
        }
        let began = SystemTime::now();
        let (findings, table) = match self.topics()?.as_slice() {
            _ if self.list => entries::list(),
            [] => {
                let logs = files::find(&self.subjects)?;
                let output = self.output.prepare_for(false, &logs.found_in_folders())?;
                let (mut report, table) = explain_logs(logs, began)?;
                return output.deliver(&mut report, Some(table));
            }
            topics => entries::describe(topics),
        };
        let mut report = Report::of_findings(COMMAND, began, Verdict::Pass, findings);
        self.output.prepare()?.deliver(&mut report, Some(table))
    }

    /// None if the subjects are logs. A file wins over a code of the same name.
    fn topics(&self) -> Result<Vec<Topic>, InputError> {
        let is_log =
            |path: &PathBuf| path.as_os_str() == files::STDIN || path.symlink_metadata().is_ok();
        if self.subjects.iter().any(is_log) {
            return Ok(Vec::new());
        }
        let words = self.subjects.iter().map(|word| word.to_string_lossy()).collect_vec();
        // As in `explain Xid 79`.
        if let Some(topic) = catalogue::look_up(&words.concat()) {
            return Ok(vec![topic]);
        }
        let unknown = |word: &str| {
            let advice = match catalogue::suggest(word).as_slice() {
                [] => "`commdiag explain --list` shows the causes".to_owned(),
                near => format!("Did you mean {}?", near.join(" or ")),
            };
            InputError::new(word, format!("no such file, and no such code. {advice}"))
        };
        words.iter().map(|word| catalogue::look_up(word).ok_or_else(|| unknown(word))).collect()
    }
}

fn explain_logs(logs: files::Logs, began: SystemTime) -> Result<(Report, String), Error> {
    let mut scanner = Scanner::new();
    let read = files::read(logs, &mut scanner)?;
    let Explanation { mut verdict, mut findings, lines } = scanner.finish();
    if !read.gaps.is_empty() {
        findings.push(unread(read.gaps));
        findings.sort_by_key(|finding| finding.severity);
        verdict = if verdict == Verdict::Pass { Verdict::Incomplete } else { verdict };
    }
    let drained = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error && finding.action == Action::Drain);
    let report = Report {
        scope: Some(SCOPE.to_owned()),
        drain_hosts: drained.flat_map(|it| it.blame.hosts.clone()).unique().collect(),
        ..Report::of_findings(COMMAND, began, verdict, findings)
    };
    let table =
        render(&report, &format!("{} of {}", count(lines, "line"), count(read.files, "file")));
    Ok((report, table))
}

fn unread(mut gaps: Vec<String>) -> Finding {
    let message = format!("{} could not be read to the end", count(gaps.len(), "file"));
    gaps.truncate(6);
    Finding {
        code: Code::NotTested,
        severity: Severity::Warning,
        blame: Blame::default(),
        action: Action::Inspect,
        message,
        evidence: gaps,
        fix: "Get readable copies and run again: the cause may be in what is missing.".to_owned(),
    }
}

fn render(report: &Report, extent: &str) -> String {
    let mut page = page();
    let (word, style, text) = match report.verdict {
        Verdict::Fail => ("FAIL", Style::new().red(), "a fault shows in"),
        Verdict::Incomplete => ("INCOMPLETE", Style::new().yellow(), "no cause recognised in"),
        Verdict::Pass => ("NO ERROR", Style::new(), "no sign of a failure in"),
    };
    page.headed(word, style, &format!("{COMMAND}: {text} {extent}"));
    page.paragraph("", SCOPE);
    report.findings.iter().for_each(|finding| table::finding(finding, &mut page));
    if !report.drain_hosts.is_empty() {
        page.gap();
        let hosts = compress(report.drain_hosts.iter().map(String::as_str));
        page.line(&format!("Hosts to drain: {hosts}"));
    }
    page.finish()
}
