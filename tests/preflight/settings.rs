//! Variables, files and ports.

use crate::checks::assert_says;
use crate::fleet::{A2, Fleet, H100, with_code};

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
    let all = "rendezvous-incomplete host node01 node02 node03";
    fleet.finds("-x MASTER_ADDR=nosuch", all, &["does not resolve", "MASTER_ADDR=198.18.0.1"]);
    for (host, master) in [("node01", "node01"), ("node02", "198.18.0.1"), ("node03", "node03")] {
        fleet.export(host, &format!("MASTER_ADDR={master}"));
    }
    fleet.finds("", "rendezvous-incomplete host node03", &["the master is"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn hccls_ports_variables_and_table() {
    let fleet = Fleet::of(3, A2);
    let report = fleet.is_clean("");
    assert_says(with_code(&report, "hccl-port-in-use"), &["ip_local_reserved_ports=60000-60031"]);
    fleet.hold_port("node02", 60003);
    let words = ["sshd (pid", "port 60003", "HCCL_IF_BASE_PORT=61000"];
    fleet.finds("", "hccl-port-in-use host node02", &words);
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

    let table = format!("{moved} -x RANK_TABLE_FILE=/etc/table.json");
    let write = |host, text| fleet.lab.root(host, &format!("printf '{text}' >/etc/table.json"));
    write("node01", r#"{"a": 1, "b": 2}"#);
    write("node02", r#"\357\273\277{"b":2,\r\n"a":1}\r\n"#);
    fleet.finds(&table, "ranktable-invalid host node03", &["cannot be read"]);
    write("node03", r#"{"a": 1, "b": 3}"#);
    fleet.finds(&table, "ranktable-invalid host node03", &["differs from the other 2"]);
}
