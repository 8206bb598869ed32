//! Findings for ranks that failed by themselves, and for handshakes that no link explains.

use itertools::Itertools;

use super::logs::{CANNOT_DECIDE, LastWords, recognise};
use super::trouble::{HostTrouble, Trouble};
use super::{Breakdown, RankFault, Record};
use crate::protocol::{Fault, FaultKind, Phase};
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::units::{Rank, Seconds};

/// The rank that notices one of these fails, though its host may be the one that is right.
const OF_A_PEER: [Code; 6] = [
    Code::LibraryVersionMismatch,
    Code::CollectiveMismatch,
    Code::EnvDiffersAcrossRanks,
    Code::HcclTlsMismatch,
    Code::WrongHcaSelected,
    Code::HostnameResolvesToLoopback,
];

pub fn findings(record: &Record) -> Vec<Finding> {
    let faulty = (0..)
        .map(Rank)
        .zip(&record.ranks)
        .filter_map(|(rank, it)| Some((explain(it.fault.as_ref()?, it.phase), rank)));
    let faulty = faulty.collect_vec();
    // Ranks that failed in the very same way have one cause.
    let alike = faulty.iter().cloned().into_group_map();
    let finding = |trouble: &Trouble| {
        let ranks = &alike[trouble];
        let words = record.ranks[ranks[0].0].fault.iter().flat_map(last_words);
        let evidence = victims(record, ranks.iter().copied()).into_iter().chain(words).collect();
        let mut blame = record.blame(ranks);
        let who = match &record.ranks[ranks[0].0].fault {
            Some(RankFault::Failed(Fault {
                kind: FaultKind::NotShared | FaultKind::NotWritable,
                ..
            })) => {
                blame.kind = BlameKind::File;
                record.hosts_of(ranks)
            }
            _ => record.describe(ranks.iter().copied()),
        };
        let faults =
            ranks.iter().filter_map(|&rank| Some((rank, record.ranks[rank.0].fault.as_ref()?)));
        let lines = faults.map(|(rank, fault)| match fault {
            RankFault::Died { output, .. } => (rank, output.clone()),
            RankFault::Failed(fault) => (rank, words_of(fault)),
            RankFault::Frozen | RankFault::Overdue(_) => (rank, Vec::new()),
        });
        with_cause(record, trouble.clone().said_of(&who).finding(blame, evidence), lines.collect())
    };
    let own = faulty.iter().map(|(trouble, _)| trouble).unique().map(finding);
    let unexplained = record.breakdowns.iter().filter(|breakdown| !breakdown.explained);
    let unexplained =
        unexplained.sorted_by_key(|it| !it.is_corrupt()).unique_by(|it| it.members[0]);
    let of_breakdown = |breakdown: &Breakdown| {
        let lines = breakdown.faults.iter().map(|(rank, fault)| (*rank, words_of(fault)));
        with_cause(record, breakdown.finding(record), lines.collect())
    };
    own.chain(unexplained.map(of_breakdown)).collect()
}

fn words_of(fault: &Fault) -> Vec<String> {
    fault.log.iter().chain([&fault.message]).cloned().collect()
}

