//! Finds the CANN libraries that the user's job would load, in either layout.

use std::path::{Path, PathBuf};

use crate::backend::ffi::{self, Loaded};
use crate::files::folders_in;
use crate::protocol::Fault;

const HCCL: &str = "libhccl.so";
/// The split layout's, then that of CANN 8.1.
const RUNTIMES: [&str; 2] = ["libacl_rt.so", "libascendcl.so"];
/// The split layout keeps the communicator's calls here.
const COMMUNICATOR: &str = "libhcomm.so";
const ROOTS: [&str; 4] = ["cann", "ascend-toolkit/latest", "nnae/latest", "nnrt/latest"];

/// libhccl first, so that a symbol comes from the very libraries that it is linked with.
pub fn libraries(chosen: Option<&Path>) -> Result<Vec<Loaded>, Fault> {
    let hccl = match chosen {
        Some(place) => Loaded::chosen(HCCL, place)?,
        None => Loaded::search(HCCL, &folders())?,
    };
    let file = hccl.file_of("HcclAllReduce");
    let beside = |name: &str| {
        let sibling = file.with_file_name(name);
        Loaded::open(if sibling.exists() { &sibling } else { Path::new(name) })
    };
    let mut libraries = vec![hccl];
    if !hccl.has("HcclGetRootInfo") {
        libraries.extend(beside(COMMUNICATOR));
    }
    if !hccl.has("aclInit") {
        let [split, whole] = RUNTIMES;
        // The library beside it comes first: another layout's may be on the loader's path.
        let [first, second] =
            if file.with_file_name(split).exists() { [split, whole] } else { [whole, split] };
        let runtime =
            beside(first).or_else(|why| beside(second).map_err(|also| format!("{why}; {also}")));
        libraries.push(
            runtime.map_err(|why| ffi::not_found(format!("cannot load the ACL runtime: {why}")))?,
        );
    }
    Ok(libraries)
}

pub const SYSTEM_INSTALL: &str = "/usr/local/Ascend";

/// The user's own installation comes before the system's.
pub fn installs() -> [PathBuf; 2] {
    ["~/Ascend", SYSTEM_INSTALL].map(crate::files::in_home)
}

fn folders() -> Vec<PathBuf> {
    let installs = installs().into_iter();
    let roots = (["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"].into_iter().flat_map(folders_in))
        .chain(installs.flat_map(|install: PathBuf| ROOTS.map(|root| install.join(root))));
    folders_in("LD_LIBRARY_PATH").into_iter().chain(roots.map(|root| root.join("lib64"))).collect()
}
