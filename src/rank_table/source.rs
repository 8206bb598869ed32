//! From a file's bytes to the table's text, which may lie inside a Kubernetes ConfigMap.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::fault::{Fault, Faults};
use super::json::Span;
use super::key::Key;
use super::parse::parse;
use super::rule::Rule;
use crate::input::InputError;

/// The most that any HCCL reads.
const MAX_BYTES: u64 = 1 << 30;
/// Kubernetes allows 1 MiB of data, and kubectl may repeat it in an annotation.
const MAX_CONFIG_MAP_BYTES: usize = 4 << 20;
const SNIFFED_BYTES: u64 = 4096;

pub struct Source {
    pub name: String,
    /// Only of a regular file.
    pub path: Option<PathBuf>,
    /// Without any byte order mark.
    pub text: String,
    /// Why it is not text, if it is not.
    refusal: Option<(Rule, &'static str)>,
    not_utf8_at: Option<usize>,
    pub(super) has_byte_order_mark: bool,
}

impl Source {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        let size = path.metadata().ok().filter(|it| it.is_file() && !is_stdin).map(|it| it.len());
        let bytes = match size {
            Some(size) if size > MAX_BYTES => Ok(None),
            _ if is_stdin => read_bounded(io::stdin().lock(), 0),
            _ => File::open(path).and_then(|file| read_bounded(file, size.unwrap_or(0))),
        };
        let source = match bytes.map_err(|error| InputError::new(&name, error))? {
            Some(bytes) => Self::of_bytes(&name, bytes),
            None => Self::refused(&name, Rule::FileSize, "the file is over 1 GiB"),
        };
        // The name of a redirected descriptor is not one that HCCL would be given.
        let is_named =
            size.is_some() && !path.starts_with("/dev/stdin") && !path.starts_with("/dev/fd");
        Ok(Self { path: is_named.then(|| path.to_owned()), ..source })
    }

    pub fn of_bytes(name: &str, mut bytes: Vec<u8>) -> Self {
        let refused = |rule, title| Self::refused(name, rule, title);
        let length = bytes.len();
        match bytes[..] {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return refused(Rule::Encoding, "the file is UTF-32");
            }
            [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..0x7f, 0, 1..0x7f, 0, ..]
            | [0, 1..0x7f, 0, 1..0x7f, ..] => {
                return refused(Rule::Encoding, "the file is UTF-16");
            }
            [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
            _ => {}
        }
        let has_byte_order_mark = bytes.len() < length;
        if is_binary(&bytes) {
            return refused(Rule::NotATable, "the file holds binary data, not text");
        }
        if bytes.trim_ascii().is_empty() {
            return refused(Rule::NotATable, "the file is empty");
        }
        let (text, not_utf8_at) = match String::from_utf8(bytes) {
            Ok(text) => (text, None),
            Err(error) => {
                let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
                (text, Some(error.utf8_error().valid_up_to()))
            }
        };
        let name = name.to_owned();
        Self { name, path: None, text, refusal: None, not_utf8_at, has_byte_order_mark }
    }

    fn refused(name: &str, rule: Rule, title: &'static str) -> Self {
        let (name, refusal) = (name.to_owned(), Some((rule, title)));
        Self {
            name,
            path: None,
            text: String::new(),
            refusal,
            not_utf8_at: None,
            has_byte_order_mark: false,
        }
    }

    /// Whether there is text to parse.
    pub(super) fn check_encoding(&self, faults: &mut Faults) -> bool {
        let title = "the file is not UTF-8; it may be GBK or Latin-1";
        let span = |at: usize| Span::new(at, at + char::REPLACEMENT_CHARACTER.len_utf8());
        faults.extend(self.not_utf8_at.map(|at| Fault::at(Rule::Encoding, title, span(at))));
        faults.extend(self.refusal.map(|(rule, title)| Fault::of_file(rule, title)));
        self.refusal.is_none()
    }

