//! `launch`: the user's own program as ranks.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use clap::Args;
use console::Style;
use itertools::Itertools;

use super::cluster_test::launcher;
use super::output::{page, print};
use super::{Error, Status, tell_user};
use crate::cluster::{ClusterOptions, LinkOptions, Request, parse_timeout};
use crate::diagnose::logs::{LastWords, recognise};
use crate::diagnose::program::{Site, variables};
use crate::diagnose::{Heading, Record, conclude};
use crate::input::InputError;
use crate::launch::Halt;
use crate::probe::Session;
use crate::probe::program::{Ending, Failure, Launch, Lines};
use crate::protocol::{BackendKind, Exit, Program};
use crate::report::table::{self, Page};
use crate::report::{Finding, Report, Verdict};
use crate::text::{Tail, count, number_ranges};
use crate::units::HostId;

const LINES_QUOTED: usize = 10;
const FAILURES_LISTED: usize = 8;
/// As if SIGPIPE had ended it, like any program whose reader has left.
const NO_READER: u8 = 141;

/// Run your own program as ranks, with the environment set up
///
/// Each rank gets RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and the like; --dry-run shows them all.
/// When one rank fails, the others are stopped, and its last lines are shown.
#[derive(Args)]
#[command(after_help = "\
Examples:
  commdiag launch --hosts 'node[01-04]' -- python train.py --epochs 3
  commdiag launch --rank-table hccl.json --log-dir logs -- ./run.sh")]
#[command(mut_arg("share_device", |it| it.hide(true)), mut_arg("allow_busy", |it| it.hide(true)))]
#[command(mut_arg("meet", |it| it.hide(true)))]
pub struct Arguments {
    /// The program and its arguments. No shell reads them
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    /// Folder to run in [default: the current one where a host has it, else its home]
    #[arg(long, value_name = "FOLDER", help_heading = "Job")]
    workdir: Option<PathBuf>,

    /// Also keep each rank's output in a file in this folder, on this machine
    #[arg(long, value_name = "FOLDER", help_heading = "Job")]
    log_dir: Option<PathBuf>,

    /// Let the other ranks run on when one fails
    #[arg(long, help_heading = "Job")]
    keep_going: bool,

    /// How long ranks get to stop before they are killed
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_timeout, help_heading = "Job")]
    grace: Duration,

    /// Print each rank's variables, and contact no host
    #[arg(long, help_heading = "Job")]
    dry_run: bool,

    #[command(flatten)]
    cluster: ClusterOptions,
}

impl Arguments {
    pub(super) fn run(&self) -> Result<Status, Error> {
        if self.cluster.share_device || self.cluster.meet.is_some() {
            return Err(
                InputError::new("launch", "--share-device and --meet are only for tests").into()
            );
        }
        let request = Request::resolve(&self.cluster, &LinkOptions::default())?;
        request.doubts.iter().for_each(|doubt| tell_user("warning", doubt));
        let program = self.program()?;
        if self.dry_run {
            return print(Ok(plan(&request, &program))).map(|()| Status::Clean);
        }
        let lines = Lines { log_folder: self.log_dir.clone() };
        let launch = Launch { program, keep_going: self.keep_going, grace: self.grace, lines };
        let (launcher, clock) = launcher(&self.cluster, &request)?;
        let (started_at, began) = (SystemTime::now(), Instant::now());
        let (record, outcome) = Session::run(&request, launcher, clock, |it| it.launch(launch));

        let names = names(&record);
        let heading = Heading {
            command: "launch",
            started_at,
            took: began.elapsed(),
            shares_device: false,
            cut_short: None,
        };
        let report = conclude(record, heading);
        let mut page = Page::new(page().width(), console::colors_enabled_stderr());
        report.findings.iter().for_each(|finding| table::finding(finding, &mut page));
        let status = match outcome {
            Ok(Some(ending)) => {
                causes(&ending.failures, &names)
                    .iter()
                    .for_each(|it| table::finding(it, &mut page));
                summarise(&ending, &names, &mut page)
            }
            Ok(None) => nothing_started(&report, &mut page),
            Err(Halt::Interrupted) => Status::Interrupted,
            Err(Halt::Suspended) => nothing_started(&report, &mut page),
        };
        io::stderr().write_all(page.finish().as_bytes()).ok();
        Ok(status)
    }

    fn program(&self) -> Result<Program, Error> {
        let folder = match &self.workdir {
            Some(folder) if folder.starts_with("~") => Ok(folder.clone()),
            Some(folder) => std::path::absolute(folder),
            None => std::env::current_dir(),
        };
        let mut words = self.command.iter().cloned().map(Into::into);
        Ok(Program {
            name: words.next().unwrap_or_default(),
            arguments: words.collect(),
            folder: folder
                .map_err(|error| Error::Io("find the working folder", error))?
                .into_os_string()
                .into(),
            folder_is_required: self.workdir.is_some(),
        })
    }
}

fn names(record: &Record) -> Vec<String> {
    record.hosts.iter().map(|host| host.target.host.name.clone()).collect()
}

