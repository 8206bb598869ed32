//! Passes a communicator's id through a file: on a shared file system, or in shared memory.
//!
//! The file is one line of JSON. In shared memory a byte for each member follows, as a barrier.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::destination::Destination;
use crate::protocol::{CommId, Fault, FaultKind, Mailbox, Member};
use crate::units::Seconds;

const POLL: Duration = Duration::from_millis(5);

#[derive(Serialize, Deserialize)]
struct Letter {
    nonce: u64,
    id: CommId,
}

/// The name is new, so nothing that is there already is read, replaced or removed.
fn file_of(mailbox: &Mailbox) -> PathBuf {
    let name = format!("commdiag-{:016x}", mailbox.nonce);
    let path = Path::new(&mailbox.path);
    if path.is_dir() { path.join(name) } else { format!("{}.{name}", mailbox.path).into() }
}

pub fn publish(mailbox: &Mailbox, id: CommId) -> Result<String, Fault> {
    let path = file_of(mailbox);
    let write = || {
        let mut content = serde_json::to_vec(&Letter { nonce: mailbox.nonce, id })?;
        content.push(b'\n');
        content.resize(content.len() + mailbox.barrier.map_or(0, |(_, members)| members), 0);
        Destination::new(&path).with_mode(0o600).replacing(false).write(&content)
    };
    write().map_err(|error| {
        Fault::new(FaultKind::NotWritable, format!("{}: {}", mailbox.path, error.kind()))
    })?;
    Ok(path.display().to_string())
}

pub fn fetch(mailbox: &Mailbox) -> Result<CommId, Fault> {
    let path = file_of(mailbox);
    let read = || {
        // Listing the folder makes an NFS client forget that the file was not there.
        path.parent().map(|folder| fs::read_dir(folder).map(|mut entries| entries.next()));
        let content = fs::read(&path).ok()?;
        let line = content.iter().position(|&byte| byte == b'\n')?;
        let letter: Letter = serde_json::from_slice(&content[..line]).ok()?;
        (letter.nonce == mailbox.nonce).then_some((letter.id, line as u64 + 1))
    };
    let unseen = || Fault::new(FaultKind::NotShared, &mailbox.path);
    let (id, flags_at) = poll(mailbox.patience, read).ok_or_else(unseen)?;
    if let Some((member, members)) = mailbox.barrier {
        await_others(&path, flags_at, member, members, mailbox.patience)?;
    }
    Ok(id)
}

fn await_others(
    path: &Path,
    flags_at: u64,
    member: Member,
    members: usize,
    patience: Duration,
) -> Result<(), Fault> {
    let arrive = |file: File| file.write_all_at(&[1], flags_at + member as u64).map(|()| file);
    let file = File::options().read(true).write(true).open(path).and_then(arrive);
    let file =
        file.map_err(|error| Fault::own(format!("cannot use {}: {error}", path.display())))?;
    let mut flags = vec![0; members];
    poll(patience, || {
        file.read_exact_at(&mut flags, flags_at).ok().filter(|()| !flags.contains(&0))
    })
    .ok_or_else(|| {
        let message =
            format!("the peer did not reach the barrier within {}", Seconds::from(patience));
        Fault::new(FaultKind::PeerAbsent, message)
            .with(flags.iter().position(|&flag| flag == 0).unwrap_or(0))
    })
}

fn poll<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < patience => thread::sleep(POLL),
            found => return found,
        }
    }
}
