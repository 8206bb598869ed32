//! Causes that one message names.

use itertools::Itertools;

use super::{ascend, drift};
use crate::catalogue::{Code, Role, vendor};
use crate::diagnose::logs::case::{Case, Line, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;
use crate::diagnose::logs::speaker::number;
use crate::report::{Action, Severity};

/// The first prints the second's messages too.
const COVERS: [(Code, Code); 7] = [
    (Code::IfnameNotFound, Code::RankFailed),
    (Code::HcclTlsMismatch, Code::RanktableInvalid),
    (Code::SuperpodMisconfigured, Code::RanktableInvalid),
    (Code::OpenFilesLimit, Code::ShmTooSmall),
    (Code::GpuHardwareFault, Code::NvlinkFault),
    (Code::GpuHardwareFault, Code::NoDevice),
    (Code::GpuHardwareFault, Code::StaleProcessHoldsDevice),
];

pub fn proven(case: &Case) -> Vec<Cause<'_>> {
    let of_code = |&code: &Code| {
        let seen = case.signs(code, Role::Witness);
        match case.signs(code, Role::Own).as_slice() {
            [] if seen.is_empty() => None,
            [] => Some(witnessed(case, code, &seen)),
            own => Some(own_fault(case, code, own)),
        }
    };
    let mut causes = Code::ALL.iter().filter_map(of_code).collect_vec();
    let codes = causes.iter().map(|cause| cause.code).collect_vec();
    causes.retain(|it| !COVERS.iter().any(|(by, code)| *code == it.code && codes.contains(by)));
    causes
}

fn own_fault<'a>(case: &'a Case, code: Code, lines: &[&'a Line]) -> Cause<'a> {
    // The launcher's summary of a kill can name the rank that the kernel's line does not.
    let lines = match printers(lines).is_empty() {
        true => [lines, &case.signs(code, Role::Suspect)].concat(),
        false => lines.to_vec(),
    };
    let culprits = printers(&lines);
    let mut cause = on(case, code, culprits, &lines);
    // Hardware seldom fails on many hosts at once, and an NVLink error also reaches the far end.
    let most = if code == Code::NvlinkFault { 1 } else { 2 };
    if cause.culprits.iter().filter_map(|who| who.host.as_ref()).unique().count() > most {
        cause.action = if cause.action == Action::Drain { Action::Inspect } else { cause.action };
    }
    cause
}

pub fn on<'a>(case: &Case, code: Code, culprits: Vec<Who>, lines: &[&'a Line]) -> Cause<'a> {
    let title = code.entry().title;
    match culprits.is_empty() {
        true => Cause::new(code, format!("{title}. The log does not say where."), lines),
        false => Cause::titled(code, case.describe(&culprits), lines).blame(culprits),
    }
}

/// Whoever prints these may be in the right, so blame goes by other lines.
fn witnessed<'a>(case: &'a Case, code: Code, lines: &[&'a Line]) -> Cause<'a> {
    let compared = match code {
        Code::LibraryVersionMismatch => drift::versions(case),
        Code::HcclTlsMismatch => ascend::tls_lists(case, lines),
        Code::CollectiveMismatch => drift::settings(case).or_else(|| odd_caller(case, lines)),
        _ => None,
    };
    let peers = lines.iter().filter_map(|line| line.peer.clone()).unique().collect_vec();
    match compared {
        Some(cause) => Cause { quotes: [lines, &cause.quotes].concat(), ..cause },
        None if peers.is_empty() => Cause::new(code, code.entry().title, lines),
        None => on(case, code, peers, lines),
    }
}

/// PyTorch's check names two ranks that differ. The odd one is in every such pair.
fn odd_caller<'a>(case: &Case, lines: &[&'a Line]) -> Option<Cause<'a>> {
    let pairs = lines.iter().filter_map(|it| Some([it.number("one")?, it.number("other")?]));
    let pairs = pairs.map(|[a, b]| [a.min(b), a.max(b)]).unique().collect_vec();
    let in_all = |rank: &u32| pairs.iter().all(|pair| pair.contains(rank));
    let odd = pairs.first()?.iter().copied().filter(in_all).exactly_one().ok()?;
    Some(on(case, Code::CollectiveMismatch, vec![case.names.rank(odd)], lines))
}

