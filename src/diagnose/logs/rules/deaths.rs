//! A rank that ended, and the peers that lost it.

use std::collections::HashSet;

use itertools::Itertools;

use super::direct;
use crate::catalogue::{Code, Role};
use crate::diagnose::logs::case::{Case, Line, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;
use crate::diagnose::logs::speaker::is_address;

/// Exceptions with these in their name or text come of a peer's failure, or only pass one on.
const SECOND_HAND: [&str; 22] = [
    "nccl",
    "hccl",
    "gloo",
    "dist",
    "connect",
    "timeout",
    "timed out",
    "childfailed",
    "pipe",
    "rendezvous",
    "ray",
    "actor",
    "engine",
    "worker",
    "cancel",
    "eof",
    "store",
    "socket",
    "subprocess",
    "calledprocess",
    "launch failure",
    "signal",
];
/// These need not be the program's fault.
const OF_THE_HOST: [&str; 5] = ["cuda", "cublas", "npu function", "oserror", "errno"];

/// A signal, unless it only cleared up after a failure.
pub fn killed(case: &Case) -> Option<Cause<'_>> {
    let victims = case.victims();
    let waited: HashSet<_> = victims.iter().filter_map(|line| line.who.rank).collect();
    // Launchers kill what is left once their own host's ranks have timed out.
    let timed_out: HashSet<_> = case
        .signs(Code::SlowRankTimeout, Role::Victim)
        .into_iter()
        .map(|line| line.who.host.as_ref())
        .collect();
    let is_first_hand = |line: &&Line| match line.who.rank {
        Some(rank) => !waited.contains(&rank),
        None => !timed_out.contains(&line.who.host.as_ref()),
    };
    [Code::HostOomKill, Code::RankDied].into_iter().find_map(|code| {
        let mut lines = case.signs_before_cancel(code, Role::Suspect);
        lines.retain(is_first_hand);
        let mut culprits = printers(&lines);
        if culprits.is_empty() {
            culprits = gone(&victims).into_iter().exactly_one().into_iter().collect();
        }
        let cause = Some(direct::on(case, code, culprits, &lines)).filter(|_| !lines.is_empty())?;
        Some(if code == Code::HostOomKill { cause.or(&[Code::RankDied]) } else { cause })
    })
}

/// One rank raised an exception that has nothing to do with its peers, and they lost it.
pub fn application_error(case: &Case) -> Option<Cause<'_>> {
    let victims = case.victims();
    let waited: HashSet<_> = victims.iter().filter_map(|line| line.who.rank).collect();
    let losers: HashSet<_> = victims.iter().filter_map(|line| line.who.host.as_ref()).collect();
    let lost = gone(&victims);
    let mentions = |line: &Line, words: &[&str]| {
        let field = |name| line.field(name).unwrap_or_default();
        let text = format!("{}error {}", field("kind"), field("why")).to_lowercase();
        let starts_word = |word: &&str| {
            let after_letter = |at: usize| text[..at].ends_with(char::is_alphabetic);
            let in_kind = |at: usize| at < field("kind").len();
            text.match_indices(word).any(|(at, _)| in_kind(at) || !after_letter(at))
        };
        words.iter().any(starts_word)
    };
    // What a rank printed and then went on to wait is nothing that ends one.
    let mut survived = case.facts(Fact::Exception);
    survived.retain(|line| line.who.rank.is_some_and(|rank| waited.contains(&rank)));
    let survived: HashSet<_> = survived.iter().map(|line| line.field("why")).collect();
    let is_own = |line: &&Line| {
        let is_apart = match (&line.who.host, line.who.rank) {
            (_, Some(rank)) => !waited.contains(&rank),
            (Some(host), None) => !losers.contains(host),
            (None, None) => false,
        };
        // Where the peers say whom they lost, an exception elsewhere was one that got handled.
        let fits = |lost: &Who| line.who.host.is_none() || lost.host == line.who.host;
        is_apart
            && line.field("kind").is_some()
            && !survived.contains(&line.field("why"))
            && !mentions(line, &SECOND_HAND)
            && (lost.is_empty() || lost.iter().any(fits))
    };
    let lines = case.facts(Fact::Exception).into_iter().filter(is_own).collect_vec();
    if lines.is_empty() || victims.is_empty() {
        return None;
    }
    let mut cause = direct::on(case, Code::RankFailed, printers(&lines), &lines);
    if lines.iter().any(|it| mentions(it, &OF_THE_HOST) && !mentions(it, &["device-side assert"])) {
        return Some(cause.or(&[Code::GpuHardwareFault]));
    }
    cause.fix = "This is an application bug, do not drain. Put right what that exception names.";
    Some(cause)
}

