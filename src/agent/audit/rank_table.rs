//! Holds the host's own copy of the rank table to HCCL's rules, and to the host's NPUs.

use std::net::IpAddr;
use std::path::Path;
use std::{env, fs};

use itertools::Itertools;

use crate::files;
use crate::machine::ip_of;
use crate::protocol::audit::{RankTables, TableFault};
use crate::protocol::npus::{Census, Chip, Live};
use crate::rank_table::{Dialect, Layout, LiveHost, Options, Review, Source, review};
use crate::report::Severity;
use crate::text::excerpt;

/// Far more than the table of the largest cluster.
const LARGEST: u64 = 64 << 20;
/// HCCL reads it on Ascend 950, whatever the job says.
const ROOT_INFO: &str = "/etc/hccl_rootinfo.json";

pub fn read(census: Option<Census>) -> RankTables {
    let mut tables = RankTables::default();
    let fault = |what| TableFault { what, evidence: Vec::new() };
    let is_950 = census.as_ref().is_some_and(|it| it.chip == Chip::Ascend950);
    if is_950 && let Ok(source) = load(ROOT_INFO) {
        let (_, dialect) = review(&source, &Options::default(), |layout, _| layout.dialect);
        let what = format!("{ROOT_INFO} is not a table of version 2.0, which Ascend 950 needs");
        tables.faults.extend((dialect != Some(Dialect::V20)).then(|| fault(what)));
    }
    if let Some(file) = env::var("RANK_TABLE_FILE").ok().filter(|file| !file.is_empty()) {
        let shown = excerpt(&file, 255);
        let faults = match load(&file) {
            Ok(source) => {
                tables.checksum = checksum(&source.text);
                faults(&source, census)
            }
            Err(why) => vec![fault(why)],
        };
        let named = |it: TableFault| TableFault {
            what: format!("RANK_TABLE_FILE={shown}: {}", it.what),
            ..it
        };
        tables.faults.extend(faults.into_iter().map(named));
        tables.file = Some(shown);
    }
    tables
}

fn load(file: &str) -> Result<Source, String> {
    let unreadable = |error| format!("it cannot be read: {error}");
    let about = fs::metadata(file).map_err(unreadable)?;
    if !about.is_file() || about.len() > LARGEST {
        return Err("it is not a file of at most 64 MiB".to_owned());
    }
    let mut source = Source::of_bytes(file, fs::read(file).map_err(unreadable)?);
    source.path = Some(Path::new(file).to_owned());
    Ok(source)
}

/// Copies that differ only in layout are one table.
fn checksum(text: &str) -> Option<u32> {
    let mut table: serde_json::Value = serde_json::from_str(text).ok()?;
    table.sort_all_objects();
    Some(crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(table.to_string().as_bytes()))
}

fn errors(review: &Review) -> Vec<TableFault> {
    let errors = review.findings().into_iter().filter(|it| it.severity == Severity::Error);
    let evidence = |lines: Vec<String>| lines.into_iter().take(4).collect();
    errors.map(|it| TableFault { what: it.message, evidence: evidence(it.evidence) }).collect()
}

fn faults(source: &Source, census: Option<Census>) -> Vec<TableFault> {
    let options = Options { in_place: true, ..Options::default() };
    let (alone, hosts) = review(source, &options, |layout, _| Some(seat(layout, census?)));
    match hosts.flatten().filter(|_| !alone.has_errors()) {
        None => errors(&alone),
        Some(Ok(hosts)) => errors(&review(source, &Options { hosts, ..options }, |_, _| ()).0),
        Some(Err(fault)) => vec![fault],
    }
}

/// One for each server of the table. Only this host's own has a census, if it can be told.
fn seat(layout: &Layout, census: Census) -> Result<Vec<LiveHost>, TableFault> {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
    let own = interfaces.filter_map(|it| it.address.and_then(ip_of)).collect_vec();
    let name = files::read("/proc/sys/kernel/hostname");
    let of_npus = census.npus.iter().flat_map(|npu| [&npu.port, &npu.vnic]);
    let of_npus = of_npus.flat_map(|it| if let Live::Has(all) = it { &all[..] } else { &[] });
    let of_npus: Vec<IpAddr> = of_npus.copied().collect();

    let servers = layout.servers_by_rank();
    let stated = |at: usize| {
        let texts = servers[at].devices.iter().filter_map(|device| device.address_text());
        texts.flat_map(|text| text.split(',').flat_map(str::parse::<IpAddr>).collect_vec())
    };
    let is_named = |&at: &usize| {
        [servers[at].host(), servers[at].name()]
            .iter()
            .any(|it| *it == name || it.parse().is_ok_and(|address| own.contains(&address)))
    };
    let shared = |at| stated(at).filter(|it| of_npus.contains(it) || own.contains(it)).count();
    let all = 0..servers.len();
    let by_npus = all.clone().filter(|&at| shared(at) > 0).max_by_key(|&at| shared(at));
    let by_name = all.clone().filter(is_named).exactly_one().ok();
    let found = by_name.or(by_npus).or((servers.len() == 1).then_some(0));
    let has_addresses = all.clone().any(|at| stated(at).next().is_some());
    if found.is_none() && has_addresses && !of_npus.is_empty() && layout.dialect != Dialect::V20 {
        let what = "none of this host's NPU addresses is in it".to_owned();
        let evidence = vec![format!("its NPUs have {}", of_npus.iter().take(4).join(", "))];
        return Err(TableFault { what, evidence });
    }
    let live = |at: usize| {
        // In a container, host_ip is that of the machine around it.
        let outer = servers[at].host_ip().and_then(|it| it.parse().ok());
        let is_own = found == Some(at) && layout.dialect != Dialect::V20;
        let addresses = own.iter().copied().chain(outer).filter(|_| is_own).collect();
        LiveHost { name: name.clone(), census: is_own.then(|| census.clone()), addresses }
    };
    Ok(all.map(live).collect())
}
