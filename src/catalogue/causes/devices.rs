//! Accelerators and their drivers.

macro_rules! devices { ($($earlier:tt)*) => { resources! { $($earlier)*
    NoDevice {
        complaint: WillNotStart, action: Inspect, next: PREFLIGHT,
        title: "An accelerator is missing, or its driver does not answer",
        symptom: "A rank finds fewer devices than the host should have, or none.",
        cause: "The driver is not loaded or was upgraded without a reboot, the container lacks \
            the device, or the device has left the bus.",
        confirm: "Compare `nvidia-smi` or `npu-smi info` with `lspci`, in and outside the container.",
        fix: "Pass the devices to the container, or reload the driver. Drain the host if a \
            device stays away.";
        Own "no CUDA-capable device is detected",
        Own "No CUDA GPUs are available",
        Own "Driver/library version mismatch",
        Own "error code is 207004",
        Suspect "CUDA error: invalid device ordinal",
        Suspect "error code is 107001",
        Suspect "error code is 507033",
    }
    GpuHardwareFault {
        complaint: DiedLater, action: Drain, next: PREFLIGHT,
        title: "An accelerator has a hardware fault",
        symptom: "One rank gets a device error or stops, and the rest time out or lose it. The \
            fault follows the host from job to job.",
        cause: "Device memory has errors that cannot be corrected, or the device has hung or \
            dropped off the PCIe bus.",
        confirm: "Look for Xid lines in `dmesg`, and read `nvidia-smi -q -d ECC,ROW_REMAPPER` or \
            `npu-smi info -t health`.",
        fix: "Drain the host, and reset the device or reboot. If it comes back, have the device \
            replaced, quoting its serial number.";
        Own "uncorrectable ECC error",
        Own "has fallen off the bus",
        Own "GPU is lost",
        Own "NVRM: Xid (*): 48,",
        Own "NVRM: Xid (*): 62,",
        Own "NVRM: Xid (*): 64,",
        Own "NVRM: Xid (*): 79,",
        Own "NVRM: Xid (*): 95,",
        Own "NVRM: Xid (*): 119,",
        Own "NVRM: Xid (*): 120,",
        Own "NVRM: Xid (*): 140,",
        Own "NVRM*NV_ERR_RESET_REQUIRED",
        Own "error code is 507054",
        Own "HBM MULTI BIT ECC ERROR",
        Suspect "NVRM: Xid (*): 94,",
        Suspect "GPU recovery action changed* to *Re",
        Suspect "function error: UCE ERROR",
        Hint "NVRM: Xid (*): 63,",
        Hint "NVRM: Xid (*): 92,",
    }
    NvlinkFault {
        complaint: DiedLater, action: Drain, next: PREFLIGHT,
        title: "An NVLink has failed",
        symptom: "CUDA reports an NVLink error, or every collective on one host hangs until it \
            is rebooted.",
        cause: "A link between GPUs, or to an NVSwitch, is down or corrupts data.",
        confirm: "Compare `nvidia-smi nvlink -s` and `-e` with a host of the same model, and \
            look for Xid 74 or SXid in `dmesg`.",
        fix: "Drain and reboot the host, and have the board replaced if it recurs.";
        Own "uncorrectable NVLink error",
        Own "NVRM: Xid (*): 74,",
        Own "NVRM: Xid (*): 14*, * Fatal",
        Own "nvidia-nvswitch*SXid*Fatal",
        Suspect "caused by previous Xid 74",
        Suspect "caused by previous Xid 145",
        Suspect "caused by previous Xid 149",
        Likely "Invalid access of peer GPU memory over nvlink",
        Hint "P2P is disabled between NVLINK connected GPUs",
    }
    FabricManagerBroken {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "Fabric Manager has not set up the NVSwitches",
        symptom: "CUDA says `system not yet initialized`, or two GPUs work and three do not.",
        cause: "The service is stopped, differs in version from the driver, or was restarted \
            without a GPU reset.",
        confirm: "Run `systemctl status nvidia-fabricmanager`, and read the Fabric section of \
            `nvidia-smi -q`.",
        fix: "Stop nvidia-fabricmanager, reset the GPUs, then start and enable it. If only NVLS \
            fails, NCCL_NVLS_ENABLE=0 gets a job through meanwhile.";
        Own "system not yet initialized",
        Own "Failed to bind NVLink SHARP",
        Own "transport/nvls.cc*Cuda failure*invalid argument",
        Own "transport/nvls.cc*Cuda failure*operation cannot be performed",
    }
    StaleProcessHoldsDevice {
        complaint: WillNotStart, action: Configure, next: PREFLIGHT,
        title: "Another process still holds the device",
        symptom: "A job fails at once when it is restarted after a crash.",
        cause: "Ranks of the last job, or of someone else's, have not let go of the device.",
        confirm: "List the processes in `nvidia-smi` or `npu-smi info`.",
        fix: "Have the processes that hold the devices stopped on every host, wait 10 seconds, and \
            start again.";
        Own "EJ0001:",
        Own "(EJ0001)",
        Own "Failed to initialize the HCCP process",
        Own "CUDA-capable device*busy or unavailable",
    }
    DuplicateDevice {
        complaint: FailsAtInit, action: Configure, next: INIT_CHECK,
        title: "Two ranks use one device",
        symptom: "NCCL's init fails with `invalid usage`. HCCL cannot bind the device's port.",
        cause: "There are more ranks than devices, the program does not choose its device by \
            local rank, or a visible-devices list is applied twice.",
        confirm: "Print each rank's host and PCI address before init.",
        fix: "Choose the device by local rank before the first collective, and check \
            CUDA_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES. The hardware is not at fault.";
        Own "Duplicate GPU detected",
        Own "Multiple Ranks are using the same GPU",
    }
    AcsIommuBlocksP2p {
        complaint: HangsLater, action: Configure, next: PREFLIGHT,
        title: "PCIe ACS or the IOMMU blocks transfers between devices",
        symptom: "Init succeeds, then the first collective spins for ever, or RDMA fails only \
            with GPUDirect on.",
        cause: "Transfers from one device to another are diverted through the root complex.",
        confirm: "The job runs with NCCL_P2P_DISABLE=1. As root, `lspci -vvv` shows SrcValid+ \
            under ACSCtl.",
        fix: "On bare metal, turn ACS off in the firmware and boot with iommu=pt. A virtual \
            machine needs ACS: ask its provider.";
        Own "completion* error 4, *vendor err 81",
        Own "completion*status=4 *vendor err 81",
        Own "completion*LOC_PROT_ERR(4)*vendor_err=81",
    }
    CumemHostNuma {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "CUDA host memory works on only some NUMA nodes",
        symptom: "Since an NCCL upgrade, init crashes or attaches a shared segment of size 0.",
        cause: "Ranks on a NUMA node with no CPUs or memory fall back to /dev/shm, while their \
            neighbours do not.",
        confirm: "`numactl -H` shows an empty node.",
        fix: "Set NCCL_CUMEM_HOST_ENABLE=0, or upgrade the driver.";
        Own "Error while attaching to shared memory segment*(size 0)",
    }
}}}
