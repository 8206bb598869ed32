//! Failed RDMA transfers. One message has many causes, which only its circumstances tell apart.

use itertools::Itertools;

use super::{direct, drift};
use crate::catalogue::{Code, Role};
use crate::diagnose::logs::case::{Case, Line, Split, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;
use crate::report::Severity;

/// The status of work that was thrown away after an earlier error.
const FLUSHED: u32 = 5;

/// `12` or `IBV_WC_RETRY_EXC_ERR(12)`.
fn status(line: &Line) -> Option<u32> {
    line.field("status")?.rsplit('(').next()?.trim_end_matches(')').parse().ok()
}

fn failures(case: &Case) -> Vec<&Line> {
    let all = case.signs_before_cancel(Code::LinkFlap, Role::Victim);
    let first_hand = all.iter().copied().filter(|it| status(it) != Some(FLUSHED)).collect_vec();
    if first_hand.is_empty() { all } else { first_hand }
}

pub fn mtu(case: &Case) -> Option<Cause<'_>> {
    let errors = [case.signs(Code::MtuMismatch, Role::Likely), failures(case)].concat();
    let bytes =
        |line: &Line| Some(format!("MTU {}", 128 << line.number("mtu").filter(|&n| n <= 5)?));
    let split = Split::of_hosts(&case.facts(Fact::QueuePair), bytes)?;
    let cause = Cause::of_split(case, Code::MtuMismatch, &split).quoting(&errors);
    Some(cause).filter(|_| case.has_failed() && !case.made_progress())
}

/// The host that saw its own port drop, in a job that then failed.
pub fn port_went_down(case: &Case) -> Option<Cause<'_>> {
    let lines = case.signs(Code::LinkFlap, Role::Hint);
    let errors = failures(case);
    let hosts = printers(&lines).iter().map(Who::whole_host).unique().collect_vec();
    let is_involved = |host: &&Who| {
        errors.iter().any(|it| it.who.may_be(host) || it.peer.iter().any(|it| it.may_be(host)))
    };
    // A port that dropped and came back is not why two other hosts lost each other.
    let involved = hosts.iter().filter(is_involved).cloned().collect_vec();
    let names_others = errors.iter().any(|line| {
        line.peer
            .as_ref()
            .and_then(|it| it.host.as_deref())
            .is_some_and(|it| case.hosts.contains(it))
    });
    if lines.is_empty() || !case.has_failed() || (involved.is_empty() && names_others) {
        return None;
    }
    let culprits = if involved.is_empty() { hosts } else { involved };
    let cause = direct::on(case, Code::LinkFlap, culprits, &lines).quoting(&errors);
    Some(if errors.is_empty() { cause.or(&[Code::SlowRankTimeout, Code::RankDied]) } else { cause })
}

pub fn mixed_ports(case: &Case) -> Option<Cause<'_>> {
    let mut lines = case.facts(Fact::RdmaPorts);
    lines
        .retain(|it| it.field("list").is_some_and(|it| it.contains("/IB") && it.contains("/RoCE")));
    (!lines.is_empty())
        .then(|| Cause::titled(Code::WrongHcaSelected, "it mixes InfiniBand and RoCE", &lines))
}

/// Whether the two IPv4 GIDs of a failed transfer differ before their last byte.
fn crosses_subnets(line: &Line) -> bool {
    let gids = line.text.split("::ffff:").skip(1);
    !gids.map(|gid| gid.split('.').take(3).collect_vec()).all_equal()
}

pub fn failed_transfers(case: &Case) -> Option<Cause<'_>> {
    use Code::*;
    let lines = failures(case);
    let first = lines.first()?;
    let is_ascend = |line: &&Line| !line.text.contains("complet");
    let had_worked = case.made_progress() || lines.iter().any(is_ascend);
    // NCCL prints the GID's first half as a little-endian number.
    let mut link_local = case.facts(Fact::QueuePair);
    link_local.retain(|line| line.field("gid") == Some("80FE"));
    link_local.extend(lines.iter().filter(|line| line.text.contains("localGid fe80:")));
    if !had_worked && !link_local.is_empty() {
        let detail = "it is link-local, and the first transfer ran out of retries";
        return Some(Cause::titled(RoceGidWrong, detail, &link_local).quoting(&lines));
    }
    if !had_worked && lines.iter().all(|line| crosses_subnets(line)) {
        let cause =
            Cause::titled(CrossRailUnreachable, "the failed GIDs are in two subnets", &lines);
        return Some(cause.or(&[RoceGidWrong, WrongHcaSelected, LinkFlap]));
    }
    let ends = lines.iter().filter_map(|it| Some((it.who.whole_host(), it.peer.clone()?)));
    let ends = ends.filter(|(from, _)| from.is_known()).unique().collect_vec();
    let in_all = |host: &&Who| ends.iter().all(|(from, to)| from == *host || to == *host);
    let common = ends.iter().take(1).flat_map(|(from, to)| [from, to]).filter(in_all).collect_vec();
    let at_first = [RoceGidWrong, CrossRailUnreachable, MtuMismatch, WrongHcaSelected, LinkFlap];
    let later = [RankDied, RoceLossyFabric];
    Some(match (common.as_slice(), had_worked) {
        // One host that loses several peers may only be the one whose log this is.
        (&[host], _) if ends.iter().filter(|(_, to)| to == host).count() > 1 => {
            let detail = format!("every failed transfer involves {}", case.describe([host]));
            Cause::titled(LinkFlap, detail, &lines).blame(vec![host.clone()]).or(&later)
        }
        (&[from, to], true) => {
            let detail = format!("between {} and {}", case.describe([from]), case.describe([to]));
            Cause::titled(LinkFlap, detail, &lines).blame_link(from, to).or(&later)
        }
        (_, true) => Cause::titled(LinkFlap, "no one host stands out", &lines).or(&later),
        (_, false) => {
            let who = case.describe([&first.who]);
            let message =
                format!("RDMA transfers failed on {who}, with no sign that any had worked");
            Cause::new(Unreachable, message, &lines).or(&at_first)
        }
    })
}

/// Sockets between hosts are a fault only if the hosts have something better.
pub fn tcp_fallback(case: &Case) -> Option<Cause<'_>> {
    let code = Code::RdmaUnusableTcpFallback;
    let mut sockets = case.facts(Fact::Network);
    let has_other = sockets.iter().any(|it| it.field("value").is_some_and(|it| it != "Socket"));
    sockets.retain(|line| line.field("value").is_none_or(|network| network == "Socket"));
    let crosses_hosts =
        case.hosts.len() > 1 || sockets.iter().any(|it| it.field("between").is_some());
    if sockets.is_empty() || has_other || !crosses_hosts {
        return None;
    }
    let unopened = case.signs(code, Role::Hint);
    let mut disabled = case.facts(Fact::Setting);
    disabled.retain(|line| drift::setting(line) == Some(("NCCL_IB_DISABLE", "1")));
    let (detail, lines, severity) = if !unopened.is_empty() {
        ("the RDMA devices are there, but do not open", unopened, Severity::Error)
    } else if !disabled.is_empty() {
        ("NCCL_IB_DISABLE=1 is set", disabled, Severity::Warning)
    } else {
        let detail = "it found no RDMA device, which is harmless if the hosts have none";
        (detail, case.facts(Fact::NoRdma), Severity::Note)
    };
    sockets.truncate(1);
    Some(Cause::titled(code, detail, &lines).quoting(&sockets).severity(severity))
}
