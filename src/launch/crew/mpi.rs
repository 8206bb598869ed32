//! MPI_Bcast under a deadline: the calls are made by a child process, which can be killed.

use std::net::Shutdown;
use std::time::Duration;

use super::send;
use crate::cluster::job::{Job, Starter};
use crate::launch::channel::Channel;
use crate::process::this_program;
use crate::protocol::Bytes;
use crate::protocol::crew::{Broadcast, Heard};
use crate::units::Seconds;

/// MPI_Finalize waits for all the others.
const FINALIZE: Duration = Duration::from_secs(3);

pub struct Mpi {
    is_open_mpi: Option<bool>,
    place: (usize, usize),
    /// Started on first use. MPI cannot be started twice, so a failure is final.
    child: Option<Channel>,
    failure: Option<String>,
}

impl Mpi {
    pub fn new(job: &Job) -> Self {
        let is_open_mpi = matches!(job.starter, Starter::OpenMpi | Starter::Hydra)
            .then_some(job.starter == Starter::OpenMpi);
        Self { is_open_mpi, place: (job.rank, job.size), child: None, failure: None }
    }

    pub fn broadcast(&mut self, payload: Bytes, limit: Duration) -> Heard {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let call =
            if self.child.is_none() { "MPI_Init or the first MPI_Bcast" } else { "MPI_Bcast" };
        let child = match self.child.take() {
            Some(child) => child,
            None => Channel::to_process("mpi", this_program("mpi"))
                .map_err(|failure| failure.evidence.concat())?,
        };
        // One that hangs stays until the end: its launcher may take a lost child for a failed job.
        let child = self.child.insert(child);
        child.socket.set_read_timeout(Some(limit)).ok();
        send(child, &Broadcast { is_open_mpi: self.is_open_mpi, place: self.place, payload });
        let heard = child.reader.next::<Heard>().unwrap_or_else(|| {
            match child.ends_within(Duration::from_millis(100)) {
                true => Err(format!(
                    "{call} ended its process: {}",
                    child.reader.other_output.last(3).join(" ")
                )),
                false => Err(format!("{call} did not return within {}", Seconds::from(limit))),
            }
        });
        self.failure = heard.clone().err();
        heard
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if let (Some(child), None) = (&self.child, &self.failure) {
            child.socket.shutdown(Shutdown::Write).ok();
            child.ends_within(FINALIZE);
        }
    }
}
