//! A size sweep in the columns of nccl-tests. Everything else is a comment, as it is there.

use itertools::Itertools;

use super::{Finding, RankReport, Report, SizeResult, Sweep, SweepSettings, Verdict};
use crate::protocol::BackendKind;
use crate::text::printable;

const HEADINGS: &str = "\
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)";

pub fn render(report: &Report) -> String {
    let backend = report.backend.map(|it: BackendKind| format!(" over {it}")).unwrap_or_default();
    let mut lines = vec![format!("# commdiag {} {}{backend}", report.version, report.command)];
    if let Some(sweep) = &report.sweep {
        let program = match sweep.collective.as_str() {
            "all-to-all" | "send-recv" => sweep.collective.replace('-', ""),
            name => name.replace('-', "_"),
        } + "_perf";
        lines.push(format!("# Collective test starting: {program}"));
        lines.extend(sweep.settings.map(settings));
        lines.extend(["#", "# Using devices"].map(str::to_owned));
        lines.extend(report.ranks.iter().map(device));
        lines.extend(HEADINGS.lines().map(str::to_owned));
        lines.extend(report.results.chunk_by(|a, b| a.bytes == b.bytes).map(|it| row(sweep, it)));
        lines.extend(footer(report, sweep));
        lines.push(format!("# Collective test concluded: {program}"));
    }
    let verdict = match report.verdict {
        Verdict::Pass => "PASS",
        Verdict::Fail => "FAIL",
        Verdict::Incomplete => "INCOMPLETE",
    };
    lines.push(format!("# Verdict: {verdict}"));
    lines.extend(report.scope.iter().map(|scope| format!("# {scope}")));
    lines.extend(report.findings.iter().flat_map(finding));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn settings(it: SweepSettings) -> String {
    let SweepSettings { min_bytes, max_bytes, iterations, warm_ups, checks, .. } = it;
    let (step, kind) =
        if it.step_factor > 1 { (it.step_factor, "factor") } else { (it.step_bytes, "bytes") };
    format!(
        "# nThread 1 nGpus 1 minBytes {min_bytes} maxBytes {max_bytes} step: {step}({kind}) \
         warmup iters: {warm_ups} iters: {iterations} agg iters: 1 validation: {checks} graph: 0"
    )
}

fn device(RankReport { rank, host, part, .. }: &RankReport) -> String {
    let address = part.pci_address.as_deref().and_then(|it| it.split('.').next());
    format!(
        "#  Rank {rank:>2} Group  0 Pid      0 on {host:>10} device {:>2} [{}] {}",
        part.device.unwrap_or(0),
        address.unwrap_or("0000:00:00"),
        part.model.as_deref().or(part.nic.as_deref()).unwrap_or("unknown")
    )
}

/// `results` has the placements of one size.
fn row(sweep: &Sweep, results: &[SizeResult]) -> String {
    let (SizeResult { bytes, count, .. }, data_type) = (&results[0], &sweep.data_type);
    let idle = if sweep.collective == "send-recv" { "sum" } else { "none" };
    let operation = sweep.operation.as_deref().unwrap_or(idle);
    let root = sweep.root.map_or(-1, |root| root as i64);
    let placement = |in_place| match results.iter().find(|it| it.in_place == in_place) {
        None => format!("  {0:>7}  {0:>6}  {0:>6}    {0}", "N/A"),
        Some(it) => format!(
            "  {}  {}  {}  {}",
            fit(it.seconds.0 * 1e6, 7),
            fit(it.algbw, 6),
            fit(it.busbw, 6),
            it.wrong.map_or("  N/A".to_owned(), |wrong| format!("{wrong:>6}"))
        ),
    };
    let placements = [false, true].map(placement).concat();
    format!("{bytes:>12}  {count:>12}  {data_type:>8}  {operation:>6}  {root:>6}{placements}")
}

/// With as many of two decimals as fit, else in C's exponent form.
fn fit(value: f64, width: usize) -> String {
    let mut forms = [2, 1, 0].into_iter().map(|decimals| format!("{value:width$.decimals$}"));
    forms.find(|form| form.len() <= width).unwrap_or_else(|| {
        let form = format!("{value:.*e}", usize::from(width >= 7));
        let (mantissa, exponent) = form.split_once('e').unwrap_or((&form, "0"));
        format!("{:>width$}", format!("{mantissa}e+{exponent:0>2}"))
    })
}

/// A run that did not end has none, so that no parser takes it for a pass.
fn footer(report: &Report, sweep: &Sweep) -> Vec<String> {
    let wrong = report.results.iter().map(|it| it.wrong);
    let wrong = wrong.chain(sweep.burn_in.iter().map(|it| it.wrong)).flatten();
    let failed = wrong.filter(|&elements| elements > 0).count();
    if report.results.is_empty() || (failed == 0 && report.verdict != Verdict::Pass) {
        return Vec::new();
    }
    let mean = report.results.iter().map(|it| it.busbw).sum::<f64>() / report.results.len() as f64;
    let figures = [
        Some((
            "Out of bounds values",
            format!("{failed} {}", if failed > 0 { "FAILED" } else { "OK" }),
        )),
        Some(("Avg bus bandwidth", format!("{mean:.6}"))),
        sweep.plateau_busbw.map(|plateau| ("Plateau busbw", format!("{plateau:.6}"))),
    ];
    let lines =
        figures.into_iter().flatten().map(|(name, value)| format!("# {name:<20} : {value}"));
    lines.chain(["#".to_owned()]).collect_vec()
}

fn finding(Finding { code, severity, message, evidence, fix, .. }: &Finding) -> Vec<String> {
    let severity = format!("{severity:?}").to_lowercase();
    let evidence = evidence.iter().map(|line| format!("#   - {line}"));
    let first = format!("# {severity}[{}]: {message}", code.name());
    [first].into_iter().chain(evidence).chain([format!("#   fix: {fix}")]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_figure_keeps_to_its_column() {
        let fitted = [3.456, 12_345.67, 1_234_567.0, 12_345_678.0].map(|it| super::fit(it, 7));
        assert_eq!(fitted, ["   3.46", "12345.7", "1234567", "1.2e+07"]);
        assert_eq!(super::fit(2_000_000.0, 6), " 2e+06");
    }
}
