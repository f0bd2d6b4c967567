//! What `--phy` has read, as a line of JSON for each node and port.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::{Firmware, Guid, Increases, Physical, PortId, PortNumber, Scan};
use crate::schema::physical::{ModuleRecord, PhyRecord, StatusRecord};
use crate::state::State;

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Line {
    guid: Guid,
    firmware: Option<Firmware>,
    port: PortNumber,
    /// Whether the last scan has read it, and whether it is the port's baseline.
    current: bool,
    baseline: bool,
    phy: Option<PhyRecord>,
    module: Option<ModuleRecord>,
    status: Option<StatusRecord>,
}

pub fn encode(state: &State) -> Result<Vec<u8>> {
    let line = |id: PortId, it: &Physical, current: bool, baseline: bool| {
        let rise = state.increases.get(&id).and_then(|it| it.bit_errors.as_deref());
        Line {
            guid: id.node,
            firmware: None,
            port: id.port,
            current,
            baseline,
            phy: it.phy.as_ref().map(|phy| PhyRecord::new(phy, rise.filter(|_| current))),
            module: it.module.as_ref().map(ModuleRecord::new),
            status: it.status.as_ref().map(StatusRecord::new),
        }
    };
    let is_same = |a: Option<&Arc<Physical>>, b| a.is_some_and(|a| Arc::ptr_eq(a, b));
    let nodes = state.scan.nodes.iter().filter_map(|node| {
        let firmware = Some(Firmware::clone(node.firmware.as_ref()?));
        Some(Line { guid: node.guid, firmware, ..Line::default() })
    });
    let current = state.scan.all_ports().filter_map(|(node, port)| {
        let (id, it) = (node.port_id(port), port.physical.as_ref()?);
        Some(line(id, it, true, is_same(state.bit_errors.get(&id), it)))
    });
    let mut earlier = Vec::from_iter(state.bit_errors.iter().filter(|&(&id, it)| {
        !is_same(state.scan.port(id).and_then(|(_, port)| port.physical.as_ref()), it)
    }));
    // Sorting keeps the bytes the same when the data is the same, so that the store need not write the part
    // again.
    earlier.sort_by_key(|(id, _)| *id);
    let earlier = earlier.into_iter().map(|(&id, it)| line(id, it, false, true));
    let mut bytes = Vec::new();
    for line in nodes.chain(current).chain(earlier) {
        serde_json::to_writer(&mut bytes, &line)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// Adds the values to the `scans` and the `increases`, and returns the baselines.
pub fn decode(
    bytes: &[u8],
    mut scans: Vec<&mut Scan>,
    increases: &mut Increases,
) -> Result<FxHashMap<PortId, Arc<Physical>>> {
    let mut baselines = FxHashMap::default();
    for line in serde_json::Deserializer::from_slice(bytes).into_iter::<Line>() {
        let Line { guid, firmware, port, current, baseline, phy, module, status } = line?;
        let id = PortId { node: guid, port };
        if let Some(firmware) = firmware.map(Arc::new) {
            for scan in &mut scans {
                let node = scan.node_index(guid).map(|index| &mut scan.nodes[index]);
                node.into_iter().for_each(|node| node.firmware = Some(Arc::clone(&firmware)));
            }
            continue;
        }
        if let Some(increase) = increases.get_mut(&id).filter(|_| current) {
            increase.bit_errors = phy.as_ref().and_then(PhyRecord::rise).map(Box::new);
        }
        let physical = Arc::new(Physical {
            phy: phy.map(|it| it.phy()),
            module: module.and_then(ModuleRecord::module),
            status: status.map(StatusRecord::status),
        });
        for port in scans.iter_mut().filter(|_| current).filter_map(|scan| scan.port_mut(id)) {
            port.physical = Some(Arc::clone(&physical));
        }
        baselines.extend(baseline.then_some((id, physical)));
    }
    Ok(baselines)
}
