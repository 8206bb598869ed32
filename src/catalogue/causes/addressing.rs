//! How hosts find each other: names, interfaces and addresses.

macro_rules! addressing { ($($earlier:tt)*) => { settings! { $($earlier)*
    IfnameNotFound {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "The interface setting matches no interface",
        symptom: "A script from another cluster fails at once, on all hosts or on one.",
        cause: "No interface with that name is up and has an address. Gloo takes only exact \
            names, without NCCL's prefixes, ^ or =.",
        confirm: "Compare `ip -br addr` with the *_SOCKET_IFNAME variables and /etc/nccl.conf.",
        fix: "Set NCCL_SOCKET_IFNAME, HCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to a name that \
            the host has. NCCL and HCCL take a list with commas.";
        Own "no socket interface found",
        Own "NET/Socket : no interface found",
        Own "NET/IB : No IP interface found",
        Own "Unable to find address for:",
        Own "by HCCL_SOCKET_IFNAME, but not found",
        Likely "is neither AF_INET",
    }
    HostIdentityConfusion {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "Hosts are mistaken for one another",
        symptom: "Ranks on two machines try shared memory, or ranks on one use the network.",
        cause: "The libraries tell hosts apart by name, boot id or address. Cloned machines, \
            pods and two list entries for one machine defeat that.",
        confirm: "Compare `hostname`, /proc/sys/kernel/random/boot_id and NCCL_HOSTID.",
        fix: "List each machine once, and give each its own host name or NCCL_HOSTID.";
        Likely "Error while attaching to shared memory segment*No such file",
    }
    HostnameResolvesToLoopback {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "A host tells its peers a loopback address",
        symptom: "Gloo fails in connectFullMesh before NCCL or HCCL starts, though their own \
            tests pass.",
        cause: "Gloo gives out the address of the host's own name, which Debian and Ubuntu map \
            to 127.0.1.1.",
        confirm: "Run `getent ahosts $(hostname)` on each host.",
        fix: "Map the host's name to its real address in /etc/hosts, or set GLOO_SOCKET_IFNAME for \
            each worker. With Ray, set it before `ray start`.";
        Witness "connectFullMesh failed*[127.",
        Witness "gloo*remote=[127.",
        Witness "gloo*connect [127.",
        Likely "connectFullMesh failed",
        Hint "Using the loopback address as fallback",
    }
    ContainerPrivateAddress {
        complaint: HangsAtInit, action: Configure, next: INIT_CHECK,
        title: "Ranks give out addresses that exist only inside their containers",
        symptom: "The ranks meet through a published port, then connect to a bridge address.",
        cause: "Each rank listens on random ports of its private address, and no port mapping \
            covers those.",
        confirm: "`ip -br addr` in the containers shows an address that peers cannot ping.",
        fix: "Run the containers with --network host, or on a network that is routed between hosts.";
        Hint "No interface found in the same subnet",
        Likely "No usable listening interface found",
    }
    WrongSocketInterface {
        complaint: HangsAtInit, action: Configure, next: PREFLIGHT,
        title: "The library chose an interface that does not lead to its peers",
        symptom: "One host works. Several hang in init, or connect to an unexpected address.",
        cause: "The choice goes by name and order, not by route, so a bridge, tunnel or \
            management port can win.",
        confirm: "Compare the `Bootstrap: Using` lines of the hosts, or HCCL's host addresses.",
        fix: "Set NCCL_SOCKET_IFNAME or HCCL_SOCKET_IFNAME, and GLOO_SOCKET_IFNAME, to the \
            cluster's interface. Preflight prints the value that works.";
        Victim "topo exchange agent get socket timeout",
    }
    SameSubnetMultiNic {
        complaint: HangsAtInit, action: Configure, next: PREFLIGHT,
        title: "Several interfaces share a subnet",
        symptom: "Which hosts connect changes from boot to boot, or one NIC carries everything.",
        cause: "Linux answers ARP on any interface and sends by the first route that matches.",
        confirm: "`ip route get PEER from ADDRESS` names another interface than that address's.",
        fix: "Give each NIC its own subnet, or route by source with arp_ignore=1 and arp_announce=2.";
    }
    MpiOwnNetworkFailure {
        complaint: HangsAtInit, action: Configure, next: INIT_CHECK,
        title: "MPI's own connections fail",
        symptom: "An MPI program prints nothing, or Open MPI complains before NCCL has started.",
        cause: "MPI picks interfaces by itself, and tries ones such as docker0 that have the \
            same address everywhere.",
        confirm: "init-check, which needs no MPI, passes on the same hosts.",
        fix: "Add `--mca btl_tcp_if_include IF --mca oob_tcp_if_include IF` to mpirun.";
        Witness "received unexpected process identifier",
        Witness "failed to TCP connect to a peer MPI process",
        Likely "btl_tcp*connect() to*failed",
        Witness "daemon was unable to complete a TCP connection",
    }
}}}
