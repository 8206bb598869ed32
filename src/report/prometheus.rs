//! Gauges in the text format that node_exporter's textfile collector reads.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::UNIX_EPOCH;

use itertools::Itertools;

use super::json::name_of;
use super::{
    BurnIn, CheckStatus, IncidentKind, LinkReport, Report, Severity, SizeResult, Status, Verdict,
    phase_name,
};
use crate::text::printable;

/// Beyond this many links, only those that are not ok get series of their own.
const MOST_LINKS: usize = 4096;

type Labels = Vec<(&'static str, String)>;

struct Gauges {
    text: String,
    /// On every series, so that the files of several commands can share one folder.
    common: String,
}

impl Gauges {
    fn add(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
        // The collector drops what it is given twice, and complains.
        let mut seen = HashSet::new();
        for (labels, value) in samples.into_iter().filter(|(_, value)| value.is_finite()) {
            if seen.is_empty() {
                writeln!(self.text, "# HELP commdiag_{name} {help}\n# TYPE commdiag_{name} gauge")
                    .ok();
            }
            let labels = spell(&labels);
            if !seen.contains(&labels) {
                let comma = if labels.is_empty() { "" } else { "," };
                writeln!(self.text, "commdiag_{name}{{{}{comma}{labels}}} {value}", self.common)
                    .ok();
                seen.insert(labels);
            }
        }
    }

    fn one(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.add(name, help, value.map(|value| (Vec::new(), value)));
    }
}

fn spell(labels: &Labels) -> String {
    let escaped = |value: &str| printable(value).replace('\\', r"\\").replace('"', r#"\""#);
    labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).join(",")
}

fn label(name: &'static str, value: impl ToString) -> (&'static str, String) {
    (name, value.to_string())
}

/// `all` gives every link its series, however many.
pub fn render(report: &Report, all: bool) -> String {
    let mut common = vec![label("command", &report.command)];
    common.extend(report.backend.map(|backend| label("backend", backend)));
    if let Some(sweep) = &report.sweep {
        common
            .extend([label("collective", &sweep.collective), label("data_type", &sweep.data_type)]);
        common.extend(sweep.operation.as_ref().map(|operation| label("operation", operation)));
    }
    let mut gauges = Gauges { text: String::new(), common: spell(&common) };
    run(report, &mut gauges);
    hosts(report, &mut gauges);
    links(report, &mut gauges, all);
    sweep(report, &mut gauges);
    report.sweep.iter().flat_map(|it| &it.burn_in).for_each(|it| burn_in(it, &mut gauges));
    checks(report, &mut gauges);
    gauges.text
}

fn run(report: &Report, gauges: &mut Gauges) {
    let verdicts = [Verdict::Pass, Verdict::Fail, Verdict::Incomplete]
        .map(|it| (vec![label("verdict", it.name())], f64::from(it == report.verdict)));
    gauges.add("verdict", "1 for the verdict of the run, and 0 for the others.", verdicts);
    let began = humantime::parse_rfc3339(&report.started_at).ok();
    let began = began.and_then(|time| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64()));
    gauges.one("start_timestamp_seconds", "When the run began.", began);
    gauges.one("duration_seconds", "How long the run took.", Some(report.seconds.0));

    let severities = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let findings = report.findings.iter().filter(|it| it.severity == severity);
        (vec![label("severity", severity.name())], findings.count() as f64)
    });
    gauges.add("findings", "Findings of each severity.", severities);
    let blamed = report.findings.iter().flat_map(|it| {
        let labels = [label("code", it.code.name()), label("severity", it.severity.name())];
        let nobody = it.blame.hosts.is_empty().then_some(None);
        let hosts = it.blame.hosts.iter().map(|host| Some(label("host", host))).chain(nobody);
        hosts.map(move |host| (labels.iter().cloned().chain(host).collect(), 1.0))
    });
    gauges.add("finding", "1 for each finding, and each host that it names.", blamed);
    let drift =
        report.drift.iter().map(|it| (vec![label("what", &it.what)], it.values.len() as f64));
    gauges.add("drift_values", "Different values of something that all hosts should share.", drift);
}

fn hosts(report: &Report, gauges: &mut Gauges) {
    let lists = [
        ("host_good", "1 if the host passed and is named in no error.", &report.good_hosts),
        ("host_drain", "1 if the host's own hardware is at fault.", &report.drain_hosts),
    ];
    for (name, help, listed) in lists {
        let listed: HashSet<&String> = listed.iter().collect();
        let hosts = report.hosts.iter().map(|host| &host.name);
        gauges.add(
            name,
            help,
            hosts.map(|it| (vec![label("host", it)], f64::from(listed.contains(it)))),
        );
    }
    let times = report.ranks.iter().flat_map(|rank| {
        rank.phase_seconds.iter().map(|(&phase, time)| ((&rank.host, phase), time.0))
    });
    let longest = times.into_grouping_map().reduce(|a, _, b| a.max(b));
    let longest =
        longest.into_iter().sorted_by_key(|(key, _)| *key).map(|((host, phase), time)| {
            (vec![label("host", host), label("phase", phase_name(phase))], time)
        });
    gauges.add(
        "host_phase_seconds",
        "The longest that a rank of the host took in a phase.",
        longest,
    );
}

