//! The subcommands that make a table from tables.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueEnum};
use itertools::{Either, Itertools};

use super::generate::finish;
use super::sink::SinkOptions;
use super::{note, refuse, remote, to_stderr};
use crate::cluster::ClusterOptions;
use crate::commands::{Error, Status, tell_user};
use crate::input::InputError;
use crate::rank_table::{
    CloudOrder, Dialect, Form, Layout, Options, Review, Server, Source, Table, merge, merge_ranks,
    pretty, review,
};
use crate::report::Severity;
use crate::text::count;

/// Write a table in another dialect, or repair it
///
/// It contacts hosts only with --distribute, which the flags for hosts, launchers and SSH go with.
#[derive(Args)]
#[command(
    override_usage = "commdiag rank-table convert [OPTIONS] <--to|--fix|--distribute> <FILE>",
    mut_args = remote::only_with("distribute"),
    group = ArgGroup::new("job").args(["to", "fix", "distribute"]).multiple(true).required(true),
    after_help = "\
Examples:
  commdiag rank-table convert jobstart_hccl.json --to 1.0 --order modelarts
  commdiag rank-table convert hccl.json --fix --output hccl.json --force
  commdiag rank-table convert hccl.json --to hostfile
  commdiag rank-table convert hccl.json --distribute /etc/job/hccl.json"
)]
pub struct Convert {
    /// A table of any dialect, or a ConfigMap that holds one; - is standard input
    file: PathBuf,

    /// What to write [default: the table's own dialect]
    #[arg(long, value_name = "DIALECT")]
    to: Option<To>,

    /// Repair what has one right answer, and list each change
    #[arg(long)]
    fix: bool,

    #[command(flatten)]
    common: Common,
}

/// Join tables, and number their ranks again
///
/// It contacts hosts only with --distribute, which the flags for hosts, launchers and SSH go with.
#[derive(Args)]
#[command(mut_args = remote::only_with("distribute"), after_help = "\
Examples:
  commdiag rank-table merge node01.json node02.json --output hccl.json")]
pub struct Merge {
    /// Tables of any dialect, in rank order; version 2.0 goes only with its own kind
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    #[command(flatten)]
    order: OrderOption,

    #[command(flatten)]
    sink: SinkOptions,

    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Args)]
pub struct OrderOption {
    /// Whose rank order to give a cloud group_list, which has no rank ids
    #[arg(long, default_value = "hccl")]
    order: CloudOrder,
}

impl OrderOption {
    pub fn options(&self) -> Options {
        Options { order: self.order, ..Options::default() }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum To {
    #[value(name = "1.0")]
    V10,
    #[value(name = "1.2")]
    V12,
    Mindie,
    /// `HOST slots=N`, for mpirun, hccl_test and DeepSpeed
    Hostfile,
}

impl Convert {
    pub fn run(mut self) -> Result<Status, Error> {
        if self.to == Some(To::Hostfile) && self.common.sink.distribute.is_some() {
            return Err(InputError::new("--distribute", "it is for tables, not host files").into());
        }
        let (sink, options) = (self.common.sink.prepare()?, self.common.order.options());
        let mut source = Source::read(&self.file)?;
        if self.fix {
            let Some(repaired) = repair(&source, &options) else { return Ok(Status::Fault) };
            source = repaired;
        }
        let form = match self.to {
            None => None,
            Some(To::V10) => Some(Form::V10),
            Some(To::V12) => Some(Form::V12),
            Some(To::Mindie) => Some(Form::Mindie),
            Some(To::Hostfile) => {
                let Some(servers) =
                    read(&source, &options, |it| it.has_errors(), ordered(Server::all_of))?
                else {
                    return Ok(Status::Fault);
                };
                return sink
                    .write_text(&hostfile(&servers), &count(servers.len(), "host"))
                    .map(|()| Status::Clean);
            }
        };
        let approved = match form {
            Some(_) => read(&source, &options, |it| it.has_errors(), ordered(Table::of))?
                .map(|table| finish(table, form, None, &sink)),
            None => read(&source, &options, |it| it.has_errors(), |layout| Ok(layout.to_value()))?
                .map(|table| sink.approve(&table, None, None)),
        };
        match approved.transpose()?.flatten() {
            Some(table) => sink.deliver(&table, &mut self.common.cluster),
            None => Ok(Status::Fault),
        }
    }
}

impl Merge {
    pub fn run(mut self) -> Result<Status, Error> {
        let (sink, options) = (self.common.sink.prepare()?, self.common.order.options());
        let part = |path: &Path| {
            let table = |layout: &Layout| {
                if layout.dialect == Dialect::V20 {
                    return Ok(Either::Right(
                        layout.to_value().as_object().cloned().unwrap_or_default(),
                    ));
                }
                if !layout.dialect.has_server_list() {
                    note(&format!("rank order of {}: {}", path.display(), layout.order));
                }
                Table::of(layout).map(Either::Left)
            };
            // A part of a job may well have its ranks in the whole job.
            read(&Source::read(path)?, &options, |review| !review.lacks_only_ranks(), table)
        };
        let parts: Vec<_> = self.files.iter().map(|path| part(path)).try_collect()?;
        let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Status::Fault);
        };
        let (tables, rank_lists): (Vec<_>, Vec<_>) = parts.into_iter().partition_map(|part| part);
        let merged = match (tables.is_empty(), rank_lists.is_empty()) {
            (_, true) => merge(tables).map(|whole| finish(whole, None, None, &sink)),
            (true, _) => merge_ranks(rank_lists).map(|(whole, notes)| {
                notes.iter().for_each(|text| note(text));
                sink.approve(&whole, None, None)
            }),
            _ => {
                Err("version 2.0 is for Ascend 950, and does not merge with another dialect".into())
            }
        };
        let approved = match merged {
            Ok(approved) => approved?,
            Err(cause) => return Ok(refuse(&cause)),
        };
        match approved {
            Some(table) => sink.deliver(&table, &mut self.common.cluster),
            None => Ok(Status::Fault),
        }
    }
}

