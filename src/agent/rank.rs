//! A rank process: it takes the controller's steps, one at a time, on any backend.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Instant;

use super::bench::Bench;
use super::{audit, checks, mailbox, npus};
use crate::backend::{self, Backend, Communicator, Device, pulse};
use crate::protocol::{
    self, Answer, Fault, FromRank, Meeting, Membership, Reader, SCRATCH_VARIABLE, Step, ToRank,
};

/// Serves the agent on the socket that arrives as standard input.
pub fn run() -> io::Result<()> {
    crate::process::raise_open_files_limit();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;

    let mut reader = Reader::new(socket.try_clone()?);
    let socket = Arc::new(Mutex::new(socket));
    let say = move |message: &FromRank| {
        protocol::send(&*socket.lock().unwrap_or_else(PoisonError::into_inner), message)
    };
    let (work, queue) = mpsc::channel();
    let answer = say.clone();
    thread::Builder::new().spawn(move || {
        while let Some(message) = reader.next() {
            match message {
                ToRank::Do { slot, steps } => drop(work.send((slot, steps))),
                ToRank::RollCall => drop(answer(&FromRank::Present { still: pulse::still_for() })),
            }
        }
    })?;

    say(&FromRank::Started)?;
    let mut rank = RankState::default();
    for (slot, steps) in queue {
        for step in steps {
            let began = Instant::now();
            pulse::beat();
            match rank.take(slot, step) {
                Ok(answer) => say(&FromRank::Finished { answer, took: began.elapsed() })?,
                Err(fault) => {
                    say(&FromRank::Failed(fault))?;
                    break;
                }
            }
        }
    }
    Ok(())
}

type Joined = (Box<dyn Communicator>, Membership);

#[derive(Default)]
struct RankState {
    bench: Bench,
    joined: HashMap<usize, Option<Joined>>,
    device: Option<Box<dyn Device>>,
    backend: Option<Box<dyn Backend>>,
}

impl RankState {
    fn take(&mut self, slot: usize, step: Step) -> Result<Answer, Fault> {
        let joined = self.joined.entry(slot).or_default();
        match step {
            Step::Load { backend, library } => {
                let backend = backend::load(backend, library.as_deref().map(Path::new))?;
                return Ok(Answer::Loaded(self.backend.insert(backend).library()));
            }
            Step::Discover => return ready(&mut self.backend)?.discover().map(Answer::Found),
            Step::Open(choice) => {
                let device = ready(&mut self.backend)?.open(choice)?;
                return Ok(Answer::Opened(self.device.insert(device).describe()));
            }
            Step::CreateId => {
                let id = match &mut self.device {
                    Some(device) => device.create_id(),
                    None => ready(&mut self.backend)?.create_id(),
                };
                return id.map(Answer::Id);
            }
            Step::Publish(mailbox, id) => {
                return mailbox::publish(&mailbox, id).map(Answer::Published);
            }
            Step::Fetch(mailbox) => return mailbox::fetch(&mailbox).map(Answer::Id),
            Step::FindLargestPacket => {
                let (passes, mtu) = ready(joined)?.0.find_largest_packet()?;
                return Ok(Answer::LargestPacket { passes, mtu });
            }
            Step::Join(mut membership) => {
                if let Meeting::RankTable(path) = &mut membership.meeting {
                    let scratch = std::env::var_os(SCRATCH_VARIABLE).unwrap_or_default();
                    *path = Path::new(&scratch).join(&*path).display().to_string();
                }
                *joined = Some((ready(&mut self.device)?.join(&membership)?, membership));
            }
            Step::Verify { all_collectives } => {
                let (communicator, membership) = ready(joined)?;
                let skipped = checks::verify(communicator.as_mut(), membership, all_collectives)?;
                return Ok(Answer::Verified { skipped });
            }
            Step::Send(sampling) => {
                return ready(joined)?.0.send_to_peer(sampling).map(Answer::Sent);
            }
            Step::Receive(sampling) => {
                let (communicator, _) = ready(joined)?;
                return communicator.receive_from_peer(sampling).map(Answer::Received);
            }
            Step::Bench(order) => {
                let (communicator, membership) = ready(joined)?;
                return self
                    .bench
                    .obey(communicator.as_mut(), membership, order)
                    .map(Answer::Bench);
            }
            Step::Npus(order) => return npus::obey(order).map(Answer::Npus),
            Step::Audit(order) => return audit::obey(order).map(Box::new).map(Answer::Audit),
            Step::Destroy => joined.take().map_or(Ok(()), |(joined, _)| joined.destroy())?,
        }
        Ok(Answer::Done)
    }
}

pub(super) fn ready<T>(earlier: &mut Option<T>) -> Result<&mut T, Fault> {
    earlier.as_mut().ok_or_else(|| Fault::own("was given its steps out of order"))
}
