//! Finds out from a plan's headings which column holds what.

/// What a column says of one end of a cable.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Device,
    Host,
    Adapter,
    Port,
    Rack,
}

const SIDES: [&[&str]; 2] = [
    &["from", "source", "src", "local", "start", "a", "1"],
    &["to", "destination", "dest", "dst", "remote", "peer", "target", "end", "b", "z", "2"],
];
const FIELDS: [(Field, &[&str]); 5] = [
    (
        Field::Device,
        &[
            "",
            "device",
            "devicename",
            "name",
            "node",
            "nodename",
            "switch",
            "description",
            "system",
        ],
    ),
    (Field::Host, &["host", "hostname", "server"]),
    (Field::Adapter, &["adapter", "hca", "nic"]),
    (Field::Port, &["port", "portnumber", "portnum", "portno", "interface"]),
    (Field::Rack, &["rack", "cabinet", "devicelocation"]),
];
/// The headings that a column of cable labels may have, the preferred one first.
const LABELS: [&str; 6] = ["cable", "cableid", "cablelabel", "cablenumber", "cableno", "label"];
const NETWORKS: [&str; 2] = ["protocol", "linktype"];
const RATES: [&str; 6] = ["rate", "speed", "linkspeed", "linkrate", "rategbps", "speedgbps"];

/// The places of the columns that mean something.
#[derive(Default)]
pub struct Columns {
    ends: [[Option<usize>; FIELDS.len()]; 2],
    pub label: Option<usize>,
    pub rate: Option<usize>,
    /// Says whether a row is an InfiniBand cable at all.
    pub network: Option<usize>,
    /// Whether these are the headings of NVIDIA's NDT files.
    pub is_ndt: bool,
    /// UFM's export has a row for each port, with or without a cable.
    pub lists_every_port: bool,
    /// In the column `HCA/Port` of NVIDIA's P2P sheet, a host's port is the number of its adapter.
    pub counts_adapters: bool,
    /// Two headings that mean the same, if there are such.
    pub clash: Option<[usize; 2]>,
}

impl Columns {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let plain = |cell: &str| {
            cell.to_lowercase()
                .replace("#fields:", "")
                .replace(|it: char| !it.is_alphanumeric(), "")
        };
        let headings = Vec::from_iter(cells.map(plain));
        let find = |names: &[&str]| {
            names.iter().find_map(|name| headings.iter().position(|it| it == name))
        };
        let mut columns = Self {
            label: find(&LABELS),
            rate: find(&RATES),
            network: find(&NETWORKS),
            is_ndt: find(&["startdevice"]).is_some(),
            lists_every_port: find(&["peernode"]).and(find(&["system"])).is_some(),
            counts_adapters: find(&["hcaport"]).and(find(&["u"])).is_some(),
            ..Self::default()
        };
        for (index, (side, field)) in
            (0..).zip(&headings).filter_map(|(at, it)| Some((at, with_side(it)?)))
        {
            if let Some(earlier) = columns.ends[side][field as usize].replace(index) {
                columns.clash = Some([earlier, index]);
            }
        }
        if columns.lack().is_some() {
            columns.add_without_sides(&headings);
        }
        columns
    }

    pub fn get(&self, side: usize, field: Field) -> Option<usize> {
        self.ends[side][field as usize]
    }

    /// How many columns say something of an end.
    pub fn recognised(&self) -> usize {
        self.ends.as_flattened().iter().flatten().count()
    }

    /// The first column that a plan needs and this header does not have.
    pub fn lack(&self) -> Option<String> {
        let needed = [
            ([Field::Device, Field::Host], "device", ""),
            ([Field::Port, Field::Adapter], "port", "_port"),
        ];
        let mut needed = (0..2).flat_map(|side| needed.map(|need| (side, need)));
        let (side, (_, what, ending)) = needed
            .find(|(side, (fields, ..))| fields.iter().all(|&it| self.get(*side, it).is_none()))?;
        Some(format!(
            "the {what} at the {} end, such as '{}{ending}'",
            ["first", "second"][side],
            SIDES[side][0]
        ))
    }

    /// Assigns columns whose headings name no side. In `Host, HCA, Switch, Port` or `Name, Port, Name, Port`,
    /// the far end starts at the second node.
    fn add_without_sides(&mut self, headings: &[String]) {
        let (mut side, mut has_node) = (0, false);
        for (index, heading) in headings.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            let owners = ["switch", "host", "hca"];
            let owned = owners
                .iter()
                .find_map(|owner| heading.strip_prefix(owner).filter(|it| !it.is_empty()));
            let Some(field) = field(heading).or_else(|| field(owned?)) else { continue };
            let is_node = matches!(field, Field::Device | Field::Host);
            if is_node && has_node || self.get(0, field).is_some() {
                side = 1;
            }
            has_node |= is_node;
            let place = &mut self.ends[side][field as usize];
            // NVIDIA's P2P sheet also has `Name` above the far end's rack unit, before the column with the
            // real name.
            if place.is_none() || self.counts_adapters && heading == "name" {
                *place = Some(index);
            }
        }
    }
}

fn field(name: &str) -> Option<Field> {
    FIELDS.iter().find(|(_, names)| names.contains(&name)).map(|(field, _)| *field)
}

/// Reads `fromport`, `aendport` or `port1`.
fn with_side(heading: &str) -> Option<(usize, Field)> {
    let words = (0..2).flat_map(|side| SIDES[side].iter().map(move |word| (side, *word)));
    let rests = words.flat_map(|(side, word)| {
        let after = heading.strip_prefix(word);
        let further = after.and_then(|it| it.strip_prefix("end").or(it.strip_prefix("side")));
        [after, further, heading.strip_suffix(word)]
            .into_iter()
            .flatten()
            .map(move |rest| (side, rest))
    });
    rests.into_iter().find_map(|(side, rest)| Some((side, field(rest)?)))
}
