//! What should be equal across hosts: the values that differ, and on request the rest.

use itertools::Itertools;

use super::Page;
use crate::hostlist::compress;
use crate::report::{Drift, Report, SharedValue};
use crate::text::{count, excerpt};

pub fn render(report: &Report, page: &mut Page, all: bool) {
    let (equal, unequal): (Vec<&Drift>, Vec<&Drift>) =
        report.drift.iter().partition(|drift| drift.values.len() < 2);
    let listed = unequal.iter().chain(equal.iter().filter(|_| all));
    let rows = listed.flat_map(|drift| {
        drift.values.iter().enumerate().map(|(position, SharedValue { value, hosts })| {
            let what = if position == 0 { drift.what.clone() } else { String::new() };
            vec![what, excerpt(value, 80), compress(hosts.iter().map(String::as_str))]
        })
    });
    page.table(&["Compared", "Value", "Hosts"], &rows.collect_vec());
    if !all && !equal.is_empty() && report.hosts.len() > 1 {
        page.gap();
        let values = count(equal.len(), if unequal.is_empty() { "value" } else { "other value" });
        page.paragraph("", &format!("The hosts agree on {values}; --all lists them."));
    }
}
