//! `commdiag completions`. The scripts are generated with the man pages, by `tests/manual`, so
//! the generator is not in the binary that every host is sent.

use clap::{Args, ValueEnum};

use super::output::print;
use super::{Error, Status};

/// Print the script that completes commands and flags in a shell
///
/// Load it in your shell's startup file, or save it where the shell looks for completions.
#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(commdiag completions bash)
  commdiag completions zsh > ~/.zfunc/_commdiag
  commdiag completions fish > ~/.config/fish/completions/commdiag.fish")]
pub struct Arguments {
    /// The shell to complete in
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Status, Error> {
        let script = match self.shell {
            Shell::Bash => include_str!("../../completions/commdiag.bash"),
            Shell::Zsh => include_str!("../../completions/_commdiag"),
            Shell::Fish => include_str!("../../completions/commdiag.fish"),
        };
        print(Ok(script.to_owned())).map(|()| Status::Clean)
    }
}
