//! Runs a vendor's command-line tool, which hangs when its driver does.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::files::{file_name, folders_in};
use crate::process::{Tethered, stdio};
use crate::units::Seconds;

/// The largest kernel log fits.
const MOST_BYTES: usize = 64 << 20;

pub fn is_installed(name: &str) -> bool {
    folders_in("PATH").iter().any(|folder| folder.join(name).is_file())
}

/// What it printed on stdout, whatever its status: the tools fail if one device does, and still
/// describe the others.
pub fn output(command: Command, limit: Duration) -> Result<String, String> {
    capture(command, limit, false)
}

/// The same with stderr mixed in, for a tool that gives its reason for a refusal there.
pub fn output_and_errors(command: Command, limit: Duration) -> Result<String, String> {
    capture(command, limit, true)
}

fn capture(mut command: Command, limit: Duration, with_errors: bool) -> Result<String, String> {
    let (began, name) = (Instant::now(), file_name(command.get_program().as_ref()));
    let failed = |error| format!("cannot run {name}: {error}");
    let (mut ours, theirs) = UnixStream::pair().map_err(failed)?;
    let errors = if with_errors { stdio(&theirs).map_err(failed)? } else { Stdio::null() };
    command.stdin(Stdio::null()).stdout(stdio(&theirs).map_err(failed)?).stderr(errors);
    drop(theirs);
    let child = Tethered::spawn(command).map_err(failed)?;

    let (mut printed, mut chunk) = (Vec::new(), [0; 4096]);
    while printed.len() < MOST_BYTES {
        let left = limit.saturating_sub(began.elapsed());
        match ours.set_read_timeout(Some(left)).and_then(|()| ours.read(&mut chunk)) {
            Ok(0) => break,
            Ok(length) => printed.extend(&chunk[..length]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(_) => return Err(format!("{name} did not answer within {}", Seconds::from(limit))),
        }
    }
    drop(child);
    Ok(String::from_utf8_lossy(&printed).into_owned())
}
