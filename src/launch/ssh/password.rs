//! The SSH password: where it comes from, and how it reaches the system's ssh.

use std::io::{self, Write};
use std::process::{Command, ExitCode};

pub const VARIABLE: &str = "COMMDIAG_SSH_PASSWORD";
/// Marks a run of this program as ssh's `SSH_ASKPASS` helper, which gets no argument of ours.
const HELPER_MARK: &str = "COMMDIAG_ASKPASS";

pub fn obtain(ask: bool) -> io::Result<Option<String>> {
    match ask {
        true => rpassword::prompt_password("SSH password: ").map(Some),
        false => Ok(std::env::var(VARIABLE).ok().filter(|password| !password.is_empty())),
    }
}

pub fn asks_for_it(prompt: &str) -> bool {
    prompt.to_lowercase().contains("password") || prompt.contains("密码")
}

/// Has ssh ask this program for the password, so that it is never in an argument.
pub(super) fn offer_to(ssh: &mut Command, password: &str) {
    ssh.env(VARIABLE, password).env(HELPER_MARK, "1");
    ssh.env("SSH_ASKPASS", format!("/proc/{}/exe", std::process::id()));
    // Before OpenSSH 8.4, ssh asks its helper only when it has a display and no terminal.
    ssh.env("SSH_ASKPASS_REQUIRE", "force").env("DISPLAY", ":0");
}

/// If ssh started this process as its helper, answers a password prompt and no other.
pub fn serve_as_helper() -> Option<ExitCode> {
    std::env::var_os(HELPER_MARK)?;
    let prompt = std::env::args_os().nth(1).unwrap_or_default();
    let prompt = prompt.to_string_lossy();
    let wanted =
        asks_for_it(&prompt) && !prompt.contains("yes/no") && !prompt.contains("passphrase");
    let password = std::env::var(VARIABLE).ok().filter(|_| wanted);
    let answered = password.is_some_and(|password| writeln!(io::stdout(), "{password}").is_ok());
    Some(if answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
