//! The YAML config. `--dry-run` contacts nothing.

use crate::hosts::{refusal, refusals, understood};
use crate::support::Sandbox;

const SITE: &str = "\
hosts:
  - n[1-3]
  - name: n2
    ssh_user: root
    ssh_port: 2222
    ranks: 4
    iface: [ib0, ib1]
exclude: n3
ssh_user: ops
iface: data0
";

#[test]
fn forms() {
    let sandbox = Sandbox::new();
    sandbox.write("site/nodes", "f slots=2");
    for (content, expected) in [
        (SITE, "ops@n1/data0 root@n2#2222*4/ib0/ib1"),
        ("hosts: n[1-2],m", "n1 n2 m"),
        ("hosts: [b, 'u@a:2', 192.0.2.1]", "b u@a*2 192.0.2.1"),
        ("hosts: ['010', n, no, 2001:db8::8]", "010 n no 2001:db8::8"),
        ("hosts:\n- a\n- {name: b, user: u, port: '22'}", "a u@b#22"),
        ("hosts: a\nssh-user: u\nranks-per-host: 2\niface: x,y", "u@a*2/x/y"),
        ("hostfile: nodes\nhosts: [{name: f, port: 2}]", "f#2*2"),
        ("\u{feff}---\r\nhosts: a\r\nenv:\r\nexclude: []\r\n", "a"),
        (r#"{"hosts": ["a"], "timeout": 30, "ip": 6, "streams": 2, "tolerance": "5%"}"#, "a"),
        ("hosts: a\nbackend: tcp\nlauncher: ssh\naccept_new_host_keys: true", "a"),
    ] {
        sandbox.write("site/c.yaml", content);
        assert_eq!(understood(&sandbox, "--config site/c.yaml"), expected, "{content:?}");
    }
}

#[test]
fn flags_beat_it() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yaml", SITE);
    for (flags, expected) in [
        ("-H n2,x,n3", "root@n2#2222*4/ib0/ib1 ops@x/data0"),
        ("--ssh-user u --ssh-port 1 --ranks-per-host 2 --iface e", "u@n1#1*2/e u@n2#1*2/e"),
        ("--exclude n2", "ops@n1/data0"),
    ] {
        assert_eq!(understood(&sandbox, &format!("--config c.yaml {flags}")), expected, "{flags}");
    }
}

#[test]
fn bad_configs() {
    let files = [
        "",
        "timeout: 30s",
        "- a\n- b",
        "hosts: a\nhots: b",
        "hosts: a\nhosts: b",
        "hosts:\n\t- a",
        "hosts: [a, b",
        "hosts: [010]",
        "hosts:\n- name:\u{a0}a",
        "hosts: [n[1-2]]",
        "hosts:\n- a\n- n[1-999999999]",
        "hosts:\n- a\n-\n- b",
        "hosts:\n- name: a\n  slots: 2",
        "hosts:\n- ranks: 2",
        "hosts:\n  a:\n    ranks: 2",
        "hosts:\n- name: a\n  port: 0",
        "hosts: a\ntimeout: soon",
        "hosts: a\nbackend: mpi",
        "hosts: a\niface: a/b",
        "hosts: a\nenv:\n  A B: c",
        "hosts: a\nenv:\n  A: [b]",
        "hosts: a\nenv:\n- A=b",
        "hosts: a\n---\nhosts: b",
        "hostfile: missing",
    ];
    insta::assert_snapshot!(refusals("--config", "c.yaml", &files));
}

#[test]
fn its_rank_table_goes_with_no_other_choice_of_devices() {
    let sandbox = Sandbox::new();
    sandbox.write("t.json", include_str!("../../rank_tables/v1.0.json"));
    sandbox.write("c.yaml", "rank_table: t.json");
    assert_eq!(understood(&sandbox, "--config c.yaml"), "node01*2 node02*2");
    assert_eq!(understood(&sandbox, "--config c.yaml -H a --ranks-per-host 1"), "a*1");
    for flag in ["--devices", "--ranks-per-host"] {
        assert_eq!(
            refusal(&sandbox, &format!("--config c.yaml {flag} 1")),
            format!("error: {flag}: it does not go with the config's rank_table\n")
        );
    }
}
