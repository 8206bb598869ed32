//! HCCL's rendezvous and device links, whose timeouts name both ends but not the guilty one.

use std::collections::HashSet;

use itertools::Itertools;

use super::{direct, waiting};
use crate::catalogue::{Code, Role};
use crate::diagnose::logs::case::{Case, Line, Split, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;
use crate::diagnose::logs::speaker::is_address;

/// A rank that gives up this many seconds after the root did had not started in time.
const LATE: u32 = 100;

/// The time of day in a plog line, in seconds: `HCCL(1,python):2026-03-10-09:12:01.204.310`.
fn clock(line: &Line) -> Option<u32> {
    let time = line.text.split_once("):")?.1.get(11..19)?;
    time.split(':').try_fold(0, |sum, part| Some(sum * 60 + u32::from(part.parse::<u8>().ok()?)))
}

/// HCCL lists the devices that have TLS on, and those that have it off, as `[address/device]`.
pub fn tls_lists<'a>(case: &Case, lines: &[&'a Line]) -> Option<Cause<'a>> {
    let line = *lines.iter().find(|line| line.field("on").is_some())?;
    let side = |name| {
        let hosts = line.field(name).unwrap_or_default().split(['[', '/']);
        hosts.filter(|host| is_address(host.as_bytes())).map(move |host| {
            (Who { host: Some(host.to_owned()), rank: None }, format!("TLS {name}"), line)
        })
    };
    Some(Cause::of_split(case, Code::HcclTlsMismatch, &Split::of(side("on").chain(side("off")))?))
}

/// Ranks that were running, but could not connect to the root.
pub fn root_not_reached(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = case.signs(WrongSocketInterface, Role::Victim);
    let first = lines.first()?;
    let told = case.signs(RendezvousIncomplete, Role::Victim);
    let told = told.into_iter().filter(|line| line.text.contains("HCCL(")).collect_vec();
    let Some(root) = told.first() else {
        let who = case.describe(&printers(&lines));
        let message = format!("HCCL's root did not answer {who}, and no line of the root says why");
        let usual = [WrongSocketInterface, FirewallBlocksEphemeralPorts, HcclPortInUse, RankDied];
        return Some(Cause::new(Unreachable, message, &lines).or(&usual));
    };
    let mut culprits = printers(&lines).iter().map(Who::whole_host).unique().collect_vec();
    if culprits.is_empty() {
        culprits = waiting::absent(case, &told);
    }
    let is_late = clock(first).zip(clock(root)).is_some_and(|(it, root)| it > root + LATE);
    let (code, usual) = match is_late {
        true => (SlowRankTimeout, [ClockSkew, WrongSocketInterface]),
        false => (WrongSocketInterface, [FirewallBlocksEphemeralPorts, Unreachable]),
    };
    let how =
        if is_late { "came after HCCL's root had given up" } else { "could not reach HCCL's root" };
    let detail = format!("{} {how}", case.describe(&culprits));
    Some(Cause::titled(code, detail, &lines).quoting(&told).blame(culprits).or(&usual))
}

