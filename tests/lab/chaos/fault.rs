//! What is done to a run.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use itertools::Itertools;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::processes::{self, Role};
use crate::support::Lab;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Kill(Role),
    Freeze(Role),
    /// The host's data link.
    LinkDown,
    /// The data path to the next host.
    Cut,
    ManagementDown,
    /// That of the controller's machine, and so to all hosts.
    LoginDown,
}

pub struct Fault {
    pub kind: Kind,
    pub node: String,
    next: String,
    /// `None` for one that outlasts the run.
    pub lasts: Option<Duration>,
    /// Picks one of several processes in a role.
    pick: usize,
}

pub struct Planted<'a> {
    fault: &'a Fault,
    victim: Option<Pid>,
    /// The run was still going with the fault in place.
    pub has_landed: bool,
}

impl Fault {
    pub fn random(random: &mut Rng, hosts: usize, is_job: bool, has_client: bool) -> Self {
        let worker = if is_job { Role::Program } else { Role::Rank };
        let roles = [worker, worker, Role::Agent, Role::Sshd, Role::Shell, Role::Controller];
        let roles = roles.into_iter().chain(has_client.then_some(Role::Client));
        let mut kinds = roles.flat_map(|role| [Kind::Kill(role), Kind::Freeze(role)]).collect_vec();
        kinds.extend([Kind::ManagementDown, Kind::ManagementDown, Kind::LoginDown]);
        if !is_job {
            kinds.extend([Kind::LinkDown, Kind::LinkDown, Kind::Cut]);
        }
        let (kind, index) = (random.choice(kinds).unwrap(), random.usize(..hosts));
        let [node, next] = [index, (index + 1) % hosts].map(|it| format!("node{:02}", it + 1));
        // From a hiccup to longer than the silence that agents bear.
        let time = Duration::from_secs_f64(0.3 + 10.0 * random.f64().powi(2));
        let lasts = match kind {
            Kind::Kill(_) => None,
            Kind::Freeze(Role::Controller) => Some(time),
            _ => (random.u8(..3) == 0).then_some(time),
        };
        Self { kind, node, next, lasts, pick: random.usize(..) }
    }

    /// The hosts that an error may blame.
    pub fn touched(&self) -> Vec<&str> {
        match self.kind {
            Kind::Kill(Role::Controller) | Kind::Freeze(Role::Controller) | Kind::LoginDown => {
                vec![]
            }
            // A frozen one cannot be told from a silent host.
            Kind::Kill(Role::Client) => vec![],
            Kind::Cut => vec![&self.node, &self.next],
            _ => vec![&self.node],
        }
    }

    /// `None` while there is no such process.
    pub fn plant(&self, lab: &Lab) -> Option<Planted<'_>> {
        let Self { node, next, .. } = self;
        let in_network = |fault: String| {
            lab.tool(&format!("fault {fault}"));
            None
        };
        let victim = match self.kind {
            Kind::Kill(role) => Some(self.signal(lab, role, Signal::SIGKILL)?),
            Kind::Freeze(role) => Some(self.signal(lab, role, Signal::SIGSTOP)?),
            Kind::LinkDown => in_network(format!("link-down {node}")),
            Kind::Cut => in_network(format!("cut {node} {next}")),
            Kind::ManagementDown => in_network(format!("mgmt-down {node}")),
            Kind::LoginDown => in_network("mgmt-down login".to_owned()),
        };
        let has_landed =
            self.kind == Kind::Kill(Role::Controller) || processes::controller_runs(lab);
        Some(Planted { fault: self, victim, has_landed })
    }

    fn signal(&self, lab: &Lab, role: Role, signal: Signal) -> Option<Pid> {
        let host =
            if matches!(role, Role::Controller | Role::Client) { "login" } else { &self.node };
        let mut found = processes::on(lab, host);
        found.retain(|it| it.role == Some(role) && (role != Role::Client || it.names(&self.node)));
        let pid = found.get(self.pick.checked_rem(found.len())?)?.pid;
        kill(pid, signal).ok().map(|()| pid)
    }
}

impl Planted<'_> {
    pub fn lift(&self, lab: &Lab) {
        let Fault { kind, node, .. } = self.fault;
        match kind {
            Kind::Kill(_) => {}
            Kind::Freeze(_) => {
                // If it has ended, its id may be another's by now.
                let all = [node, "login"].into_iter().flat_map(|host| processes::on(lab, host));
                for process in all.filter(|process| Some(process.pid) == self.victim) {
                    kill(process.pid, Signal::SIGCONT).ok();
                }
            }
            Kind::LinkDown | Kind::Cut => lab.tool("heal"),
            Kind::ManagementDown => lab.tool(&format!("fault mgmt-up {node}")),
            Kind::LoginDown => lab.tool("fault mgmt-up login"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} {:?}", self.kind, self.touched())?;
        self.lasts.map_or(Ok(()), |time| write!(f, " for {time:.1?}"))
    }
}
