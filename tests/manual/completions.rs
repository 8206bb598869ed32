//! The completion scripts.

use std::process;

use clap::builder::Resettable::Reset;
use clap::{Arg, Command};
use clap_complete::{Generator, Shell};

use crate::support::{BINARY, Running, Sandbox};

/// clap_complete would also offer the hidden commands and flags.
fn visible(command: &Command) -> Command {
    let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
    let unbound = |flag: &Arg| flag.clone().conflicts_with(Reset).requires(Reset).group(Reset);
    let children = command.get_subcommands().filter(|child| !child.is_hide_set());
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().unwrap().clone())
        .args(flags.map(unbound))
        .subcommands(children.map(visible))
}

/// Each file's name and text.
pub fn scripts() -> [(String, String); 3] {
    [Shell::Bash, Shell::Zsh, Shell::Fish].map(|shell| {
        let mut command = visible(&commdiag::command_line()).version(env!("CARGO_PKG_VERSION"));
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "commdiag", &mut script);
        (shell.file_name("commdiag"), String::from_utf8(script).unwrap())
    })
}

#[test]
fn each_shell_gets_its_script() {
    for (shell, (_, script)) in ["bash", "zsh", "fish"].into_iter().zip(scripts()) {
        let printed = Sandbox::new().run(&format!("completions {shell}")).exits(0).stdout;
        assert!(printed == script, "{shell}");
    }
    Sandbox::new().run("completions csh").exits(2);
}

fn bash_offers(line: &str) -> String {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _commdiag commdiag "${@: -1}" "${@: -2:1}"; printf %s "${COMPREPLY[*]}""#;
    let mut bash = process::Command::new("bash");
    bash.args(["-c", script, BINARY]).args(line.split(' '));
    Running::start(&mut bash).finish().exits(0).stdout
}

#[test]
fn bash_completes_what_the_help_shows() {
    for (line, offered) in [
        ("commdiag ra", "rank-table"),
        ("commdiag ag", ""),
        ("commdiag ring-test --hostf", "--hostfile"),
        ("commdiag init-check --backend ", "auto tcp nccl hccl"),
        ("commdiag rank-table v", "validate"),
        ("commdiag rank-table validate --li", "--live"),
    ] {
        assert_eq!(bash_offers(line), offered, "{line}");
    }
}

#[test]
#[ignore = "needs zsh and fish"]
fn zsh_and_fish_read_theirs() {
    let run = |shell: &str, script: &str| {
        let sandbox = Sandbox::new();
        let mut shell = process::Command::new(shell);
        shell.args(["-c", script]).env("HOME", sandbox.path()).env("BINARY", BINARY);
        Running::start(&mut shell).finish().exits(0).stdout
    };
    let zsh =
        "autoload compinit; compinit -u; source <($BINARY completions zsh); echo $_comps[commdiag]";
    assert_eq!(run("zsh", zsh), "_commdiag\n");
    let fish = "$BINARY completions fish | source; complete -C 'commdiag rank-table validate --li'";
    assert!(run("fish", fish).starts_with("--live\t"));
}