pub fn link_timeouts(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = case.signs(NpuNetworkDown, Role::Victim);
    let first = lines.first()?;
    let tls = |line: &Line| {
        line.field("tls")
            .filter(|it| ["ENABLE", "DISABLE"].contains(it))
            .map(|it| format!("TLS {it}"))
    };
    if let Some(split) = Split::of_hosts(&lines, tls) {
        return Some(Cause::of_split(case, HcclTlsMismatch, &split));
    }
    let pod = |line: &Line| Some(format!("super pod {}", line.field("value")?));
    if let Some(split) = Split::of_hosts(&case.facts(Fact::SuperPod), pod) {
        return Some(Cause::of_split(case, SuperpodMisconfigured, &split).quoting(&lines));
    }
    let links = lines.iter().filter_map(|it| Some((it.who.rank?, it.number("remote")?)));
    let links = links.unique().collect_vec();
    let waiters: HashSet<_> = links.iter().map(|(from, _)| from).collect();
    let silent = links.iter().map(|(_, to)| *to).filter(|to| !waiters.contains(to)).unique();
    let silent = silent.map(|rank| case.names.rank(rank)).collect_vec();
    let in_all = |rank: &u32| links.iter().all(|(from, to)| from == rank || to == rank);
    let common = links.iter().take(1).flat_map(|&(from, to)| [from, to]).filter(in_all);
    let common = common.map(|rank| case.names.rank(rank)).collect_vec();
    let one_host = silent.iter().map(|who| &who.host).all_equal_value().is_ok_and(Option::is_some);
    if let Some(proof) = stale_address(case, &lines) {
        let culprits = proof[0].peer.iter().cloned().collect();
        return Some(direct::on(case, HccnConfStale, culprits, &proof));
    }
    // A link inside a host needs no network, so its far end never made the call.
    let is_inside = |line: &&Line| {
        line.peer.as_ref().is_some_and(|peer| {
            peer.host.is_some() && peer.host == line.who.host && silent.contains(peer)
        })
    };
    let busy = waiting::still_busy(case, first);
    if (silent.len() == 1 || one_host) && (lines.iter().any(is_inside) || !busy.is_empty()) {
        let cause = direct::on(case, SlowRankTimeout, silent, &lines);
        return Some(cause.quoting(&busy).or(&[RankDied]));
    }
    let usual = [SlowRankTimeout, HccnConfStale, HcclTlsMismatch];
    let [from, to] = [&first.who, first.peer.as_ref().unwrap_or(&first.who)];
    Some(match common.as_slice() {
        [target] if silent.contains(target) => {
            let detail = format!("every failed link leads to {}", case.describe([target]));
            let cause = Cause::titled(HccnConfStale, detail, &lines).blame(common);
            cause.or(&[NpuNetworkDown, SlowRankTimeout])
        }
        [target] if links.iter().filter(|link| Some(link.1) == target.rank).count() > 1 => {
            direct::on(case, NpuNetworkDown, common, &lines).or(&usual[1..])
        }
        _ => {
            let (from_name, to_name) = (case.describe([from]), case.describe([to]));
            let message =
                format!("The NPU link from {from_name} to {to_name} was not built in time");
            let cause = match silent.is_empty() {
                true => Cause::new(NpuNetworkDown, message, &lines).or(&usual[1..]),
                false => {
                    Cause::new(Unreachable, message, &lines)
                        .or(&[&[NpuNetworkDown], &usual[..]].concat())
                }
            };
            if common.len() == 2 { cause.blame_link(from, to) } else { cause }
        }
    })
}

/// The ranks of one group that timed out in different collectives.
pub fn different_operations(case: &Case) -> Option<Cause<'_>> {
    let mut lines = case.facts(Fact::Operation);
    lines.retain(|it| it.field("op").is_some_and(|op| !op.contains("Send") && !op.contains("Rec")));
    // What was queued behind a rank's first timeout fails too.
    let firsts = lines.into_iter().unique_by(|line| &line.who);
    let groups = firsts.sorted_by_key(|line| line.field("group")).collect_vec();
    groups.chunk_by(|a, b| a.field("group") == b.field("group")).find_map(|group| {
        let claims =
            group.iter().filter_map(|&it| Some((it.who.clone(), it.field("op")?.into(), it)));
        Some(Cause::of_split(case, Code::CollectiveMismatch, &Split::of(claims)?))
    })
}

/// A link that was tried at an address which its far end does not have, and the lines that show it.
fn stale_address<'a>(case: &'a Case, links: &[&'a Line]) -> Option<Vec<&'a Line>> {
    let stored = case.facts(Fact::StoredAddress);
    let stored_at =
        stored.iter().filter_map(|&it| Some((it.field("address")?, it))).into_group_map();
    let live = case.facts(Fact::LiveAddress);
    let is_live: HashSet<_> = live.iter().filter_map(|line| line.field("address")).collect();
    let unlisted =
        live.iter().find(|it| it.field("address").is_some_and(|it| !stored_at.contains_key(it)))?;
    links.iter().find_map(|&link| {
        let tried = link.field("address").filter(|tried| !is_live.contains(tried))?;
        Some(vec![link, stored_at.get(tried)?[0], unlisted])
    })
}