/// Nothing failed before the scheduler ended the job, which may have hung until then.
pub fn cancelled(case: &Case) -> Option<Cause<'_>> {
    let lines = case.signs(Code::JobCancelled, Role::Hint);
    let Some(first) = lines.first() else {
        // After any other cancel, the losses show that the job failed, and not where.
        let losses = case.signs(Code::RankDied, Role::Victim);
        let cancel = *case.facts(Fact::Cancelled).first().filter(|_| !losses.is_empty())?;
        let message = "The job was cancelled, and then its ranks lost each other. The log does \
            not show who cancelled it, or why.";
        let cause = Cause::new(Code::JobCancelled, message, &[cancel]).quoting(&losses);
        return Some(cause.or(&[Code::RankFailed, Code::RankDied]));
    };
    let is_earlier = |it: &&Line| it.origin == first.origin && it.position < first.position;
    let errors = [case.facts(Fact::Exception), case.facts(Fact::LibraryError)].concat();
    if errors.iter().any(is_earlier) {
        return None;
    }
    let cause = Cause::new(Code::JobCancelled, Code::JobCancelled.entry().title, &lines);
    let hangs = [Code::RankStalled, Code::WrongSocketInterface, Code::RendezvousIncomplete];
    Some(cause.or(&hangs[..if case.got_through_init() { 1 } else { hangs.len() }]))
}

/// The peers that were lost and did not lose one themselves: the end of the chain.
fn gone(losses: &[&Line]) -> Vec<Who> {
    let lost_another =
        |line: &&&Line| line.peer.as_ref().is_none_or(|peer| peer.host != line.who.host);
    let alive: HashSet<_> = losses.iter().filter(lost_another).map(|it| &it.who.host).collect();
    let peers = losses.iter().filter(lost_another).filter_map(|line| line.peer.clone());
    let is_remote = |peer: &Who| peer.host.as_ref().is_some_and(|host| !is_local(host));
    peers.filter(|peer| is_remote(peer) && !alive.contains(&peer.host)).unique().collect()
}

fn is_local(host: &str) -> bool {
    host.starts_with("127.") || host.starts_with("localhost") || host == "::1"
}

pub fn lost_peer(case: &Case) -> Option<Cause<'_>> {
    let is_refused = |line: &&Line| line.field("why").is_some_and(|why| why.contains("refused"));
    let refused = case.signs_before_cancel(Code::Unreachable, Role::Victim);
    let refused = refused.into_iter().filter(is_refused);
    let losses = case.signs_before_cancel(Code::RankDied, Role::Victim);
    let losses = losses.into_iter().chain(refused).collect_vec();
    let timeouts = case.signs(Code::SlowRankTimeout, Role::Victim);
    // A rank that times out aborts, and then its peers lose it.
    let timed_out = |peer: &Who| timeouts.iter().any(|line| line.who.may_be(peer));
    let gone = gone(&losses).into_iter().filter(|peer| !timed_out(peer)).collect_vec();
    let follows_timeout = timeouts.first().is_some_and(|timeout| {
        let is_heartbeat = |line: &&Line| line.text.contains("Heartbeat");
        gone.is_empty()
            || (timeout.who.host.is_none()
                && !losses.iter().any(is_heartbeat)
                && losses.iter().all(|loss| timeout.position < loss.position))
    });
    // Ranks that have finished leave one by one, which NCCL warns of.
    let is_teardown = !case.has(Fact::LibraryError)
        && case.facts(Fact::Finished).last().is_some_and(|end| {
            losses
                .iter()
                .all(|loss| end.position < loss.position && loss.text.contains("NCCL WARN"))
        });
    if losses.is_empty() || follows_timeout || is_teardown {
        return None;
    }
    let usual = [Code::HostOomKill, Code::GpuHardwareFault, Code::LinkFlap];
    // An address that no line ties to a name may be that of a host which is itself a victim.
    let is_placed = |peer: &Who| {
        let host = peer.host.as_deref().unwrap_or_default();
        !is_address(host.as_bytes())
            || case.hosts.contains(host)
            || losses.iter().filter_map(|line| line.peer.as_ref()).all_equal()
    };
    let cause = match gone.as_slice() {
        [peer] if is_placed(peer) => {
            let who = case.describe([peer]);
            let message = format!("The ranks lost {who}, and no error of its own is in the log");
            Cause::new(Code::RankDied, message, &losses).blame(gone)
        }
        [] => {
            let message = "These ranks lost a peer, and are its victims. The log does not show \
                which rank ended first.";
            Cause::new(Code::RankDied, message, &losses)
        }
        _ => {
            let who = case.describe(&gone);
            let message = format!("The ranks lost their peers. Read the logs of {who} first.");
            Cause::new(Code::RankDied, message, &losses)
        }
    };
    Some(cause.or(&usual))
}
