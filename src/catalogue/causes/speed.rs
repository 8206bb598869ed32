//! Causes of a job that runs, but below the hardware's speed or not in every pattern.

macro_rules! speed { ($($earlier:tt)*) => { remarks! { $($earlier)*
    RdmaUnusableTcpFallback {
        complaint: RunsSlowly, action: Configure, next: PREFLIGHT,
        title: "NCCL cannot use RDMA, and has fallen back to TCP",
        symptom: "A job on several hosts runs without an error, several times too slowly.",
        cause: "The container lacks /dev/infiniband or the verbs libraries, or NCCL_IB_DISABLE \
            was left set.",
        confirm: "Run `ibv_devinfo` inside the job's container.",
        fix: "Add --device /dev/infiniband --cap-add IPC_LOCK, install libibverbs1 and \
            ibverbs-providers, and unset NCCL_IB_DISABLE. NCCL_NET=IB makes a fallback an error.";
        Hint "NET/IB : Unable to open device",
        Hint "Call to ibv_open_device failed",
    }
    GpudirectRdmaOff {
        complaint: RunsSlowly, action: Configure, next: PREFLIGHT,
        title: "GPUDirect RDMA is off",
        symptom: "RDMA is in use, yet bandwidth between hosts is half or less of what it should be.",
        cause: "With neither nvidia-peermem nor DMA-BUF, data takes a detour through host memory.",
        confirm: "NCCL's `via NET/IB` lines lack /GDRDMA, and `lsmod` lacks nvidia_peermem.",
        fix: "Load nvidia-peermem now and at boot. Rebuild it if the RDMA drivers have changed.";
    }
    DegradedLinkSlowNode {
        complaint: RunsSlowly, action: Drain, next: RING_TEST,
        title: "A port or PCIe link runs below its rating",
        symptom: "Every job that has one host in it is slow, without an error.",
        cause: "The link trained at a lower speed or width than those of its peers.",
        confirm: "Compare LnkSta in `lspci -vv`, and the port's rate, with another host.",
        fix: "Drain the host, and reseat or replace the card or cable.";
    }
    CpuBinding {
        complaint: RunsSlowly, action: Configure, next: PREFLIGHT,
        title: "Ranks are confined to too few or distant CPU cores",
        symptom: "The job is slower under mpirun or srun than when started by hand.",
        cause: "A rank and the library's helper threads share one core, or sit on the far socket.",
        confirm: "Read Cpus_allowed_list in /proc/PID/status of a rank.",
        fix: "Use `--bind-to none` with mpirun, or `--cpu-bind=none` and more cores a task with srun.";
    }
    VmTopologyHidden {
        complaint: RunsSlowly, action: Configure, next: PREFLIGHT,
        title: "The virtual machine hides the PCI topology",
        symptom: "Raw RDMA tests reach line rate in a virtual machine, and NCCL does not.",
        cause: "NCCL cannot see which NIC is next to which GPU, and pairs them badly.",
        confirm: "`nvidia-smi topo -m` shows only PHB or SYS between GPUs and NICs.",
        fix: "Set NCCL_TOPO_FILE to the provider's file for that machine type.";
    }
    Slow {
        complaint: RunsSlowly, action: Inspect, next: MESH_TEST,
        title: "A link is slower than its like",
        symptom: "One host, device or link measures well below the others of its kind.",
        cause: "A port has a low rate or a rate limit, or other traffic shares the path.",
        confirm: "Measure it alone, then each end with a good partner.",
        fix: "Check the rate, error counters and load of the port that the slowness follows.";
    }
    CrossRailUnreachable {
        complaint: HangsLater, action: Configure, next: "commdiag mesh-test --hosts HOSTS --cross-rail",
        title: "NICs reach only their own rail",
        symptom: "All-reduce works, but all-to-all, a gather or a larger job fails.",
        cause: "Each NIC reaches only the NIC in the same position on other hosts, and this \
            pattern needs to cross over.",
        confirm: "Ping from one rail's address to another rail's on a peer.",
        fix: "Route between the rails, or set NCCL_CROSS_NIC=0 and leave PXN on.";
        Likely "ibv_modify_qp failed with*Connection timed out",
    }
    FabricPathCollision {
        complaint: RunsSlowly, action: Inspect, next: MESH_TEST,
        title: "Flows collide on a switch uplink",
        symptom: "A pair is slow together with others, but each end is fast with other partners.",
        cause: "Routing or hashing sends several large flows over one uplink.",
        confirm: "The link is fast when it is measured alone.",
        fix: "Turn on adaptive routing, use more queue pairs a connection, or keep the job \
            under one leaf switch.";
    }
}}}
