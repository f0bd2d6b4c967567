//! The agent that answers NVIDIA's vendor class.

use std::time::Duration;

use super::fabric::{Fabric, Optics, SimPort};
use crate::model::{BitErrors, Chassis, Fan, Fec, Firmware, Medium, Module, Sensor, Speed, Supply};
use crate::wire::Status;
use crate::wire::nvidia::*;

const RS_544_514: Fec = Fec(7);
const BINS: usize = 16;
const BITS_PER_CODEWORD: f64 = 5440.0;
/// How long the counters have been running when the clock starts.
const AGE: Duration = Duration::from_hours(9 * 24);

impl Fabric {
    pub(super) fn read_register(
        &self,
        now: Duration,
        at: SimPort,
        query: VendorQuery,
    ) -> Result<Register, Status> {
        let node = self.node(at.node);
        let version = node.firmware.ok_or(Status::Refused(0x04))?;
        let (page, end) = match query {
            VendorQuery::GeneralInfo => {
                let firmware = Firmware {
                    version: version.to_owned(),
                    psid: format!("SIM_{:04X}", node.device.device_id),
                    uptime: Some(AGE + now),
                    nanometres: Some(16),
                    ..Firmware::default()
                };
                let device_id = node.device.device_id;
                return Ok(GeneralInfo {
                    device_id,
                    firmware,
                    has_registers: true,
                    has_effective_errors: true,
                }
                .emit());
            }
            VendorQuery::ChipTemperature => return Ok(emit_temperature(54.0, 105.0)),
            VendorQuery::Chassis(page) if node.is_switch() => return Ok(page.emit(&chassis(at))),
            VendorQuery::Port(page, PortIndex::Local(1)) if !node.is_switch() => (page, at),
            VendorQuery::Port(page, PortIndex::Ib(port))
                if (1..=node.device.port_count).contains(&port) =>
            {
                (page, at.node.port(port))
            }
            _ => return Err(Status::BAD_FIELD),
        };
        let port = self.port(end);
        Ok(match page {
            Page::Operation => Operation::of_link(&port.link, RS_544_514).emit(),
            Page::Statistics => emit_statistics(&self.bit_errors(now, end)),
            Page::HistogramBins => emit_bins(BINS),
            Page::Histogram => emit_histogram(&self.bit_errors(now, end).histogram),
            Page::LinkDown => emit_down_reason(port.optics.down_reason),
            Page::Module if port.peer.is_none() => emit_module(&Module::default()),
            Page::Module => emit_module(&module(&port.optics, end)),
            Page::Status => return Err(Status::BAD_FIELD),
        })
    }

    fn bit_errors(&self, now: Duration, end: SimPort) -> BitErrors {
        let (port, window) = (self.port(end), AGE + now);
        let bits = port.link.data_bits_per_second().unwrap_or(0.0) * window.as_secs_f64();
        let Optics { raw_rates, symbol_rate, worst_codeword, .. } = port.optics;
        // Links below HDR use NRZ signalling instead of PAM4, and so have hardly any raw errors.
        let raw_rates = if port.link.speed < Some(Speed::Hdr) { [0.0; 4] } else { raw_rates };
        // Each bin of the histogram has fewer codewords than the one before, down to a few a minute in the
        // worst bin.
        let (all, fewest) = (bits / BITS_PER_CODEWORD, window.as_secs_f64() / 10.0);
        let bin = |bin: usize| all * (fewest / all).powf(bin as f64 / worst_codeword as f64);
        BitErrors {
            window,
            bits: bits as u64,
            raw: raw_rates.map(|rate| (rate * bits / 4.0) as u64).into(),
            effective: Some((symbol_rate * bits) as u64),
            symbol: Some((symbol_rate * bits) as u64),
            histogram: (0..=worst_codeword).map(|index| bin(index) as u64).collect(),
        }
    }
}

fn chassis(at: SimPort) -> Chassis {
    let fan =
        |number| Fan { number, rpm: Some(6700 - 800 * u16::from(number % 2)), ..Fan::default() };
    let supply = |number| Supply { number, watts: Some(290), ..Supply::default() };
    Chassis {
        serial_number: format!("SIM{:03}", at.node.0),
        part_number: "SIM-HDR-40".into(),
        fans: (1..=12).map(fan).collect(),
        supplies: (1..=2).map(supply).collect(),
    }
}

fn module(optics: &Optics, end: SimPort) -> Module {
    let sensor = |values: &[f32], limits| Sensor { values: values.into(), limits: Some(limits) };
    Module {
        medium: Medium::Optical,
        is_separable: true,
        vendor: "Simulated".into(),
        part_number: "SIM-200G-SR4".into(),
        serial_number: format!("SIM{:03}P{:02}", end.node.0, end.port),
        metres: None,
        sensors: [
            sensor(&[48.0 + f32::from(end.port % 9)], [-5.0, 80.0]),
            sensor(&[3.26], [2.97, 3.63]),
            sensor(&optics.rx_dbm, [-6.0, 4.0]),
            sensor(&[1.5; 4], [-4.0, 4.0]),
            sensor(&[7.4; 4], [3.0, 13.0]),
        ],
    }
}
