//! Asks for the trials that the evidence still lacks, the most telling first.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::causes::{Analysis, Subject};
use super::evidence::{End, Evidence, PARTNERS_TO_CONVICT};
use super::inquiry::{Inquiry, Once};
use super::reading::{Norm, Reading, Symptom};
use super::sides::{LINKS_TO_SPLIT, Sides};
use super::trial::{Order, Probe};
use super::warnings;
use crate::diagnose::plan::{both_ways, ring_of};
use crate::diagnose::topology::Plane;
use crate::protocol::{BackendKind, FaultKind};
use crate::units::{Bandwidth, Link, Rank};

/// The most partners that an end is tried with before the evidence is called undecided.
const MOST_PARTNERS: usize = 6;
const MOST_TRIALS_OF_A_LINK: usize = 6;
/// A full queue makes all links of a slow receiver resend, and a few paced trials tell that.
const MOST_PACED_AT_AN_END: usize = 3;
const SLOWEST_PACE: Bandwidth = Bandwidth(500_000);
/// Beyond this many ranks, a few faults cannot slow most of a ring's ends.
const MOST_RANKS_TO_CALIBRATE: usize = 32;
const MOST_REPLAYS: usize = 4;

type Rounds = Vec<Vec<Order>>;

pub struct Planner<'a> {
    inquiry: &'a Inquiry,
    evidence: &'a Evidence<'a>,
    /// In order.
    fit: &'a [Rank],
    pub done_once: Vec<Once>,
}

impl<'a> Planner<'a> {
    pub fn new(inquiry: &'a Inquiry, evidence: &'a Evidence<'a>, fit: &'a [Rank]) -> Self {
        Self { inquiry, evidence, fit, done_once: Vec::new() }
    }

    pub fn retests(&mut self) -> Rounds {
        let [down, corrupt, lossy, slow] =
            Symptom::ALL.map(|symptom| Analysis::new(self.evidence, symptom));
        let steps: [&dyn Fn(&mut Self) -> Rounds; 10] = [
            &|planner| planner.second_opinions(&down),
            &|planner| planner.pursue(&down, &down),
            &|planner| planner.links_put_off(&down, &corrupt),
            &|planner| planner.pursue(&corrupt, &down),
            &|planner| planner.paced_trials(),
            &|planner| planner.pursue(&lossy, &down),
            &|planner| planner.calibration(&down),
            &|planner| planner.pursue(&slow, &down),
            &|planner| planner.low_but_excused(),
            &|planner| planner.packet_sizes(&down),
        ];
        steps.iter().map(|step| step(self)).find(|rounds| !rounds.is_empty()).unwrap_or_default()
    }

    fn is_fit(&self, rank: Rank) -> bool {
        self.fit.binary_search(&rank).is_ok()
    }

    fn times_asked(&self, link: Link) -> usize {
        self.inquiry.asked.get(&link).copied().unwrap_or(0)
    }

