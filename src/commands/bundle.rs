//! The archive that `--bundle` writes for a ticket.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::json;

use super::output::claim;
use crate::destination::Destination;
use crate::diagnose::{Record, describe_fault, rank_fault_lines};
use crate::input::InputError;
use crate::report::table::{self, Page};
use crate::report::{Report, html, json};
use crate::units::{HostId, Rank};

const TEXT_WIDTH: usize = 100;

pub struct Bundle {
    file: Destination,
    /// All lies in this folder, so that unpacking it litters nothing.
    folder: String,
    entries: Vec<(String, String)>,
}

impl Bundle {
    pub fn prepare(path: &Path, inputs: &[&Path]) -> Result<Self, InputError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = [".tar.gz", ".tgz"].into_iter().find_map(|ending| {
            let at = name.to_ascii_lowercase().strip_suffix(ending)?.len();
            name.get(..at)
        });
        let refusal = || {
            InputError::new(format!("--bundle {}", path.display()), "the name must end in .tar.gz")
        };
        let folder = file_name(stem.ok_or_else(refusal)?);
        Ok(Self { file: claim(path, inputs)?, folder, entries: Vec::new() })
    }

    /// Takes what the report will not hold.
    pub fn gather(&mut self, record: &mut Record) {
        for id in (0..record.hosts.len()).map(HostId) {
            let (folder, host) =
                (format!("hosts/{}", file_name(record.name(id))), &record.hosts[id.0]);
            let Some(Ok(facts)) = &host.facts else { continue };
            let described = json!({
                "host": facts,
                "library": host.survey.library,
                "devices": host.survey.inventory.as_deref(),
                "state": record.audit.states.get(&id),
            });
            self.add_json(format!("{folder}/facts.json"), &described);
            let counters = json!({ "before": facts.counters, "after": host.counters_after });
            self.add_json(format!("{folder}/counters.json"), &counters);
        }
        let mut logs = std::mem::take(&mut record.logs);
        for (rank, it) in (0..).map(Rank).zip(&record.ranks) {
            let ending = describe_fault(record, rank)
                .unwrap_or_else(|| format!("{}: {}", record.describe([rank]), it.phase));
            let mut text = logs.remove(&(it.host, Some(rank))).unwrap_or_default();
            text.extend(
                rank_fault_lines(record, rank)
                    .into_iter()
                    .chain([ending])
                    .map(|it| format!("# {it}\n")),
            );
            let host = file_name(record.host_of(rank));
            self.entries.push((format!("hosts/{host}/rank-{rank}.log"), text));
        }
        for ((host, _), text) in logs {
            self.entries.push((format!("hosts/{}/survey.log", file_name(record.name(host))), text));
        }
    }

    fn add_json(&mut self, name: String, value: &impl Serialize) {
        self.entries.extend(json::render(value).map(|text| (name, text)));
    }

    pub fn write(mut self, report: &Report) -> Result<(), InputError> {
        self.entries.sort();
        self.add_json("report.json".to_owned(), report);
        self.entries.extend([
            ("report.html".to_owned(), html::render(report, false)),
            ("report.txt".to_owned(), table::render(report, Page::new(TEXT_WIDTH, false), true)),
        ]);
        let written = self.pack().and_then(|bytes| self.file.write(&bytes));
        written.map_err(|error| InputError::new(self.file.path().display(), error))
    }

    fn pack(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        for (name, text) in &self.entries {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(now);
            archive.append_data(&mut header, format!("{}/{name}", self.folder), text.as_bytes())?;
        }
        archive.into_inner()?.finish()
    }
}

/// One plain part of a path, whatever the user called the host or the bundle.
fn file_name(name: &str) -> String {
    let name = name.trim_start_matches(['.', '-']);
    let plain = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
    if plain.is_empty() { "commdiag".to_owned() } else { plain }
}
