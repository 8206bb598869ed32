//! Every cause that commdiag can name, and the vendors' own codes.

mod causes;
pub mod complaints;
mod lookup;
pub mod runbook;
pub mod vendor;

pub use causes::Code;
pub use complaints::Complaint;
pub use lookup::{Topic, look_up, suggest};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The fault is in this host's hardware.
    Drain,
    Configure,
    Inspect,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Drain => "drain",
            Self::Configure => "configure",
            Self::Inspect => "inspect",
        }
    }
}

pub struct Entry {
    /// The section of the runbook that lists it.
    pub complaint: Complaint,
    /// The cause in a few words, to start a message.
    pub title: &'static str,
    pub symptom: &'static str,
    pub cause: &'static str,
    pub confirm: &'static str,
    pub fix: &'static str,
    pub action: Action,
    /// The command to run next. `HOSTS` stands for the job's hosts.
    pub next: &'static str,
    pub patterns: &'static [Pattern],
}

/// A message in a log, as a template: `*` is any text, and `{name}` is text that the rules read.
/// `{host}`, `{rank}` and `{pid}` say whom the line is about, and `{peer}` names the other end.
#[derive(Clone, Copy)]
pub struct Pattern(pub Role, pub &'static str);

/// What a message proves about the one who printed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The fault is there.
    Own,
    /// The cause is certain, but the fault may be another's.
    Witness,
    /// It has failed, and this is the usual reason. A certain cause takes precedence.
    Suspect,
    /// The same, but the fault may be another's.
    Likely,
    /// It waited for a peer or lost one, which many causes lead to.
    Victim,
    /// Jobs survive it, so it counts only in one that failed for no better reason.
    Hint,
}

impl Code {
    pub fn name(self) -> String {
        serde_json::to_string(&self).unwrap_or_default().replace('"', "")
    }
}

impl Entry {
    /// The messages that point at this cause, for people.
    pub fn log_lines(&self) -> Vec<String> {
        let shown = |Pattern(_, template): &Pattern| {
            let pieces = template.split('{').enumerate().map(|(at, piece)| match at {
                0 => piece.to_owned(),
                _ => format!("*{}", piece.split_once('}').map_or(piece, |(_, rest)| rest)),
            });
            pieces.collect::<String>().trim_matches(['*', ' ', '\n']).replace('*', "...")
        };
        itertools::Itertools::unique(self.patterns.iter().map(shown)).collect()
    }
}
