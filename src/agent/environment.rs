//! Builds the ranks' environment, and records where each value came from.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

use super::ascend;
use super::output::Output;
use crate::files::in_home;
use crate::process::Tethered;
use crate::protocol::{Assignment, Preparation, ScriptFailure, Setting, Source, Value};
use crate::text::excerpt;

pub type Environment = BTreeMap<OsString, OsString>;

/// Variables that bear on the libraries. They are reported whoever set them.
const RELEVANT: [&str; 8] =
    ["NCCL_", "HCCL_", "CUDA_", "ASCEND_", "GLOO_", "UCX_", "LD_LIBRARY_PATH", "LD_PRELOAD"];
const SECRET: [&str; 9] =
    ["TOKEN", "SECRET", "PASS", "PWD", "KEY", "CREDENTIAL", "AUTH", "COOKIE", "PRIVATE"];
/// The shell sets these by itself.
const SHELL_OWN: [&str; 4] = ["_", "SHLVL", "PWD", "OLDPWD"];
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const LONGEST_VALUE: usize = 4096;

/// Prints the script's status, the variables, and an empty field to end them. The script sees no
/// arguments: conda's `activate` would take one for the name of an environment. CANN's own script
/// follows, unless something has set CANN up already.
///
/// Standard input closes when the agent ends, even by SIGKILL. A watcher then kills what the
/// script has started. It is nobody's child, so a `wait` in the script does not wait for it.
const SOURCE_AND_PRINT: &str = r#"exec 3<&0 </dev/null
( { read -r _; kill -s KILL 0; } <&3 >/dev/null 2>&1 & ); exec 3<&-
commdiag_script=$1 commdiag_cann=$2; shift 2
[ -z "$commdiag_script" ] || . "$commdiag_script" >&2
printf '%s\0' "$?"
[ -z "$commdiag_cann" ] || [ -n "${ASCEND_HOME_PATH-}" ] || . "$commdiag_cann" >&2
unset commdiag_script commdiag_cann; /usr/bin/env -0 && printf '\0'"#;

pub struct Prepared {
    pub environment: Environment,
    pub settings: Vec<Setting>,
    pub complaint: Option<ScriptFailure>,
}

/// Starts the script, if there is one. The closure waits for it, and may run on another thread.
pub fn prepare(
    Preparation { backend, script, assignments }: Preparation,
) -> (Option<Tethered>, impl FnOnce() -> Result<Prepared, ScriptFailure> + Send) {
    let (cann, driver) = if ascend::is_wanted(backend) {
        (ascend::script(), ascend::driver_folders())
    } else {
        Default::default()
    };
    let mut shell = None;
    let running = script.clone().or(cann.clone()).map(|name| {
        let started = start_script(script.as_deref(), cann).map(|(child, variables, output)| {
            shell = Some(child);
            (variables, output)
        });
        (name, started)
    });
    let finish = move || {
        let host: Environment = std::env::vars_os().collect();
        let Some((script, started)) = running else {
            return Ok(layer(&host, host.clone(), assignments, driver, None));
        };
        let failure = |problem: String, output: Vec<String>| {
            let output = output.iter().map(|line| without_secrets(line)).collect();
            ScriptFailure { script, problem, output }
        };
        let (variables, output) = match started {
            Ok(started) => started,
            Err(error) => return Err(failure(format!("cannot be read: {error}"), Vec::new())),
        };
        let Some((status, sourced)) = read_variables(variables) else {
            return Err(failure("ended its shell".to_owned(), output.last_words()));
        };
        let complaint = (status != "0")
            .then(|| failure(format!("returned status {status}"), output.last_words()));
        Ok(layer(&host, sourced, assignments, driver, complaint))
    };
    (shell, finish)
}

fn readable(script: &str) -> io::Result<PathBuf> {
    let path = in_home(script);
    if path.metadata()?.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    nix::unistd::access(&path, nix::unistd::AccessFlags::R_OK)?;
    Ok(path)
}

