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

/// Like ssh, skips the lines that it cannot read.
fn read(path: &Path) -> Vec<Record> {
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
    let text = fs::read(path).unwrap_or_default();
    (1..).zip(String::from_utf8_lossy(&text).lines()).filter_map(record).collect()
}