    /// The table in a ConfigMap, if the text is one.
    pub(super) fn embedded(&self) -> Result<Option<Embedded>, Fault> {
        let text = &self.text;
        if text.len() > MAX_CONFIG_MAP_BYTES
            || !text.contains("ConfigMap") && !text.contains("hccl.json")
        {
            return Ok(None);
        }
        let mut lines = text.lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        // No YAML manifest starts with a comment in C's style.
        let found = if first.is_some_and(|line| line.starts_with(['{', '/'])) {
            let Some((document, _)) = parse(text, &mut Faults::default()) else { return Ok(None) };
            let manifests = document.root().objects(Key::Items).chain([document.root()]);
            let data = manifests.filter_map(|manifest| manifest.get(Key::Data)).collect_vec();
            if data.is_empty() {
                return Ok(None);
            }
            let tables = data.iter().filter_map(|data| data.get(Key::HcclJson));
            tables
                .filter_map(|it| Some((it.text()?.into_owned(), it.span().start as usize)))
                .collect()
        } else {
            in_yaml(text)?
        };
        let title = match found.into_iter().at_most_one() {
            Ok(Some((table, start))) => return Ok(Some(Embedded::new(table, text, start))),
            Ok(None) => "the ConfigMap has no hccl.json in its data",
            Err(_) => "the file has several ConfigMaps with a table",
        };
        Err(Fault::of_file(Rule::NotATable, title))
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES as usize)];
    start.contains(&0) || start.iter().filter(|&&byte| byte < 9).count() > 3
}

/// `None` if there is too much. Of binary data, only the start is read.
fn read_bounded(mut input: impl Read, expected: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == SNIFFED_BYTES && !is_binary(&bytes) {
        input.take(MAX_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= MAX_BYTES))
}

/// Each table, and where it starts. A job's manifest often has the ConfigMap among other documents,
/// and kubectl puts what a selector finds into `items`.
fn in_yaml(text: &str) -> Result<Vec<(String, usize)>, Fault> {
    #[derive(Deserialize)]
    struct Manifest {
        data: Option<Data>,
        #[serde(default)]
        items: Vec<Manifest>,
    }
    #[derive(Deserialize)]
    struct Data {
        #[serde(rename = "hccl.json")]
        table: Option<Spanned<String>>,
    }
    let offset = |place: serde_saphyr::Location| {
        let at = place.span().byte_offset().unwrap_or(0);
        text.floor_char_boundary(at as usize)
    };
    let manifests: Vec<Manifest> = serde_saphyr::from_multiple(text).map_err(|error| {
        let at = error.location().map_or(0, offset);
        let fault =
            Fault::at(Rule::NotATable, "this is not a ConfigMap in valid YAML", Span::new(at, at));
        fault.label(crate::input::yaml_cause(&error))
    })?;
    let data = |Manifest { data, items }| items.into_iter().map(|it| it.data).chain([data]);
    let tables = manifests.into_iter().flat_map(data).filter_map(|data| data?.table);
    Ok(tables.map(|it| (it.value, offset(it.defined))).collect())
}

/// A table that was a string in another file.
pub struct Embedded {
    pub text: String,
    /// For each of its bytes, where that stands in the file.
    places: Vec<Span>,
}

impl Embedded {
    /// Quoting and folding only add characters or change white space, so the table's other
    /// characters occur in the file in the same order.
    fn new(text: String, file: &str, start: usize) -> Self {
        let has_escapes = file[start..].starts_with('"');
        let mut at = start + usize::from(has_escapes);
        let mut written = std::iter::from_fn(|| {
            let (start, rest) = (at, &file[at..]);
            let code = || char::from_u32(u32::from_str_radix(rest.get(2..6)?, 16).ok()?);
            let (c, length) = match rest.as_bytes() {
                [b'\\', c @ (b'"' | b'\\' | b'/'), ..] if has_escapes => (char::from(*c), 2),
                [b'\\', b'u', ..] if has_escapes && code().is_some() => (code()?, 6),
                [b'\\', ..0x80, ..] if has_escapes => (' ', 2),
                _ => rest.chars().next().map(|c| (c, c.len_utf8()))?,
            };
            at += length;
            Some((c, Span::new(start, at)))
        });
        let (mut places, mut place) = (Vec::with_capacity(text.len() + 1), Span::new(start, start));
        for c in text.chars() {
            if c.is_ascii_graphic() {
                place = written.find(|(found, _)| *found == c).map_or(place, |(_, place)| place);
            }
            places.extend(std::iter::repeat_n(place, c.len_utf8()));
        }
        places.push(Span { start: place.end, ..place });
        Self { text, places }
    }

    pub fn in_file(&self, span: Span) -> Span {
        let last = span.end.saturating_sub(1).max(span.start);
        Span { start: self.places[span.start as usize].start, end: self.places[last as usize].end }
    }
}
