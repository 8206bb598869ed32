//! A man page for each command.

use std::{fs, io, process};

use clap::Command;
use clap_mangen::Man;
use itertools::Itertools;
use roff::{Roff, bold, roman};

use crate::support::Running;
use crate::{ROOT, commands, ending, typed};

/// A page in the making. Each piece of roff starts with the same definitions, which it keeps once.
pub struct Page(String);

impl Page {
    pub fn new(name: &str, section: &str) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let changelog = fs::read_to_string(format!("{ROOT}/CHANGELOG.md")).unwrap();
        let heading = format!("## {version} (");
        let date = changelog.lines().find_map(|it| it.strip_prefix(&heading)?.strip_suffix(')'));
        let date = date.expect("CHANGELOG.md has no date for this version");
        let (title, source) = (name.to_uppercase(), format!("commdiag {version}"));
        let mut roff = Roff::new();
        roff.control("TH", [&*title, section, date, &source, "commdiag manual"]);
        // Flags and host names must not be stretched or hyphenated.
        Self(roff.control("nh", []).control("ad", ["l"]).render())
    }

    fn append(&mut self, piece: &str) {
        self.0 += piece.strip_prefix(&Roff::new().render()).unwrap();
    }

    fn generated(&mut self, render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) {
        let mut piece = Vec::new();
        render(&mut piece).unwrap();
        self.append(str::from_utf8(&piece).unwrap());
    }

    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Roff)) {
        let mut roff = Roff::new();
        fill(roff.control("SH", [heading]));
        self.append(&roff.render());
    }

    pub fn finish(mut self, see_also: &[(String, u8)]) -> String {
        self.section("SEE ALSO", |roff| {
            let links =
                see_also.iter().map(|(name, section)| [bold(name), roman(format!("({section})"))]);
            let links = Itertools::intersperse(links.map(Vec::from), vec![roman(", ")]);
            roff.text(links.concat()).control("PP", []);
            roff.text([roman("The full manual is in share/doc/commdiag/docs of the release.")]);
        });
        let lines = self.0.lines().map(str::trim_end).filter(|line| !line.is_empty());
        // clap_mangen doubles its line breaks, which mandoc warns of.
        lines.dedup_by(|a, b| a == b && *a == ".br").join("\n") + "\n"
    }
}

pub fn item(roff: &mut Roff, term: &str, text: &str) {
    roff.control("TP", []).text([bold(term)]).text([roman(text)]);
}

pub fn verbatim<'a>(roff: &mut Roff, lines: impl IntoIterator<Item = &'a str>) {
    roff.control("nf", []);
    for line in lines {
        roff.text([roman(line)]);
    }
    roff.control("fi", []);
}

fn page_name(command: &Command) -> String {
    typed(command).replace(' ', "-")
}

/// The file's name and text.
pub fn of_command(command: &Command) -> (String, String) {
    let name = page_name(command);
    let usage = command.clone().render_usage().to_string();
    let usage = usage.strip_prefix("Usage: ").unwrap().to_owned();
    let man = Man::new(command.clone().override_usage(usage));

    let mut page = Page::new(&name, "1");
    page.generated(|to| man.render_name_section(to));
    page.generated(|to| man.render_synopsis_section(to));
    page.generated(|to| man.render_description_section(to));
    if command.has_subcommands() {
        page.generated(|to| man.render_subcommands_section(to));
    }
    page.generated(|to| man.render_options_section(to));
    page.section("EXIT STATUS", |roff| {
        for line in ending(command, "Exit status:") {
            match line.split_once("  ") {
                Some((status, meaning)) => item(roff, status, meaning.trim()),
                None => drop(roff.control("PP", []).text([roman(line)])),
            }
        }
    });
    page.section("EXAMPLES", |roff| {
        verbatim(roff, ending(command, "Examples:").iter().map(String::as_str));
    });

    let is_parent = |other: &&Command| typed(command).starts_with(&format!("{} ", typed(other)));
    let mut see_also =
        commands().iter().filter(is_parent).map(|it| (page_name(it), 1)).collect_vec();
    if see_also.is_empty() || command.get_arguments().any(|flag| flag.get_id() == "config") {
        see_also.push(("commdiag-config".to_owned(), 5));
    }
    (format!("{name}.1"), page.finish(&see_also))
}

#[test]
#[ignore = "needs mandoc"]
fn mandoc_has_no_complaint() {
    let pages = fs::read_dir(format!("{ROOT}/man")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.collect_vec();
    assert!(pages.len() > commands().len());
    let mut lint = process::Command::new("mandoc");
    Running::start(lint.args(["-T", "lint", "-W", "warning"]).args(pages)).finish().exits(0);
}
