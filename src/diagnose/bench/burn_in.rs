//! Finds the stalls and dips in the windows of a burn-in.

use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::diagnose::trouble::Trouble;
use crate::protocol::bench::{Lap, Timing};
use crate::report::{
    Action, Blame, BurnIn, Code, Finding, Incident, IncidentKind, Severity, SizeResult,
    spell_gigabytes,
};
use crate::text::count;
use crate::units::median;

/// A stall is longer than the usual by this, and by this many operations. One TCP resend is 200 ms.
const STALL: Duration = Duration::from_millis(150);
const STALL_OPERATIONS: u32 = 2;
/// A dip is measured from the best level that held over this many windows.
const SUSTAINED: usize = 5;
const MOST_INCIDENTS: usize = 1000;

pub struct Window {
    /// From the start of the burn-in, on the controller's clock.
    began: Duration,
    ended: Duration,
    operations: usize,
    each: Duration,
    busbw: f64,
    wrong: Option<u64>,
    longest: Lap,
    /// Of the rank that waited least, so that a late order is no stall.
    untimed: Duration,
}

impl Window {
    pub fn new(
        [began, ended]: [Duration; 2],
        operations: usize,
        result: &SizeResult,
        timings: &[Vec<Timing>],
    ) -> Self {
        let laps = timings.iter().flatten().map(|it| it.longest);
        let least = |world: &Vec<Timing>| world.iter().map(|it| it.untimed).min();
        Self {
            began,
            ended,
            operations,
            each: Duration::try_from_secs_f64(result.seconds.0).unwrap_or_default(),
            busbw: result.busbw,
            wrong: result.wrong,
            longest: laps.max_by_key(|lap| lap.took).unwrap_or_default(),
            untimed: timings.iter().filter_map(least).max().unwrap_or_default(),
        }
    }
}

pub struct Windows {
    pub began: SystemTime,
    pub bytes: u64,
    /// How far busbw may fall, as a fraction.
    pub tolerance: f64,
    pub all: Vec<Window>,
}

impl Windows {
    fn incident(
        &self,
        kind: IncidentKind,
        after: Duration,
        took: Duration,
        busbw: f64,
    ) -> Incident {
        let at = humantime::format_rfc3339_millis(self.began + after).to_string();
        Incident { kind, at, after_seconds: after.into(), seconds: took.into(), busbw }
    }

    /// The best busbw that was sustained. A median would hide a dip that lasts half of the time.
    fn level(&self) -> f64 {
        let runs = self.all.windows(SUSTAINED.min(self.all.len()).max(1));
        runs.filter_map(|run| median(run.iter().map(|it| it.busbw))).fold(0.0, f64::max)
    }

    fn incidents(&self) -> Vec<Incident> {
        let usual = |time: fn(&Window) -> Duration| {
            -median(self.all.iter().map(|it| -time(it).as_secs_f64())).unwrap_or_default()
        };
        let usual_untimed = Duration::from_secs_f64(usual(|it| it.untimed).abs());
        let stall = |window: &Window| {
            // Against the window's other operations, so that a slow stretch is a dip.
            let others =
                (window.each * window.operations as u32).saturating_sub(window.longest.took);
            let each = others / (window.operations as u32 - 1).max(1);
            let limit = STALL + each * STALL_OPERATIONS;
            let (after, took) = match (window.longest, window.untimed.saturating_sub(usual_untimed))
            {
                (Lap { began, took }, _) if took > each + limit => (window.began + began, took),
                (_, excess) if excess > limit + 2 * each => (window.began, excess),
                _ => return None,
            };
            Some(self.incident(IncidentKind::Stall, after, took, window.busbw))
        };
        let floor = self.level() * (1.0 - self.tolerance);
        let is_dip = |window: &Window| window.busbw < floor && stall(window).is_none();
        let dip = |run: &[Window]| {
            let (began, ended) = (run[0].began, run[run.len() - 1].ended);
            let least = run.iter().map(|it| it.busbw).fold(f64::MAX, f64::min);
            self.incident(IncidentKind::Dip, began, ended - began, least)
        };
        let runs = self.all.chunk_by(|a, b| is_dip(a) == is_dip(b));
        let dips = runs.filter(|run| is_dip(&run[0])).map(dip);
        let all = self.all.iter().filter_map(stall).chain(dips);
        all.sorted_by(|a, b| b.seconds.0.total_cmp(&a.seconds.0)).collect()
    }

