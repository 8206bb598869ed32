//! The system's `ssh`, and what its messages mean.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::{Login, password};
use crate::cluster::{HostFailure, Reason};
use crate::hostlist::Host;
use crate::launch::bootstrap::SHELL;
use crate::launch::channel::Channel;
use crate::launch::{Stage, Transport};

const ACCEPT_NEW: &str = "-oStrictHostKeyChecking=accept-new";
const CHANGED_KEY: [&str; 2] = ["REMOTE HOST IDENTIFICATION HAS CHANGED", "REVOKED HOST KEY"];
/// ssh says this of a peer that it has no socket to, which means a proxy.
const THROUGH_PROXY: &str = "UNKNOWN port 65535";
/// How long a jump host that is under suspicion gets to answer.
const GREETING: Duration = Duration::from_millis(1500);

/// The first that ssh printed is the reason.
const MESSAGES: [(&str, Reason); 14] = [
    ("Host key verification failed", Reason::UnknownKey),
    ("Permission denied (", Reason::LoginRefused),
    ("Too many authentication failures", Reason::LoginRefused),
    ("Could not resolve hostname", Reason::UnknownName),
    ("Name or service not known", Reason::UnknownName),
    ("failure in name resolution", Reason::UnknownName),
    ("Connection refused", Reason::Refused),
    ("timed out during banner exchange", Reason::Silent),
    ("timed out", Reason::NoAnswer),
    ("No route to host", Reason::NoAnswer),
    ("Network is unreachable", Reason::NoAnswer),
    ("open failed", Reason::ProxyFailed),
    ("_exchange_identification", Reason::Dropped),
    ("Unable to negotiate", Reason::SshFailed),
];

pub struct System {
    login: Login,
    /// `accept-new` came with OpenSSH 7.6.
    knows_accept_new: OnceLock<bool>,
    /// Whether each of those under suspicion is silent.
    jump_hosts: Mutex<HashMap<String, Arc<OnceLock<bool>>>>,
}

impl System {
    pub fn new(login: Login) -> Self {
        Self { login, knows_accept_new: OnceLock::new(), jump_hosts: Mutex::default() }
    }

    /// The option that lets in new keys, if the user allows that, but never a changed one.
    fn host_key_option(&self, host: &Host, settings: &Settings) -> Option<&'static str> {
        let lax = settings.get("stricthostkeychecking") == Some("false");
        if !self.login.accept_new_host_keys && !lax {
            return None;
        }
        match self.knows_accept_new.get_or_init(|| Settings::of(host, Some(ACCEPT_NEW)).is_some()) {
            true => Some(ACCEPT_NEW),
            // This lets a changed key through with a warning, and `vet` then refuses it.
            false => Some("-oStrictHostKeyChecking=no"),
        }
    }

    /// `refusal` lists the methods that the host takes.
    fn has_tried_password(&self, host: &Host, refusal: &str) -> bool {
        let Some(settings) = self.login.password.as_ref().and_then(|_| Settings::of(host, None))
        else {
            return false;
        };
        let tried = |method, switch| {
            refusal.contains(method)
                && settings.get(switch) == Some("yes")
                && settings.get("preferredauthentications").is_none_or(|list| list.contains(method))
        };
        tried("password", "passwordauthentication")
            || tried("keyboard-interactive", "kbdinteractiveauthentication")
    }

    /// A silent jump host and a silent host behind it get the same words from ssh. This greets
    /// the first hop, once for all hosts behind it and with no login, and says if that is silent.
    fn silent_jump_host(&self, host: &Host) -> Option<String> {
        let hop = Settings::of(host, None)?.get("proxyjump")?.split(',').next()?.to_owned();
        let mut verdicts = self.jump_hosts.lock().unwrap_or_else(PoisonError::into_inner);
        let verdict = Arc::clone(verdicts.entry(hop.clone()).or_default());
        drop(verdicts);
        let greet = || {
            let mut ssh = Command::new("ssh");
            ssh.args(["-N", "-oBatchMode=yes", "-oLogLevel=INFO", "-oControlPath=none"]);
            ssh.args(["-oPreferredAuthentications=none", "-oConnectTimeout=1", "--"]);
            ssh.arg(format!("ssh://{}", hop.trim_start_matches("ssh://")));
            let Ok(mut channel) = Channel::to_process("ssh", ssh) else { return false };
            channel.socket.set_read_timeout(Some(GREETING)).ok();
            channel.reader.next::<()>();
            channel.reader.other_output.find("timed out").is_some()
        };
        verdict.get_or_init(greet).then(|| format!("the jump host {hop} does not answer"))
    }
}

