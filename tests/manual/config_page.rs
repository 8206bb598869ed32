//! The man page of the config file. Its keys are those that the binary accepts, and most take
//! their text from the flag of the same name.

use itertools::Itertools;
use roff::{Roff, roman};

use crate::commands;
use crate::pages::{Page, item, verbatim};
use crate::support::Sandbox;

const DESCRIPTION: [&str; 3] = [
    "A YAML file that --config names. It holds the hosts, and the settings that would otherwise be \
     flags. No file is read unless it is named.",
    "A flag beats a host's entry, which beats the common value. A user or port in a host list or \
     host file beats them all. Paths are relative to the config.",
    "Keys may have - for _, and unknown keys are refused. A key whose flag takes no value is true or false. Inside YAML's \
     square brackets, quote a range: hosts: ['node[01-16]'].",
];

/// The keys that have no flag, or that differ from it.
const OWN_TEXTS: [(&str, &str); 11] = [
    (
        "hosts",
        "A host list such as node[01-16], or a list of those and of host entries. With hostfile or \
         rank_table, it only gives settings",
    ),
    ("exclude", "Hosts to leave out: a host list, or a list of them"),
    ("env", "A map of variables for the ranks. A host's are added to the common ones"),
    ("agent", "A commdiag binary for hosts with another CPU type or an older glibc, or a list"),
    ("user", "The same as ssh_user"),
    ("port", "The same as ssh_port"),
    (
        "name",
        "The hosts that the entry is for. A later entry changes their settings, not their place",
    ),
    ("ranks", "As ranks_per_host"),
    ("rack", "A label, which names a group of hosts in a finding"),
    ("switch", "A label, as rack is"),
    ("iface", "An interface, or a list: for tcp, one rank each, and for the libraries' bootstrap"),
];

const EXAMPLE: &str = "\
hosts:
  - node[01-16]
  - name: node[01-08]
    rack: r1
  - name: node03
    ssh_port: 2222
    iface: ib1
exclude: node07
iface: ib0
min_bandwidth: 90Gbit/s
env:
  NCCL_DEBUG: INFO";

const TRIAL: &str = "ring-test --config cluster.yaml --dry-run";

/// Those that the binary lists when it meets the unknown key in `config`.
fn keys(config: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.yaml", config);
    let refusal = sandbox.run(TRIAL).exits(2).stderr;
    let names = refusal.split_once("expected one of").unwrap().1.split('`').skip(1).step_by(2);
    names.filter(|name| !name.contains('-')).map(str::to_owned).collect()
}

fn describe(roff: &mut Roff, keys: &[String]) {
    let commands = commands();
    let ring_test = commands.iter().filter(|command| command.get_name() == "ring-test");
    let flags = ring_test.chain(&commands).flat_map(clap::Command::get_arguments).collect_vec();
    for key in keys {
        let own = OWN_TEXTS.iter().find(|(name, _)| name == key).map(|(_, text)| text.to_string());
        let of_flag = || {
            let flag = flags.iter().find(|flag| flag.get_long() == Some(&key.replace('_', "-")))?;
            let values = flag.get_possible_values();
            let values = match values.iter().map(|value| value.get_name()).join(", ") {
                none if none.is_empty() => none,
                values => format!(" [one of: {values}]"),
            };
            Some(format!("{}{values}", flag.get_help()?))
        };
        item(roff, key, &own.or_else(of_flag).unwrap_or_else(|| panic!("{key} has no text")));
    }
}

pub fn page() -> (String, String) {
    let mut page = Page::new("commdiag-config", "5");
    page.section("NAME", |roff| {
        roff.text([roman("commdiag-config - The hosts and settings of a cluster, in YAML")]);
    });
    page.section("DESCRIPTION", |roff| {
        roff.text([roman(DESCRIPTION[0])]);
        for paragraph in &DESCRIPTION[1..] {
            roff.control("PP", []).text([roman(*paragraph)]);
        }
    });
    let common = keys("unknown: 1");
    page.section("KEYS", |roff| describe(roff, &common));
    page.section("HOST ENTRIES", |roff| {
        let (shared, own): (Vec<_>, Vec<_>) =
            keys("hosts: [{unknown: 1}]").into_iter().partition(|key| common.contains(key));
        let shared = shared.join(", ");
        roff.text([roman(format!("An entry in hosts may have its own {shared}, and these:"))]);
        describe(roff, &own);
    });
    page.section("EXIT STATUS", |roff| {
        roff.text([roman(
            "A command whose config is wrong exits with 2, names the line and the cause, and \
             contacts no host.",
        )]);
    });
    page.section("EXAMPLES", |roff| {
        verbatim(roff, EXAMPLE.lines());
        roff.control("PP", []).text([roman("To see how it is understood:")]).control("PP", []);
        verbatim(roff, [&*format!("commdiag {TRIAL}")]);
    });
    ("commdiag-config.5".to_owned(), page.finish(&[("commdiag".to_owned(), 1)]))
}

#[test]
fn the_example_works() {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.yaml", EXAMPLE);
    let hosts = sandbox.run(TRIAL).exits(0).stdout;
    let line = |host| hosts.lines().find(|line| line.contains(host));
    assert!(line("node03").unwrap().contains("2222") && line("node07").is_none(), "{hosts}");
}
