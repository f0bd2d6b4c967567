//! The values of the physical layer at a port, as rules and reports take them.

use super::{CheckedPort, chassis};
use crate::model::text::printable;
use crate::model::units::span;
use crate::model::{BitErrors, ErrorStage, Gauge, GaugeSource};

/// A column's name, and how to find its text.
type Text = (&'static str, fn(&CheckedPort) -> Option<String>);

/// What the physical layer gives in words. All of it is untrusted.
pub const TEXTS: [Text; 10] = [
    ("firmware", |it| Some(it.node.firmware.as_ref()?.version.clone())),
    ("psid", |it| Some(it.node.firmware.as_ref()?.psid.clone())),
    ("fec", |it| Some(it.phy()?.fec?.to_string())),
    ("last_down_reason", |it| Some(it.phy()?.down_reason?.to_string())),
    ("link_status", |it| Some(it.physical.as_ref()?.status.as_ref()?.text())),
    ("medium", |it| Some(it.module()?.medium.to_string())),
    ("module_vendor", |it| Some(it.module()?.vendor.clone())),
    ("part_number", |it| Some(it.module()?.part_number.clone())),
    ("serial_number", |it| Some(it.module()?.serial_number.clone())),
    ("length_metres", |it| Some(it.module()?.metres?.to_string())),
];

impl<'a> CheckedPort<'a> {
    /// What its receiver has counted since the baseline, if there is one.
    pub fn bit_error_rise(&self) -> Option<&'a BitErrors> {
        self.increase?.bit_errors.as_deref()
    }

    /// What rules look at: the rise where there is one, else all since the last clear.
    pub fn bit_errors(&self) -> Option<&'a BitErrors> {
        self.bit_error_rise().or(Some(&self.observed.phy()?.errors))
    }

    /// Over the window of [`Self::bit_errors`]. Where the device gives no count, its own rate stands in.
    pub fn bit_error_rate(&self, stage: ErrorStage) -> Option<f64> {
        let (phy, errors) = (self.phy()?, self.bit_errors()?);
        let own = phy.rates[stage as usize].map(f64::from);
        let bits = match (errors.bits, self.bit_error_rise()) {
            (0, None) if own.is_some() => return own,
            (0, Some(_)) if errors.window.is_zero() => {
                self.increase?.span.as_secs_f64() * self.link.data_bits_per_second()?
            }
            (0, _) => errors.window.as_secs_f64() * self.link.data_bits_per_second()?,
            (bits, _) => bits as f64,
        };
        match errors.count(stage) {
            Some(count) if bits > 0.0 => Some(count as f64 / bits),
            _ => own.filter(|_| self.bit_error_rise().is_none()),
        }
    }

    /// The most symbols that were corrected in one codeword, and the most that can be.
    pub fn worst_codeword(&self) -> Option<(u8, u8)> {
        let (phy, histogram) = (self.phy()?, &self.bit_errors()?.histogram);
        let symbols = |bin: usize| phy.bins.get(bin).copied().unwrap_or(bin as u8);
        let most = phy.fec.and_then(|fec| fec.correctable_symbols())?;
        Some((symbols(histogram.iter().rposition(|&codewords| codewords > 0)?).min(most), most))
    }

    /// One value, or one for each lane, or none if the port does not give it.
    pub fn gauge(&self, gauge: Gauge) -> Vec<f64> {
        let firmware = self.node.firmware.as_deref();
        let value = match gauge.spec().source {
            GaugeSource::Rate(stage) => self.bit_error_rate(stage),
            GaugeSource::Errors(ErrorStage::Raw) => {
                return self
                    .phy()
                    .iter()
                    .flat_map(|phy| &phy.errors.raw)
                    .map(|&it| it as f64)
                    .collect();
            }
            GaugeSource::Errors(stage) => {
                self.phy().and_then(|it| it.errors.count(stage)).map(|it| it as f64)
            }
            GaugeSource::FecMargin => {
                self.worst_codeword().map(|(worst, most)| (most - worst).into())
            }
            GaugeSource::Module(monitor) => {
                let values = self.module().into_iter().flat_map(|it| &it.sensor(monitor).values);
                return values.map(|&value| rounded(value)).collect();
            }
            GaugeSource::ChipTemperature => firmware.and_then(|it| it.celsius).map(f64::from),
            GaugeSource::Uptime => firmware.and_then(|it| it.uptime).map(|it| it.as_secs_f64()),
        };
        value.into_iter().collect()
    }

    /// All that is known of the physical layer, as names and values for people. They are safe for a terminal.
    pub fn physical_rows(&self) -> Vec<(String, String)> {
        let texts =
            TEXTS.iter().filter_map(|(name, text)| Some((name.replace('_', " "), text(self)?)));
        let window = self.bit_errors().map(|it| it.window).filter(|it| !it.is_zero());
        let window = window.map(|it| ("rates are over".to_owned(), span(it)));
        let gauges = Gauge::ALL.iter().map(|&gauge| (gauge, self.gauge(gauge)));
        let gauges = gauges.filter(|(_, values)| !values.is_empty()).map(|(gauge, values)| {
            let text = match gauge {
                Gauge::Uptime => span(std::time::Duration::from_secs_f64(values[0])),
                _ => gauge.text(&values),
            };
            (gauge.to_string(), text)
        });
        let histogram = self.bit_errors().map(|errors| {
            let used = errors.histogram.iter().rposition(|&it| it > 0).map_or(0, |last| last + 1);
            let bins = Vec::from_iter(errors.histogram[..used].iter().map(u64::to_string));
            ("FEC histogram".to_owned(), bins.join(", "))
        });
        let chassis = self.node.firmware.as_ref().and_then(|it| it.chassis.as_ref());
        let chassis = chassis.and_then(chassis::identity).map(|it| ("switch".to_owned(), it));
        let rows = texts
            .chain(chassis)
            .chain(window)
            .chain(gauges)
            .chain(histogram)
            .filter(|it| !it.1.is_empty());
        rows.map(|(name, text)| (name, printable(&text).into_owned())).collect()
    }
}

/// A module's value or limit, without the stray digits that widening adds. Both must be rounded
/// alike, or a value that is at its limit would seem to be beyond it.
pub(super) fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}
