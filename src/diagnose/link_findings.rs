//! Blames the smallest thing that explains the bad links: an end, else the link itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::evidence::{End, Evidence, Symptom};
use super::ranks::blame_ranks;
use super::topology::Class;
use super::trouble::Trouble;
use super::{Inquiry, Record};
use crate::protocol::FaultKind;
use crate::report::{Action, Blame, BlameKind, Code, Direction, Finding, Severity};
use crate::text::count;
use crate::units::{Bandwidth, HostId, Link};

pub fn findings(record: &Record, inquiry: &Inquiry) -> Vec<Finding> {
    let case = Case { record, inquiry, evidence: inquiry.evidence(&record.topology) };
    let symptoms = [Symptom::Unreachable, Symptom::Corrupt, Symptom::Slow];
    let mut findings = symptoms.into_iter().flat_map(|symptom| case.faults(symptom)).collect_vec();
    findings.extend(case.passed_on_retest());
    if let Some(tolerance) = inquiry.tolerance {
        findings.extend(case.faster_than_most(tolerance).into_iter().chain(case.limited_by_cpu()));
    }
    findings
}

struct Case<'a> {
    record: &'a Record,
    inquiry: &'a Inquiry,
    evidence: Evidence<'a>,
}

impl Case<'_> {
    fn faults(&self, symptom: Symptom) -> Vec<Finding> {
        let mut by_host: BTreeMap<HostId, Vec<(End, Link)>> = BTreeMap::new();
        let mut by_pair: BTreeMap<Link, Vec<Link>> = BTreeMap::new();
        let mut by_class: BTreeMap<Class, Vec<Link>> = BTreeMap::new();
        let classes = self.evidence.showing(symptom).map(|(_, reading)| reading.class);
        let dead = classes
            .counts()
            .into_iter()
            .filter(|&(class, links)| links > 2 && self.evidence.is_dead(class));
        let dead = dead.map(|(class, _)| class).collect_vec();
        for (link, reading) in self.evidence.showing(symptom) {
            let ends = self.evidence.convicted_ends(link, symptom).collect_vec();
            if dead.contains(&reading.class) {
                by_class.entry(reading.class).or_default().push(link);
            } else if ends.is_empty() && reading.settled {
                by_pair.entry(link.min(link.reversed())).or_default().push(link);
            }
            for end in ends {
                by_host.entry(self.record.ranks[end.rank.0].host).or_default().push((end, link));
            }
        }
        let classes = by_class.into_iter().map(|(class, links)| self.dead_class(class, &links));
        let hosts = by_host.into_values().map(|ends| self.bad_host(symptom, &ends));
        classes
            .chain(hosts)
            .chain(by_pair.into_values().map(|links| self.bad_link(symptom, &links)))
            .collect()
    }

    fn name(&self, link: Link) -> String {
        format!("{} to {}", self.record.label(link.from), self.record.label(link.to))
    }

    fn quote(&self, link: Link) -> String {
        match self.evidence.readings[&link].result {
            Ok(measurement) => format!("{}: {}", self.name(link), measurement.rate),
            Err(fault) => format!("{}: {}", self.name(link), fault.message),
        }
    }

    fn fails_with(&self, link: Link, kind: FaultKind) -> bool {
        self.evidence.readings[&link].result.is_err_and(|fault| fault.kind == kind)
    }

    /// How the best of these slow links compares with a healthy one.
    fn how_slow(&self, links: &[Link]) -> String {
        let readings = links.iter().map(|link| &self.evidence.readings[link]);
        let rates = readings.filter_map(|it| {
            Some((it.result.ok()?.rate, self.evidence.usual.get(&it.class)?.rate))
        });
        let say = |(rate, usual): (Bandwidth, _)| {
            format!("{rate}, {:.0}% under the usual {usual}", rate.shortfall(usual) * 100.0)
        };
        rates.max().map(say).unwrap_or_default()
    }

    fn bad_host(&self, symptom: Symptom, ends: &[(End, Link)]) -> Finding {
        let ranks = ends.iter().map(|(end, _)| end.rank).sorted().dedup().collect_vec();
        let links = ends.iter().map(|&(_, link)| link).unique().collect_vec();
        let direction = ends.iter().map(|(end, _)| end.direction).all_equal_value().ok();
        let blame = Blame { direction, ..blame_ranks(self.record, &ranks) };
        let host = self.record.host_of(ranks[0]);
        let nics = ranks.iter().filter_map(|&rank| self.record.part(rank).nic).unique().join(", ");
        let (verb, verbs) = match direction {
            Some(Direction::Send) => ("send", "sends"),
            Some(Direction::Receive) => ("receive", "receives"),
            None => ("send or receive", "sends and receives"),
        };
        let all_fail_with = |kind| links.iter().all(|&link| self.fails_with(link, kind));
        let trouble = match symptom {
            Symptom::Unreachable
                if direction == Some(Direction::Receive) && all_fail_with(FaultKind::Connect) =>
            {
                Trouble::new(
                    Code::FirewallBlocksEphemeralPorts,
                    Action::Configure,
                    format!(
                        "{host} can connect to its peers on {nics}, but accepts no connection from them"
                    ),
                    "In the firewall of {host}, allow TCP from the other hosts to all ports: NCCL and HCCL listen on random ones.",
                )
            }
            Symptom::Unreachable if all_fail_with(FaultKind::Stalled) => Trouble::new(
                Code::Unreachable,
                Action::Inspect,
                format!("{host} connects on {nics}, but cannot {verb} bulk data with any partner"),
                "Small packets pass and large ones do not: compare the MTU of that interface with its switch port's.",
            ),
            Symptom::Unreachable => Trouble::new(
                Code::Unreachable,
                Action::Inspect,
                format!("{host} cannot {verb} on {nics} with any partner"),
                "Check its address, routes and firewall, then its cable and its switch port's VLAN.",
            ),
            Symptom::Corrupt => Trouble::new(
                Code::CorruptData,
                Action::Drain,
                format!("{host} {verbs} wrong data on {nics} with every partner"),
                "Take it out of service. Test its NIC and its memory.",
            ),
            Symptom::Slow => Trouble::new(
                Code::Slow,
                Action::Drain,
                format!(
                    "{host} {verbs} slowly on {nics} with every partner: {}",
                    self.how_slow(&links)
                ),
                "Take it out of service. Check the port's negotiated speed (ethtool), the NIC's PCIe width (lspci -vv), the cable, and any traffic shaping.",
            ),
        };
        trouble.finding(blame, links.iter().map(|&link| self.quote(link)).collect())
    }

    /// `links` is one direction of a pair, or both.
    fn bad_link(&self, symptom: Symptom, links: &[Link]) -> Finding {
        let link = links[0];
        let path =
            format!("{}{}", self.name(link), if links.len() > 1 { ", and back," } else { "" });
        let (code, what) = match symptom {
            Symptom::Unreachable => (Code::Unreachable, format!("{path} carries no data")),
            Symptom::Corrupt => (Code::CorruptData, format!("{path} delivers wrong data")),
            Symptom::Slow => (Code::Slow, format!("{path} is slow: {}", self.how_slow(links))),
        };
        let mut ends =
            links.iter().flat_map(|&link| End::both(self.evidence.readings[&link].class, link));
        let (verdict, fix) = match ends.all(|end| self.evidence.is_cleared(end, symptom)) {
            true => (
                "both ends work with other partners",
                "Check what only this pair uses: the switch ports and uplinks between them, and any route or filter for their addresses.",
            ),
            false => (
                "the evidence cannot tell whether one end or the path is at fault",
                "Run the test again with one more healthy host, which tells the ends apart.",
            ),
        };
        let mut evidence = links.iter().map(|&link| self.quote(link)).collect_vec();
        evidence.push(verdict.to_owned());
        Trouble::new(code, Action::Inspect, what, fix).finding(self.blame_link(link), evidence)
    }

    fn blame_link(&self, link: Link) -> Blame {
        let ranks = vec![link.from, link.to];
        let hosts = ranks.iter().map(|&rank| self.record.host_of(rank).to_owned()).collect();
        Blame { kind: BlameKind::Link, hosts, ranks, ..Blame::default() }
    }

    /// A finding about several links that blames none of their hosts.
    fn about(&self, trouble: Trouble, links: &[Link]) -> Finding {
        trouble.finding(Blame::default(), links.iter().map(|&link| self.quote(link)).collect())
    }

    fn dead_class(&self, class: Class, links: &[Link]) -> Finding {
        let what = format!(
            "none of the {} links tried ({}) works",
            links.len(),
            self.record.topology.class_name(class)
        );
        let fix = "No one host stands out. Check that this interface is the one that joins the hosts, then their common firewall rules, MTU and switch.";
        self.about(Trouble::new(Code::Unreachable, Action::Inspect, what, fix), links)
    }

    fn passed_on_retest(&self) -> Option<Finding> {
        let works = self.evidence.readings.iter().filter(|(_, reading)| reading.result.is_ok());
        let failed_once = works.filter_map(|(&link, _)| {
            let fault =
                self.inquiry.trials[&link].iter().find_map(|trial| trial.result.as_ref().err())?;
            Some(format!("{}: {}", self.name(link), fault.message))
        });
        let evidence = failed_once.collect_vec();
        let what = format!(
            "{} failed at first, and passed when given more time",
            count(evidence.len(), "link")
        );
        let fix = "Run the test again. If the same link returns, look for packet loss or a flapping port.";
        let trouble =
            Trouble::new(Code::Unreachable, Action::Inspect, what, fix).severity(Severity::Warning);
        (!evidence.is_empty()).then(|| trouble.finding(Blame::default(), evidence))
    }

    /// If most hosts are slow then slow is usual, and only the few fast links give it away.
    fn faster_than_most(&self, tolerance: f64) -> Option<Finding> {
        let is_faster = |link: &&Link| {
            let reading = self.evidence.readings.get(link);
            let rates =
                reading.and_then(|it| Some((it.result.ok()?, self.evidence.usual.get(&it.class)?)));
            rates.is_some_and(|(own, usual)| {
                !own.noisy
                    && !own.cpu_limited
                    && !usual.cpu_limited
                    && usual.rate.shortfall(own.rate) > tolerance
            })
        };
        let faster = self.inquiry.planned.iter().filter(is_faster).copied().collect_vec();
        let usual = self.evidence.usual.get(&self.evidence.readings[faster.first()?].class)?.rate;
        let what = format!(
            "most links run at {usual}, but {} well above that",
            count(faster.len(), "link")
        );
        let fix = "If the hosts should be alike, most of them are slow. Test each kind of host by itself.";
        Some(self.about(
            Trouble::new(Code::Slow, Action::Inspect, what, fix).severity(Severity::Warning),
            &faster,
        ))
    }

    fn limited_by_cpu(&self) -> Option<Finding> {
        // Inside a host there is no NIC, and the CPU is always the limit.
        let across =
            self.evidence.readings.iter().filter(|(_, reading)| reading.class != Class::InHost);
        let limited = across
            .filter(|(_, it)| it.result.is_ok_and(|measured| measured.cpu_limited))
            .collect_vec();
        let low =
            limited.iter().filter(|(_, reading)| reading.low).map(|&(&link, _)| link).collect_vec();
        let what = format!(
            "the hosts' CPUs, not the network, set the rate of {}",
            count(limited.len(), "link")
        );
        let fix = "These links are at least this fast. To find their limit, use --streams 4 or more on idle hosts.";
        let trouble = Trouble::new(Code::MeasurementLimited, Action::Configure, what, fix);
        (!limited.is_empty()).then(|| self.about(trouble.severity(Severity::Note), &low))
    }
}