/// Where a finding names only a symptom, and the ranks' own words show its cause.
fn with_cause(record: &Record, mut finding: Finding, words: Vec<(Rank, Vec<String>)>) -> Finding {
    let is_own_fault = matches!(finding.code, Code::RankDied | Code::RankFailed);
    let is_breakdown = finding.blame.hosts.is_empty()
        && finding.severity == Severity::Error
        && matches!(finding.code, Code::RankStalled | Code::RendezvousIncomplete);
    if !is_own_fault && !is_breakdown {
        return finding;
    }
    let last_words = words.iter().map(|(rank, lines)| LastWords {
        host: record.host_of(*rank),
        rank: *rank,
        lines,
        exit: None,
    });
    let mut causes = recognise(&last_words.collect_vec()).into_iter();
    let Some(cause) = causes.find(|cause| cause.code != Code::RankFailed) else { return finding };
    let doubt = cause.evidence.iter().find(|line| line.starts_with(CANNOT_DECIDE));
    let verb = if doubt.is_some() { "suggests" } else { "shows" };
    let told = [format!("its log {verb}: {}", cause.message)].into_iter().chain(doubt.cloned());
    finding.evidence.splice(0..0, told);
    let convicted = words.iter().map(|(rank, _)| *rank).filter(|rank| {
        let Blame { kind, hosts, ranks, .. } = &cause.blame;
        *kind == BlameKind::Host
            && hosts.iter().any(|host| host == record.host_of(*rank))
            && (ranks.is_empty() || ranks.contains(rank))
    });
    let convicted = convicted.unique().collect_vec();
    // A guess counts for less than links that tested well, or than a rank that did fail.
    if doubt.is_some() && (is_breakdown || convicted.is_empty()) {
        return finding;
    }
    if !convicted.is_empty() {
        finding.blame = record.blame(&convicted);
    } else if OF_A_PEER.contains(&cause.code) {
        finding.blame = Blame { ranks: finding.blame.ranks, ..Blame::default() };
    }
    if !convicted.is_empty() || cause.action != Action::Drain {
        finding.action = cause.action;
    }
    Finding { code: cause.code, fix: cause.fix, ..finding }
}

/// For the process that asks the library about a host, before that host has any ranks.
pub fn survey_trouble(record: &Record, surveyor: Rank) -> Option<HostTrouble> {
    let it = &record.ranks[surveyor.0];
    let fault = it.fault.as_ref()?;
    Some(explain(fault, it.phase).said_of("it").on(it.host, last_words(fault)))
}

/// One line on a rank that has just failed, for whoever watches the run.
pub fn describe(record: &Record, rank: Rank) -> Option<String> {
    let it = &record.ranks[rank.0];
    Some(explain(it.fault.as_ref()?, it.phase).said_of(&record.describe([rank])).what().to_owned())
}

/// What a rank said of its own fault, and of those of its communicators.
pub fn fault_lines(record: &Record, rank: Rank) -> Vec<String> {
    let shared = record.breakdowns.iter().flat_map(|breakdown| &breakdown.faults);
    let shared = shared.filter(|(of, _)| *of == rank).map(|(_, fault)| fault.message.clone());
    shared.chain(record.ranks[rank.0].fault.iter().flat_map(last_words)).collect()
}

fn last_words(fault: &RankFault) -> Vec<String> {
    match fault {
        RankFault::Died { output, .. } => {
            output.iter().map(|line| format!("it printed: {line}")).collect()
        }
        RankFault::Failed(fault) => fault.log.iter().map(|line| format!("log: {line}")).collect(),
        RankFault::Frozen | RankFault::Overdue(_) => Vec::new(),
    }
}

