//! Plain TCP on one interface: the path that NCCL's and HCCL's bootstrap take.
//!
//! As there, the root listens at the address in the id, every member checks in and learns its
//! neighbours' addresses, and the members connect as they need to. All ports are ephemeral.

mod algorithms;
mod communicator;
mod cpu;
mod endpoint;
mod listener;
mod memory;
mod packets;
mod peers;
mod relay;
mod stream;
mod throttle;

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Backend, Communicator, Device};
use crate::protocol::{
    CommId, DeviceChoice, Fault, Inventory, Library, Meeting, Membership, Opened,
};
use communicator::Sockets;
use endpoint::Endpoint;
use listener::{Listener, Token};
use peers::Peers;

pub struct Tcp;

impl Backend for Tcp {
    fn library(&self) -> Option<Library> {
        None
    }

    fn discover(&mut self) -> Result<Inventory, Fault> {
        Err(Fault::own("the tcp backend has no accelerators"))
    }

    fn open(&mut self, device: DeviceChoice) -> Result<Box<dyn Device>, Fault> {
        let DeviceChoice::Interface { name, address, streams } = device else {
            return Err(Fault::own("the tcp backend needs an interface"));
        };
        let endpoint = Endpoint::open(&name, address)?;
        Ok(Box::new(TcpDevice { endpoint, streams, as_root: None }))
    }
}

#[derive(Serialize, Deserialize)]
struct Id {
    root: SocketAddr,
    token: Token,
}

struct TcpDevice {
    endpoint: Endpoint,
    streams: usize,
    as_root: Option<Listener>,
}

impl Device for TcpDevice {
    fn describe(&self) -> Opened {
        let caveat = "Linux before 5.7 lets only root bind a socket to an interface, so traffic \
                      was bound to its address and the routing table chose the way out";
        Opened { caveat: (!self.endpoint.is_bound_to_device()).then(|| caveat.to_owned()) }
    }

    fn create_id(&mut self) -> Result<CommId, Fault> {
        let mut token = Token::default();
        getrandom::fill(&mut token).map_err(Fault::own)?;
        let listener = self.as_root.insert(Listener::open(&self.endpoint, token)?);
        let bytes =
            serde_json::to_vec(&Id { root: listener.address, token }).map_err(Fault::own)?;
        Ok(CommId { bytes, address: Some(listener.address.ip()) })
    }

    fn join(&mut self, membership: &Membership) -> Result<Box<dyn Communicator>, Fault> {
        let Meeting::Id(id) = &membership.meeting else {
            return Err(Fault::own("only HCCL can meet by a rank table"));
        };
        let id: Id = serde_json::from_slice(&id.bytes).map_err(Fault::own)?;
        let listener = match self.as_root.take() {
            Some(listener) => listener,
            None => Listener::open(&self.endpoint, id.token)?,
        };
        let (endpoint, membership) = (self.endpoint.clone(), membership.clone());
        let peers = Peers::meet(endpoint, listener, id.root, membership)?;
        Ok(Box::new(Sockets::new(peers, self.streams)))
    }
}
