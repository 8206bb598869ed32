//! Chooses the further links that tell a bad end from a bad link, and both from a split.

use std::collections::HashSet;

use itertools::Itertools;

use super::causes::{Analysis, Subject};
use super::evidence::{End, PARTNERS_TO_CONVICT};
use super::planner::Planner;
use super::sides::{LINKS_TO_SPLIT, Sides};
use crate::diagnose::plan::{both_ways, ring_of};
use crate::diagnose::topology::Plane;
use crate::units::{Link, Rank};

/// The most partners that an end is tried with before the evidence is called undecided.
const MOST_PARTNERS: usize = 6;

pub struct Locator<'a> {
    pub planner: &'a Planner<'a>,
    /// Of the symptom to locate.
    pub analysis: &'a Analysis<'a>,
    /// Of the links that are down, which can tell nothing about any other symptom.
    pub down: &'a Analysis<'a>,
}

impl Locator<'_> {
    /// Whether the link is legal, and not known to be down through a fault of anything but `ends`.
    fn is_worth_trying(&self, plane: Plane, link: Link, ends: &[End]) -> bool {
        let is_in_question = |subject: &Subject| {
            self.analysis.symptom == self.down.symptom
                && matches!(subject, Subject::End(end) if ends.contains(end))
        };
        self.analysis.evidence.topology.plane(link) == Some(plane)
            && self.planner.can_try(&link)
            && self.down.explanations(plane, link).iter().all(is_in_question)
    }

    fn is_new(&self, link: Link) -> bool {
        self.planner.times_asked(link) == 0 && !self.analysis.evidence.readings.contains_key(&link)
    }

    /// The ends of the bad links, other than those whose fault is known to lie elsewhere.
    fn ends(&self) -> impl Iterator<Item = End> {
        let Analysis { evidence, symptom, bad_planes, .. } = self.analysis;
        let ends = evidence.showing(*symptom).iter().flat_map(|&link| evidence.ends(link)).unique();
        ends.filter(|&end| {
            self.planner.is_fit(end.rank)
                && (!bad_planes.contains(&end.plane) || evidence.well_in(end, *symptom).is_some())
                && self.analysis.culprit_at(end).is_none_or(|culprit| culprit == end)
        })
    }

    /// New links between sides that nothing joins yet, to tell a split from a few bad links.
    pub fn bridges(&self) -> Vec<Link> {
        // Sides become one through a pair that works both ways, not through one good link each way.
        let is_open = |sides: &Sides, from, to| {
            sides.crossings.get(&(from, to)).is_none_or(|it| {
                (it.good == 0 || !sides.is_split(to, from))
                    && it.bad.len() < LINKS_TO_SPLIT
                    && it.tried < it.bad.len() + MOST_PARTNERS
            })
        };
        let mut links = Vec::new();
        for sides in &self.analysis.sides {
            // Two sides need comparing only if both are apart from the largest.
            let pairs = (0..sides.sides.len())
                .array_combinations()
                .filter(|&[a, b]| a == 0 || (sides.is_apart(a) && sides.is_apart(b)));
            let open = pairs.filter(|&[a, b]| is_open(sides, a, b) || is_open(sides, b, a));
            links.extend(open.flat_map(|[a, b]| self.bridge(sides, a, b)));
        }
        links
    }

    fn bridge(&self, sides: &Sides, a: usize, b: usize) -> Vec<Link> {
        // Starting at another rank each time keeps one rank's fault from looking like a split.
        let turn = b + sides.crossings.get(&(a, b)).map_or(0, |crossing| crossing.tried);
        let from_turn = |side: usize| {
            let ranks = &sides.sides[side];
            ranks.iter().cycle().skip(turn % ranks.len()).take(ranks.len().min(MOST_PARTNERS))
        };
        let is_usable = |&link: &Link| {
            self.is_new(link)
                && self.is_worth_trying(sides.plane, link, &[])
                && End::both(sides.plane, link)
                    .iter()
                    .all(|&end| self.analysis.culprit_at(end).is_none())
        };
        let pairs =
            from_turn(a).cartesian_product(from_turn(b)).map(|(&from, &to)| Link { from, to });
        let usable =
            pairs.map(|link| [link, link.reversed()].into_iter().filter(is_usable).collect_vec());
        usable.min_by_key(|links| 2 - links.len()).unwrap_or_default()
    }

    /// For each end that is under suspicion, a link to a partner that is known to be good.
    pub fn witnesses(&self) -> Vec<Link> {
        let (evidence, symptom) = (self.analysis.evidence, self.analysis.symptom);
        // An end that has worked, and failed only once, is most likely innocent. It is cleared
        // first, since it is needed as a witness itself.
        let is_bystander = |&end: &End| {
            evidence.well_in(end, symptom).is_some() && evidence.bad_links(end, symptom).len() == 1
        };
        let suspects = self.ends().filter(|&end| !evidence.is_cleared(end, symptom));
        let (bystanders, others): (Vec<End>, Vec<End>) = suspects.partition(is_bystander);
        let mut taken: HashSet<Rank> =
            bystanders.iter().chain(&others).map(|end| end.rank).collect();
        let mut witness = |&end: &End| {
            let mut good = self.partners(end);
            // A different partner for each suspect lets them share a round.
            let first = good.next()?;
            let free = std::iter::once(first).chain(good).find(|&rank| taken.insert(rank));
            Some(end.link_with(free.unwrap_or(first)))
        };
        let links = bystanders.iter().filter_map(&mut witness).collect_vec();
        if links.is_empty() { others.iter().filter_map(witness).collect() } else { links }
    }

    /// The ranks that could still tell something about `end`, the most trusted first.
    pub fn partners(&self, end: End) -> impl Iterator<Item = Rank> {
        let (evidence, symptom, fit) =
            (self.analysis.evidence, self.analysis.symptom, self.planner.fit);
        let bad = evidence.bad_links(end, symptom);
        let sides = self.analysis.sides_on(end.plane);
        let side_of = move |rank: Rank| sides?.side_of.get(&rank).copied();
        let is_cut_off = move |rank: Rank| {
            sides.zip(side_of(rank)).is_some_and(|(sides, side)| side > 0 && sides.is_apart(side))
        };
        // Two bad neighbours could still be two bad links, so it takes a third partner.
        let accusers =
            evidence.accusing(end, symptom).filter(|&link| !is_cut_off(end.other_end(link).rank));
        let wants_more = accusers.count() <= PARTNERS_TO_CONVICT && bad.len() < MOST_PARTNERS;
        // Failing with one side alone is also what a member of another side would do.
        let met: HashSet<_> = bad.iter().map(|&link| side_of(end.other_end(link).rank)).collect();
        let is_of_new_side =
            move |&rank: &Rank| side_of(rank).is_some() && !met.contains(&side_of(rank));
        let is_telling = {
            let is_of_new_side = is_of_new_side.clone();
            move |rank: &Rank| (wants_more && !is_cut_off(*rank)) || is_of_new_side(rank)
        };

        let after = fit.partition_point(|&rank| rank <= end.rank);
        let ranks = fit[after..].iter().chain(&fit[..after]).copied();
        let usable = ranks.filter(is_telling).filter(move |&rank| {
            let link = end.link_with(rank);
            self.is_worth_trying(end.plane, link, &End::both(end.plane, link))
        });
        let theirs = move |rank: Rank| end.other_end(end.link_with(rank));
        let is_good = move |&rank: &Rank| {
            evidence.is_cleared(theirs(rank), symptom) && evidence.is_sound(theirs(rank))
        };
        let has_worked = move |&rank: &Rank| {
            evidence
                .readings
                .get(&end.link_with(rank))
                .is_some_and(|reading| reading.rules_out(symptom))
        };
        let new = usable.clone().filter(move |&rank| self.is_new(end.link_with(rank)));
        // In a small cluster nobody may be above suspicion. A link that worked before then does.
        let again = usable.filter(has_worked);
        let unconvicted = move |&rank: &Rank| !evidence.is_convicted(theirs(rank), symptom);
        let was_well = move |&rank: &Rank| evidence.well_in(theirs(rank), symptom).is_some();
        (new.clone().filter(is_good).chain(again.clone().filter(is_good)))
            .chain(again.filter(move |rank| unconvicted(rank) || is_of_new_side(rank)))
            .chain(new.filter(unconvicted).filter(was_well))
    }

    /// The links that could still overturn a conviction, or widen it.
    pub fn defences(&self) -> Vec<Link> {
        let (evidence, symptom) = (self.analysis.evidence, self.analysis.symptom);
        let convicted =
            self.ends().filter(|&end| evidence.is_convicted(end, symptom)).collect_vec();
        let mut links = Vec::new();
        for (plane, ends) in
            convicted.iter().copied().into_group_map_by(|end| end.plane).into_iter().sorted()
        {
            // Ranks that fail with all others, but work with each other, are a group.
            let ranks = ends.iter().map(|end| end.rank).sorted().dedup().collect_vec();
            let is_usable =
                |&link: &Link| self.is_new(link) && self.is_worth_trying(plane, link, &ends);
            links.extend(both_ways(ring_of(&ranks)).into_iter().filter(is_usable));

            for &end in &ends {
                let bad = evidence.bad_links(end, symptom);
                let works = |link: Link| {
                    evidence.readings.get(&link).is_some_and(|it| it.rules_out(symptom))
                };
                // So may a rank whose other direction works, but only with partners of its own.
                if !bad.iter().any(|link| works(link.reversed())) {
                    let candidates = self.planner.fit.iter().map(|&rank| end.link_with(rank));
                    links.extend(candidates.filter(|link| works(link.reversed())).find(is_usable));
                }
                // Bad links that happen to come last prove nothing against the good ones before.
                if !bad.iter().any(|&link| self.planner.has_relapsed(link)) {
                    let mut candidates = self.planner.fit.iter().map(|&rank| end.link_with(rank));
                    links.extend(
                        candidates
                            .find(|&link| works(link) && self.is_worth_trying(plane, link, &ends)),
                    );
                }
                // The other direction may have worked only before the fault began.
                let (opposite, began) =
                    (end.opposite(), bad.iter().map(|link| evidence.readings[link].since).min());
                let is_stale = evidence.well_in(opposite, symptom) < began
                    && evidence.bad_links(opposite, symptom).is_empty();
                links.extend(
                    is_stale
                        .then(|| self.partners(opposite).next())
                        .flatten()
                        .map(|rank| opposite.link_with(rank)),
                );
            }
        }
        links
    }
}
