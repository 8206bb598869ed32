//! Disks with no byte to spare, on the hosts and under the controller.

use crate::support::Lab;
use crate::{CLIENTS, commdiag, init_check};

const FULL: &str = "No space left on device";

/// Gives the login host a full /mnt, which holds an earlier run's files.
fn fill_mnt(lab: &Lab) {
    lab.root("login", "mount -t tmpfs -o mode=1777 tmpfs /mnt");
    lab.on("login", "cd /mnt; mkdir logs; echo old | tee run.json good");
    lab.tool("fault no-room login /mnt");
}

#[test]
#[ignore = "needs root and the lab"]
fn hosts_with_no_room_are_tested_all_the_same() {
    let lab = Lab::at_rate(3, "40mbit");
    for folder in ["/home", "/tmp", "/dev/shm"] {
        lab.tool(&format!("fault no-room node02 {folder}"));
    }
    for command in ["init-check", "ring-test", "bench all-reduce -b 64K -e 64K -n 2"] {
        lab.run(&commdiag(&lab, command, "--iface data0")).passes();
    }
    assert_eq!(
        lab.run("commdiag launch -H node[01-03] -- echo up").exits(0).stdout.lines().count(),
        3
    );

    // These need a file. The disk is named, and nothing is drained for it.
    for flags in ["--rendezvous file --rendezvous-path /tmp", "--rendezvous shm"] {
        let outcome = init_check(&lab, &format!("-H node02:2 {flags}"));
        let report = outcome.report();
        assert_ne!(outcome.status, Some(0), "{report}");
        assert!(report.finding().to_string().contains("no storage space"), "{report}");
        assert_eq!(report.finding()["action"], "configure", "{report}");
    }
    lab.assert_nothing_left();
    assert_eq!(lab.litter("node02"), [""; 0]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_report_with_no_room_spares_the_old_one_and_is_not_lost() {
    let lab = Lab::up(2);
    fill_mnt(&lab);
    for (flag, name) in [("--output", "run.json"), ("--good-hosts", "good")] {
        let outcome = init_check(&lab, &format!("{flag} /mnt/{name}")).exits(2);
        assert!(outcome.stderr.contains(&format!("/mnt/{name}: {FULL}")), "{}", outcome.stderr);
        assert_eq!(outcome.report()["verdict"], "pass");
    }
    assert_eq!(
        lab.on("login", "cd /mnt; ls -A; cat run.json good"),
        ".filler\ngood\nlogs\nrun.json\nold\nold"
    );

    let to_full_file = format!("sh -c '{} >/mnt/out'", commdiag(&lab, "init-check", ""));
    let said = lab.run(&to_full_file).exits(2).stderr;
    let (_, advice) = said.split_once("render it with: ").unwrap_or_else(|| panic!("{said}"));
    assert!(said.contains(FULL) && lab.run(advice).exits(0).stdout.starts_with("PASS"), "{said}");

    lab.on("login", "rm /tmp/commdiag-*");
    lab.tool("fault no-room login /tmp");
    let said = lab.run(&to_full_file).exits(2).stderr;
    assert!(said.contains("cannot save the run elsewhere"), "{said}");
    assert_eq!(lab.litter("login"), [""; 0]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_job_whose_output_has_no_room_is_stopped() {
    let lab = Lab::up(2);
    fill_mnt(&lab);
    for (flags, redirection) in [("--log-dir /mnt/logs", ""), ("", ">/mnt/out")] {
        for script in ["echo last", "echo first; sleep 300"] {
            let job = format!(r#"commdiag launch -H node01,node02 {flags} -- sh -c "{script}""#);
            let said = lab.run(&format!("sh -c '{job} {redirection}'")).exits(2).stderr;
            assert_eq!(said.matches("No space").count(), 1, "{said}");
            lab.assert_nothing_left();
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_key_that_is_recorded_in_part_is_not_a_changed_key() {
    let lab = Lab::up(2);
    fill_mnt(&lab);
    crate::ssh_config(&lab, "UserKnownHostsFile /mnt/good\nHashKnownHosts no");
    // The file's one page has room for the name, the type, and this much of the key.
    for (client, kept) in CLIENTS.into_iter().zip([20, 40]) {
        let comment = 4096 - "node01 ssh-ed25519 ".len() - kept - 1;
        lab.on("login", &format!("printf '%{comment}s\\n' '#' >/mnt/good"));
        let flags = "-H node01:2 --accept-new-host-keys --launcher";
        init_check(&lab, &format!("{flags} {client}")).passes();
        assert_eq!(lab.on("login", "tail -n 1 /mnt/good | cut -d' ' -f3").len(), kept);
        for next in CLIENTS {
            init_check(&lab, &format!("{flags} {next}")).passes();
        }
    }
}
