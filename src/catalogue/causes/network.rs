//! Paths that lose or refuse traffic.

macro_rules! network { ($($earlier:tt)*) => { speed! { $($earlier)*
    FirewallBlocksEphemeralPorts {
        complaint: HangsAtInit, action: Configure, next: INIT_CHECK,
        title: "A host accepts no connections on the library's ports",
        symptom: "Ping, SSH and the master port work, but init hangs or gets `No route to host`.",
        cause: "A firewall or security group opens a few ports, and NCCL listens on random ones.",
        confirm: "Read `nft list ruleset`, `ufw status` or `firewall-cmd --list-all` on the host \
            that cannot be reached.",
        fix: "Allow all TCP between the cluster's hosts, or open the whole of \
            net.ipv4.ip_local_port_range.";
    }
    MtuMismatch {
        complaint: HangsLater, action: Configure, next: RING_TEST,
        title: "The MTU differs along the path",
        symptom: "Small messages arrive, and large ones hang or end in RDMA errors.",
        cause: "A NIC or switch port has a smaller MTU than the sender.",
        confirm: "Compare `ip link` and active_mtu in `ibv_devinfo`, and try `ping -M do -s 8972 PEER`.",
        fix: "Set one MTU on every NIC and switch port of that network.";
        Likely "local access violation work queue error",
        Likely "IBV_WC_LOC_LEN_ERR",
    }
    NpuNetworkDown {
        complaint: HangsLater, action: Inspect, next: PREFLIGHT,
        title: "An NPU's network port is down or has no route",
        symptom: "Jobs on one host work and the hosts ping, but links between hosts time out.",
        cause: "Each NPU has a RoCE port of its own, with its own optic, cable and gateway.",
        confirm: "Run `hccn_tool -i N` with `-link -g`, `-optical -g` and `-ping -g address PEER`.",
        fix: "Repair that port's optic, cable, switch port or gateway.";
        Own "EJ0002:*port is down",
        Own "The network port is down",
        // Older CANN gives EI0009 for any link whose far end does not answer.
        Victim "Create Dest error! createLink para:*localUserrank[{rank}]-localIpAddr[{host}]*remoteUserrank[{remote}]-remote_ip_addr[{peer}]",
        Own "EI0009:",
        Own "(EI0009)",
        Own "(EJ0002)",
        Victim "|{address}({remote})*|*|{source}({rank})*| time out |{tls}|",
        Victim "|{address}({remote})*|*|{source}({rank})*| time out |",
        Victim "|{address}({remote})*|*|{source}({rank})*| no connect |",
        Victim "Transport init error! createLink para:*localUserrank[{rank}]-localIpAddr[{host}]*remoteUserrank[{remote}]-remoteIpAddr[{peer}]",
    }
    Unreachable {
        complaint: HangsAtInit, action: Inspect, next: MESH_TEST,
        title: "No data passes between two ranks",
        symptom: "Connections time out or are refused, or transfers never complete.",
        cause: "A link is down, a route is missing, or something on the way drops the traffic.",
        confirm: "Try each end with other partners: the one that fails with all is at fault.",
        fix: "Check the link state, address and route at both ends, then the switch between them.";
        Victim "NCCL WARN*onnect to {peer} failed : {why}",
        Victim "NCCL WARN*onnect to {peer} returned {why}",
        Victim "NCCL WARN*onnect to {peer} exceeded {why}",
        Victim "Connect: Connect to {peer} failed : {why}",
        Victim "Connect: Connect to {peer} returned {why}",
        Victim ": connect to {peer} returned {why}, exceeded error retry count",
        Victim "NCCL WARN*Connect: connect returned {why}",
        Victim "Connect: connect to {peer} failed : {why}",
        Victim "PollConnect to {peer} failed with error {why}",
        Victim "Connect: exceeded timeouts",
        Victim "Call to connect failed : {why}",
        Victim "Call to connect timeout : {why}",
        Hint ": connect to {peer} returned {why}, retrying",
    }
    LinkFlap {
        complaint: DiedLater, action: Inspect, next: RING_TEST,
        title: "A network link went down during the job",
        symptom: "After hours of work, the peers of one host get completion error 12 or EI0013.",
        cause: "A cable, optic or switch port dropped out for longer than RDMA retries. A peer \
            that has died gives the same errors.",
        confirm: "Read link_downed and symbol_error under /sys/class/infiniband, or \
            `hccn_tool -i N -link_stat -g`.",
        fix: "Reseat or replace the cable or optic. Raising NCCL_IB_TIMEOUT or HCCL_RDMA_TIMEOUT \
            only outlasts short drops.";
        Hint "NET/IB*async*event*port error",
        Victim "Got completion from peer {peer} with error {status},",
        Victim "Got completion from peer {peer} with status={status} ",
        Victim "Got completion with error {status},",
        Victim "Local information: server {host}, *Peer information: server {peer},",
        Victim "cqe error status[{status}]*server[{host}]*remoteIP*server[{peer}]",
        Victim "NET/OFI Request*completed with error",
        Victim "error cqe status",
        Victim "EI0013:",
        Victim "(EI0013)",
    }
    CorruptData {
        complaint: WrongResults, action: Inspect, next: MESH_TEST,
        title: "Data arrived changed",
        symptom: "A transfer completes, but its content is not what was sent.",
        cause: "A device's memory, a NIC or a switch damages data where no checksum covers it.",
        confirm: "Repeat the test with other partners, to see which end the damage follows.",
        fix: "Keep jobs off the part that the damage follows, and have it replaced.";
        Witness "Out of bounds values : * FAILED",
    }
    PacketLoss {
        complaint: RunsSlowly, action: Inspect, next: RING_TEST,
        title: "A link loses packets",
        symptom: "Bandwidth is low or uneven, and retransmissions rise even at a gentle pace.",
        cause: "A cable or optic is dirty or failing, or a port drops frames.",
        confirm: "Watch the error counters in `ethtool -S` and on the switch port during a test.",
        fix: "Clean, reseat or replace the cable and optics of the port that counts errors.";
    }
    RoceLossyFabric {
        complaint: RunsSlowly, action: Configure, next: MESH_TEST,
        title: "RoCE traffic is not in a lossless queue",
        symptom: "Bandwidth collapses or swings as the job grows, with a rare error 12.",
        cause: "Flow control is off, or the job's traffic class maps to another queue.",
        confirm: "packet_seq_err and out_of_sequence in the port's hw_counters rise under load.",
        fix: "Give NICs and switches the same PFC and ECN settings, and set NCCL_IB_TC, or \
            HCCL_RDMA_TC and HCCL_RDMA_SL, to match.";
    }
}}}