/// `None`, with the faults shown, if the table `is_unfit`.
fn read<T>(
    source: &Source,
    options: &Options,
    is_unfit: impl Fn(&Review) -> bool,
    take: impl FnOnce(&Layout) -> Result<T, String>,
) -> Result<Option<T>, InputError> {
    let is_fit = |review: &Review| !is_unfit(review) && !review.has_more_json();
    let (review, taken) = review(source, options, |layout, it| is_fit(it).then(|| take(layout)));
    let Some(taken) = taken.flatten() else {
        refuse_source(&review, Severity::Warning, "errors");
        return Ok(None);
    };
    review.losses().for_each(|loss| tell_user("warning", &loss));
    taken.map(Some).map_err(|cause| InputError::new(&source.name, cause))
}

fn refuse_source(review: &Review, least: Severity, errors: &str) {
    let (least, cause) = match review.has_more_json() {
        true => (Severity::Warning, "more JSON after its table, which would be lost"),
        false => (least, errors),
    };
    to_stderr(|page| review.show_faults(page, least, false));
    refuse(&format!("{} has {cause}, so nothing was written", review.source.name));
}

/// Says which rank order `take` used.
fn ordered<T>(take: fn(&Layout) -> Result<T, String>) -> impl Fn(&Layout) -> Result<T, String> {
    move |layout| take(layout).inspect(|_| note(&format!("rank order: {}", layout.order)))
}

fn repair(source: &Source, options: &Options) -> Option<Source> {
    let mend = |layout: &Layout, review: &Review| {
        (review.can_be_repaired() && !review.has_more_json()).then(|| review.repaired(layout))
    };
    let (review, repaired) = review(source, options, mend);
    let Some(repaired) = repaired.flatten() else {
        refuse_source(&review, Severity::Error, "errors with no one right answer");
        return None;
    };
    let changes = review.changes();
    changes.iter().for_each(|change| tell_user("fixed", change));
    review.losses().for_each(|loss| tell_user("warning", &loss));
    if changes.is_empty() {
        note("there was nothing to repair");
    }
    Some(Source::of_bytes(&source.name, pretty(&repaired).into_bytes()))
}

fn hostfile(servers: &[Server]) -> String {
    if servers.iter().any(|server| !server.devices.iter().copied().eq(0..server.devices.len())) {
        note("a host file has only counts, and this table's devices are not 0, 1, 2 and so on");
    }
    servers.iter().map(|it| format!("{} slots={}\n", it.host, it.devices.len())).collect()
}
