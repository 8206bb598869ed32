//! The axes and the scale of a heat map, in the terminal or on a page.

use std::collections::HashMap;

use itertools::Itertools;

use super::{LinkEnd, LinkReport, Report, Status};
use crate::units::{Bandwidth, median};

pub struct Grid<'a> {
    /// Of the rows, and so of the columns.
    pub names: Vec<String>,
    /// `None` within a lone host, where it is the ranks that are compared.
    hosts: Option<HashMap<&'a str, usize>>,
    usual: HashMap<&'a String, Bandwidth>,
}

impl<'a> Grid<'a> {
    /// `None` if there is nothing to draw.
    pub fn of(report: &'a Report) -> Option<Self> {
        report.planned_links().next()?;
        let hosts = report.hosts.iter().map(|host| host.name.as_str());
        let (names, hosts) = match report.hosts.len() {
            1 => (report.ranks.iter().map(|rank| format!("rank {}", rank.rank)).collect(), None),
            _ => (hosts.clone().map(str::to_owned).collect(), Some(hosts.zip(0..).collect())),
        };
        let healthy = report.links.iter().filter(|link| link.status == Status::Ok);
        let rates =
            healthy.filter_map(|link| Some((&link.class, link.bytes_per_second?))).into_group_map();
        let usual = rates.into_iter().filter_map(|(class, rates)| Some((class, median(rates)?)));
        Some(Self { names, hosts, usual: usual.collect() })
    }

    pub fn position(&self, end: &LinkEnd) -> usize {
        self.hosts.as_ref().map_or(end.rank.0, |hosts| hosts[end.host.as_str()])
    }

    /// The link's rate, as a fraction of the median of the healthy links of its class.
    pub fn share(&self, link: &LinkReport) -> Option<f64> {
        Some(1.0 - link.bytes_per_second?.shortfall(*self.usual.get(&link.class)?))
    }
}