    fn can_try(&self, link: &Link) -> bool {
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

    fn alone(&self, links: impl IntoIterator<Item = Link>) -> Rounds {
        let links = links.into_iter().filter(|link| self.can_try(link)).unique();
        links.map(|link| vec![Order { link, probe: Probe::Patient }]).collect()
    }

    /// Locates the causes of one symptom, and then confirms them.
    fn pursue(&self, analysis: &Analysis, down: &Analysis) -> Rounds {
        let mut rounds = self.together(self.bridges(analysis, down), |_| Probe::Screen);
        if rounds.is_empty() {
            rounds = self.together(self.witnesses(analysis, down), |_| Probe::Screen);
            // What one round shows often makes the next needless.
            rounds.truncate(1);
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
            Symptom::Slow => self.alone(to_confirm),
            _ => self.together(to_confirm, |_| Probe::Patient),
        }
    }

    /// Where no link works there is no known-good partner. Every second rank may be at fault, so
    /// try those that are two apart.
    fn second_opinions(&mut self, down: &Analysis) -> Rounds {
        let mut links = Vec::new();
        for &plane in &down.bad_planes {
            if self.first_time(Once::SecondOpinion(plane)) {
                let tried =
                    self.evidence.readings.iter().filter(|(_, reading)| reading.plane == plane);
                let ranks =
                    tried.flat_map(|(link, _)| [link.from, link.to]).sorted().dedup().collect_vec();
                let every_second =
                    |first| ranks.iter().copied().skip(first).step_by(2).collect_vec();
                let fresh = [every_second(0), every_second(1)]
                    .map(|ranks| ring_of(&ranks).step_by(2).collect_vec());
                links.extend(
                    fresh
                        .concat()
                        .into_iter()
                        .filter(|&link| self.evidence.topology.plane(link) == Some(plane)),
                );
            }
        }
        self.together(both_ways(links.into_iter()), |_| Probe::Screen)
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

    /// Whether a link is already known to be down, as part of a larger fault.
    fn is_hopeless(&self, down: &Analysis, plane: Plane, link: Link) -> bool {
        self.evidence.topology.plane(link) != Some(plane)
            || !down.explanations(plane, link).is_empty()
    }

    /// New links between sides that nothing joins yet, to tell a split from a few bad links.
    fn bridges(&self, analysis: &Analysis, down: &Analysis) -> Vec<Link> {
        let is_open = |sides: &Sides, from, to| {
            sides.crossings.get(&(from, to)).is_none_or(|it| {
                it.good == 0
                    && it.bad.len() < LINKS_TO_SPLIT
                    && it.tried < it.bad.len() + MOST_PARTNERS
            })
        };
        let mut links = Vec::new();
        for sides in &analysis.sides {
            // Two sides need comparing only if both are apart from the largest.
            let is_apart = |side| side == 0 || sides.is_split(0, side) || sides.is_split(side, 0);
            let pairs = (0..sides.sides.len())
                .array_combinations()
                .map(|[a, b]| (a, b))
                .filter(|&(a, b)| a == 0 || (is_apart(a) && is_apart(b)));
            for (a, b) in pairs.filter(|&(a, b)| is_open(sides, a, b) || is_open(sides, b, a)) {
                // Starting at another rank each time keeps one rank's fault from looking like a split.
                let turn = b + sides.crossings.get(&(a, b)).map_or(0, |crossing| crossing.tried);
                let from_turn = |side: usize| {
                    let ranks = &sides.sides[side];
                    ranks
                        .iter()
                        .cycle()
                        .skip(turn % ranks.len())
                        .take(ranks.len().min(MOST_PARTNERS))
                };
                let is_usable = |link: Link| {
                    self.can_try(&link)
                        && self.times_asked(link) == 0
                        && !self.is_hopeless(down, sides.plane, link)
                        && End::both(sides.plane, link)
                            .iter()
                            .all(|&end| analysis.culprit_at(end).is_none())
                };
                let pairs = from_turn(a)
                    .cartesian_product(from_turn(b))
                    .map(|(&from, &to)| Link { from, to });
                let usable = pairs.map(|link| {
                    [link, link.reversed()].into_iter().filter(|&it| is_usable(it)).collect_vec()
                });
                links.extend(usable.min_by_key(|links| 2 - links.len()).unwrap_or_default());
            }
        }
        links
    }

    /// For each end that is under suspicion, a link to a partner that is known to be good.
    fn witnesses(&self, analysis: &Analysis, down: &Analysis) -> Vec<Link> {
        let (evidence, symptom) = (analysis.evidence, analysis.symptom);
        let ends = evidence.showing(symptom).iter().flat_map(|&link| evidence.ends(link)).unique();
        let is_suspect = |&end: &End| {
            self.is_fit(end.rank)
                && !evidence.is_cleared(end, symptom)
                && !analysis.bad_planes.contains(&end.plane)
                && analysis.culprit_at(end).is_none_or(|culprit| culprit == end)
        };
        let mut taken: HashSet<Rank> = HashSet::new();
        // An end with a single failure is most likely innocent, and is needed as a witness itself.
        let is_bystander = |&end: &End| {
            evidence.was_ever_well(end, symptom) && evidence.bad_links(end, symptom).len() == 1
        };
        let (bystanders, others): (Vec<End>, Vec<End>) =
            ends.filter(is_suspect).partition(is_bystander);
        taken.extend(bystanders.iter().chain(&others).map(|end| end.rank));
        let mut witness = |&end: &End| {
            let mut good = self.partners(analysis, down, end);
            // A different partner for each suspect lets them share a round.
            let first = good.next()?;
            let free = std::iter::once(first).chain(good).find(|&rank| taken.insert(rank));
            Some(end.link_with(free.unwrap_or(first)))
        };
        let links = bystanders.iter().filter_map(&mut witness).collect_vec();
        if links.is_empty() { others.iter().filter_map(witness).collect() } else { links }
    }

    /// The good ranks that could still tell something about `end`, those it has not met first.
    fn partners(
        &self,
        analysis: &'a Analysis,
        down: &'a Analysis,
        end: End,
    ) -> impl Iterator<Item = Rank> {
        let (evidence, symptom) = (analysis.evidence, analysis.symptom);
        let bad = evidence.bad_links(end, symptom);
        // Two bad neighbours could still be two bad links, so it takes a third partner.
        let wants_more = evidence.accusing(end, symptom).count() <= PARTNERS_TO_CONVICT
            && bad.len() < MOST_PARTNERS;
        // Failing with one side alone is also what a member of another side would do.
        let sides = analysis.sides_on(end.plane);
        let side_of = move |rank: Rank| sides?.side_of.get(&rank).copied();
        let met: HashSet<_> = bad.iter().map(|&link| side_of(end.other_end(link).rank)).collect();
        let is_telling = move |&rank: &Rank| {
            wants_more || (side_of(rank).is_some() && !met.contains(&side_of(rank)))
        };

        let after = self.fit.partition_point(|&rank| rank <= end.rank);
        let ranks = self.fit[after..].iter().chain(&self.fit[..after]).copied().filter(is_telling);
        let good = ranks.filter(move |&partner| {
            let link = end.link_with(partner);
            let theirs = end.other_end(link);
            evidence.is_cleared(theirs, symptom)
                && evidence.is_sound(theirs)
                && self.can_try(&link)
                && !self.is_hopeless_with(down, end, link)
        });
        let reading = move |partner: Rank| evidence.readings.get(&end.link_with(partner));
        let fresh = good.clone().filter(move |&rank| {
            reading(rank).is_none() && self.times_asked(end.link_with(rank)) == 0
        });
        fresh.chain(good.filter(move |&rank| reading(rank).is_some_and(|it| it.rules_out(symptom))))
    }

    /// Like `is_hopeless`, except that an end's own conviction is what is being tested.
    fn is_hopeless_with(&self, down: &Analysis, end: End, link: Link) -> bool {
        let others = down
            .explanations(end.plane, link)
            .into_iter()
            .any(|subject| subject != Subject::End(end));
        others || self.evidence.topology.plane(link) != Some(end.plane)
    }

    fn paced_trials(&self) -> Rounds {
        let evidence = self.evidence;
        let was_paced = evidence.readings.iter().filter(|(_, reading)| reading.paced.is_some());
        let mut paced: HashMap<End, usize> =
            was_paced.flat_map(|(&link, _)| evidence.ends(link)).counts();
        let suspects = evidence
            .readings
            .iter()
            .filter(|(link, reading)| reading.may_lose() && self.can_try(link));
        let loss = |reading: &Reading| reading.measurement.map_or(0.0, |it| it.loss());
        let worst_first =
            suspects.sorted_by(|a, b| loss(b.1).total_cmp(&loss(a.1))).map(|(&link, _)| link);
        let has_room = |&link: &Link| {
            let ends = evidence.ends(link);
            let room =
                ends.iter().all(|end| paced.get(end).is_none_or(|&n| n < MOST_PACED_AT_AN_END));
            ends.iter().for_each(|&end| *paced.entry(end).or_default() += usize::from(room));
            room
        };
        self.together(worst_first.filter(has_room), |link| {
            let rate = evidence.readings[&link].measurement.map_or(0, |it| it.rate.0);
            Probe::Paced(Bandwidth(rate / 2).max(SLOWEST_PACE))
        })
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
        let never_fast = ends.filter(|&end| !by_fastest.was_ever_well(end, Symptom::Slow));
        let planner = Planner::new(self.inquiry, &by_fastest, self.fit);
        let links = never_fast
            .filter_map(|end| Some(end.link_with(planner.partners(&analysis, down, end).next()?)));
        self.together(links, |_| Probe::Screen)
    }

    /// A link that our own CPU held back beside others may show its rate alone.
    fn low_but_excused(&self) -> Rounds {
        let low = self
            .evidence
            .readings
            .iter()
            .filter(|(_, it)| it.low && it.symptom.is_none() && !it.settled);
        self.alone(low.map(|(&link, _)| link))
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
    pub fn replays(&self) -> Rounds {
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
