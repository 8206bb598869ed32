//! What proves that both ends of a connection belong to the job. An agent obeys its controller in
//! everything, so another user must not be able to pose as rank 0.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use hmac::{Hmac, KeyInit, Mac};
use nix::unistd::getuid;
use sha1::Sha1;

use crate::cluster::job::{Job, Venue};
use crate::cluster::variable;
use crate::protocol::Bytes;

pub const TOKEN: &str = "COMMDIAG_TOKEN";

pub struct Secret {
    pub key: Bytes,
    pub sealed: Option<String>,
}

/// So that neither end's proof can be played back as the other's.
#[derive(Clone, Copy)]
pub enum Side {
    Host,
    Guest,
}

pub fn random() -> io::Result<Bytes> {
    let mut bytes = vec![0; 24];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(Bytes(bytes))
}

fn code(key: &Bytes, side: Side, nonce: &Bytes) -> Hmac<Sha1> {
    let code = Hmac::<Sha1>::new_from_slice(&key.0).expect("HMAC takes a key of any length");
    code.chain_update([side as u8]).chain_update(&nonce.0)
}

pub fn prove(key: &Bytes, side: Side, nonce: &Bytes) -> Bytes {
    Bytes(code(key, side, nonce).finalize().into_bytes().to_vec())
}

pub fn verify(key: &Bytes, side: Side, nonce: &Bytes, proof: &Bytes) -> bool {
    code(key, side, nonce).verify_slice(&proof.0).is_ok()
}

impl Secret {
    pub fn make(job: &Job) -> io::Result<Self> {
        let key = random()?;
        if !matches!(job.venue, Venue::Address(..)) {
            return Ok(Self { key, sealed: None });
        }
        Ok(match seal(&key) {
            Some(sealed) => Self { key, sealed: Some(sealed) },
            None => Self { key: agreed(job), sealed: None },
        })
    }
}

/// The key for meeting at an address, where no invitation has brought one.
pub fn find(job: &Job, sealed: Option<&str>) -> Result<Bytes, String> {
    match sealed.filter(|_| variable(TOKEN).is_none()) {
        Some(sealed) => unseal(sealed)
            .ok_or(format!("MUNGE does not vouch for it; set {TOKEN} to meet without MUNGE")),
        None if seal(&Bytes::default()).is_some() => {
            Err(format!("it shows no MUNGE credential; set {TOKEN} to meet without one"))
        }
        None => Ok(agreed(job)),
    }
}

/// Without a token, this only keeps jobs apart.
fn agreed(job: &Job) -> Bytes {
    Bytes(format!("{} {}", job.number(), variable(TOKEN).unwrap_or_default()).into_bytes())
}

/// Slurm's nodes are often shared between users, and have MUNGE to tell them apart.
fn seal(key: &Bytes) -> Option<String> {
    variable("SLURM_JOB_ID").filter(|_| variable(TOKEN).is_none())?;
    let input = String::from(key.clone());
    filter("munge", &format!("--restrict-uid={}", getuid()), &input)
        .filter(|it| it.starts_with("MUNGE:"))
}

/// A host's second process is told of a replay, and still gets the content. No stranger can.
fn unseal(sealed: &str) -> Option<Bytes> {
    let opened = filter("unmunge", "--keys=UID", sealed)?;
    let (owner, key) = opened.split_once("\n\n")?;
    owner.ends_with(&format!("({})", getuid())).then_some(())?;
    Bytes::try_from(key.trim().to_owned()).ok()
}

/// MUNGE's programs have deadlines of their own.
fn filter(program: &str, option: &str, input: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.arg(option).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    String::from_utf8(child.wait_with_output().ok()?.stdout).ok()
}
