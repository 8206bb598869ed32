//! What should be the same on all hosts, and is not.

use std::collections::HashSet;

use itertools::Itertools;

use super::direct;
use crate::catalogue::Code;
use crate::diagnose::logs::case::{Case, Line, Split, printers};
use crate::diagnose::logs::cause::Cause;
use crate::diagnose::logs::clues::Fact;
use crate::diagnose::logs::names::Who;

/// Ranks that differ in one of these cut their messages differently.
const MUST_AGREE: [&str; 8] = [
    "NCCL_ALGO",
    "NCCL_PROTO",
    "NCCL_BUFFSIZE",
    "NCCL_P2P_NET_CHUNKSIZE",
    "NCCL_MIN_NCHANNELS",
    "NCCL_MAX_NCHANNELS",
    "NCCL_IB_QPS_PER_CONNECTION",
    "HCCL_BUFFSIZE",
];

pub fn versions(case: &Case) -> Option<Cause<'_>> {
    let version = |line: &Line| {
        let version = line.field("value").filter(|_| line.number("value").is_some())?;
        Some(version.trim_end_matches('.').to_owned())
    };
    let split = Split::of_hosts(&case.facts(Fact::Version), version)?;
    Some(Cause::of_split(case, Code::LibraryVersionMismatch, &split))
}

pub fn versions_break_init(case: &Case) -> Option<Cause<'_>> {
    versions(case).filter(|_| case.has_failed() && !case.got_through_init())
}

pub fn setting(line: &Line) -> Option<(&str, &str)> {
    Some((line.field("name")?, line.field("value")?.trim_matches(['[', '.'])))
}

pub fn settings(case: &Case) -> Option<Cause<'_>> {
    let (lines, joined) = (case.facts(Fact::Setting), case.facts(Fact::Joined));
    MUST_AGREE.iter().find_map(|&name| {
        let claims = lines.iter().filter_map(|&line| {
            let (_, value) = setting(line).filter(|(found, _)| *found == name)?;
            Some((line.who.whole_host(), format!("{name}={value}"), line))
        });
        let mut claims = claims.collect_vec();
        // NCCL has logged these two by the end of init, so a host that did not lacks them.
        if !claims.is_empty() && matches!(name, "NCCL_ALGO" | "NCCL_PROTO") {
            let set: HashSet<_> = claims.iter().map(|it| it.0.clone()).collect();
            let unset = joined.iter().map(|&it| (it.who.whole_host(), format!("no {name}"), it));
            claims.extend(unset.filter(|(who, ..)| who.host.is_some() && !set.contains(who)));
        }
        Some(Cause::of_split(case, Code::EnvDiffersAcrossRanks, &Split::of(claims)?))
    })
}

/// RDMA on some hosts and sockets on others, which cannot talk to each other.
pub fn transports(case: &Case) -> Option<Cause<'_>> {
    let network = |line: &Line| line.field("value").map(str::to_owned);
    let split = Split::of_hosts(&case.facts(Fact::Network), network)?;
    let on_sockets = Some(split.with("Socket")).filter(|hosts| !hosts.is_empty())?;
    let cause = Cause::of_split(case, Code::UnevenRdmaDevices, &split).blame(on_sockets);
    Some(cause).filter(|_| !case.made_progress() && !case.has(Fact::Finished))
}

pub fn gpudirect(case: &Case) -> Option<Cause<'_>> {
    const WITHOUT: &str = "no GDRDMA";
    let direct = |line: &Line| {
        Some(if line.field("value")?.contains("GDRDMA") { "GDRDMA" } else { WITHOUT }.to_owned())
    };
    let split = Split::of_hosts(&case.facts(Fact::RdmaRoute), direct)?;
    let without = Some(split.with(WITHOUT)).filter(|hosts| !hosts.is_empty())?;
    Some(Cause::of_split(case, Code::GpudirectRdmaOff, &split).blame(without))
}

/// A rank that may run on one CPU only.
pub fn affinity(case: &Case) -> Option<Cause<'_>> {
    let is_one_cpu = |line: &&Line| {
        let mask = line.field("list").unwrap_or_default().chars().filter(|&c| c != ',');
        // A mask is whole bytes in hex. Newer versions print ranges instead.
        let is_mask = mask.clone().count() % 2 == 0 && mask.clone().all(|c| c.is_ascii_hexdigit());
        is_mask && mask.filter_map(|c| c.to_digit(16)).map(u32::count_ones).sum::<u32>() == 1
    };
    let lines = case.facts(Fact::Affinity).into_iter().filter(is_one_cpu).collect_vec();
    let hosts = printers(&lines).iter().map(Who::whole_host).unique().collect();
    (!lines.is_empty()).then(|| direct::on(case, Code::CpuBinding, hosts, &lines))
}
