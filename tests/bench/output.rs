//! What the operator reads, and what parsers of nccl-tests do.

use regex::{Captures, Regex};

use crate::bench;
use crate::machine::{A2, H100, Machine};

/// Measured figures become `#`, at the right of the columns that they had.
fn masked(text: &str) -> String {
    let mask = |found: &Captures| format!("{:>1$}", "#", found[0].len());
    let columns = Regex::new(r"  +\d+\.\d+(e\+\d+)?|  +\d{5,7}\b").unwrap();
    let line = |line: &str| match line.get(..52).filter(|_| line.starts_with(' ')) {
        Some(start) => start.to_owned() + &columns.replace_all(&line[start.len()..], mask),
        None => Regex::new(r"\d+\.\d{6}").unwrap().replace(line, "#").into_owned(),
    };
    text.lines().skip(1).map(|it| line(it) + "\n").collect()
}

#[test]
fn the_nccl_tests_format_has_its_columns() {
    let outcome =
        Machine::new(H100).table("bench alltoall -g 2 -b 1K -e 4K -f 4 --format nccl-tests");
    insta::assert_snapshot!("nccl_tests", masked(&outcome.exits(0).stdout));
}

#[test]
fn a_placement_that_hccl_lacks_is_not_made_up() {
    let line = "bench broadcast -g 2 -r 1 -b 1K -e 1K -d bfp16 --format nccl-tests";
    let printed = Machine::new(A2).table(line).exits(0).stdout;
    let row = printed.lines().find(|line| !line.starts_with('#')).unwrap();
    let columns: Vec<_> = row.split_whitespace().collect();
    assert_eq!(columns[..9], ["1024", "512", "bfloat16", "none", "1", "N/A", "N/A", "N/A", "N/A"]);
    assert_eq!(columns[12..], ["0"]);
    assert!(printed.contains("HCCL has it only in place"), "{printed}");
}

#[test]
fn wrong_data_fails_the_footer_and_an_unfinished_run_has_none() {
    let line = "bench reduce -g 2 -b 1K -e 1K --format nccl-tests";
    let printed = |action| {
        let machine =
            Machine::new(&format!("{H100}; fault=device=0 call=ncclReduce action={action}"));
        machine.table(line).exits(1).stdout
    };
    assert!(printed("corrupt").contains("# Out of bounds values : 2 FAILED"));
    let crashed = printed("crash");
    assert!(
        crashed.contains("# error[rank-died]") && !crashed.contains("Out of bounds"),
        "{crashed}"
    );
}

#[test]
fn the_table_leads_with_the_plateau_and_the_slowest_rank() {
    let outcome = bench("all-reduce -g 2 -b 8 -e 2K -f 16 --format table").exits(0);
    let figures = Regex::new(r" +\d+\.\d+| +\d{4,}|rank \d|\d+ ms").unwrap();
    let table = outcome.table().split_once("\n\n").unwrap().1;
    let (headline, rest) = table.split_once("Slowest").unwrap();
    assert!(headline.starts_with("all-reduce (sum) of float on 2 ranks: busbw "), "{table}");
    let rest = figures
        .replace_all(rest, " #")
        .lines()
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect::<String>();
    insta::assert_snapshot!("table", format!("Slowest{rest}"));
}
