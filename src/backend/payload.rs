//! Data that both ends can predict, and the check of what arrived.

use itertools::Itertools;

use crate::protocol::{Fault, FaultKind};

/// Fills a buffer before a receive, so that one which never happened cannot pass.
pub const POISON: u8 = 0xa5;

/// The same bytes on every CPU type, and incompressible.
pub fn generate(seed: u64, length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![0; length.next_multiple_of(8)];
    for word in bytes.chunks_exact_mut(8) {
        word.copy_from_slice(&random.u64(..).to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}

/// `offset` is where these bytes lie in the whole of `what`.
pub fn compare(what: &str, offset: u64, expected: &[u8], actual: &[u8]) -> Result<(), Fault> {
    let Some(at) = first_difference(expected, actual) else { return Ok(()) };
    let hex = |bytes: &[u8]| bytes[at..].iter().take(4).map(|byte| format!("{byte:02x}")).join("");
    Err(wrong(what, &format!("byte {}", offset + at as u64), &hex(expected), &hex(actual)))
}

pub fn first_difference(expected: &[u8], actual: &[u8]) -> Option<usize> {
    // Comparing whole slices first is a memcmp, which keeps up with any link.
    if expected == actual { None } else { expected.iter().zip(actual).position(|(a, b)| a != b) }
}

pub fn wrong(what: &str, place: &str, expected: &str, actual: &str) -> Fault {
    let message = format!("{what} is wrong at {place}: expected {expected}, got {actual}");
    Fault::new(FaultKind::Corrupt, message)
}
