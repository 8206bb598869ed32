//! What an operator reads.

use crate::doubles;
use crate::machine::{A2, H100, Machine};

fn assert_table(name: &str, host: &str, line: &str, status: i32) {
    let mut machine = Machine::new(host);
    // A short path of fixed length, so that lines wrap alike in every checkout.
    let copy = tempfile::Builder::new().prefix("libs").tempdir_in("/tmp").unwrap();
    for file in std::fs::read_dir(doubles::folder().join(doubles::stack(host).1)).unwrap().flatten()
    {
        std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    machine.libraries = copy.path().to_owned();
    let outcome = machine.table(line).exits(status);
    let filters = vec![
        (r"/tmp/libs\w+", "LIBS"),
        (r"in [\d.]+ m?s\n", "in TIME\n"),
        (r"(?m)^(\d+  localhost)( +([\d.]+|-))+$", "$1 TIMES"),
        (r"(?m)^#  Host.*$", "#  Host PHASES"),
        (r"\d+\.\d MB/s", "RATE"),
        (r"\d+ us\b", "TIME"),
        (r"(?m)^.*LD_LIBRARY_PATH.*\n(    .*\n)*", ""),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true }, {
        insta::assert_snapshot!(name, outcome.table());
    });
}

#[test]
fn tables() {
    assert_table("ring", H100, "ring-test", 0);
    assert_table("groups", A2, "init-check --groups tp=2 --rendezvous shm", 0);
    assert_table("busy", &format!("{A2}; busy=1:4194305"), "init-check", 2);
    assert_table("dead_driver", &format!("{H100}; init_error=802"), "init-check", 1);
    let crash = format!("{A2}; fault=device=2 call=HcclAllReduce action=crash");
    assert_table("crash", &crash, "init-check", 1);
}
