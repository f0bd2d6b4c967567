//! Plain data that every other layer shares. Nothing here touches the outside.

mod chassis;
mod codes;
mod counter;
mod coverage;

pub mod diags;
mod event;
mod finding;
mod gauge;
pub mod hostlist;
mod ids;
mod increase;
mod link;
mod manager;
mod node;
mod origin;
mod panel;
mod physical;
mod plan;
mod policy;
mod port;
mod problem;
mod reading;
mod repair;
mod routes;
mod sample;
mod scan;
mod selector;
pub mod text;
mod threshold;
pub mod units;
mod values;

pub use chassis::{Chassis, Fan, FanState, Supply, SupplyState};
pub use codes::{Blame, DownReason, Fec, LinkStatus};
pub use counter::{Counter, CounterSet, Field, Group, Unit};
pub use coverage::{Coverage, Selection};
pub use event::{Event, EventKind};
pub use finding::{Basis, Closure, Finding, Kind, Severity, Status, Suspect, Topic};
pub use gauge::{Bound, Gauge, GaugeSource};
pub use ids::{CableId, Guid, Lid, PortId, PortNumber};
pub use increase::{Counts, Increase, Increases};
pub use link::{Abilities, Link, PhysicalState, PortState, Speed, Width};
pub use manager::{ManagerState, SubnetManager};
pub use node::{Description, Node, NodeKind, host_in, short_host_name};
pub use origin::{PortName, ScanOrigin};
pub use panel::{is_label, managed_host_name};
pub use physical::{
    BitErrors, ErrorStage, Firmware, Medium, Module, ModuleMonitor, Phy, Physical, Sensor,
};
pub use plan::{Plan, PlannedCable, PlannedEnd, PlannedRate};
pub use policy::{Expected, IgnoreRule, Policy};
pub use port::{Port, PortScope, Read, Settings};
pub use problem::{Problem, ProblemKind};
pub use reading::{Capabilities, Counters, ReadTime, Reading};
pub use repair::{Repair, Work};
pub use routes::{Break, Outcome, RouteFault, Routes, Routing, Trace};
pub use sample::{Measure, Sample};
pub use scan::{Manager, Scan, Source};
pub use selector::{Key, PortSelector, Selector, words_of};
pub use threshold::{Limit, Limited, LinkClass, Threshold};
