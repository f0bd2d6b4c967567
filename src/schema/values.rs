//! How single values of the document are written and read.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::{Error, IgnoredAny, IntoDeserializer, MapAccess, Unexpected, Visitor, value};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::unknown::pass_over;
use crate::files::quoted;
use crate::model::{
    Basis, Closure, Counter, CounterSet, Guid, Kind, ManagerState, Medium, NodeKind, PhysicalState,
    PortNumber, PortState, ProblemKind, Severity, Source, Speed, Status, Topic, Width, Work,
};

/// A string that is not copied unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A value that the document calls by name.
pub trait Named: Sized {
    /// What a name stands for, such as `counter`, for the notice about an unknown name.
    const WHAT: &str;
    fn from_name(name: &str) -> Option<Self>;
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error>;
}

macro_rules! named {
    ($($type:ty, $what:literal, $from_name:expr, $write:expr;)*) => {$(
        impl Named for $type {
            const WHAT: &str = $what;
            fn from_name(name: &str) -> Option<Self> {
                $from_name(name)
            }
            fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                $write(self, out)
            }
        }
    )*};
}

named! {
    Counter, "counter", Counter::from_name, displayed;
    NodeKind, "node type", NodeKind::from_name, displayed;
    PortState, "port state", PortState::from_name, displayed;
    PhysicalState, "physical state", PhysicalState::from_name, displayed;
    Width, "width", Width::from_name, displayed;
    Speed, "speed", Speed::from_name, displayed;
    Kind, "kind of finding", Kind::from_name, displayed;
    Severity, "severity", Severity::from_name, displayed;
    Status, "status", variant, Serialize::serialize;
    Closure, "way to close a finding", variant, Serialize::serialize;
    ProblemKind, "kind of problem", variant, Serialize::serialize;
    Medium, "medium", variant, Serialize::serialize;
    Basis, "basis of a finding", variant, Serialize::serialize;
        Topic, "topic of a finding", variant, Serialize::serialize;
    Work, "kind of repair", variant, Serialize::serialize;
        ManagerState, "state of a subnet manager", variant, Serialize::serialize;
    Source, "source", variant, Serialize::serialize;
}

fn displayed<S: Serializer>(value: &impl Display, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(value)
}

fn variant<'a, T: Deserialize<'a>>(name: &'a str) -> Option<T> {
    T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name)).ok()
}

fn look_up<T: Named>(name: &str) -> Option<T> {
    T::from_name(name).or_else(|| {
        pass_over(T::WHAT, name);
        None
    })
}

/// A name. It holds `None` for `null`, and for a name from a later release.
#[derive(Clone, Copy)]
pub struct Name<T>(pub Option<T>);

impl<T> From<T> for Name<T> {
    fn from(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Named> Serialize for Name<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.write(out),
            None => out.serialize_none(),
        }
    }
}

impl<'de, T: Named> Deserialize<'de> for Name<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Option::<Text>::deserialize(input)?.and_then(|name| look_up(&name.0))))
    }
}

impl Serialize for CounterSet {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(Counter::name))
    }
}

impl<'de> Deserialize<'de> for CounterSet {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Vec::<Name<Counter>>::deserialize(input)?.into_iter().filter_map(|it| it.0).collect())
    }
}

/// An object whose keys are counters' names.
pub struct ByCounter<T>(pub Vec<(Counter, T)>);

impl<T: Serialize> Serialize for ByCounter<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(counter, value)| (counter.name(), value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByCounter<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(ByCounterVisitor(PhantomData))
    }
}

struct ByCounterVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ByCounterVisitor<T> {
    type Value = ByCounter<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object whose keys are counters' names")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<ByCounter<T>, A::Error> {
        let (mut values, mut seen) = (Vec::with_capacity(Counter::COUNT), CounterSet::EMPTY);
        while let Some(Text(name)) = entries.next_key()? {
            match look_up::<Counter>(&name) {
                None => drop(entries.next_value::<IgnoredAny>()?),
                Some(counter) if seen.contains(counter) => {
                    return Err(Error::duplicate_field(counter.name()));
                }
                Some(counter) => {
                    seen.insert(counter);
                    values.push((counter, entries.next_value()?));
                }
            }
        }
        Ok(ByCounter(values))
    }
}

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Guid {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(input)?;
        let guid = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        guid.map(Self).ok_or_else(|| Error::custom(format!("{} is not a GUID", quoted(&text))))
    }
}

impl Serialize for PortNumber {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u8(self.0)
    }
}

/// 255 is refused, since on the wire it would stand for all ports.
impl<'de> Deserialize<'de> for PortNumber {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = u64::deserialize(input)?;
        let port = u8::try_from(number).ok().map(Self).filter(|&it| it <= Self::MAX);
        port.ok_or_else(|| Error::invalid_value(Unexpected::Unsigned(number), &"at most 254"))
    }
}

/// A time, written with this many decimal places of a second.
#[derive(Clone, Copy, Deserialize)]
pub struct Time<const PLACES: usize>(pub Timestamp);

impl<const PLACES: usize> Serialize for Time<PLACES> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{:.PLACES$}", self.0))
    }
}

/// A length of time in seconds, which is read to the microsecond.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

impl From<Seconds> for f64 {
    fn from(seconds: Seconds) -> Self {
        seconds.0.as_secs_f64()
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        /// More than lies between any two timestamps.
        const LONGEST: f64 = 1e12;
        match seconds {
            0.0..=LONGEST => Ok(Self(Duration::from_micros((seconds * 1e6).round() as u64))),
            _ => Err(format!("{seconds} is not a length of time")),
        }
    }
}

/// An array whose items are made one by one as they are written, so that a large scan is never held twice.
pub struct Stream<'a, T>(RefCell<Box<dyn Iterator<Item = T> + 'a>>);

impl<'a, T> Stream<'a, T> {
    pub fn new(items: impl Iterator<Item = T> + 'a) -> Self {
        Self(RefCell::new(Box::new(items)))
    }

    pub fn items(self) -> impl Iterator<Item = T> {
        self.0.into_inner()
    }
}

impl<T: Serialize> Serialize for Stream<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(&mut *self.0.borrow_mut())
    }
}

impl<'de, 'a, T: Deserialize<'de> + 'a> Deserialize<'de> for Stream<'a, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::new(Vec::deserialize(input)?.into_iter()))
    }
}
