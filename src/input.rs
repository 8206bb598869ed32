//! Reading the user's files, and saying where they are wrong.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use itertools::Itertools;
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Input that commdiag cannot use: where it is, and why.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct InputError {
    place: String,
    cause: String,
}

impl InputError {
    pub fn new(place: impl ToString, cause: impl ToString) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }

    pub fn at_line(path: &Path, line: u64, cause: impl ToString) -> Self {
        Self::new(format!("{}, line {line}", path.display()), cause)
    }
}

pub fn read_text(path: &Path) -> Result<String, InputError> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(path: &Path, most_bytes: u64) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| InputError::new(path.display(), error))?;
    if bytes.len() as u64 > most_bytes {
        let cause = format!("larger than the limit of {} MiB", most_bytes >> 20);
        return Err(InputError::new(path.display(), cause));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Without its place, which goes in front, as in every other message.
pub fn yaml_cause(error: &serde_saphyr::Error) -> String {
    let cause = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned()
}

pub fn read_yaml<T: DeserializeOwned + Default>(path: &Path) -> Result<T, InputError> {
    parse_yaml(path, &read_text(path)?)
}

pub fn parse_yaml<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<T, InputError> {
    // Text pasted from a web page has these. YAML takes them for letters, so that a key or
    // an indent silently becomes part of a value.
    let unquoted =
        |line: &str| line.chars().take_while(|c| !"#'\"".contains(*c)).contains(&'\u{a0}');
    if let Some(index) = text.lines().position(unquoted) {
        let cause = "this line has a no-break space (U+00A0); type a plain space instead";
        return Err(InputError::at_line(path, index as u64 + 1, cause));
    }
    // Otherwise `n` and `no` would not be names.
    let options = serde_saphyr::options! { strict_booleans: true };
    let parsed: Result<Option<T>, _> = serde_saphyr::from_str_with_options(text, options);
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        let cause = yaml_cause(&error);
        match error.location() {
            Some(location) => InputError::at_line(path, location.line(), cause),
            None => InputError::new(path.display(), cause),
        }
    })
}
