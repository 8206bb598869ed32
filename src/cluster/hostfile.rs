//! One reader for the host files of Open MPI, MPICH, hccl_test, DeepSpeed and PBS.

use std::collections::HashSet;
use std::path::Path;

use itertools::Itertools;

use crate::hostlist::{self, Host, HostList, check_user, parse_port, parse_ranks};
use crate::input::{InputError, read_text};
use crate::text::excerpt;

pub fn read(path: &Path) -> Result<HostList, InputError> {
    parse(path, &read_text(path)?, Reader::default())
}

/// For a file whose counts do not matter, and may be any number of CPUs.
pub fn read_names(path: &Path) -> Result<Vec<Host>, InputError> {
    let reader = Reader { ignores_counts: true, ..Reader::default() };
    parse(path, &read_text(path)?, reader).map(HostList::into_hosts)
}

pub(super) fn parse(path: &Path, text: &str, mut reader: Reader) -> Result<HostList, InputError> {
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        reader.line(number, line).map_err(|cause| InputError::at_line(path, number, cause))?;
    }
    match reader.comment_opened {
        Some(line) => Err(InputError::at_line(path, line, "this '/*' comment is never closed")),
        None => Ok(reader.list),
    }
}

#[derive(Default)]
pub(super) struct Reader {
    ignores_counts: bool,
    list: HostList,
    with_slots: HashSet<String>,
    comment_opened: Option<u64>,
}

impl Reader {
    fn line(&mut self, number: u64, line: &str) -> Result<(), String> {
        let line = self.without_comments(number, line).split('=').map(str::trim).join("=");
        let mut words = hostlist::items(&line);
        let Some(first) = words.next() else { return Ok(()) };
        if first.contains('=') {
            return Err(format!("a host name must come before '{}'", excerpt(first, 60)));
        }
        let options = Options::parse(words)?;
        if let Some(excluded) = first.strip_prefix('^') {
            return self.list.exclude(&hostlist::expand_item(excluded)?);
        }
        for host in hostlist::expand_item(first)? {
            if self.ignores_counts && self.list.contains(&host) {
                continue;
            }
            if options.slots.is_some() && host.ranks.is_some() {
                return Err("the ranks are given twice, after ':' and as slots".to_owned());
            }
            // Open MPI and DeepSpeed both refuse this: it is a slip, not a sum.
            if options.slots.is_some() && !self.with_slots.insert(host.key()) {
                return Err(format!("{} already has its slots from an earlier line", host.name));
            }
            self.list.add(Host {
                user: options.user.clone().or(host.user),
                port: options.port,
                ranks: options.slots.or(host.ranks),
                name: host.name,
            })?;
        }
        Ok(())
    }

    fn without_comments(&mut self, number: u64, line: &str) -> String {
        let mut kept = String::new();
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.comment_opened, c, chars.peek()) {
                (Some(_), '*', Some('/')) | (None, '/', Some('*')) => {
                    self.comment_opened = self.comment_opened.xor(Some(number));
                    chars.next();
                    kept.push(' ');
                }
                (Some(_), ..) => {}
                (None, '#', _) | (None, '/', Some('/')) => break,
                _ => kept.push(c),
            }
        }
        kept
    }
}

#[derive(Default)]
struct Options {
    slots: Option<usize>,
    user: Option<String>,
    port: Option<u16>,
}

impl Options {
    fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let mut options = Self::default();
        let mut in_binding = false;
        for word in words {
            let Some((key, value)) = word.split_once('=') else {
                // MPICH's `binding=user:0,1` is the one value that holds commas.
                if in_binding {
                    continue;
                }
                let word = excerpt(word, 60);
                return Err(format!(
                    "unexpected '{word}': write one host a line, as HOST, HOST:N or HOST slots=N"
                ));
            };
            let key = key.to_ascii_lowercase().replace('-', "_");
            in_binding = key == "binding";
            let repeated = match key.as_str() {
                "slots" | "cpu" | "count" => options.slots.replace(parse_ranks(value)?).is_some(),
                "user" | "username" | "user_name" => {
                    options.user.replace(check_user(value)?).is_some()
                }
                "port" => options.port.replace(parse_port(value)?).is_some(),
                // These limit or pin an MPI job, and do not change which hosts to test.
                "max_slots" | "slots_max" | "max_cpu" | "cpu_max" | "max_count" | "count_max"
                | "binding" | "ifhn" => false,
                _ => {
                    let key = excerpt(&key, 60);
                    return Err(format!(
                        "unknown option '{key}'; known: slots, max_slots, user, port"
                    ));
                }
            };
            if repeated {
                return Err(format!("'{}' sets what this line has set already", excerpt(word, 60)));
            }
        }
        Ok(options)
    }
}