    pub fn report(&self) -> Option<BurnIn> {
        let busbw = self.all.iter().map(|it| it.busbw);
        let incidents = self.incidents().into_iter().take(MOST_INCIDENTS);
        Some(BurnIn {
            bytes: self.bytes,
            seconds: self.all.last()?.ended.into(),
            operations: self.all.iter().map(|it| it.operations as u64).sum(),
            median_busbw: median(busbw.clone())?,
            least_busbw: busbw.fold(f64::MAX, f64::min),
            wrong: self.all.iter().map(|it| it.wrong).sum(),
            incidents: incidents.sorted_by(|a, b| a.at.cmp(&b.at)).collect(),
        })
    }

    pub fn findings(&self) -> Vec<Finding> {
        let (stalls, dips): (Vec<_>, Vec<_>) =
            self.incidents().into_iter().partition(|it| it.kind == IncidentKind::Stall);
        let fix = "Look at what the hosts' and switches' logs show for those times. To find a \
                   link that flaps or slows, run ring-test --duration.";
        let finding = |code, what: String, incidents: &[Incident]| {
            let line = |it: &Incident| {
                let Incident { at, after_seconds, seconds, busbw, .. } = it;
                let low = format!(", down to {} GB/s", spell_gigabytes(*busbw));
                let low = if it.kind == IncidentKind::Dip { &low } else { "" };
                format!("at {at}, {after_seconds} in, for {seconds}{low}")
            };
            let trouble =
                Trouble::new(code, Action::Inspect, what, fix).severity(Severity::Warning);
            let evidence = incidents.iter().map(line).collect();
            (!incidents.is_empty()).then(|| trouble.finding(Blame::default(), evidence))
        };
        let stalled = format!("the burn-in had {}", count(stalls.len(), "stall"));
        let dipped = format!(
            "the burn-in had {} of over {:.0}% from {} GB/s",
            count(dips.len(), "dip"),
            100.0 * self.tolerance,
            spell_gigabytes(self.level())
        );
        let findings =
            [finding(Code::RankStalled, stalled, &stalls), finding(Code::Slow, dipped, &dips)];
        findings.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Windows of 50 operations, from the milliseconds of the usual one and of the longest.
    fn incidents(windows: impl IntoIterator<Item = (u64, u64)>) -> Vec<String> {
        let (ms, mut now) = (Duration::from_millis, Duration::ZERO);
        let window = |(usual, longest): (u64, u64)| {
            let (began, took) = (now, ms(49 * usual + longest));
            now += took;
            Window {
                began,
                ended: now,
                operations: 50,
                each: took / 50,
                busbw: 1.0 / took.as_secs_f64(),
                wrong: Some(0),
                longest: Lap { began: ms(100), took: ms(longest) },
                untimed: ms(2 * usual),
            }
        };
        let all = windows.into_iter().map(window).collect();
        let windows = Windows { began: SystemTime::UNIX_EPOCH, bytes: 1, tolerance: 0.15, all };
        let short = |it: Incident| format!("{:?} {} {}", it.kind, &it.at[17..], it.seconds);
        windows.report().unwrap().incidents.into_iter().map(short).collect()
    }

    #[test]
    fn jitter_is_no_incident() {
        assert_eq!(incidents([(10, 10), (11, 30), (10, 60), (10, 12), (10, 10)]), [""; 0]);
    }

    #[test]
    fn a_stall_has_its_time_and_is_not_also_a_dip() {
        let windows = [(10, 10), (10, 10), (10, 900), (10, 10), (10, 10)];
        assert_eq!(incidents(windows), ["Stall 01.100Z 900 ms"]);
    }

    #[test]
    fn a_dip_is_found_even_if_it_lasts_most_of_the_time() {
        let windows = [(10, 10); 4].into_iter().chain([(200, 200); 9]);
        assert_eq!(incidents(windows), ["Dip 02.000Z 90.0 s"]);
    }
}
