//! The process in which MPI's calls are made, so that they can be given up at a deadline.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use crate::backend::mpi::{self, Mpi};
use crate::protocol::crew::{Broadcast, Heard};
use crate::protocol::{self, Bytes, Reader};

/// Room for any communicator's id.
const LONGEST: usize = 1 << 20;

/// Serves its parent on the socket that arrives as standard input.
pub fn run() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut reader, mut started) = (Reader::new(&socket), None);
    while let Some(order) = reader.next::<Broadcast>() {
        let mpi = started.get_or_insert_with(|| start(&order));
        let heard: Heard = mpi
            .as_ref()
            .map_err(String::clone)
            .and_then(|mpi| pass_on(mpi.as_ref(), order.payload));
        protocol::send(&socket, &heard)?;
    }
    started.into_iter().flatten().for_each(|mpi| mpi.finalize());
    Ok(())
}

fn start(order: &Broadcast) -> Result<Box<dyn Mpi>, String> {
    let mpi = mpi::init(order.is_open_mpi)?;
    match mpi.place()? {
        place if place == order.place => Ok(mpi),
        (_, size) => {
            Err(format!("libmpi sees a world of {size}, so it does not belong to this launcher"))
        }
    }
}

fn pass_on(mpi: &dyn Mpi, Bytes(mut payload): Bytes) -> Heard {
    let mut length = (payload.len() as u32).to_le_bytes();
    mpi.broadcast(&mut length)?;
    payload.resize(LONGEST.min(u32::from_le_bytes(length) as usize), 0);
    mpi.broadcast(&mut payload).map(|()| Bytes(payload))
}
