//! Who holds the ports that a job will want. They are looked up, never bound or dialled.

use std::collections::HashMap;
use std::{env, fs};

use itertools::Itertools;

use super::failed;
use crate::backend::host::users;
use crate::files::{self, entries, file_name};
use crate::protocol::audit::{HeldPort, Ports, Reading, USUAL_MASTER_PORT, hccl_ports};
use crate::text::excerpt;

const LISTEN: &str = "0A";
const MOST_PORTS: usize = 256;

struct Socket<'a> {
    port: u16,
    is_listening: bool,
    uid: &'a str,
    /// As a link in /proc/PID/fd spells it.
    name: String,
}

pub fn read() -> Reading<Ports> {
    let [master_port, range, base] =
        ["MASTER_PORT", "HCCL_HOST_SOCKET_PORT_RANGE", "HCCL_IF_BASE_PORT"]
            .map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let mut wanted = hccl_ports(range.as_deref(), base.as_deref());
    // The range may be the one that --allow-busy sets for commdiag's ranks, and a job lacks.
    wanted.extend(hccl_ports(None, base.as_deref()));
    // torchrun holds the port for the ranks that it starts, and may have started this one.
    if env::var("TORCHELASTIC_USE_AGENT_STORE").as_deref() != Ok("True") {
        let named = master_port.as_ref().and_then(|it| it.parse().ok());
        wanted.insert(named.unwrap_or(USUAL_MASTER_PORT));
    }

    let tables = fs::read_to_string("/proc/net/tcp").map_err(failed("/proc/net/tcp"))?
        + &files::read("/proc/net/tcp6");
    let sockets = tables.lines().filter_map(socket).filter(|it| wanted.contains(&it.port));
    let sockets = sockets.sorted_by_key(|it| (it.port, !it.is_listening)).unique_by(|it| it.port);
    let sockets = sockets.take(MOST_PORTS).collect_vec();
    let owners = if sockets.is_empty() { HashMap::new() } else { owners() };
    let held = |socket: &Socket| {
        let holder = match owners.get(&socket.name) {
            // The controller's own connections, where it runs on one of the hosts.
            Some(pid) if files::read(format!("/proc/{pid}/comm")) == "commdiag" => return None,
            Some(&pid) => users::describe(pid, None),
            None => format!("a process of uid {} that this user cannot see", socket.uid),
        };
        Some(HeldPort { port: socket.port, is_listening: socket.is_listening, holder })
    };
    let ephemeral = files::read("/proc/sys/net/ipv4/ip_local_port_range");
    Ok(Ports {
        master_port: master_port.map(|port| excerpt(&port, 20)),
        held: sockets.iter().filter_map(held).collect(),
        ephemeral: ephemeral.split_whitespace().filter_map(|port| port.parse().ok()).collect(),
        reserved: files::read("/proc/sys/net/ipv4/ip_local_reserved_ports"),
    })
}

/// One that is closing has no inode, and keeps no listener out.
fn socket(line: &str) -> Option<Socket<'_>> {
    let (_, local, _, state, _, _, _, uid, _, inode) = line.split_whitespace().next_tuple()?;
    let port = u16::from_str_radix(local.split_once(':')?.1, 16).ok().filter(|_| inode != "0")?;
    Some(Socket { port, is_listening: state == LISTEN, uid, name: format!("socket:[{inode}]") })
}

fn owners() -> HashMap<String, u32> {
    let mut owners = HashMap::new();
    for process in entries("/proc") {
        let Ok(pid) = file_name(&process).parse() else { continue };
        let files = entries(process.join("fd")).into_iter().filter_map(|it| it.read_link().ok());
        let names = files.map(|file| file.display().to_string());
        owners.extend(names.filter(|name| name.starts_with("socket:")).map(|name| (name, pid)));
    }
    owners
}
