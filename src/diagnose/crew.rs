//! Findings about processes that someone else started.

use super::trouble::Trouble;
use crate::cluster::Absence;
use crate::hostlist::compress;
use crate::report::{Action, Blame, BlameKind, Code, Finding, Severity};
use crate::text::number_ranges;
use crate::units::Seconds;

pub fn absence(Absence { ranks, hosts, waited, port, mpi_failure }: &Absence) -> Option<Finding> {
    if ranks.is_empty() {
        return mpi_failure
            .as_ref()
            .map(|failure| mpi_failed("met through a file", failure, Severity::Warning));
    }
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    let mut what = format!(
        "{noun} {} of the launcher never joined within {}",
        number_ranges(ranks.iter().copied(), 0),
        Seconds::from(*waited)
    );
    if !hosts.is_empty() {
        what += &format!(", and none came from {}", compress(hosts.iter().map(String::as_str)));
    }
    let fix = format!(
        "Look for their own messages above. Check that they were started, and that they can reach rank 0 on TCP port {port}. If they are only slow, raise --timeout."
    );
    let evidence = mpi_failure.iter().flat_map(|failure| {
        [failure.clone(), "they were then to meet through a file in the working folder; if the hosts do not share it, try --meet HOST".to_owned()]
    });
    let kind = if hosts.is_empty() { BlameKind::Unknown } else { BlameKind::Host };
    let blame = Blame { kind, hosts: hosts.clone(), ..Blame::default() };
    Some(
        Trouble::new(Code::RendezvousIncomplete, Action::Inspect, what, fix)
            .finding(blame, evidence.collect()),
    )
}

/// `instead` is what the ranks did.
pub fn mpi_failed(instead: &str, failure: &str, severity: Severity) -> Finding {
    let what = format!("MPI did not work, so the ranks {instead}");
    let fix = "Check that libmpi is the launcher's own. Tell MPI which interface joins the hosts: OMPI_MCA_btl_tcp_if_include for Open MPI, UCX_NET_DEVICES or FI_TCP_IFACE for MPICH.";
    let trouble = Trouble::new(Code::MpiOwnNetworkFailure, Action::Configure, what, fix);
    trouble.severity(severity).finding(Blame::default(), vec![failure.to_owned()])
}
