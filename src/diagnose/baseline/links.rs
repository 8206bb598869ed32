//! Compares each link with itself in the baseline, and names the smallest thing that slowed.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{CPU_BOUND, Outcome, differs, everywhere, percent_under, score, shortfall, suspects};
use crate::diagnose::trouble::Trouble;
use crate::hostlist::compress;
use crate::report::{
    Action, Blame, BlameKind, Code, Direction, Figure, Finding, LinkReport, Report, Severity,
    Status, Unit,
};
use crate::text::{count, number_ranges};
use crate::units::{Link, Rank, median};

/// More hosts or links than this that slowed at once have one cause, and get one finding.
const MOST_APART: usize = 4;
/// A class's latency must grow by this factor, and by this many seconds.
const LATENCY_GROWTH: (f64, f64) = (2.0, 20e-6);

/// One link in both runs.
#[derive(Clone, Copy)]
struct Pair<'a> {
    now: &'a LinkReport,
    old: &'a LinkReport,
    rate: f64,
    old_rate: f64,
}

impl Pair<'_> {
    fn link(&self) -> Link {
        Link { from: self.now.from.rank, to: self.now.to.rank }
    }

    /// A rate that did not settle, or that a CPU set, varies more from run to run.
    fn is_steady(&self) -> bool {
        !(self.now.noisy || self.old.noisy || self.now.cpu_limited)
    }

    fn score(&self) -> f64 {
        score(self.rate / self.old_rate, self.is_steady())
    }
}

fn rates(what: String, pairs: &[Pair]) -> Figure {
    let middle = |of: fn(&Pair) -> f64| median(pairs.iter().map(of)).unwrap_or_default();
    Figure {
        what,
        unit: Unit::BytesPerSecond,
        before: middle(|it| it.old_rate),
        now: middle(|it| it.rate),
    }
}

fn latencies(what: String, pairs: &[Pair]) -> Option<Figure> {
    let both = pairs.iter().filter_map(|it| it.old.latency_seconds.zip(it.now.latency_seconds));
    let (before, now) = (median(both.clone().map(|it| it.0))?.0, median(both.map(|it| it.1))?.0);
    Some(Figure { what, unit: Unit::Seconds, before, now })
}

/// What a rank is known by in any run, since its number changes with the host list.
pub(super) fn seats(report: &Report) -> Vec<(&str, Option<usize>, Option<&str>, usize)> {
    let mut seen = HashMap::new();
    let seats = report.ranks.iter().map(|rank| {
        let nic = rank.part.nic.as_deref().filter(|_| rank.part.device.is_none());
        let earlier = seen.entry((&rank.host, rank.part.device, nic)).or_insert(0);
        *earlier += 1;
        (rank.host.as_str(), rank.part.device, nic, *earlier)
    });
    seats.collect()
}

pub fn compare(now: &Report, old: &Report, tolerance: f64) -> Result<Outcome, String> {
    if let Some((ours, theirs)) = now.streams.zip(old.streams).filter(|(a, b)| a != b) {
        return Err(differs("number of --streams", ours, theirs));
    }
    let (seats, old_seats) = (seats(now), seats(old));
    let rate = |link: &LinkReport| link.bytes_per_second.map(|rate| rate.0.max(1) as f64);
    let healthy = old.links.iter().filter(|link| link.status == Status::Ok);
    let healthy: HashMap<_, _> =
        healthy.map(|it| ((old_seats[it.from.rank.0], old_seats[it.to.rank.0]), it)).collect();
    let measured = now.planned_links().filter_map(|link| Some((link, rate(link)?)));
    let pairs = measured.clone().filter_map(|(link, now_rate)| {
        let old = *healthy.get(&(seats[link.from.rank.0], seats[link.to.rank.0]))?;
        Some(Pair { now: link, old, rate: now_rate, old_rate: rate(old)? })
    });
    let pairs = pairs.collect_vec();
    if pairs.is_empty() {
        return Err(
            "no link that this run measured has a healthy result in the baseline".to_owned()
        );
    }

    let mut outcome = Outcome::default();
    let mut slowdown = Slowdown::default();
    let (mut classes, mut explained) = (IndexMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    pairs.iter().for_each(|pair| classes.entry(&pair.now.class).or_default().push(*pair));
    let causes = Causes::of(now);
    for (class, pairs) in classes {
        let links = count(pairs.len(), "link");
        outcome.figures.push(rates(format!("{class} rate, median of {links}"), &pairs));
        outcome.figures.extend(latencies(format!("{class} latency"), &pairs));
        let mut open = Vec::new();
        for pair in pairs {
            match causes.of_link(pair.now) {
                Some(cause) => explained.entry(cause).or_default().push(pair),
                None => open.push(pair),
            }
        }
        slowdown.add(class, &open, tolerance);
    }
    for (cause, pairs) in explained {
        let slower = pairs.into_iter().filter(|it| it.score() < 1.0 - tolerance).collect_vec();
        if !slower.is_empty() {
            outcome.explained.push((cause, rates(count(slower.len(), "link"), &slower)));
        }
    }
    outcome.findings = slowdown.findings(now);
    outcome.findings.extend(shortfall(pairs.len(), measured.count(), "links"));
    Ok(outcome)
}

/// The errors that the run found by itself, by what they blame. Their links are no news.
#[derive(Default)]
struct Causes<'a> {
    links: HashMap<Link, usize>,
    ranks: HashMap<Rank, usize>,
    hosts: HashMap<&'a String, usize>,
    /// A slowdown that blames nobody.
    general: Option<usize>,
}

