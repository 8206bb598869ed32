//! The files in `man/` and `completions/` are what the command line's definition gives.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::{ROOT, commands, completions, config_page, pages};

const FOLDERS: [&str; 2] = ["man", "completions"];

fn wanted() -> BTreeMap<String, String> {
    let pages = commands().iter().map(pages::of_command).chain([config_page::page()]).collect_vec();
    let pages = pages.into_iter().map(|(name, text)| (format!("man/{name}"), text));
    let scripts = completions::scripts().map(|(name, text)| (format!("completions/{name}"), text));
    pages.chain(scripts).collect()
}

fn found() -> BTreeMap<String, String> {
    let files_in = |folder| {
        fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(move |file| {
            let file = file.unwrap();
            let name = format!("{folder}/{}", file.file_name().display());
            (name, fs::read_to_string(file.path()).unwrap())
        })
    };
    FOLDERS.into_iter().flat_map(files_in).collect()
}

#[test]
fn files_are_fresh() {
    let wanted = wanted();
    let stale = || {
        let found = found();
        let names = wanted.keys().chain(found.keys()).unique();
        names.filter(|name| wanted.get(*name) != found.get(*name)).cloned().collect_vec()
    };
    if std::env::var_os("REGENERATE").is_some() {
        for name in stale() {
            let path = Path::new(ROOT).join(&name);
            match wanted.get(&name) {
                Some(text) => fs::write(path, text).unwrap(),
                None => fs::remove_file(path).unwrap(),
            }
        }
    }
    let stale = stale();
    assert!(stale.is_empty(), "run `REGENERATE=1 cargo test --test manual generated`: {stale:?}");
}
