//! Who printed a line, as far as the prefixes of launchers and libraries tell.

use std::net::IpAddr;

/// Words of a prefix that look like a host's name, and are not.
const NO_HOSTS: [&str; 24] = [
    "attempt", "c10", "cuda", "default", "device", "dmesg", "epoch", "err", "exp", "hccl", "iter",
    "job", "log", "mlx", "nccl", "out", "plog", "python", "rank", "run", "slurm", "std", "step",
    "train",
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Speaker<S> {
    /// The file that grep names before the line.
    pub file: Option<S>,
    pub host: Option<S>,
    /// Another name or an address of that host.
    pub alias: Option<S>,
    /// A first word that is a host's name only if other lines show such a host.
    pub label: Option<S>,
    /// In the whole job.
    pub rank: Option<u32>,
    /// In some process group, which may be the whole job.
    pub group_rank: Option<u32>,
    /// srun's label, which can be a rank or a node.
    pub task: Option<u32>,
    pub pid: Option<u32>,
}

/// The number that `text` starts with.
pub fn number(text: &[u8]) -> Option<u32> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    let mut digits = digits.map(|digit| u32::from(digit - b'0'));
    let first = digits.next()?;
    digits.try_fold(first, |sum, digit| sum.checked_mul(10)?.checked_add(digit))
}

fn is_number(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

fn is_of_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_')
}

fn name_at_start(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| is_of_name(byte)).count()]
}

fn name_at_end(text: &[u8]) -> &[u8] {
    &text[text.len() - text.iter().rev().take_while(|byte| is_of_name(byte)).count()..]
}

pub fn is_address(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_hexdigit)
        && str::from_utf8(text).is_ok_and(|text| text.parse::<IpAddr>().is_ok())
}

/// Whether a word that could be anything is a cluster host's name. Those are numbered.
pub fn looks_like_host(word: &[u8]) -> bool {
    is_address(word)
        || (word.first().is_some_and(u8::is_ascii_alphabetic)
            && !word.contains(&b'_')
            && may_be_host(word))
}

