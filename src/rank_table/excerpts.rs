//! A review as findings for scripts, and as excerpts for people.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use console::Style;
use itertools::Itertools;

use super::fault::{Group, Spot};
use super::json::Span;
use super::position::{Cursor, Position};
use super::review::Review;
use super::rule::Rule;
use crate::report::table::Page;
use crate::report::{Action, Blame, BlameKind, Finding, Place, Severity};
use crate::text::{acts_on_terminal, count, excerpt};

const MOST_EXCERPTS: usize = 3;
const MOST_PLACES: usize = 12;
/// The line number and its bar, and an ellipsis at each end.
const MARGIN: usize = 18;
const CONTEXT_BEFORE: usize = 24;

impl Review<'_> {
    /// One for each kind of fault. Its evidence lists every occurrence.
    pub fn findings(&self) -> Vec<Finding> {
        let text = &self.source.text;
        let finding = |group: &Group| {
            let mut cursor = Cursor::new(text);
            let first = group.spots[0].span.map(|span| cursor.move_to(span));
            let occurrence = |spot: &Spot| {
                let Some(span) = spot.span else {
                    return Some(spot.label.clone()).filter(|it| !it.is_empty());
                };
                let (place, label) = (cursor.move_to(span), &spot.label);
                let quoted = excerpt(&quote(text, span, 41), 40);
                let separator = if label.is_empty() { "" } else { ": " };
                Some(format!(
                    "line {}, column {}: {quoted}{separator}{label}",
                    place.line, place.column
                ))
            };
            let occurrences = group.spots.iter().filter_map(occurrence);
            let (line, column) = first.map(|it| (it.line, it.column)).unzip();
            Finding {
                code: group.rule().code(),
                severity: group.severity,
                blame: Blame {
                    kind: BlameKind::File,
                    hosts: group.hosts.clone(),
                    place: Some(Place { file: self.source.name.clone(), line, column }),
                    ..Blame::default()
                },
                action: Action::Configure,
                message: format!("{} [{}]", group.title(), group.rule().name()),
                evidence: occurrences.chain([self.effect(group).to_owned()]).collect(),
                fix: fix(group),
            }
        };
        self.groups.iter().map(finding).collect()
    }

    fn effect(&self, group: &Group) -> &'static str {
        match group.rule().effect() {
            effect
                if self.is_for_hccl
                    || group.rule() == Rule::OtherReader
                    || !effect.contains("HCCL") =>
            {
                effect
            }
            _ => "The table's own reader may refuse it, or misread it.",
        }
    }

    /// Its name and its tally.
    pub fn headline(&self) -> String {
        let tally = [(Severity::Error, "error"), (Severity::Warning, "warning")]
            .map(|(severity, noun)| (self.count(severity), noun));
        let tally = tally.iter().filter(|it| it.0 > 0).map(|&(number, noun)| count(number, noun));
        let tally = Some(tally.format(", ").to_string()).filter(|tally| !tally.is_empty());
        [&self.source.name].into_iter().chain(&tally).join(": ")
    }

    /// Shows the faults down to `least`. `all` gives every occurrence its place.
    pub fn show_faults(&self, page: &mut Page, least: Severity, all: bool) {
        for group in self.groups.iter().filter(|group| group.severity <= least) {
            let (word, style) = match group.severity {
                Severity::Error => ("error", Style::new().red()),
                Severity::Warning => ("warning", Style::new().yellow()),
                Severity::Note => ("note", Style::new()),
            };
            page.gap();
            page.headed(
                &format!("{word}[{}]:", group.rule().name()),
                style.clone(),
                &group.title(),
            );
            self.show_spots(group, page, &style, all);
            page.paragraph("  effect: ", self.effect(group));
            page.paragraph("  fix: ", &fix(group));
        }
    }

    fn show_spots(&self, group: &Group, page: &mut Page, style: &Style, all: bool) {
        let (name, text) = (&self.source.name, &self.source.text);
        let mut cursor = Cursor::new(text);
        let (shown, others) = group.spots.split_at(group.spots.len().min(MOST_EXCERPTS));
        for spot in shown {
            let Some(span) = spot.span else {
                page.paragraph(
                    "  --> ",
                    [name, &spot.label].iter().filter(|it| !it.is_empty()).join(": ").as_str(),
                );
                continue;
            };
            let place = cursor.move_to(span);
            let related = spot.related.map(|(span, label)| {
                format!(" ({} {})", label.replace(" here", " at"), Cursor::new(text).move_to(span))
            });
            page.line(&format!("  --> {name}:{place}{}", related.unwrap_or_default()));
            show_excerpt(page, text, span, place, &spot.label, style);
        }
        let places = others.iter().filter_map(|spot| Some((spot.span?, &spot.label)));
        if all {
            for (span, label) in places {
                let quoted = excerpt(&quote(text, span, 41), 40);
                page.line(&format!("  --> {name}:{} {quoted} {label}", cursor.move_to(span)));
            }
        } else if !others.is_empty() {
            let listed = places.take(MOST_PLACES).map(|(span, _)| cursor.move_to(span)).join(", ");
            let unlisted = others.len().saturating_sub(MOST_PLACES);
            let more = (unlisted > 0).then(|| format!(" and {unlisted} more, which --all lists"));
            page.paragraph("  also at ", &(listed + &more.unwrap_or_default()));
        }
    }
}

