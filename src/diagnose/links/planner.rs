//! Asks for the trials that the evidence still lacks, the most telling first.

use std::collections::HashSet;

use itertools::Itertools;

use super::causes::{Analysis, Subject};
use super::evidence::Evidence;
use super::inquiry::{Inquiry, Once};
use super::locator::Locator;
use super::reading::{Norm, Reading, Symptom};
use super::trial::{Order, Probe};
use super::warnings;
use crate::diagnose::plan::{both_ways, ring_of};
use crate::diagnose::topology::Plane;
use crate::protocol::{BackendKind, FaultKind};
use crate::units::{Bandwidth, Link, Rank};

const MOST_TRIALS_OF_A_LINK: usize = 8;
/// A full queue makes all links of a slow receiver or uplink resend, and a few paced trials tell that.
const MOST_PACED_AT_ONE_PLACE: usize = 3;
const SLOWEST_PACE: Bandwidth = Bandwidth(500_000);
/// Beyond this many ranks, a few faults cannot slow most of a ring's ends.
const MOST_RANKS_TO_CALIBRATE: usize = 32;
const MOST_RANKS_FOR_CHORDS: usize = 6;
const MOST_ROUNDS_ALONE: usize = 32;
const MOST_REPLAYS: usize = 4;

type Rounds = Vec<Vec<Order>>;
type Step<'a> = dyn Fn(&mut Planner) -> Rounds + 'a;

pub struct Planner<'a> {
    inquiry: &'a Inquiry,
    evidence: &'a Evidence<'a>,
    /// In order.
    pub fit: &'a [Rank],
    pub done_once: Vec<Once>,
}

impl<'a> Planner<'a> {
    pub fn new(inquiry: &'a Inquiry, evidence: &'a Evidence<'a>, fit: &'a [Rank]) -> Self {
        Self { inquiry, evidence, fit, done_once: Vec::new() }
    }

    pub fn retests(&mut self) -> Rounds {
        let [down, corrupt, lossy, slow] =
            Symptom::ALL.map(|symptom| Analysis::new(self.evidence, symptom));
        let steps: [&Step; 10] = [
            &|planner| planner.second_opinions(&down),
            &|planner| planner.pursue(&down, &down),
            &|planner| planner.links_put_off(&down, &corrupt),
            &|planner| planner.pursue(&corrupt, &down),
            &|planner| planner.chords(),
            &|planner| planner.calibration(&down),
            &|planner| planner.pursue(&slow, &down),
            &|planner| planner.paced_trials(&slow),
            &|planner| planner.pursue(&lossy, &down),
            &|planner| planner.low_but_excused(&slow),
        ];
        steps.iter().map(|step| step(self)).find(|rounds| !rounds.is_empty()).unwrap_or_default()
    }

    pub fn is_fit(&self, rank: Rank) -> bool {
        self.fit.binary_search(&rank).is_ok()
    }

    /// Whether the link was well before it went bad.
    pub fn has_relapsed(&self, link: Link) -> bool {
        self.inquiry.trials[&link]
            .1
            .first()
            .is_some_and(|first| first.round < self.evidence.readings[&link].since)
    }

    pub fn times_asked(&self, link: Link) -> usize {
        self.inquiry.asked.get(&link).copied().unwrap_or(0)
    }

    pub fn can_try(&self, link: &Link) -> bool {
        self.is_fit(link.from)
            && self.is_fit(link.to)
            && self.times_asked(*link) < MOST_TRIALS_OF_A_LINK
    }

    fn first_time(&mut self, once: Once) -> bool {
        self.done_once.push(once);
        !self.inquiry.done_once.contains(&once)
    }

    fn together(
        &self,
        links: impl IntoIterator<Item = Link>,
        probe: impl Fn(Link) -> Probe,
    ) -> Rounds {
        let rounds = self
            .evidence
            .topology
            .rounds(links.into_iter().filter(|link| self.can_try(link)).unique());
        let order = |link| Order { link, probe: probe(link) };
        rounds.into_iter().map(|round| round.into_iter().map(order).collect()).collect()
    }

    fn alone(
        &self,
        links: impl IntoIterator<Item = Link>,
        probe: impl Fn(Link) -> Probe,
    ) -> Rounds {
        let links = links.into_iter().filter(|link| self.can_try(link)).unique().collect_vec();
        // Very many suspects are most likely congestion, which a sparse round already removes.
        let screened_only =
            links.iter().copied().filter(|&link| self.times_asked(link) == 1).collect_vec();
        let at_once = screened_only.len().div_ceil(MOST_ROUNDS_ALONE);
        if at_once > 1 {
            let rounds = self.together(screened_only, probe);
            return rounds
                .iter()
                .flat_map(|round| round.chunks(at_once).map(<[Order]>::to_vec))
                .collect();
        }
        links.into_iter().map(|link| vec![Order { link, probe: probe(link) }]).collect()
    }

