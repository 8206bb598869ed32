//! What the ranks themselves do.

macro_rules! ranks { ($($earlier:tt)*) => { network! { $($earlier)*
    CollectiveMismatch {
        complaint: HangsLater, action: Inspect, next: RING_TEST,
        title: "The ranks called different collectives",
        symptom: "The job hangs at the same step of each run, or at the end of an epoch.",
        cause: "The ranks differ in operation, size or order, through uneven batches or a \
            branch that only some take.",
        confirm: "Run again with TORCH_DISTRIBUTED_DEBUG=DETAIL, which names the call.",
        fix: "This is an application bug, do not drain. Make every rank issue the same \
            collectives in the same order; TORCH_DISTRIBUTED_DEBUG=DETAIL shows where they part.";
        Witness "Detected mismatch between collectives on ranks. Rank {one} is*, but Rank {other} is",
        Witness "Detected mismatch between collectives",
        Witness "collective mismatch error",
        Witness "message truncated : receiving",
        Witness "CMD information*check fail",
        Witness "EI0005:",
        Witness "(EI0005)",
    }
    RankDied {
        complaint: DiedLater, action: Inspect, next: TRIAGE,
        title: "A rank ended without saying why",
        symptom: "Its peers report a closed connection or a remote error.",
        cause: "The process crashed or was killed, or its host went down. The ranks that \
            complain are its victims.",
        confirm: "Read the end of that rank's own log, and `dmesg` and `uptime` on its host.",
        fix: "Find what ended it, in its own log and its host's kernel log.";
        Own "Node failure on {host}",
        Likely "DUE TO NODE FAILURE",
        Suspect "exits with return code = -11",
        Suspect "failed (exitcode: -11) *(pid: {pid})",
        Suspect "exitcode  : -11 (pid: {pid})",
        Suspect "srun: error: {host}: task*: Segmentation fault",
        Suspect "process rank {rank} with PID * on node {host} exited on signal 11",
        Suspect "Fatal Python error: Segmentation fault",
        Suspect "was killed by SIGSEGV",
        Suspect "terminated with signal SIGSEGV",
        Suspect "Caught signal 11 ",
        Victim "Connection closed by remote peer {peer}",
        Victim "Connection closed by remote peer",
        Victim "Connection closed by peer [{peer}]",
        Victim "Call to recv from {peer} failed",
        Victim "Call to send to {peer} failed",
        Victim "Read error [{peer}]*Connection reset by peer",
        Victim "NCCL WARN*Connection reset by peer",
        Victim "Socket closed [{peer}]",
        Victim "Socket unexpectedly closed [{peer}]",
        Victim "via c10d key-value store*Connection reset by peer",
        Victim "via c10d key-value store*ailed to recv",
        Victim "DistNetworkError: Connection reset by peer",
        Victim "Worker exit type: SYSTEM_ERROR",
        Victim "lost communication with a remote daemon",
        Victim "remote process exited or there was a network error",
        Victim "Cluster Exception Location[IP/ID]:[{peer}/*Heartbeat Lost",
        Victim "crimer rank [{peer}/*status[LOST]",
    }
    SlowRankTimeout {
        complaint: HangsLater, action: Inspect, next: INIT_CHECK,
        title: "One rank kept the others waiting",
        symptom: "All ranks but one time out together, after a round number of seconds.",
        cause: "The rank that printed no error was still loading, tokenising, compiling or saving.",
        confirm: "See what the silent rank was doing: its last lines, or `py-spy dump` on it.",
        fix: "Do the slow step before the job, or raise the process group's timeout (on Ascend, \
            HCCL_CONNECT_TIMEOUT and HCCL_EXEC_TIMEOUT) on all ranks. The ranks that timed out \
            are not at fault.";
        Victim "Watchdog caught collective operation timeout: Work*(SeqNum={seq}, OpType={op}, NumelIn={size},",
        Victim "Watchdog caught collective operation timeout: Work*(SeqNum={seq}, OpType={op},",
        Victim "Watchdog caught collective operation timeout",
        Victim "UniqueId from [{root}] via c10d key-value store*imeout",
        Victim "[{absent}] finished collective #*, but didn't join collective",
        Victim "Ranks {absent} failed to pass monitoredBarrier",
        Victim "Rank {absent} failed to pass monitoredBarrier",
        Victim "Timed out waiting *ms for * operation to complete",
        Victim "Cluster Exception Location[IP/ID]:[{peer}/*Stuck Occurred",
        Victim "[TaskExecStage][Timeout]*rankSize[{world}], rankId[{member}]",
        Victim "error code is 507046",
        Victim "error code is 507048",
        Victim "error code is 107020",
        Victim "hccl fftsplus task timeout",
        Victim "event wait timeout occurred during task execution",
        Victim "The wait execution of the Notify register times out",
        Victim "EE1002:",
        Victim "(EE1002)",
        Victim "EI0002:",
        Victim "(EI0002)",
        Victim "EI0006:",
        Victim "(EI0006)",
    }
    RankStalled {
        complaint: HangsLater, action: Inspect, next: TRIAGE,
        title: "The ranks stopped making progress",
        symptom: "A rank neither finishes nor fails, and the others wait for it.",
        cause: "A process or device is frozen, or data no longer arrives.",
        confirm: "Look at the process's state and stack, and whether `nvidia-smi` or `npu-smi` \
            still answers on its host.",
        fix: "Test the same hosts, to tell a device or link from the program.";
        Victim "watchdog got stuck for",
    }
    RankFailed {
        complaint: DiedLater, action: Inspect, next: INIT_CHECK,
        title: "A rank failed with an error of its own",
        symptom: "One rank reports an error, and the rest time out or lose it.",
        cause: "The program or a library call failed on that rank.",
        confirm: "Read that rank's first error, not its last.",
        fix: "Put right what that error names.";
        Own "EI0001:",
        Own "(EI0001)",
        Own "EI0003:",
        Own "(EI0003)",
        Own "[EnvConfig]errNo",
    }
    JobCancelled {
        complaint: DiedLater, action: Inspect, next: INIT_CHECK,
        title: "The scheduler ended the job",
        symptom: "All ranks end within seconds of each other, and some report a lost peer first.",
        cause: "The job reached its time limit, was pre-empted or requeued, or someone cancelled it.",
        confirm: "Read the state in `sacct -j JOB`, and see whether the job still logged steps \
            just before the end.",
        fix: "If the job was still making progress, no host is at fault: resume it, with more \
            time. If it had gone quiet, it hung: test its hosts.";
        Hint "CANCELLED AT*DUE TO TIME LIMIT",
        Hint "CANCELLED AT*DUE TO PREEMPTION",
        Hint "CANCELLED AT*DUE TO JOB REQUEUE",
    }
}}}
