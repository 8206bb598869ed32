//! Timeouts. Those who print them waited, so the suspect is whoever did not.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::direct;
use crate::catalogue::{Code, Role};
use crate::diagnose::logs::background::MOST_RANKS;
use crate::diagnose::logs::case::{Case, Line, Split};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;

/// Slow work counts if its last line is no further than this before the first timeout.
const RECENT_LINES: usize = 20;
/// All ranks pass these the same number of elements.
const EQUAL_SIZES: [&str; 5] =
    ["ALLREDUCE", "BROADCAST", "REDUCE", "_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE"];

/// The ranks that a message lists as missing: `4,5,` or `1, 2`.
pub fn absent(case: &Case, lines: &[&Line]) -> Vec<Who> {
    let lists = lines.iter().filter_map(|line| line.field("absent"));
    let ranks = lists.flat_map(|list| list.split(',').filter_map(|it| it.trim().parse().ok()));
    ranks.unique().map(|rank| case.names.rank(rank)).collect()
}

pub fn still_busy<'a>(case: &'a Case, timeout: &Line) -> Vec<&'a Line> {
    let mut lines = case.facts(Fact::Busy);
    lines.retain(|line| {
        let (busy, timeout) = (line.position, timeout.position);
        !line.text.contains("100%")
            && (busy.file != timeout.file || busy.line + RECENT_LINES > timeout.line)
    });
    lines
}

pub fn timeouts(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = [SlowRankTimeout, RankStalled].map(|code| case.signs(code, Role::Victim)).concat();
    let first = *lines.first()?;
    let calls = comparable_calls(&lines);
    if let Some(cause) = different_calls(case, &calls) {
        return Some(cause);
    }
    let busy = still_busy(case, first);
    let (waiting, others) = roll_call(case, &lines);
    let slow = |culprits: Vec<Who>, how: &str| {
        let detail = format!("{} {how}", case.describe(&culprits));
        let shown = [&lines[..lines.len().min(2)], &busy].concat();
        let cause = Cause::titled(SlowRankTimeout, detail, &shown).blame(culprits);
        // Without a sign of life, a slow rank looks like a frozen or a dead one.
        let usual = [RankDied, GpuHardwareFault, CollectiveMismatch];
        Some(if busy.is_empty() { cause.or(&usual) } else { cause })
    };
    let stuck = lines.iter().filter_map(|line| line.peer.clone());
    let named = absent(case, &lines).into_iter().chain(stuck).unique().collect_vec();
    if !named.is_empty() {
        return slow(named, "did not arrive");
    }
    // The id comes from the first rank of a group, which is rank 0 only if the group is the job.
    let in_whole_job =
        |line: &&Line| line.speaker.group_rank.is_none_or(|it| line.who.rank == Some(it));
    if lines.iter().all(|line| line.number("root") == Some(0))
        && lines.iter().all(in_whole_job)
        && !waiting.contains(&0)
    {
        return slow(vec![case.names.rank(0)], "never sent the communicator's id");
    }
    let silent = others.iter().map(|&rank| case.names.rank(rank)).collect_vec();
    if !silent.is_empty()
        && silent.len() <= waiting.len()
        && is_in_the_logs(case, &waiting, &others)
    {
        return slow(silent, "printed no timeout");
    }
    let number = |line: &Line| Some(format!("collective {}", line.number("seq")?));
    let claims = calls.iter().filter_map(|&it| Some((it.who.clone(), number(it)?, it)));
    if let Some(split) = Split::of(claims).filter(|_| silent.is_empty()) {
        return Some(Cause::of_split(case, CollectiveMismatch, &split).or(&[RankStalled]));
    }
    if !busy.is_empty() {
        return slow(Vec::new(), "was still at work");
    }
    let is_first = lines.iter().all(|line| line.number("seq").is_some_and(|seq| seq <= 2));
    let (message, usual): (String, &[Code]) = match (silent.is_empty(), waiting.len()) {
        (false, _) => (
            format!(
                "Ranks timed out, and there is no timeout from {}. Their logs may be missing, \
                 or the launcher stopped them first.",
                case.describe(&silent)
            ),
            &[SlowRankTimeout, RankDied, CollectiveMismatch],
        ),
        (true, 2..) if is_first => (
            "Every rank in the log timed out in its first collective, so none stands out".into(),
            &[AcsIommuBlocksP2p, RoceGidWrong, MtuMismatch, SlowRankTimeout],
        ),
        (true, _) => (
            "Every rank in the log timed out or lost a peer, so none stands out. The culprit may \
             be in a log that is not here."
                .into(),
            &[SlowRankTimeout, GpuHardwareFault, LinkFlap, CollectiveMismatch],
        ),
    };
    Some(Cause::new(RankStalled, message, &lines).or(usual))
}

