//! What the links show short of a fault.

use std::collections::HashSet;

use itertools::Itertools;

use super::Inquiry;
use super::causes::Analysis;
use super::evidence::Evidence;
use super::findings::{Case, Charge};
use super::reading::{Reading, Symptom};
use super::trial::{Measurement, Trial};
use crate::diagnose::topology::Plane;
use crate::diagnose::trouble::Trouble;
use crate::protocol::FaultKind;
use crate::report::{Action, Blame, Code, Finding, Severity};
use crate::text::count;
use crate::units::Link;

/// If most hosts are slow then slow is usual, and only the few fast links give it away.
pub fn faster_than_usual(evidence: &Evidence) -> Vec<Link> {
    let is_faster = |reading: &Reading| {
        reading.measurement.zip(reading.usual).is_some_and(|(own, usual)| {
            let is_sure = !own.noisy && !own.cpu_limited && !usual.cpu_limited;
            is_sure && usual.rate.shortfall(own.rate) > evidence.limits.tolerance
        })
    };
    // Inside a host, some pairs are faster by design.
    let across =
        evidence.readings.iter().filter(|(_, reading)| !matches!(reading.plane, Plane::Inside(..)));
    across.filter(|(_, reading)| is_faster(reading)).map(|(&link, _)| link).collect()
}

fn is_held_back(evidence: &Evidence, reading: &Reading, measurement: &Measurement) -> bool {
    !measurement.cpu_limited
        && measurement.paused == 0.0
        && reading.usual.is_some_and(|usual| evidence.limits.is_slow(measurement.rate, usual.rate))
}

/// Links that were slow in the screen, beside others, and are well alone.
pub fn slow_only_at_first(inquiry: &Inquiry, evidence: &Evidence) -> impl Iterator<Item = Link> {
    let well =
        evidence.readings.iter().filter(|(_, reading)| reading.symptom.is_none() && !reading.low);
    let was_slow = |(link, reading): &(&Link, &Reading)| {
        let first = inquiry.trials[link]
            .1
            .first()
            .filter(|trial| !trial.alone)
            .and_then(Trial::at_full_speed);
        first.is_some_and(|first| is_held_back(evidence, reading, first))
    };
    well.filter(was_slow).map(|(&link, _)| link)
}

