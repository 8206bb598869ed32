//! What spreadsheets and Prometheus are given.

use std::fs::File;
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::made::{self, saved};
use crate::support::Running;
use crate::{BURN_IN, EXPLAIN, INIT_CHECK, PREFLIGHT, RING_TEST, SCHEMA_1, VALIDATE, with_log};

fn rendered(report: &Value, flags: &str) -> String {
    let outcome = saved(report).run(&format!("report run.json --format {flags}"));
    assert_eq!(outcome.stderr, "");
    outcome.assert_plain();
    outcome.stdout
}

fn fixture() -> Value {
    serde_json::from_str(SCHEMA_1).unwrap()
}

#[test]
fn csv_and_gauges_of_every_section() {
    insta::assert_snapshot!("csv", rendered(&fixture(), "csv"));
    insta::assert_snapshot!("prom", rendered(&fixture(), "prom"));
}

#[test]
fn checks_sockets_and_a_burn_in_are_in_every_format() {
    let lines = |format, words: &[&str]| {
        let text = rendered(&made::later_fields(), format);
        text.lines().filter(|line| words.iter().any(|it| line.starts_with(it))).join("\n")
    };
    let rows = lines("csv", &["sweep", "burn-in", "incident", "check", "socket"]);
    let gauges = lines("prom", &["commdiag_burn_in", "commdiag_check", "commdiag_socket"]);
    insta::assert_snapshot!("later_fields", format!("{rows}\n\n{gauges}"));
    let page = rendered(&made::later_fields(), "html");
    for part in ["<b>Failed:</b> mtu on node02", "<td>NCCL_SOCKET_IFNAME=data0</td>", "Burn-in: "] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn text_is_no_formula_and_stays_in_its_cell() {
    let rows = |report| {
        let text = rendered(&report, "csv");
        csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect_vec()
    };
    let awkward = rows(made::awkward());
    assert_eq!(awkward.len(), rows(made::later_fields()).len());
    let cells = awkward.iter().flatten().filter(|cell| cell.contains("=1+1")).collect_vec();
    assert!(
        cells.len() > 50 && cells.iter().all(|cell| cell.starts_with("'=1+1\"'</script>")),
        "{cells:?}"
    );
    for start in ["+", "-", "@", "\t=", "  ="] {
        let mut report = fixture();
        report["findings"][0]["message"] = format!("{start}SUM(A1)").into();
        assert!(
            rows(report)[1].iter().any(|cell| cell.starts_with('\'') && cell.ends_with("SUM(A1)"))
        );
    }
}

#[test]
fn text_stays_text_in_every_other_format() {
    let report = made::awkward();
    assert!(rendered(&report, "table").contains(r"\n\u{1b}[31m\u{202e}é"));
    let page = rendered(&report, "html");
    assert!(!page.contains("<img") && page.matches("</script>").count() == 1);
    let again: Value = serde_json::from_str(&rendered(&report, "json")).unwrap();
    assert_eq!(again["hosts"], report["hosts"]);
    let gauges = rendered(&report, "prom");
    assert!(
        gauges.contains(
            r#"host="=1+1\"'</script><img src=x onerror=\"document.title='ran'\">,\\\\n"#
        )
    );
}

#[test]
fn a_large_mesh_keeps_its_series_few() {
    let mut report = made::mesh(66, 1, |_, _| 1.0);
    made::blame(&mut report, 3);
    let series =
        |flags, name| rendered(&report, flags).matches(&format!("commdiag_{name}{{")).count();
    assert_eq!(series("prom", "link_ok"), 2 * 65);
    assert_eq!(series("prom", "host_bytes_per_second"), 2 * 66);
    assert_eq!(series("prom --all", "link_ok"), 66 * 65);
}

#[test]
#[ignore = "needs promtool, from Debian's prometheus"]
fn promtool_accepts_the_gauges() {
    let sandbox = with_log();
    let check = |gauges: &str| {
        let input = File::open(sandbox.write("checked.prom", gauges)).unwrap();
        Running::with_input(Command::new("promtool").args(["check", "metrics"]), input).finish()
    };
    let live = [INIT_CHECK, RING_TEST, BURN_IN, PREFLIGHT, VALIDATE, EXPLAIN].map(|line| {
        let gauges = sandbox.run(&format!("{line} --format prom")).stdout;
        assert!(gauges.contains("commdiag_verdict"), "{line}");
        gauges
    });
    let mut twice = fixture();
    twice["findings"] = vec![twice["findings"][0].clone(); 2].into();
    let made = [twice, made::awkward(), made::sweep(|_| 1.0), made::rails(3, 2, 1, |_, _| 1.0)];
    for gauges in live.into_iter().chain(made.iter().map(|it| rendered(it, "prom"))) {
        assert_eq!(check(&gauges).exits(0).stderr, "");
        // promtool lets this pass, but node_exporter does not.
        assert!(
            gauges.lines().filter_map(|line| line.rsplit_once("} ")).map(|it| it.0).all_unique()
        );
    }
    check("commdiag_verdict{host=\"a\"b\"} 1\n").exits(1);
}
