//! Memory, limits and ports.

macro_rules! resources { ($($earlier:tt)*) => { addressing! { $($earlier)*
    ShmTooSmall {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "/dev/shm is too small or full",
        symptom: "A few GPUs work, but more fail in init with `unhandled system error` or a bus error.",
        cause: "A container gets 64 MB of /dev/shm by default, and crashed jobs leave segments \
            behind in it.",
        confirm: "Run `df -h /dev/shm` inside the job's container.",
        fix: "Start the container with --shm-size=1g or --ipc=host; on Kubernetes, mount an \
            emptyDir with medium Memory there. Remove nccl-* files of dead jobs.";
        Own "NCCL WARN*posix_fallocate failed : No space left",
        Own "failed to extend /dev/shm/nccl-",
        Own "Error while creating shared memory segment",
        Own "insufficient shared memory (shm)",
        Suspect "exits with return code = -7",
        Suspect "failed (exitcode: -7) *(pid: {pid})",
        Suspect "exitcode  : -7 (pid: {pid})",
        Suspect "srun: error: {host}: task*: Bus error",
        Suspect "process rank {rank} with PID * on node {host} exited on signal 7 ",
        Suspect "Caught signal 7 ",
        Suspect "Fatal Python error: Bus error",
        Suspect "was killed by SIGBUS",
    }
    MemlockLimit {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "The locked-memory limit is too low for RDMA",
        symptom: "RDMA set-up fails with `Cannot allocate memory`, though memory is free and \
            TCP works.",
        cause: "Ranks inherit the limit of slurmd, sshd or the container, not that of limits.conf.",
        confirm: "Run `ulimit -l` through the job's own launcher.",
        fix: "Lift the memlock limit where the ranks get it: --ulimit memlock=-1 for a container, \
            LimitMEMLOCK=infinity for a service. Then restart that service.";
        Own "Call to ibv_reg_mr* failed*Cannot allocate memory",
        Own "Call to ibv_create_* failed*Cannot allocate memory",
        Suspect "Call to ibv_reg_mr* failed",
        Suspect "Call to ibv_create_* failed",
        Suspect "NET/OFI Unable to register memory*Cannot allocate memory",
    }
    OpenFilesLimit {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "A rank has run out of file descriptors",
        symptom: "Small jobs pass, while a large one or an all-to-all gets `Too many open files`.",
        cause: "A rank opens sockets for each peer and channel, and reaches its limit.",
        confirm: "Run `ulimit -Hn` through the job's own launcher.",
        fix: "Raise nofile, or lower NCCL_NSOCKS_PERTHREAD and NCCL_SOCKET_NTHREADS.";
        Own "Too many open files",
    }
    HostOomKill {
        complaint: DiedLater, action: Configure, next: PREFLIGHT,
        title: "A rank was killed, most likely for lack of host memory",
        symptom: "One rank ends with no traceback, and its peers report a remote error.",
        cause: "The kernel or the job's cgroup ran out of memory, and chose that process.",
        confirm: "Look for `oom-kill` in `dmesg` or the cgroup's memory.events. A scheduler or a \
            person can send signal 9 too.",
        fix: "Ask for more memory, offload less to the host, or use fewer data-loader workers.";
        Own "oom-kill event",
        Own "oom_kill event",
        Own "Out of memory: Killed process",
        Own "out of memory: Killed process",
        Own "srun: error: {host}: task*: Out Of Memory",
        Own " OOMKilled",
        Own "Memory on the node (IP: {host}",
        Witness "killed due to the node running low on memory",
        Suspect "exits with return code = -9",
        Suspect "failed (exitcode: -9) *(pid: {pid})",
        Suspect "exitcode  : -9 (pid: {pid})",
        Suspect "srun: error: {host}: task*: Killed",
        Suspect "process rank {rank} with PID * on node {host} exited on signal 9",
        Suspect "was killed by SIGKILL",
        Suspect "terminated with signal SIGKILL",
        Suspect "is killed by signal: Killed",
        Suspect "Killed\n",
    }
    DeviceOutOfMemory {
        complaint: DiedLater, action: Configure, next: PREFLIGHT,
        title: "A device has run out of memory",
        symptom: "A collective fails with `unhandled cuda error`, and the peers lose that rank.",
        cause: "The framework holds nearly all the memory, and each new communicator needs \
            buffers of its own.",
        confirm: "Watch `nvidia-smi` or `npu-smi info` as the job runs, also for other users.",
        fix: "Lower the batch size, the framework's share of memory, or HCCL_BUFFSIZE. The \
            hardware is not at fault: do not drain.";
        Own "Cuda failure*out of memory",
        Own "CUDA error: out of memory",
        Own "Error: CUDA out of memory",
        Own "Error: NPU out of memory",
        Own "EL0004:",
        Own "(EL0004)",
        Own "EI0011:",
        Own "(EI0011)",
        Own "error code is 207001",
        Suspect "Failed to CUDA calloc",
        Hint "CUDA out of memory",
    }
    HcclBuffsizeTooSmall {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "HCCL_BUFFSIZE is too small for the operator",
        symptom: "A mixture-of-experts model fails in its dispatch operator with a tiling error.",
        cause: "The operator needs more than HCCL's buffer, which is 200 MB by default.",
        confirm: "The error line in the plog gives the size that it needs.",
        fix: "Set HCCL_BUFFSIZE to the size that the error names on every rank, or use smaller batches.";
        Witness "HCCL_BUFFSIZE is too SMALL",
    }
    HcclPortInUse {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "A port that HCCL needs is taken",
        symptom: "A second job on a host fails in init, and its peers time out two minutes later.",
        cause: "HCCL listens on host ports from 60000, and on 16666 of each NPU. Another job, a \
            second rank on that NPU or an outgoing connection has the port.",
        confirm: "`ss -tanp` names the owner of a host port, and `npu-smi info` the users of an NPU.",
        fix: "For a host port, give each job its own HCCL_IF_BASE_PORT and add the range to \
            net.ipv4.ip_local_reserved_ports. To share an NPU, set HCCL_NPU_SOCKET_PORT_RANGE \
            and HCCL_HOST_SOCKET_PORT_RANGE to auto on every rank.";
        Own "socket type[2], listen on ip[{host}] and specific port[*] fail",
        Own "listen on ip[*] and specific port[*] fail",
        Own "EJ0003:",
        Own "(EJ0003)",
        Own "EI0019:",
        Own "(EI0019)",
        Own "EI0020:",
        Own "(EI0020)",
    }
    RendezvousPortInUse {
        complaint: WillNotStart, action: Configure, next: PREFLIGHT,
        title: "The master port is taken",
        symptom: "The launcher or rank 0 cannot listen, usually on port 29500.",
        cause: "Another job, or a launcher left from the last one, is listening there.",
        confirm: "Run `ss -ltnp` on the master.",
        fix: "Give each job its own MASTER_PORT, or stop the leftover process.";
        Own "Error: The server socket has failed to listen",
        Own "server socket has failed to listen*EADDRINUSE",
        Hint "server socket has failed to listen",
        Own "RuntimeError: Address already in use",
    }
}}}
