//! The errors in CANN's process log.

use std::ffi::OsString;
use std::path::Path;

use crate::backend::accelerator::log;
use crate::files::entries;

const FOLDER: &str = "ascend-log";

pub fn variables(scratch: &Path) -> Vec<(&'static str, OsString)> {
    vec![
        ("ASCEND_PROCESS_LOG_PATH", scratch.join(FOLDER).into()),
        // Either would print the log instead of writing it.
        ("ASCEND_SLOG_PRINT_TO_STDOUT", "0".into()),
        ("ASCEND_LOG_PRINT_TO_STDOUT", "0".into()),
    ]
}

pub fn read() -> String {
    let files = log::scratch().map(|scratch| entries(scratch.join(FOLDER).join("debug/plog")));
    files.iter().flatten().map(|file| log::read_from(file, 0)).collect()
}

/// The first error, then those that name a code or a peer, then the rest: one failure logs a line
/// for each caller that it passes through.
pub fn errors(text: &str) -> Vec<String> {
    const TELLING: [&str; 7] = [
        "EI0",
        "EJ0",
        "Failed to connect agent",
        "createLink para",
        "LinkInfo",
        "Cluster Exception",
        "error cqe",
    ];
    let mut lines: Vec<_> =
        text.lines().filter(|line| line.starts_with("[ERROR]")).enumerate().collect();
    lines.sort_by_key(|&(at, line)| at > 0 && !TELLING.iter().any(|mark| line.contains(mark)));
    log::evidence(lines.into_iter().map(|(_, line)| line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_telling_line_is_not_crowded_out_by_the_call_trace() {
        let trace = "[ERROR] HCCL(7,r):t [a.cc:1] call trace: hcclRet -> 9\n".repeat(20);
        let text = format!(
            "[INFO] fine\n[ERROR]HCCL(7,r):t first\n{trace}[ERROR] HCCL(7,r):t EI0006: late\n"
        );
        let lines = errors(&text);
        assert!(lines[0].ends_with("first") && lines[1].ends_with("late") && lines.len() == 6);
    }
}
