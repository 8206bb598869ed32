//! The real binary against real sshd. See README.md.

mod chaos;
mod endings;
mod full_disk;
mod host_keys;
mod links;
mod locate;
mod login;
mod login_faults;
mod outages;
mod over_time;
mod passwords;
mod scorecard;
#[path = "../support/mod.rs"]
mod support;
mod two_users;
mod upload;

use support::Lab;

/// The built-in client, and the system's ssh.
const CLIENTS: [&str; 2] = ["ssh2", "ssh"];

/// A command line for all of the lab's nodes, unless `flags` names hosts.
fn commdiag(lab: &Lab, command: &str, flags: &str) -> String {
    let all = format!("-H {}", lab.nodes.join(","));
    let hosts = if flags.contains("-H ") { "" } else { &all };
    format!("commdiag {command} --backend tcp --format json {hosts} {flags}")
}

fn init_check(lab: &Lab, flags: &str) -> support::Outcome {
    lab.run(&commdiag(lab, "init-check", flags))
}

/// A number from the environment.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

fn ssh_config(lab: &Lab, text: &str) {
    lab.on("login", &format!("cat >.ssh/config <<'END'\n{text}\nEND"));
}
