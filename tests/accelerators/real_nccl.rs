//! NVIDIA's own libnccl, as far as it goes without a driver.

use std::process::Command;

use serde_json::json;

use crate::checks::assert_says;
use crate::support::Lab;

#[test]
#[ignore = "needs root, the lab and the vendors' wheels"]
fn it_loads_and_chooses_an_interface_and_misses_its_driver() {
    let wheels = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/vendor-wheels"))
        .output()
        .unwrap();
    assert!(wheels.status.success(), "{}", String::from_utf8_lossy(&wheels.stderr));
    let library =
        format!("{}/nvidia/nccl/lib/libnccl.so.2", String::from_utf8_lossy(&wheels.stdout).trim());
    let lab = Lab::up(2);
    std::fs::copy(library, lab.shared().join("libnccl.so.2")).unwrap();
    lab.tool("fault decoy node02 ib0");
    // Hides a real GPU, where this machine has one.
    let line = "commdiag init-check -H node01,node02 --backend nccl --lib /shared --format json \
                -x CUDA_VISIBLE_DEVICES=-1";
    for (flags, chosen) in [
        ("--iface data0", [("data0", "198.19.0.1"), ("data0", "198.19.0.2")]),
        ("--iface data0 --ip 6", [("data0", "fd00:198:19::1"), ("data0", "fd00:198:19::2")]),
        ("", [("eth0", "198.18.0.1"), ("ib0", "198.19.255.1")]),
    ] {
        let report = lab.run(&format!("{line} {flags}")).fails();
        assert_eq!(report.finding()["code"], "no-device", "{report}");
        assert_says(report.finding(), &["driver", "--backend tcp"]);
        for (host, (interface, address)) in chosen.into_iter().enumerate() {
            assert_eq!(
                report["hosts"][host]["bootstrap"],
                json!({"interface": interface, "address": address})
            );
            assert_eq!(
                report["ranks"][host]["library"],
                json!({"path": "/shared/libnccl.so.2", "version": "2.28.9"})
            );
        }
    }
    let report = lab.run(&format!("{line} --iface nosuch0")).fails();
    assert!(
        report.column("findings", "code").iter().all(|it| *it == "ifname-not-found"),
        "{report}"
    );
    assert_says(&report["findings"][0], &["no socket interface found"]);
    lab.assert_nothing_left();
}