/// `{who}` stands for the ranks.
fn explain(fault: &RankFault, phase: Phase) -> Trouble {
    use Action::{Configure, Inspect};
    let stuck = "Look in the kernel log (dmesg) of {host} for a hung task or a device error, and for whatever stopped the process.";
    let (code, action, what, fix) = match fault {
        RankFault::Died { exit, .. } => {
            let fix =
                "Look in the kernel log (dmesg) of {host} for an out-of-memory kill or a crash.";
            (Code::RankDied, Inspect, format!("{{who}} {exit} in the {phase} phase"), fix)
        }
        RankFault::Frozen => {
            (Code::RankStalled, Inspect, format!("{{who}} froze in the {phase} phase"), stuck)
        }
        RankFault::Overdue(deadline) => {
            let what =
                format!("{{who}} did not finish the {phase} phase in {}", Seconds::from(*deadline));
            (Code::RankStalled, Inspect, what, stuck)
        }
        RankFault::Failed(fault @ Fault { kind: FaultKind::LibraryNotFound, .. }) => {
            let fix = "Source the job's environment with --env-script, or name the library with --lib. To test only the hosts' network, use --backend tcp.";
            (
                Code::LibraryNotFound,
                Configure,
                format!("{{who}} cannot load the library: {fault}"),
                fix,
            )
        }
        RankFault::Failed(fault @ Fault { kind: FaultKind::NoDevice, .. }) => {
            let fix = "Check the driver with nvidia-smi or npu-smi on {host}, and that a container is given the devices. To test only the hosts' network, use --backend tcp.";
            (Code::NoDevice, Inspect, format!("{{who}} has no usable device: {fault}"), fix)
        }
        RankFault::Failed(Fault { kind: FaultKind::DeviceHeld, .. }) => {
            let fix =
                "End what is left of the last job on {host}. If nothing is, reset the device.";
            let what = "an earlier process still holds the device of {who}".to_owned();
            (Code::StaleProcessHoldsDevice, Inspect, what, fix)
        }
        RankFault::Failed(fault @ Fault { kind: FaultKind::NoInterface, .. }) => {
            let fix = "Name an interface of {host} that is up, with --iface or NCCL_SOCKET_IFNAME.";
            (
                Code::IfnameNotFound,
                Configure,
                format!("{{who}} has no interface to use: {fault}"),
                fix,
            )
        }
        RankFault::Failed(fault @ Fault { kind: FaultKind::Unsupported, .. }) => {
            let what = format!("the links of {{who}} were skipped: {fault}");
            let fix = "Use init-check, which needs only collectives.";
            return Trouble::new(Code::NotTested, Configure, what, fix)
                .severity(Severity::Warning)
                .blameless();
        }
        RankFault::Failed(Fault { kind: FaultKind::NotShared, message: path, .. }) => {
            let fix =
                "Mount it on every host, or name a folder that all share with --rendezvous-path.";
            (
                Code::RendezvousIncomplete,
                Configure,
                format!(
                    "the path {path} is not shared with {{who}}: the root's file never appeared there"
                ),
                fix,
            )
        }
        RankFault::Failed(fault @ Fault { kind: FaultKind::NotWritable, .. }) => {
            let fix = "Make it writable, or name another folder with --rendezvous-path.";
            (Code::RendezvousIncomplete, Configure, format!("{{who}} cannot write to {fault}"), fix)
        }
        RankFault::Failed(fault) => {
            let fix = "Mend what the message names on {host}, and run the test again.";
            (
                Code::RankFailed,
                Inspect,
                format!("{{who}} failed in the {phase} phase: {fault}"),
                fix,
            )
        }
    };
    Trouble::new(code, action, what, fix)
}

/// Says who was held up by `culprits`, if anyone was.
pub fn victims(record: &Record, culprits: impl Iterator<Item = Rank>) -> Option<String> {
    let culprits = culprits.collect_vec();
    let victims = culprits.iter().flat_map(|rank| record.ranks[rank.0].held_up.iter().copied());
    let victims = victims.filter(|rank| !culprits.contains(rank));
    let mut victims = victims.peekable();
    victims.peek()?;
    Some(format!("{} only waited for it", record.describe(victims)))
}

impl Breakdown {
    /// The ranks that got wrong data.
    fn misled(&self) -> impl Iterator<Item = Rank> {
        let wrong = self.faults.iter().filter(|(_, fault)| fault.kind == FaultKind::Corrupt);
        wrong.map(|(rank, _)| *rank)
    }

    pub(super) fn is_corrupt(&self) -> bool {
        self.misled().next().is_some()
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
        let log = faults
            .clone()
            .map(|(_, fault)| &fault.log)
            .find(|log| !log.is_empty())
            .into_iter()
            .flatten();
        let faults = faults.take(3);
        let members = record.describe(self.members.iter().copied());
        let recovered = self.recovered;
        let (code, what) = match self.is_corrupt() {
            true => {
                (Code::CorruptData, format!("{} got wrong data", record.describe(self.misled())))
            }
            false if self.phase == Phase::Measure => {
                (Code::RankStalled, format!("{members} stalled in the measure phase"))
            }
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
            .finding(
                Blame::default(),
                faults.map(said).chain(log.map(|line| format!("log: {line}"))).collect(),
            )
    }
}
