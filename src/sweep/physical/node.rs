//! The vendor requests to one node: their order, and what to make of each answer.

use std::collections::VecDeque;

use super::PhysicalScan;
use crate::engine::Failure;
use crate::model::{
    BitErrors, Fec, LinkStatus, Medium, Module, Node, NodeKind, Phy, Physical, Port, PortNumber,
    Problem, ProblemKind, ReadTime, Scan,
};
use crate::sweep::driver::Response;
use crate::sweep::hints::has_stayed_up;
use crate::wire::nvidia::{
    self, ChassisPage, GeneralInfo, Operation, Page, PortIndex, Register, VendorQuery,
};
use crate::wire::{Reply, Status};

/// A node that has answered is given up when one request stays unanswered this often.
const MOST_TRIES: u8 = 3;
/// The highest local port of any chip that mstlink knows.
const LAST_LOCAL_PORT: u8 = 148;
/// The bits of a MAD status that give the reason for a refusal. All are set if the device has no such port.
const REASON: u16 = 0x1C;

/// One request. A port is given by its index in [`NodeRead::ports`].
#[derive(Clone, Copy, PartialEq)]
enum Step {
    General,
    Temperature,
    Chassis(ChassisPage),
    IbPort(u8),
    Lanes(usize),
    Page(Page, usize),
    /// Not a request: at this point the answers so far are checked to see whether the ports were addressed by
    /// the right numbers, which decides what is asked next.
    CheckNumbering,
}

struct PortPages<'a> {
    port: &'a Port,
    index: PortIndex,
    /// Why its pages cannot be trusted.
    fault: Option<String>,
    /// What the last scan read, if the link has stayed up since.
    earlier: Option<&'a Physical>,
    found: Physical,
}

pub struct NodeRead<'a> {
    pub node: &'a Node,
    ports: Vec<PortPages<'a>>,
    steps: VecDeque<Step>,
    tries: u8,
    info: Option<GeneralInfo>,
    has_asked_for_map: bool,
    /// The bins of each FEC mode, which are asked for once.
    bins: Vec<(Option<Fec>, Vec<u8>)>,
    is_lacking: bool,
    problems: Vec<Problem>,
}