impl Case<'_> {
    pub fn warnings(&self, charges: &[Charge]) -> impl Iterator<Item = Finding> {
        [
            self.unconfirmed(charges),
            self.slow_beside_others(),
            self.faster_than_most(),
            self.limited_by_cpu(),
        ]
        .into_iter()
        .flatten()
    }

    fn about(&self, trouble: Trouble, links: &[Link]) -> Finding {
        trouble.finding(Blame::default(), links.iter().map(|&link| self.quote(link)).collect())
    }

    /// Links that failed and then passed, other than those whose lost packets explain it.
    pub fn hiccups(&self) -> Vec<(Link, FaultKind, String)> {
        let lossy =
            self.evidence.showing(Symptom::Loss).iter().flat_map(|link| [link.from, link.to]);
        let lossy: HashSet<_> = lossy.collect();
        let works = self.evidence.readings.iter().filter(|(link, reading)| {
            reading.fault.is_none() && !lossy.contains(&link.from) && !lossy.contains(&link.to)
        });
        let hiccup = |(&link, _)| {
            let fault = self.inquiry.trials[&link].1.iter().find_map(Trial::fault)?;
            Some((link, fault.kind, format!("{}: {}", self.name(link), fault.message)))
        };
        works.filter_map(hiccup).collect()
    }

    /// Suspicions that could not be followed up, as when a rank was lost or the run was cut short.
    fn unconfirmed(&self, charges: &[Charge]) -> Option<Finding> {
        let charged: HashSet<&Link> = charges.iter().flat_map(|charge| &charge.links).collect();
        let bad = Symptom::ALL.iter().flat_map(|&symptom| self.evidence.showing(symptom));
        let open = bad.filter(|link| !charged.contains(link)).copied().collect_vec();
        let what =
            format!("{} looked bad, and could not be tested again", count(open.len(), "link"));
        let trouble = Trouble::new(Code::NotTested, Action::Inspect, what, "Run the test again.")
            .severity(Severity::Warning);
        (!open.is_empty()).then(|| self.about(trouble, &open))
    }

    fn slow_beside_others(&self) -> Option<Finding> {
        let again = |link: Link| {
            let replay = self.inquiry.replays.get(&link)?;
            is_held_back(self.evidence, &self.evidence.readings[&link], replay).then(|| {
                format!("{} alone, but {} beside others", self.quote(link), self.rate(replay.rate))
            })
        };
        let evidence =
            slow_only_at_first(self.inquiry, self.evidence).filter_map(again).collect_vec();
        let what = format!(
            "{} slow only beside other links, and healthy alone",
            match evidence.len() {
                1 => "1 link is".to_owned(),
                links => format!("{links} links are"),
            }
        );
        let fix = "They share an uplink, or their paths collide. Check the oversubscription between their switches, and the ECMP or adaptive routing.";
        let trouble = Trouble::new(Code::FabricPathCollision, Action::Inspect, what, fix)
            .severity(Severity::Warning);
        (!evidence.is_empty()).then(|| trouble.finding(Blame::default(), evidence))
    }

    fn faster_than_most(&self) -> Option<Finding> {
        let faster = faster_than_usual(self.evidence);
        let usual = self.rate(self.evidence.readings[faster.first()?].usual?.rate);
        let what = format!(
            "most hosts reach only {usual}, but {} ran well above that",
            count(faster.len(), "link")
        );
        let fix = "If the hosts should be alike, most of them are slow: give the rate that you expect with --min-bandwidth, and each is named.";
        let trouble =
            Trouble::new(Code::Slow, Action::Inspect, what, fix).severity(Severity::Warning);
        self.evidence.limits.min_bandwidth.is_none().then(|| self.about(trouble, &faster))
    }

    fn limited_by_cpu(&self) -> Option<Finding> {
        // A link of a slow host or group has its finding already.
        let slow = Analysis::new(self.evidence, Symptom::Slow);
        // Over loopback the CPU is always the limit.
        let across =
            self.evidence.readings.iter().filter(|(_, it)| {
                !matches!(it.plane, Plane::Inside(_, None)) || self.is_unproven(it)
            });
        let limited = across
            .filter(|&(&link, it)| slow.explanations(it.plane, link).is_empty())
            .filter(|(_, it)| {
                self.is_unproven(it) || it.measurement.is_some_and(|measured| measured.cpu_limited)
            })
            .collect_vec();
        let low =
            limited.iter().filter(|(_, reading)| reading.low).map(|&(&link, _)| link).collect_vec();
        let what = format!(
            "the hosts' CPUs, not the network, set the rate of {}",
            count(limited.len(), "link")
        );
        let fix = "These links are at least this fast. To find their limit, use --streams 4 or more on idle hosts.";
        let severity = if limited.iter().any(|(_, it)| self.is_unproven(it)) {
            Severity::Warning
        } else {
            Severity::Note
        };
        let trouble =
            Trouble::new(Code::MeasurementLimited, Action::Configure, what, fix).severity(severity);
        (!limited.is_empty()).then(|| self.about(trouble, &low))
    }

    /// Our CPU kept the link under what its like reach, or under `--min-bandwidth`. So it has
    /// neither passed nor failed.
    pub fn is_unproven(&self, reading: &Reading) -> bool {
        let rates = reading.measurement.zip(self.evidence.limits.min_bandwidth);
        let is_under_limit = rates.is_some_and(|(measured, least)| measured.rate < least);
        let is_odd_one = reading.usual.is_some_and(|usual| !usual.cpu_limited);
        reading.symptom.is_none() && reading.low && (is_under_limit || is_odd_one)
    }
}