    fn paced(&self, link: Link) -> Probe {
        let rate = self.evidence.readings[&link].measurement.map_or(0, |it| it.rate.0);
        Probe::Paced(Bandwidth(rate / 2).max(SLOWEST_PACE))
    }

    /// Locates the causes of one symptom, and then confirms them.
    fn pursue(&mut self, analysis: &Analysis, down: &Analysis) -> Rounds {
        let locator = Locator { planner: self, analysis, down };
        let mut rounds = self.together(locator.bridges(), |_| Probe::Screen);
        if rounds.is_empty() {
            rounds = self.together(locator.witnesses(), |_| Probe::Screen);
            // What one round shows often makes the next needless.
            rounds.truncate(1);
        }
        if rounds.is_empty() {
            rounds = self.together(locator.defences(), |_| Probe::Screen);
        }
        if rounds.is_empty() && analysis.symptom == Symptom::Unreachable {
            rounds = self.packet_sizes(analysis);
        }
        if !rounds.is_empty() {
            return rounds;
        }
        let readings = &self.evidence.readings;
        let to_confirm = analysis.causes().into_iter().flat_map(|cause| {
            let wanted = cause.unconfirmed(self.evidence);
            let open = cause
                .links
                .into_iter()
                .filter(|link| !readings[link].settled && self.can_try(link));
            // The fastest is the likeliest to prove the suspicion wrong.
            open.sorted_by_key(|link| readings[link].measurement.map(|it| it.rate))
                .rev()
                .take(wanted)
        });
        match analysis.symptom {
            Symptom::Slow => self.alone(to_confirm, |_| Probe::Patient),
            Symptom::Loss => self.alone(to_confirm, |link| self.paced(link)),
            _ => self.together(to_confirm, |_| Probe::Patient),
        }
    }

    /// Where no link works there is no known-good partner. Ranks that are close in the list are
    /// the likeliest to share a switch, and every second rank may be at fault.
    fn second_opinions(&mut self, down: &Analysis) -> Rounds {
        let mut links = Vec::new();
        for &plane in &down.bad_planes {
            if self.first_time(Once::SecondOpinion(plane)) {
                let tried =
                    self.evidence.readings.iter().filter(|(_, reading)| reading.plane == plane);
                let ranks =
                    tried.flat_map(|(link, _)| [link.from, link.to]).sorted().dedup().collect_vec();
                let is_legal = |&link: &Link| self.evidence.topology.plane(link) == Some(plane);
                let neighbours = both_ways(ring_of(&ranks).step_by(2));
                let fresh = two_apart(&ranks)
                    .into_iter()
                    .chain(neighbours)
                    .filter(|&link| self.times_asked(link) == 0);
                links.extend(fresh.filter(is_legal));
            }
        }
        self.together(links, |_| Probe::Screen)
    }

    fn links_put_off(&self, down: &Analysis, corrupt: &Analysis) -> Rounds {
        let is_open = |&link: &Link| {
            let plane = self
                .evidence
                .topology
                .plane(link)
                .filter(|_| !self.evidence.readings.contains_key(&link));
            plane.is_some_and(|plane| {
                [down, corrupt].iter().all(|it| it.explanations(plane, link).is_empty())
            })
        };
        self.together(self.inquiry.put_off.iter().copied().filter(is_open), |_| Probe::Screen)
    }

    fn paced_trials(&self, slow: &Analysis) -> Rounds {
        let evidence = self.evidence;
        // Whatever could be the narrow place of a link.
        let places = |link: Link| {
            let ends = evidence.ends(link).map(Subject::End);
            slow.explanations(evidence.readings[&link].plane, link)
                .into_iter()
                .chain(ends)
                .sorted()
                .dedup()
        };
        let was_paced = evidence.readings.iter().filter(|(_, reading)| reading.paced.is_some());
        let mut paced = was_paced.flat_map(|(&link, _)| places(link)).counts();
        let suspects = evidence
            .readings
            .iter()
            .filter(|(link, reading)| reading.may_lose() && self.can_try(link));
        let loss = |reading: &Reading| reading.measurement.map_or(0.0, |it| it.loss());
        let worst_first =
            suspects.sorted_by(|a, b| loss(b.1).total_cmp(&loss(a.1))).map(|(&link, _)| link);
        let has_room = |&link: &Link| {
            let room = places(link)
                .all(|place| paced.get(&place).is_none_or(|&n| n < MOST_PACED_AT_ONE_PLACE));
            places(link).for_each(|place| *paced.entry(place).or_default() += usize::from(room));
            room
        };
        self.together(worst_first.filter(has_room), |link| self.paced(link))
    }