/// The options in force for a host, as `ssh -G` prints them.
#[derive(Default)]
struct Settings(String);

impl Settings {
    fn of(host: &Host, option: Option<&str>) -> Option<Self> {
        let mut ssh = Command::new("ssh");
        ssh.arg("-G").args(option).args(destination(host));
        let printed = ssh.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        printed.status.success().then(|| Self(String::from_utf8_lossy(&printed.stdout).into()))
    }

    fn get(&self, keyword: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(keyword)?.strip_prefix(' '))
    }
}

fn destination(host: &Host) -> Vec<String> {
    let user = host.user.iter().flat_map(|user| ["-l".to_owned(), user.clone()]);
    let port = host.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]);
    user.chain(port).chain(["--".to_owned(), host.name.clone()]).collect()
}

impl Transport for System {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        enter(Stage::SystemSsh);
        let settings = Settings::of(host, None).unwrap_or_default();
        let jumps = settings.get("proxyjump").is_some();
        let mut ssh = Command::new("ssh");
        // No terminal, no forwarding, and no master connection that would outlive the run.
        ssh.args(["-T", "-a", "-x", "-oClearAllForwardings=yes", "-oControlMaster=no"]);
        // Just before our own deadline, so that ssh gets to say what it was waiting for.
        let margin = if jumps { 2 } else { 1 };
        let seconds = self.login.deadline.as_secs().saturating_sub(margin).max(1);
        ssh.args(["-oLogLevel=INFO", &format!("-oConnectTimeout={seconds}")]);
        ssh.args(self.host_key_option(host, &settings));
        match &self.login.password {
            Some(password) => {
                password::offer_to(
                    ssh.args(["-oBatchMode=no", "-oNumberOfPasswordPrompts=1"]),
                    password,
                );
            }
            // A jump host's ssh is not in batch mode, and must not open a password window.
            None => drop(ssh.arg("-oBatchMode=yes").env("SSH_ASKPASS_REQUIRE", "never")),
        }
        ssh.args(destination(host)).arg(SHELL);
        match jumps || settings.get("proxycommand").is_some() {
            true => Channel::to_group("ssh", ssh),
            false => Channel::to_process("ssh", ssh),
        }
    }

    fn explain(&self, host: &Host, channel: &Channel) -> Option<HostFailure> {
        if let Some(failure) = channel.killed_client() {
            return Some(failure);
        }
        let said = &channel.reader.other_output;
        let known = MESSAGES.iter().find_map(|(text, reason)| Some((said.find(text)?, reason)));
        let Some((line, reason)) = known else {
            let from_ssh =
                ["ssh", "Connection ", "Bad "].iter().any(|text| said.find(text).is_some());
            return from_ssh
                .then(|| HostFailure { reason: Reason::SshFailed, evidence: said.last(3) });
        };
        // A jump host passes on the target's faults as "open failed". Anything else is its own.
        let own_to_proxy = said.find(THROUGH_PROXY).is_some()
            && said.find("open failed").is_none()
            && !matches!(reason, Reason::Dropped | Reason::Silent);
        let reason = match reason {
            _ if own_to_proxy => Reason::ProxyFailed,
            Reason::Silent => match self.silent_jump_host(host) {
                Some(evidence) => return Some(Reason::ProxyFailed.because(evidence)),
                None => Reason::Silent,
            },
            Reason::LoginRefused if self.has_tried_password(host, line) => Reason::PasswordRefused,
            reason => reason.clone(),
        };
        Some(reason.because(line))
    }

    fn vet(&self, channel: &Channel) -> Result<(), HostFailure> {
        let said = &channel.reader.other_output;
        let Some(warning) = CHANGED_KEY.iter().find_map(|text| said.find(text)) else {
            return Ok(());
        };
        let reason = said.find(THROUGH_PROXY).map_or(Reason::ChangedKey, |_| Reason::ProxyFailed);
        let evidence = [Some(warning.trim_matches(['@', ' '])), said.find("Offending")];
        Err(HostFailure {
            reason,
            evidence: evidence.into_iter().flatten().map(Into::into).collect(),
        })
    }
}
