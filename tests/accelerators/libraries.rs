//! Which library a rank loads, and what is said of it.

use std::fs;
use std::os::unix::fs::symlink;

use crate::checks::{assert_only, assert_says, clean};
use crate::cluster::Cluster;
use crate::doubles;
use crate::machine::{A2, H100, Machine};
use crate::support::{Report, Running, text};

const WHEEL: &str = "lib/python3.12/site-packages/nvidia/nccl/lib";

/// The path and version that every rank reports.
#[track_caller]
fn library(report: &Report) -> (&str, &str) {
    let first = &report["ranks"][0]["library"];
    assert!(report.list("ranks").iter().all(|rank| rank["library"] == *first));
    (text(&first["path"]), text(&first["version"]))
}

/// A machine whose loader finds the driver, but no NCCL.
pub fn with_driver_only(description: &str) -> Machine {
    let mut machine = Machine::new(description);
    let driver = machine.path().join("driver");
    fs::create_dir(&driver).unwrap();
    for name in ["libcuda.so.1", "libnvidia-ml.so.1"] {
        symlink(machine.libraries.join(name), driver.join(name)).unwrap();
    }
    machine.libraries = driver;
    machine
}

pub fn install_nccl(machine: &Machine, folder: &str) {
    let library = fs::read(doubles::folder().join("nvidia/libnccl.so.2")).unwrap();
    machine.sandbox.write(&format!("{folder}/libnccl.so.2"), library);
}

#[test]
fn nccl_is_searched_for_as_a_job_would() {
    let machine = with_driver_only("model=h100-nvlink; devices=2");
    let home = machine.path().display();
    let places = [
        (format!("python/{WHEEL}"), format!("-x PATH={home}/python/bin")),
        ("conda/lib".to_owned(), format!("-x CONDA_PREFIX={home}/conda")),
        (format!("conda/{WHEEL}"), String::new()),
        (format!("venv/{WHEEL}"), format!("-x VIRTUAL_ENV={home}/venv")),
        ("scripted".to_owned(), "--env-script job.sh".to_owned()),
        ("preloaded".to_owned(), format!("-x LD_PRELOAD={home}/preloaded/libnccl.so.2")),
        ("named".to_owned(), "--lib named".to_owned()),
    ];
    machine.sandbox.write("python/bin/python3", "");
    machine
        .sandbox
        .write("job.sh", format!("export LD_LIBRARY_PATH={home}/scripted:{home}/driver"));
    // Each place must beat all those before it.
    let mut flags = String::new();
    for (folder, flag) in places {
        install_nccl(&machine, &folder);
        flags = format!("{flags} {flag}");
        let report = clean(machine.run(&format!("init-check {flags}")));
        assert_eq!(library(&report), (&*format!("{home}/{folder}/libnccl.so.2"), "2.28.9"));
    }
}

#[test]
fn a_named_library_that_is_missing_is_not_replaced() {
    for host in [H100, A2] {
        let report = Machine::new(host).run("init-check --lib nowhere").fails();
        assert_only(&report, "localhost", "library-not-found");
        assert_says(report.finding(), &["nowhere", "--backend tcp"]);
    }
}

#[test]
fn an_old_nccl_does_everything_by_its_older_calls() {
    let lib = doubles::folder().join("nvidia-old/libnccl.so.2");
    for line in ["init-check --all-collectives", "ring-test"] {
        let report = clean(Machine::new(H100).run(&format!("{line} --lib '{}'", lib.display())));
        assert_eq!(library(&report).1, "2.12.12");
    }
}

#[test]
fn both_ascend_layouts_load() {
    for layout in ["ascend-8.1", "ascend-split"] {
        let mut machine = Machine::new(A2);
        machine.libraries = doubles::folder().join(layout);
        let report = clean(machine.run("init-check --all-collectives"));
        let (path, version) = library(&report);
        assert!(path.ends_with(&format!("{layout}/libhccl.so")), "{path}");
        assert_eq!(version, if layout == "ascend-split" { "8.5.0" } else { "8.1.RC1" });
    }
}

#[test]
fn the_usual_set_env_is_found_by_itself() {
    let machine = Machine::new(A2);
    let libraries = doubles::folder().join("ascend-8.1");
    let script = format!("export LD_LIBRARY_PATH='{}'", libraries.display());
    machine.sandbox.write("Ascend/ascend-toolkit/set_env.sh", script);
    let mut command = machine.command("init-check --format json");
    command.env_remove("LD_LIBRARY_PATH").env_remove("ASCEND_HOME_PATH");
    let report = clean(machine.finish(Running::start(&mut command)));
    assert!(library(&report).0.ends_with("ascend-8.1/libhccl.so"));
}

#[test]
fn a_dead_driver_is_a_fault_that_still_shows_the_library() {
    for (host, code, version) in [(H100, 802, "2.28.9"), (A2, 507008, "8.5.0")] {
        let report = Machine::new(&format!("{host}; init_error={code}")).run("init-check").fails();
        assert_only(&report, "localhost", "no-device");
        assert_says(report.finding(), &[&code.to_string(), "--backend tcp"]);
        assert_eq!(library(&report).1, version);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn a_host_with_another_version_is_named_and_the_rest_pass() {
    let mut cluster = Cluster::up(3, H100);
    for (host, version) in [(H100, "2.27.3"), (A2, "8.5.1")] {
        cluster.equip(host);
        cluster.alter("node02", &format!("version={version}"));
        let report = cluster.run("init-check").fails();
        assert_only(&report, "node02", "library-version-mismatch");
        assert_eq!(report["ranks"][4]["library"]["version"], version);
        assert_eq!(report.column("hosts", "status"), ["ok", "failed", "ok"]);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn hosts_with_accelerators_never_fall_back_to_tcp() {
    let cluster = Cluster::up(2, A2);
    let report = cluster.bare("init-check --lib /nowhere").fails();
    assert_eq!([&report["backend"], &report.finding()["code"]], ["hccl", "library-not-found"]);
    assert_says(report.finding(), &["--backend tcp"]);
    assert_eq!(cluster.bare("init-check --backend tcp").passes()["backend"], "tcp");

    let install = "mkdir -p /usr/local/Ascend/cann; cd /usr/local/Ascend/cann
        echo 'd=/shared/doubles/ascend-split; export LD_LIBRARY_PATH=$d PATH=$d:$PATH' >set_env.sh";
    cluster.lab.nodes.iter().for_each(|host| drop(cluster.lab.root(host, install)));
    assert_eq!(clean(cluster.bare("init-check"))["backend"], "hccl");

    cluster.alter("node02", "init_error=507008");
    let report = cluster.bare("init-check").fails();
    assert_only(&report, "node02", "no-device");
    assert_says(report.finding(), &["--backend tcp"]);
}