/// An error that usually, but not always, has this cause.
pub fn likely(case: &Case) -> Option<Cause<'_>> {
    Code::ALL.iter().find_map(|&code| {
        let is_death = matches!(code, Code::HostOomKill | Code::RankDied);
        let own = case.signs_before_cancel(code, Role::Suspect);
        let seen = case.signs(code, Role::Likely);
        let mut cause = match (own.is_empty() || is_death, seen.is_empty()) {
            (false, _) => on(case, code, printers(&own), &own),
            (true, false) => Cause::new(code, code.entry().title, &seen),
            (true, true) => return None,
        };
        if cause.action == Action::Drain {
            cause.action = Action::Inspect;
        }
        Some(cause.or(alternatives(code)))
    })
}

fn alternatives(code: Code) -> &'static [Code] {
    use Code::*;
    match code {
        LibraryVersionMismatch => &[EnvDiffersAcrossRanks, CollectiveMismatch, StrayConnection],
        IfnameNotFound => &[LibraryVersionMismatch],
        HostnameResolvesToLoopback => &[WrongSocketInterface, FirewallBlocksEphemeralPorts],
        ContainerPrivateAddress => &[WrongSocketInterface],
        ShmTooSmall => &[RankDied],
        NvlinkFault => &[RankDied, GpuHardwareFault, RankFailed],
        NoDevice => &[DuplicateDevice, StaleProcessHoldsDevice, HostIdentityConfusion],
        HostIdentityConfusion => &[CumemHostNuma, RankDied],
        MpiOwnNetworkFailure => &[FirewallBlocksEphemeralPorts],
        LaunchFailure => &[SshLaunchFailure, RemoteEnvMissing, MpiOwnNetworkFailure],
        DeviceOutOfMemory => &[RankFailed],
        MemlockLimit => &[GpudirectRdmaOff],
        RoceGidWrong => &[WrongHcaSelected, CrossRailUnreachable],
        CrossRailUnreachable => &[RoceGidWrong, WrongHcaSelected],
        MtuMismatch => &[AcsIommuBlocksP2p, RankDied],
        _ => &[],
    }
}

/// Other rules weigh the hints of a fallback, of retries and of a cancelled job.
fn hints(case: &Case) -> impl Iterator<Item = Cause<'_>> {
    let weighed = [Code::RdmaUnusableTcpFallback, Code::Unreachable, Code::JobCancelled];
    let codes = Code::ALL.iter().copied().filter(move |code| !weighed.contains(code));
    codes.filter_map(|code| {
        let lines = Some(case.signs(code, Role::Hint)).filter(|lines| !lines.is_empty())?;
        let detail = match printers(&lines).as_slice() {
            [] => "seen in the log".to_owned(),
            printers => format!("seen by {}", case.describe(printers)),
        };
        Some(Cause::titled(code, detail, &lines))
    })
}

pub fn hinted(case: &Case) -> Option<Cause<'_>> {
    hints(case).next().map(|cause| Cause { action: Action::Inspect, ..cause })
}

/// The hints in a job that went on. Those about hardware deserve a look even so.
pub fn survived(case: &Case) -> impl Iterator<Item = Cause<'_>> {
    hints(case).map(|mut cause| {
        cause.message += ". The log does not show the job failing of it.";
        cause.action = Action::Inspect;
        match cause.code {
            Code::LinkFlap | Code::NvlinkFault | Code::GpuHardwareFault => {
                let culprits = printers(&cause.quotes).iter().map(Who::whole_host).collect();
                cause.blame(culprits).severity(Severity::Warning)
            }
            _ => cause.severity(Severity::Note),
        }
    })
}

/// The library's result, where nothing says what led to it.
pub fn bare_result(case: &Case) -> Option<Cause<'_>> {
    let result = |line: &Line| {
        let number = line.text.split_once("error code is ").and_then(|it| number(it.1.as_bytes()));
        let names = number.map(|number| [format!("HCCL {number}"), number.to_string()]);
        let is_it = |name: &&str| match &names {
            Some(names) => names.iter().any(|it| it == name),
            None => (name.contains(' ') || name.starts_with('E')) && line.text.contains(name),
        };
        vendor::all().find(|code| code.names.iter().any(is_it))
    };
    let lines = case.facts(Fact::LibraryError);
    let (line, code) = lines.iter().find_map(|&line| Some((line, result(line)?)))?;
    let message = format!("A call failed with {}, and the log does not say why", code.names[0]);
    let usual = code.causes.iter().copied().filter(|&it| it != Code::RankFailed).collect_vec();
    let cause = Cause::new(Code::RankFailed, message, &[line]).or(&usual);
    Some(Cause { fix: Code::NotRecognised.entry().fix, ..cause })
}
