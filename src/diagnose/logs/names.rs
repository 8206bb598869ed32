//! Joins what different lines say about hosts, addresses, ranks and processes.
//!
//! Where two lines disagree, nothing is concluded: no name is better than a wrong one.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use itertools::Itertools;

use super::clues::{Clue, Fact};
use super::events::{Event, Events};
use super::speaker::{is_address, looks_like_host, number};
use crate::catalogue::Role;

/// A rank or a host, with as much as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Who {
    pub host: Option<String>,
    pub rank: Option<u32>,
}

impl Who {
    pub fn is_known(&self) -> bool {
        self.host.is_some() || self.rank.is_some()
    }

    pub fn whole_host(&self) -> Self {
        if self.host.is_some() { Self { rank: None, ..self.clone() } } else { self.clone() }
    }

    /// The same rank or, where a rank is not known, the same host.
    pub fn may_be(&self, other: &Self) -> bool {
        match (self.rank, other.rank) {
            (Some(ours), Some(theirs)) if ours != theirs => false,
            (Some(_), Some(_)) if self.host.is_none() || other.host.is_none() => true,
            _ => self.host.is_some() && self.host == other.host,
        }
    }
}

/// A map that forgets a key once it has been given two values.
struct Agreed<K, V>(HashMap<K, Option<V>>);

impl<K, V> Default for Agreed<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V: PartialEq + Clone> Agreed<K, V> {
    fn learn(&mut self, key: Option<K>, value: Option<V>) {
        if let (Some(key), Some(value)) = (key, value) {
            let known = self.0.entry(key).or_insert_with(|| Some(value.clone()));
            known.take_if(|known| *known != value);
        }
    }

    fn get(&self, key: Option<K>) -> Option<V> {
        self.0.get(&key?)?.clone()
    }
}

/// What a file's path says of its lines.
#[derive(Default)]
struct Origin {
    who: Who,
    /// Files of one scope share their process ids and labels.
    scope: usize,
}

#[derive(Default)]
pub struct Names {
    /// The size of the largest communicator, which is taken for the whole job.
    pub world: Option<u32>,
    origins: Vec<Origin>,
    host_of_alias: Agreed<String, String>,
    host_of_task: Agreed<(usize, u32), String>,
    host_of_pid: Agreed<(usize, u32), String>,
    host_of_rank: Agreed<u32, String>,
    host_of_scope: Agreed<usize, String>,
    rank_of_pid: Agreed<(usize, Option<String>, u32), u32>,
    folder_of_host: Agreed<String, String>,
    /// Each host has files of its own.
    has_file_for_each: bool,
    /// The only host that the logs mention, unless it is a victim.
    lone_host: Option<String>,
}

impl Names {
    pub fn new(events: &[Event], sources: &Events) -> Self {
        let world = events.iter().filter_map(|event| event.number("world")).max();
        let mut names = Self { world, origins: origins(events, sources), ..Self::default() };
        events.iter().for_each(|event| names.learn_aliases(event));
        events.iter().for_each(|event| names.learn_host(event));
        names.has_file_for_each = !names.host_of_scope.0.values().flatten().all_equal();
        let peers = events.iter().filter_map(|event| names.peer(event)?.host);
        let mut hosts = events.iter().filter_map(|event| names.stated_host(event)).unique();
        let is_victim = |event: &Event| {
            matches!(event.clue, Clue::Sign(_, Role::Victim)) && event.speaker.host.is_some()
        };
        let lone_host = hosts.next().filter(|_| hosts.next().is_none() && peers.count() == 0);
        names.lone_host = lone_host.filter(|_| !events.iter().any(is_victim));
        events.iter().for_each(|event| names.learn_rank(event));
        names
    }

