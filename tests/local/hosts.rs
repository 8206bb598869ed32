//! Host lists and host files. `--dry-run` contacts nothing.

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Running, Sandbox, text};

/// The hosts as they were understood, each as `user@name#port*ranks/interface`.
#[track_caller]
pub fn understood(sandbox: &Sandbox, flags: &str) -> String {
    let outcome = sandbox.run(&format!("ring-test --dry-run --format json {flags}")).exits(0);
    let listing: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let spell = |host: &Value| {
        let user = host["user"].as_str().map(|user| format!("{user}@")).unwrap_or_default();
        let number = |sign, key| host.get(key).map(|n| format!("{sign}{n}")).unwrap_or_default();
        let interfaces = host["interfaces"].as_array().into_iter().flatten();
        let interfaces = interfaces.map(|name| format!("/{}", text(name))).join("");
        let (port, ranks) = (number('#', "port"), number('*', "ranks"));
        format!("{user}{}{port}{ranks}{interfaces}", text(&host["name"]))
    };
    listing["hosts"].as_array().unwrap().iter().map(spell).join(" ")
}

/// The message of a refusal, which comes at once and with nothing on stdout.
#[track_caller]
pub fn refusal(sandbox: &Sandbox, flags: &str) -> String {
    let outcome = sandbox.run(&format!("ring-test --dry-run {flags}")).exits(2).in_under(5);
    outcome.assert_plain();
    assert_eq!(outcome.stdout, "");
    outcome.stderr
}

/// Each file beside the message that it earns.
pub fn refusals(flag: &str, name: &str, files: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let refuse = |content: &&str| {
        sandbox.write(name, content);
        format!("{content:?}\n  {}", refusal(&sandbox, &format!("{flag} {name}")))
    };
    files.iter().map(refuse).collect()
}

#[test]
fn host_lists() {
    let sandbox = Sandbox::new();
    for (flags, expected) in [
        ("", "localhost"),
        ("-H b,a", "b a"),
        ("-H 'b a, c,' -H d", "b a c d"),
        ("-H n[08-10]", "n08 n09 n10"),
        ("-H n[9-10],n[19]", "n9 n10 n19"),
        ("-H n[01-02,07],r[0-1]_b[0-1]", "n01 n02 n07 r0_b0 r0_b1 r1_b0 r1_b1"),
        ("-H n[1-2]-ib.example.org", "n1-ib.example.org n2-ib.example.org"),
        ("-H 192.0.2.[1-2]", "192.0.2.1 192.0.2.2"),
        ("-H ops@n[1-2]:8,ops@corp@m", "ops@n1*8 ops@n2*8 ops@corp@m"),
        ("-H 2001:db8::8,[2001:db8::9]:2,fe80::1%eth0", "2001:db8::8 2001:db8::9*2 fe80::1%eth0"),
        ("-H a,b,A", "a*2 b*1"),
        ("-H n[1-3],-n2", "n1 n3"),
        ("-H n[1-5] --exclude N[2-3] --exclude n5", "n1 n4"),
        ("-H a:2,ops@b --ranks-per-host 3 --ssh-user u --ssh-port 2", "u@a#2*2 ops@b#2*3"),
        ("-H a --iface ib0,ib1,ib0", "a/ib0/ib1"),
    ] {
        assert_eq!(understood(&sandbox, flags), expected, "{flags}");
    }
}

#[test]
fn bad_flags() {
    let sandbox = Sandbox::new();
    let cases = [
        "-H n[1-999999999]",
        "-H n[1-200][1-200]",
        "-H n[0-99999999999999999999999]",
        "-H n[1-16384],m",
        "-H n[4-1]",
        "-H n[1-4",
        "-H n1-4]",
        "-H n[]",
        "-H n[a-c]",
        "-H n[0-10/2]",
        "-H n{1..4}",
        "-H ''",
        "-H n:0",
        "-H n:2222",
        "-H @group",
        "-H 'n;id'",
        "-H '$(id)'",
        "-H n\x1bc",
        "-H ops@-oBatchMode",
        "-H a@n,b@n",
        "-H a --exclude a",
        "-H a --exclude n[",
        "--hostfile missing",
        "--hostfile .",
        "--hostfile /dev/zero",
        "--config missing",
        "-H a --hostfile b",
        "--ssh-user=-oBatchMode",
        "--ssh-port 0",
        "--iface a/b",
        "--timeout 10ms",
        "--streams 0",
        "--tolerance 0.15",
        "-x 1A=b",
        "-x UNSET",
    ];
    let refuse =
        |flags| format!("{flags:?}\n  {}", refusal(&sandbox, flags).lines().next().unwrap());
    insta::assert_snapshot!(cases.map(refuse).join("\n"));
}