fn plan(request: &Request, program: &Program) -> String {
    let mut page = page();
    let words = [&program.name].into_iter().chain(&program.arguments);
    let words = words.map(|word| word.as_ref().to_string_lossy()).collect_vec();
    page.line(&format!(
        "Command: {}",
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    ));
    page.line(&format!("Folder:  {}", program.folder.as_ref().display()));
    let sites = request.targets.iter().map(Site::unseen).collect_vec();
    let backend = request.backend.unwrap_or(BackendKind::Tcp);
    for (target, ranks) in
        request.targets.iter().zip(variables(&sites, backend, request, "<free-port>"))
    {
        let spell = |(name, value): &(String, String)| format!("{name}={value}");
        let is_common = |variable: &&(String, String)| {
            ranks.len() > 1 && ranks.iter().all(|(_, own)| own.contains(variable))
        };
        page.gap();
        page.line(&format!("{}: {}", target.host.name, count(ranks.len(), "rank")));
        let script =
            target.preparation.script.iter().map(|script| format!("after sourcing {script}"));
        // The values may be secret.
        let given = target
            .preparation
            .assignments
            .iter()
            .map(|it| format!("{} from {}", it.name, it.source));
        let table = request
            .rank_table
            .iter()
            .map(|it| format!("RANK_TABLE_FILE=<copy-of-{}>", it.path.display()));
        let common = ranks.iter().take(1).flat_map(|(_, own)| own).filter(is_common).map(spell);
        let all = script.chain(given).chain(table).chain(common).join(", ");
        if !all.is_empty() {
            page.paragraph("  all: ", &all);
        }
        for (_, own) in &ranks {
            page.paragraph("  - ", &own.iter().filter(|it| !is_common(it)).map(spell).join(", "));
        }
    }
    if request.backend.is_none()
        && request.targets.iter().any(|it| it.host.ranks.is_none() && it.devices.is_none())
    {
        page.gap();
        page.paragraph(
            "",
            "No host was contacted. One that has accelerators gets a rank for each.",
        );
    }
    page.finish()
}

fn nothing_started(report: &Report, page: &mut Page) -> Status {
    page.gap();
    page.headed("FAIL", Style::new().red(), "launch: nothing was started.");
    if report.verdict == Verdict::Fail { Status::Fault } else { Status::CouldNotDo }
}

/// What `explain` would make of the failed ranks' last lines.
fn causes(failures: &[Failure], hosts: &[String]) -> Vec<Finding> {
    let lines = failures.iter().map(|it| it.last_lines.last(Tail::LINES)).collect_vec();
    let words = failures.iter().zip(&lines).map(|(Failure { rank, host, exit, .. }, lines)| {
        LastWords { host: &hosts[host.0], rank: *rank, lines, exit: *exit }
    });
    recognise(&words.collect_vec())
}

/// The first failure comes last, where the eye falls.
fn summarise(ending: &Ending, hosts: &[String], page: &mut Page) -> Status {
    let who = |rank, host: HostId| format!("rank {rank} on {}", hosts[host.0]);
    let tell = |Failure { rank, host, exit, .. }: &Failure| {
        format!(
            "{} {}",
            who(*rank, *host),
            exit.map_or("was lost with its host".to_owned(), |exit| exit.to_string())
        )
    };
    let red = || Style::new().red();
    for &(rank, host) in &ending.stuck {
        page.headed(
            "error:",
            red(),
            &format!(
                "{} outlived SIGKILL: it is stuck in a driver or a file system.",
                who(rank, host)
            ),
        );
    }
    ending.problem.iter().for_each(|problem| page.headed("error:", red(), problem));
    let Some((first, later)) = ending.failures.split_first() else {
        return match () {
            _ if ending.interrupted => Status::Interrupted,
            _ if ending.problem.is_some() => Status::CouldNotDo,
            _ if ending.lost_its_reader => Status::OfProgram(NO_READER),
            _ => Status::Clean,
        };
    };
    page.gap();
    let stopped = if ending.stopped > 0 {
        format!(", and {} stopped", ending.stopped)
    } else {
        String::new()
    };
    page.headed(
        "FAIL",
        red(),
        &format!(
            "launch: of {}, {} failed{stopped}.",
            count(ending.ranks, "rank"),
            ending.failures.len()
        ),
    );
    let (listed, rest) = later.split_at(later.len().min(FAILURES_LISTED));
    listed.iter().for_each(|failure| page.paragraph("  later: ", &tell(failure)));
    if !rest.is_empty() {
        page.paragraph(
            "  later: ",
            &format!("ranks {}", number_ranges(rest.iter().map(|it| it.rank.0).sorted(), 0)),
        );
    }
    let lines = first.last_lines.last(LINES_QUOTED);
    page.paragraph(
        "  first: ",
        &format!("{}{}", tell(first), if lines.is_empty() { "" } else { ", after:" }),
    );
    lines.iter().for_each(|line| page.line(&format!("    {line}")));
    match first.exit {
        Some(exit) => Status::OfProgram(Exit::for_shell(exit) as u8),
        None => Status::Fault,
    }
}
