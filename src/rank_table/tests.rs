//! Seeded fuzzing. `FUZZ_ROUNDS` asks for a longer run.

use itertools::Itertools;
use serde_json::Value;

use super::fault::{Chips, Faults};
use super::parse::parse;
use super::{Form, Layout, Options, Reader, Review, Row, Server, Source, Table, review};
use crate::report::Severity;
use crate::report::table::Page;

const PIECES: &str = r#"{ } [ ] , : " \ \u \ud800 \n // /* */ # ' {x} ${x} 0 -1 1e999 4294967295 1.5 null
    true [] {} "" é 表 ， --- | > &a *a "device":[], "super_pod_list":[{}], "rank_id":"0","#;

/// The examples, each with a few bytes, lines or values changed.
fn mutants() -> impl Iterator<Item = Vec<u8>> {
    let folder = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rank_tables"));
    let read = |file: walkdir::DirEntry| std::fs::read_to_string(file.path()).ok();
    let mut seeds = folder.sort_by_file_name().into_iter().flatten().filter_map(read).collect_vec();
    seeds.push(serde_json::json!({"data": {"hccl.json": seeds[0]}}).to_string());
    let pieces =
        PIECES.split_whitespace().chain(["\n", "\r", "\t", "\u{a0}", "\x1b"]).collect_vec();
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(5);
    (0..rounds).map(move |_| {
        let mut bytes = random.choice(&seeds).unwrap().clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let end = bytes.len().min(start + random.usize(..12));
            let piece = random.choice(&pieces).unwrap().bytes().collect_vec();
            let after = |from, it: &[u8]| (from..bytes.len()).find(|&at| it.contains(&bytes[at]));
            let (range, new) = match (random.u8(..8), after(start, b":")) {
                (0, _) => (start..end, vec![random.u8(..)]),
                (1, _) => (start..bytes.len(), piece),
                (2, _) => (start..start, bytes[start..end].to_vec()),
                (3 | 4, _) | (_, None) => (start..end, piece),
                (_, Some(colon)) => (colon + 1..after(colon, b",}").unwrap_or(colon + 1), piece),
            };
            bytes.splice(range, new);
        }
        bytes
    })
}

#[test]
fn the_parser_agrees_with_serde_json() {
    let mut accepted = 0;
    for text in mutants().filter_map(|bytes| String::from_utf8(bytes).ok()) {
        let mut faults = Faults::default();
        let parsed = parse(&text, &mut faults).filter(|(_, rest)| rest.is_none());
        let is_clean = faults.weigh(Chips::ALL).0.iter().all(|it| it.severity != Severity::Error);
        let ours = parsed.filter(|_| is_clean).map(|it| it.0.root().to_value(&Default::default()));
        assert_eq!(ours, serde_json::from_str::<Value>(&text).ok(), "{text}");
        accepted += usize::from(ours.is_some());
    }
    assert!(accepted > 100, "only {accepted} were JSON");
}

#[test]
fn no_input_panics_and_excerpts_stay_text() {
    let options = Options { readers: vec![Reader::Mindie], ..Options::default() };
    for bytes in mutants() {
        let source = Source::of_bytes("t.json", bytes);
        let use_it = |layout: &Layout, review: &Review| {
            drop((review.repaired(layout), Row::all_of(layout), Server::all_of(layout)));
            drop(Table::of(layout).map(|mut table| table.write(Form::Mindie)));
        };
        let (review, _) = review(&source, &options, use_it);
        let mut page = Page::new(60, false);
        review.show_faults(&mut page, Severity::Note, true);
        drop((review.findings(), review.changes()));
        assert!(!page.finish().contains(|c| c != '\n' && crate::text::acts_on_terminal(c)));
        assert!(review.summary.is_some() || review.has_errors(), "passed unread: {}", source.text);
    }
}
