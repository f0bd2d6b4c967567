//! A limit that the user sets, and the links that it is for.

use std::fmt;
use std::time::Duration;

use super::units::{grouped, span};
use super::{Counter, Gauge, Medium, Node, Port, Speed};

/// One line of a threshold file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub links: LinkClass,
    pub bound: Limited,
}

/// What has a limit, and that limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limited {
    Counter(Counter, Limit),
    Gauge(Gauge, f64),
}

/// The most that a counter may show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// A limit on the increases of the last day if there is a baseline, and otherwise on the total.
    Count(u64),
    /// A limit on the increase in a given time.
    Rate {
        /// How many are allowed.
        count: u64,
        /// In how long.
        per: Duration,
    },
}

impl Limit {
    /// Whether `value`, counted over `span`, is above the limit.
    ///
    /// A total has no time span, so it is compared with the rate's count alone: 10 an hour then allows 10.
    pub fn is_exceeded_by(self, value: u64, span: Option<Duration>) -> bool {
        match (self, span) {
            (Self::Rate { count, per }, Some(span)) => {
                let seen = u128::from(value).saturating_mul(per.as_micros());
                seen > u128::from(count).saturating_mul(span.as_micros())
            }
            (Self::Count(count) | Self::Rate { count, .. }, _) => value > count,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Count(count) => f.write_str(&grouped(count)),
            Self::Rate { count, per } => {
                let unit = match per.as_millis() {
                    1000 => "s",
                    60_000 => "min",
                    3_600_000 => "h",
                    86_400_000 => "d",
                    _ => &span(per),
                };
                write!(f, "{}/{unit}", grouped(count))
            }
        }
    }
}

/// A class of links, or what is known of one link. In a class `None` matches any value, and for a link it
/// means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LinkClass {
    /// True if both ends are switches.
    pub joins_switches: Option<bool>,
    pub speed: Option<Speed>,
    pub medium: Option<Medium>,
}

impl Threshold {
    pub fn for_all_links(counter: Counter, limit: Limit) -> Self {
        Self { links: LinkClass::default(), bound: Limited::Counter(counter, limit) }
    }

    pub fn counter(&self) -> Option<(Counter, Limit)> {
        match self.bound {
            Limited::Counter(counter, limit) => Some((counter, limit)),
            Limited::Gauge(..) => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self.bound {
            Limited::Counter(counter, _) => counter.name(),
            Limited::Gauge(gauge, _) => gauge.name(),
        }
    }

    pub fn needs_phy(&self) -> bool {
        self.counter().is_none() || self.links.medium.is_some()
    }
}

impl fmt::Display for Limited {
    /// The limit alone.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Counter(_, limit) => limit.fmt(f),
            Self::Gauge(_, limit) => write!(f, "{limit:?}"),
        }
    }
}

impl fmt::Display for Threshold {
    /// As a threshold file has it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LinkClass { joins_switches, speed, medium } = self.links;
        let side = joins_switches.map(|it| if it { "switch" } else { "host" }.to_owned());
        let words = [side, speed.map(|it| it.to_string()), medium.map(|it| it.to_string())];
        let bound = self.bound.to_string().replace(',', "");
        match Vec::from_iter(words.into_iter().flatten()).join(" ") {
            class if class.is_empty() => write!(f, "{}={bound}", self.name()),
            class => write!(f, "{}[{class}]={bound}", self.name()),
        }
    }
}

impl LinkClass {
    /// The same for both ends of a cable.
    pub fn of((node, port): (&Node, &Port), far: Option<(&Node, &Port)>) -> Self {
        let modules = [port.module(), far.and_then(|(_, far)| far.module())].into_iter().flatten();
        Self {
            joins_switches: far.map(|(far, _)| far.is_switch() && node.is_switch()),
            speed: port.link.speed,
            medium: modules.map(|it| it.medium).min_by_key(|&medium| medium as u8),
        }
    }

    /// Every class that a link can have, but for those of speeds without a name.
    pub fn all() -> impl Iterator<Item = Self> {
        let media = [None, Some(Medium::Optical), Some(Medium::Copper), Some(Medium::Unplugged)];
        let speeds = Speed::KNOWN.iter().copied().map(Some).chain([None]);
        speeds.flat_map(move |speed| {
            [None, Some(false), Some(true)].into_iter().flat_map(move |joins_switches| {
                media.map(|medium| Self { joins_switches, speed, medium })
            })
        })
    }

    pub fn includes(&self, link: &Self) -> bool {
        (self.joins_switches.is_none() || self.joins_switches == link.joins_switches)
            && (self.speed.is_none() || self.speed == link.speed)
            && (self.medium.is_none() || self.medium == link.medium)
    }

    /// How many things it asks of a link.
    pub fn conditions(&self) -> usize {
        let given = [self.joins_switches.is_some(), self.speed.is_some(), self.medium.is_some()];
        given.into_iter().filter(|&it| it).count()
    }
}
