//! One cause: what is wrong, who is to blame, and what to do.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Part;
pub use crate::catalogue::{Action, Code};
use crate::units::Rank;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub blame: Blame,
    pub action: Action,
    pub message: String,
    pub evidence: Vec<String>,
    pub fix: String,
}

impl Finding {
    /// Whether both are about one cause, though their figures may differ.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            (
                it.code,
                it.severity,
                it.blame.kind,
                it.blame.hosts.iter().sorted().cloned().collect_vec(),
            )
        };
        key(self) == key(other)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Blame {
    pub kind: BlameKind,
    /// For a link: from, to.
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<Rank>,
    #[serde(flatten)]
    pub part: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

/// A position in a rank table or a log. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
}

/// `file:line:column`, as editors take it.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        let mut numbers = [self.line, self.column].into_iter().map_while(|number| number);
        numbers.try_for_each(|number| write!(f, ":{number}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BlameKind {
    Host,
    Device,
    Link,
    /// The hosts on the smaller side of a split.
    Group,
    /// The file at `place`, or one that `hosts` cannot see.
    File,
    #[default]
    Unknown,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Send,
    Receive,
}
