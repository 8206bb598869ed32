use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use console::Style;

use super::remote;
use crate::cluster::ClusterOptions;
use crate::commands::output::{self, OutputOptions};
use crate::commands::{Error, Status};
use crate::diagnose::Record;
use crate::input::InputError;
use crate::protocol::npus::Chip;
use crate::rank_table::{
    Dialect, Layout, LiveHost, Options, Reader, Review, Source, hosts_of, review,
};
use crate::report::table::{self, Page};
use crate::report::{self, Action, Blame, Code, Finding, Report, Severity, Verdict};
use crate::text::count;

const COMMAND: &str = "rank-table validate";

/// Report every fault of a table, with its place, what HCCL would do, and the fix
///
/// It contacts hosts only with --live, which the flags for hosts, launchers and SSH go with.
#[derive(Args)]
#[command(mut_args = remote::only_with("live"), after_help = "\
Examples:
  commdiag rank-table validate hccl.json --chip a2
  commdiag rank-table validate ranktable.json --for mindie --live
  kubectl get cm rings-config-job -o yaml | commdiag rank-table validate -")]
pub struct Arguments {
    /// Tables of any dialect, or ConfigMaps that hold one; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The chip that the table is for [default: any that its content allows]
    #[arg(long, ignore_case = true)]
    chip: Option<Chip>,

    /// Also apply this reader's rules, including those on the file's mode, owner and links
    #[arg(long = "for", value_name = "READER", value_delimiter = ',')]
    readers: Vec<Reader>,

    /// Also compare the table with its hosts: devices, addresses, SDIDs and chip
    #[arg(long)]
    live: bool,

    #[command(flatten)]
    output: OutputOptions,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let Self { files, chip, readers, live, output: delivery, mut cluster } = self;
        if live && files.len() > 1 {
            return Err(InputError::new("--live", "it takes one table at a time").into());
        }
        let (output, began, mut page) = (delivery.prepare()?, SystemTime::now(), output::page());
        let mut options = Options { chip, readers, in_place: true, ..Options::default() };
        let mut report = Report::of_findings(COMMAND, began, Verdict::Pass, Vec::new());
        let mut halted = None;
        for (number, file) in files.iter().enumerate() {
            if number > 0 {
                page.gap();
            }
            let source = match Source::read(file) {
                Ok(source) => source,
                Err(error) if files.len() == 1 => return Err(error.into()),
                Err(error) => {
                    headline(&mut page, Verdict::Incomplete, &error.to_string());
                    add(&mut report, Verdict::Incomplete, vec![unreadable(&error)]);
                    continue;
                }
            };
            if live && let Some((visited, status)) = visit(&source, &mut cluster, &mut options)? {
                (report, halted) = (visited, status);
            }
            let (review, _) = review(&source, &options, |_, _| ());
            let verdict = verdict(&review);
            let scope = live.then(|| scope(&options.hosts));
            headline(
                &mut page,
                if live { worse(verdict, report.verdict) } else { verdict },
                &review.headline(),
            );
            review.summary.iter().chain(&scope).for_each(|line| page.paragraph("  ", line));
            report.findings.iter().filter(|_| live).for_each(|it| table::finding(it, &mut page));
            review.show_faults(&mut page, Severity::Note, delivery.all);
            report.scope = scope.or(Some("This covers the files only, not the hosts.".to_owned()));
            add(&mut report, verdict, review.findings());
        }
        report.findings.sort_by_key(|finding| finding.severity);
        report.seconds = began.elapsed().unwrap_or_default().into();
        let status = output.deliver(&mut report, Some(page.finish()))?;
        Ok(halted.unwrap_or(status))
    }
}

