//! OpenSSH's known_hosts files. libssh2's own reader knows neither wildcards nor markers.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};

use super::matches_patterns;

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Key,
    Revoked,
    Authority,
}

#[derive(Clone)]
enum Names {
    Patterns(String),
    Hashed { salt: Vec<u8>, hash: Vec<u8> },
}

#[derive(Clone)]
pub struct Record {
    names: Names,
    pub marker: Marker,
    pub key: Vec<u8>,
    /// File and line.
    pub place: String,
}

/// Reads each file once for all hosts.
#[derive(Default)]
pub struct KnownHosts(Mutex<HashMap<PathBuf, Arc<Vec<Record>>>>);

impl KnownHosts {
    pub fn records<'a>(&self, name: &str, files: impl Iterator<Item = &'a PathBuf>) -> Vec<Record> {
        let is_for_host = |record: &&Record| match &record.names {
            Names::Patterns(patterns) => matches_patterns(name, patterns.split(',')),
            Names::Hashed { salt, hash } => hashed(name, salt) == *hash,
        };
        let mut found = Vec::new();
        for path in files {
            let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let records =
                Arc::clone(cache.entry(path.clone()).or_insert_with(|| read(path).into()));
            drop(cache);
            found.extend(records.iter().filter(is_for_host).cloned());
        }
        found
    }

    pub fn add(&self, path: &Path, name: &str, key: &[u8], hash: bool) -> io::Result<()> {
        let mut salt = [0; 20];
        getrandom::fill(&mut salt).map_err(io::Error::other)?;
        let name = match hash {
            true => format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(hashed(name, &salt))),
            false => name.to_owned(),
        };
        let _one_writer = self.0.lock();
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let unfinished =
            fs::read(path).is_ok_and(|old| old.last().is_some_and(|&end| end != b'\n'));
        let gap = if unfinished { "\n" } else { "" };
        let line = format!("{gap}{name} {} {}\n", key_type(key), BASE64.encode(key));
        OpenOptions::new().append(true).create(true).open(path)?.write_all(line.as_bytes())
    }
}

/// A key starts with the length and name of its type.
pub fn key_type(key: &[u8]) -> &str {
    let name = key
        .split_first_chunk()
        .and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize));
    name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
}

/// A full disk cuts a line short, and what is left must not pass for another key.
fn is_whole(key: &[u8]) -> bool {
    let (mut rest, mut fields) = (key, 0);
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some(after) = after.get(u32::from_be_bytes(*length) as usize..)
    {
        (rest, fields) = (after, fields + 1);
    }
    fields >= if key_type(key) == "ssh-ed25519" { 2 } else { 3 }
}

fn hashed(name: &str, salt: &[u8]) -> Vec<u8> {
    let mac = Hmac::<sha1::Sha1>::new_from_slice(salt);
    mac.map(|mac| mac.chain_update(name).finalize().into_bytes().to_vec()).unwrap_or_default()
}

fn read(path: &Path) -> Vec<Record> {
    parse(path, &String::from_utf8_lossy(&fs::read(path).unwrap_or_default()))
}

/// Like ssh, skips the lines that it cannot read.
fn parse(path: &Path, text: &str) -> Vec<Record> {
    let record = |(number, line): (usize, &str)| {
        let mut fields = line.split_ascii_whitespace();
        let (marker, names) = match fields.next()? {
            "@revoked" => (Marker::Revoked, fields.next()?),
            "@cert-authority" => (Marker::Authority, fields.next()?),
            other if other.starts_with(['#', '@']) => return None,
            names => (Marker::Key, names),
        };
        let names = match names.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            Some((salt, hash)) => {
                Names::Hashed { salt: BASE64.decode(salt).ok()?, hash: BASE64.decode(hash).ok()? }
            }
            None => Names::Patterns(names.to_ascii_lowercase()),
        };
        let key = BASE64.decode(fields.nth(1)?).ok().filter(|key| is_whole(key))?;
        Some(Record { names, marker, key, place: format!("{}:{number}", path.display()) })
    };
    (1..).zip(text.lines()).filter_map(record).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::mutants;

    const KEY: &[u8] = b"\0\0\0\x0bssh-ed25519\0\0\0\x08the rest";

    /// Three of its lines are for node01.
    fn file() -> String {
        let [key, salt, hash] =
            [KEY, b"salt", &hashed("node01", b"salt")].map(|it| BASE64.encode(it));
        format!(
            "# ours\nnode01,198.18.0.1 ssh-ed25519 {key} a remark\n[node01]:2222 ssh-ed25519 {key}\n\
             @revoked node*,!node02 ssh-ed25519 {key}\n|1|{salt}|{hash} ssh-ed25519 {key}\n"
        )
    }

    fn of_node01(text: &str) -> Vec<Record> {
        let path = PathBuf::from("known_hosts");
        let cache = HashMap::from([(path.clone(), parse(&path, text).into())]);
        KnownHosts(cache.into()).records("node01", [&path].into_iter())
    }

    #[test]
    fn it_is_read_however_it_was_saved() {
        for text in [
            file(),
            file().replace('\n', " \r\n\r\n  "),
            file().replace(' ', "\t").replace("node", "NODE"),
            file().trim_end().to_owned(),
        ] {
            let found: Vec<_> =
                of_node01(&text).iter().map(|it| (it.marker, it.key == KEY)).collect();
            assert!(
                found == [Marker::Key, Marker::Revoked, Marker::Key].map(|it| (it, true)),
                "{text}"
            );
        }
    }

    #[test]
    fn fuzz_gives_a_line_one_record_at_most() {
        for text in mutants(&[file()], "@revoked @cert-authority |1| | * ? ! //// AAAA ==") {
            let records = of_node01(&text);
            assert!(records.len() <= text.lines().count(), "{text}");
            assert!(records.iter().all(|it| key_type(&it.key).len() <= it.key.len()));
        }
    }
}
