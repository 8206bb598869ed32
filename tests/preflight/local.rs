//! This machine as the one host, as any user. Its own state may raise findings, so each test asks
//! only about what it planted.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::checks::assert_says;
use crate::fleet::{status, with_code};
use crate::machine::{H100, Machine};
use crate::support::Sandbox;

#[test]
fn a_held_port_is_named_with_its_process_and_left_alone() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let sandbox = Sandbox::new();
    let report =
        sandbox.run(&format!("preflight --backend tcp -x MASTER_PORT={port} --format json"));
    let report = report.fails();
    let pid = format!("(pid {}", std::process::id());
    assert_says(with_code(&report, "rendezvous-port-in-use"), &[&pid, &port.to_string()]);
    assert_eq!(status(&report, "peers"), "not-applicable");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    sandbox.assert_nothing_left();
}

#[test]
fn a_conf_file_that_nccl_would_misread_gets_a_message_and_keeps_its_secrets() {
    let machine = Machine::new(H100);
    for (content, phrase) in [
        ("NCCL_ALGO=Ring", None),
        ("# NCCL_ALGO = x\n\nNCCL_IB_TC=106 \r\n", None),
        ("NCCL_ALGO=Ring\r\n", Some("carriage return")),
        ("NCCL_ALGO=Ring \n", Some("spaces")),
        ("NCCL_ALGO=\"Ring\"\n", Some("quotes")),
        ("\u{feff}NCCL_ALGO=Ring\n", Some("is ignored")),
        ("export NCCL_ALGO=Ring\n", Some("is ignored")),
        ("NCCL_ALGO\t= Ring\n", Some("is ignored")),
        ("export NCCL_PLUGIN_TOKEN=hunter2\n", Some("NCCL_PLUGIN_TOKEN")),
    ] {
        let file = machine.sandbox.write("nccl.conf", content);
        let flags = format!("-x NCCL_CONF_FILE={} -x NCCL_API_KEY=hunter2", file.display());
        let outcome = machine.run(&format!("preflight {flags}"));
        assert!(!outcome.stdout.contains("hunter2"), "{content}");
        let report = outcome.report();
        match phrase {
            None => assert_eq!(status(&report, "nccl-conf"), "passed", "{content}"),
            Some(phrase) => {
                assert_says(with_code(&report, "remote-env-missing"), &[phrase, "conf:1"])
            }
        }
    }
}

#[test]
fn a_sick_gpu_is_blamed_with_its_serial_number() {
    let report = Machine::new(&format!("{H100}; ecc=2:5")).run("preflight").fails();
    let finding = with_code(&report, "gpu-hardware-fault");
    assert_eq!((&finding["blame"]["device"], &finding["action"]), (&2.into(), &"drain".into()));
    assert!(finding["blame"]["serial"].is_string(), "{finding}");
}