/// Puts what the hosts say into `options`. `None` if the table is too broken to name any.
fn visit(
    source: &Source,
    flags: &mut ClusterOptions,
    options: &mut Options,
) -> Result<Option<(Report, Option<Status>)>, Error> {
    let look = |layout: &Layout, review: &Review| {
        (layout.dialect, layout.servers.len(), hosts_of(layout), review.has_errors())
    };
    let names_hosts = !flags.hosts.is_empty() || flags.hostfile.is_some();
    let (servers, request) = match review(source, options, look).1 {
        Some((Dialect::V20, ..)) => {
            return Err(InputError::new("--live", "a version 2.0 table names no hosts").into());
        }
        None | Some((_, 0, _, true)) => return Ok(None),
        Some((_, _, Err(_), true)) if !names_hosts => return Ok(None),
        Some((_, servers, own, _)) => {
            (servers, remote::resolve_for_table(flags, &source.name, own)?)
        }
    };
    if request.targets.len() != servers {
        let (servers, hosts) = (count(servers, "server"), count(request.targets.len(), "host"));
        return Err(InputError::new(
            &source.name,
            format!("it has {servers}, but the list has {hosts}"),
        )
        .into());
    }
    let hosts = &mut options.hosts;
    let note_hosts = |record: &Record| {
        hosts.extend(record.hosts.iter().map(|host| {
            let interfaces = host.usable().into_iter().flat_map(|facts| &facts.interfaces);
            let addresses = interfaces.flat_map(|it| it.addresses.clone()).collect();
            LiveHost { name: host.target.host.name.clone(), census: None, addresses }
        }))
    };
    let visit =
        remote::visit(COMMAND, (flags, &request), |session| session.read_npus(), note_hosts)?;
    let halted = visit.status_if_halted();
    for (host, census) in options.hosts.iter_mut().zip(visit.outcome.unwrap_or_default()) {
        host.census = census;
    }
    Ok(Some((visit.report, halted)))
}

fn scope(hosts: &[LiveHost]) -> String {
    if hosts.is_empty() {
        return "No host was contacted, since the table names none that can be used.".to_owned();
    }
    let read = hosts.iter().filter(|host| host.census.is_some()).count();
    format!("Compared with {read} of {}; no link was tested.", count(hosts.len(), "host"))
}

fn verdict(review: &Review) -> Verdict {
    match (review.has_errors(), review.is_incomplete()) {
        (true, _) => Verdict::Fail,
        (_, true) => Verdict::Incomplete,
        _ => Verdict::Pass,
    }
}

fn worse(a: Verdict, b: Verdict) -> Verdict {
    if a == Verdict::Fail || b == Verdict::Pass { a } else { b }
}

/// A host that the table is wrong about, or that could not be compared with it, has not passed.
fn add(report: &mut Report, verdict: Verdict, findings: Vec<Finding>) {
    let named = |wanted: fn(&Finding) -> bool| -> HashSet<&String> {
        findings.iter().filter(|it| wanted(it)).flat_map(|it| &it.blame.hosts).collect()
    };
    let failed = named(|finding| finding.severity == Severity::Error);
    let untested = named(|finding| finding.code == Code::NotTested);
    for host in &mut report.hosts {
        if failed.contains(&host.name) {
            host.status = report::Status::Failed;
        } else if untested.contains(&host.name) {
            host.status = host.status.min(report::Status::Untested);
        }
    }
    report.good_hosts.retain(|host| !failed.contains(host) && !untested.contains(host));
    report.verdict = worse(report.verdict, verdict);
    report.findings.extend(findings);
}

fn unreadable(error: &InputError) -> Finding {
    Finding {
        code: Code::NotTested,
        severity: Severity::Warning,
        blame: Blame::default(),
        action: Action::Configure,
        message: error.to_string(),
        evidence: Vec::new(),
        fix: "Check the path, and that you may read the file.".to_owned(),
    }
}

fn headline(page: &mut Page, verdict: Verdict, text: &str) {
    let (word, style) = match verdict {
        Verdict::Pass => ("PASS", Style::new().green()),
        Verdict::Fail => ("FAIL", Style::new().red()),
        Verdict::Incomplete => ("INCOMPLETE", Style::new().yellow()),
    };
    page.headed(word, style, text);
}
