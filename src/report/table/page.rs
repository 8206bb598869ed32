//! Lays text out within a width. All text passes through here, so none can act on the terminal.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use console::Style;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::text::printable;

const COLUMN_GAP: u16 = 2;

pub struct Page {
    text: String,
    width: usize,
    colour: bool,
}

impl Page {
    pub fn new(width: usize, colour: bool) -> Self {
        Self { text: String::new(), width, colour }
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
        widths.iter().map(|&width| usize::from(width + COLUMN_GAP)).sum::<usize>()
            <= self.width + usize::from(COLUMN_GAP)
    }

    pub fn table(&mut self, headings: &[&str], rows: &[Vec<String>]) {
        if !rows.is_empty() {
            let mut table = Self::layout(headings, rows);
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(self.width as u16);
            self.text += &format!("\n{}\n", table.trim_fmt());
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
