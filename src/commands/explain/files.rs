//! Feeds files, folders and standard input to the scanner.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use crate::diagnose::logs::Scanner;
use crate::input::InputError;

pub const STDIN: &str = "-";
/// Small enough to stay in the processor's cache between the read and the scan.
const BUFFER: usize = 128 << 10;
const GZIP: &[u8] = &[0x1f, 0x8b];
/// What logs also come packed or saved as, by its first bytes.
const OTHER_FORMS: [(&[u8], &str); 6] = [
    (b"\x28\xb5\x2f\xfd", "zstd; pipe it through zstdcat"),
    (b"\xfd7zXZ", "xz; pipe it through xzcat"),
    (b"BZh91AY", "bzip2; pipe it through bzcat"),
    (b"PK\x03\x04", "a zip archive; unpack it"),
    (b"\xff\xfe", "UTF-16; pipe it through iconv -f utf-16"),
    (b"\xfe\xff", "UTF-16; pipe it through iconv -f utf-16"),
];
/// A job's folder also has these, and its code and reports quote the very messages that are looked for.
const NO_LOGS: &[&str] = &[
    "html",
    "prom",
    "py",
    "pyc",
    "ipynb",
    "sh",
    "c",
    "cc",
    "cpp",
    "cu",
    "h",
    "rs",
    "md",
    "so",
    "pt",
    "pth",
    "bin",
    "ckpt",
    "safetensors",
    "distcp",
    "npy",
    "pkl",
    "parquet",
    "arrow",
];

pub struct Extent {
    pub files: usize,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
}

/// The logs that the arguments stand for.
pub struct Logs {
    /// Each with whether it was named, as opposed to found in a folder.
    paths: Vec<(PathBuf, bool)>,
    gaps: Vec<String>,
}

impl Logs {
    pub fn found_in_folders(&self) -> Vec<&Path> {
        self.paths.iter().filter(|(_, is_named)| !is_named).map(|(path, _)| &**path).collect()
    }
}

/// Every name is checked before the first, perhaps long, read.
pub fn find(paths: &[PathBuf]) -> Result<Logs, InputError> {
    if paths.is_empty() && io::stdin().is_terminal() {
        return Err(InputError::new("explain", "name a log or a code, or pipe a log in"));
    }
    let mut gaps = Vec::new();
    let stdin = [PathBuf::from(STDIN)];
    let mut logs = Vec::new();
    for path in if paths.is_empty() { &stdin } else { paths } {
        let refuse = |cause: &dyn ToString| InputError::new(path.display(), cause.to_string());
        if path.as_os_str() == STDIN || !fs::metadata(path).map_err(|it| refuse(&it))?.is_dir() {
            logs.push((path.clone(), true));
            continue;
        }
        let found = logs_in(path, &mut gaps);
        if found.is_empty() {
            return Err(refuse(gaps.last().unwrap_or(&"no log in this folder".to_owned())));
        }
        logs.extend(found.into_iter().map(|path| (path, false)));
    }
    Ok(Logs { paths: logs, gaps })
}

pub fn read(Logs { paths, gaps }: Logs, scanner: &mut Scanner) -> Result<Extent, InputError> {
    let (mut extent, mut seen) = (Extent { files: 0, gaps }, HashSet::new());
    for (path, is_named) in paths {
        let (name, opened): (_, io::Result<Box<dyn Read>>) = match path.as_os_str() == STDIN {
            true => ("stdin".into(), Ok(Box::new(io::stdin()))),
            false if fs::metadata(&path).is_ok_and(|it| !seen.insert((it.dev(), it.ino()))) => {
                continue;
            }
            false => (path.to_string_lossy(), File::open(&path).map(|it| Box::new(it) as _)),
        };
        match opened.and_then(unpacked) {
            Ok(text) => {
                extent.files += 1;
                scanner.open(&name);
                // A log that was cut short still has its first part.
                extent.gaps.extend(pour(text, scanner).err().map(|it| format!("{name}: {it}")));
            }
            Err(error) if is_named => return Err(InputError::new(name, error)),
            Err(error) => extent.gaps.push(format!("{name}: {error}")),
        }
    }
    Ok(extent)
}

/// Only regular files, since a pipe or a device could keep a read waiting for ever.
fn logs_in(folder: &Path, gaps: &mut Vec<String>) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let visible = walk
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."));
    let entries = visible.filter_map(|entry| entry.map_err(|it| gaps.push(it.to_string())).ok());
    let is_log = |path: &PathBuf| {
        path.is_file() && !path.extension().is_some_and(|end| NO_LOGS.iter().any(|it| end == *it))
    };
    entries.map(walkdir::DirEntry::into_path).filter(is_log).collect()
}

fn unpacked(mut input: Box<dyn Read>) -> io::Result<Box<dyn BufRead>> {
    let mut start = Vec::new();
    input.by_ref().take(8).read_to_end(&mut start)?;
    if let Some((_, form)) = OTHER_FORMS.iter().find(|(mark, _)| start.starts_with(mark)) {
        return Err(io::Error::other(format!("this is {form}")));
    }
    let is_gzip = start.starts_with(GZIP);
    let input = BufReader::with_capacity(BUFFER, io::Cursor::new(start).chain(input));
    Ok(match is_gzip {
        true => Box::new(BufReader::with_capacity(BUFFER, MultiGzDecoder::new(input))),
        false => Box::new(input),
    })
}

fn pour(mut text: Box<dyn BufRead>, scanner: &mut Scanner) -> io::Result<()> {
    loop {
        let length = match text.fill_buf() {
            Ok([]) => return Ok(()),
            Ok(bytes) => {
                scanner.feed(bytes);
                bytes.len()
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => 0,
            Err(error) => return Err(error),
        };
        text.consume(length);
    }
}
