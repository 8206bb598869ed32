//! Reaching a host, and the software on it.

macro_rules! software { ($($earlier:tt)*) => { devices! { $($earlier)*
    SshLaunchFailure {
        complaint: WillNotStart, action: Configure, next: INIT_CHECK,
        title: "The SSH login failed",
        symptom: "The launcher prints nothing, or ends with status 255, before any rank runs.",
        cause: "The key is not installed, the host key is unknown, or sshd listens on another \
            port, as it often does in containers.",
        confirm: "Run `ssh -o BatchMode=yes HOST true` from the launching machine.",
        fix: "Install the key, accept the host key, or name the right port.";
        Witness "ssh: connect to host {peer} port ",
        Witness "ssh: Could not resolve hostname {peer}: ",
        Witness "@{peer}: Permission denied (publickey",
        Likely "Permission denied (publickey",
        Witness "Host key verification failed",
    }
    LaunchFailure {
        complaint: WillNotStart, action: Inspect, next: INIT_CHECK,
        title: "The launcher cannot start a shell on the host",
        symptom: "srun, the launch command or the remote prefix fails or hangs for some hosts.",
        cause: "The node's slurmd is down, the pod or container does not run, or the command \
            does not pass standard input on.",
        confirm: "Run the same command by hand, with `true` as its program.",
        fix: "Restart slurmd or the container. An exec command needs -i, and must not have -t.";
        Witness "Task launch for * failed on node {peer}: ",
        Likely "unable to reliably start one or more daemons",
    }
    AgentCannotRun {
        complaint: WillNotStart, action: Configure, next: INIT_CHECK,
        title: "commdiag cannot run on the host",
        symptom: "The login works, but commdiag's agent does not start.",
        cause: "The host has another CPU type or an older glibc, or no folder that is both \
            writable and executable.",
        confirm: "Compare `uname -m` and `ldd --version` with this machine's, and look for \
            noexec mounts and full disks.",
        fix: "Use a build for that host, or give it a place to run the binary from.";
    }
    RemoteEnvMissing {
        complaint: WillNotStart, action: Configure,
        next: "commdiag init-check --hosts HOSTS --env-script FILE",
        title: "The rank's environment is not set up",
        symptom: "The job runs from a login shell, but finds no library or module when it is \
            started remotely.",
        cause: "A remote command reads no profile, so conda, LD_LIBRARY_PATH or CANN's \
            set_env.sh never take effect.",
        confirm: "Compare `ssh HOST env` with `env` in a login shell there.",
        fix: "Source the set-up script before each rank, and have the launcher pass variables on.";
        Own "libnccl.so.2: cannot open shared object",
        Own "libnccl.so: cannot open shared object",
        Own "libhccl.so: cannot open shared object",
        Own "libascendcl.so: cannot open shared object",
        Own "libascend_hal.so: cannot open shared object",
        Own "EC0010:",
        Own "(EC0010)",
    }
    LibraryNotFound {
        complaint: WillNotStart, action: Configure, next: "commdiag init-check --hosts HOSTS --lib PATH",
        title: "NCCL or HCCL does not load",
        symptom: "The host has accelerators, but a rank cannot load their library.",
        cause: "The library or one that it needs is not installed, or is off the search path.",
        confirm: "Run `ldconfig -p | grep ccl` there, and `ldd` on the library.",
        fix: "Install the library, or point to it with --lib or --env-script.";
    }
    DriverTooOld {
        complaint: WillNotStart, action: Configure, next: PREFLIGHT,
        title: "The NVIDIA driver is too old for this CUDA build, or absent",
        symptom: "The first CUDA call fails, often as a bare `unhandled cuda error`.",
        cause: "NCCL or the framework was built for a newer CUDA than the driver supports. A \
            container without the driver mounted gives the same message.",
        confirm: "Compare the CUDA version in `nvidia-smi` with the +cuda part of NCCL's version.",
        fix: "Upgrade the driver, or install builds for the CUDA version that it supports.";
        Own "CUDA driver version is insufficient",
        Own "NVIDIA driver on your system is too old",
    }
    WrongGpuArchitecture {
        complaint: FailsAtInit, action: Configure, next: INIT_CHECK,
        title: "The build has no code for this GPU",
        symptom: "A job that runs on older GPUs fails at its first kernel or collective on new ones.",
        cause: "NCCL or the framework was compiled for other compute capabilities only.",
        confirm: "Compare `nvidia-smi --query-gpu=compute_cap --format=csv` with \
            `cuobjdump --list-elf` of the library.",
        fix: "Install or make a build for that GPU. The hardware is not at fault.";
        Suspect "Cuda failure*named symbol not found",
        Suspect "no kernel image is available for execution",
    }
    LibraryVersionMismatch {
        complaint: FailsAtInit, action: Configure, next: PREFLIGHT,
        title: "The hosts load different library versions",
        symptom: "Init fails with errors that make no sense, such as an impossible address family.",
        cause: "The system, a wheel and the image can each bring a copy of NCCL or CANN, and \
            the hosts do not pick the same one.",
        confirm: "Compare the version and path that each rank really loads.",
        fix: "Load one version on every host.";
        Witness "Mismatched NCCL version detected",
        Witness "NCCL version mismatch with remote peer",
        Witness "EI0008:",
        Witness "(EI0008)",
        Likely "Message truncated : received",
    }
}}}
