//! What is said when nothing more definite is known, and remarks on a run.

macro_rules! remarks { ($($earlier:tt)*) => { define! { $($earlier)*
    RendezvousIncomplete {
        complaint: HangsAtInit, action: Configure, next: INIT_CHECK,
        title: "Not all ranks came to the rendezvous",
        symptom: "The ranks that started time out waiting for the rest, or for the master.",
        cause: "A host never started its ranks, the node count or a node rank is wrong, or the \
            master's name leads elsewhere.",
        confirm: "Check that every host started, with its own node rank and the same master.",
        fix: "Correct the launch arguments, and give the master as an address.";
        Victim "waiting for clients. {joined} clients joined",
        Victim "waiting for workers. {joined} workers joined",
        Victim "The client socket has timed out after",
        Victim "The client socket has failed to connect to any network address",
        Victim "DistStoreError: Socket Timeout",
        Victim "DistStoreError: wait timeout after",
        Victim "RendezvousTimeoutError",
        Victim "RendezvousConnectionError",
        Victim "Timed out initializing process group in store based barrier",
        Victim "Failed to connect agent[{absent}]",
        Victim "topo exchange server get socket timeout",
        Victim "EI0015:",
        Victim "(EI0015)",
        Witness "Bootstrap Root : mismatch in",
        Witness "ranks has already checked in",
    }
    StrayConnection {
        complaint: HangsAtInit, action: Configure, next: INIT_CHECK,
        title: "Something else connected to NCCL's port",
        symptom: "Once in a while init hangs or crashes, and a second try works.",
        cause: "A port scanner, a metrics collector or an old rank reached a listening socket.",
        confirm: "The wrong magic number, read as little-endian text, is often the start of an \
            HTTP request.",
        fix: "Leave compute hosts out of scans, and upgrade NCCL. If the job carried on, ignore it.";
        Hint "wrong magic",
    }
    ClockSkew {
        complaint: AboutTheReport, action: Configure, next: PREFLIGHT,
        title: "A host's clock is off",
        symptom: "Logs seem to show effects before their causes, or certificates are refused.",
        cause: "The host does not synchronise its time.",
        confirm: "Run `timedatectl` or `chronyc tracking` there.",
        fix: "Turn on NTP, with the same servers as the other hosts.";
    }
    HostDrift {
        complaint: AboutTheReport, action: Configure, next: PREFLIGHT,
        title: "A host differs from the others",
        symptom: "A job behaves differently when one host takes part.",
        cause: "Its driver, firmware, kernel or settings missed an update, or got one early.",
        confirm: "Preflight lists each value that differs, beside that of the majority.",
        fix: "Bring the host in line with the rest.";
    }
    Regression {
        complaint: RunsSlowly, action: Inspect, next: "commdiag report NEW.json --baseline OLD.json",
        title: "A result is worse than its baseline",
        symptom: "The same test measures less than it did before.",
        cause: "Hardware, software or the load on the network has changed since.",
        confirm: "Run the test again on idle hosts, and compare the versions and settings.",
        fix: "Undo what changed, or locate the slow part with mesh-test.";
    }
    NotComparable {
        complaint: AboutTheReport, action: Inspect, next: "commdiag report NEW.json --baseline OLD.json",
        title: "The two reports do not measure the same thing",
        symptom: "A comparison with a baseline leaves results out.",
        cause: "The runs differ in command, backend, hosts or sizes.",
        confirm: "Render each report alone, and compare their first lines.",
        fix: "Repeat the run with the baseline's options, or record a new baseline.";
    }
    NotRecognised {
        complaint: AboutTheReport, action: Inspect, next: TRIAGE,
        title: "No known cause was recognised",
        symptom: "`explain` names no cause, which says nothing about the cluster's health.",
        cause: "The telling line is in another rank's log or was never logged, or the catalogue \
            lacks it.",
        confirm: "Read the first error of the rank that failed first.",
        fix: "Pass the logs of all ranks, from a run with NCCL_DEBUG=INFO or with the plog \
            folder (~/ascend/log), or test the hosts themselves.";
    }
    NotTested {
        complaint: AboutTheReport, action: Inspect, next: TRIAGE,
        title: "Part of the run went untested",
        symptom: "The verdict is `incomplete`, or a note says what was left out.",
        cause: "A check could not run, or depended on a host that had already failed.",
        confirm: "The finding says what was left out, and why.",
        fix: "Remove the obstacle and run again. Untested is not passed.";
    }
    MeasurementLimited {
        complaint: AboutTheReport, action: Inspect, next: RING_TEST,
        title: "A figure may understate the link",
        symptom: "A rate is marked as noisy, or as limited by the CPU.",
        cause: "The hosts were busy, or a single stream cannot fill the link.",
        confirm: "Measure again on idle hosts.",
        fix: "Use idle hosts, and more streams with --streams.";
    }
}}}
