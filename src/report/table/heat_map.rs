//! All pairs at a glance, one character for each, so that a bad row, column or block stands out.

use std::collections::HashMap;

use console::Style;
use itertools::Itertools;

use super::Page;
use crate::report::{LinkEnd, LinkReport, Report, Status};
use crate::units::median;

const LABEL_WIDTH: usize = 15;
/// From worst to best. A cell shows the worst of its links.
const MARKS: &str = "X0123456789?. ";

pub fn render(report: &Report, page: &mut Page) {
    // Within a lone host it is the ranks that are compared.
    let by_rank = report.hosts.len() == 1;
    let names = match by_rank {
        true => report.ranks.iter().map(|rank| format!("rank {}", rank.rank)).collect_vec(),
        false => report.hosts.iter().map(|host| host.name.clone()).collect_vec(),
    };
    let positions: HashMap<&str, usize> =
        report.hosts.iter().map(|host| host.name.as_str()).zip(0..).collect();
    let room = page.width() - LABEL_WIDTH - 1;
    let per_cell = names.len().div_ceil(room);
    let size = names.len().div_ceil(per_cell);
    let cell_of =
        |end: &LinkEnd| if by_rank { end.rank.0 } else { positions[end.host.as_str()] } / per_cell;

    let healthy = report.links.iter().filter(|link| link.status == Status::Ok);
    let rates =
        healthy.filter_map(|link| Some((&link.class, link.bytes_per_second?))).into_group_map();
    let usual: HashMap<_, _> =
        rates.into_iter().filter_map(|(class, rates)| Some((class, median(rates)?))).collect();
    let mark = |link: &LinkReport| match (
        link.status,
        link.bytes_per_second.zip(usual.get(&link.class)),
    ) {
        (Status::Ok, _) => '.',
        (Status::Failed, _) => 'X',
        (Status::Slow, rates) => {
            let tenths = rates
                .map_or(0, |(rate, &usual)| ((1.0 - rate.shortfall(usual)) * 10.0).round() as u32);
            char::from_digit(tenths.min(9), 10).unwrap_or('0')
        }
        (Status::Untested | Status::Waited, _) => '?',
    };
    let mut grid = vec![vec![' '; size]; size];
    for link in report.links.iter().filter(|link| !link.extra) {
        let cell = &mut grid[cell_of(&link.from)][cell_of(&link.to)];
        *cell = std::cmp::min_by_key(*cell, mark(link), |&mark| MARKS.find(mark));
    }
    if report.links.is_empty() {
        return;
    }

    let gap = if 2 * size <= room { " " } else { "" };
    let digits = size.to_string().len();
    page.gap();
    for place in 0..digits {
        let digit = |column: usize| format!("{:>digits$}", column + 1)[place..=place].to_owned();
        let label = if place + 1 == digits { "from \\ to" } else { "" };
        page.line(&format!("{label:<LABEL_WIDTH$} {}", (0..size).map(digit).join(gap)));
    }
    for (row, (cells, name)) in grid.iter().zip(names.iter().step_by(per_cell)).enumerate() {
        let width = LABEL_WIDTH - digits - 1;
        page.cells(
            &format!("{:>digits$} {:<width$} ", row + 1, shorten(name, width)),
            &cells.iter().join(gap),
            style,
        );
    }
    page.paragraph("", ". healthy   0-9 slow, in tenths of the usual rate   X failed   ? untested");
    if per_cell > 1 {
        page.paragraph(
            "",
            &format!(
                "Each row and column is the worst of {per_cell} in a row, named by the first."
            ),
        );
    }
}

/// Names differ at their end, once any domain is gone.
fn shorten(name: &str, width: usize) -> &str {
    let is_address = name.parse::<std::net::IpAddr>().is_ok();
    let name = name.split('.').next().filter(|_| !is_address).unwrap_or(name);
    name.get(name.len().saturating_sub(width)..).unwrap_or(name)
}

fn style(mark: char) -> Style {
    match mark {
        'X' => Style::new().red().bold(),
        '0'..='9' => Style::new().yellow().bold(),
        _ => Style::new(),
    }
}
