//! Variables, files and ports.

use crate::checks::assert_says;
use crate::fleet::{A2, Fleet, H100, status, with_code};

#[test]
#[ignore = "needs root and the lab"]
fn variables_that_must_agree() {
    let fleet = Fleet::of(3, H100);
    fleet.export("node02", "NCCL_PROTO=LL");
    let words =
        ["node02 differs from the other 2: NCCL_PROTO is LL, not unset", "Unset NCCL_PROTO"];
    fleet.finds("", "env-differs-across-ranks host node02", &words);
    fleet.finds("-H node01,node02", "env-differs-across-ranks unknown", &["disagree"]);
    fleet.is_clean("-x NCCL_PROTO=Simple");
    fleet.export("node02", "NCCL_DEBUG=INFO NCCL_IB_DISABLE=0 NCCL_SOCKET_IFNAME=eth0 HCCL_ALGO=x");
    fleet.is_clean("");
    fleet.lab.root("node03", "printf '# tuned\\nNCCL_IB_TC=106' >/etc/nccl.conf");
    fleet.finds("", "env-differs-across-ranks host node03 (warning)", &["/etc/nccl.conf:2"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn the_master_and_its_port() {
    let fleet = Fleet::plain(3);
    fleet.hold_port("node02", 29500);
    fleet.is_clean("");
    let held = "rendezvous-port-in-use host node02";
    fleet.finds("-x MASTER_ADDR=node02", &format!("{held} (warning)"), &["port 29500", "uid 0"]);
    fleet.finds("-x MASTER_ADDR=node02 -x MASTER_PORT=29500", held, &[]);
    fleet.is_clean("-x MASTER_ADDR=node02 -x MASTER_PORT=29501");
    fleet.is_clean(
        "-x MASTER_ADDR=node02 -x MASTER_PORT=29500 -x TORCHELASTIC_USE_AGENT_STORE=True",
    );
    let report = fleet.is_clean("-x MASTER_ADDR=198.18.0.99");
    assert_says(with_code(&report, "rendezvous-incomplete"), &["none of these hosts"]);
    assert_eq!(status(&report, "master"), "not-run");
    let all = "rendezvous-incomplete host node01 node02 node03";
    fleet.finds("-x MASTER_ADDR=nosuch", all, &["does not resolve", "MASTER_ADDR=198.18.0.1"]);
    for (host, master) in [("node01", "node01"), ("node02", "198.18.0.1"), ("node03", "node03")] {
        fleet.export(host, &format!("MASTER_ADDR={master}"));
    }
    fleet.finds("", "rendezvous-incomplete host node03", &["the master is"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn hccls_ports_and_variables() {
    let fleet = Fleet::of(3, A2);
    let report = fleet.is_clean("");
    assert_says(with_code(&report, "hccl-port-in-use"), &["ip_local_reserved_ports=60000-60031"]);
    fleet.hold_port("node02", 60003);
    let words = ["sshd (pid", "port 60003", "HCCL_IF_BASE_PORT=61000"];
    fleet.finds("", "hccl-port-in-use host node02", &words);
    fleet.finds("--allow-busy", "hccl-port-in-use host node02", &words);
    fleet.is_clean("-x HCCL_HOST_SOCKET_PORT_RANGE=auto");
    fleet.is_clean("-x HCCL_HOST_SOCKET_PORT_RANGE=60000-60010");
    let moved = "-x HCCL_IF_BASE_PORT=61000";
    fleet.is_clean(moved);

    let all = "host node01 node02 node03";
    let short = format!("{moved} -x HCCL_CONNECT_TIMEOUT=30");
    fleet.finds(&short, &format!("slow-rank-timeout {all}"), &["from 120 to 7200"]);
    let unordered = format!("{moved} -x ASCEND_RT_VISIBLE_DEVICES=1,0");
    assert_says(with_code(&fleet.run(&unordered), "duplicate-device"), &["DEVICES=0,1"]);
    fleet.export("node03", "HCCL_BUFFSIZE=400");
    fleet.finds(moved, "env-differs-across-ranks host node03", &["HCCL_BUFFSIZE is 400"]);
    fleet.export("node03", "");
    fleet.is_clean(&format!("{moved} -x HCCL_EXEC_TIMEOUT=0.05"));
}

#[test]
#[ignore = "needs root and the lab"]
fn the_rank_table_is_held_to_hccls_rules_and_to_the_npus() {
    let fleet = Fleet::of(2, A2);
    let (flags, good) =
        ("-x RANK_TABLE_FILE=/etc/table.json", include_str!("../../rank_tables/v1.0.json"));
    let write = |hosts: &str, text: &str| {
        std::fs::write(fleet.lab.shared().join("table.json"), text).unwrap();
        hosts.split(' ').for_each(|it| drop(fleet.lab.root(it, "cp /shared/table.json /etc")));
    };
    write("node01", good);
    fleet.finds(flags, "ranktable-invalid host node02", &["cannot be read"]);
    write("node02", &good.replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(status(&fleet.is_clean(flags), "rank-table"), "passed");
    write("node02", &good.replace("198.19.100.1", "198.19.100.9"));
    fleet.finds(flags, "ranktable-invalid unknown", &["disagree on the checksum"]);

    let labelled = good.replace("node0", "server");
    for (text, hosts, phrase) in [
        (r#"{"a": 1}"#.to_owned(), "node01 node02", "not a rank table"),
        (good.replace(r#""rank_id": "3""#, r#""rank_id": "2""#), "node01 node02", "line 17"),
        (good.replace("198.19.101.2", "198.19.101.9"), "node02", "it has 198.19.101.2"),
        (labelled.replace("198.19.101.2", "198.19.101.9"), "node02", "it has 198.19.101.2"),
        (labelled.replace(r#".2""#, r#".9""#), "node02", "none of this host's NPU addresses"),
    ] {
        write("node01 node02", &text);
        fleet.finds(flags, &format!("ranktable-invalid host {hosts}"), &[phrase]);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_library_that_only_the_peers_logins_put_on_the_path() {
    let mut fleet = Fleet::of(3, A2);
    let folder = "/shared/doubles/ascend-split";
    fleet.flags = format!("--ssh-user root -x PATH={folder}:/usr/bin:/bin");
    for host in ["node01", "node03"] {
        fleet.export(host, &format!("LD_LIBRARY_PATH={folder}"));
    }
    fleet.finds("", "remote-env-missing host node02", &[folder, "--env-script"]);
    fleet.lab.root("node02", &format!("mount -t tmpfs tmpfs {folder}"));
    fleet.finds("", "library-not-found host node02", &[]);
}
