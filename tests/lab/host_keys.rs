//! A changed key is always refused; an unknown one unless the user allows it.

use crate::support::{Lab, Report};
use crate::{CLIENTS, init_check, ssh_config};

#[track_caller]
fn assert_refused(lab: &Lab, report: &Report, phrase: &str) {
    report.assert_blames("node03", "ssh-launch-failure", phrase);
    assert_eq!(report.column("hosts", "status"), ["ok", "ok", "failed"]);
    assert_eq!(lab.on("node03", "find . -name 'commdiag*'"), "", "it was sent the agent");
}

#[test]
#[ignore = "needs root and the lab"]
fn hashed_names_and_every_type_of_key() {
    let lab = Lab::up(3);
    for (host, kind) in [("node02", "rsa"), ("node03", "ecdsa")] {
        lab.root(host, &format!("ssh-keygen -q -N '' -t {kind} -f /etc/ssh/second"));
        lab.tool(&format!("sshd-option {host} 'HostKey /etc/ssh/second'"));
        lab.on(
            "login",
            &format!("ssh-keygen -R {host}; ssh-keyscan -t {kind} {host} >>.ssh/known_hosts"),
        );
    }
    lab.on("login", "ssh-keygen -H; ! grep node .ssh/known_hosts");
    for client in CLIENTS {
        init_check(&lab, &format!("--launcher {client}")).passes();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_changed_key_is_refused_whatever_the_settings() {
    let lab = Lab::up(3);
    lab.tool("fault new-host-key node03");
    let recorded = lab.on("login", "grep node03 .ssh/known_hosts");
    for (config, flags) in [
        ("", ""),
        ("", "--accept-new-host-keys"),
        ("StrictHostKeyChecking no", ""),
        ("StrictHostKeyChecking off\nLogLevel QUIET", ""),
    ] {
        ssh_config(&lab, config);
        for client in ["auto", "ssh2", "ssh"] {
            let report = init_check(&lab, &format!("--launcher {client} {flags}")).fails();
            assert_refused(&lab, &report, "has changed");
        }
    }
    assert_eq!(lab.on("login", "ssh-keygen -F node03 | grep -v '^#'"), recorded);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_revoked_key_is_refused() {
    let lab = Lab::up(3);
    lab.tool("fault new-host-key node03");
    lab.on("login", "ssh-keyscan node03 | sed 'p; s/^/@revoked /' >>.ssh/known_hosts");
    ssh_config(&lab, "StrictHostKeyChecking no");
    for client in CLIENTS {
        assert_refused(&lab, &init_check(&lab, &format!("--launcher {client}")).fails(), "revoked");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn an_unknown_key_needs_leave_and_is_then_recorded() {
    let lab = Lab::up(3);
    let forget = || lab.on("login", "ssh-keygen -R node03");
    forget();
    for client in ["auto", "ssh2", "ssh"] {
        let report = init_check(&lab, &format!("--launcher {client}")).fails();
        assert_refused(&lab, &report, "is not known");
    }
    for (config, flags) in [
        ("", "--accept-new-host-keys"),
        ("StrictHostKeyChecking accept-new\nHashKnownHosts no", ""),
        ("StrictHostKeyChecking no\nHashKnownHosts yes", ""),
    ] {
        ssh_config(&lab, config);
        for client in CLIENTS {
            init_check(&lab, &format!("--launcher {client} {flags}")).passes();
            lab.on("login", "ssh -oStrictHostKeyChecking=yes node03 true");
            forget();
        }
    }
}