impl<'a> Causes<'a> {
    fn of(report: &'a Report) -> Self {
        let mut causes = Self::default();
        let findings = report.findings.iter().enumerate().rev();
        for (position, Finding { blame, code, .. }) in
            findings.filter(|it| it.1.severity == Severity::Error)
        {
            match (blame.kind, blame.ranks.as_slice()) {
                (BlameKind::Link, &[from, to]) => {
                    causes.links.insert(Link { from, to }.pair(), position);
                }
                (BlameKind::Host | BlameKind::Device, []) => {
                    causes.hosts.extend(blame.hosts.iter().map(|it| (it, position)))
                }
                (BlameKind::Host | BlameKind::Device, ranks) => {
                    causes.ranks.extend(ranks.iter().map(|&it| (it, position)))
                }
                _ if *code == Code::Slow => causes.general = Some(position),
                _ => {}
            }
        }
        causes
    }

    fn of_link(&self, LinkReport { from, to, status, .. }: &LinkReport) -> Option<usize> {
        let of_end = [from, to]
            .into_iter()
            .find_map(|end| self.ranks.get(&end.rank).or(self.hosts.get(&end.host)));
        let named = of_end.or(self.links.get(&Link { from: from.rank, to: to.rank }.pair()));
        named.copied().or(self.general.filter(|_| *status != Status::Ok))
    }
}

/// A rank that slowed in one direction, and the links that show it.
type SlowEnd<'a> = (Rank, Direction, Vec<Pair<'a>>);

/// What slowed, over all classes.
#[derive(Default)]
struct Slowdown<'a> {
    /// The classes whose rate fell.
    classes: Vec<Figure>,
    latencies: Vec<Figure>,
    cpu_limited: bool,
    hosts: IndexMap<&'a String, Vec<SlowEnd<'a>>>,
    /// Both directions of a pair share their cable.
    links: BTreeMap<Link, Vec<Pair<'a>>>,
}

