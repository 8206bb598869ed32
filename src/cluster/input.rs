//! Reading the user's files, and saying where they are wrong.

use std::fs::File;
use std::io::Read;
use std::path::Path;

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
