//! The groups of counters that `--stats` names.
//!
//! Drivers name hundreds of counters and add more with each release, and merged lines carry
//! nothing but the name. So a counter's group follows from the words in its name.

use std::str::FromStr;

/// The prefix that hfi1 gives to the statistics which the driver keeps, rather than the device.
const DRIVER_PREFIX: &str = "DRIVER_";

const CONGESTION_WORDS: &str = "cnp ecn wait slow_restart pause";
const ERROR_WORDS: &str = "err drop discard link_downed linkdown out_of_ _oos duplicate dup_ retr \
    timeout resend nak rnr ovr ovf overflow overrun crc invalid fail bad full exceed missing \
    mismatch truncated noroute nopiobufs no_completion unresponsive q_num_ outof_ outouf_ retx";
const TRAFFIC_WORDS: &str = "bytes octets packets pkt _data words flit segs _req _resp _wrs rdma \
    dct_connect gbps pps";
/// Harmless words that happen to hold "err".
const LOOKALIKES: [&str; 2] = ["deferred", "interrupt"];

/// PSM2's groups that are counted inside its library.
const IN_PROCESS: &str = "mq mpi p2p ips tid tids hfi memory alloc malloc rcvthread thread intr";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    All,
    Traffic,
    Errors,
    Congestion,
    /// Every counter of the device and its ports.
    Counters,
    /// The driver's own statistics.
    Devstats,
}

impl Group {
    pub const ALL: [Self; 6] =
        [Self::All, Self::Traffic, Self::Errors, Self::Congestion, Self::Counters, Self::Devstats];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Traffic => "traffic",
            Self::Errors => "errors",
            Self::Congestion => "congestion",
            Self::Counters => "counters",
            Self::Devstats => "devstats",
        }
    }

    pub fn holds(self, counter: &str) -> bool {
        match self {
            Self::All => true,
            Self::Counters => !counter.starts_with(DRIVER_PREFIX),
            Self::Devstats => counter.starts_with(DRIVER_PREFIX),
            Self::Traffic | Self::Errors | Self::Congestion => subject(counter) == Some(self),
        }
    }
}

/// The group that the words in a counter's name suggest. Traffic is tried last, because names such as
/// `np_ecn_marked_roce_packets` and `DcDroppedPkt` contain its words too.
fn subject(counter: &str) -> Option<Group> {
    let name = LOOKALIKES.iter().fold(counter.to_lowercase(), |name, word| name.replace(word, ""));
    let subjects = [
        (Group::Congestion, CONGESTION_WORDS),
        (Group::Errors, ERROR_WORDS),
        (Group::Traffic, TRAFFIC_WORDS),
    ];
    let fits = |words: &str| words.split(' ').any(|word| name.contains(word));
    subjects.into_iter().find(|(_, words)| fits(words)).map(|(group, _)| group)
}

/// The groups of one `--stats` list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups(pub Vec<Group>);

impl Default for Groups {
    fn default() -> Self {
        Self(vec![Group::All])
    }
}

impl FromStr for Groups {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let known = Group::ALL.map(Group::keyword).join(", ");
        let find = |word: &str| match word.to_lowercase().as_str() {
            "counter" => Ok(Group::Counters),
            lower if IN_PROCESS.split(' ').any(|it| it == lower) => Err(format!(
                "'{word}' is counted inside PSM2, so only the running job can report it; \
                 the groups here are {known}"
            )),
            lower => (Group::ALL.into_iter().find(|group| group.keyword() == lower))
                .ok_or_else(|| format!("unknown group '{word}'; the groups are {known}")),
        };
        let words = list.split([',', '+', '.', '|', ':']).map(str::trim);
        let groups: Result<Vec<_>, _> = words.filter(|word| !word.is_empty()).map(find).collect();
        match groups? {
            none if none.is_empty() => Err(format!("name a group; the groups are {known}")),
            groups => Ok(Self(groups)),
        }
    }
}

/// Which counters to show.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub groups: Groups,
    /// Also those that are zero everywhere.
    pub zeros: bool,
}

impl Choice {
    pub fn holds(&self, counter: &str) -> bool {
        self.groups.0.iter().any(|group| group.holds(counter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_any_case_and_separator() {
        let groups = "Errors,TRAFFIC+counter.devstats| congestion::all,".parse::<Groups>().unwrap();
        let keywords: Vec<_> = groups.0.iter().map(|group| group.keyword()).collect();
        assert_eq!(keywords, ["errors", "traffic", "counters", "devstats", "congestion", "all"]);
    }

    #[test]
    fn other_words_are_refused_with_the_known_ones() {
        let known = "all, traffic, errors, congestion, counters, devstats";
        for list in ["errors,nope", "err", "", ",+"] {
            let message = list.parse::<Groups>().unwrap_err();
            assert!(message.ends_with(known) && !message.contains("job"), "{message}");
        }
        for word in
            "MQ mpi p2p ips tid tids hfi memory alloc malloc rcvthread thread intr".split(' ')
        {
            let message = format!("all,{word}").parse::<Groups>().unwrap_err();
            assert!(message.contains("only the running job can report it"), "{message}");
        }
    }

    #[test]
    fn each_drivers_counters_fall_into_their_group() {
        let errors = "symbol_error link_downed link_error_recovery VL15_dropped port_xmit_discards \
            out_of_buffer out_of_sequence duplicate_request roce_adp_retrans rx_icrc_encapsulated \
            req_remote_invalid_request req_transport_retries_exceeded rq_num_oos sq_num_lle \
            out_of_seq_request oos_drop_count to_retransmits rx_drops ip4InDiscards RcSeqNak \
            RcResend RcTimeOut RcvHdrOvr3 DcDroppedPkt DRIVER_EgrBufFull rx_pps_limit_drop_cnt \
            retrans_bytes rx_drops_per_sec resp_rx_outof_buf resp_rx_outouf_seq tx_rdma_retx_pkts";
        let congestion = "port_xmit_wait np_cnp_sent np_ecn_marked_roce_packets rp_cnp_handled \
            roce_slow_restart_trans rx_ecn_marked_pkts cnpHandled RxECNMrkd TxWait";
        let traffic = "port_xmit_data port_rcv_data_64 unicast_rcv_packets rx_write_requests \
            rx_dct_connect tx_bytes sent_pkts rdma_sends ip6OutOctets DcXmitFlits TxWords tx_gbps";
        let neither = "ack_deferred active_qps watermark_mrs DRIVER_CtxtsOpen keep_alive_rcvd";
        for (group, names) in [
            (Some(Group::Errors), errors),
            (Some(Group::Congestion), congestion),
            (Some(Group::Traffic), traffic),
            (None, neither),
        ] {
            for name in names.split(' ') {
                assert_eq!(subject(name), group, "{name}");
            }
        }
    }
}
