//! Preflight's tables: the libraries' interfaces, and what became of each check.

use itertools::Itertools;

use super::Page;
use crate::hostlist::compress;
use crate::report::{CheckOutcome, CheckStatus, NpuPort, Report, SocketChoice};

pub fn render(report: &Report, page: &mut Page, all: bool) {
    sockets(report, page);
    if all {
        npu_ports(report, page);
    }
    let outcomes = report.checks.iter().flat_map(|check| {
        check.outcomes.iter().map(move |outcome| (check.name.as_str(), check.status, outcome))
    });
    let on = |outcome: &CheckOutcome| match outcome.hosts.len() == report.hosts.len() {
        true => String::new(),
        false => format!(" on {}", compress(outcome.hosts.iter().map(String::as_str))),
    };
    if !report.checks.is_empty() {
        page.gap();
    }
    for (status, label) in [
        (CheckStatus::Failed, "Failed:         "),
        (CheckStatus::Warned, "Warned:         "),
        (CheckStatus::Passed, "Passed:         "),
    ] {
        // With a host down, every check has one host that it did not run on.
        let ran = report.checks.iter().filter_map(|check| {
            let worst = check.outcomes.iter().find(|it| it.status != CheckStatus::NotRun)?;
            let on = if status == CheckStatus::Passed { String::new() } else { on(worst) };
            (worst.status == status).then(|| format!("{}{on}", check.name))
        });
        let names = ran.collect_vec();
        if !names.is_empty() {
            page.paragraph(label, &names.join(", "));
        }
    }
    for (status, label) in [
        (CheckStatus::NotRun, "Could not run:  "),
        (CheckStatus::NotApplicable, "Not applicable: "),
    ] {
        let left_out = outcomes.clone().filter(|(_, worst, it)| {
            it.status == status && (status == CheckStatus::NotRun || *worst == status)
        });
        let left_out = left_out.map(|(name, _, it)| ((on(it), it.why.as_deref()), name));
        let names = left_out.clone().into_group_map();
        for key @ (on, why) in &left_out.map(|(key, _)| key).unique().collect_vec() {
            let names = match &names[key] {
                all if all.len() == report.checks.len() => "every check".to_owned(),
                some => some.join(", "),
            };
            page.paragraph(label, &format!("{names}{on} ({})", why.unwrap_or_default()));
        }
    }
}

fn sockets(report: &Report, page: &mut Page) {
    let cells = |it: &SocketChoice| {
        let reached = it.is_reached.map_or("-", |is_reached| if is_reached { "yes" } else { "NO" });
        let or_dash = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".to_owned());
        [it.library.clone(), or_dash(&it.interface), reached.into(), or_dash(&it.working_setting)]
    };
    let hosts = report.sockets.iter().map(|it| (cells(it), it.host.as_str())).into_group_map();
    let row = |cells: [String; 4]| {
        let hosts = compress(hosts[&cells].iter().copied());
        let mut row = cells.to_vec();
        row.insert(1, hosts);
        row
    };
    let rows = report.sockets.iter().map(cells).unique().map(row).collect_vec();
    page.table(&["Library", "Hosts", "Chooses", "Reached", "Setting that works"], &rows);
}

fn npu_ports(report: &Report, page: &mut Page) {
    let row = |NpuPort { host, is_up, part }: &NpuPort| {
        let cells = [
            Some(host.clone()),
            part.device.map(|it| it.to_string()),
            Some(if *is_up { "up" } else { "DOWN" }.to_owned()),
            part.address.map(|it| it.to_string()),
            part.switch_port.clone(),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())).to_vec()
    };
    let rows = report.npu_ports.iter().map(row).collect_vec();
    page.table(&["Host", "NPU", "Link", "Address", "Switch port"], &rows);
}
