//! The catalogue as the page docs/runbook.md.

use itertools::Itertools;

use super::Action;
use super::complaints::{SECTIONS, Section};
use super::{Code, vendor};

const OPENING: &str = "\
# Runbook

<!-- Written by `commdiag explain --runbook` from src/catalogue. Edit the catalogue, not this page. -->

If you have no time to choose, run both of these. `HOSTS` is a list such as `'node[01-16]'`.

```sh
commdiag explain job.log        # the cause and the culprit, from the job's own output
commdiag triage --hosts HOSTS   # one verdict on the hosts, and those to drain
```

The first finding is the likeliest root cause. Drain only the hosts that an answer lists to drain: a host that prints
errors is usually a victim. Exit status 1 is a fault, and 2 means that commdiag could not tell.
`commdiag explain CODE` prints any entry of this page. The advice follows public reports and the libraries' sources, and
has not been tried on real hardware.
";

pub fn markdown() -> String {
    let contents = SECTIONS.iter().map(|it| format!("- {}\n", link(it.heading))).join("");
    let sections = SECTIONS.iter().map(section).join("");
    let by_name = Code::ALL.iter().copied().sorted_by_key(|code| code.name());
    let entries = by_name.map(entry).join("");
    let vendors = vendor::FAMILIES.iter().map(|(heading, codes)| family(heading, codes)).join("");
    format!("{OPENING}\n{contents}{sections}\n## Causes\n{entries}\n## Vendors' codes\n{vendors}")
}

pub fn advice(action: Action) -> &'static str {
    match action {
        Action::Drain => "Drain the host.",
        Action::Configure => "Change a setting; do not drain.",
        Action::Inspect => "Inspect before you drain anything.",
    }
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"))
}

/// A star outside code would start emphasis.
fn prose(text: &str) -> String {
    text.replace('*', "\\*")
}

fn section(Section { complaint, heading, commands, reading }: &Section) -> String {
    let codes = Code::ALL.iter().filter(|code| code.entry().complaint == *complaint);
    let row = |code: &Code| {
        let entry = code.entry();
        format!("| {} | {} | {} |\n", prose(entry.symptom), link(&code.name()), prose(entry.fix))
    };
    format!(
        "\n## {heading}\n\n```sh\n{}\n```\n\n{reading}\n\n| You see | Finding | Fix |\n|---|---|---|\n{}",
        commands.join("\n"),
        codes.map(row).join("")
    )
}

fn entry(code: Code) -> String {
    let entry = code.entry();
    let lines = entry.log_lines().iter().map(|line| format!("`{line}`")).join(", ");
    let items = [
        ("Confirm", prose(entry.confirm)),
        ("Fix", prose(entry.fix)),
        ("Action", advice(entry.action).to_owned()),
        ("Next", format!("`{}`", entry.next)),
        ("In logs", lines),
    ];
    let items = items.iter().filter(|(_, text)| !text.is_empty());
    let items = items.map(|(label, text)| format!("- **{label}:** {text}\n")).join("");
    format!("\n### {}\n\n{}. {}\n\n{items}", code.name(), entry.title, prose(entry.cause))
}

fn family(heading: &str, codes: &[vendor::VendorCode]) -> String {
    let row = |code: &vendor::VendorCode| {
        let causes = code.causes.iter().map(|cause| link(&cause.name())).join(", ");
        format!("| `{}` | {} | {causes} |\n", code.names.join("`, `"), code.meaning)
    };
    let rows = codes.iter().map(row).join("");
    format!("\n### {heading}\n\n| Code | Meaning | Usual causes |\n|---|---|---|\n{rows}")
}