fn fix(group: &Group) -> String {
    let mut fix = group.rule().fix().to_owned();
    if group.can_be_repaired() {
        fix += " commdiag rank-table convert --fix repairs this.";
    }
    if group.only_on.is_some() && group.severity == Severity::Warning {
        fix += " For another chip, say which with --chip.";
    }
    fix
}

/// At most `most` characters of the span, and only from its first line.
fn first_line(text: &str, span: Span, most: usize) -> &str {
    let rest = &text[span.range()];
    let mut characters = rest.char_indices().enumerate();
    let end = characters.find(|&(number, (_, c))| number == most || c == '\n' || c == '\r');
    &rest[..end.map_or(rest.len(), |(_, (at, _))| at)]
}

/// The same, but a lone bracket says too little, so the lines after one are joined to it.
fn quote(text: &str, span: Span, most: usize) -> String {
    let line = first_line(text, span, most).trim_end();
    if !["{", "["].contains(&line) {
        return line.to_owned();
    }
    let end = text.floor_char_boundary(span.range().end.min(span.range().start + 20 * most));
    text[span.range().start..end].split_whitespace().join(" ").chars().take(most).collect()
}

/// A table is often one line of megabytes, so only the part around the fault is handed over.
fn show_excerpt(
    page: &mut Page,
    text: &str,
    span: Span,
    place: Position,
    label: &str,
    style: &Style,
) {
    let room = page.width() - MARGIN;
    let plain = |c: char| match c {
        '\t' => ' ',
        c if acts_on_terminal(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    let earlier = text[..span.start as usize].chars().rev().take_while(|&c| c != '\n');
    let mut before = earlier.take(CONTEXT_BEFORE + 1).map(plain).collect_vec();
    let is_cut = before.len() > CONTEXT_BEFORE && before[CONTEXT_BEFORE - 1..] != [' ', ' '];
    before.truncate(CONTEXT_BEFORE);
    let before: String = before.iter().rev().collect();
    let before = if is_cut { format!("...{before}") } else { before.trim_start().to_owned() };

    let room = room - before.chars().count();
    let to_the_end = Span { end: text.len() as u32, ..span };
    let after = excerpt(&quote(text, to_the_end, room + 1), room);
    let marked = first_line(text, span, room).trim_end().chars().count();
    let line: String = before.chars().chain(after.chars().map(plain)).collect();
    let length: usize = line[before.len()..].chars().take(marked).map(char::len_utf8).sum();

    let label = crate::text::printable(label);
    let label_fits = marked + label.len() < room + 6;
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + length);
    let snippet = Snippet::source(&line).line_start(place.line);
    let snippet = snippet.annotation(mark.label(label_fits.then_some(&*label)));
    let group = annotate_snippets::Group::with_level(Level::ERROR).element(snippet);
    let rendered = Renderer::plain().term_width(2 * page.width()).render(&[group]);
    for row in rendered.lines().filter(|row| row.trim() != "|") {
        let is_source = row.trim_start().starts_with(|c: char| c.is_ascii_digit());
        page.cells(
            "  ",
            row,
            |c| if c == '^' && !is_source { style.clone() } else { Style::new() },
        );
    }
    if !label_fits {
        page.paragraph("     = ", &label);
    }
}
