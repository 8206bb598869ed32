//! Reads the host's NPUs for a rank table, and stores the table.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::backend::hccl::census;
use crate::destination::Destination;
use crate::files::in_home;
use crate::protocol::npus::{Order, Reply, Stage, TABLE_MODE};
use crate::protocol::{Fault, FaultKind};

pub fn obey(order: Order) -> Result<Reply, Fault> {
    match order {
        Order::TakeCensus => {
            census::take().map(Reply::Census).map_err(|why| Fault::new(FaultKind::NoDevice, why))
        }
        Order::Copy { stage, path, table, may_replace } => {
            let done =
                table.unpack().and_then(|table| copy(stage, &in_home(&path), &table, may_replace));
            Ok(Reply::Copied(done.map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => "another file is there; --force replaces it".to_owned(),
                _ => error.to_string(),
            })))
        }
    }
}

fn copy(stage: Stage, path: &Path, table: &[u8], may_replace: bool) -> io::Result<()> {
    let is_in_place = || {
        let fits = |file: fs::Metadata| {
            file.is_file()
                && file.len() == table.len() as u64
                && file.permissions().mode() & 0o777 == TABLE_MODE
        };
        path.metadata().is_ok_and(fits) && fs::read(path).is_ok_and(|found| found == table)
    };
    let destination = Destination::new(path).with_mode(TABLE_MODE).replacing(may_replace);
    let done = match stage {
        _ if is_in_place() => Ok(()),
        Stage::Prepare => destination.checked().map(drop),
        Stage::Write => destination.write(table),
        Stage::Check => Err(io::Error::other("what was read back differs, in content or in mode")),
    };
    // On a shared file system, another host may just have written it.
    done.or_else(|error| if is_in_place() { Ok(()) } else { Err(error) })
}