#[test]
fn an_exclusion_that_matches_nothing_is_pointed_out() {
    let outcome = Sandbox::new().run("init-check --dry-run -H n[01-02] --exclude n1").exits(0);
    assert_eq!(outcome.stderr, "warning: --exclude n1 matches none of the hosts\n");
    insta::assert_snapshot!(outcome.table());
}

#[test]
fn host_files() {
    let sandbox = Sandbox::new();
    for (content, expected) in [
        ("b slots=8 max_slots=8\na slots=4\n", "b*8 a*4"),
        ("a slots = 2\nb cpu=3 max-slots=4\nc count=1", "a*2 b*3 c*1"),
        ("# x\na // y\n/* b\nc */ d # z\n\n", "a d"),
        ("u@a port=2222\nb username=v\n2001:db8::8 slots=2", "u@a#2222 v@b 2001:db8::8*2"),
        ("^n2\nn[1-3]", "n1 n3"),
        ("N[1-2] SLOTS=2\n^n2 slots=2", "N1*2"),
        ("a:8\nb\na:2 binding=user:0,1\nc:1 user=u", "a*10 b u@c*1"),
        ("a\na\nb\nc\nb\n", "a*2 b*2 c*1"),
        ("\u{feff}a\tslots=2 \r\n\r\n  b\u{a0}slots=2\r\n", "a*2 b*2"),
        ("a\rb\r", "a b"),
    ] {
        sandbox.write("hosts", content);
        assert_eq!(understood(&sandbox, "--hostfile hosts"), expected, "{content:?}");
    }
    let utf16 = "\u{feff}a:2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    sandbox.write("hosts", utf16);
    assert_eq!(understood(&sandbox, "--hostfile hosts"), "a*2");
    sandbox.write("hosts", b"# caf\xe9\na");
    assert_eq!(understood(&sandbox, "--hostfile hosts"), "a");
}

#[test]
fn bad_host_files() {
    let files = [
        "",
        "# only a comment",
        "a\nb slots=eight",
        "a\r\nb slots=0",
        "a slots=",
        "a slots=2\na slots=2",
        "a:2 slots=2",
        "a slots=2 slots=4",
        "a\n\nb 8",
        "a,b",
        "a slot=2",
        "slots=2",
        "a port=70000",
        "a\n/* b\nc",
        "a\nn[1-999999999]",
        "+n0",
        "rank 0=n1 slot=1:0-2",
        "a\n-oBatchMode",
        "a\n\x1b[2Jb",
        "n[1-3]\n^n1,n2",
    ];
    insta::assert_snapshot!(refusals("--hostfile", "hosts", &files));
}

#[test]
fn exclusions_have_a_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "^n[1-16384]\n".repeat(100_000));
    assert!(refusal(&sandbox, "--hostfile hosts").contains("line 17: more than the limit"));
}

#[test]
fn a_pbs_node_file_gives_names_and_must_have_one() {
    let sandbox = Sandbox::new();
    let run = |content: &str| {
        let mut command = sandbox.command("ring-test --dry-run --format json");
        Running::start(command.env("PBS_NODEFILE", sandbox.write("nodes", content))).finish()
    };
    let listing: Value =
        serde_json::from_str(&run(&"b\r\na\r\n".repeat(768)).exits(0).stdout).unwrap();
    assert_eq!(listing["hosts"], serde_json::json!([{"name": "b"}, {"name": "a"}]));
    assert!(run("\n").exits(2).stderr.contains("names no host"));
}
