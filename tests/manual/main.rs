//! The help, and the man pages and completions that are generated from it. To write those again:
//!
//! ```sh
//! REGENERATE=1 cargo test --test manual generated
//! ```

mod completions;
mod config_page;
mod generated;
mod help;
mod pages;
#[path = "../support/mod.rs"]
mod support;

use clap::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// commdiag, then each command that a user sees, parents first.
fn commands() -> Vec<Command> {
    fn family(command: &Command) -> Vec<Command> {
        let children = command.get_subcommands().filter(|child| !child.is_hide_set());
        [command.clone()].into_iter().chain(children.flat_map(family)).collect()
    }
    let mut root = commdiag::command_line().disable_help_subcommand(true);
    root.build();
    family(&root)
}

/// As it is typed, such as `commdiag rank-table show`.
fn typed(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

/// The lines under a heading at the end of a command's help.
fn ending(command: &Command, heading: &str) -> Vec<String> {
    let ending = command.get_after_help().unwrap().to_string();
    let lines = ending.lines().skip_while(|line| *line != heading).skip(1);
    let lines: Vec<_> =
        lines.map_while(|line| line.strip_prefix("  ")).map(str::to_owned).collect();
    assert!(!lines.is_empty(), "the help of `{}` lacks '{heading}'", typed(command));
    lines
}
