//! Whether the hosts can be told apart, and agree on the time.

use itertools::Itertools;

use super::{Cluster, Sheet, error, warning};
use crate::protocol::BackendKind;
use crate::protocol::audit::Unknown;
use crate::report::{Code, Severity};
use crate::units::{Seconds, median};

/// Less than this does not muddle the order of lines in the ranks' logs.
const MOST_SKEW: f64 = 1.0;
/// With more doubt than this, to find no skew would say little.
const MOST_DOUBT: f64 = 5.0;

pub fn names(cluster: &Cluster, sheet: &mut Sheet) {
    // Two entries for one machine were found when the backend was chosen.
    for twin in cluster.record.troubles.iter().filter(|it| it.code() == Code::HostIdentityConfusion)
    {
        sheet.mark(twin.host(), Severity::Error, Code::HostIdentityConfusion);
    }
    if sheet.lacks_peers(cluster) {
        return;
    }
    let hosts = sheet.each(cluster, |state| &state.system);
    let hash = |at: usize| match hosts[at].0.variable("NCCL_HOSTID") {
        Some(id) => id.to_owned(),
        None => format!("{} {}", hosts[at].1.hostname, hosts[at].1.boot_id),
    };
    let hashes = (0..hosts.len()).counts_by(hash);
    let names = hosts.iter().counts_by(|(_, system)| &system.hostname);
    for (at, &(host, system)) in hosts.iter().enumerate() {
        let name = &system.hostname;
        let rename = "Give each a name of its own: `hostnamectl set-hostname {host}`, or --hostname for a container.";
        if cluster.backend == BackendKind::Nccl && hashes[&hash(at)] > 1 {
            let (why, fix) = match host.quote("NCCL_HOSTID") {
                Some(setting) => (setting, "Unset NCCL_HOSTID, or give each host its own."),
                None => (format!("they share the name {name} and the boot id"), rename),
            };
            let what = "NCCL takes these for one machine, and will try shared memory between them";
            sheet.flag(host, error(Code::HostIdentityConfusion, what, fix), [why]);
        } else if names[name] > 1 {
            let what = format!("it calls itself {name}, and so does another host");
            // The host that the name leads to has every right to it.
            let short = |name: &str| name.split('.').next().map(str::to_lowercase);
            if short(host.name) != short(name) {
                sheet.flag(host, warning(Code::HostIdentityConfusion, what, rename), []);
            }
        } else if name.split('.').next() == Some("localhost") {
            let what = format!("it calls itself {name}, which means another machine to each peer");
            sheet.flag(host, warning(Code::HostIdentityConfusion, what, rename), []);
        }
    }
}

pub fn clocks(cluster: &Cluster, sheet: &mut Sheet) {
    if sheet.lacks_peers(cluster) {
        return;
    }
    let doubt = cluster.audit.clock_doubt.as_secs_f64();
    let ahead = |host: &super::Host| Some(cluster.audit.listeners.get(&host.id)?.ahead);
    // This machine's clock, at zero, breaks a tie between two hosts.
    let tie_break = cluster.hosts.len().is_multiple_of(2).then_some(0.0);
    let usual = median(cluster.hosts.iter().filter_map(ahead).chain(tie_break)).unwrap_or(0.0);
    for host in &cluster.hosts {
        match ahead(host).map(|own| own - usual) {
            None => sheet.cannot(host, Unknown::Blocked("its process failed".to_owned())),
            Some(skew) if skew.abs() > MOST_SKEW + doubt => {
                let way = if skew > 0.0 { "ahead of" } else { "behind" };
                let what = format!("its clock is {:.0} s {way} the others", skew.abs());
                let fix = "Start time synchronisation on {host}: `timedatectl set-ntp true`. Until then, its logs will not line up with its peers'.";
                let evidence = format!("measured to within {}", Seconds(doubt));
                sheet.flag(host, warning(Code::ClockSkew, what, fix), [evidence]);
            }
            Some(_) if doubt > MOST_DOUBT => {
                let why = format!("the hosts took {} to tell the time", Seconds(doubt));
                sheet.cannot(host, Unknown::OutOfReach(why));
            }
            Some(_) => {}
        }
    }
}
