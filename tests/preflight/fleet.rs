//! A lab to audit, with or without doubles for accelerators.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::checks::assert_says;
use crate::doubles;
use crate::support::{Lab, Outcome, Report, Running, text};

pub const H100: &str = "model=h100-nvlink; devices=2; nics=2";
pub const A2: &str = "model=a2; devices=2";

/// Leaves the host as a healthy one of its description: bare metal with a clean kernel log, and
/// with RDMA and GPUDirect in working order.
const EQUIP: &str = r#"rm -rf /tmp/state
tree=$(mktemp -d /run/sys.XXXX); chmod 755 $tree; /shared/sysfs $tree; ln -sfn $tree /run/sys
mkdir $tree/class/net; mount --bind /sys/class/net $tree/class/net
mount --rbind $tree/class /sys/class; mount --bind $tree/bus /sys/bus
for bridge in $(grep -l 0x0604 /sys/bus/pci/devices/*/class); do
    head -c 4096 /dev/zero >${bridge%class}config
done
for folder in /sys/module /proc/driver; do mount -t tmpfs tmpfs $folder; done
mkdir -p /sys/module/nvidia_peermem /proc/driver/nvidia /dev/infiniband
touch /sys/module/nvidia_peermem/version /dev/infiniband/uverbs0 /dev/infiniband/uverbs1
echo 'NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06' >/proc/driver/nvidia/version
echo 'flags : fpu' >/run/cpuinfo; mount --bind /run/cpuinfo /proc/cpuinfo
echo '[    0.000000] Linux version 6.8.0' >/run/kernel.log
printf '#!/bin/sh\ncat /run/kernel.log\n' >/usr/local/bin/dmesg; chmod 755 /usr/local/bin/dmesg
cp /shared/libibverbs.so.1 /usr/local/lib; : >/root/.bashrc; rm -f /etc/nccl.conf"#;

/// Only root may lock any amount of memory where the hard limit cannot be raised.
const ADMIT_ROOT: &str = "mount -t tmpfs -o mode=700 tmpfs /root; mkdir /root/.ssh
cp /home/ops/.ssh/authorized_keys /root/.ssh; sed -i 's/^root:[^:]*:/root:*:/' /etc/passwd";

const VERBS: &str = r#"#include <stdlib.h>
void **ibv_get_device_list(int *count) {
    *count = getenv("NO_PROVIDER") ? 0 : 2;
    return calloc(3, sizeof(void *));
}"#;

pub struct Fleet {
    pub lab: Lab,
    description: &'static str,
    /// What every run is given.
    pub flags: String,
}

impl Fleet {
    pub fn plain(hosts: usize) -> Self {
        Self { lab: Lab::up(hosts), description: "", flags: String::new() }
    }

    pub fn of(hosts: usize, description: &'static str) -> Self {
        let lab = Lab::up(hosts);
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(doubles::folder()).arg(format!("{}/sysfs", doubles::SOURCES));
        Running::start(copy.arg(lab.shared())).finish().exits(0);
        let folder = format!("/shared/doubles/{}", doubles::stack(description).1);
        let flags = format!(
            "--ssh-user root -x LD_LIBRARY_PATH={folder}:/usr/local/lib -x PATH={folder}:/usr/local/bin:/usr/bin:/bin"
        );
        let fleet = Self { lab, description, flags };
        fleet.compile("libibverbs.so.1", VERBS);
        for host in &fleet.lab.nodes {
            fleet.lab.tool(&format!("own-dev {host}"));
            fleet.lab.root(host, ADMIT_ROOT);
            fleet.alter(host, "");
        }
        fleet
    }

    /// Leaves a shared library in /shared.
    pub fn compile(&self, name: &str, source: &str) {
        let file = self.lab.shared().join(name);
        fs::write(file.with_extension("c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(&file).arg(file.with_extension("c"));
        Running::start(&mut cc).finish().exits(0);
    }

    /// Heals a host, and adds these lines to its description.
    pub fn alter(&self, host: &str, lines: &str) {
        self.describe(host, lines);
        self.lab.root(host, EQUIP);
    }

    /// The same, for lines that leave sysfs as it is.
    pub fn describe(&self, host: &str, lines: &str) {
        let all = format!("state=/tmp/state; {}; {lines}", self.description);
        fs::write(self.lab.shared().join("next.conf"), doubles::lines(&all)).unwrap();
        self.lab.root(host, "cp /shared/next.conf /etc/commdiag-double.conf");
    }

    pub fn describe_all(&self, lines: &str) {
        self.lab.nodes.iter().for_each(|host| self.describe(host, lines));
    }

    /// Replaces what a login on this host sets.
    pub fn export(&self, host: &str, assignments: &str) {
        let line = format!("export LAB_HOST=1 {assignments}");
        self.lab.root(host, &format!("echo '{line}' | tee /root/.bashrc >/home/ops/.bashrc"));
    }

    /// Leaves a second sshd listening there.
    pub fn hold_port(&self, host: &str, port: u16) {
        let sshd = format!("/usr/sbin/sshd -f /etc/ssh/lab_sshd_config -p {port} -o PidFile=none");
        let wait = format!("until ss -Hltn 'sport = :{port}' | grep -q .; do sleep 0.05; done");
        self.lab.root(host, &format!("{sshd}; {wait}"));
    }

    pub fn table(&self, flags: &str) -> Outcome {
        let hosts = match flags.contains("-H ") {
            true => String::new(),
            false => format!("-H {}", self.lab.nodes.join(",")),
        };
        self.lab.run(&format!("commdiag preflight {hosts} {} {flags}", self.flags))
    }

    #[track_caller]
    pub fn run(&self, flags: &str) -> Report {
        self.table(&format!("{flags} --format json")).report()
    }

    #[track_caller]
    pub fn is_clean(&self, flags: &str) -> Report {
        crate::checks::clean(self.table(&format!("{flags} --format json")))
    }

    /// The run has just this error or warning, in the short form of `Report::verdicts`.
    #[track_caller]
    pub fn finds(&self, flags: &str, verdict: &str, phrases: &[&str]) -> Report {
        let report = self.run(flags);
        assert_eq!(report.verdicts(), [verdict], "{report}");
        assert_says(report.finding(), phrases);
        report
    }
}

#[track_caller]
pub fn check<'a>(report: &'a Report, name: &str) -> &'a Value {
    let found = report.list("checks").iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no check {name}"))
}

#[track_caller]
pub fn status<'a>(report: &'a Report, name: &str) -> &'a str {
    text(&check(report, name)["status"])
}

#[track_caller]
pub fn with_code<'a>(report: &'a Report, code: &str) -> &'a Value {
    let found = report.list("findings").iter().find(|finding| finding["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {report}"))
}

/// Masks the time that the run took.
pub fn snapshot(name: &str, outcome: &Outcome) {
    let filters = vec![(r"in [\d.]+ m?s", "in [time]")];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(name, outcome.table());
    });
}
