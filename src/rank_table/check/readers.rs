//! What HCCL, MindIE and torch_npu ask of the file itself, and what MindIE asks of its content.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Checker, parse_address};
use crate::rank_table::Reader;
use crate::rank_table::fault::Fault;
use crate::rank_table::json::Node;
use crate::rank_table::key::Key;
use crate::rank_table::layout::Layout;
use crate::rank_table::rule::Rule;

const HCCL_BYTES: usize = 40 << 20;
const MINDIE_BYTES: usize = 10 << 20;

/// `path` has its links resolved.
pub fn file_name(path: &Path) -> Option<Fault> {
    let path = path.to_string_lossy();
    let title = match path.split_once(".json") {
        Some((_, "")) => return None,
        Some(_) if path.ends_with(".json") => "the path has .json before its end",
        _ => "the file's name does not end in .json",
    };
    Some(Fault::of_file(Rule::FileName, title).label(path))
}

pub fn size(root: Node) -> Option<Fault> {
    let size = (root.raw().len() > HCCL_BYTES).then(|| root.compact_size())?;
    let fault = Fault::of_file(Rule::FileSize, "it is over 40 MiB even without white space");
    (size > HCCL_BYTES).then_some(fault)
}

pub fn file(path: &Path, reader: Reader) -> Vec<Fault> {
    let Ok(file) = path.metadata() else { return Vec::new() };
    let (mode, user) = (file.mode() & 0o777, nix::unistd::geteuid().as_raw());
    let link = (path.is_symlink(), "the file is a symbolic link", String::new());
    let shown_mode = format!("it is {mode:04o}");
    let (rule, checks) = match reader {
        Reader::Mindie => {
            let owners = format!("its owner is uid {}, and you are {user}", file.uid());
            let mode = (mode & !0o640 != 0, "the file's mode goes beyond 0640", shown_mode);
            (
                Rule::MindieFile,
                vec![link, mode, (file.uid() != user, "the file is not yours", owners)],
            )
        }
        Reader::TorchNpu => (
            Rule::TorchNpu,
            vec![link, (mode & 0o400 == 0, "its owner cannot read it", shown_mode)],
        ),
    };
    let failed = checks.into_iter().filter(|(fails, ..)| *fails);
    failed.map(|(_, title, label)| Fault::of_file(rule, title).label(label)).collect()
}

impl<'a> Checker<'a> {
    pub(super) fn mindie(&mut self, layout: &Layout<'a>) {
        let root = layout.root;
        if root.span().end as usize > MINDIE_BYTES {
            self.add(Fault::of_file(Rule::MindieFile, "the file is over 10 MiB"));
        }
        let Some(list) = root.array(Key::ServerList) else {
            return self.add(Fault::missing(Rule::Mindie, root, Key::ServerList));
        };
        if root.get(Key::ServerCount).is_none() {
            self.add(Fault::missing(Rule::Mindie, root, Key::ServerCount));
        }
        if !(2..=60).contains(&layout.servers.len()) {
            let fault = Fault::new(Rule::Mindie, "MindIE takes 2 to 60 servers", list);
            self.add(fault.label(format!("the list has {}", layout.servers.len())));
        }
        self.even_servers(Rule::Mindie, layout);
        for server in &layout.servers {
            self.mindie_address(server.node, Key::ContainerIp, |text| !text.is_empty());
            for device in &server.devices {
                self.mindie_address(device.node, Key::DeviceIp, |it| parse_address(it).is_some());
                // HCCL's own limit on device_id is lower than MindIE's.
                if let Some(rank) = device.rank_node.filter(|_| device.rank > Some(511)) {
                    self.add(Fault::new(Rule::Mindie, "MindIE's ranks end at 511", rank));
                }
                if let Some(rank) = device.rank_node.filter(|_| device.rank == Some(0))
                    && rank.text().is_some_and(|text| text != "0")
                {
                    let title = "MindIE finds its master only by a rank_id of exactly \"0\"";
                    self.add(Fault::new(Rule::Mindie, title, rank));
                }
            }
        }
    }

    fn mindie_address(&mut self, object: Node, key: Key, fits: fn(&str) -> bool) {
        match object.get(key) {
            None => self.add(Fault::missing(Rule::Mindie, object, key)),
            Some(node)
                if node.raw().starts_with('"') && node.text().is_some_and(|it| fits(&it)) => {}
            Some(node) => {
                self.add(Fault::new(Rule::Mindie, "MindIE needs one address in {key}", node))
            }
        }
    }
}
