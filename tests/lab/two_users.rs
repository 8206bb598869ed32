//! Runs at the same time on the same hosts do not disturb each other.

use crate::support::{Action, Lab, Running};
use crate::{commdiag, init_check};

fn start_as_dev(lab: &Lab, line: &str) -> Running {
    let become_dev =
        "setpriv --reuid dev --regid dev --clear-groups env -C /home/dev HOME=/home/dev USER=dev";
    Running::start(&mut lab.command(&format!("root login {become_dev} {line}")))
}

#[test]
#[ignore = "needs root and the lab"]
fn two_accounts_and_one_of_them_twice_with_cold_caches() {
    let lab = Lab::up(2);
    lab.tool("second-user");
    // Here all three meet in /var/tmp.
    lab.tool("fault read-only node02 /home");
    for command in [
        "init-check --rendezvous file --rendezvous-path /shared",
        "preflight",
        "bench all-reduce -e 64K -n 2",
    ] {
        let line = commdiag(&lab, command, "--iface data0 --timeout 30s");
        for run in [lab.start(&line), start_as_dev(&lab, &line), lab.start(&line)] {
            run.finish().passes();
        }
    }
    let cached = lab.root("node02", "stat -c '%U %a' /var/tmp/commdiag-*/*");
    assert_eq!(cached, "dev 700\nops 700");
    lab.assert_nothing_left();
    assert_eq!(lab.nodes.iter().flat_map(|host| lab.litter(host)).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(lab.shared().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_run_that_ends_or_is_killed_takes_nothing_from_another() {
    let lab = Lab::up(2);
    lab.tool("second-user");
    let job = r#"commdiag launch -H node01,node02 -- sh -c
        'until [ -e /shared/go ]; do sleep 0.1; done; id -un'"#;
    let jobs = [("ops", lab.start(job)), ("dev", start_as_dev(&lab, job))];
    init_check(&lab, "").passes();
    let trap = lab.trap(Action::Hold, 1, "init");
    let _killed = lab.start(&commdiag(&lab, "init-check", &trap.flags));
    trap.await_sprung();
    lab.signal("KILL");
    std::fs::write(lab.shared().join("go"), "").unwrap();
    for (user, job) in jobs {
        assert_eq!(job.finish().exits(0).stdout.matches(user).count(), 2);
    }
    lab.assert_nothing_left();
}
