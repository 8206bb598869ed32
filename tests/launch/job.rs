//! A job's output and its end, on this machine.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use itertools::Itertools;
use nix::sys::signal::Signal;

use crate::sorted_lines;
use crate::support::{Running, Sandbox, within};

fn launch(sandbox: &Sandbox, flags: &str, script: &str) -> Command {
    let mut command = sandbox.command(&format!("launch --backend tcp {flags} -- sh -c"));
    command.arg(script);
    command
}

fn await_lines(running: &Running, word: &str, lines: usize) {
    within(Duration::from_secs(30), || {
        let printed = running.stdout();
        (printed.matches(word).count() == lines).then_some(()).ok_or(printed)
    });
}

#[test]
fn arguments_and_values_arrive_byte_for_byte() {
    let sandbox = Sandbox::new();
    let odd: &[&[u8]] =
        &[b"", b"a b", b"$(touch x) `y` ;|&*", b"'\"\\", b"line\nbreak", b"\xff\x1e", b"--help"];
    let mut command = sandbox.command("launch --backend tcp -x");
    command.arg(OsStr::from_bytes(b"ODD=\xfe =$HOME\n'"));
    command.args(["--", "sh", "-c", r#"printf '%s\0' "$ODD" "$@" >seen"#, "sh"]);
    Running::start(command.args(odd.iter().map(|it| OsStr::from_bytes(it)))).finish().exits(0);
    let expected = [b"\xfe =$HOME\n'\0".to_vec(), odd.join(&0), vec![0]].concat();
    assert_eq!(std::fs::read(sandbox.path().join("seen")).unwrap(), expected);
}

#[test]
fn no_line_is_lost_or_torn() {
    let sandbox = Sandbox::new();
    let script = r#"seq -f "$RANK %g" 50000; head -c 300000 /dev/zero | tr '\0' "$RANK"; echo
        printf 'in ' >&2; sleep 0.1; printf 'two parts' >&2"#;
    let outcome = Running::start(&mut launch(&sandbox, "-H localhost:4 --log-dir logs", script))
        .finish()
        .exits(0);
    for rank in 0..4 {
        let label = format!("[localhost rank{rank}]: ");
        let own = |text: &str| text.lines().filter_map(|it| it.strip_prefix(&label)).join("\n");
        let numbers = (1..=50_000).map(|number| format!("{rank} {number}\n")).join("");
        let expected = numbers + &rank.to_string().repeat(300_000);
        assert!(own(&outcome.stdout) == expected, "rank {rank}");
        assert_eq!(own(&outcome.stderr), "in two parts");
        let log =
            std::fs::read_to_string(sandbox.path().join(format!("logs/rank{rank}.localhost.log")))
                .unwrap();
        assert!(
            log.replace("in two parts\n", "") == expected + "\n" && log.contains("in two parts\n")
        );
    }
    assert_eq!(outcome.stdout.lines().count(), 4 * 50_001);
}

#[test]
fn a_slow_reader_holds_the_ranks_back_and_loses_nothing() {
    let sandbox = Sandbox::new();
    let script = "yes \"$(seq -s '' 400)\" | head -n 20000; touch done";
    let mut child = launch(&sandbox, "", script).stdout(Stdio::piped()).spawn().unwrap();
    // Longer than a test's agents bear their controller's silence.
    std::thread::sleep(Duration::from_secs(7));
    assert!(!sandbox.path().join("done").exists(), "22 MB were taken in");
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().count(), 20_000);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_reader_that_leaves_ends_the_job() {
    let sandbox = Sandbox::new();
    let mut child = launch(&sandbox, "", "yes").stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(141));
    sandbox.assert_nothing_left();
}

#[test]
fn the_first_failure_stops_the_rest_and_is_told_last() {
    let sandbox = Sandbox::new();
    let script = r#"if [ "$RANK" = 2 ]; then sleep 0.5; echo loading; sleep 0.1; printf 'no data\033[2J\n' >&2; exit 7; fi
        if [ "$RANK" = 1 ]; then trap '' TERM; fi; sleep 300 & wait"#;
    let outcome = Running::start(&mut launch(&sandbox, "-H localhost:4 --grace 1s", script))
        .finish()
        .exits(7);
    insta::assert_snapshot!(outcome.stderr.split_once('\n').unwrap().1);
    sandbox.assert_nothing_left();
}

#[test]
fn a_signal_is_named_and_keep_going_lets_the_others_finish() {
    let sandbox = Sandbox::new();
    // 40 is a real-time signal, which has no name.
    for (signal, status, said) in [("SEGV", 139, "SIGSEGV"), ("40", 168, "signal 40")] {
        let script = format!(
            r#"ulimit -c 0; [ "$RANK" = 0 ] && kill -{signal} $$; sleep 0.5; echo finished"#
        );
        let outcome = Running::start(&mut launch(&sandbox, "-H localhost:2 --keep-going", &script))
            .finish()
            .exits(status);
        assert_eq!(outcome.stdout, "[localhost rank1]: finished\n");
        assert!(
            outcome.stderr.ends_with(&format!("rank 0 on localhost was killed by {said}\n")),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_crash_is_told_even_if_a_child_holds_its_pipes_and_its_last_lines_arrive() {
    let sandbox = Sandbox::new();
    let script = r#"ulimit -c 0; if [ "$RANK" = 0 ]; then sleep 0.5; exit 1; fi
        trap 'kill -SEGV $$' TERM; sleep 300 & wait"#;
    let outcome = Running::start(&mut launch(&sandbox, "-H localhost:2", script)).finish().exits(1);
    assert!(
        outcome.stderr.contains("later: rank 1 on localhost was killed by SIGSEGV"),
        "{}",
        outcome.stderr
    );

    let outcome = Running::start(&mut launch(&sandbox, "", "{ sleep 0.3; echo cause; } & exit 3"))
        .finish()
        .exits(3);
    assert!(outcome.stderr.ends_with("after:\n    cause\n"), "{}", outcome.stderr);
}

#[test]
fn a_failed_ranks_last_lines_are_explained() {
    let sandbox = Sandbox::new();
    let script = r#"[ "$RANK" = 0 ] && exec sleep 300
        echo 'ImportError: libnccl.so.2: cannot open shared object file: No such file' >&2; exit 1"#;
    let outcome = Running::start(&mut launch(&sandbox, "-H localhost:2", script)).finish().exits(1);
    insta::assert_snapshot!(outcome.stderr);
}

#[test]
fn signals_are_passed_on() {
    for (signal, name) in
        [(Signal::SIGINT, "INT"), (Signal::SIGTERM, "TERM"), (Signal::SIGHUP, "HUP")]
    {
        let sandbox = Sandbox::new();
        let script = format!(
            "trap 'echo saved' USR1; trap 'echo got {name}; exit' {name}; echo ready; while :; do sleep 0.1; done 2>/dev/null"
        );
        let running = Running::start(&mut launch(&sandbox, "-H localhost:2", &script));
        await_lines(&running, "ready", 2);
        running.signal(Signal::SIGUSR1);
        await_lines(&running, "saved", 2);
        running.signal(signal);
        assert_eq!(running.finish().exits(130).stdout.matches(&format!("got {name}")).count(), 2);
        sandbox.assert_nothing_left();
    }
}

#[test]
fn whole_process_groups_end_whoever_is_killed() {
    for script in
        ["echo ready; sleep 300 & wait", "sleep 300 & kill -KILL $PPID; wait", "sleep 300 &"]
    {
        let sandbox = Sandbox::new();
        let running = Running::start(&mut launch(&sandbox, "", script));
        if script.contains("ready") {
            await_lines(&running, "ready", 1);
            running.signal(Signal::SIGKILL);
        }
        let outcome = running.finish();
        if script.contains("PPID") {
            assert!(outcome.exits(1).stderr.contains("rank 0 on localhost was lost with its host"));
        }
        sandbox.assert_nothing_left();
    }
}

#[test]
fn a_rank_that_stays_stopped_fails_the_job_and_a_pause_does_not() {
    let sandbox = Sandbox::new();
    let run = |script| Running::start(&mut launch(&sandbox, "-H localhost:2 --timeout 6s", script));
    // Two pauses that together outlast the limit.
    let paused =
        run("for _ in 1 2; do (sleep 3.5; kill -CONT $$) & kill -STOP $$; sleep 0.2; done");
    let said = run("[ $RANK = 1 ] && kill -STOP $$; sleep 300").finish().exits(147).stderr;
    assert!(
        said.ends_with("rank 1 on localhost stayed stopped by SIGSTOP, and was killed\n"),
        "{said}"
    );
    paused.finish().exits(0);
    sandbox.assert_nothing_left();
}

#[test]
fn a_frozen_watcher_does_not_hold_up_the_end() {
    let sandbox = Sandbox::new();
    let script = "kill -STOP $(pgrep -P $PPID | grep -vx $$)";
    Running::start(&mut launch(&sandbox, "", script)).finish().exits(0);
    sandbox.assert_nothing_left();
}

#[test]
fn what_cannot_run_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "");
    let said = [
        "-- no-such-program",
        "-- ./notes.txt",
        "--workdir /no/such -- true",
        "--log-dir notes.txt/logs -- touch ran",
    ]
    .map(|rest| {
        let outcome = sandbox.run(&format!("launch --backend tcp {rest}"));
        format!("$ {rest}\n{}exit {}\n", outcome.stderr, outcome.status.unwrap())
    });
    insta::assert_snapshot!(said.join("\n"));
    assert!(!sandbox.path().join("ran").exists());
}

#[test]
fn ranks_run_in_the_current_folder_or_the_one_named() {
    let sandbox = Sandbox::new();
    sandbox.write("work/file", "");
    for (flags, folder) in [("", ""), ("--workdir work", "/work"), ("--workdir ~/work", "/work")] {
        let outcome = sandbox.run(&format!("launch --backend tcp {flags} -- pwd -P")).exits(0);
        assert_eq!(
            sorted_lines(&outcome.stdout),
            [format!("[localhost rank0]: {}{folder}", sandbox.path().display())]
        );
    }
}
