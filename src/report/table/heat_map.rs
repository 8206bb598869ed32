//! All pairs at a glance, one character for each, so that a bad row, column or block stands out.

use console::Style;
use itertools::Itertools;

use super::Page;
use crate::report::grid::Grid;
use crate::report::{LinkEnd, LinkReport, Report, Status};

const LABEL_WIDTH: usize = 15;
/// From worst to best. A cell shows the worst of its links.
const MARKS: &str = "X0123456789?. ";

pub fn render(report: &Report, page: &mut Page) {
    let Some(axes) = Grid::of(report) else { return };
    let names = &axes.names;
    let room = page.width() - LABEL_WIDTH - 1;
    let per_cell = names.len().div_ceil(room);
    let size = names.len().div_ceil(per_cell);
    let cell_of = |end: &LinkEnd| axes.position(end) / per_cell;

    let mark = |link: &LinkReport| match link.status {
        Status::Ok => '.',
        Status::Failed => 'X',
        Status::Slow => {
            let tenths = axes.share(link).map_or(0, |share| (share * 10.0).round() as u32);
            char::from_digit(tenths.min(9), 10).unwrap_or('0')
        }
        Status::Untested | Status::Waited => '?',
    };
    let mut grid = vec![vec![' '; size]; size];
    for link in report.planned_links() {
        let cell = &mut grid[cell_of(&link.from)][cell_of(&link.to)];
        *cell = std::cmp::min_by_key(*cell, mark(link), |&mark| MARKS.find(mark));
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