impl<'a> Slowdown<'a> {
    fn add(&mut self, class: &str, pairs: &[Pair<'a>], tolerance: f64) {
        let found = suspects::find(
            &pairs.iter().map(|it| (it.link(), it.score())).collect_vec(),
            tolerance,
        );
        let by_link: HashMap<Link, Pair> = pairs.iter().map(|&it| (it.link(), it)).collect();
        for (rank, direction, links) in found.ends {
            let own = links.iter().map(|link| by_link[link]).collect_vec();
            let LinkReport { from, to, .. } = own[0].now;
            let host = if direction == Direction::Send { &from.host } else { &to.host };
            self.hosts.entry(host).or_default().push((rank, direction, own));
        }
        for link in found.links {
            self.links.entry(link.pair()).or_default().push(by_link[&link]);
        }
        if found.is_everywhere {
            self.classes.push(rates(format!("{class} rate"), pairs));
            self.cpu_limited |=
                pairs.iter().filter(|it| it.now.cpu_limited).count() * 2 > pairs.len();
        }
        let (factor, least) = LATENCY_GROWTH;
        let latency = latencies(format!("{class} latency"), pairs);
        self.latencies
            .extend(latency.filter(|it| it.now > (it.before * factor).max(it.before + least)));
    }

    fn findings(&self, report: &Report) -> Vec<Finding> {
        let hosts = self.hosts.iter().map(|(host, ends)| host_finding(report, host, ends));
        let name = report.end_namer();
        let links = self.links.values().map(|pairs| {
            let LinkReport { from, to, .. } = pairs[0].now;
            let both = if pairs.len() > 1 { ", in both directions" } else { "" };
            let what = format!("{} to {} is {} slower than in the baseline{both}", name(from), name(to), percent_under(ratio(pairs)));
            let fix = format!("Run the test again with --suspect {}. If it stays slow, check the cables and switch ports between the two.", from.host);
            let hosts = vec![from.host.clone(), to.host.clone()];
            let blame = Blame { kind: BlameKind::Link, hosts, ranks: vec![from.rank, to.rank], ..Blame::default() };
            let evidence = pairs.iter().map(|it| rates(format!("{} to {}", name(&it.now.from), name(&it.now.to)), &[*it]));
            let evidence = evidence.map(|figure| figure.sentence(report.backend)).collect();
            Trouble::new(Code::Regression, Action::Inspect, what, fix).severity(severity(pairs)).finding(blame, evidence)
        });
        let mut findings = Vec::from_iter(self.general(report));
        findings.extend(merged(hosts.collect(), "hosts", true));
        findings.extend(merged(links.collect(), "pairs of ranks", false));
        findings
    }

    fn general(&self, report: &Report) -> Option<Finding> {
        let figures = self.classes.iter().chain(&self.latencies);
        let mut evidence = figures.map(|figure| figure.sentence(report.backend)).collect_vec();
        evidence.extend(self.cpu_limited.then(|| CPU_BOUND.to_owned()));
        match self.classes.iter().map(|it| it.now / it.before).min_by(f64::total_cmp) {
            Some(worst) => {
                let up_to = if self.classes.len() > 1 { "up to " } else { "" };
                let what = format!(
                    "links are {up_to}{} slower than in the baseline, across the cluster",
                    percent_under(worst)
                );
                Some(everywhere(Severity::Error, what, evidence))
            }
            None if self.latencies.is_empty() => None,
            None => {
                let what = "latency has more than doubled since the baseline, across the cluster";
                Some(everywhere(Severity::Warning, what.to_owned(), evidence))
            }
        }
    }
}

fn ratio(pairs: &[Pair]) -> f64 {
    let Figure { before, now, .. } = rates(String::new(), pairs);
    now / before
}

/// Unsteady rates are too weak a reason to take a host off the list of good ones.
fn severity(pairs: &[Pair]) -> Severity {
    let steady = pairs.iter().filter(|it| it.is_steady()).count();
    if steady * 2 >= pairs.len() { Severity::Error } else { Severity::Warning }
}

fn host_finding(report: &Report, host: &String, ends: &[SlowEnd]) -> Finding {
    let ranks = ends.iter().map(|end| end.0).sorted().dedup().collect_vec();
    let parts = ranks.iter().map(|rank| &report.ranks[rank.0].part);
    let devices = parts.clone().filter_map(|part| part.device).sorted().collect_vec();
    let is_some_devices = !devices.is_empty()
        && ranks.len() < report.ranks.iter().filter(|it| it.host == *host).count();
    let who = match report.backend.filter(|_| is_some_devices) {
        Some(backend) => format!("{host} {} {}", backend.device_noun(), number_ranges(devices, 0)),
        None => host.clone(),
    };
    let direction = ends.iter().map(|end| end.1).all_equal_value().ok();
    let pairs_of = |wanted: Option<Direction>| {
        let ends = ends.iter().filter(move |end| wanted.is_none_or(|it| it == end.1));
        ends.flat_map(|end| &end.2).copied().collect_vec()
    };
    let verb = |direction| match direction {
        Some(Direction::Send) => "sends",
        Some(Direction::Receive) => "receives",
        None => "is",
    };
    let evidence = ends.iter().map(|end| Some(end.1)).sorted().dedup().map(|direction| {
        let pairs = pairs_of(direction);
        rates(format!("{} on {}", verb(direction), count(pairs.len(), "link")), &pairs)
            .sentence(report.backend)
    });
    let pairs = pairs_of(None);
    let what = format!(
        "{who} {} {} slower than in the baseline",
        verb(direction),
        percent_under(ratio(&pairs))
    );
    let fix = "Check what changed on {host}, and its ports' speed and errors. Run the test again with --suspect {host}.";
    let blame = Blame {
        kind: if is_some_devices { BlameKind::Device } else { BlameKind::Host },
        hosts: vec![host.clone()],
        direction,
        part: parts.clone().all_equal_value().ok().cloned().unwrap_or_default(),
        ranks: ranks.clone(),
        place: None,
    };
    Trouble::new(Code::Regression, Action::Inspect, what, fix)
        .severity(severity(&pairs))
        .finding(blame, evidence.collect())
}

/// Many at once share a cause. Slow hosts are then a group; slow links point at no host.
fn merged(findings: Vec<Finding>, things: &str, blames_hosts: bool) -> Vec<Finding> {
    if findings.len() <= MOST_APART {
        return findings;
    }
    let severity = findings.iter().map(|it| it.severity).min().unwrap_or(Severity::Error);
    let what = format!("{} {things} are slower than in the baseline", findings.len());
    let mut finding =
        everywhere(severity, what, findings.iter().map(|it| it.message.clone()).collect());
    if blames_hosts {
        let hosts = findings.into_iter().flat_map(|it| it.blame.hosts).collect_vec();
        finding.message += &format!(": {}", compress(hosts.iter().map(String::as_str)));
        finding.blame = Blame { kind: BlameKind::Group, hosts, ..Blame::default() };
    }
    vec![finding]
}