    fn learn_aliases(&mut self, event: &Event) {
        let Some(host) = event.speaker.host.as_deref() else { return };
        let address = match event.clue {
            Clue::Fact(Fact::Bootstrap) => event.field("value"),
            Clue::Fact(Fact::RdmaPorts) => {
                event.field("list").and_then(|it| it.split("OOB ").nth(1))
            }
            _ => None,
        };
        let address = address.and_then(interface_and_address).map(|(_, address)| address);
        // An address that stands in for a name must not hide the name.
        if is_address(host.as_bytes()) {
            return;
        }
        let host = self.canonical(host);
        for alias in [Some(short(&host)), event.speaker.alias.as_deref(), address] {
            self.host_of_alias.learn(alias.map(str::to_owned), Some(host.clone()));
        }
    }

    fn learn_host(&mut self, event: &Event) {
        let Origin { who, scope } = &self.origins[event.origin];
        let (host, scope) = (self.stated_host(event), *scope);
        self.host_of_task.learn(event.speaker.task.map(|task| (scope, task)), host.clone());
        self.host_of_pid.learn(event.speaker.pid.map(|pid| (scope, pid)), host.clone());
        self.folder_of_host.learn(host.clone(), who.host.clone());
        self.host_of_scope.learn(Some(scope), host);
    }

    fn learn_rank(&mut self, event: &Event) {
        let is_whole_job = event.number("world").is_none_or(|world| Some(world) == self.world);
        let rank = event.speaker.rank.or(event.number("member").filter(|_| is_whole_job));
        let (scope, host) = (self.origins[event.origin].scope, self.host(event));
        self.rank_of_pid.learn(event.speaker.pid.map(|pid| (scope, host.clone(), pid)), rank);
        self.host_of_rank.learn(rank, host);
        let peer = self.peer(event).and_then(|peer| peer.host);
        self.host_of_rank.learn(event.number("remote"), peer);
    }

    fn stated_host(&self, event: &Event) -> Option<String> {
        let host = event.speaker.host.as_deref().map(|host| self.canonical(host));
        host.or_else(|| self.host_of_alias.get(event.speaker.label.as_deref().map(str::to_owned)))
    }

    fn canonical(&self, name: &str) -> String {
        self.host_of_alias.get(Some(short(name).to_owned())).unwrap_or_else(|| name.to_owned())
    }

    fn host(&self, event: &Event) -> Option<String> {
        let Origin { who, scope } = &self.origins[event.origin];
        let is_one_hosts = self.has_file_for_each || who.host.is_some();
        self.stated_host(event)
            .or_else(|| self.host_of_task.get(event.speaker.task.map(|task| (*scope, task))))
            .or_else(|| self.host_of_pid.get(event.speaker.pid.map(|pid| (*scope, pid))))
            .or_else(|| self.host_of_scope.get(Some(*scope).filter(|_| is_one_hosts)))
            .or_else(|| who.host.as_deref().map(|host| self.canonical(host)))
    }

    pub fn who(&self, event: &Event) -> Who {
        let Origin { who: of_file, scope } = &self.origins[event.origin];
        let (speaker, host) = (&event.speaker, self.host(event));
        let rank = speaker
            .rank
            .or_else(|| self.rank_of_pid.get(speaker.pid.map(|pid| (*scope, host.clone(), pid))))
            .or(of_file.rank)
            .or(speaker.group_rank);
        let is_bare = rank.is_none() && speaker.task.is_none();
        let host = host.or_else(|| self.host_of_rank.get(rank));
        Who { host: host.or_else(|| self.lone_host.clone().filter(|_| is_bare)), rank }
    }

    pub fn ranks_with_files(&self) -> impl Iterator<Item = u32> {
        self.origins.iter().filter_map(|origin| origin.who.rank)
    }

    pub fn rank(&self, rank: u32) -> Who {
        Who { host: self.host_of_rank.get(Some(rank)), rank: Some(rank) }
    }

    /// The other end that the message names.
    pub fn peer(&self, event: &Event) -> Option<Who> {
        let rank = event.number("remote");
        let named = event.field("peer").filter(|name| !name.starts_with('-'));
        let host = named.map(|name| self.peer_host(name)).or_else(|| self.host_of_rank.get(rank));
        Some(Who { host, rank }).filter(Who::is_known)
    }

