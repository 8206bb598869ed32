//! Settings of the RDMA and NPU networks, and those that ranks must share.

macro_rules! settings { ($($earlier:tt)*) => { ranks! { $($earlier)*
    RanktableInvalid {
        complaint: FailsAtInit, action: Configure, next: "commdiag rank-table validate FILE",
        title: "The rank table is wrong",
        symptom: "Every job with several NPUs fails in init, with EI0004 or EI0014.",
        cause: "The table is unreadable, is for another chip, or no longer matches the devices.",
        confirm: "Validate RANK_TABLE_FILE and /etc/hccl_rootinfo.json, and compare the hosts' copies.",
        fix: "Make the table anew with `commdiag rank-table generate`, or remove it if the job needs none.";
        Witness "EI0004:",
        Witness "(EI0004)",
        Witness "EI0014:",
        Witness "(EI0014)",
        Witness "EI0017:",
        Witness "(EI0017)",
        Witness "[RanktableConfig]errNo",
        Witness "[RanktableCheck]errNo",
        Witness "device ip family[*] is not same as others",
        Own "in the ranktable is inconsistent with the IP address",
    }
    HccnConfStale {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "Peers have the wrong address for an NPU",
        symptom: "Links to one NPU time out, while the others work.",
        cause: "/etc/hccn.conf is not mounted in the container, or has an address that the \
            device no longer has.",
        confirm: "Compare address_N in /etc/hccn.conf with `hccn_tool -i N -ip -g`.",
        fix: "Correct /etc/hccn.conf, mount it in the container, and restart the job.";
    }
    HcclTlsMismatch {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "The NPUs disagree about TLS",
        symptom: "The NPUs ping each other, yet both ends time out as they build a link.",
        cause: "TLS is on for some devices and off for others, or a certificate has expired.",
        confirm: "Compare `hccn_tool -i N -tls -g` on all devices. The stock hint about TLS \
            after a timeout proves nothing.",
        fix: "Set TLS alike on every NPU, with `hccn_tool -i N -tls -s enable 1`. Off also \
            works, but leaves the traffic unprotected.";
        Witness "rankList for enabled tls:{on}; rankList for disabled tls:{off};",
        Witness "rankList for disabled tls",
        Witness "EI0016:*tls",
        Witness "(EI0016)*tls",
    }
    SuperpodMisconfigured {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "The super-pod ids do not match the cabling",
        symptom: "Healthy A3 hosts time out building links to each other.",
        cause: "HCCL takes them for one super pod, but only RoCE joins them; or two devices \
            have one id.",
        confirm: "Compare `npu-smi info -t spod-info -i ID -c CHIP` and HCCL_LOGIC_SUPERPOD_ID.",
        fix: "Correct the ids, or set HCCL_INTER_HCCS_DISABLE=TRUE to use RoCE between hosts.";
        Witness "have same superDeviceId",
    }
    UnevenRdmaDevices {
        complaint: HangsLater, action: Inspect, next: PREFLIGHT,
        title: "The hosts have different numbers of usable RDMA devices",
        symptom: "The job hangs without an error, its GPUs busy but drawing little power.",
        cause: "A port is down or cannot be opened on one host, so the two ends of a \
            connection choose different transports.",
        confirm: "Count the active ports in `ibv_devinfo` inside each container.",
        fix: "Bring the port back, or limit all hosts to those they share with NCCL_IB_HCA.";
        Likely "Detected mixed local Net device counts",
    }
    WrongHcaSelected {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "NCCL uses an RDMA port of another network",
        symptom: "Hangs or low bandwidth, on hosts that also have storage or management NICs.",
        cause: "NCCL takes every active port. Names in NCCL_IB_HCA are prefixes, so mlx5_1 \
            also selects mlx5_10.",
        confirm: "Compare the `NET/IB : Using` lines with `ibstat` on each host.",
        fix: "Name the compute ports exactly, as in NCCL_IB_HCA==mlx5_0,mlx5_1.";
        Witness "is incompatible with the local",
        Witness "Attempted to connect incompatible devices",
        Hint "Attempted to merge incompatible devices",
    }
    RoceGidWrong {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "The RoCE GID cannot be routed",
        symptom: "Init succeeds, and the first transfer ends with completion error 12.",
        cause: "The GID is link-local or RoCE v1, or a fixed index means another entry on some host.",
        confirm: "In `show_gids`, the index must be RoCE v2 with an IP address, on every host.",
        fix: "From NCCL 2.21, unset NCCL_IB_GID_INDEX. Before that, set it to the RoCE v2 entry \
            that has the port's address.";
        Likely "ibv_modify_qp failed with*Network is unreachable",
        Likely "ibv_modify_qp failed with*No data available",
        Likely "ibv_modify_qp failed with*Invalid argument",
        Likely "ibv_modify_qp failed with*No such device",
    }
    EnvDiffersAcrossRanks {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "A setting that all ranks must share differs",
        symptom: "Ranks that run the same code hang, or disagree about message sizes.",
        cause: "A protocol, algorithm or buffer size is set on some hosts only.",
        confirm: "Compare NCCL_* and HCCL_* as the ranks see them, and nccl.conf on each host.",
        fix: "Set NCCL_* and HCCL_* in one place, and have the launcher pass them to every rank.";
    }
}}}
