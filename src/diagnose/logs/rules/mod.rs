//! From what the logs showed to causes. The loudest error is usually a victim's, so a message that
//! proves a cause comes first, and waiting for a peer is read last.

mod ascend;
mod deaths;
mod direct;
mod drift;
mod rdma;
mod sockets;
mod waiting;

use itertools::Itertools;

use super::case::Case;
use super::cause::Cause;
use crate::catalogue::Code;
use crate::report::Severity;

type Rule = for<'a> fn(&'a Case) -> Option<Cause<'a>>;

/// Where no message proves a cause, the first of these that fits explains the failure.
const INFERENCES: [Rule; 18] = [
    drift::versions_break_init,
    deaths::killed,
    deaths::application_error,
    sockets::unmatched_interface_name,
    drift::transports,
    rdma::mtu,
    rdma::port_went_down,
    sockets::bad_bootstrap_address,
    direct::likely,
    rdma::failed_transfers,
    sockets::failed_connects,
    ascend::root_not_reached,
    ascend::link_timeouts,
    ascend::different_operations,
    deaths::lost_peer,
    waiting::timeouts,
    waiting::rendezvous,
    deaths::cancelled,
];

/// The root causes first, then what the job could live with.
pub fn causes(case: &Case) -> Vec<Cause<'_>> {
    let mut causes = direct::proven(case);
    // Two machines that pass for one seem to share their devices.
    if causes.iter().all(|cause| cause.code == Code::DuplicateDevice)
        && (!causes.is_empty() || !case.got_through_init())
        && let Some(confusion) = sockets::one_name_for_two_hosts(case)
    {
        causes = vec![confusion];
    }
    if causes.is_empty() {
        causes.extend(inferred(case));
    }
    if case.got_through_init() || causes.is_empty() {
        causes.extend(rdma::tcp_fallback(case));
    }
    let is_explained = causes.iter().any(|cause| cause.severity == Severity::Error);
    let lesser = [drift::settings(case), drift::versions(case), drift::gpudirect(case)];
    let lesser = lesser.into_iter().flatten().chain(drift::affinity(case));
    causes.extend(lesser.map(|cause| cause.severity(Severity::Warning)));
    if !is_explained {
        causes.extend(direct::survived(case));
    }
    causes.into_iter().unique_by(|cause| cause.code).collect()
}

fn inferred(case: &Case) -> Option<Cause<'_>> {
    let inferred = INFERENCES.iter().find_map(|rule| rule(case));
    let symptoms = [Code::RankDied, Code::RankStalled, Code::Unreachable];
    let is_vague = |cause: &Cause| symptoms.contains(&cause.code) && cause.culprits.is_empty();
    if !case.has_failed() || inferred.as_ref().is_some_and(|cause| !is_vague(cause)) {
        return inferred;
    }
    // What a job can survive is still the best lead in one that did not.
    let lead = drift::settings(case).or_else(|| rdma::mixed_ports(case));
    match (lead.or_else(|| direct::hinted(case)), inferred) {
        (Some(lead), Some(vague)) => Some(lead.quoting(&vague.quotes).or(&[vague.code])),
        (Some(lead), None) => Some(lead.or(&[Code::RankFailed])),
        (None, inferred) => inferred.or_else(|| direct::bare_result(case)),
    }
}
