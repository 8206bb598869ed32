//! What the pings between NPUs showed.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::super::{Cluster, Sheet, error};
use super::links::is_usual;
use super::pings::{End, Sounding, culprits};
use super::pods::{self, NO_POD};
use super::{Flags, Need, Npu, linked, npus};
use crate::protocol::audit::Unknown;
use crate::protocol::audit::ascend::{Echoes, Fabric};
use crate::report::{Action, Code, Severity};
use crate::units::HostId;

/// The states in which the probe of the `netdetect` address has been sent, and has failed.
const PROBE_FAILED: [&str; 4] = ["Receive timeout", "Unreachable", "Time exceeded", "Fault"];

pub fn over_roce(cluster: &Cluster, sheet: &mut Sheet) {
    let (all, need) = (linked(cluster, sheet), Need::of(cluster));
    if sheet.lacks_peers(cluster) {
        return;
    }
    let npus = all.iter().map(|&(npu, _)| npu).collect_vec();
    let troubled = judge(cluster, sheet, Fabric::Roce, &npus, |severity| need.if_odd(severity));

    let is_usually_well = is_usual(&all, |_, port| port.net_health.as_deref() == Some("Success"));
    let mut flags = Flags::default();
    for (npu, port) in all {
        let failure = port.net_health.as_ref().filter(|it| PROBE_FAILED.contains(&it.as_str()));
        if failure.is_some() && is_usually_well(&npu) && !troubled.contains(&(npu.host.id, npu.id))
        {
            let trouble = |id: &str| {
                let fix = format!(
                    "That address is usually the gateway, which NPUs on other subnets need. Compare `hccn_tool -i {id} -netdetect -g` and `-gateway -g` on {{host}} with a peer's."
                );
                let what = "{who} does not reach its netdetect address, though its peers do";
                let trouble = error(Code::NpuNetworkDown, what, fix).action(Action::Inspect);
                trouble.severity(need.if_odd(Severity::Warning))
            };
            flags.add(npu, trouble, settings(&npu));
        }
    }
    flags.raise(cluster, sheet);
}

pub fn over_hccs(cluster: &Cluster, sheet: &mut Sheet) {
    let mut all = npus(cluster, sheet);
    let sizes = cluster.hosts.iter().filter_map(pods::of).counts();
    all.retain(|npu| {
        !sheet.exempts(npu.host, pods::of(npu.host).is_none_or(|pod| sizes[pod] < 2), NO_POD)
    });
    judge(cluster, sheet, Fabric::Hccs, &all, |severity| severity);
}

fn settings(npu: &Npu) -> Option<String> {
    let (address, port) = (npu.address()?, npu.port()?);
    let facts = [
        Some(format!("NPU {} has {address}", npu.id)),
        port.netmask.as_ref().map(|it| format!("netmask {it}")),
        port.gateway.as_ref().map(|it| format!("gateway {it}")),
        (port.gateway.is_none() && address.is_ipv4()).then(|| "no gateway".to_owned()),
        port.net_health.as_ref().map(|it| format!("net health {it}")),
    ];
    Some(facts.into_iter().flatten().join(", "))
}

fn quote(cluster: &Cluster, Sounding { from, to, .. }: &Sounding, echoes: Echoes) -> String {
    let [source, target] = [from, to].map(|end| cluster.record.name(end.host));
    format!(
        "{source} to {target}, NPU {} to NPU {} at {}: {} of {} answered",
        from.id, to.id, to.address, echoes.received, echoes.sent
    )
}

