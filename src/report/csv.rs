//! The report as one table with fixed columns, so that runs can be stacked. `record` tells the
//! kinds of row apart.

use std::io;

use serde::{Serialize, Serializer};

use super::json::name_of;
use super::{
    CheckReport, Finding, LinkReport, RankReport, Report, SizeResult, SocketChoice, Sweep,
    phase_name,
};
use crate::text::printable;
use crate::units::{Bandwidth, Rank, Seconds};

/// Text that a spreadsheet will not take for a formula.
#[derive(Default)]
struct Text(String);

fn text(text: impl AsRef<str>) -> Text {
    let text = printable(text.as_ref());
    Text(if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    })
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

#[derive(Default, Serialize)]
struct Row {
    record: &'static str,
    started_at: Text,
    name: Text,
    status: String,
    host: Text,
    rank: Option<Rank>,
    device: Option<usize>,
    to_host: Text,
    to_rank: Option<Rank>,
    to_device: Option<usize>,
    bytes_per_second: Option<Bandwidth>,
    latency_seconds: Option<Seconds>,
    packet_loss: Option<f64>,
    noisy: Option<bool>,
    cpu_limited: Option<bool>,
    bytes: Option<u64>,
    in_place: Option<bool>,
    seconds: Option<Seconds>,
    p50_seconds: Option<Seconds>,
    p99_seconds: Option<Seconds>,
    algbw: Option<f64>,
    busbw: Option<f64>,
    wrong: Option<u64>,
    before: Option<f64>,
    now: Option<f64>,
    action: &'static str,
    text: Text,
    place: Text,
    evidence: Text,
    fix: Text,
}

impl Row {
    fn new(record: &'static str, name: impl AsRef<str>, status: &str) -> Self {
        Self { record, name: text(name), status: status.to_owned(), ..Self::default() }
    }
}

pub fn render(report: &Report) -> io::Result<String> {
    let run = Row {
        seconds: Some(report.seconds),
        text: text(super::table::headline(report)),
        evidence: text(report.scope.as_deref().unwrap_or_default()),
        ..Row::new("run", &report.command, report.verdict.name())
    };
    let hosts = report.hosts.iter().map(|host| Row {
        host: text(&host.name),
        action: if report.drain_hosts.contains(&host.name) { "drain" } else { "" },
        ..Row::new("host", "", host.status.name())
    });
    let collective = report.sweep.as_ref().map_or("", |sweep| &sweep.collective);
    let drift = report.drift.iter().flat_map(|drift| {
        drift.values.iter().zip(0..).flat_map(move |(shared, position)| {
            let status = if position == 0 { "usual" } else { "differs" };
            shared.hosts.iter().map(move |host| Row {
                host: text(host),
                text: text(&shared.value),
                ..Row::new("drift", &drift.what, status)
            })
        })
    });
    let figures = report.baseline.iter().flat_map(|it| &it.figures).map(|figure| Row {
        before: Some(figure.before),
        now: Some(figure.now),
        text: text(figure.unit.name()),
        ..Row::new("baseline", &figure.what, "")
    });
    let rows = std::iter::once(run)
        .chain(report.findings.iter().map(finding))
        .chain(figures)
        .chain(report.sweep.iter().flat_map(sweep))
        .chain(report.results.iter().map(|result| size(collective, result)))
        .chain(report.links.iter().map(link))
        .chain(hosts)
        .chain(report.ranks.iter().flat_map(rank))
        .chain(report.checks.iter().flat_map(check))
        .chain(report.sockets.iter().map(socket))
        .chain(drift);
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.serialize(Row { started_at: text(&report.started_at), ..row })?;
    }
    String::from_utf8(writer.into_inner().map_err(|it| it.into_error())?).map_err(io::Error::other)
}