    /// If every second host of a small ring is slow, all its links read alike.
    fn chords(&mut self) -> Rounds {
        let evidence = self.evidence;
        if evidence.limits.tolerance >= 1.0 || !self.first_time(Once::Chords) {
            return Vec::new();
        }
        let on_rails =
            evidence.readings.iter().filter(|(_, it)| matches!(it.plane, Plane::Rail(_)));
        let rails = on_rails.map(|(link, it)| (it.plane, link.from)).unique().into_group_map();
        let small = rails
            .into_iter()
            .filter(|(_, ranks)| (4..=MOST_RANKS_FOR_CHORDS).contains(&ranks.len()));
        let links = small.sorted().flat_map(|(_, ranks)| two_apart(&ranks));
        self.together(links.filter(|&link| self.times_asked(link) == 0), |_| Probe::Screen)
    }

    /// A healthy host between two slow ones looks slow, and in a small ring such hosts can set the
    /// median. So where some links are faster than usual, every end gets a chance with those.
    fn calibration(&mut self, down: &Analysis) -> Rounds {
        let is_small = self.fit.len() <= MOST_RANKS_TO_CALIBRATE;
        if !is_small
            || warnings::faster_than_usual(self.evidence).is_empty()
            || !self.first_time(Once::Calibration)
        {
            return Vec::new();
        }
        let by_fastest = self.inquiry.evidence(self.evidence.topology, Norm::Fastest);
        let analysis = Analysis::new(&by_fastest, Symptom::Slow);
        let ends = by_fastest
            .showing(Symptom::Slow)
            .iter()
            .flat_map(|&link| by_fastest.ends(link))
            .unique();
        let never_fast = ends.filter(|&end| by_fastest.well_in(end, Symptom::Slow).is_none());
        let locator = Locator { planner: self, analysis: &analysis, down };
        let links = never_fast.filter_map(|end| Some(end.link_with(locator.partners(end).next()?)));
        self.together(links, |_| Probe::Screen)
    }

    /// A link that our own CPU held back beside others may show its rate alone.
    fn low_but_excused(&self, slow: &Analysis) -> Rounds {
        let low = self
            .evidence
            .readings
            .iter()
            .filter(|(_, it)| it.low && it.symptom.is_none() && !it.settled);
        let unexplained = low.filter(|&(&link, it)| slow.explanations(it.plane, link).is_empty());
        self.alone(unexplained.map(|(&link, _)| link), |_| Probe::Patient)
    }

    /// One for each cause that lets connections through but stalls their data.
    fn packet_sizes(&mut self, down: &Analysis) -> Rounds {
        let evidence = self.evidence;
        let stalls = |link: &Link| {
            evidence.topology.seats[&link.from].backend == BackendKind::Tcp
                && evidence.readings[link]
                    .fault
                    .is_some_and(|fault| fault.kind == FaultKind::Stalled)
        };
        let links =
            down.causes().into_iter().filter_map(|cause| cause.links.into_iter().find(stalls));
        let links = links.filter(|&link| self.first_time(Once::PacketSize(link))).collect_vec();
        self.together(links, |_| Probe::PacketSize)
    }

    /// The screen's rounds that had links which were slow only then, to see if that repeats.
    pub fn replays(&mut self) -> Rounds {
        if !self.first_time(Once::Replays) {
            return Vec::new();
        }
        let recovered: HashSet<Link> =
            warnings::slow_only_at_first(self.inquiry, self.evidence).collect();
        let rounds = self
            .inquiry
            .screened
            .iter()
            .filter(|round| round.iter().any(|link| recovered.contains(link)));
        let again = |round: &Vec<Link>| {
            let works = round.iter().filter(|link| {
                self.evidence.readings.get(link).is_some_and(|it| it.fault.is_none())
            });
            works.map(|&link| Order { link, probe: Probe::Screen }).collect()
        };
        rounds.take(MOST_REPLAYS).map(again).collect()
    }
}

/// Disjoint pairs of ranks that have one between them, both ways.
fn two_apart(ranks: &[Rank]) -> Vec<Link> {
    let pairs = ranks.iter().zip(ranks.iter().skip(2)).enumerate().filter(|(at, _)| at % 4 < 2);
    both_ways(pairs.map(|(_, (&from, &to))| Link { from, to }))
}
