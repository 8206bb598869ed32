//! What `-h` and `--help` print.

use crate::support::{Running, Sandbox};
use crate::{commands, ending, typed};

#[test]
fn every_help_fits_80_columns_and_ends_with_whole_examples() {
    for command in commands() {
        let examples = ending(&command, "Examples:").join("\n  ");
        let words = typed(&command).strip_prefix("commdiag").unwrap();
        for flag in ["-h", "--help"] {
            let sandbox = Sandbox::new();
            let mut help = sandbox.command(&format!("{words} {flag}"));
            let help = Running::start(help.env("COLUMNS", "80")).finish().exits(0);
            let text = help.table();
            assert!(text.contains("\nExit status:\n  0 "), "{text}");
            assert!(text.ends_with(&format!("\nExamples:\n  {examples}\n")), "{text}");
        }
    }
}

/// They are parsed and never run, since they name hosts.
#[test]
fn every_example_is_a_valid_command_line() {
    for example in commands().iter().flat_map(|command| ending(command, "Examples:")) {
        let from_name = &example[example.find("commdiag ").unwrap()..];
        let words = shlex::split(from_name.split([')', '>']).next().unwrap()).unwrap();
        if let Err(error) = commdiag::command_line().try_get_matches_from(words) {
            assert_eq!(error.kind(), clap::error::ErrorKind::DisplayHelp, "{example}\n{error}");
        }
    }
}
