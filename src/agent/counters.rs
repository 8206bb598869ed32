//! The error counters of NICs and InfiniBand ports. Those that rise during a test are evidence.

use crate::backend::host::rdma;
use crate::files::{self, entries};
use crate::protocol::Counters;

/// Columns of /proc/net/dev, after the name.
const COLUMNS: [(usize, &str); 6] = [
    (2, "rx_errors"),
    (3, "rx_dropped"),
    (5, "rx_frame_errors"),
    (10, "tx_errors"),
    (11, "tx_dropped"),
    (14, "tx_carrier_errors"),
];
const INFINIBAND: [&str; 8] = [
    "counters/link_downed",
    "counters/link_error_recovery",
    "counters/symbol_error",
    "counters/port_rcv_errors",
    "counters/port_xmit_discards",
    "hw_counters/packet_seq_err",
    "hw_counters/out_of_sequence",
    "hw_counters/local_ack_timeout_err",
];

pub fn read() -> Counters {
    let mut counters = Counters::new();
    let mut add = |device: &str, name: &str, text: &str| {
        if let Ok(count @ 1..) = text.parse::<u64>() {
            let total =
                counters.entry(device.to_owned()).or_default().entry(name.to_owned()).or_default();
            *total = count.saturating_add(*total);
        }
    };
    for (device, columns) in
        files::read("/proc/net/dev").lines().filter_map(|line| line.split_once(':'))
    {
        let (device, columns): (_, Vec<&str>) =
            (device.trim(), columns.split_whitespace().collect());
        COLUMNS
            .iter()
            .for_each(|&(column, name)| add(device, name, columns.get(column).unwrap_or(&"")));
        add(
            device,
            "carrier_changes",
            &files::read(format!("/sys/class/net/{device}/carrier_changes")),
        );
    }
    for device in entries(rdma::ADAPTERS) {
        let name = device.file_name().unwrap_or_default().to_string_lossy();
        for port in entries(device.join("ports")) {
            for counter in INFINIBAND {
                add(
                    &name,
                    counter.rsplit('/').next().unwrap_or(counter),
                    &files::read(port.join(counter)),
                );
            }
        }
    }
    counters
}
