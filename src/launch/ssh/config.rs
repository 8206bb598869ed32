//! Reads ssh_config as OpenSSH does, as far as the built-in client can follow it.
//!
//! It never guesses: an option that it does not know sends the host to the system's ssh.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use nix::unistd::{Uid, User};

use super::matches_patterns;
use crate::hostlist::Host;

const MAX_INCLUDE_DEPTH: usize = 16;

const FOLLOWED: &str = "hostname user port identityfile identitiesonly userknownhostsfile \
    globalknownhostsfile stricthostkeychecking hostkeyalias hashknownhosts addressfamily \
    kexalgorithms hostkeyalgorithms ciphers macs challengeresponseauthentication \
    kbdinteractiveauthentication passwordauthentication preferredauthentications \
    pubkeyauthentication";

/// These change neither which machine is reached nor whether it is trusted. Where one of them is
/// what makes a login work, the built-in client's login fails and the system's ssh is tried.
const HARMLESS: &str = "addkeystoagent batchmode checkhostip compression connectionattempts \
    connecttimeout controlmaster controlpersist dynamicforward escapechar exitonforwardfailure \
    fingerprinthash forwardagent forwardx11 forwardx11timeout forwardx11trusted \
    gssapiauthentication gssapidelegatecredentials gssapikeyexchange gssapitrustdns ignoreunknown \
    ipqos localforward loglevel numberofpasswordprompts protocol remoteforward requesttty sendenv \
    serveralivecountmax serveraliveinterval tcpkeepalive updatehostkeys usekeychain useroaming \
    visualhostkey xauthlocation";

/// The `Host` lines that an option stands under: its own, and those around each `Include`.
type Scope = Vec<Arc<Vec<String>>>;

struct Line {
    scope: Scope,
    /// As typed, for messages.
    keyword: String,
    values: Vec<String>,
}

pub struct SshConfig {
    lines: Vec<Line>,
    /// Files that include each other would otherwise be read a number of times that has no end.
    is_too_deep: bool,
    user: String,
    home: PathBuf,
}

/// The options in force for one host.
pub struct Resolved {
    pub hostname: String,
    pub user: String,
    pub port: u16,
    pub identities: Vec<PathBuf>,
    /// New keys are added to the first.
    pub user_known_hosts: Vec<PathBuf>,
    pub global_known_hosts: Vec<PathBuf>,
    options: HashMap<String, Vec<String>>,
}

impl Resolved {
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.options.get(keyword)?.first().map(String::as_str)
    }

    pub fn is_any_of(&self, keyword: &str, values: &[&str]) -> bool {
        self.get(keyword)
            .is_some_and(|set| values.iter().any(|value| set.eq_ignore_ascii_case(value)))
    }

    /// Whether the user lets this way of logging in be tried, by its name in the protocol.
    pub fn allows(&self, method: &str) -> bool {
        let switches: &[&str] = match method {
            "publickey" => &["pubkeyauthentication"],
            "password" => &["passwordauthentication"],
            _ => &["kbdinteractiveauthentication", "challengeresponseauthentication"],
        };
        let preferred = self.get("preferredauthentications");
        preferred.is_none_or(|list| list.split(',').contains(&method))
            && !switches.iter().any(|switch| self.is_any_of(switch, &["no", "false"]))
    }

    /// The name that the host's key is recorded under.
    pub fn key_name(&self) -> String {
        match (self.get("hostkeyalias"), self.port) {
            (Some(alias), _) => alias.to_ascii_lowercase(),
            (None, 22) => self.hostname.clone(),
            (None, port) => format!("[{}]:{port}", self.hostname),
        }
    }
}

impl SshConfig {
    pub fn load() -> Self {
        // Like ssh, this takes the home folder from the user database, not from $HOME.
        let (user, home) = match User::from_uid(Uid::current()) {
            Ok(Some(user)) => (user.name, user.dir),
            _ => (
                std::env::var("USER").unwrap_or_default(),
                std::env::home_dir().unwrap_or_default(),
            ),
        };
        let mut config = Self { lines: Vec::new(), is_too_deep: false, user, home };
        let (own, system) = (config.home.join(".ssh"), Path::new("/etc/ssh"));
        config.read(&own.join("config"), &own, &Scope::new(), 0);
        config.read(&system.join("ssh_config"), system, &Scope::new(), 0);
        config
    }

    fn read(&mut self, path: &Path, folder: &Path, outer: &Scope, depth: usize) {
        let text = std::fs::read(path).unwrap_or_default();
        self.parse(&String::from_utf8_lossy(&text), folder, outer, depth);
    }

