//! The built-in client, on libssh2: connect, check the host's key, log in, start a shell.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use ssh2::{ExtendedData, HashType, KeyboardInteractivePrompt, Prompt, Session};

use super::config::{Resolved, SshConfig};
use super::known_hosts::{KnownHosts, Marker, Record, key_type};
use super::{Login, algorithms, password, pump};
use crate::cluster::{HostFailure, Reason};
use crate::hostlist::Host;
use crate::launch::bootstrap::SHELL;
use crate::launch::channel::Channel;
use crate::launch::{Stage, Transport, own_fault};

pub struct Builtin {
    login: Login,
    config: SshConfig,
    known_hosts: KnownHosts,
}

impl Transport for Builtin {
    fn shell(&self, host: &Host, enter: &dyn Fn(Stage)) -> Result<Channel, HostFailure> {
        let options = self.config.resolve(host).map_err(|option| {
            Reason::NeedsSystemSsh.because(format!("the ssh configuration uses {option}"))
        })?;
        let files = options.user_known_hosts.iter().chain(&options.global_known_hosts);
        let records = self.known_hosts.records(&options.key_name(), files);
        if let Some(authority) = records.iter().find(|record| record.marker == Marker::Authority) {
            let why = format!("{} trusts a certificate authority", authority.place);
            return Err(Reason::NeedsSystemSsh.because(why));
        }

        let socket = self.dial(&options, enter)?;
        enter(Stage::Greeting);
        let mut session = Session::new().map_err(own_fault)?;
        session.set_tcp_stream(socket.as_raw_fd());
        let is_recorded = |kind: &str| records.iter().any(|record| key_type(&record.key) == kind);
        algorithms::offer(&session, &options, is_recorded).map_err(unsupported)?;
        session.handshake().map_err(|error| match session.banner_bytes() {
            Some(_) => unsupported(error),
            None => Reason::Dropped.because(error.message()),
        })?;
        self.check_key(&session, &options, &records)?;

        enter(Stage::Login);
        self.log_in(&session, &options)?;
        enter(Stage::Shell);
        let start_shell = || {
            let mut shell = session.channel_session()?;
            shell.handle_extended_data(ExtendedData::Merge)?;
            shell.exec(SHELL).map(|()| shell)
        };
        let shell = start_shell()
            .map_err(|error: ssh2::Error| Reason::ShellFailed.because(error.message()))?;
        let (channel, local) = Channel::pair("ssh2")?;
        thread::Builder::new()
            .spawn(move || pump::run(session, shell, socket, local))
            .map_err(own_fault)?;
        Ok(channel)
    }
}

fn unsupported(error: ssh2::Error) -> HostFailure {
    Reason::NeedsSystemSsh.because(error.message())
}

impl Builtin {
    pub fn new(login: Login) -> Self {
        Self { login, config: SshConfig::load(), known_hosts: KnownHosts::default() }
    }

    fn dial(&self, options: &Resolved, enter: &dyn Fn(Stage)) -> Result<TcpStream, HostFailure> {
        let Resolved { hostname, port, .. } = options;
        let unwanted = |address: &SocketAddr| {
            options.is_any_of("addressfamily", &[if address.is_ipv4() { "inet6" } else { "inet" }])
        };
        let found = (hostname.as_str(), *port).to_socket_addrs();
        let found =
            found.map_err(|error| Reason::UnknownName.because(format!("{hostname}: {error}")))?;
        let addresses: Vec<SocketAddr> = found.filter(|address| !unwanted(address)).collect();

        enter(Stage::Dialing);
        let mut failure =
            Reason::UnknownName.because(format!("{hostname} has no address of that family"));
        for address in &addresses {
            match TcpStream::connect_timeout(address, self.login.deadline / addresses.len() as u32)
            {
                Ok(socket) => return socket.set_nodelay(true).map(|()| socket).map_err(own_fault),
                Err(error) => {
                    let reason = match error.kind() {
                        ErrorKind::ConnectionRefused => Reason::Refused,
                        _ if error.raw_os_error() == Some(nix::libc::EMFILE) => Reason::Controller,
                        _ => Reason::NoAnswer,
                    };
                    failure = reason.because(format!("{address}: {error}"));
                }
            }
        }
        Err(failure)
    }

