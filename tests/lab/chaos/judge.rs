//! Whether a disturbed run told the truth.

use std::fmt;

use itertools::Itertools;
use regex::Regex;

use super::fault::{Fault, Kind};
use super::processes::Role;
use crate::support::{Outcome, Report, text};

pub struct Run {
    pub outcome: Outcome,
    /// Bytes in and out of each host's data link.
    pub moved: Vec<u64>,
}

impl Run {
    /// `launch` has none.
    fn report(&self) -> Option<Report> {
        self.outcome.stdout.starts_with('{').then(|| self.outcome.report())
    }

    /// What a run that passes must have in common with a healthy one.
    fn work(&self) -> Vec<String> {
        let Some(report) = self.report() else {
            return self.outcome.stdout.lines().map(str::to_owned).sorted().collect();
        };
        let each = |list: &'static str, fields: &'static [&str]| {
            let items = report[list].as_array().into_iter().flatten();
            let asked_for = items.filter(|item| item["extra"] != true);
            asked_for.map(move |item| fields.iter().map(|field| &item[field]).join(" "))
        };
        each("hosts", &["name", "status"])
            .chain(each("ranks", &["rank", "status", "phase"]))
            .chain(each("links", &["from", "to", "status"]))
            .chain(each("results", &["bytes", "in_place", "wrong"]))
            .chain(each("communicators", &["ranks"]))
            .chain(each("checks", &["name", "status"]))
            .sorted()
            .collect()
    }

    /// The hosts that an error blames, or that are to be drained.
    fn blamed(&self) -> Vec<String> {
        let Some(report) = self.report() else {
            // A rank that is lost with its host has a finding, which may blame this machine instead.
            let said = self.outcome.stderr.split("\n\n").map(|it| it.split_whitespace().join(" "));
            let said =
                said.filter(|it| !it.contains("the machine that commdiag runs on")).join(" ");
            let named = Regex::new(r"(?:error\S* |rank \d+ on )(node[^\s:]+)( was lost)?").unwrap();
            let blamed = named.captures_iter(&said).filter(|it| it.get(2).is_none());
            return blamed.map(|it| it[1].to_owned()).unique().collect();
        };
        let errors = report.list("findings").iter().filter(|it| it["severity"] == "error");
        let hosts = errors.flat_map(|finding| finding["blame"]["hosts"].as_array().unwrap());
        hosts.chain(report.list("drain_hosts")).map(|host| text(host).to_owned()).collect()
    }

    pub fn judge(&self, healthy: &Self, fault: &Fault) -> Result<(), String> {
        let Outcome { status, stderr, .. } = &self.outcome;
        match status {
            _ if stderr.contains("panicked") => return Err("it panicked".to_owned()),
            Some(0) => {
                if self.work() != healthy.work() {
                    return Err(format!("it passed with other work than {:?}", healthy.work()));
                }
                // The report's word is not enough. Link tests vary in how long they sample.
                let is_short = |(moved, usual): (&u64, &u64)| 3 * moved + 1000 < *usual;
                if self.moved.iter().zip(&healthy.moved).any(is_short) {
                    return Err(format!(
                        "it passed on {:?} bytes of {:?}",
                        self.moved, healthy.moved
                    ));
                }
            }
            Some(1 | 2) if self.report().is_some() || !stderr.is_empty() => {}
            Some(137) if matches!(fault.kind, Kind::Kill(Role::Controller | Role::Program)) => {}
            Some(147) if fault.kind == Kind::Freeze(Role::Program) => {}
            _ => return Err("it ended with no verdict".to_owned()),
        }
        match self.blamed().iter().find(|host| !fault.touched().contains(&host.as_str())) {
            Some(host) => Err(format!("it blames {host}")),
            None => Ok(()),
        }
    }

    pub fn summary(&self) -> String {
        let Outcome { status, took, .. } = &self.outcome;
        let said = self.report().map_or_else(|| self.blamed(), |report| report.verdicts());
        format!("exit {} after {took:.1?} {said:?}", status.unwrap_or(-1))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.summary())?;
        self.report().map_or(Ok(()), |report| write!(f, "{report}"))?;
        write!(f, "{}", self.outcome.stderr)
    }
}
