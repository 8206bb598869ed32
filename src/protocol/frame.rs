//! JSON text sequences (RFC 7464): a record separator, one line of JSON, a newline.
//!
//! Anything else on the stream, such as a login banner or ssh's own errors, is kept aside as
//! evidence. A shell script can write these records too.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::text::Tail;

const SEPARATOR: u8 = 0x1e;
const MAX_MESSAGE_BYTES: u64 = 4 << 20;

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut record = vec![SEPARATOR];
    serde_json::to_writer(&mut record, message)?;
    record.push(b'\n');
    Ok(record)
}

pub fn send(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    output.write_all(&encode(message)?)?;
    output.flush()
}

pub struct Reader<R> {
    input: BufReader<R>,
    pub other_output: Tail,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), other_output: Tail::default() }
    }

    /// The next message, or `None` once the stream has ended or broken.
    ///
    /// A record that is too long or does not parse counts as other output. Whoever waits for it
    /// runs into a deadline, with the record as evidence.
    pub fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut input = (&mut self.input).take(MAX_MESSAGE_BYTES);
            input.read_until(b'\n', &mut line).ok().filter(|&length| length > 0)?;
            if let Some(start) = line.iter().rposition(|&byte| byte == SEPARATOR)
                && let Ok(message) = serde_json::from_slice(&line[start + 1..])
            {
                self.other_output.push(&line[..start]);
                return Some(message);
            }
            self.other_output.push(&line);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::protocol::{Exit, Fault, FromAgent, FromRank, ProcessId};

    #[test]
    fn messages_are_found_among_noise_and_oversized_lines() {
        let mut stream = b"Welcome\n\x1enot json\n\xff\xfe no newline".to_vec();
        stream.extend(encode(&"first\n\x1e").unwrap());
        stream.extend(encode(&"x".repeat(MAX_MESSAGE_BYTES as usize)).unwrap());
        stream.extend(encode(&"second").unwrap());

        let mut reader = Reader::new(&stream[..]);
        let messages: Vec<String> = std::iter::from_fn(|| reader.next()).collect();
        assert_eq!(messages, ["first\n\x1e", "second"]);
        assert_eq!(reader.other_output.find("Welcome"), Some("Welcome"));
    }

    #[test]
    fn fuzz_never_costs_the_next_message() {
        let [process, other] = [ProcessId(1), ProcessId(2)];
        let messages = [
            FromAgent::Hello { version: 1 },
            FromAgent::Upload { machine: "x86_64".into() },
            FromAgent::Rank(process, FromRank::Present { still: Duration::from_millis(1500) }),
            FromAgent::Rank(other, FromRank::Failed(Fault::own("no device"))),
            FromAgent::Ended { process, exit: Exit::Signal(9), output: vec!["killed".into()] },
        ];
        let seed: Vec<u8> = messages.iter().flat_map(|it| encode(it).unwrap()).collect();
        for mut stream in crate::fuzz::byte_mutants(&[seed], "\x1e null [] {} \\u \\ud800") {
            stream.extend(encode(&FromAgent::Leaving).unwrap());
            let mut reader = Reader::new(&stream[..]);
            let last = std::iter::from_fn(|| reader.next()).last();
            assert!(matches!(last, Some(FromAgent::Leaving)), "{}", stream.escape_ascii());
            assert!(reader.other_output.last(usize::MAX).concat().len() < 64 << 10);
        }
    }
}
