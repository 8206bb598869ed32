//! If `ssh HOST true` works without a prompt, commdiag works.

use crate::support::Lab;
use crate::{CLIENTS, commdiag, init_check, ssh_config};

/// Proves the premise with ssh itself, then checks which client the default launcher chose.
#[track_caller]
fn assert_reaches(lab: &Lab, hosts: &str, clients: &[&str]) {
    for host in hosts.split(',') {
        lab.on("login", &format!("ssh -oBatchMode=yes {host} true"));
    }
    let report = init_check(lab, &format!("-H {hosts}")).passes();
    assert_eq!(report.column("hosts", "launcher"), clients);
}

fn authorize(lab: &Lab, host: &str, key: &str, kind: &str) {
    let public = lab.on("login", &format!("ssh-keygen -q -N '' -t {kind} -f {key}; cat {key}.pub"));
    lab.on(host, &format!("echo '{public}' >.ssh/authorized_keys"));
}

fn move_to_port_2222(lab: &Lab, host: &str) {
    lab.tool(&format!("sshd-option {host} 'Port 2222'"));
    lab.on("login", &format!("ssh-keyscan -p 2222 {host} >>.ssh/known_hosts"));
}

fn add_user(lab: &Lab, host: &str, user: &str) {
    lab.root(
        host,
        &format!("useradd -m -p '*' {user}; mv ~ops/.ssh ~{user}; chown -R {user} ~{user}"),
    );
}

#[test]
#[ignore = "needs root and the lab"]
fn aliases_ports_and_users_from_the_config_and_its_includes() {
    let lab = Lab::up(3);
    move_to_port_2222(&lab, "node02");
    add_user(&lab, "node03", "other");
    lab.on("login", "mkdir .ssh/d; printf 'Host c\\n HostName node03\\n User other\\n' >.ssh/d/c");
    ssh_config(
        &lab,
        "Include d/*\nHost a\n  HostName=198.18.0.1 # note\nHost node0? !node03 !node01\n  port 2222\n\
         Host *\n  Port 22\n  ServerAliveInterval 5\n  ForwardAgent yes\n  RequestTTY force",
    );
    assert_reaches(&lab, "a,node02,c", &["ssh2"; 3]);
    init_check(&lab, "-H a,node02,c --launcher ssh").passes();
}

