//! The agent gets onto awkward hosts, and only an intact copy of the user's own is run.

use std::fs;

use crate::support::{BINARY, Lab};
use crate::{CLIENTS, commdiag, init_check};

const CACHED: &str = "/home/ops/.cache/commdiag/*/commdiag";
/// Where an ELF header names the CPU type.
const MACHINE_AT: usize = 18;

/// Every file of the cache on a host, finished or not, with the checksum left out.
fn cache(lab: &Lab, host: &str) -> String {
    let find = "find /home /var/tmp /tmp /dev/shm -xdev -user ops -type f -path '*commdiag*'";
    lab.root(host, &format!("{find} | sed 's/[0-9][0-9]*/N/'"))
}

fn altered_binary(lab: &Lab, alter: impl FnOnce(&mut Vec<u8>)) -> &'static str {
    let mut bytes = fs::read(BINARY).unwrap();
    alter(&mut bytes);
    fs::write(lab.shared().join("agent"), bytes).unwrap();
    "--agent /shared/agent"
}

#[test]
#[ignore = "needs root and the lab"]
fn uploaded_once_and_kept_private() {
    let lab = Lab::up(2);
    init_check(&lab, "").passes();
    let identity = || lab.on("node01", &format!("stat -c '%a %i %y' {CACHED}"));
    let first = identity();
    assert!(first.starts_with("700 "), "{first}");
    init_check(&lab, "--launcher ssh").passes();
    assert_eq!(identity(), first);
    assert_eq!(cache(&lab, "node01"), "/home/ops/.cache/commdiag/N/commdiag");
}

