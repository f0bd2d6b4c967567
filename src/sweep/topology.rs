//! Where a scan's nodes and links come from, and the passes over the subnet that each way takes.

use rustc_hash::FxHashSet;

use super::builder::{self, ScanBuilder};
use super::hints::{Asks, Hints};
use super::{Error, Sweeper};
use crate::model::{Coverage, Guid, PortScope, Scan, Source};

#[derive(Clone, Copy)]
pub enum Topology<'a> {
    /// From probing every link.
    Discover,
    /// From an earlier scan. Every link in scope is asked for its state and rate, and is probed unless the
    /// counters at both ends prove that it has not gone down since.
    Confirm(&'a Scan),
    /// From an earlier scan. No link is asked about until some counter suggests a change.
    Trust(&'a Scan),
    /// From a file, which is not checked at all.
    Given(&'a Scan),
    /// From a discovery a moment ago, whose scope left out some of the ports that are wanted now.
    JustFound(&'a Scan),
}

impl<'a> Topology<'a> {
    /// The quickest way that this earlier scan allows for.
    pub fn reusing(scan: &'a Scan) -> Self {
        let is_file = scan.source.is_foreign() || scan.source == Source::Cache;
        match is_file || scan.coverage == Coverage::Partial || scan.was_stopped() {
            true => Self::Given(scan),
            false => Self::Trust(scan),
        }
    }
}

impl Sweeper {
    /// Finds the nodes and links as `topology` says, and reads the ports in scope. `located` holds the
    /// problems from querying the local ports, and `routed` is the node that `-D` leads to.
    pub(super) fn find_and_read(
        &mut self,
        topology: Topology,
        located: &ScanBuilder,
        routed: Option<Guid>,
    ) -> Result<ScanBuilder, Error> {
        let is_discovery = matches!(topology, Topology::Discover);
        self.subnets.iter_mut().for_each(|subnet| subnet.begin(&self.options, is_discovery));
        let (known, source, asks) = match topology {
            Topology::Discover => return self.pass(located, &Hints::none(), routed),
            Topology::Given(known) => return self.read_given(located, known, routed),
            Topology::JustFound(found) => {
                let mut whole = Scan { coverage: Coverage::Whole, ..found.clone() };
                whole
                    .nodes
                    .iter_mut()
                    .flat_map(|it| &mut it.ports)
                    .for_each(|it| it.scope = PortScope::In);
                let mut builder = self.read_given(located, &whole, routed)?;
                builder.scan.source = found.source;
                return Ok(builder);
            }
            // Checking routes needs every link of the subnet, but a partial scan would confirm only some.
            Topology::Confirm(_) if self.options.scope.is_limited() && self.options.routes => {
                return self.find_and_read(Topology::Discover, located, routed);
            }
            Topology::Confirm(known) if self.options.scope.is_limited() => {
                return match self.confirm_named(located, known) {
                    Some(builder) => Ok(builder),
                    None => self.find_and_read(Topology::Discover, located, routed),
                };
            }
            Topology::Confirm(known) => (known, Source::Confirmed, Asks::All),
            Topology::Trust(known) => (known, Source::Reread, Asks::Only(FxHashSet::default())),
        };
        let hints = Hints::of(known, asks);
        let mut builder = self.pass(located, &hints, routed)?;
        builder.scan.source = source;
        // If a link from the hints was wrong, a node can seem to be in two places. A new discovery problem,
        // other than a silent neighbour, therefore leads to a full discovery.
        let is_sound =
            |it: &ScanBuilder| it.scan.has_only_dead_ends() || !known.has_only_dead_ends();
        if builder.halt.is_none()
            && is_sound(&builder)
            && let Some(second) = hints.after(&builder.scan)
        {
            self.subnets.iter_mut().for_each(|subnet| subnet.expect_new_lids(&self.options));
            builder = self.pass(located, &second, routed)?;
            builder.scan.source = Source::Confirmed;
        }
        if builder.halt.is_none() && !is_sound(&builder) {
            return self.find_and_read(Topology::Discover, located, routed);
        }
        builder.scan.discovered = known.discovered;
        Ok(builder)
    }

    /// Walks every subnet once, and reads the ports in scope that the hints have no result for.
    fn pass(
        &mut self,
        located: &ScanBuilder,
        hints: &Hints,
        routed: Option<Guid>,
    ) -> Result<ScanBuilder, Error> {
        let (mut builder, scope) = (located.clone(), &self.options.scope);
        let target = scope.port_guid.or(routed).filter(|_| !scope.has_names());
        let parts =
            self.each(|subnet, options, tell| subnet.discover(options, hints, target, tell));
        for (part, subnet) in parts.into_iter().zip(&self.subnets) {
            builder.add(part, subnet.is_distinct);
        }
        self.name_and_select(&mut builder, routed)?;
        if self.options.scope.has_targets() && builder.halt.is_none() {
            self.read(&mut builder, hints);
        }
        hints.add_results(&mut builder.scan);
        Ok(builder)
    }

    fn read_given(
        &mut self,
        located: &ScanBuilder,
        known: &Scan,
        routed: Option<Guid>,
    ) -> Result<ScanBuilder, Error> {
        let mut builder =
            ScanBuilder { scan: builder::topology_of(known), halt: located.halt.clone() };
        builder.scan.problems.extend(located.scan.problems.iter().cloned());
        self.name_and_select(&mut builder, routed)?;
        self.read(&mut builder, &Hints::of(known, Asks::All));
        Ok(builder)
    }

    fn read(&mut self, builder: &mut ScanBuilder, hints: &Hints) {
        let parts =
            self.each(|subnet, options, tell| subnet.read(options, hints, &builder.scan, tell));
        parts.into_iter().for_each(|part| builder.add(part, false));
    }

    /// Confirms only the cables that the user named. `None` if anything about them is in doubt,
    /// since the routes that a probe would take have not been confirmed.
    fn confirm_named(&mut self, located: &ScanBuilder, known: &Scan) -> Option<ScanBuilder> {
        let judged = |scan: &Scan| {
            let ports = scan.all_ports().filter(|(_, port)| port.is_judged());
            Vec::from_iter(ports.map(|(node, port)| (node.port_id(port), port.peer, port.link)))
        };
        let mut before = ScanBuilder { scan: builder::topology_of(known), halt: None };
        self.name_and_select(&mut before, None).ok()?;
        let has_all_targets =
            matches!(&before.scan.coverage, Coverage::Selected(it) if it.unmatched.is_empty());
        let before =
            Some(judged(&before.scan)).filter(|ports| has_all_targets && !ports.is_empty())?;
        let hints = Hints::of(known, Asks::Only(before.iter().map(|(id, ..)| *id).collect()));
        let mut builder = self.pass(located, &hints, None).ok()?;
        let scan = &mut builder.scan;
        let is_proven =
            judged(scan) == before && scan.problems.is_empty() && hints.after(scan).is_none();
        (scan.source, scan.discovered) = (Source::Confirmed, known.discovered);
        if let Coverage::Selected(selection) = &mut scan.coverage {
            selection.found_all_nodes = false;
        }
        (is_proven || builder.halt.is_some()).then_some(builder)
    }
}
