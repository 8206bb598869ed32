//! A lab whose hosts have doubles for accelerators, and a sysfs to match.

use std::fs;
use std::process::Command;

use crate::doubles;
use crate::support::{Lab, Outcome, Running};

/// A host's NICs all ride on one link of the lab, so each is paced to leave room for the others.
const COMMON: &str = "state=/tmp/state; rate.network=2";

/// The rest of /sys/class stays as it is.
const MOUNT_SYSFS: &str = "tree=$(mktemp -d /run/sys.XXXX); chmod 755 $tree; /shared/sysfs $tree
mkdir $tree/class/net; mount --bind /sys/class/net $tree/class/net
mount --rbind $tree/class /sys/class; mount --bind $tree/bus /sys/bus";

pub struct Cluster {
    pub lab: Lab,
    layout: &'static str,
    description: String,
}

impl Cluster {
    pub fn up(hosts: usize, description: &str) -> Self {
        let lab = Lab::up(hosts);
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(doubles::folder()).arg(format!("{}/sysfs", doubles::SOURCES));
        Running::start(copy.arg(lab.shared())).finish().exits(0);
        let mut cluster = Self { lab, layout: "", description: String::new() };
        cluster.equip(description);
        cluster
    }

    /// Gives every host this description.
    pub fn equip(&mut self, description: &str) {
        (self.layout, self.description) = (doubles::stack(description).1, description.to_owned());
        self.lab.nodes.iter().for_each(|host| self.alter(host, ""));
    }

    /// Gives one host the common description, and then these lines.
    pub fn alter(&self, host: &str, lines: &str) {
        let description = doubles::lines(&format!("{COMMON}; {}; {lines}", self.description));
        fs::write(self.lab.shared().join("next.conf"), description).unwrap();
        let describe = "cp /shared/next.conf /etc/commdiag-double.conf; rm -rf /tmp/state";
        self.lab.root(host, &format!("{describe}\n{MOUNT_SYSFS}"));
    }

    /// Names no backend, so every run also shows that `auto` picks the right one.
    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        let folder = format!("/shared/doubles/{}", self.layout);
        self.bare(&format!("{line} -x LD_LIBRARY_PATH={folder} -x PATH={folder}:/usr/bin:/bin"))
    }

    /// With no word on where the libraries are.
    #[track_caller]
    pub fn bare(&self, line: &str) -> Outcome {
        let all = format!("-H {}", self.lab.nodes.join(","));
        let names_hosts = line.contains("-H ") || line.contains("--rank-table");
        let hosts = if names_hosts { "" } else { &all };
        let format = if line.contains("--format") { "" } else { "--format json" };
        let outcome = self.lab.run(&format!("commdiag {line} {hosts} {format}"));
        self.lab.assert_nothing_left();
        for host in &self.lab.nodes {
            let left =
                self.lab.root(host, "find /tmp /dev/shm /shared -maxdepth 1 -name 'commdiag-*'");
            assert_eq!(left, "", "left on {host}");
        }
        outcome
    }
}
