//! What a rank printed and its library logged, for a bundle.

use std::path::Path;

use walkdir::WalkDir;

use crate::backend::read_log;
use crate::protocol::RANK_TABLE;

/// Of a longer log, this much of each end is kept: the first error and the last both matter.
const END_BYTES: u64 = 32 << 10;
const MOST_FILES: usize = 8;

pub fn collect(printed: &[String], scratch: Option<&Path>) -> String {
    let mut text: String = printed.iter().map(|line| format!("{line}\n")).collect();
    let files = scratch.into_iter().flat_map(|it| WalkDir::new(it).sort_by_file_name()).flatten();
    let files = files.filter(|it| it.file_type().is_file() && it.file_name() != RANK_TABLE);
    for file in files.take(MOST_FILES) {
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        if size <= 2 * END_BYTES {
            text += &read_log(file.path(), 0..size);
        } else {
            text += &read_log(file.path(), 0..END_BYTES);
            text += &format!("\n# {} bytes are left out\n", size - 2 * END_BYTES);
            text += &read_log(file.path(), size - END_BYTES..size);
        }
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    }
    text
}
