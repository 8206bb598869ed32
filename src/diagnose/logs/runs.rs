//! Tells apart the runs of a job that was restarted or requeued into the same log.
//!
//! Read as one, they would be compared: a host of one run against the versions of another, or a
//! rank's old timeout against its later silence.

use std::collections::HashSet;

use itertools::Itertools;

use super::background::Background;
use super::clues::{Clue, Fact};
use super::events::{Event, Events};

/// In one file. Any that follow are read with the last of these.
const MOST_RUNS: usize = 256;
const MOST_STRETCHES: usize = 1 << 17;

/// A part of a log that may be a run: it begins with its file, or with a start after an end.
#[derive(Default)]
struct Stretch {
    first_event: usize,
    /// How many come before it in its file.
    place: usize,
    background: Background,
}

#[derive(Default)]
pub struct Stretches {
    closed: Vec<Stretch>,
    open: Stretch,
    has_ended: bool,
}

impl Stretches {
    pub fn background(&mut self) -> &mut Background {
        &mut self.open.background
    }

    pub fn open_file(&mut self, events: &mut Events) {
        self.cut(events, 0);
    }

    /// Whether a new stretch begins with this fact.
    pub fn note(&mut self, fact: Fact, events: &mut Events) -> bool {
        self.has_ended |= matches!(fact, Fact::Ended | Fact::Restarting);
        fact == Fact::Started && self.has_ended && self.cut(events, self.open.place + 1)
    }

    fn cut(&mut self, events: &mut Events, place: usize) -> bool {
        self.has_ended = false;
        if place >= MOST_RUNS || self.closed.len() >= MOST_STRETCHES {
            events.is_partial = true;
            return false;
        }
        let next = Stretch { first_event: events.all.len(), place, ..Stretch::default() };
        self.closed.push(std::mem::replace(&mut self.open, next));
        events.stretch = place;
        true
    }

    /// The last run first. Files are matched from their ends, so one without restarts, such as a
    /// kernel log, belongs to the last run.
    pub fn into_runs(mut self, events: &mut Events) -> Vec<(Vec<Event>, Background)> {
        self.closed.push(self.open);
        let ends = self.closed.iter().skip(1).map(|it| it.first_event).chain([events.all.len()]);
        let ends = ends.collect_vec();
        let mut parts = self.closed.iter().zip(&ends).map(|(it, &end)| it.first_event..end);
        let mut ages = Vec::new();
        for file in self.closed.chunk_by(|_, next| next.place > 0) {
            ages.extend(ages_of(parts.by_ref().take(file.len()).map(|part| &events.all[part])));
        }
        let mut runs: Vec<(Vec<Event>, Background)> = Vec::new();
        runs.resize_with(ages.iter().max().map_or(1, |oldest| oldest + 1), Default::default);
        let mut all = std::mem::take(&mut events.all).into_iter();
        for ((stretch, end), age) in self.closed.into_iter().zip(ends).zip(ages) {
            runs[age].0.extend(all.by_ref().take(end - stretch.first_event));
            runs[age].1.join(stretch.background);
        }
        runs
    }
}

/// For each stretch of a file, how many runs follow its own. Logs of several hosts that were joined
/// also have starts after ends, so it takes a launcher's word, or a host that starts or ends twice.
fn ages_of<'a>(stretches: impl Iterator<Item = &'a [Event]>) -> Vec<usize> {
    let mark = |event: &'a Event| {
        let Clue::Fact(fact @ (Fact::Started | Fact::SummaryHost)) = event.clue else {
            return None;
        };
        let host = event.speaker.host.as_deref();
        let task = event.speaker.task.filter(|_| host.is_none());
        (host.is_some() || task.is_some()).then_some((fact == Fact::Started, host, task))
    };
    let (mut marks, mut is_announced, mut run) = (HashSet::new(), false, 0);
    let number = |events: &'a [Event]| {
        if is_announced || events.iter().filter_map(mark).any(|it| marks.contains(&it)) {
            marks.clear();
            run += 1;
        }
        marks.extend(events.iter().filter_map(mark));
        is_announced = events.iter().any(|event| event.clue == Clue::Fact(Fact::Restarting));
        run
    };
    let numbers = stretches.map(number).collect_vec();
    numbers.iter().map(|number| run - number).collect()
}