impl<'a> NodeRead<'a> {
    /// `None` if no port of the node on this subnet was read, and so confirmed to own its LID.
    /// `known` is the last scan.
    pub fn new([scan, known]: [&'a Scan; 2], node: &'a Node, subnet: u8) -> Option<Self> {
        let has_cage = |port: &&Port| {
            port.number != PortNumber::MANAGEMENT
                && !scan.peer(port).is_some_and(|(far, _)| {
                    far.is_aggregation_node()
                        || far.kind == NodeKind::Router && far.is_joined_inside(node)
                })
        };
        let ports = node.ports.iter().filter(|it| it.reading().is_some() && it.subnet == subnet);
        let ports = Vec::from_iter(ports.filter(has_cage).map(|port| PortPages {
            port,
            // Each port of an adapter answers as a device of its own.
            index: if node.is_switch() {
                PortIndex::Ib(port.number.0)
            } else {
                PortIndex::Local(1)
            },
            fault: None,
            earlier: unchanged(known, node, port),
            found: Physical::default(),
        }));
        let (info, bins, problems) = Default::default();
        let (steps, has_asked_for_map) = ([Step::General].into(), !node.is_switch());
        let read = Self {
            node,
            ports,
            steps,
            tries: 0,
            info,
            has_asked_for_map,
            bins,
            is_lacking: false,
            problems,
        };
        (!read.ports.is_empty()).then_some(read)
    }

    /// The request that is due, and the port whose LID it goes to.
    pub fn query(&self) -> Option<(VendorQuery, &'a Port)> {
        let (query, place) = match *self.steps.front()? {
            Step::General => (VendorQuery::GeneralInfo, 0),
            Step::Temperature => (VendorQuery::ChipTemperature, 0),
            Step::Chassis(page) => (VendorQuery::Chassis(page), 0),
            Step::IbPort(local) => (VendorQuery::IbPort(local), 0),
            Step::Lanes(place) => match self.ports[place].index {
                PortIndex::Local(port) | PortIndex::Ib(port) => (VendorQuery::Lanes(port), place),
            },
            Step::Page(page, place) => (VendorQuery::Port(page, self.ports[place].index), place),
            Step::CheckNumbering => return None,
        };
        Some((query, self.ports[place].port))
    }

    pub fn handle(&mut self, time: ReadTime, response: &Response) {
        let Some(step) = self.steps.pop_front() else { return };
        self.tries += 1;
        match (response, step) {
            (Ok(Reply { status: Status::Ok, data }), _) => {
                if let Some(data) = data.first_chunk() {
                    self.record(step, time, data);
                }
            }
            (Ok(Reply { status, .. }), _) => self.handle_refusal(step, *status),
            // Do not retry: each request with the wrong key may make the node send a trap to the subnet
            // manager.
            (Err(Failure::Silent { .. }), Step::General) => {
                self.give_up("no reply to the first request; if it needs a VS_Key, give --keys");
            }
            (Err(Failure::Silent { .. }), _) if self.tries < MOST_TRIES => {
                return self.steps.push_front(step);
            }
            (Err(Failure::Silent { .. }), _) => self.give_up("it stopped answering"),
            (Err(failure), _) => self.give_up(&failure.to_string()),
        }
        self.tries = 0;
        while let Some(step) = self.steps.front().copied().filter(|&step| !self.is_due(step)) {
            self.steps.pop_front();
            if step == Step::CheckNumbering {
                self.check_numbering();
            }
        }
    }

    /// Moves the results and problems of this node into `scan`.
    pub fn file(self, scan: &mut PhysicalScan) {
        scan.lacking += usize::from(self.is_lacking);
        scan.problems.extend(self.problems);
        scan.nodes.extend(self.info.map(|info| (self.node.guid, info.firmware.into())));
        for PortPages { port, fault, mut found, .. } in self.ports {
            let id = self.node.port_id(port);
            found.phy.take_if(|phy| phy.errors.symbol.is_none());
            match fault {
                Some(fault) => {
                    scan.problems.push(Problem::at_port(id, ProblemKind::Details, fault))
                }
                None if found == Physical::default() => {}
                None => scan.ports.push((id, port.peer, found.into())),
            }
        }
    }

    fn linked(&self) -> impl Iterator<Item = usize> + use<> {
        let places = self.ports.iter().enumerate().filter(|(_, it)| it.port.link.is_up());
        Vec::from_iter(places.map(|(place, _)| place)).into_iter()
    }

    /// Queues the request for the state of every link. It comes first because comparing it with PortInfo
    /// shows whether the chip's ports are being addressed by the right numbers.
    fn ask_for_states(&mut self) {
        for port in &mut self.ports {
            port.found.phy = port
                .earlier
                .and_then(|earlier| earlier.phy.as_ref())
                .map(|phy| Phy { errors: BitErrors::default(), ..phy.clone() });
        }
        self.steps.extend(self.linked().map(|place| Step::Page(Page::Operation, place)));
        self.steps.push_back(Step::CheckNumbering);
    }

    fn check_numbering(&mut self) {
        if !self.has_asked_for_map && self.ports.iter().any(|port| port.fault.is_some()) {
            self.has_asked_for_map = true;
            self.ports.iter_mut().for_each(|port| port.earlier = None);
            self.steps.extend((1..=LAST_LOCAL_PORT).map(Step::IbPort));
            return self.ask_for_states();
        }
        if self.ports.iter().any(|it| matches!(it.index, PortIndex::Local(_))) {
            let unmapped = self.ports.iter_mut().filter(|it| matches!(it.index, PortIndex::Ib(_)));
            for port in unmapped.filter(|it| it.port.link.is_up()) {
                port.fault =
                    Some("physical layer: the chip's port table does not list this port".into());
            }
        }
        let pages = [Page::Statistics, Page::HistogramBins, Page::Histogram, Page::LinkDown];
        self.steps
            .extend(self.linked().flat_map(|place| pages.map(|page| Step::Page(page, place))));
        let module = |place| {
            [Step::Lanes(place), Step::Page(Page::Module, place), Step::Page(Page::Status, place)]
        };
        self.steps.extend((0..self.ports.len()).flat_map(module));
        self.steps.extend(
            ChassisPage::FIXED.map(Step::Chassis).into_iter().filter(|_| self.node.is_switch()),
        );
    }

    fn is_due(&self, step: Step) -> bool {
        let (Step::Page(_, place) | Step::Lanes(place)) = step else {
            return step != Step::CheckNumbering;
        };
        let PortPages { port, index, fault, earlier, found } = &self.ports[place];
        let (fec, is_local) =
            (found.phy.as_ref().and_then(|it| it.fec), matches!(index, PortIndex::Local(_)));
        // Once the map from InfiniBand port numbers to the chip's local ones is known, a port that is not in
        // it cannot be addressed.
        let is_mapped =
            is_local || self.ports.iter().all(|it| matches!(it.index, PortIndex::Ib(_)));
        match step {
            Step::Page(Page::Operation, _) => is_mapped && earlier.is_none(),
            _ if fault.is_some() || !is_mapped => false,
            Step::Page(Page::HistogramBins | Page::LinkDown, _) | Step::Lanes(_)
                if earlier.is_some() =>
            {
                false
            }
            Step::Page(Page::HistogramBins, _) => self.bins_of(fec).is_none(),
            Step::Page(Page::Histogram, _) => {
                !self.bins_at(place).is_empty()
                    && found.phy.as_ref().is_some_and(|it| it.errors.histogram.is_empty())
            }
            Step::Page(Page::Module, _) => found.module.is_none(),
            Step::Page(Page::Status, _) => {
                port.link.is_up()
                    || found.module.as_ref().is_some_and(|it| it.medium != Medium::Unplugged)
            }
            Step::Lanes(_) => is_local && port.link.is_up(),
            _ => true,
        }
    }

    /// The fewest corrected symbols that each bin of a port's histogram stands for.
    fn bins_at(&self, place: usize) -> Vec<u8> {
        let PortPages { earlier, found, .. } = &self.ports[place];
        match earlier.and_then(|it| it.phy.as_ref()) {
            Some(phy) if phy.bins.is_empty() => (0..).take(phy.errors.histogram.len()).collect(),
            Some(phy) => phy.bins.clone(),
            None => {
                self.bins_of(found.phy.as_ref().and_then(|it| it.fec)).unwrap_or_default().into()
            }
        }
    }

    fn bins_of(&self, fec: Option<Fec>) -> Option<&[u8]> {
        self.bins.iter().find(|(mode, _)| *mode == fec).map(|(_, bins)| &bins[..])
    }

    fn record(&mut self, step: Step, time: ReadTime, data: &Register) {
        match (step, &mut self.info) {
            (Step::General, _) => {
                let info = self.info.insert(GeneralInfo::parse(data));
                info.firmware.read_at = time.wall;
                self.is_lacking = !info.has_registers;
                if info.has_registers {
                    self.steps.push_back(Step::Temperature);
                    self.ask_for_states();
                }
            }
            (Step::Temperature, Some(info)) => nvidia::parse_temperature(data, &mut info.firmware),
            (Step::Chassis(page), Some(info)) => {
                let chassis = info.firmware.chassis.get_or_insert_default();
                page.parse(data, chassis);
                let fans = chassis.fans.iter().filter(|_| page == ChassisPage::Fans);
                self.steps.extend(fans.map(|fan| Step::Chassis(ChassisPage::FanSpeed(fan.number))));
            }
            (Step::IbPort(local), _) => {
                let number = nvidia::parse_ib_port(data).map(PortNumber);
                let mut ports = self.ports.iter_mut().filter(|it| Some(it.port.number) == number);
                if let Some(port) = ports.find(|it| matches!(it.index, PortIndex::Ib(_))) {
                    port.index = PortIndex::Local(local);
                }
            }
            (Step::Lanes(place), _) => {
                if let Some(phy) = &mut self.ports[place].found.phy {
                    phy.module_lanes = Some(nvidia::parse_lanes(data));
                }
            }
            (Step::Page(page, place), _) => self.record_page(page, place, data),
            _ => {}
        }
    }

    fn record_page(&mut self, page: Page, place: usize, data: &Register) {
        let Some(info) = &self.info else { return };
        let fec = self.ports[place].found.phy.as_ref().and_then(|phy| phy.fec);
        let bins = if page == Page::Histogram { self.bins_at(place) } else { Vec::new() };
        let PortPages { port, index, fault, earlier, found } = &mut self.ports[place];
        let width = usize::from(port.link.width.and_then(|width| width.lanes()).unwrap_or(0));
        match (page, &mut found.phy) {
            (Page::Operation, phy) => {
                let operation = Operation::parse(data);
                let module_lanes = matches!(index, PortIndex::Local(_)).then(Vec::new);
                *phy = Some(Phy { fec: Some(operation.fec), module_lanes, ..Phy::default() });
                *fault = (!operation.agrees_with(&port.link)).then(|| {
                    "physical layer: the firmware gives another state, speed or width than PortInfo, so its values are dropped".into()
                });
            }
            (Page::Statistics, Some(phy)) => {
                nvidia::parse_statistics(data, width, info.has_effective_errors, phy);
                let before = earlier.and_then(|it| it.phy.as_ref()).map(|it| &it.errors);
                // Without a new error, no codeword can have needed correction.
                if let Some(before) = before.filter(|it| it.raw == phy.errors.raw) {
                    phy.errors.histogram.clone_from(&before.histogram);
                }
                // A passive cable has no sensors, so the module data of the last scan is reused.
                let is_passive =
                    |module: &&Module| module.sensors.iter().all(|it| it.values.is_empty());
                found.module =
                    earlier.and_then(|it| it.module.as_ref()).filter(is_passive).cloned();
            }
            (Page::HistogramBins, _) => self.bins.push((fec, nvidia::parse_bins(data))),
            (Page::Histogram, Some(phy)) => {
                phy.errors.histogram = nvidia::parse_histogram(data, bins.len());
                phy.bins =
                    if bins.iter().copied().eq(0..bins.len() as u8) { Vec::new() } else { bins };
            }
            (Page::LinkDown, Some(phy)) => phy.down_reason = nvidia::parse_down_reason(data),
            (Page::Module, phy) => {
                let mut lanes =
                    phy.as_ref().and_then(|it| it.module_lanes.clone()).unwrap_or_default();
                if lanes.is_empty() {
                    let first = self.node.first_module_lane(info.device_id, port.number);
                    lanes.extend(
                        first.into_iter().flat_map(|it| it..it + width).map(|it| [it as u8; 2]),
                    );
                }
                found.module = nvidia::parse_module(data, &lanes);
            }
            (Page::Status, _) => {
                let is_notable = |status: &LinkStatus| status.code != 0 || !port.link.is_up();
                found.status = Some(nvidia::parse_status(data)).filter(is_notable);
            }
            _ => {}
        }
    }

    /// Handles a refused request. Most pages are optional, but without the link's state and its statistics
    /// nothing can be checked.
    fn handle_refusal(&mut self, step: Step, status: Status) {
        let is_about_port = matches!(status, Status::Refused(code) if code & REASON == REASON);
        match step {
            Step::Page(Page::Operation | Page::Statistics, place) if is_about_port => {
                self.ports[place].fault = Some(format!("physical layer: {status}"));
            }
            Step::General | Step::Page(Page::Operation | Page::Statistics, _) => {
                self.is_lacking = true;
                self.steps.clear();
            }
            Step::Page(Page::HistogramBins, place) => {
                self.bins
                    .push((self.ports[place].found.phy.as_ref().and_then(|it| it.fec), Vec::new()));
            }
            _ => {}
        }
    }

    fn give_up(&mut self, cause: &str) {
        self.steps.clear();
        let (node, message) = (Some(self.node.guid), format!("physical layer: {cause}"));
        self.problems.push(Problem { node, port: None, kind: ProblemKind::Details, message });
    }
}

/// What the last scan read of a port whose counters prove that its link has stayed up since. Its
/// FEC mode, its lanes and the reason for its last link-down cannot have changed.
fn unchanged<'a>(known: &'a Scan, node: &Node, port: &Port) -> Option<&'a Physical> {
    let (_, before) = known.port(node.port_id(port))?;
    // A switch that is addressed by local port numbers must be asked for those numbers again, so nothing is
    // reused.
    let has_number = !node.is_switch() || before.phy()?.module_lanes.is_none();
    let is_same = (before.peer, before.link) == (port.peer, port.link) && port.link.is_up();
    let has_stayed_up = has_stayed_up(port, before.reading()?, port.reading()?);
    before
        .physical
        .as_deref()
        .filter(|it| it.phy.is_some() && has_number && is_same && has_stayed_up)
}
