//! Logins by password.

use std::io::Write;
use std::time::Duration;

use crate::support::{Action, Lab, Report, Running, within};
use crate::{CLIENTS, commdiag, ssh_config};

const PASSWORD: &str = "p4ss $w;rd";

/// node01 takes a key, node02 a password, and node03 asks for it through PAM.
fn lab_with_passwords() -> Lab {
    let lab = Lab::up(3);
    lab.tool(&format!("password node02 '{PASSWORD}'"));
    lab.tool(&format!("password node03 '{PASSWORD}'"));
    lab.root("node03", "printf '%s required pam_unix.so\\n' auth account session >/etc/pam.d/sshd");
    let pam = "'UsePAM yes' 'KbdInteractiveAuthentication yes' 'PasswordAuthentication no'";
    lab.tool(&format!("sshd-option node03 {pam}"));
    lab
}

fn with_password(lab: &Lab, password: &str, flags: &str) -> Running {
    let line = commdiag(lab, "init-check", flags);
    lab.start(&format!("env 'COMMDIAG_SSH_PASSWORD={password}' {line}"))
}

#[test]
#[ignore = "needs root and the lab"]
fn from_the_variable_and_in_no_argument() {
    let lab = lab_with_passwords();
    for client in CLIENTS {
        let trap = lab.trap(Action::Hold, 1, "start");
        let run = with_password(&lab, PASSWORD, &format!("--launcher {client} {}", trap.flags));
        trap.await_sprung();
        assert!(!lab.processes("login").concat().contains(PASSWORD));
        assert!(!lab.on("node02", "cat /proc/$(pgrep -n commdiag)/environ").contains(PASSWORD));
        trap.release();
        let outcome = run.finish();
        assert!(!outcome.stdout.contains(PASSWORD));
        outcome.passes();
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn asked_once_on_a_terminal() {
    let lab = lab_with_passwords();
    for client in CLIENTS {
        let line = commdiag(&lab, "init-check", &format!("--launcher {client} --ask-pass"));
        let (input, mut keyboard) = std::io::pipe().unwrap();
        let mut script =
            lab.command(&format!("run script -qec 'tty >tty; {line} >report' /dev/null"));
        let run = Running::with_input(&mut script, input);
        within(Duration::from_secs(10), || {
            let asked = run.stdout().contains("SSH password: ")
                && lab.on("login", "stty -a -F $(cat tty)").contains(" -echo ");
            asked.then_some(()).ok_or(format!("no prompt without echo in {:?}", run.stdout()))
        });
        writeln!(keyboard, "{PASSWORD}").unwrap();
        let screen = run.finish().exits(0).stdout;
        assert!(screen.matches("password").count() == 1 && !screen.contains(PASSWORD), "{screen}");
        assert_eq!(Report::parse(&lab.on("login", "cat report"))["verdict"], "pass");
    }
    let line = commdiag(&lab, "init-check", "--ask-pass");
    assert!(
        lab.run(&format!("setsid -w {line}")).exits(2).stderr.contains("COMMDIAG_SSH_PASSWORD")
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn a_wrong_or_missing_password_is_named() {
    let lab = lab_with_passwords();
    for client in ["auto", "ssh"] {
        for (password, phrase) in [("wrong", "does not accept the password"), ("", "keys")] {
            let run = with_password(&lab, password, &format!("--launcher {client}"));
            let report = run.finish().in_under(15).fails();
            report.assert_blames("node02", "ssh-launch-failure", phrase);
            report.assert_blames("node03", "ssh-launch-failure", phrase);
        }
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn never_sent_where_the_ssh_config_forbids_it() {
    let lab = lab_with_passwords();
    for config in [
        "PasswordAuthentication no\nKbdInteractiveAuthentication no",
        "PreferredAuthentications publickey",
    ] {
        ssh_config(&lab, config);
        for client in CLIENTS {
            let report =
                with_password(&lab, PASSWORD, &format!("--launcher {client}")).finish().fails();
            for host in ["node02", "node03"] {
                report.assert_blames(host, "ssh-launch-failure", "keys");
            }
        }
    }
}