fn start_script(
    script: Option<&str>,
    cann: Option<String>,
) -> io::Result<(Tethered, ChildStdout, Output)> {
    let path = script.map(readable).transpose()?.unwrap_or_default();
    let (output, pipe) = Output::capture()?;
    // Ascend's set_env.sh needs bash. Without --norc, bash may read .bashrc a second time.
    let bash = Path::new("/bin/bash").exists();
    let mut command = Command::new(if bash { "/bin/bash" } else { "/bin/sh" });
    command.args(bash.then_some("--norc")).args(["-c", SOURCE_AND_PRINT, "sh"]);
    command.arg(path).arg(cann.unwrap_or_default());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(pipe);
    let mut child = Tethered::spawn(command)?;
    let variables = child.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, variables, output))
}

fn read_variables(printed: ChildStdout) -> Option<(String, Environment)> {
    let mut fields = BufReader::new(printed).split(0).map_while(Result::ok);
    let status = String::from_utf8_lossy(&fields.next()?).into_owned();
    let mut environment = Environment::new();
    loop {
        let field = fields.next()?;
        let Some(equals) = field.iter().position(|&byte| byte == b'=') else {
            return Some((status, environment));
        };
        let text = |bytes| OsStr::from_bytes(bytes).to_owned();
        environment.insert(text(&field[..equals]), text(&field[equals + 1..]));
    }
}

fn layer(
    host: &Environment,
    mut environment: Environment,
    assignments: Vec<Assignment>,
    driver_folders: Vec<PathBuf>,
    complaint: Option<ScriptFailure>,
) -> Prepared {
    let mut histories: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    let mut record = |name: &OsStr, value: &OsStr, source| {
        let name = name.to_string_lossy();
        let value = shown(&name, &value.to_string_lossy(), source);
        histories.entry(name.into_owned()).or_default().push(Value { value, source });
    };
    for (name, value) in &environment {
        let own = host.get(name);
        if let Some(own) = own {
            record(name, own, Source::Host);
        }
        if own != Some(value) && !SHELL_OWN.iter().any(|shell_own| name == shell_own) {
            record(name, value, Source::Script);
        }
    }
    for Assignment { name, value, source } in assignments {
        record(name.as_ref(), value.as_ref(), source);
        environment.insert(name.into(), value.as_ref().to_owned());
    }
    let listed = environment.get(OsStr::new(LIBRARY_PATH)).filter(|list| !list.is_empty());
    let listed: Vec<PathBuf> = listed.iter().flat_map(std::env::split_paths).collect();
    if driver_folders.iter().any(|folder| !listed.contains(folder))
        && let Ok(list) = std::env::join_paths(listed.iter().chain(&driver_folders))
    {
        record(LIBRARY_PATH.as_ref(), &list, Source::Commdiag);
        environment.insert(LIBRARY_PATH.into(), list);
    }
    let settings = histories.into_iter().filter_map(|(name, mut history)| {
        let value =
            history.pop().filter(|value| value.source != Source::Host || relevant(&name))?;
        history.reverse();
        Some(Setting { name, value, overrode: history })
    });
    Prepared { environment, settings: settings.collect(), complaint }
}

fn relevant(name: &str) -> bool {
    RELEVANT.iter().any(|prefix| name.starts_with(prefix))
}

/// A value is shown if the user typed it for this run or it bears on the libraries, and neither
/// its name nor its form suggests a secret.
pub fn shown(name: &str, value: &str, source: Source) -> Option<String> {
    let wanted = relevant(name) || matches!(source, Source::Config | Source::Flag);
    (wanted && !is_secret(name, value)).then(|| excerpt(value, LONGEST_VALUE))
}

fn is_secret(name: &str, value: &str) -> bool {
    // An InfiniBand partition key is no secret.
    let name = name.to_ascii_uppercase().replace("IB_PKEY", "");
    SECRET.iter().any(|word| name.contains(word)) || (value.contains("://") && value.contains('@'))
}

/// A script with `set -x` prints its assignments and commands. The line ends at the first secret.
fn without_secrets(line: &str) -> String {
    let mut kept = String::new();
    for word in line.split_inclusive(' ') {
        let name = match word.find('=') {
            Some(at) if !word[..at].contains("://") => &word[..=at],
            _ if word.starts_with('-') => word,
            _ => "",
        };
        if is_secret(name, word) {
            return format!("{kept}{name}(hidden)");
        }
        kept += word;
    }
    kept
}
