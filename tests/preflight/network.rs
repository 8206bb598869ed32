//! Interfaces, and whether the peers reach them.

use crate::checks::assert_says;
use crate::fleet::{A2, Fleet, H100, snapshot, status, with_code};

const DATA: &str = "--iface data0";

#[test]
#[ignore = "needs root and the lab"]
fn each_fault_of_the_data_network_is_one_finding_on_its_host() {
    let fleet = Fleet::plain(4);
    for (fault, verdict, phrase) in [
        ("firewall node02 drop", "firewall-blocks-ephemeral-ports host node02", "198.19.0.0/24"),
        ("firewall node02 reject", "firewall-blocks-ephemeral-ports host node02", "refused"),
        ("mtu-hole node03", "mtu-mismatch host node03", "MTU of 9000"),
        ("link-down node04", "unreachable host node04", "no carrier"),
        ("cut node01 node03", "unreachable unknown", "node01 to node03"),
        ("uplink node01,node02 down", "unreachable unknown", "mesh-test"),
    ] {
        fleet.lab.tool(&format!("fault {fault}"));
        fleet.finds(DATA, verdict, &[phrase]);
        fleet.lab.tool("heal");
    }
    fleet.lab.tool("fault firewall node01");
    let two = format!("{DATA} -H node01,node02");
    fleet.finds(&two, "firewall-blocks-ephemeral-ports host node01", &[]);
    fleet.lab.tool("heal");
    fleet.is_clean(DATA);
    fleet.is_clean(&format!("{DATA} --ip 6"));
    fleet.lab.assert_nothing_left();

    let only_ssh =
        "nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }
        add rule inet wall in tcp dport != 22 tcp flags & (syn|ack) == syn drop'";
    fleet.lab.nodes.iter().for_each(|host| drop(fleet.lab.root(host, only_ssh)));
    fleet.finds("", "firewall-blocks-ephemeral-ports unknown", &["SSH", "198.18.0.0/24"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn mtus_subnets_and_rails() {
    let fleet = Fleet::plain(3);
    fleet.lab.root("node02", "ip link set data0 mtu 1500");
    fleet.finds(DATA, "mtu-mismatch host node02 (warning)", &["ip link set data0 mtu 9000"]);
    fleet.lab.root("node02", "ip link set data0 mtu 9000");

    fleet.lab.tool("second-rail");
    let report = fleet.is_clean("--iface data0,data1");
    assert_says(with_code(&report, "cross-rail-unreachable"), &["NCCL_CROSS_NIC=0"]);
    let crossing = "--iface data0,data1 -x NCCL_CROSS_NIC=1";
    fleet.finds(crossing, "cross-rail-unreachable unknown (warning)", &["198.19.1.0/24"]);
    for host in &fleet.lab.nodes {
        fleet.lab.root(host, "ip route add 198.19.0.0/16 via 198.19.0.254");
    }
    fleet.is_clean(crossing);

    fleet.lab.root("node03", "ip addr add 198.19.0.203/24 dev data1");
    let overlap = "same-subnet-multi-nic host node03 (warning)";
    fleet.finds(DATA, overlap, &["data0, data1", "198.19.0.203/24", "arp_ignore=1"]);
    fleet.lab.root("node03", "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore");
    fleet.is_clean(DATA);

    for host in &fleet.lab.nodes {
        let bridge = "ip link add docker0 type bridge; ip addr add 198.19.254.1/24 dev docker0";
        fleet
            .lab
            .root(host, &format!("{bridge}; ip link set docker0 up; touch /usr/bin/ompi_info"));
    }
    let report = fleet.is_clean(DATA);
    assert_says(with_code(&report, "mpi-own-network-failure"), &["btl_tcp_if_include data0"]);

    let slow = "echo 1000 >/run/speed; mount --bind /run/speed /sys/class/net/data0/speed";
    fleet.lab.root("node02", slow);
    fleet.finds(DATA, "degraded-link-slow-node host node02 (warning)", &["1.00 Gbit/s"]);
    fleet.lab.root("node02", "umount /sys/class/net/data0/speed");

    let flap = "for _ in $(seq 12); do ip link set data0 down; ip link set data0 up; done";
    fleet.lab.root("node01", flap);
    fleet.finds(DATA, "link-flap host node01 (warning)", &["since boot"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn nccl_is_steered_to_an_interface_that_works() {
    let fleet = Fleet::of(4, H100);
    let works = "NCCL_SOCKET_IFNAME==eth0";
    fleet.lab.tool("fault decoy node03 ib0");
    fleet.finds("", "wrong-socket-interface host node03", &["ib0", works]);
    fleet.finds("-H node01,node03", "wrong-socket-interface host node03", &[works]);
    fleet.is_clean(&format!("-x {works}"));
    fleet.lab.tool("fault decoy node04");
    let report = fleet.is_clean("-H node01,node04 -x NCCL_IB_DISABLE=1");
    assert_says(with_code(&report, "wrong-socket-interface"), &["data over br-decoy", works]);
    fleet.lab.root("node04", "ip link del br-decoy");
    // It cannot matter to another backend.
    fleet.is_clean("--backend tcp");

    fleet.lab.tool("fault loopback-name node04");
    fleet.lab.tool("fault small-shm node02");
    snapshot("three_faults", &fleet.table(""));
    let all = "host node01 node03";
    let flags = |setting| format!("-H node01,node03 -x NCCL_SOCKET_IFNAME={setting}");
    fleet.finds(&flags("nope"), &format!("ifname-not-found {all}"), &["IFNAME=nope", "IFNAME=="]);
    fleet.finds(&flags("^docker"), &format!("wrong-socket-interface {all}"), &["chooses lo"]);

    fleet.lab.root("node03", "echo NCCL_SOCKET_IFNAME=eth0 >/etc/nccl.conf");
    let report = fleet.is_clean("-H node01,node03");
    assert_eq!(report["sockets"][1]["rule"], "NCCL_SOCKET_IFNAME=eth0 from /etc/nccl.conf:1");

    fleet.lab.root("node03", "rm /etc/nccl.conf");
    fleet.lab.tool("fault decoy node01 ib0");
    fleet.finds(
        "-H node01,node03",
        &format!("wrong-socket-interface {all}"),
        &["another host has"],
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn hccl_goes_by_the_alphabet() {
    let fleet = Fleet::of(3, A2);
    let report = fleet.is_clean("");
    assert_eq!(report["sockets"][0]["interface"], "data0");
    fleet.lab.tool("fault decoy node02");
    fleet.finds(
        "",
        "wrong-socket-interface host node02",
        &["br-decoy", "HCCL_SOCKET_IFNAME==data0"],
    );
    fleet.export("node02", "HCCL_IF_IP=198.19.0.2");
    fleet.is_clean("");
    fleet.export("node02", "HCCL_IF_IP=198.19.0.1");
    fleet.finds("", "ifname-not-found host node02", &["unset HCCL_IF_IP"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn gloo_goes_by_the_hosts_own_name() {
    let fleet = Fleet::plain(3);
    fleet.lab.tool("fault loopback-name node02");
    let loopback = "hostname-resolves-to-loopback host node02 (warning)";
    fleet.finds("", loopback, &["127.0.1.1", "`198.18.0.2 node02`", "GLOO_SOCKET_IFNAME=eth0"]);
    fleet.is_clean("-x GLOO_SOCKET_IFNAME=data0");
    fleet.is_clean("-H node02");
    let all = "ifname-not-found host node01 node02 node03 (warning)";
    fleet.finds("-x GLOO_SOCKET_IFNAME==eth0", all, &["whole names only"]);
    fleet.lab.root("node02", "sed -i /node02/d /etc/hosts");
    let report = fleet.finds("", loopback, &["does not resolve"]);
    assert_eq!(status(&report, "gloo"), "warned");
}

#[test]
#[ignore = "needs root and the lab"]
fn containers_behind_published_ports() {
    let fleet = Fleet::plain(2);
    // Each has Docker's first address, and only SSH gets in from outside.
    let script =
        "touch /.dockerenv; ip link del data0; own=$(ip -4 -br addr show eth0 | awk '{print $3}')
        ip addr flush dev eth0; ip addr add 198.19.254.2/24 dev eth0; ip addr add $own dev eth0
        nft 'add table inet nat; add chain inet nat in { type filter hook input priority 0; }
            add rule inet nat in iifname eth0 tcp dport != 22 tcp flags & (syn|ack) == syn reject'";
    fleet.lab.nodes.iter().for_each(|host| drop(fleet.lab.root(host, script)));
    let report = fleet.run("--backend nccl --lib /nowhere");
    assert_says(with_code(&report, "container-private-address"), &["--network host"]);
}
