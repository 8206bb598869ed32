//! Runs that are interrupted, cut off, or visited by strangers.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use assert_cmd::assert::OutputAssertExt;
use nix::sys::signal::Signal;

use crate::support::{Action, Running, Sandbox, Trap, within};
use crate::{INIT_CHECK, RING_TEST};

/// A run that stands still in `phase`, for as long as the test needs.
fn held(sandbox: &Sandbox, command: &str, phase: &str) -> (Running, Trap) {
    let trap = Trap::new(sandbox.path(), Action::Hold, 2, phase);
    let line = format!("{command} --timeout 60s {}", trap.flags);
    let run = Running::start(&mut sandbox.command(&line));
    trap.await_sprung();
    (run, trap)
}

#[test]
fn an_interrupted_run_prints_what_it_measured() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        // Rank 2 receives nothing in the first round of a ring of four.
        let (run, _trap) = held(&sandbox, RING_TEST, "measure");
        run.signal(signal);
        let report = run.finish().exits(130).report();
        assert_eq!(report["verdict"], "incomplete", "{report}");
        let links = report.column("links", "status");
        assert!(links.contains(&"ok") && links.contains(&"untested"), "{links:?}");
        sandbox.assert_nothing_left();
    }
}

#[test]
fn a_killed_controller_leaves_nothing() {
    let sandbox = Sandbox::new();
    let (run, _trap) = held(&sandbox, INIT_CHECK, "init");
    assert_eq!(sandbox.processes().len(), 6, "a controller, an agent and four ranks");
    run.signal(Signal::SIGKILL);
    sandbox.assert_nothing_left();
}

#[test]
fn a_killed_controller_leaves_nothing_of_a_script_that_hangs() {
    let sandbox = Sandbox::new();
    sandbox.write("env.sh", "sh -c ': >begun; exec sleep 30'; true");
    let run = Running::start(&mut sandbox.command(&format!("{INIT_CHECK} --env-script env.sh")));
    within(Duration::from_secs(10), || {
        sandbox.path().join("begun").metadata().map_err(|error| error.to_string())
    });
    run.signal(Signal::SIGKILL);
    sandbox.assert_nothing_left();
}

#[test]
fn listeners_shrug_off_junk_and_silence() {
    let sandbox = Sandbox::new();
    let (run, trap) = held(&sandbox, INIT_CHECK, "init");
    let ports = within(Duration::from_secs(10), || {
        Some(sandbox.listening_ports()).filter(|it| it.len() >= 3).ok_or("no listeners".into())
    });
    // The last is a well-formed check-in of the rank that is awaited, with the wrong token.
    let impostor = [&[7; 16][..], &[0], &2u32.to_be_bytes(), &[0; 18]].concat();
    let junk: [&[u8]; 5] = [b"", b"x", b"GET / HTTP/1.0\r\n\r\n", &[0xff; 4096], &impostor];
    let mut strangers = Vec::new();
    for port in ports {
        let connect = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        drop(connect());
        for bytes in junk.repeat(10) {
            let mut stranger = connect();
            stranger.write_all(bytes).unwrap();
            strangers.push(stranger);
        }
    }
    trap.release();
    let report = run.finish().passes();
    assert!(report.list("findings").is_empty(), "{report}");
}

#[test]
fn a_closed_stdout_is_a_clean_exit() {
    let sandbox = Sandbox::new();
    for line in [INIT_CHECK, "init-check --backend tcp", "init-check --dry-run", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        sandbox.command(line).stdout(writer).assert().success().stderr("");
    }
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Sandbox::new().command(INIT_CHECK).stdout(full).assert().code(2);
}
