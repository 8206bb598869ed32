//! One attempt on one link.

use std::time::Duration;

use crate::protocol::{CpuLoad, FaultKind, Phase, Received, Sent, Transport};
use crate::units::{Bandwidth, Link};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    /// Quick to give up. It can clear a link or raise a suspicion, but not prove a fault.
    Screen,
    Patient,
    /// Well under the link's rate, where lost packets cannot be our own congestion.
    Paced(Bandwidth),
    /// Finds the largest packet that passes.
    PacketSize,
}

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub link: Link,
    pub probe: Probe,
}

#[derive(Clone, Debug)]
pub enum Observation {
    Measured(Measurement),
    /// Verified data passed, untimed.
    Passed,
    /// In bytes, with the largest that the sender's interface would send.
    LargestPacket {
        passes: usize,
        mtu: usize,
    },
    Failed(LinkFault),
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub rate: Bandwidth,
    pub latency: Duration,
    pub noisy: bool,
    pub cpu_limited: bool,
    pub packets: u64,
    pub lost: u64,
    /// As the sender and the receiver logged it.
    pub transports: [Option<Box<Transport>>; 2],
}

impl Measurement {
    pub fn new(sent: Sent, received: Received) -> Self {
        let cpu_limited = match sent.cpu.max(received.cpu) {
            CpuLoad::Idle => false,
            CpuLoad::Contended => received.noisy,
            CpuLoad::Saturated => true,
        };
        Self {
            rate: received.rate,
            latency: sent.latency,
            noisy: received.noisy,
            cpu_limited,
            packets: sent.packets.sent,
            lost: sent.packets.lost,
            transports: [sent.transport, received.transport].map(|it| it.map(Box::new)),
        }
    }

    pub fn loss(&self) -> f64 {
        self.lost as f64 / self.packets.max(1) as f64
    }
}

#[derive(Clone, Debug)]
pub struct LinkFault {
    pub kind: FaultKind,
    pub phase: Phase,
    pub message: String,
    pub log: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub probe: Probe,
    /// Rounds are numbered as they run, so this also says when.
    pub round: usize,
    pub alone: bool,
    pub observation: Observation,
}

impl Trial {
    pub fn fault(&self) -> Option<&LinkFault> {
        if let Observation::Failed(fault) = &self.observation { Some(fault) } else { None }
    }

    pub fn measurement(&self) -> Option<&Measurement> {
        if let Observation::Measured(measurement) = &self.observation {
            Some(measurement)
        } else {
            None
        }
    }

    /// The measurement, if the sender went as fast as it could.
    pub fn at_full_speed(&self) -> Option<&Measurement> {
        self.measurement().filter(|_| !matches!(self.probe, Probe::Paced(_)))
    }
}