    /// A peer's name comes from a reverse look-up of one of its addresses, which can give
    /// `node02-ib0`, or in Kubernetes `192-0-2-1.service`.
    fn peer_host(&self, name: &str) -> String {
        let first = short(name);
        let stem = first.rsplit_once('-').filter(|(_, end)| end.starts_with(char::is_alphabetic));
        let forms =
            [Some(first.to_owned()), Some(first.replace('-', ".")), stem.map(|it| it.0.into())];
        let known = forms.into_iter().find_map(|form| self.host_of_alias.get(form));
        known.unwrap_or_else(|| name.to_owned())
    }

    /// The name of the folder or file that has the logs of a host which calls itself otherwise.
    pub fn folder_of(&self, host: &str) -> Option<String> {
        self.folder_of_host.get(Some(host.to_owned())).filter(|name| short(name) != short(host))
    }
}

fn short(name: &str) -> &str {
    if is_address(name.as_bytes()) { name } else { name.split('.').next().unwrap_or(name) }
}

/// Splits NCCL's `eth0:192.0.2.1<0>`, which older versions start with `[0]`.
pub fn interface_and_address(text: &str) -> Option<(&str, &str)> {
    let (interface, address) = text.split_once(':')?;
    Some((interface.rsplit(']').next()?, address.split(['<', '%']).next()?))
}

/// As in `bert-48211-0`. A host's long number follows its letters directly: `nid004821`.
fn has_job_number(part: &str) -> bool {
    part.split(['-', '.']).any(|it| it.len() > 4 && it.bytes().all(|byte| byte.is_ascii_digit()))
}

/// A part of a path names a host or rank only if it tells that file from the others.
fn origins(events: &[Event], sources: &Events) -> Vec<Origin> {
    let paths = sources.origins.iter().map(|path| String::from_utf8_lossy(path)).collect_vec();
    let parts = |origin: usize| {
        paths[origin].split('/').map(|part| {
            let part = part.strip_suffix(".gz").unwrap_or(part);
            let ends = [".log", ".out", ".err", ".txt"];
            ends.iter().find_map(|end| part.strip_suffix(end)).unwrap_or(part)
        })
    };
    let is_joined = paths.len() > sources.files.len();
    let used: HashSet<usize> = events.iter().map(|event| event.origin).collect();
    // The name of a file that joins others says nothing about them.
    let compared = (0..paths.len()).filter(|origin| !is_joined || used.contains(origin));
    let (total, counts) =
        (compared.clone().count(), compared.flat_map(|it| parts(it).unique()).counts());
    // A job's name, such as `llama3-70b`, can look like a host's. But it has no numbered fellows,
    // and no line calls a host that.
    let shape = |part: &str| part.replace(|it: char| it.is_ascii_digit(), "");
    let fellows = counts.keys().filter(|part| !has_job_number(part)).counts_by(|part| shape(part));
    let named = events.iter().flat_map(|it| [it.speaker.host.as_deref(), it.field("peer")]);
    let named: HashSet<_> = named.flatten().map(short).collect();
    let is_host = |part: &&str| {
        let has_fellows = !has_job_number(part) && fellows.get(&shape(part)) > Some(&1);
        named.contains(part) || (has_fellows && looks_like_host(part.as_bytes()))
    };
    let mut scopes: HashMap<Option<String>, usize> = HashMap::new();
    let origin = |origin: usize| {
        let telling = || parts(origin).filter(|part| counts.get(part).is_some_and(|&n| n < total));
        let host = telling().find(is_host).map(str::to_owned);
        let rank = telling().find_map(|part| {
            number(part.rsplit_once("rank")?.1.trim_start_matches(['-', '_', '.']).as_bytes())
                .filter(|_| !part.contains("local") && !part.contains("node"))
        });
        let shares_scope = host.is_some() || paths[origin].contains("plog-");
        let scope =
            if shares_scope { *scopes.entry(host.clone()).or_insert(origin) } else { origin };
        Origin { who: Who { host, rank }, scope }
    };
    (0..paths.len()).map(origin).collect()
}