#[test]
#[ignore = "needs root and the lab"]
fn shells_that_print_at_login() {
    let lab = Lab::up(4);
    for (host, shell) in lab.nodes.iter().zip(["bash", "zsh", "tcsh", "dash"]) {
        lab.tool(&format!("shell {host} /bin/{shell}"));
        lab.tool(&format!("fault chatty-shell {host}"));
    }
    for client in CLIENTS {
        init_check(&lab, &format!("--launcher {client}")).passes();
        lab.nodes.iter().for_each(|host| drop(lab.on(host, "rm -r .cache/commdiag")));
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn folders_that_cannot_hold_or_run_it() {
    let lab = Lab::up(5);
    for fault in [
        "noexec node01 /tmp",
        "noexec node02 /home",
        "read-only node03 /home",
        "read-only node03 /var/tmp",
        "noexec node03 /tmp",
        "disk-full node04 /home",
        "disk-full node05 /home",
        "read-only node05 /var/tmp",
        "disk-full node05 /tmp",
        "noexec node05 /dev/shm",
    ] {
        lab.tool(&format!("fault {fault}"));
    }
    let expected = [
        "/home/ops/.cache/commdiag/N/commdiag",
        "/var/tmp/commdiag-ops-N/commdiag",
        "/dev/shm/commdiag-ops-N/commdiag",
        "/var/tmp/commdiag-ops-N/commdiag",
        "",
    ];
    for client in CLIENTS {
        let report = init_check(&lab, &format!("--launcher {client}")).exits(2).report();
        report.assert_blames("node05", "agent-cannot-run", "cannot be stored");
        assert_eq!(report.column("hosts", "status")[..4], ["ok"; 4]);
        assert_eq!(lab.nodes.iter().map(|host| cache(&lab, host)).collect::<Vec<_>>(), expected);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn two_first_runs_at_once_on_a_shared_home() {
    let lab = Lab::up(5);
    lab.tool("shared-home");
    let start = |client| lab.start(&commdiag(&lab, "init-check", &format!("--launcher {client}")));
    for run in CLIENTS.map(start) {
        run.finish().passes();
    }
    assert_eq!(lab.on("node03", "ls .cache/commdiag/*"), "commdiag");
}

#[test]
#[ignore = "needs root and the lab"]
fn a_damaged_or_foreign_copy_is_never_run() {
    let lab = Lab::up(6);
    init_check(&lab, "").passes();
    let tamperings = [
        "truncate -s 1000000 $f",
        "printf '#!/bin/sh\\ntouch /tmp/ran\\nexit\\n' | dd of=$f conv=notrunc",
        "chown nobody $f; chmod 755 $f",
        "mv $f /tmp/elsewhere; ln -s /tmp/elsewhere $f",
        "chown -R nobody ${f%/*}; chmod -R 777 ${f%/*}",
        "chmod 777 $f ${f%/*}",
    ];
    for (host, tampering) in lab.nodes.iter().zip(tamperings) {
        lab.root(host, &format!("f=$(echo {CACHED}); {tampering}"));
    }
    let trap = lab.trap(crate::support::Action::Hold, 0, "start");
    let run = lab.start(&commdiag(&lab, "init-check", &trap.flags));
    trap.await_sprung();
    let original = lab.on("login", "cksum </usr/local/bin/commdiag");
    for host in &lab.nodes {
        let running = "f=$(readlink /proc/$(pgrep -ox commdiag)/exe)";
        let found = lab.on(host, &format!("{running}; stat -c '%U %a' $f ${{f%/*}}; cksum <$f"));
        assert_eq!(found, format!("ops 700\nops 700\n{original}"), "{host}");
        lab.on(host, "test ! -e /tmp/ran");
    }
    trap.release();
    run.finish().passes();
}

#[test]
#[ignore = "needs root and the lab"]
fn an_upload_that_is_cut_off_leaves_no_part() {
    let lab = Lab::up(2);
    lab.root("login", "tc qdisc add dev eth0 root tbf rate 8mbit burst 64k latency 50ms");
    let await_cache = |wanted: fn(&str) -> bool| {
        crate::support::within(crate::support::CLEAN_UP, || {
            let files = cache(&lab, "node01");
            if wanted(&files) { Ok(()) } else { Err(files) }
        })
    };
    // With no shell killed, with the one that the login started, and with its child.
    for shell in [None, Some(1), Some(2)] {
        let _run = lab.start(&commdiag(&lab, "init-check", ""));
        await_cache(|files| files.contains("part."));
        if let Some(nth) = shell {
            let kill = format!("kill -KILL $(pgrep -u ops -xf '/bin/sh -s' | sed -n {nth}p)");
            lab.root("node01", &format!("sleep 0.2; {kill}"));
        }
        lab.signal("KILL");
        await_cache(str::is_empty);
        lab.assert_nothing_left();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn another_cpu_type_is_named_and_gets_its_own_binary() {
    let lab = Lab::up(3);
    lab.root("node03", "cd /usr/local/bin; echo 'echo Linux riscv64' >uname; chmod 755 uname");
    let report = init_check(&lab, "").exits(2).report();
    report.assert_blames("node03", "agent-cannot-run", "CPU type is riscv64");
    assert!(report.finding()["fix"].to_string().contains("--agent"));

    // This copy only claims to be for RISC-V, so it arrives but cannot start.
    let report =
        init_check(&lab, altered_binary(&lab, |it| it[MACHINE_AT] = 243)).exits(2).report();
    report.assert_blames("node03", "agent-cannot-run", "would not start");
    assert_eq!(report.column("hosts", "status")[..2], ["ok", "ok"]);
    lab.on("node03", &format!("cmp /shared/agent {CACHED}"));
}

#[test]
#[ignore = "needs root and the lab"]
fn a_binary_beside_the_controller_is_used_only_if_it_is_the_right_one() {
    const SIBLING: &str = "/usr/local/bin/commdiag-riscv64";
    let lab = Lab::up(3);
    let place = |alter: fn(&mut Vec<u8>), then: &str| {
        altered_binary(&lab, alter);
        lab.root("login", &format!("f={SIBLING}; rm -f $f; install /shared/agent $f; {then}"));
    };
    let for_riscv: fn(&mut Vec<u8>) = |bytes| bytes[MACHINE_AT] = 243;
    let of_another_version: fn(&mut Vec<u8>) = |bytes| {
        bytes[MACHINE_AT] = 243;
        let stamp = concat!("<commdiag version ", env!("CARGO_PKG_VERSION"), ">");
        let at = memchr::memmem::find(bytes, stamp.as_bytes()).unwrap();
        bytes[at + stamp.len() - 2] ^= 1;
    };
    lab.root("node03", "cd /usr/local/bin; echo 'echo Linux riscv64' >uname; chmod 755 uname");

    for (alter, then, why) in [
        (for_riscv, "rm $f", "No such file"),
        (of_another_version, "", concat!("it is not commdiag ", env!("CARGO_PKG_VERSION"))),
        (|bytes| bytes[MACHINE_AT] = 21, "", "it is built for ppc64le"),
        (for_riscv, "truncate -s 1000000 $f", "not a whole Linux binary"),
        (for_riscv, "rm $f; mkfifo -m 644 $f", "not a whole Linux binary"),
        (for_riscv, "chown nobody $f", "another user could have changed it"),
        (for_riscv, "chmod o+w $f", "another user could have changed it"),
    ] {
        place(alter, then);
        let report = init_check(&lab, "").exits(2).report();
        report.assert_blames("node03", "agent-cannot-run", "CPU type is riscv64");
        let evidence = report.finding()["evidence"].to_string();
        assert!(evidence.contains(SIBLING) && evidence.contains(why), "{evidence}");
        assert_eq!(report.column("hosts", "status")[..2], ["ok", "ok"]);
        assert_eq!(cache(&lab, "node03"), "");
    }

    // It only claims to be for RISC-V; scripts/aarch64-check runs a real one.
    place(for_riscv, "");
    let report = init_check(&lab, "").exits(2).report();
    report.assert_blames("node03", "agent-cannot-run", "would not start");
    lab.on("node03", &format!("cmp /shared/agent {CACHED}"));
}

#[test]
#[ignore = "needs root and the lab"]
fn an_older_glibc_is_named() {
    let lab = Lab::up(2);
    let flag = altered_binary(&lab, |bytes| {
        let at = bytes.windows(11).position(|text| text == b"GLIBC_2.17\0").unwrap();
        bytes[at + 6] = b'9';
    });
    for client in CLIENTS {
        let report = init_check(&lab, &format!("{flag} --launcher {client}")).exits(2).report();
        report.assert_blames("node01", "agent-cannot-run", "older than this binary needs");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_named_agent_is_used_unless_it_is_cut_short() {
    let lab = Lab::up(2);
    let flag = altered_binary(&lab, |bytes| bytes.truncate(bytes.len() / 2));
    assert!(init_check(&lab, flag).exits(2).stderr.contains("not a whole Linux binary"));
    init_check(&lab, altered_binary(&lab, |bytes| bytes.push(0))).passes();
    lab.on("node01", &format!("cmp /shared/agent {CACHED}"));
}