fn links(report: &Report, gauges: &mut Gauges, all: bool) {
    let planned = report.planned_links().collect_vec();
    if planned.is_empty() {
        return;
    }
    let statuses = [Status::Ok, Status::Slow, Status::Failed, Status::Untested].map(|status| {
        let links = planned.iter().filter(|link| link.status == status);
        (vec![label("status", status.name())], links.count() as f64)
    });
    gauges.add("links", "Links of each status.", statuses);

    let rates = planned.iter().filter_map(|link| Some((link, link.bytes_per_second?)));
    let rates = rates.flat_map(|(link, rate)| {
        [(&link.from.host, "send"), (&link.to.host, "receive")]
            .map(|(host, direction)| ((host, &link.class, direction), rate))
    });
    let medians = rates.into_group_map().into_iter().sorted_by_key(|(key, _)| *key);
    let medians = medians.filter_map(|((host, class, direction), rates)| {
        let labels =
            vec![label("host", host), label("class", class), label("direction", direction)];
        Some((labels, crate::units::median(rates)?.0 as f64))
    });
    gauges.add("host_bytes_per_second", "The median rate of the host's measured links.", medians);

    let lists_all = all || planned.len() <= MOST_LINKS;
    let listed = planned.iter().filter(|link| lists_all || link.status != Status::Ok);
    let mut add = |name, help, value: fn(&LinkReport) -> Option<f64>| {
        let labels = |LinkReport { from, to, class, .. }: &LinkReport| {
            vec![
                label("from_host", &from.host),
                label("from_rank", from.rank),
                label("to_host", &to.host),
                label("to_rank", to.rank),
                label("class", class),
            ]
        };
        gauges.add(
            name,
            help,
            listed.clone().filter_map(|it| value(it).map(|value| (labels(it), value))),
        );
    };
    add("link_ok", "1 if the link was tested and is healthy.", |it| {
        Some(f64::from(it.status == Status::Ok))
    });
    add("link_bytes_per_second", "The link's rate.", |it| Some(it.bytes_per_second?.0 as f64));
    add("link_latency_seconds", "The link's one-way latency.", |it| Some(it.latency_seconds?.0));
    add("link_packet_loss_ratio", "The fraction lost at a gentle pace.", |it| it.packet_loss);
}

fn sweep(report: &Report, gauges: &mut Gauges) {
    let plateau =
        report.sweep.as_ref().and_then(|sweep| Some((sweep.plateau_busbw? * 1e9).round()));
    gauges.one("plateau_busbw_bytes_per_second", "Where the bus bandwidth levels off.", plateau);
    let mut add = |name, help, value: fn(&SizeResult) -> Option<f64>| {
        let labels =
            |it: &SizeResult| vec![label("bytes", it.bytes), label("in_place", it.in_place)];
        gauges.add(
            name,
            help,
            report.results.iter().filter_map(|it| Some((labels(it), value(it)?))),
        );
    };
    add("collective_seconds", "The mean time of one operation.", |it| Some(it.seconds.0));
    add("collective_p50_seconds", "The median time of one operation.", |it| {
        Some(it.p50_seconds?.0)
    });
    add("collective_p99_seconds", "The time that 99% of operations kept to.", |it| {
        Some(it.p99_seconds?.0)
    });
    add("algbw_bytes_per_second", "Size over time.", |it| Some((it.algbw * 1e9).round()));
    add("busbw_bytes_per_second", "Bus bandwidth, as nccl-tests counts it.", |it| {
        Some((it.busbw * 1e9).round())
    });
    add("wrong_elements", "Wrong elements on all ranks.", |it| Some(it.wrong? as f64));
}

fn burn_in(it: &BurnIn, gauges: &mut Gauges) {
    let rate = |busbw: f64| Some((busbw * 1e9).round());
    for (name, help, value) in [
        ("duration_seconds", "How long the burn-in ran.", Some(it.seconds.0)),
        ("operations", "Operations that it timed.", Some(it.operations as f64)),
        ("median_busbw_bytes_per_second", "Of its median window.", rate(it.median_busbw)),
        ("least_busbw_bytes_per_second", "Of its slowest window.", rate(it.least_busbw)),
        ("wrong_elements", "Wrong elements on all ranks.", it.wrong.map(|wrong| wrong as f64)),
    ] {
        gauges.one(&format!("burn_in_{name}"), help, value);
    }
    let kinds = [IncidentKind::Stall, IncidentKind::Dip].map(|kind| {
        let incidents = it.incidents.iter().filter(|incident| incident.kind == kind);
        (vec![label("kind", name_of(kind))], incidents.count() as f64)
    });
    gauges.add("burn_in_incidents", "Stalls and dips.", kinds);
}

fn checks(report: &Report, gauges: &mut Gauges) {
    use CheckStatus::*;
    let statuses = [Failed, Warned, NotRun, Passed, NotApplicable];
    let tallies = report.checks.iter().cartesian_product(statuses).map(|(check, status)| {
        let outcomes = check.outcomes.iter().filter(|it| it.status == status);
        let labels = vec![label("check", &check.name), label("status", name_of(status))];
        (labels, outcomes.map(|it| it.hosts.len()).sum::<usize>() as f64)
    });
    gauges.add("check_hosts", "Hosts with each outcome of a check.", tallies);
    let reached = report.sockets.iter().filter_map(|it| {
        let interface = it.interface.as_deref().unwrap_or_default();
        let labels = vec![
            label("library", &it.library),
            label("host", &it.host),
            label("interface", interface),
        ];
        Some((labels, f64::from(it.is_reached?)))
    });
    gauges.add("socket_reached", "1 if peers reach the interface that a library chooses.", reached);
}
