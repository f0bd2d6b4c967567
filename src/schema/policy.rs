//! A policy as a record, so that a memory can be judged as the site's own runs judge it.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::records::NodeRecord;
use super::unknown::pass_over;
use super::values::Name;
use crate::config::thresholds;
use crate::model::{
    CounterSet, Coverage, Expected, IgnoreRule, Node, Plan, PlannedCable, PlannedEnd, PlannedRate,
    Policy, PortSelector, Scan, Selector, Severity, Speed, Width,
};

/// The record of a policy. `P` is the type of a port, as in `Document`.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct PolicyRecord<P> {
    #[serde(default)]
    limits: Vec<String>,
    #[serde(default)]
    suppressed: CounterSet,
    #[serde(default)]
    known_problems: Vec<RuleRecord>,
    fail_on: Option<Name<Severity>>,
    plan: Option<Vec<RowRecord>>,
    topology: Option<Vec<NodeRecord<P>>>,
    topology_is_partial: Option<bool>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct RuleRecord {
    port: String,
    peer: Option<String>,
    counters: Option<CounterSet>,
    until: Option<Date>,
    comment: String,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct RowRecord {
    row: usize,
    /// The node, the port and the rack of each end.
    between: [(String, Option<String>, String); 2],
    cable: String,
    /// Of the first end.
    counts_adapters: Option<bool>,
    /// The width, the speed, and whether the plan gave only Gb/s.
    rate: Option<(Name<Width>, Name<Speed>, bool)>,
}

impl<P> PolicyRecord<P> {
    pub fn new(policy: &Policy, nodes: impl FnOnce(&Scan) -> Vec<NodeRecord<P>>) -> Self {
        let rule = |it: &IgnoreRule| RuleRecord {
            port: it.port.text().to_owned(),
            peer: it.peer.as_ref().map(|peer| peer.text().to_owned()),
            counters: it.counters,
            until: it.until,
            comment: it.comment.clone(),
        };
        let row = |it: &PlannedCable| RowRecord {
            row: it.row,
            between: it
                .ends
                .clone()
                .map(|end| (end.node, end.port.map(|it| it.to_string()), end.rack)),
            cable: it.label.clone(),
            counts_adapters: it.ends[0].counts_adapters.then_some(true),
            rate: it.rate.map(|rate| (rate.width.into(), rate.speed.into(), rate.is_number)),
        };
        let topology = policy.expected_topology();
        Self {
            limits: policy.limits.iter().map(ToString::to_string).collect(),
            suppressed: policy.suppressed,
            known_problems: policy.ignore.iter().map(rule).collect(),
            fail_on: Some(policy.fail_on.into()),
            plan: match &policy.expected {
                Some(Expected::Plan(plan)) => Some(plan.cables.iter().map(row).collect()),
                _ => None,
            },
            topology: topology.map(|scan| nodes(scan)),
            topology_is_partial: topology.and_then(|scan| scan.is_partial().then_some(true)),
        }
    }

    pub fn policy(
        self,
        nodes: impl FnOnce(Vec<NodeRecord<P>>) -> Result<Vec<Node>, String>,
    ) -> Result<Policy, String> {
        let limit = |text: &String| {
            thresholds::parse_assignment(text).inspect_err(|_| pass_over("limit", text)).ok()
        };
        let selector =
            |text: &str| text.parse::<Selector>().map_err(|why| format!("a known problem: {why}"));
        let rule = |it: RuleRecord| {
            let (port, peer) = (selector(&it.port)?, it.peer.as_deref().map(selector).transpose()?);
            Ok(IgnoreRule {
                port,
                peer,
                counters: it.counters,
                until: it.until,
                comment: it.comment,
            })
        };
        let end =
            |(node, port, rack): (String, Option<String>, String), counts_adapters| PlannedEnd {
                node,
                counts_adapters,
                port: port.and_then(|text| PortSelector::parse(&text).ok()),
                rack,
            };
        let row = |it: RowRecord| PlannedCable {
            row: it.row,
            ends: {
                let [near, far] = it.between;
                [end(near, it.counts_adapters == Some(true)), end(far, false)]
            },
            label: it.cable,
            rate: it.rate.and_then(|(width, speed, is_number)| {
                Some(PlannedRate { width: width.0?, speed: speed.0?, is_number })
            }),
        };
        let coverage = if self.topology_is_partial == Some(true) {
            Coverage::Partial
        } else {
            Coverage::Whole
        };
        let expected = match (self.plan, self.topology) {
            (Some(rows), _) => {
                Some(Expected::Plan(Plan { cables: rows.into_iter().map(row).collect() }.into()))
            }
            (None, Some(records)) => Some(Expected::Topology(
                Scan { nodes: nodes(records)?, coverage, ..Scan::default() }.into(),
            )),
            (None, None) => None,
        };
        Ok(Policy {
            limits: self.limits.iter().filter_map(limit).collect(),
            suppressed: self.suppressed,
            ignore: self.known_problems.into_iter().map(rule).collect::<Result<_, String>>()?,
            expected,
            fail_on: self.fail_on.and_then(|name| name.0).unwrap_or_default(),
            ..Policy::default()
        })
    }
}
