//! Whether the ids of A3 hosts describe super pods that can exist.

use itertools::Itertools;

use super::super::{Cluster, Host, Sheet, error};
use super::hosts;
use crate::protocol::audit::Unknown;
use crate::protocol::npus::{Chip, Seat};
use crate::report::Code;

const LOGICAL: &str = "HCCL_LOGIC_SUPERPOD_ID";
const OVER_ROCE: &str = "Set HCCL_INTER_HCCS_DISABLE=TRUE on every host to use RoCE instead.";
pub(super) const NO_POD: &str = "no two hosts share a super pod";

fn seats<'a>(host: &Host<'a>) -> impl Iterator<Item = &'a Seat> {
    host.state.ascend.iter().flat_map(|it| &it.census.npus).flat_map(|npu| &npu.seat)
}

/// The one that it is cabled into.
pub(super) fn physical<'a>(host: &Host<'a>) -> Option<&'a str> {
    seats(host).next()?.super_pod.as_deref()
}

/// The one in which HCCL would take it to reach other hosts over HCCS.
pub(super) fn of<'a>(host: &Host<'a>) -> Option<&'a str> {
    let is_off =
        host.variable("HCCL_INTER_HCCS_DISABLE").is_some_and(|it| it.eq_ignore_ascii_case("TRUE"));
    seats(host).next().filter(|_| !is_off).and(host.variable(LOGICAL).or(physical(host)))
}

pub fn check(cluster: &Cluster, sheet: &mut Sheet) {
    let mut members = Vec::new();
    for (host, ascend) in hosts(cluster, sheet) {
        let census = &ascend.census;
        if let Some(doubt) = &census.doubt {
            sheet.cannot(host, Unknown::OutOfReach(doubt.clone()));
        } else if census.chip == Chip::A3 && census.npus.iter().any(|npu| npu.seat.is_none()) {
            sheet.cannot(host, Unknown::OutOfReach("npu-smi shows no spod-info".to_owned()));
        }
        members.push((of(host), host));
    }
    let pods = members.into_iter().into_group_map();
    for (pod, hosts) in pods.into_iter().sorted_by_key(|(pod, _)| *pod) {
        let Some(pod) = pod.filter(|_| hosts.len() > 1) else {
            hosts.iter().for_each(|host| _ = sheet.exempts(host, true, NO_POD));
            continue;
        };
        let cabled = hosts.iter().map(|&it| (it, physical(it).unwrap_or("none").to_owned()));
        sheet.compare(&format!("the physical super pod behind id {pod}"), cabled, |message, _| {
            let fix =
                format!("Give hosts one {LOGICAL} only if they are in one super pod, or unset it.");
            error(Code::SuperpodMisconfigured, message, fix)
        });
        let key = |host: &Host<'_>, seat: &Seat| (physical(host).map(str::to_owned), seat.sdid);
        let owners =
            hosts.iter().flat_map(|&host| seats(host).map(move |it| key(host, it))).counts();
        for &host in &hosts {
            if let Some(seat) = seats(host).find(|seat| owners[&key(host, seat)] > 1) {
                let what = format!("hosts of super pod {pod} have NPUs with the same SDID");
                let fix =
                    format!("Give each host its own server index in the super pod. {OVER_ROCE}");
                let trouble = error(Code::SuperpodMisconfigured, what, fix).blameless();
                sheet.flag(host, trouble, [format!("it has SDID {}", seat.sdid)]);
            }
        }
    }
}