#[test]
#[ignore = "needs root and the lab"]
fn ports_and_users_from_a_host_file() {
    let lab = Lab::up(3);
    move_to_port_2222(&lab, "node02");
    add_user(&lab, "node03", "other");
    lab.on("login", "printf 'node01 slots=2\\nnode02 port=2222\\nother@node03\\n' >hosts");
    for client in CLIENTS {
        let line = "commdiag init-check --backend tcp --format json --hostfile hosts --launcher";
        let report = lab.run(&format!("{line} {client}")).passes();
        assert_eq!(report.column("ranks", "host"), ["node01", "node01", "node02", "node03"]);
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn key_files_of_each_type() {
    let lab = Lab::up(4);
    authorize(&lab, "node01", ".ssh/id_rsa", "rsa");
    authorize(&lab, "node02", ".ssh/id_ecdsa", "ecdsa");
    authorize(&lab, "node03", ".ssh/old", "rsa -m PEM");
    authorize(&lab, "node04", ".ssh/node04-key", "ed25519");
    lab.on("login", "rm .ssh/*.pub");
    ssh_config(
        &lab,
        "Host node03\nIdentityFile ~/.ssh/old\nHost node04\nIdentityFile %d/.ssh/%h-key",
    );
    assert_reaches(&lab, "node01,node02,node03,node04", &["ssh2"; 4]);
}

#[test]
#[ignore = "needs root and the lab"]
fn keys_that_only_ssh_agent_holds() {
    let lab = Lab::up(3);
    authorize(&lab, "node02", "rsa", "rsa");
    lab.on(
        "login",
        "ssh-agent -a /tmp/agent; SSH_AUTH_SOCK=/tmp/agent ssh-add .ssh/id_ed25519 rsa",
    );
    lab.on("login", "rm rsa; ssh-keygen -p -N passphrase -f .ssh/id_ed25519");
    for client in CLIENTS {
        let line = commdiag(&lab, "init-check", &format!("--launcher {client}"));
        lab.run(&format!("env SSH_AUTH_SOCK=/tmp/agent {line}")).passes();
        lab.run(&line).in_under(15).fails().assert_blames("node01", "ssh-launch-failure", "keys");
    }
}

#[test]
#[ignore = "needs root and the lab"]
fn only_hosts_that_need_the_system_ssh_get_it() {
    let lab = Lab::up(4);
    ssh_config(
        &lab,
        "Host node02\nProxyJump node01\nHost node03\nProxyCommand ssh -W %h:%p node01\n\
         Host node04\nKexAlgorithms sntrup761x25519-sha512@openssh.com",
    );
    assert_reaches(&lab, "node01,node02,node03,node04", &["ssh2", "ssh", "ssh", "ssh"]);
    lab.assert_nothing_left();

    let report = init_check(&lab, "-H node01:2,node02 --launcher ssh2").exits(2).report();
    report.assert_blames("node02", "agent-cannot-run", "built-in");
}

#[test]
#[ignore = "needs root and the lab"]
fn match_blocks() {
    let lab = Lab::up(2);
    move_to_port_2222(&lab, "node02");
    ssh_config(&lab, "Match host node02 exec true\nPort 2222");
    assert_reaches(&lab, "node01,node02", &["ssh"; 2]);
}

/// More connections than sshd's default `MaxStartups` lets through at once.
#[test]
#[ignore = "needs root and the lab"]
fn many_connections_through_one_jump_host() {
    let lab = Lab::up(4);
    let alias = |n: usize| format!("Host a{n}\nHostName node0{}\nProxyJump node01\n", 2 + n % 3);
    ssh_config(&lab, &(1..=24).map(alias).collect::<String>());
    // Aliases of one machine are a finding of their own, so only the logins count here.
    let report = init_check(&lab, "-H a[1-24] --timeout 60s").report();
    assert!(report.list("hosts").iter().all(|host| host["launcher"] == "ssh"), "{report}");
    lab.assert_nothing_left();
}

#[test]
#[ignore = "needs root and the lab"]
fn user_certificates() {
    let lab = Lab::up(2);
    lab.on("login", "ssh-keygen -q -N '' -t ed25519 -f /shared/ca");
    lab.on("login", "ssh-keygen -s /shared/ca -I ops -n ops .ssh/id_ed25519.pub");
    lab.tool("fault no-login node02");
    lab.tool("sshd-option node02 'TrustedUserCAKeys /shared/ca.pub'");
    assert_reaches(&lab, "node01,node02", &["ssh2", "ssh"]);

    // A password that is meant for other hosts must not get in the certificate's way.
    lab.tool("sshd-option node02 'PasswordAuthentication yes'");
    let line = commdiag(&lab, "init-check", "");
    lab.run(&format!("env COMMDIAG_SSH_PASSWORD=other {line}")).passes();
}

#[test]
#[ignore = "needs root and the lab"]
fn host_certificates() {
    let lab = Lab::up(2);
    lab.tool("fault new-host-key node02");
    lab.root("node02", "ssh-keygen -q -N '' -t ed25519 -f /shared/ca");
    lab.root("node02", "ssh-keygen -s /shared/ca -h -I n -n node02 /etc/ssh/lab_host_key.pub");
    lab.tool("sshd-option node02 'HostCertificate /etc/ssh/lab_host_key-cert.pub'");
    lab.on("login", "echo \"@cert-authority node02 $(cat /shared/ca.pub)\" >>.ssh/known_hosts");
    assert_reaches(&lab, "node01,node02", &["ssh2", "ssh"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn no_ssh_program_is_needed_for_plain_hosts() {
    let lab = Lab::up(3);
    lab.root("login", "rm /usr/bin/ssh");
    lab.tool("fault no-login node03");
    let report = init_check(&lab, "").fails();
    report.assert_blames("node03", "ssh-launch-failure", "none of your keys");
    assert_eq!(report.column("hosts", "status"), ["ok", "ok", "failed"]);
}

#[test]
#[ignore = "needs root and the lab"]
fn hostile_text_stays_text() {
    let lab = Lab::up(2);
    let text = "a b;touch pwned;$(touch pwned)`touch pwned`'\"\\!*\n\x1b[2J";
    let script = format!("/shared/{text}");
    std::fs::write(lab.shared().join(text), "export NCCL_SOURCED=yes").unwrap();
    lab.tool("shell node02 /usr/bin/tcsh");
    let quote = |word: &str| shlex::try_quote(word).unwrap().into_owned();
    for client in CLIENTS {
        let flags = format!("-x NCCL_TEXT={} --env-script {}", quote(text), quote(&script));
        let outcome = init_check(&lab, &format!("--launcher {client} {flags}"));
        outcome.assert_plain();
        for host in outcome.passes().list("hosts") {
            let values = host["environment"].as_array().unwrap().iter().map(|it| &it["value"]);
            assert_eq!(values.collect::<Vec<_>>(), ["yes", text]);
        }
    }
    for host in ["login", "node01", "node02"] {
        assert_eq!(lab.on(host, "find /home/ops /tmp -name pwned"), "");
    }
}