/// Gives the hosts and ids of the NPUs that a finding is about.
fn judge(
    cluster: &Cluster,
    sheet: &mut Sheet,
    fabric: Fabric,
    npus: &[Npu],
    weigh: impl Fn(Severity) -> Severity,
) -> HashSet<(HostId, usize)> {
    let npu: HashMap<_, _> = npus.iter().map(|&npu| ((npu.host.id, npu.id), npu)).collect();
    let npu = |end: &End| npu.get(&(end.host, end.id)).copied();
    let made = cluster.audit.soundings.iter().filter(|it| it.ping.fabric == fabric);
    let pinged: HashSet<HostId> = made.clone().map(|it| it.from.host).collect();
    for lone in npus.iter().filter(|npu| !pinged.contains(&npu.host.id)) {
        let why = "no two NPUs of one number have addresses to ping";
        sheet.cannot(lone.host, Unknown::OutOfReach(why.to_owned()));
    }
    // A further ping is only more evidence, for a finding that there will be without it.
    for (it, from) in made.clone().filter_map(|it| Some((it, npu(&it.from)?))) {
        it.is_first_round.then(|| sheet.read(from.host, &it.result));
    }
    let answered = made.filter_map(|it| Some((it, it.result.clone().ok()?))).collect_vec();

    let (mut flags, mut troubled) = (Flags::default(), HashSet::new());
    for is_total in [true, false] {
        let trials = answered.iter().filter(|(_, echoes)| is_total || echoes.received > 0);
        let passed =
            |echoes: &Echoes| if is_total { echoes.received > 0 } else { echoes.are_all() };
        let blamed = culprits(
            &trials.clone().map(|(it, echoes)| (it.from, it.to, passed(echoes))).collect_vec(),
        );
        let failed = trials.filter(|(_, echoes)| !passed(echoes));
        let (code, severity, does) = match (is_total, fabric) {
            (true, Fabric::Roce) => (Code::NpuNetworkDown, Severity::Error, "gets no answer to"),
            (true, Fabric::Hccs) => {
                (Code::SuperpodMisconfigured, Severity::Error, "gets no answer to")
            }
            (false, _) => (Code::PacketLoss, Severity::Warning, "loses some of"),
        };
        let (over, own_fix, shared_fix) = match fabric {
            Fabric::Roce => (
                "RoCE",
                "Check the VLAN and the errors of its switch port, and its address, netmask and gateway.",
                "Check the switches between them, and the netmask and gateway at both ends. `commdiag mesh-test` tries every pair.",
            ),
            Fabric::Hccs => (
                "HCCS",
                "Check that {host} is cabled into the super pod whose id it has. HCCL_INTER_HCCS_DISABLE=TRUE on every host uses RoCE instead.",
                "Check that the hosts are cabled into the super pod whose id they have. HCCL_INTER_HCCS_DISABLE=TRUE on every host uses RoCE instead.",
            ),
        };
        let trouble = |what: String, fix| {
            error(code, what, fix).action(Action::Inspect).severity(weigh(severity))
        };
        let settings = |npu: &Npu| settings(npu).filter(|_| fabric == Fabric::Roce);
        let involving =
            failed.clone().flat_map(|it| [(it.0.from, it), (it.0.to, it)]).into_group_map();
        for (end, npu) in blamed.iter().filter_map(|end| Some((end, npu(end)?))) {
            let what =
                format!("{{who}} {does} its pings over {over}, while its peers reach each other");
            let quoted =
                involving[end].iter().take(2).map(|(it, echoes)| quote(cluster, it, *echoes));
            flags.add(npu, |_| trouble(what.clone(), own_fix), quoted.chain(settings(&npu)));
            troubled.insert((end.host, end.id));
        }
        let is_open = |it: &Sounding| {
            it.from.rail == it.to.rail && !blamed.contains(&it.from) && !blamed.contains(&it.to)
        };
        for (it, echoes) in failed.filter(|(it, _)| is_open(it)) {
            let Some(from) = npu(&it.from) else { continue };
            let how = if is_total { "get no answer" } else { "lose packets" };
            let what =
                format!("some pings between NPUs {how} over {over}, and no one NPU explains it");
            let evidence = [quote(cluster, it, *echoes)].into_iter().chain(settings(&from));
            sheet.flag(from.host, trouble(what, shared_fix).blameless(), evidence);
            troubled.extend([it.from, it.to].map(|end| (end.host, end.id)));
        }
    }
    flags.raise(cluster, sheet);
    troubled
}
