//! Which counters hold a port's bytes, packets and drops, driver by driver, and in what unit.
//!
//! No two drivers use one name in different senses, so only hfi1's unit needs the driver's name.

use std::collections::BTreeMap;

use serde::Serialize;

use super::movement::Movement;

type Counters = BTreeMap<String, Movement>;

/// The rates of a port. `None` where the device has no such counter, or the counter is saturated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Rates {
    pub tx_gbps: Option<f64>,
    pub rx_gbps: Option<f64>,
    pub tx_pps: Option<f64>,
    pub rx_pps: Option<f64>,
    pub rx_drops_per_sec: Option<f64>,
}

/// Where one driver counts a figure. The counters of a direction add up.
struct Source {
    tx: &'static [&'static str],
    rx: &'static [&'static str],
}

/// Best first, as in each list here. Old Mellanox OFED has the 64-bit copies in `counters_ext`.
const WORDS: &[Source] = &[
    Source { tx: &["port_xmit_data_64"], rx: &["port_rcv_data_64"] },
    // mlx5, mlx4, hfi1
    Source { tx: &["port_xmit_data"], rx: &["port_rcv_data"] },
];

const BYTES: &[Source] = &[
    // efa, bnxt_re
    Source { tx: &["tx_bytes"], rx: &["rx_bytes"] },
    // irdma
    Source { tx: &["ip4OutOctets", "ip6OutOctets"], rx: &["ip4InOctets", "ip6InOctets"] },
    // erdma, in mainline and in Alibaba's kernels
    Source { tx: &["tx_bytes_cnt", "hw_tx_bytes_cnt"], rx: &["rx_bytes_cnt", "hw_rx_bytes_cnt"] },
    // ionic
    Source {
        tx: &["tx_rdma_ucast_bytes", "tx_rdma_mcast_bytes"],
        rx: &["rx_rdma_ucast_bytes", "rx_rdma_mcast_bytes"],
    },
];

const PACKETS: &[Source] = &[
    Source { tx: &["port_xmit_packets_64"], rx: &["port_rcv_packets_64"] },
    Source { tx: &["port_xmit_packets"], rx: &["port_rcv_packets"] },
    Source { tx: &["tx_pkts"], rx: &["rx_pkts"] },
    Source { tx: &["ip4OutPkts", "ip6OutPkts"], rx: &["ip4InPkts", "ip6InPkts"] },
    Source {
        tx: &["tx_packets_cnt", "hw_tx_packets_cnt"],
        rx: &["rx_packets_cnt", "hw_rx_packets_cnt"],
    },
    Source {
        tx: &["tx_rdma_ucast_pkts", "tx_rdma_mcast_pkts"],
        rx: &["rx_rdma_ucast_pkts", "rx_rdma_mcast_pkts"],
    },
    // rxe, which counts no bytes
    Source { tx: &["sent_pkts"], rx: &["rcvd_pkts"] },
];

fn is_receive_drop(name: &str) -> bool {
    match name.strip_prefix("hw_").unwrap_or(name) {
        // mlx5, mlx4, hfi1
        "port_rcv_errors" | "out_of_buffer" | "PktDrop" => true,
        // efa, bnxt_re
        "rx_drops" | "rx_roce_discards" | "rx_out_of_buffer" => true,
        // irdma
        "ip4InDiscards" | "ip6InDiscards" => true,
        // erdma
        "rx_disable_drop_cnt" | "rx_bps_limit_drop_cnt" | "rx_pps_limit_drop_cnt" => true,
        // ionic
        "resp_rx_outof_buf" => true,
        // hfi1 has one for each receive context.
        name => name.starts_with("RcvHdrOvr"),
    }
}

impl Rates {
    pub fn of(counters: &Counters, hfi1: bool) -> Self {
        // InfiniBand counts 4-byte words at any link width. hfi1 puts 8-byte flits in the same files.
        let word_bytes = if hfi1 { 8.0 } else { 4.0 };
        let gbps = |direction: Direction| {
            let words = WORDS.iter().map(|source| (direction(source), word_bytes));
            let bytes = BYTES.iter().map(|source| (direction(source), 1.0));
            Some(best_rate(counters, words.chain(bytes))? * 8.0 / 1e9)
        };
        let pps = |direction: Direction| {
            best_rate(counters, PACKETS.iter().map(|source| (direction(source), 1.0)))
        };
        let drops = counters.iter().filter(|(name, _)| is_receive_drop(name));
        Self {
            tx_gbps: gbps(|source| source.tx),
            rx_gbps: gbps(|source| source.rx),
            tx_pps: pps(|source| source.tx),
            rx_pps: pps(|source| source.rx),
            rx_drops_per_sec: drop_rate(drops.map(|(_, counter)| counter)),
        }
    }

    /// Each figure under its name in the JSON.
    pub fn named(&self) -> [(&'static str, Option<f64>); 5] {
        [
            ("tx_gbps", self.tx_gbps),
            ("rx_gbps", self.rx_gbps),
            ("tx_pps", self.tx_pps),
            ("rx_pps", self.rx_pps),
            ("rx_drops_per_sec", self.rx_drops_per_sec),
        ]
    }
}

type Direction = fn(&Source) -> &'static [&'static str];

/// The scaled rate of the first source that has ever counted: a driver may leave one copy at zero.
fn best_rate<'a>(
    counters: &Counters,
    sources: impl Iterator<Item = (&'a [&'a str], f64)>,
) -> Option<f64> {
    let (mut idle, mut stopped) = (None, false);
    for (names, scale) in sources {
        let parts = names.iter().filter_map(|&name| counters.get(name));
        if parts.clone().any(|part| part.saturated) {
            stopped = true;
        } else if let Some(rate) = total_rate(parts.clone()) {
            if parts.clone().any(|part| part.value > 0) {
                return Some(rate * scale);
            }
            idle = Some(0.0);
        }
    }
    idle.filter(|_| !stopped)
}

/// A rate of zero is unknown if one of the counters is saturated, since that one cannot rise.
fn drop_rate<'a>(mut parts: impl Iterator<Item = &'a Movement> + Clone) -> Option<f64> {
    total_rate(parts.clone()).filter(|&rate| rate > 0.0 || !parts.any(|part| part.saturated))
}

fn total_rate<'a>(parts: impl Iterator<Item = &'a Movement>) -> Option<f64> {
    parts.filter_map(|part| part.rate).reduce(|sum, rate| sum + rate)
}