fn finding(finding: &Finding) -> Row {
    let blame = &finding.blame;
    Row {
        host: text(blame.hosts.join(",")),
        device: blame.part.device,
        action: finding.action.name(),
        text: text(&finding.message),
        place: blame.place.as_ref().map(|place| text(place.to_string())).unwrap_or_default(),
        evidence: text(finding.evidence.join(" | ")),
        fix: text(&finding.fix),
        ..Row::new("finding", finding.code.name(), finding.severity.name())
    }
}

/// The plateau, then the burn-in and each of its incidents.
fn sweep(sweep: &Sweep) -> impl Iterator<Item = Row> {
    let operation = sweep.operation.as_ref().map(|it| format!("{it} of ")).unwrap_or_default();
    let plateau = Row {
        busbw: sweep.plateau_busbw,
        rank: sweep.slowest.map(|it| it.rank),
        text: text(operation + &sweep.data_type),
        ..Row::new("sweep", &sweep.collective, if sweep.still_rising { "rising" } else { "" })
    };
    let burn_in = sweep.burn_in.iter().map(|it| Row {
        bytes: Some(it.bytes),
        seconds: Some(it.seconds),
        busbw: Some(it.median_busbw),
        wrong: it.wrong,
        ..Row::new("burn-in", &sweep.collective, "")
    });
    let incidents = sweep.burn_in.iter().flat_map(|it| &it.incidents).map(|it| Row {
        seconds: Some(it.seconds),
        busbw: Some(it.busbw),
        text: text(&it.at),
        ..Row::new("incident", name_of(it.kind), "")
    });
    std::iter::once(plateau).chain(burn_in).chain(incidents)
}

fn check(check: &CheckReport) -> impl Iterator<Item = Row> {
    check.outcomes.iter().flat_map(move |outcome| {
        outcome.hosts.iter().map(move |host| Row {
            host: text(host),
            text: text(outcome.why.as_deref().unwrap_or_default()),
            ..Row::new("check", &check.name, &name_of(outcome.status))
        })
    })
}

fn socket(choice: &SocketChoice) -> Row {
    let status = choice.is_reached.map_or("untested", |it| if it { "ok" } else { "failed" });
    Row {
        host: text(&choice.host),
        text: text(choice.interface.as_deref().unwrap_or_default()),
        place: text(choice.address.map(|it| it.to_string()).unwrap_or_default()),
        evidence: text(&choice.rule),
        fix: text(choice.working_setting.as_deref().unwrap_or_default()),
        ..Row::new("socket", &choice.library, status)
    }
}

fn size(collective: &str, result: &SizeResult) -> Row {
    Row {
        bytes: Some(result.bytes),
        in_place: Some(result.in_place),
        seconds: Some(result.seconds),
        p50_seconds: result.p50_seconds,
        p99_seconds: result.p99_seconds,
        algbw: Some(result.algbw),
        busbw: Some(result.busbw),
        wrong: result.wrong,
        ..Row::new("size", collective, "")
    }
}

fn link(link: &LinkReport) -> Row {
    Row {
        host: text(&link.from.host),
        rank: Some(link.from.rank),
        device: link.from.part.device,
        to_host: text(&link.to.host),
        to_rank: Some(link.to.rank),
        to_device: link.to.part.device,
        bytes_per_second: link.bytes_per_second,
        latency_seconds: link.latency_seconds,
        packet_loss: link.packet_loss,
        noisy: Some(link.noisy),
        cpu_limited: Some(link.cpu_limited),
        text: text(link.error.as_deref().unwrap_or_default()),
        ..Row::new(if link.extra { "extra-link" } else { "link" }, &link.class, link.status.name())
    }
}

/// The rank, and then each of its phases.
fn rank(rank: &RankReport) -> impl Iterator<Item = Row> {
    let placed = |row| Row {
        host: text(&rank.host),
        rank: Some(rank.rank),
        device: rank.part.device,
        ..row
    };
    let phases = rank.phase_seconds.iter().map(|(phase, &time)| Row {
        seconds: Some(time),
        ..Row::new("phase", phase_name(*phase), "")
    });
    std::iter::once(Row::new("rank", phase_name(rank.phase), rank.status.name()))
        .chain(phases)
        .map(placed)
}
