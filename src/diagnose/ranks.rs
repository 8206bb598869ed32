//! Findings for ranks that failed by themselves, and for handshakes that no link explains.

use itertools::Itertools;

use super::trouble::Trouble;
use super::{Breakdown, RankFault, Record};
use crate::protocol::{Fault, FaultKind, Phase};
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::units::{Rank, Seconds};

pub fn findings(record: &Record) -> Vec<Finding> {
    let faulty = (0..)
        .map(Rank)
        .zip(&record.ranks)
        .filter_map(|(rank, it)| Some((rank, it, it.fault.as_ref()?)));
    let faulty = faulty.map(|(rank, it, fault)| (describe(fault, it.phase), rank)).collect_vec();
    // Ranks that failed in the very same way have one cause.
    let alike = faulty.iter().cloned().into_group_map();
    let finding = |symptom @ (code, what, fix): &(Code, String, &'static str)| {
        let ranks = &alike[symptom];
        let output = match &record.ranks[ranks[0].0].fault {
            Some(RankFault::Died { output, .. }) => output.as_slice(),
            _ => &[],
        };
        let output = output.iter().map(|line| format!("it printed: {line}"));
        let evidence = victims(record, ranks.iter().copied()).into_iter().chain(output).collect();
        let what = format!("{} {what}", record.describe(ranks.iter().copied()));
        Trouble::new(*code, Action::Inspect, what, fix)
            .finding(blame_ranks(record, ranks), evidence)
    };
    let own = faulty.iter().map(|(symptom, _)| symptom).unique().map(finding);
    let unexplained = record.breakdowns.iter().filter(|breakdown| !breakdown.explained);
    let unexplained =
        unexplained.sorted_by_key(|it| !it.is_corrupt()).unique_by(|it| it.members[0]);
    own.chain(unexplained.map(|breakdown| breakdown.finding(record))).collect()
}

fn describe(fault: &RankFault, phase: Phase) -> (Code, String, &'static str) {
    let stuck = "Look in the kernel log (dmesg) of {host} for a hung task, and for whatever stopped the process.";
    match fault {
        RankFault::Died { exit, .. } => (
            Code::RankDied,
            format!("{exit} in the {phase} phase"),
            "Look in the kernel log (dmesg) of {host} for an out-of-memory kill or a crash.",
        ),
        RankFault::Frozen => (Code::RankStalled, format!("froze in the {phase} phase"), stuck),
        RankFault::Overdue(deadline) => {
            let what = format!("did not finish the {phase} phase in {}", Seconds::from(*deadline));
            (Code::RankStalled, what, stuck)
        }
        RankFault::Failed(fault) => (
            Code::RankFailed,
            format!("failed in the {phase} phase: {fault}"),
            "Mend what the message names on {host}, and run the test again.",
        ),
    }
}

/// Blames the hosts of `ranks`, and names the part if they all have the same.
pub fn blame_ranks(record: &Record, ranks: &[Rank]) -> Blame {
    Blame {
        kind: BlameKind::Host,
        hosts: ranks.iter().map(|&rank| record.host_of(rank).to_owned()).unique().collect(),
        direction: None,
        ranks: ranks.to_vec(),
        part: ranks.iter().map(|&rank| record.part(rank)).all_equal_value().unwrap_or_default(),
    }
}

/// Says who was held up by `culprits`, if anyone was.
pub fn victims(record: &Record, culprits: impl Iterator<Item = Rank>) -> Option<String> {
    let victims = culprits.flat_map(|rank| record.ranks[rank.0].held_up.iter().copied());
    let mut victims = victims.peekable();
    victims.peek()?;
    Some(format!("{} only waited for it", record.describe(victims)))
}

impl Breakdown {
    fn is_corrupt(&self) -> bool {
        self.faults.iter().any(|(_, fault)| fault.kind == FaultKind::Corrupt)
    }

    fn finding(&self, record: &Record) -> Finding {
        let said = |(rank, fault): &(Rank, Fault)| match fault
            .peer
            .and_then(|peer| self.members.get(peer))
        {
            Some(&peer) => format!("{}, with {}: {fault}", record.label(*rank), record.label(peer)),
            None => format!("{}: {fault}", record.label(*rank)),
        };
        let faults = self.faults.iter().sorted_by_key(|(_, fault)| std::cmp::Reverse(fault.kind));
        let members = record.describe(self.members.iter().copied());
        let recovered = self.members.iter().all(|rank| record.ranks[rank.0].phase == Phase::Done);
        let (code, what) = match self.is_corrupt() {
            true => (Code::CorruptData, format!("{members} got wrong data")),
            false => (
                Code::RendezvousIncomplete,
                format!("{members} did not finish the {} phase", self.phase),
            ),
        };
        let sequel = if recovered {
            "a second attempt passed"
        } else {
            "no one link or rank shows the cause"
        };
        let fix = "Run ring-test, which moves more data over each link. If the hosts are only slow, raise --timeout.";
        let severity =
            if recovered && !self.is_corrupt() { Severity::Warning } else { Severity::Error };
        Trouble::new(code, Action::Inspect, format!("{what}, and {sequel}"), fix)
            .severity(severity)
            .finding(Blame::default(), faults.map(said).collect())
    }
}
