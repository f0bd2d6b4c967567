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
    &["to", "destination", "dest", "dst", "remote", "peer", "target", "b", "z", "2"],
];
const FIELDS: [(Field, &[&str]); 5] = [
    (
        Field::Device,
        &["", "device", "devicename", "name", "node", "nodename", "switch", "description"],
    ),
    (Field::Host, &["host", "hostname", "server"]),
    (Field::Adapter, &["adapter", "hca", "nic"]),
    (Field::Port, &["port", "portnumber", "portnum", "portno", "interface"]),
    (Field::Rack, &["rack", "cabinet"]),
];
/// Best first.
const LABELS: [&str; 6] = ["cable", "cableid", "cablelabel", "cablenumber", "cableno", "label"];
const RATES: [&str; 6] = ["rate", "speed", "linkspeed", "linkrate", "rategbps", "speedgbps"];

/// The places of the columns that mean something.
#[derive(Default)]
pub struct Columns {
    ends: [[Option<usize>; FIELDS.len()]; 2],
    pub label: Option<usize>,
    pub rate: Option<usize>,
    /// Two headings that mean the same, if there are such.
    pub clash: Option<[usize; 2]>,
}

impl Columns {
    /// `None` if these cells are not the header of a plan.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let plain = |cell: &str| cell.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let headings = Vec::from_iter(cells.map(plain));
        let find = |names: &[&str]| {
            names.iter().find_map(|name| headings.iter().position(|it| it == name))
        };
        let mut columns = Self { label: find(&LABELS), rate: find(&RATES), ..Self::default() };
        for (index, (side, field)) in
            (0..).zip(&headings).filter_map(|(at, it)| Some((at, with_side(it)?)))
        {
            if let Some(earlier) = columns.ends[side][field as usize].replace(index) {
                columns.clash = Some([earlier, index]);
            }
        }
        if !columns.is_complete() {
            columns.add_without_sides(&headings);
        }
        columns.is_complete().then_some(columns)
    }

    pub fn get(&self, side: usize, field: Field) -> Option<usize> {
        self.ends[side][field as usize]
    }

    fn is_complete(&self) -> bool {
        let has = |side, fields: [Field; 2]| fields.iter().any(|&it| self.get(side, it).is_some());
        (0..2).all(|side| {
            has(side, [Field::Device, Field::Host]) && has(side, [Field::Port, Field::Adapter])
        })
    }

    /// In `Host, HCA, Switch, Port` or `Name, Port, Name, Port`, the second node starts the far end.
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
            self.ends[side][field as usize].get_or_insert(index);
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
