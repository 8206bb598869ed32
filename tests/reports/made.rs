//! Reports of clusters that do not exist.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// 100 Gbit/s.
const RATE: f64 = 12.5e9;

/// Markup, a formula, and the end of a label, a cell and a line.
pub const AWKWARD: &str =
    "=1+1\"'</script><img src=x onerror=\"document.title='ran'\">,\\\n\u{1b}[31m\u{202e}é";

pub fn host(number: usize) -> String {
    format!("node{:03}", number + 1)
}

/// A passing run with `each` ranks on each host. With more than one, they are GPUs.
pub fn cluster(command: &str, hosts: usize, each: usize) -> Value {
    let rank = |rank: usize| {
        let init = 0.2 + (rank * 7 % 10) as f64 / 50.0;
        json!({
            "rank": rank, "host": host(rank / each), "status": "ok", "phase": "done",
            "device": (each > 1).then_some(rank % each), "nic": format!("data{}", rank % each),
            "phase_seconds": {
                "connect": 0.31, "start": 0.02, "load": 0.11, "device": 0.24, "rendezvous": 0.05,
                "init": init, "first-transfer": 0.08, "destroy": 0.04,
            },
        })
    };
    let entry = |number| json!({ "name": host(number), "status": "ok", "launcher": "ssh2", "environment": [] });
    json!({
        "schema": 1, "command": command, "backend": if each > 1 { "nccl" } else { "tcp" },
        "verdict": "pass", "interrupted": false, "version": env!("CARGO_PKG_VERSION"),
        "started_at": "2026-03-01T10:00:00Z", "seconds": 4.2, "findings": [], "drain_hosts": [],
        "good_hosts": (0..hosts).map(host).collect_vec(),
        "hosts": (0..hosts).map(entry).collect_vec(),
        "ranks": (0..hosts * each).map(rank).collect_vec(),
        "communicators": [], "links": [], "results": [], "drift": [],
    })
}

/// A full mesh on each rail, and in each host. `speed` gives each link's share of the usual rate,
/// by its ranks, and `seed` chooses 2% of noise.
pub fn rails(hosts: usize, each: usize, seed: u64, speed: impl Fn(usize, usize) -> f64) -> Value {
    let mut report = cluster("mesh-test", hosts, each);
    let mut random = fastrand::Rng::with_seed(seed);
    let end = |rank: usize| json!({ "host": host(rank / each), "rank": rank, "device": (each > 1).then_some(rank % each) });
    let pairs = (0..hosts * each).cartesian_product(0..hosts * each);
    let pairs = pairs.filter(|(a, b)| (a / each == b / each) != (a % each == b % each));
    let link = |(from, to)| {
        let (class, usual) =
            if from / each == to / each { ("NVLink", 16.0 * RATE) } else { ("network", RATE) };
        let rate = usual * speed(from, to) * (0.98 + 0.04 * random.f64());
        json!({
            "from": end(from), "to": end(to), "status": "ok", "class": class, "extra": false,
            "bytes_per_second": rate as u64, "latency_seconds": 12e-6, "noisy": false, "cpu_limited": false,
        })
    };
    report["links"] = pairs.map(link).collect();
    report
}

pub fn mesh(hosts: usize, seed: u64, speed: impl Fn(usize, usize) -> f64) -> Value {
    rails(hosts, 1, seed, speed)
}

/// From 8 B to 256 MiB. `speed` gives each size's share of the usual speed.
pub fn sweep(speed: impl Fn(u64) -> f64) -> Value {
    let mut report = cluster("bench", 4, 1);
    let result = |(power, in_place): (u32, bool)| {
        let bytes = 1_u64 << power;
        let seconds = (40e-6 + bytes as f64 / if in_place { 7.7e9 } else { 8e9 }) / speed(bytes);
        let algbw = bytes as f64 / seconds / 1e9;
        json!({
            "bytes": bytes, "in_place": in_place, "seconds": seconds, "p50_seconds": seconds,
            "p99_seconds": seconds * 1.2, "algbw": algbw, "busbw": algbw * 1.5, "wrong": 0,
        })
    };
    report["results"] = (3..=28).cartesian_product([false, true]).map(result).collect();
    report["sweep"] = json!({
        "collective": "all-reduce", "data_type": "float", "operation": "sum", "plateau_busbw": 11.9 * speed(1 << 28),
    });
    report
}

pub fn each<'a>(report: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    report[list].as_array_mut().unwrap().iter_mut()
}

/// Gives the run an error of its own: `rank`'s host is slow.
pub fn blame(report: &mut Value, rank: usize) {
    let name = host(rank);
    report["verdict"] = "fail".into();
    report["drain_hosts"] = json!([name]);
    report["hosts"][rank]["status"] = "failed".into();
    report["good_hosts"].as_array_mut().unwrap().retain(|host| *host != name);
    report["findings"] = json!([{
        "code": "slow", "severity": "error", "action": "drain",
        "blame": { "kind": "host", "hosts": [name], "ranks": [rank], "nic": "data0" },
        "message": format!("{name} is slow with every partner"),
        "evidence": ["its partners are healthy with each other"], "fix": "Check its cable and port.",
    }]);
    for link in
        each(report, "links").filter(|it| it["from"]["rank"] == rank || it["to"]["rank"] == rank)
    {
        link["status"] = "slow".into();
    }
}

/// The schema 1 fixture, with the sections that it lacks.
pub fn later_fields() -> Value {
    let mut report: Value = serde_json::from_str(crate::SCHEMA_1).unwrap();
    report["sweep"]["burn_in"] = json!({
        "bytes": 1 << 20, "seconds": 60.0, "operations": 90_000, "median_busbw": 1.8,
        "least_busbw": 0.6, "wrong": 0, "incidents": [{
            "kind": "stall", "at": "2026-03-01T10:00:21.250Z", "after_seconds": 17.0,
            "seconds": 0.9, "busbw": 0.6,
        }],
    });
    report["checks"] = json!([{ "name": "mtu", "status": "failed", "outcomes": [
        { "status": "failed", "hosts": ["node02"], "why": "mtu-mismatch" },
        { "status": "not-run", "hosts": ["node03"], "why": "it was not reached" },
        { "status": "passed", "hosts": ["node01"] },
    ] }]);
    report["sockets"] = json!([{
        "library": "NCCL", "host": "node02", "interface": "docker0", "address": "198.19.7.1",
        "rule": "the first", "is_reached": false, "working_setting": "NCCL_SOCKET_IFNAME=data0",
    }]);
    report
}

/// [`later_fields`], with [`AWKWARD`] in every text that a host, a log or a user can choose.
pub fn awkward() -> Value {
    fn spoil(key: &str, value: &mut Value) {
        let fixed = "backend verdict status phase code severity kind direction action source address unit verdict_alone";
        match value {
            Value::String(text) if !fixed.split(' ').contains(key) => text.insert_str(0, AWKWARD),
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(key, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| spoil(key, value)),
            _ => {}
        }
    }
    let mut report = later_fields();
    spoil("", &mut report);
    report
}

/// A folder with `report` in run.json.
pub fn saved(report: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.json", report.to_string());
    sandbox
}

pub fn read(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path().join(name)).unwrap()
}