    fn check_key(
        &self,
        session: &Session,
        options: &Resolved,
        records: &[Record],
    ) -> Result<(), HostFailure> {
        let (key, _) = session.host_key().ok_or(Reason::NeedsSystemSsh)?;
        let hash = BASE64_STANDARD_NO_PAD
            .encode(session.host_key_hash(HashType::Sha256).unwrap_or_default());
        let shown = format!("it shows the {} key SHA256:{hash}", key_type(key));
        let refuse = |what: &str, record: &Record| {
            let evidence = vec![shown.clone(), format!("{} {what}", record.place)];
            Err(HostFailure { reason: Reason::ChangedKey, evidence })
        };
        let marked = |marker| records.iter().filter(move |record| record.marker == marker);
        if let Some(revoked) = marked(Marker::Revoked).find(|record| record.key == key) {
            return refuse("revokes that key", revoked);
        }
        if marked(Marker::Key).any(|record| record.key == key) {
            return Ok(());
        }
        if let Some(other) = marked(Marker::Key).next() {
            // The host may still have the recorded key, of a type that was not on offer.
            return match marked(Marker::Key).find(|record| key_type(&record.key) == key_type(key)) {
                Some(same_type) => refuse("has another key", same_type),
                None => refuse("has a key of another type", other),
            };
        }
        let lax = options.is_any_of("stricthostkeychecking", &["accept-new", "no", "off", "false"]);
        if !lax && !self.login.accept_new_host_keys {
            return Err(Reason::UnknownKey.because(shown));
        }
        if let Some(file) = options.user_known_hosts.first() {
            // As with ssh, a file that cannot be written does not stop the login.
            let hash = options.is_any_of("hashknownhosts", &["yes", "true"]);
            self.known_hosts.add(file, &options.key_name(), key, hash).ok();
        }
        Ok(())
    }

    fn log_in(&self, session: &Session, options: &Resolved) -> Result<(), HostFailure> {
        let user = &options.user;
        let by_agent = || {
            let mut agent = session.agent().ok()?;
            agent.connect().and_then(|()| agent.list_identities()).ok()?;
            agent.identities().ok()?.iter().find_map(|key| agent.userauth(user, key).ok())
        };
        let mut files = options.identities.iter().filter(|file| file.exists());
        let files_only = options.is_any_of("identitiesonly", &["yes", "true"]);
        if options.allows("publickey") {
            if (!files_only && by_agent().is_some())
                || files
                    .any(|file| session.userauth_pubkey_file(user, None, file, Some("")).is_ok())
            {
                return Ok(());
            }
            // A refused password ends the attempts, so every key must have had its turn first.
            let certified =
                |key: &PathBuf| Path::new(&format!("{}-cert.pub", key.display())).exists();
            let keys_remain = options.identities.iter().any(certified)
                || (files_only && std::env::var_os("SSH_AUTH_SOCK").is_some());
            if keys_remain && self.login.password.is_some() {
                let why = "a certificate or a key in ssh-agent is to be tried before the password";
                return Err(Reason::NeedsSystemSsh.because(why));
            }
        }

        let methods = session.auth_methods(user).unwrap_or_default().to_owned();
        let usable = |method| methods.contains(method) && options.allows(method);
        let reason = match &self.login.password {
            Some(password) if usable("password") => {
                session.userauth_password(user, password).ok();
                Reason::PasswordRefused
            }
            Some(password) if usable("keyboard-interactive") => {
                session.userauth_keyboard_interactive(user, &mut Typist(Some(password))).ok();
                Reason::PasswordRefused
            }
            _ => Reason::LoginRefused,
        };
        match session.authenticated() {
            true => Ok(()),
            false => Err(reason.because(format!("{user}: permission denied ({methods})"))),
        }
    }
}

/// Answers one password prompt, and leaves any other, such as for a one-time code, empty.
struct Typist<'a>(Option<&'a String>);

impl KeyboardInteractivePrompt for Typist<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt]) -> Vec<String> {
        let answer = |prompt: &Prompt| self.0.take_if(|_| password::asks_for_it(&prompt.text));
        prompts.iter().map(answer).map(|password| password.cloned().unwrap_or_default()).collect()
    }
}
