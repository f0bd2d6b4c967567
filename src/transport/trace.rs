//! `--trace`: a transport that writes all that passes through it to a pcapng file, for Wireshark.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Address, Datagram, Endpoint, GENERAL_Q_KEY, PortError, Received, Transport};
use crate::model::Lid;
use crate::wire::{self, Framing, TransactionId};

/// Wireshark does not open the link type that is registered for InfiniBand. So each packet is an
/// "exported PDU", which starts with tag 12, the name of its decoder, and then an end tag.
const DISSECTOR: &[u8] = b"\0\x0c\0\x0cinfiniband\0\0\0\0\0\0";

/// An open trace file, which any number of transports can share.
#[derive(Clone)]
pub struct Trace {
    file: Arc<Mutex<PcapNgWriter<BufWriter<File>>>>,
    /// Every key that the run knows. A device may leave one in a part of a reply that it does not fill.
    keys: Arc<FxHashSet<u64>>,
}

impl Trace {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = PcapNgWriter::new(BufWriter::new(File::create(path)?)).map_err(failed)?;
        let trace = Self { file: Arc::new(file.into()), keys: Arc::default() };
        // A file that cannot be written should be refused before the scan, not in the middle of it.
        trace.flush().map(|()| trace)
    }

    /// The same trace, with these keys blanked too.
    pub fn hiding(mut self, keys: impl Iterator<Item = u64>) -> Self {
        Arc::make_mut(&mut self.keys).extend(keys.filter(|&key| key != 0));
        self
    }

    /// Wraps a transport so that it writes to `trace`, if one is given. Each transport is an interface
    /// of its own in the file.
    pub fn wrap(trace: Option<&Self>, inner: Box<dyn Transport>) -> Box<dyn Transport> {
        let Some(trace) = trace.cloned() else { return inner };
        let (interface, endpoint, addresses, message) = Default::default();
        Box::new(Traced { inner, trace, interface, endpoint, addresses, message })
    }

    fn writer(&self) -> MutexGuard<'_, PcapNgWriter<BufWriter<File>>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn flush(&self) -> io::Result<()> {
        self.writer().get_mut().flush().map_err(failed)
    }
}

/// Blanks each key wherever it lies, in either byte order. The common header is left alone, since
/// it holds no key and a short key could match its numbers.
fn without_keys(message: &[u8], keys: &FxHashSet<u64>) -> Vec<u8> {
    const COMMON_HEADER: usize = 24;
    let mut blanked = message.to_vec();
    for (start, &bytes) in message.array_windows().enumerate().skip(COMMON_HEADER) {
        if keys.contains(&u64::from_be_bytes(bytes)) || keys.contains(&u64::from_le_bytes(bytes)) {
            blanked[start..][..bytes.len()].fill(0);
        }
    }
    blanked
}

fn failed(cause: impl Into<anyhow::Error>) -> io::Error {
    io::Error::other(format!("cannot write the trace: {}", cause.into().root_cause()))
}

struct Traced {
    inner: Box<dyn Transport>,
    trace: Trace,
    /// Its number in the file, once it has written a packet.
    interface: Option<u32>,
    endpoint: Endpoint,
    /// Where each request in flight went, since a reply does not say where it is from.
    addresses: FxHashMap<TransactionId, Address>,
    message: Vec<u8>,
}

impl Traced {
    fn write(
        &mut self,
        message: &[u8],
        far: Address,
        is_reply: bool,
        comment: Option<String>,
    ) -> io::Result<()> {
        let is_smp = far.queue_pair == 0;
        let near = if far.lid == Lid::PERMISSIVE { far.lid } else { self.endpoint.lid };
        let mut framing = Framing {
            lids: [near, far.lid],
            queue_pairs: [u32::from(!is_smp), far.queue_pair],
            service_level: far.service_level,
            p_key: if is_smp { u16::MAX } else { self.endpoint.p_key.value },
            q_key: if is_smp { 0 } else { GENERAL_Q_KEY },
        };
        if is_reply {
            framing.lids.reverse();
            framing.queue_pairs.reverse();
        }
        let mut writer = self.trace.writer();
        let interface_id = *self.interface.get_or_insert(writer.interfaces().len() as u32);
        if interface_id as usize == writer.interfaces().len() {
            let mut interface = InterfaceDescriptionBlock::new(DataLink::WIRESHARK_UPPER_PDU, 0);
            interface
                .options
                .push(InterfaceDescriptionOption::IfName(self.endpoint.name.to_string().into()));
            writer.write_pcapng_block(interface).map_err(failed)?;
        }
        let timestamp = self.inner.wall_time().as_duration().unsigned_abs();
        for packet in wire::packets(&without_keys(message, &self.trace.keys), framing) {
            let comment = comment.as_deref().map(|text| CommonOption::Comment(text.into()));
            let options = comment.map(EnhancedPacketOption::Common).into_iter().collect();
            let data = [DISSECTOR, &packet].concat();
            let (original_len, data) = (data.len() as u32, data.into());
            let block =
                EnhancedPacketBlock { interface_id, timestamp, original_len, data, options };
            writer.write_pcapng_block(block).map_err(failed)?;
        }
        Ok(())
    }
}

impl Transport for Traced {
    fn endpoint(&mut self) -> Result<Endpoint, PortError> {
        self.inner.endpoint().inspect(|endpoint| self.endpoint.clone_from(endpoint))
    }

    fn close(&mut self) {
        self.addresses.clear();
        self.inner.close();
    }

    fn send(&mut self, datagram: &Datagram) -> io::Result<()> {
        let sent = self.inner.send(datagram);
        let comment = match (&sent, datagram.earlier_tries) {
            (Err(error), _) => Some(format!("not sent: {error}")),
            (Ok(()), 0) => None,
            (Ok(()), tries) => Some(format!("retry: try {}", u32::from(tries) + 1)),
        };
        self.addresses.extend(wire::identify(&datagram.mad).map(|(_, id)| (id, datagram.address)));
        self.write(&datagram.mad, datagram.address, false, comment).and(sent)
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received<'_>>> {
        let (is_reply, message) = match self.inner.receive(wait)? {
            Some(Received::Reply(message)) => (true, message.to_vec()),
            Some(Received::TimedOut(header)) => (false, header.to_vec()),
            // Flushing while idle lets a user read the trace of a scan that hangs.
            None => return self.trace.flush().map(|()| None),
        };
        let far = wire::identify(&message).and_then(|(_, id)| self.addresses.remove(&id));
        let comment = (!is_reply).then(|| "timeout: this request got no reply".to_owned());
        self.write(&message, far.unwrap_or(Address::DIRECTED), is_reply, comment)?;
        self.message = message;
        Ok(Some(if is_reply {
            Received::Reply(&self.message)
        } else {
            Received::TimedOut(&self.message)
        }))
    }

    fn now(&self) -> Instant {
        self.inner.now()
    }

    fn wall_time(&self) -> Timestamp {
        self.inner.wall_time()
    }

    fn is_simulated(&self) -> bool {
        self.inner.is_simulated()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_blanked_wherever_it_lies() {
        let key = 0x1122_3344_5566_7788_u64;
        for (start, bytes) in
            [(24, key.to_be_bytes()), (227, key.to_be_bytes()), (248, key.to_le_bytes())]
        {
            let (mut message, mut expected) = ([0xAA; 256], [0xAA; 256]);
            message[start..][..8].copy_from_slice(&bytes);
            expected[start..][..8].fill(0);
            assert_eq!(without_keys(&message, &FxHashSet::from_iter([key])), expected);
        }
    }
}
