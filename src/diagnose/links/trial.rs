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
    /// The share of the time for which a hypervisor paused one of the ends.
    pub paused: f64,
    pub packets: u64,
    pub lost: u64,
    /// As the sender and the receiver logged it.
    pub transports: [Option<Box<Transport>>; 2],
}

impl Measurement {
    pub fn new(sent: Sent, received: Received) -> Self {
        let (rate, noisy, cpu_limited) = match (sent.cpu.max(received.cpu), received.between_stalls)
        {
            (CpuLoad::Idle, _) => (received.rate, received.noisy, false),
            // Stalls count against a link only where they cannot have been our own.
            (CpuLoad::Contended { .. }, Some(rate)) => (rate, false, false),
            // A pause is measured, so it excuses only as much as it explains.
            (CpuLoad::Contended { percent_paused }, None) => {
                (received.rate, received.noisy, received.noisy && percent_paused == 0)
            }
            (CpuLoad::Saturated, _) => (received.rate, received.noisy, true),
        };
        Self {
            rate,
            latency: sent.latency,
            noisy,
            cpu_limited,
            paused: match sent.cpu.max(received.cpu) {
                CpuLoad::Contended { percent_paused } => f64::from(percent_paused) / 100.0,
                _ => 0.0,
            },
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_short_pause_does_not_excuse_a_noisy_link() {
        let cpu = CpuLoad::Contended { percent_paused: 3 };
        let sent =
            Sent { latency: Duration::ZERO, packets: Default::default(), transport: None, cpu };
        let received = Received {
            rate: Bandwidth(10),
            between_stalls: None,
            transport: None,
            noisy: true,
            cpu,
        };
        assert!(!Measurement::new(sent, received).cpu_limited);
    }

    #[test]
    fn stalls_lower_a_rate_only_if_the_cpus_were_free() {
        let rate_with = |cpu| {
            let sent =
                Sent { latency: Duration::ZERO, packets: Default::default(), transport: None, cpu };
            let (rate, between_stalls) = (Bandwidth(60), Some(Bandwidth(100)));
            let received =
                Received { rate, between_stalls, transport: None, noisy: true, cpu: CpuLoad::Idle };
            Measurement::new(sent, received).rate.0
        };
        assert_eq!(
            [CpuLoad::Idle, CpuLoad::Contended { percent_paused: 5 }].map(rate_with),
            [60, 100]
        );
    }
}