    fn parse(&mut self, text: &str, folder: &Path, outer: &Scope, depth: usize) {
        let mut scope = outer.clone();
        self.is_too_deep |= depth >= MAX_INCLUDE_DEPTH;
        for line in text.lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (keyword, rest) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
            let rest = rest.trim_start();
            let rest = rest
                .strip_prefix('=')
                .filter(|_| !line[keyword.len()..].starts_with('='))
                .unwrap_or(rest);
            // ssh keeps most backslashes, as in DOMAIN\user, where a shell would drop them.
            let values = shlex::split(rest).filter(|_| !rest.contains('\\')).unwrap_or_default();
            match keyword.to_ascii_lowercase().as_str() {
                "host" if !values.is_empty() => {
                    scope = outer.iter().cloned().chain([Arc::new(values)]).collect();
                }
                "include"
                    if !self.is_too_deep && !values.is_empty() && !rest.contains(['%', '$']) =>
                {
                    for pattern in values {
                        let pattern = folder.join(self.at_home(&pattern));
                        for file in
                            glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten()
                        {
                            self.read(&file, folder, &scope, depth + 1);
                        }
                    }
                }
                lowercase => {
                    // A block that we cannot evaluate could apply to any host.
                    if matches!(lowercase, "match" | "host") {
                        scope = outer.clone();
                    }
                    self.lines.push(Line {
                        scope: scope.clone(),
                        keyword: keyword.to_owned(),
                        values,
                    });
                }
            }
        }
    }

    fn at_home(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.home.join(rest))
    }

    /// The host's options, or the one that needs the system's ssh.
    pub fn resolve(&self, host: &Host) -> Result<Resolved, String> {
        let applies = |patterns: &Arc<Vec<String>>| {
            matches_patterns(&host.name, patterns.iter().map(String::as_str))
        };
        let mut options: HashMap<String, Vec<String>> = HashMap::new();
        for line in self.lines.iter().filter(|line| line.scope.iter().all(applies)) {
            let keyword = line.keyword.to_ascii_lowercase();
            let among = |list: &str| list.split(' ').any(|known| known == keyword);
            if among(HARMLESS) {
                continue;
            }
            if !among(FOLLOWED) || line.values.is_empty() {
                return Err(line.keyword.clone());
            }
            // The first value wins, except that identities add up.
            let adds_up = keyword == "identityfile";
            let values = options.entry(keyword).or_default();
            if values.is_empty() || adds_up {
                values.extend(line.values.iter().cloned());
            }
        }

        let first = |keyword: &str| options.get(keyword).and_then(|values| values.first());
        let hostname = match first("hostname") {
            Some(template) => expand(template, &[("%h", &host.name)])?,
            None => host.name.clone(),
        };
        let hostname = hostname.to_ascii_lowercase();
        let user = first("user").map(|user| expand(user, &[])).transpose()?;
        let user = host.user.clone().or(user).unwrap_or_else(|| self.user.clone());
        let port = first("port").map(|port| port.parse().map_err(|_| format!("Port {port}")));
        let port = host.port.or(port.transpose()?).unwrap_or(22);

        let home = self.home.to_string_lossy();
        let tokens = [("%d", &*home), ("%u", &self.user), ("%h", &hostname), ("%r", &user)];
        let paths = |keyword: &str, defaults: &str| -> Result<Vec<PathBuf>, String> {
            let defaults = defaults.split(' ').map(str::to_owned).collect();
            let named =
                options.get(keyword).unwrap_or(&defaults).iter().filter(|path| *path != "none");
            named.map(|path| Ok(self.at_home(&expand(path, &tokens)?))).collect()
        };
        let identities = paths("identityfile", "~/.ssh/id_ed25519 ~/.ssh/id_ecdsa ~/.ssh/id_rsa")?;
        let user_known_hosts =
            paths("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2")?;
        let global_known_hosts =
            paths("globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2")?;
        Ok(Resolved {
            hostname,
            user,
            port,
            identities,
            user_known_hosts,
            global_known_hosts,
            options,
        })
    }
}

/// Fills in `tokens`. Any other token, variable or `~user` is left to the system's ssh.
fn expand(template: &str, tokens: &[(&str, &str)]) -> Result<String, String> {
    let text =
        tokens.iter().fold(template.to_owned(), |text, (token, value)| text.replace(token, value));
    let other_user = text.starts_with('~') && !text.starts_with("~/");
    match template.contains("%%") || text.contains(['%', '$']) || other_user {
        true => Err(template.to_owned()),
        false => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::mutants;

    const CONFIG: &str = "\
# the cluster
Host login
    ProxyJump gate
Host node* !node09
    HostName %h.example.org
    User = ops
    Port=2222 # not the usual one
    IdentityFile \"~/.ssh/my key\"
    UserKnownHostsFile %d/hosts_%r none
";

    fn resolve(text: &str, folder: &Path) -> Result<Resolved, String> {
        let (user, home) = ("me".into(), "/home/me".into());
        let mut config = SshConfig { lines: Vec::new(), is_too_deep: false, user, home };
        config.parse(text, folder, &Scope::new(), 0);
        config.resolve(&Host::named("node01").unwrap())
    }

    fn login(text: &str) -> Result<String, String> {
        let Resolved { user, hostname, port, identities, .. } = resolve(text, Path::new(""))?;
        Ok(format!("{user}@{hostname}:{port} {}", identities[0].display()))
    }

    #[test]
    fn it_is_read_however_it_was_saved() {
        for text in [
            CONFIG.to_owned(),
            CONFIG.replace('\n', " \r\n\r\n"),
            CONFIG.replace("    ", "\t").replace("Host ", "HOST\t").replace("Port", "PORT"),
            CONFIG.trim_end().to_owned(),
        ] {
            assert_eq!(login(&text).unwrap(), "ops@node01.example.org:2222 /home/me/.ssh/my key");
        }
        // OpenSSH refuses these, and is left to say so.
        login(&format!("\u{feff}{CONFIG}")).unwrap_err();
        login("Include \"other").unwrap_err();
    }

    #[test]
    fn files_that_include_each_other_are_left_to_ssh() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a", "b", "c", "d"] {
            std::fs::write(folder.path().join(name), "Include *").unwrap();
        }
        assert_eq!(resolve("Include a", folder.path()).err().unwrap(), "Include");
    }

    #[test]
    fn fuzz_leaves_no_token_unfilled() {
        let mut followed = 0;
        for text in mutants(&[CONFIG], "Host Match Port User %h %% ${A} ~ ~root ! * ? none") {
            let Ok(resolved) = resolve(&text, Path::new("")) else { continue };
            assert!(!(resolved.key_name() + &resolved.user).contains(['%', '$']), "{text}");
            followed += 1;
        }
        assert!(followed > 100, "only {followed} were followed");
    }
}