/// Before a colon at the start of a line, rarer names such as `gpu_07` and `8h200-3` count too.
fn may_be_host(word: &[u8]) -> bool {
    let stem = &word[..word.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
    let is_no_host = |other: &&str| {
        stem.strip_prefix(other.as_bytes())
            .is_some_and(|rest| matches!(rest, b"" | b"s" | b"out" | b"err" | b"put" | b"ing"))
    };
    let is_name = word.iter().any(u8::is_ascii_alphabetic)
        && (word[0].is_ascii_lowercase() || word.contains(&b'-'))
        && word.iter().all(is_of_name)
        && !word.split(|&byte| byte == b'.').any(|part| matches!(part, b"so" | b"py" | b"sh"))
        && word.iter().any(u8::is_ascii_digit)
        && !NO_HOSTS.iter().any(is_no_host);
    is_name || is_address(word)
}

/// What follows the time that `ts`, a container runtime or a log collector has put first.
fn after_time(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b"[").unwrap_or(text);
    let [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', time @ ..] = text else { return None };
    let rest = &time[memchr::memchr(b' ', time)?..];
    Some(rest.strip_prefix(b" stdout F").or(rest.strip_prefix(b" stderr F")).unwrap_or(rest))
}

impl<'a> Speaker<&'a [u8]> {
    /// `head` is the line up to its message.
    pub fn of(head: &'a [u8]) -> Self {
        let mut speaker = Self::default();
        let mut rest = head.trim_ascii_start();
        while let Some(after) = speaker.launcher_prefix(rest) {
            rest = after.trim_ascii_start();
        }
        let (mut previous, mut is_in_subgroup): (&[u8], _) = (b"", false);
        let mut start = 0;
        for end in memchr::memchr_iter(b' ', rest).chain([rest.len()]) {
            let word = &rest[std::mem::replace(&mut start, end + 1)..end];
            if word.is_empty() {
                continue;
            }
            if word == b"NCCL" && speaker.pid.is_some() {
                break;
            }
            speaker.word(previous, word);
            is_in_subgroup |= match (previous, word) {
                (b"[PG" | b"ID", [b'1'..=b'9', ..]) => true,
                (_, word) => matches!(word, [b'D' | b'P', b'P', b'1'..=b'9', ..]),
            };
            previous = word;
        }
        // Taken for a rank of the job, it would lead to another host.
        speaker.group_rank.take_if(|_| is_in_subgroup && speaker.rank.is_none());
        speaker
    }

    /// Takes `3:`, `node01:`, `[1,3]<stdout>:`, `[node01:4242]`, `[pod/NAME/main]` or `a.log:17:`.
    fn launcher_prefix(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        if let Some(pod) = text.strip_prefix(b"[pod/") {
            self.name_host(name_at_start(pod));
            return Some(&pod[memchr::memchr(b']', pod)? + 1..]);
        }
        if let Some(rest) = after_time(text) {
            return Some(rest);
        }
        let end = text.iter().position(|byte| matches!(byte, b':' | b' '))?;
        let (word, rest) = (&text[..end], text[end..].strip_prefix(b":")?);
        let stands_alone = rest.first().is_none_or(|&byte| byte == b' ');
        if let [b'[', inner @ ..] = word {
            if word.ends_with(b"]<stdout>") || word.ends_with(b"]<stderr>") {
                self.rank = number(&word[memchr::memchr(b',', word)? + 1..]);
                return Some(rest);
            }
            let pid = &rest[..rest.iter().position(|byte| !byte.is_ascii_digit())?];
            let rest = rest[pid.len()..].strip_prefix(b"]").filter(|_| may_be_host(inner))?;
            self.name_host(inner);
            Some(rest)
        } else if is_number(word) && stands_alone && self.task.is_none() {
            self.task = number(word);
            Some(rest)
        } else if [b".log", b".out", b".err", b".txt"].iter().any(|end| word.ends_with(*end)) {
            self.file = Some(word);
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            Some(rest[digits..].strip_prefix(b":").filter(|_| digits > 0).unwrap_or(rest))
        } else if stands_alone && self.host.is_none() {
            let host = word.strip_prefix(b"slurmstepd-");
            self.label = Some(word).filter(|word| word.len() < 64);
            self.name_host(host.or(Some(word).filter(|word| may_be_host(word)))?);
            Some(rest)
        } else {
            None
        }
    }

    fn word(&mut self, previous: &'a [u8], word: &'a [u8]) {
        match (previous, word) {
            (b"[Rank" | b"Rank", [b'0'..=b'9', .., b']' | b':']) if word.contains(&b']') => {
                self.group_rank = number(word);
            }
            (b"[PID:", _) => self.pid = number(word),
            (_, b"kernel:") if previous.iter().all(is_of_name) && !is_number(previous) => {
                self.name_host(previous)
            }
            // NCCL's `host:pid:tid [device]`.
            ([.., b'0'..=b'9'], [b'[', b'0'..=b'9' | b'-', ..]) => {
                let mut parts = previous.rsplit(|&byte| byte == b':').skip(1);
                if let (Some(pid), Some(host)) = (parts.next(), parts.next().map(name_at_end))
                    && is_number(pid)
                    && word.len() <= 4
                    && !is_number(host)
                {
                    self.pid = number(pid);
                    self.name_host(host);
                }
            }
            (_, [b'p', b'i', b'd', b'=', pid @ ..] | [b'(', b'p', b'i', b'd', b'=', pid @ ..])
            | (_, [b'(', b'P', b'I', b'D', b':', pid @ ..]) => self.pid = number(pid),
            (_, [b'i', b'p', b'=', address @ ..]) if previous.ends_with(b",") => {
                self.name_host(name_at_start(address));
            }
            ([b'(', ..], [b'r', b'a', b'n', b'k', b'=', rank @ ..])
            | (_, [b'T', b'P', rank @ ..]) => self.group_rank = number(rank).or(self.group_rank),
            _ => self.inside(word),
        }
    }

    /// Marks that other text can be glued to, such as an unfinished progress bar.
    fn inside(&mut self, word: &'a [u8]) {
        for at in memchr::memchr2_iter(b'[', b'(', word) {
            let rest = &word[at + 1..];
            if let Some(rank) = rest.strip_prefix(b"rank") {
                self.rank = number(rank.strip_prefix(b"=").unwrap_or(rank)).or(self.rank);
            } else if let Some(rank) = rest.strip_prefix(b"Worker_TP") {
                self.group_rank = number(rank);
            } else if let Some(pid) = rest.strip_prefix(b"PID:") {
                self.pid = number(pid);
            } else if at >= 2 && word[at - 2..at].iter().all(u8::is_ascii_uppercase) {
                // CANN's `MODULE(pid,program)`.
                self.pid = number(rest).or(self.pid);
            }
        }
    }

    /// The launcher's name for a host is the one that its operator knows, and an address the least.
    pub fn name_host(&mut self, name: &'a [u8]) {
        match self.host {
            _ if !name.first().is_some_and(u8::is_ascii_alphanumeric) || name.len() > 255 => {}
            None => self.host = Some(name),
            Some(host) if host == name => {}
            Some(host) if is_address(host) && !is_address(name) => {
                (self.host, self.alias) = (Some(name), Some(host));
            }
            Some(_) => self.alias = Some(name),
        }
    }

    pub fn to_owned(self) -> Speaker<Box<str>> {
        let text = |bytes: Option<&[u8]>| Some(String::from_utf8_lossy(bytes?).into());
        let Self { rank, group_rank, task, pid, .. } = self;
        let (host, alias) = (text(self.host), text(self.alias));
        Speaker { file: None, host, alias, label: text(self.label), rank, group_rank, task, pid }
    }
}
