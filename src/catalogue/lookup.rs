//! Finds the entry for a code as people type it.

use itertools::Itertools;

use super::Code;
use super::vendor::{self, VendorCode};

#[derive(Clone, Copy)]
pub enum Topic {
    Cause(Code),
    Vendor(&'static VendorCode),
}

fn topics() -> impl Iterator<Item = (String, Topic)> {
    let causes = Code::ALL.iter().map(|&code| (code.name(), Topic::Cause(code)));
    let named = |code: &'static VendorCode| {
        code.names.iter().map(move |name| (name.to_string(), Topic::Vendor(code)))
    };
    causes.chain(vendor::all().flat_map(named))
}

/// Case and punctuation do not count: `Xid 79`, `xid-79` and `XID79:` are one code.
fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn look_up(typed: &str) -> Option<Topic> {
    let typed = key(typed);
    topics().find(|(name, _)| key(name) == typed).map(|(_, topic)| topic)
}

/// The codes that `typed` is a part of, or a slip away from. The nearest come first.
pub fn suggest(typed: &str) -> Vec<String> {
    let typed = key(typed);
    let near = topics().filter_map(|(name, _)| {
        let known = key(&name);
        let distance = match typed.len() >= 2 && known.contains(&typed) {
            true => 0,
            false => strsim::osa_distance(&typed, &known),
        };
        (distance <= typed.len() / 4).then_some((distance, name))
    });
    let nearest = near.min_set_by_key(|(distance, _)| *distance);
    nearest.into_iter().map(|(_, name)| name).take(4).collect()
}
