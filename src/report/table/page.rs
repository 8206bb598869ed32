//! Lays text out within a width, or as HTML. All text passes through here, so all stays text.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use console::Style;
use maud::html;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::text::printable;

const COLUMN_GAP: u16 = 2;

pub struct Page {
    text: String,
    width: usize,
    colour: bool,
    is_html: bool,
}

impl Page {
    pub fn new(width: usize, colour: bool) -> Self {
        Self { text: String::new(), width, colour, is_html: false }
    }

    /// Paragraphs, lines and tables become elements, which the browser lays out.
    pub fn html() -> Self {
        Self { is_html: true, ..Self::new(u16::MAX.into(), false) }
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }

    fn wrap(&self, text: &str, first: &str, hanging: &str) -> String {
        // Host names and commands must stay in one piece, to be copied.
        let options = Options::new(self.width)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .wrap_algorithm(WrapAlgorithm::FirstFit);
        textwrap::fill(&printable(text), options.initial_indent(first).subsequent_indent(hanging))
            + "\n"
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Never wrapped, so that it can be copied whole.
    pub fn line(&mut self, text: &str) {
        if self.is_html {
            return self.text.push_str(&html! { pre { (printable(text)) } }.0);
        }
        self.text += printable(text).trim_end();
        self.text.push('\n');
    }

    /// A line whose `cells` each get the style of their character.
    pub fn cells(&mut self, label: &str, cells: &str, style: impl Fn(char) -> Style) {
        self.text += &printable(label);
        for cell in printable(cells).trim_end().chars() {
            self.text += &style(cell).force_styling(self.colour).apply_to(cell).to_string();
        }
        self.text.push('\n');
    }

    pub fn paragraph(&mut self, lead: &str, text: &str) {
        if self.is_html {
            let label = Some(lead.trim()).filter(|it| it.ends_with(':'));
            let paragraph = html! { p.item[!lead.is_empty() && label.is_none()] {
                @if let Some(label) = label { b { (label) } " " }
                (printable(text))
            } };
            return self.text.push_str(&paragraph.0);
        }
        self.text += &self.wrap(text, lead, &" ".repeat(lead.len()));
    }

    /// A paragraph whose first word stands out.
    pub fn headed(&mut self, word: &str, style: Style, text: &str) {
        let styled = style.bold().force_styling(self.colour).apply_to(word).to_string();
        self.text += &self.wrap(&format!("{word} {text}"), "", "  ").replacen(word, &styled, 1);
    }

    /// A heading that starts with `>` is over figures, which are set to the right.
    fn layout(headings: &[&str], rows: &[Vec<String>]) -> Table {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(headings.iter().map(|h| h.trim_start_matches('>')));
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((if column.index == 0 { 0 } else { COLUMN_GAP }, 0));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table
    }

    pub fn fits(&self, headings: &[&str], rows: &[Vec<String>]) -> bool {
        let widths = Self::layout(headings, rows).column_max_content_widths();
        widths.iter().map(|&width| usize::from(width.saturating_add(COLUMN_GAP))).sum::<usize>()
            <= self.width + usize::from(COLUMN_GAP)
    }

    pub fn table(&mut self, headings: &[&str], rows: &[Vec<String>]) {
        if rows.is_empty() {
            return;
        }
        if self.is_html {
            let is_figure = |heading: &str| heading.starts_with('>');
            let table = html! { .scroll { table {
                thead { tr { @for heading in headings {
                    th.n[is_figure(heading)] { (printable(heading.trim_start_matches('>'))) }
                } } }
                tbody { @for row in rows { tr { @for (cell, heading) in row.iter().zip(headings) {
                    @if is_figure(heading) { td.n { (printable(cell)) } } @else { td { (printable(cell)) } }
                } } } }
            } } };
            self.text += &table.0;
        } else {
            let mut table = Self::layout(headings, rows);
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(self.width as u16);
            self.text += &format!("\n{}\n", table.trim_fmt());
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
