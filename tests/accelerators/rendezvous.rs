//! Every way that ranks find each other.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use crate::checks::{assert_names, assert_says, clean, communicators, devices};
use crate::cluster::Cluster;
use crate::machine::{A2, H100, Machine, run};
use crate::support::{Action, Outcome, Trap};

/// Runs the same handshake on nccl, hccl and tcp, each with four ranks.
fn on_every_backend(check: impl Fn(&Machine, &dyn Fn(&str) -> Outcome)) {
    for host in [H100, A2] {
        let machine = Machine::new(host);
        check(&machine, &|flags| machine.run(&format!("init-check {flags}")));
    }
    let machine = Machine::new(H100);
    check(&machine, &|flags| {
        machine.sandbox.run(&format!("init-check --backend tcp --format json {flags}"))
    });
}

#[test]
fn each_method_with_any_root_and_several_groups() {
    on_every_backend(|_, init_check| {
        for method in ["control", "file", "shm"] {
            let flags =
                format!("--rendezvous {method} --root 3 --groups tp=2,dp=2/2 --all-collectives");
            let expected = [
                format!("world {method} 3 [0,1,2,3]"),
                format!("tp {method} 0 [0,1]"),
                format!("tp {method} 3 [2,3]"),
                format!("dp {method} 0 [0,2]"),
                format!("dp {method} 3 [1,3]"),
            ];
            assert_eq!(communicators(&clean(init_check(&flags))), expected);
        }
    });
}

#[test]
fn the_root_is_the_rank_that_makes_the_id() {
    for (host, call) in [(H100, "ncclGetUniqueId"), (A2, "HcclGetRootInfo")] {
        let host = format!("{host}; fault=device=2 call={call} action=crash");
        clean(run(&host, "init-check"));
        assert_names(&run(&host, "init-check --root 2").fails(), 2, "rank-died");
    }
}

#[test]
fn stale_files_are_left_and_its_own_is_removed_even_after_a_kill() {
    on_every_backend(|machine, init_check| {
        let stale = [("commdiag-0000000000000001", r#"{"nonce":1,"id":{"by"#), ("id", "old")];
        stale
            .iter()
            .for_each(|(name, text)| drop(machine.sandbox.write(&format!("meet/{name}"), text)));
        let flags = "--rendezvous file --rendezvous-path meet";
        clean(init_check(flags));
        clean(init_check(&format!("{flags}/id")));
        let trap = Trap::new(machine.path(), Action::KillRank, 0, "init");
        assert_names(&init_check(&format!("{flags} {}", trap.flags)).fails(), 0, "rank-died");
        let left = fs::read_dir(machine.path().join("meet")).unwrap().flatten();
        assert_eq!(
            left.map(|it| it.file_name()).sorted().collect_vec(),
            stale.map(|(name, _)| name)
        );
    });
}

#[test]
fn a_folder_that_cannot_be_written_is_said_so() {
    let report = run(H100, "init-check --rendezvous file --rendezvous-path no/such").fails();
    assert_eq!(report.finding()["code"], "rendezvous-incomplete", "{report}");
    assert_eq!(report.finding()["blame"]["kind"], "file");
    assert_says(report.finding(), &["cannot write to", "no/such", "--rendezvous-path"]);
}

/// For each server, its name and its devices. Their addresses are the doubles' own.
fn rank_table(servers: &[(&str, &[usize])]) -> String {
    let mut ranks = 0..;
    let servers = (1..).zip(servers).map(|(number, (name, devices))| {
        let devices = devices.iter().map(|device| {
            json!({
                "device_id": device.to_string(),
                "device_ip": format!("198.19.{}.{number}", 100 + device),
                "rank_id": ranks.next().unwrap().to_string(),
            })
        });
        json!({ "server_id": name, "device": devices.collect_vec() })
    });
    json!({ "version": "1.0", "status": "completed", "server_list": servers.collect_vec() })
        .to_string()
}

#[test]
fn a_rank_table_is_the_default_on_hccl_only() {
    let table = rank_table(&[("localhost", &[3, 1])]);
    // Meeting in any other way would crash.
    let machine = Machine::new(&format!(
        "{A2}; device_ip=3:198.19.103.1,1:198.19.101.1; fault=call=HcclCommInitRootInfo action=crash"
    ));
    machine.sandbox.write("table.json", &table);
    for flags in ["", "--rendezvous rank-table", "--isolate-devices"] {
        // A table's root has one fixed port, which must be neither ephemeral nor another test's.
        let line = format!("init-check --rank-table table.json -x HCCL_IF_BASE_PORT=21600 {flags}");
        let report = clean(machine.run(&line));
        assert_eq!(communicators(&report), ["world rank-table 0 [0,1]"]);
        assert_eq!(devices(&report), [3, 1]);
    }

    let machine = Machine::new(H100);
    machine.sandbox.write("table.json", &table);
    let report = clean(machine.run("init-check --rank-table table.json"));
    assert_eq!(communicators(&report), ["world control 0 [0,1]"]);
    let report = machine.run("init-check --rank-table table.json --rendezvous rank-table");
    assert_says(report.exits(2).report().finding(), &["only HCCL reads a rank table"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn a_path_must_be_shared_and_shared_memory_stays_in_its_host() {
    let mut cluster = Cluster::up(3, H100);
    cluster.lab.root("node03", "mkdir -m 777 /shared/meet");
    for (host, backend) in [(H100, "nccl"), (H100, "tcp --ranks-per-host 4"), (A2, "hccl")] {
        cluster.equip(host);
        let init_check =
            |flags: &str| cluster.run(&format!("init-check --backend {backend} {flags}"));
        clean(init_check("--rendezvous file --rendezvous-path /shared --root 5 --groups tp=4"));

        cluster.lab.on("node02", "echo stale >/dev/shm/commdiag-stale");
        let line =
            format!("commdiag init-check --backend {backend} --format json --rendezvous shm");
        let libraries = format!("/shared/doubles/{}", crate::doubles::stack(host).1);
        let line =
            format!("{line} -H node01,node02 -x LD_LIBRARY_PATH={libraries} -x PATH={libraries}");
        let report = clean(cluster.lab.run(&line));
        assert_eq!(communicators(&report), ["world shm 0 [0,1,2,3]", "world shm 4 [4,5,6,7]"]);
        assert_says(&report["findings"][0], &["no data passed between hosts"]);
        assert_eq!(cluster.lab.on("node02", "cat /dev/shm/*; rm /dev/shm/commdiag-stale"), "stale");

        cluster.lab.root("node03", "mount -t tmpfs tmpfs /shared/meet");
        let report = init_check("--rendezvous file --rendezvous-path /shared/meet").fails();
        crate::checks::assert_only(&report, "node03", "rendezvous-incomplete");
        assert_says(report.finding(), &["/shared/meet is not shared with node03"]);
        assert_eq!(cluster.lab.on("node01", "ls -A /shared/meet"), "");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_rank_table_is_copied_to_each_host() {
    let cluster = Cluster::up(2, A2);
    let table = rank_table(&[("node01", &[0, 1]), ("node02", &[0, 1])]);
    cluster.lab.on("login", &format!("echo '{table}' >table.json"));
    let report = clean(cluster.run("init-check --rank-table table.json --groups tp=2"));
    assert_eq!(communicators(&report)[0], "world rank-table 0 [0,1,2,3]");
    clean(cluster.run("ring-test --rank-table table.json"));

    cluster.alter("node02", "device_ip=1:198.19.101.99");
    let report = cluster.run("init-check --rank-table table.json --timeout 3s").fails();
    assert_names(&report, 3, "rank-failed");
}
