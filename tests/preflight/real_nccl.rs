//! The prediction of NCCL's interface, held against NVIDIA's own library.

use std::process::Command;

use crate::fleet::Fleet;

/// In the kernel's order, after lo, eth0 and data0. eth9 has no carrier.
const INTERFACES: &str = "n=10; for name in docker0 virbr0 br-1a2b eth9 eth10 eth1; do
    n=$((n + 1)); ip link add $name type veth peer name end$n; ip addr add 198.19.$n.1/24 dev $name
    ip link set $name up; [ $name = eth9 ] || ip link set end$n up
done; sleep 2";

#[test]
#[ignore = "needs root, the lab and the vendors' wheels"]
fn the_prediction_is_what_the_real_library_chooses() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/vendor-wheels");
    let wheels = Command::new(script).output().unwrap();
    assert!(wheels.status.success(), "{}", String::from_utf8_lossy(&wheels.stderr));
    let wheels = String::from_utf8_lossy(&wheels.stdout);
    let fleet = Fleet::plain(1);
    let library = format!("{}/nvidia/nccl/lib/libnccl.so.2", wheels.trim());
    std::fs::copy(library, fleet.lab.shared().join("libnccl.so.2")).unwrap();
    fleet.lab.root("node01", INTERFACES);

    let compare = |setting: &str| {
        // The variable hides a real GPU, where this machine has one.
        let run = |library| {
            fleet.run(&format!(
                "--backend nccl --lib {library} -x CUDA_VISIBLE_DEVICES=-1 {setting}"
            ))
        };
        let (predicted, real) = (run("/nowhere"), run("/shared"));
        assert!(real.list("drift").iter().any(|it| it["values"][0]["value"] == "2.28.9"), "{real}");
        let (predicted, chosen) = (&predicted["sockets"][0], &real["hosts"][0]["bootstrap"]);
        assert_eq!(predicted["address"], chosen["address"], "{setting}");
        chosen["interface"].as_str().unwrap_or("none").to_owned()
    };
    for (list, expected) in [
        ("e", "eth0"),
        ("eth1", "eth10"),
        ("=eth1", "eth1"),
        ("=eth1,eth10", "eth10"),
        ("^docker", "lo"),
        ("^=lo,eth0,data0", "docker0"),
        ("=eth9", "none"),
        ("=nope,=eth1", "none"),
        ("nope, eth1", "none"),
        ("\"eth1\"", "none"),
    ] {
        assert_eq!(compare(&format!("-x 'NCCL_SOCKET_IFNAME={list}'")), expected, "{list}");
    }
    assert_eq!(compare("-x NCCL_SOCKET_FAMILY=AF_INET6"), "eth0");
    assert_eq!(
        compare("-x NCCL_SOCKET_FAMILY=AF_INET6 -x NCCL_SOCKET_IFNAME=^eth,end,data"),
        "docker0"
    );
    for (system, own, expected) in [
        ("NCCL_SOCKET_IFNAME=data", "", "data0"),
        ("NCCL_SOCKET_IFNAME=data", r"NCCL_SOCKET_IFNAME=br\nNCCL_SOCKET_IFNAME=lo", "br-1a2b"),
        (r"NCCL_SOCKET_IFNAME=data0\r\n", "", "none"),
        ("export NCCL_SOCKET_IFNAME=data", "#NCCL_SOCKET_IFNAME=br", "eth0"),
    ] {
        let script =
            format!("printf '{system}' >/etc/nccl.conf; printf '{own}' >/home/ops/.nccl.conf");
        fleet.lab.root("node01", &script);
        assert_eq!(compare(""), expected, "{script}");
    }
    fleet.lab.tool("fault decoy node01 ibp1");
    fleet.lab.root("node01", "until ip link show ibp1 | grep -q 'state UP'; do sleep 0.1; done");
    assert_eq!(compare(""), "ibp1");

    let report = fleet.run("--backend nccl --lib /shared -x CUDA_VISIBLE_DEVICES=-1");
    assert_eq!(crate::fleet::status(&report, "library"), "passed");
}
