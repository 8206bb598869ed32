//! The catalogue's entries, as notes for a report and as text for people.

use console::Style;
use itertools::Itertools;

use crate::catalogue::complaints::SECTIONS;
use crate::catalogue::{Code, Topic, runbook};
use crate::commands::output::page;
use crate::report::table::Page;
use crate::report::{Blame, Finding, Severity};

fn note(code: Code, message: String) -> Finding {
    let entry = code.entry();
    let parts = [("symptom", entry.symptom), ("cause", entry.cause), ("confirm", entry.confirm)];
    let parts = parts.iter().map(|(label, text)| format!("{label}: {text}"));
    let lines = entry.log_lines().into_iter().map(|line| format!("log: {line}"));
    Finding {
        code,
        severity: Severity::Note,
        blame: Blame::default(),
        action: entry.action,
        message,
        evidence: parts.chain(lines).collect(),
        fix: format!("{} Next: {}", entry.fix, entry.next),
    }
}

fn titled_note(code: Code) -> Finding {
    note(code, code.entry().title.to_owned())
}

pub fn list() -> (Vec<Finding>, String) {
    let mut page = page();
    for section in &SECTIONS {
        page.headed(section.heading, Style::new(), "");
        for code in Code::ALL.iter().filter(|code| code.entry().complaint == section.complaint) {
            page.paragraph(&format!("  {:<33}", code.name()), code.entry().title);
        }
        page.gap();
    }
    page.paragraph(
        "",
        "Also NCCL, HCCL and ACL results, CANN's message codes and Xids, as in \
        `commdiag explain EI0006`.",
    );
    (Code::ALL.iter().copied().map(titled_note).collect(), page.finish())
}

pub fn describe(topics: &[Topic]) -> (Vec<Finding>, String) {
    let (mut notes, mut pages) = (Vec::new(), Vec::new());
    for topic in topics {
        let mut page = page();
        match *topic {
            Topic::Cause(code) => {
                notes.push(titled_note(code));
                in_full(code, &mut page);
            }
            Topic::Vendor(vendor) => {
                let names = format!("{}:", vendor.names.iter().join(", "));
                page.headed(&names, Style::new(), vendor.meaning);
                page.gap();
                page.paragraph("", "The usual causes, the likeliest first:");
                for &code in vendor.causes {
                    notes.push(note(code, format!("{names} {}", vendor.meaning)));
                    in_short(code, &mut page);
                }
                page.gap();
                page.paragraph("", "To tell which it is: commdiag explain LOG...");
            }
        }
        pages.push(page.finish());
    }
    (notes, pages.join("\n"))
}

fn heading(code: Code, page: &mut Page) {
    page.headed(&format!("{}:", code.name()), Style::new(), code.entry().title);
}

fn in_short(code: Code, page: &mut Page) {
    page.gap();
    heading(code, page);
    page.paragraph("  Confirm: ", code.entry().confirm);
    page.paragraph("  Fix:     ", code.entry().fix);
}

fn in_full(code: Code, page: &mut Page) {
    let entry = code.entry();
    heading(code, page);
    page.gap();
    page.paragraph("Symptom: ", entry.symptom);
    page.paragraph("Cause:   ", entry.cause);
    page.paragraph("Confirm: ", entry.confirm);
    page.paragraph("Fix:     ", entry.fix);
    page.paragraph("Action:  ", runbook::advice(entry.action));
    page.line(&format!("Next:    {}", entry.next));
    for (at, line) in entry.log_lines().iter().enumerate() {
        page.paragraph(if at == 0 { "In logs: " } else { "         " }, line);
    }
}
