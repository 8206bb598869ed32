//! Whatever is accepted keeps the limits, and names nothing that a shell or ssh would act on.

use std::path::Path;

use itertools::Itertools;

use super::config::Config;
use super::hostfile;
use crate::fuzz::mutants;
use crate::hostlist::{self, Host, MAX_HOSTS, MAX_RANKS_PER_HOST};
use crate::input::parse_yaml;

const WORDS: &str = "[1-3] [0-16383] ^ - :8 :: ; $ slots= user= port= binding= /* */ //";

/// Each input must be refused, or give sound hosts.
fn assert_sound(inputs: impl Iterator<Item = String>, read: impl Fn(&str) -> Option<Vec<Host>>) {
    let mut accepted = 0;
    for text in inputs {
        let Some(hosts) = read(&text) else { continue };
        let is_plain = |word: &String| {
            !word.starts_with('-')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-@:%".contains(c))
        };
        let is_sound = |host: &Host| {
            host.user.iter().chain([&host.name]).all(is_plain)
                && host.ranks.is_none_or(|ranks| (1..=MAX_RANKS_PER_HOST).contains(&ranks))
        };
        assert!(hosts.len() <= MAX_HOSTS && hosts.iter().all(is_sound), "{text}");
        let names = hosts.iter().map(|host| host.name.as_str()).collect_vec();
        let again = hostlist::parse(&hostlist::compress(names.iter().copied())).expect(&text);
        assert!(again.iter().map(|host| &host.name).eq(names), "{text}");
        accepted += 1;
    }
    assert!(accepted > 100, "only {accepted} were accepted");
}

#[test]
fn host_lists_and_slurm_node_lists() {
    let seeds = [
        "n[01-04,07],r[0-1]_b[0-3]",
        "ops@gpu-[8-11]-ib.example.org:8 login,-gpu-9-ib.example.org",
        "192.0.2.[1-4],[2001:db8::8]:2,fe80::1%eth0",
    ];
    assert_sound(mutants(&seeds, WORDS), |text| hostlist::parse(text).ok());
}

#[test]
fn host_files() {
    let seeds = [
        "# rack 1\nn[01-03] slots=8 max_slots=8\nu@m port=2222 /* old */ cpu = 4\n^n02\n",
        "n1:8 binding=user:0,1\nn2:8 user=ops\n",
        "n1\nn1\nn2\n2001:db8::8\n",
    ];
    let read = |text: &str| hostfile::parse(Path::new("hosts"), text, Default::default()).ok();
    assert_sound(mutants(&seeds, WORDS), |text| Some(read(text)?.into_hosts()));
}

#[test]
fn configs() {
    let seed = "hosts:\n- n[01-04]\n- name: n03\n  port: 2222\n  iface: [ib0, ib1]\n  devices: 0-3,6\n\
                exclude: n02\ntimeout: 1m 30s\nmin_bandwidth: 20GB/s\nmax_latency: 50us\nenv: {A: 'b'}\n";
    assert_sound(mutants(&[seed], "&a *a <<: ! !!binary > ~ --- [1-3]"), |text| {
        let config: Config = parse_yaml(Path::new("c.yaml"), text).ok()?;
        Some(config.hosts?.0.into_iter().next()?.name.0)
    });
}