/// The ranks that waited, and the others of the job.
fn roll_call(case: &Case, timeouts: &[&Line]) -> (BTreeSet<u32>, BTreeSet<u32>) {
    let has_backlog = |line: &&Line| line.number("begun") > line.number("done");
    let backlogs = case.facts(Fact::Backlog).into_iter().filter(has_backlog);
    // On Ascend the rank is on a line of its own, after the timeout.
    let failed = [case.victims(), case.facts(Fact::LibraryError), timeouts.to_vec()].concat();
    let waiting: BTreeSet<_> =
        failed.into_iter().chain(backlogs).filter_map(|it| it.who.rank).collect();
    let seen = seen(case);
    let size = case.names.world.max(seen.last().map(|last| last + 1)).unwrap_or(0).min(MOST_RANKS);
    let others = (0..size).filter(|rank| !waiting.is_empty() && !waiting.contains(rank)).collect();
    (waiting, others)
}

fn seen(case: &Case) -> BTreeSet<u32> {
    let ranks = case.lines.iter().filter_map(|line| line.who.rank);
    let ranks = ranks.chain(case.names.ranks_with_files()).filter(|&it| it < MOST_RANKS);
    ranks.chain(case.background.ranks.iter().copied()).collect()
}

/// Whether these ranks were silent, or their output is just not here. Logs go missing a host or
/// a file at a time.
fn is_in_the_logs(case: &Case, waiting: &BTreeSet<u32>, others: &BTreeSet<u32>) -> bool {
    let is_lone_gap = others.len() == 1 && waiting.len() > 1;
    !case.is_partial && (is_lone_gap || others.is_subset(&seen(case)))
}

/// The watchdog does not name the process group, and two groups' calls have nothing to do with
/// each other. So calls are compared only if each rank has its job-wide number in the group.
fn comparable_calls<'a>(timeouts: &[&'a Line]) -> Vec<&'a Line> {
    let calls = timeouts.iter().copied().filter(|line| line.field("seq").is_some());
    let calls = calls.filter(|line| line.who.rank.is_some()).collect_vec();
    let is_one_group =
        calls.iter().all(|it| it.speaker.group_rank.is_none_or(|rank| Some(rank) == it.who.rank));
    let is_pairwise =
        |line: &&Line| matches!(line.field("op"), Some("SEND" | "RECV" | "COALESCED"));
    if !is_one_group || calls.iter().any(is_pairwise) {
        return Vec::new();
    }
    // The calls that queued up behind the first time out too.
    calls.into_iter().sorted_by_key(|line| line.number("seq")).unique_by(|it| it.who.rank).collect()
}

fn different_calls<'a>(case: &Case, calls: &[&'a Line]) -> Option<Cause<'a>> {
    let call = |line: &Line| {
        let op = line.field("op")?;
        Some(match line.field("size").filter(|_| EQUAL_SIZES.contains(&op)) {
            Some(size) => format!("{op} of {size} elements"),
            None => op.to_owned(),
        })
    };
    calls.chunk_by(|a, b| a.number("seq") == b.number("seq")).find_map(|same_turn| {
        let claims = same_turn.iter().filter_map(|&it| Some((it.who.clone(), call(it)?, it)));
        Some(Cause::of_split(case, Code::CollectiveMismatch, &Split::of(claims)?))
    })
}

pub fn rendezvous(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = case.signs(RendezvousIncomplete, Role::Victim);
    let busy = still_busy(case, lines.first()?);
    // PyTorch logs a failed attempt to connect as an error, and tries again.
    let is_attempt = |line: &&Line| line.text.contains("socket.cpp");
    if case.got_through_init() && !case.has(Fact::Complaint) && lines.iter().all(is_attempt) {
        return None;
    }
    let absent = absent(case, &lines);
    let code = if busy.is_empty() { RendezvousIncomplete } else { SlowRankTimeout };
    let cause = match lines.iter().find_map(|line| line.field("joined")) {
        Some(joined) if absent.is_empty() => {
            Cause::titled(code, format!("{joined} joined"), &lines)
        }
        _ => direct::on(case, code, absent, &lines),
    };
    let usual = [SlowRankTimeout, WrongSocketInterface, FirewallBlocksEphemeralPorts];
    Some(cause.quoting(&busy).or(&usual[usize::from(code == SlowRankTimeout)..]))
}
