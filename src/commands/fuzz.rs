//! The sizes, times, rates and lists that flags take.

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::Cli;
use crate::fuzz::mutants;

#[test]
fn a_value_is_taken_or_refused_as_a_value() {
    let mut cli = Cli::command();
    for (flag, seeds) in [
        ("bench all-reduce --maxbytes", ["1.5G", "64 KiB"]),
        ("ring-test --timeout", ["1m 30s 500ms", "2.5"]),
        ("ring-test --max-latency", ["50us", "1s 1000000000ns"]),
        ("ring-test --min-bandwidth", ["90Gbit/s", "12.5 GB/s"]),
        ("ring-test --tolerance", ["15%", "2.5"]),
        ("ring-test --devices", ["0-3,6", "7"]),
        ("ring-test --meet", ["node01:29400", "[2001:db8::8]:1"]),
        ("ring-test --launch-command", ["kubectl exec -i {host} --", "sh -c '{host}'"]),
    ] {
        let (command, flag) = flag.rsplit_once(' ').unwrap();
        let mut accepted = 0;
        for value in mutants(&seeds, "e E inf + ns µs y years B b k T /s") {
            let last = format!("{flag}={value}");
            let words = ["commdiag"].into_iter().chain(command.split(' ')).chain([&*last]);
            match cli.try_get_matches_from_mut(words) {
                Ok(_) => accepted += 1,
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::ValueValidation, "{flag}={value}")
                }
            }
        }
        assert!(accepted > 10, "{flag} took only {accepted}");
    }
}
