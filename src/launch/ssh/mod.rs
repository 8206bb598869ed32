//! SSH: a built-in client for speed, and the system's own for whatever that lacks.

mod algorithms;
mod builtin;
mod config;
mod known_hosts;
pub mod password;
mod pump;
mod system;

use std::time::Duration;

pub(super) use builtin::Builtin;
pub(super) use system::System;

use crate::cluster::Reason;

#[derive(Clone)]
pub(super) struct Login {
    pub password: Option<String>,
    pub accept_new_host_keys: bool,
    pub deadline: Duration,
}

/// Whether the system's ssh, with its certificates, Kerberos tickets and hardware keys, could get
/// past this. A refused password is not tried twice, which could lock the account.
pub(super) fn system_may_do_better(reason: &Reason) -> bool {
    matches!(reason, Reason::NeedsSystemSsh | Reason::UnknownKey | Reason::LoginRefused)
}

/// OpenSSH's pattern lists: some pattern must match, and none that starts with `!`.
fn matches_patterns<'a>(name: &str, patterns: impl Iterator<Item = &'a str> + Clone) -> bool {
    let fits = |pattern: &str| match pattern.contains(['*', '?']) {
        true => wildmatch::WildMatch::new(pattern).matches(name),
        false => pattern == name,
    };
    patterns.clone().any(fits) && !patterns.filter_map(|p| p.strip_prefix('!')).any(fits)
}
