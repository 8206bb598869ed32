//! Seeded mutations of realistic input, for the tests of the parsers. `FUZZ_ROUNDS` asks for a
//! longer run.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;

const ROUNDS: usize = 3000;
const SIGNS: &str = r#"{ } [ ] ( ) , : " ' \ / # = - . % @ | é 表 ，"#;
const SPACES: [&str; 8] = ["", " ", "\n", "\r", "\t", "\u{a0}", "\u{feff}", "\x1b"];
/// At and past the ends of each type.
const NUMBERS: &str = "0 -1 007 1.5 1e999 NaN 255 65535 65536 2147483648 4294967295 4294967296 \
    9999999999999999999 18446744073709551615 18446744073709551616";

/// The seeds, each with a few bytes, numbers or values changed. `words` mean something to the parser.
pub fn byte_mutants(seeds: &[impl AsRef<[u8]>], words: &str) -> impl Iterator<Item = Vec<u8>> {
    let pieces = words.split_whitespace().chain(SIGNS.split(' ')).chain(SPACES).collect_vec();
    let numbers = NUMBERS.split(' ').collect_vec();
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let mut random = Rng::with_seed(5);
    (0..rounds).map(move |_| {
        let mut bytes = random.choice(seeds).unwrap().as_ref().to_vec();
        for _ in 0..random.usize(1..4) {
            let [piece, number] =
                [&pieces, &numbers].map(|it| random.choice(it).unwrap().as_bytes());
            let (range, new) = change(&bytes, piece, number, &mut random);
            bytes.splice(range, new);
        }
        bytes
    })
}

pub fn mutants(seeds: &[impl AsRef<[u8]>], words: &str) -> impl Iterator<Item = String> {
    byte_mutants(seeds, words).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn change(bytes: &[u8], piece: &[u8], number: &[u8], random: &mut Rng) -> (Range<usize>, Vec<u8>) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(..12));
    let next = |from, is_it: fn(&u8) -> bool| {
        (from..bytes.len()).find(|&at| is_it(&bytes[at])).unwrap_or(bytes.len())
    };
    match random.u8(..12) {
        0 => (start..end, vec![random.u8(..)]),
        1 => (start..bytes.len(), piece.to_vec()),
        2 => (start..start, bytes[start..end].to_vec()),
        3 => (start..start, piece.repeat(random.usize(..300))),
        4..=6 => (start..end, piece.to_vec()),
        7..=9 => {
            let digit = next(start, u8::is_ascii_digit);
            (digit..next(digit, |byte| !byte.is_ascii_digit()), number.to_vec())
        }
        _ => {
            let value = bytes.len().min(next(start, |byte| b":=".contains(byte)) + 1);
            (value..next(value, |byte| b",}\n".contains(byte)), piece.to_vec())
        }
    }
}
