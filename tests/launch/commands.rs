//! `--launch-command` and `--remote-prefix`.

use crate::support::{Lab, Sandbox};
use crate::{column, sorted_lines};

/// Stands in for `docker exec -i NAME`: it takes a name, and runs the rest with a mark of its own.
const ENTER: &str = r#"case $1 in
    gone) echo "No such container: $1" >&2; exit 1 ;;
    stuck) echo "Waiting for $1" >&2; sleep 300 ;;
    deaf) exec </dev/null ;;
esac
export INSIDE="${INSIDE-}/$1"; shift; exec "$@""#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("enter", ENTER);
    sandbox
}

#[test]
fn a_command_and_a_prefix_lead_to_the_ranks() {
    let sandbox = sandbox();
    sandbox.write("cluster.yaml", "hosts: pod\nlaunch-command: sh enter {host}\n");
    let prefix = r#"--remote-prefix "sh enter '\$(a b) {host}'""#;
    for (flags, expected) in [
        ("-H pod --launch-command 'sh enter {host}'".to_owned(), "[pod rank0]: /pod"),
        (format!("--config cluster.yaml {prefix}"), "[pod rank0]: /pod/$(a b) pod"),
        (prefix.to_owned(), "[localhost rank0]: /$(a b) localhost"),
    ] {
        let outcome = sandbox
            .run(&format!("launch --backend tcp --iface lo {flags} -- printenv INSIDE"))
            .exits(0);
        assert_eq!(sorted_lines(&outcome.stdout), [expected]);
    }
    sandbox.assert_nothing_left();
}

#[test]
fn each_failure_is_told_in_the_commands_own_words() {
    let sandbox = sandbox();
    let said = [
        "-H gone,stuck,deaf --launch-command 'sh enter {host}' --timeout 2s",
        "--remote-prefix 'sh enter gone'",
        "-H pod --launch-command 'no-such-program {host}'",
        "-H pod --launcher command",
        "-H pod --launch-command 'docker exec -i'",
        "-H pod --launcher srun",
    ]
    .map(|flags| {
        let outcome = sandbox.run(&format!("launch --backend tcp {flags} -- true"));
        format!("$ {flags}\n{}exit {}\n", outcome.stderr, outcome.status.unwrap())
    });
    insta::assert_snapshot!(said.join("\n"));
    sandbox.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn tests_run_through_a_command_and_inside_a_container() {
    let lab = Lab::up(3);
    lab.on("login", &format!("cat >/shared/enter <<'END'\n{ENTER}\nEND"));
    lab.tool("shell node02 /bin/tcsh");
    for flags in ["--launch-command 'ssh {host}'", "--remote-prefix 'sh /shared/enter {host}'"] {
        let report =
            lab.run(&format!("commdiag init-check --format json -H node[01-03] {flags}")).passes();
        assert_eq!(
            column(&report, "hosts", "launcher")[0],
            if flags.contains("ssh") { "command" } else { "ssh2" }
        );
    }
    // A container of sorts: its own /dev/shm, which the agent must be the one to see.
    let prefix = r#"--remote-prefix "unshare -Urm sh -c 'mount -t tmpfs -o size=3m tmpfs /dev/shm && exec \"\$@\"' sh""#;
    let outcome = lab
        .run(&format!("commdiag launch -H node[01-02] {prefix} -- stat -fc %b /dev/shm"))
        .exits(0);
    assert_eq!(sorted_lines(&outcome.stdout), ["[node01 rank0]: 768", "[node02 rank1]: 768"]);
    lab.assert_nothing_left();
}
