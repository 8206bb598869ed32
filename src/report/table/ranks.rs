//! The tables of ranks: how long each phase took, and who did not finish.

use itertools::Itertools;

use super::{MOST_ROWS, Page};
use crate::hostlist::compress;
use crate::protocol::Phase;
use crate::report::{RankReport, Report, Status};
use crate::text::{count, number_ranges};
use crate::units::{Seconds, median};

const PHASES: [(Phase, &str); 8] = [
    (Phase::Connect, ">Connect"),
    (Phase::Start, ">Start"),
    (Phase::Load, ">Load"),
    (Phase::Device, ">Device"),
    (Phase::Rendezvous, ">Rendez."),
    (Phase::Init, ">Init"),
    (Phase::FirstTransfer, ">Transfer"),
    (Phase::Destroy, ">Destroy"),
];

pub fn phases(report: &Report, page: &mut Page, all: bool) {
    let timed = report.ranks.iter().filter(|rank| !rank.phase_seconds.is_empty()).collect_vec();
    let headings =
        [">#", "Host"].into_iter().chain(PHASES.map(|(_, heading)| heading)).collect_vec();
    let row = |rank: &&RankReport| {
        let time = |(phase, _)| rank.phase_seconds.get(&phase).map_or("-".to_owned(), milliseconds);
        [rank.rank.to_string(), rank.host.clone()].into_iter().chain(PHASES.map(time)).collect()
    };
    let rows = timed.iter().map(row).collect_vec();
    if rows.is_empty() {
        return;
    }
    if all || (rows.len() <= MOST_ROWS && page.fits(&headings, &rows)) {
        page.table(&headings, &rows);
        return page.paragraph("", "Times are in milliseconds; # is the rank.");
    }
    let summary = |(phase, _): (Phase, _)| {
        let times = timed.iter().filter_map(|rank| Some((*rank.phase_seconds.get(&phase)?, rank)));
        let (slowest, rank) = times.clone().max_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        let usual = median(times.map(|(time, _)| time))?;
        let who = format!("{} #{}", rank.host, rank.rank);
        Some(vec![phase.to_string(), usual.to_string(), slowest.to_string(), who])
    };
    let rows = PHASES.into_iter().filter_map(summary).collect_vec();
    page.table(&["Phase", ">Median", ">Slowest", "Slowest rank"], &rows);
    page.paragraph("", &format!("Over {}; --all lists each.", count(timed.len(), "rank")));
}

fn milliseconds(time: &Seconds) -> String {
    let milliseconds = time.0 * 1e3;
    format!("{milliseconds:.*}", usize::from(milliseconds < 99.95))
}

/// One row for all the ranks that ended the same way.
pub fn not_ok(report: &Report, page: &mut Page) {
    let not_ok =
        report.ranks.iter().filter(|rank| rank.status != Status::Ok && rank.phase != Phase::Done);
    let groups = not_ok.into_group_map_by(|rank| (rank.status, rank.phase));
    let row = |((status, phase), ranks): ((Status, Phase), Vec<&RankReport>)| {
        vec![
            number_ranges(ranks.iter().map(|rank| rank.rank.0), 0),
            compress(ranks.iter().map(|rank| rank.host.as_str()).dedup()),
            status.name().to_owned(),
            phase.to_string(),
        ]
    };
    let rows = groups.into_iter().sorted_by_key(|(key, _)| *key).map(row).collect_vec();
    page.table(&["Ranks", "Hosts", "Status", "Phase"], &rows);
}

/// Left out where it would say only that all ranks met in the usual way.
pub fn communicators(report: &Report, page: &mut Page) {
    let all = &report.communicators;
    if all.iter().all(|it| it.name == "world" && it.rendezvous == "control") && all.len() < 2 {
        return;
    }
    let by_name = all.iter().into_group_map_by(|it| &it.name);
    let row = |name: &String| {
        let named = &by_name[name];
        let sizes = named.iter().map(|it| it.ranks.len()).unique().join(", ");
        vec![name.clone(), named.len().to_string(), sizes, named[0].rendezvous.clone()]
    };
    let rows = all.iter().map(|it| &it.name).unique().map(row).collect_vec();
    page.table(&["Verified communicators", ">Count", ">Ranks in each", "Rendezvous"], &rows);
}
