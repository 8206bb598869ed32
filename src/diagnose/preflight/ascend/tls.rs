//! The NPUs' TLS switch. HCCL's sockets obey it within a host too, and with no cable.

use super::super::{Cluster, Sheet, error};
use super::{Flags, compare, ports};
use crate::report::{Code, Severity};

pub fn check(cluster: &Cluster, sheet: &mut Sheet) {
    let (mut flags, mut switches) = (Flags::default(), Vec::new());
    for (npu, port) in ports(cluster, sheet) {
        let Some(tls) = sheet.read(npu.host, &port.tls) else { continue };
        switches.push((npu, if tls.is_on { "on" } else { "off" }));
        if tls.is_on && !tls.expired.is_empty() {
            // It may trust several authorities, and need only one of them.
            let is_own = tls.expired.iter().any(|(name, _)| name.starts_with("pub"));
            let severity = if is_own { Severity::Error } else { Severity::Warning };
            let trouble = |id: &str| {
                let fix = format!(
                    "Check the date on {{host}}. If it is right, install new certificates with `hccn_tool -i {id} -tls -s path ...`."
                );
                let what = "a TLS certificate of {who} has expired";
                error(Code::HcclTlsMismatch, what, fix).severity(severity)
            };
            let ends = tls.expired.iter().map(|(name, end)| format!("its {name} ended on {end}"));
            flags.add(npu, trouble, ends);
        }
    }
    flags.raise(cluster, sheet);
    compare(cluster, sheet, "TLS switch", switches, |message, id, usual| {
        let (value, caveat) = match usual {
            Some(&"off") => (0, " Off leaves the traffic unprotected; on everywhere works too."),
            _ => (1, ""),
        };
        let fix = format!(
            "As root, run `hccn_tool -i {id} -tls -s enable {value}` so that all agree.{caveat}"
        );
        error(Code::HcclTlsMismatch, message, fix)
    });
}
