//! Seeded fuzzing.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::Value;

use super::fault::{Chips, Faults};
use super::parse::parse;
use super::{
    Form, Layout, Options, Reader, Review, Row, Server, Source, Table, merge, merge_ranks, review,
};
use crate::report::Severity;
use crate::report::table::Page;

const WORDS: &str = r#"\u \ud800 \n // /* */ {x} ${x} null true [] {} "" --- > &a *a "device":[],
    "super_pod_list":[{}], "rank_id":"0","#;

static EXAMPLES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let folder = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rank_tables"));
    let read = |file: walkdir::DirEntry| std::fs::read_to_string(file.path()).ok();
    let mut seeds = folder.sort_by_file_name().into_iter().flatten().filter_map(read).collect_vec();
    seeds.push(serde_json::json!({"data": {"hccl.json": seeds[0]}}).to_string());
    seeds
});

fn mutants() -> impl Iterator<Item = Vec<u8>> {
    crate::fuzz::byte_mutants(&EXAMPLES, WORDS)
}

#[test]
fn fuzz_finds_the_parser_agreeing_with_serde_json() {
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
fn fuzz_passes_nothing_unread_and_excerpts_stay_text() {
    let options = Options { readers: vec![Reader::Mindie], ..Options::default() };
    for bytes in mutants() {
        let source = Source::of_bytes("t.json", bytes);
        let use_it = |layout: &Layout, review: &Review| {
            drop((review.repaired(layout), Row::all_of(layout), Server::all_of(layout)));
            let merged = Table::of(layout).and_then(|table| merge(vec![table]));
            drop(merged.map(|mut table| table.write(Form::Mindie)));
            drop(merge_ranks(Vec::from_iter(layout.to_value().as_object().cloned())));
        };
        let (review, _) = review(&source, &options, use_it);
        let mut page = Page::new(60, false);
        review.show_faults(&mut page, Severity::Note, true);
        drop((review.findings(), review.changes(), review.has_more_json()));
        assert!(!page.finish().contains(|c| c != '\n' && crate::text::acts_on_terminal(c)));
        assert!(review.summary.is_some() || review.has_errors(), "passed unread: {}", source.text);
    }
}
