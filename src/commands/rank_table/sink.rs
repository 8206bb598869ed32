//! Where a new table goes. Nothing goes anywhere before it has passed validation.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;

use super::{note, refuse, remote, tell_faults, tell_findings, to_stderr};
use crate::cluster::{ClusterOptions, Request};
use crate::commands::{Error, Status, output};
use crate::destination::Destination;
use crate::hostlist::compress;
use crate::input::InputError;
use crate::launch::Halt;
use crate::probe::Session;
use crate::protocol::npus::{Chip, Parcel, Stage, TABLE_MODE};
use crate::rank_table::{
    Form, Layout, Options, Reader, Review, Source, hosts_of, name_fault, pretty, review,
};
use crate::text::count;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct SinkOptions {
    /// File to write, with mode 0640 [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also put the table at this path on every host, and check the copies
    #[arg(long, value_name = "PATH")]
    pub distribute: Option<String>,

    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

/// Made before the work, so that a bad path costs no run.
pub struct Sink {
    file: Option<Destination>,
    on_hosts: Option<String>,
    force: bool,
}

/// A table that has passed validation.
pub struct Approved {
    text: String,
    summary: String,
    hosts: Result<Vec<String>, String>,
}

impl SinkOptions {
    pub fn prepare(&self) -> Result<Sink, InputError> {
        let checked = |path: &Path| {
            let destination = Destination::new(path).with_mode(TABLE_MODE).replacing(self.force);
            destination.checked().map_err(|error| cannot_write(path, &error))
        };
        let file = self.output.as_deref().filter(|path| *path != Path::new("-")).map(checked);
        // On a host, a relative path would mean another folder.
        let on_hosts = self.distribute.as_ref().map(|path| match path.starts_with("~/") {
            true => path.clone(),
            false => std::path::absolute(path).map_or(path.clone(), |it| it.display().to_string()),
        });
        Ok(Sink { file: file.transpose()?, on_hosts, force: self.force })
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> InputError {
    match error.kind() {
        ErrorKind::AlreadyExists => {
            InputError::new(path.display(), "it exists; --force replaces it")
        }
        _ => InputError::new(path.display(), error),
    }
}

impl Sink {
    /// For a table that HCCL is to read.
    pub fn check_names(&self) -> Result<(), InputError> {
        let paths =
            self.file.iter().map(Destination::path).chain(self.on_hosts.iter().map(Path::new));
        let fault = |path: &Path| Some(InputError::new(path.display(), name_fault(path)?));
        paths.into_iter().find_map(fault).map_or(Ok(()), Err)
    }

    /// Validates the table, and shows its faults.
    pub fn approve(
        &self,
        table: &serde_json::Value,
        form: Option<Form>,
        chip: Option<Chip>,
    ) -> Result<Option<Approved>, InputError> {
        let source = Source::of_bytes("<new table>", pretty(table).into_bytes());
        let readers = Vec::from_iter((form == Some(Form::Mindie)).then_some(Reader::Mindie));
        let look = |layout: &Layout, _: &Review| (layout.dialect, hosts_of(layout));
        let (review, found) =
            review(&source, &Options { chip, readers, ..Options::default() }, look);
        tell_faults(&review);
        let Some((dialect, hosts)) = found.filter(|_| !review.has_errors()) else {
            refuse("the new table would not be valid, so nothing was written");
            return Ok(None);
        };
        if dialect.is_hccl_1x() {
            self.check_names()?;
        }
        let summary = review.summary.unwrap_or_default();
        Ok(Some(Approved { text: source.text, summary, hosts }))
    }

    pub fn write_text(&self, text: &str, summary: &str) -> Result<(), Error> {
        let Some(file) = &self.file else { return output::print(Ok(text.to_owned())) };
        file.write(text.as_bytes()).map_err(|error| cannot_write(file.path(), &error))?;
        note(&format!("wrote {}: {summary}", file.path().display()));
        Ok(())
    }

    /// Writes the table, and logs in to its hosts if it is to be distributed.
    pub fn deliver(&self, table: &Approved, flags: &mut ClusterOptions) -> Result<Status, Error> {
        if self.on_hosts.is_none() {
            return self.write_text(&table.text, &table.summary).map(|()| Status::Clean);
        }
        let request = remote::resolve_for_table(flags, "--distribute", table.hosts.clone())?;
        let work = |session: &mut Session| self.deliver_in(table, session, &request);
        let visit = remote::visit("rank-table", (flags, &request), work, |_| ())?;
        tell_findings(&visit.report.findings);
        visit.status_if_halted().map_or_else(|| visit.outcome.unwrap_or(Ok(Status::CouldNotDo)), Ok)
    }

    /// The same, where the hosts have been reached.
    pub fn deliver_in(
        &self,
        table: &Approved,
        session: &mut Session,
        request: &Request,
    ) -> Result<Result<Status, Error>, Halt> {
        let written = self.write_text(&table.text, &table.summary);
        let Some(path) = self.on_hosts.as_ref().filter(|_| written.is_ok()) else {
            return Ok(written.map(|()| Status::Clean));
        };
        let parcel = match Parcel::pack(&table.text) {
            Ok(parcel) => parcel,
            Err(error) => return Ok(Err(Error::Io("distribute the table", error))),
        };
        let Some((stage, reasons)) = session.distribute(path, &parcel, self.force)? else {
            note(&format!(
                "{path} is on {}, and each copy was read back",
                count(request.targets.len(), "host")
            ));
            return Ok(Ok(Status::Clean));
        };
        let hosts = reasons.iter().map(|(host, why)| (why, &*request.targets[host.0].host.name));
        for (why, hosts) in hosts.into_group_map().into_iter().sorted() {
            to_stderr(|page| {
                page.paragraph("error: ", &format!("{}: {path}: {why}", compress(hosts)))
            });
        }
        Ok(Ok(refuse(match stage {
            Stage::Prepare => "not every host can take the table, so it was copied to none",
            Stage::Write | Stage::Check => "only some hosts have the new table; run this again",
        })))
    }
}
