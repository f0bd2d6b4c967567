//! The rule that passes on the firmware's own diagnosis of a port.

use super::{Cable, Context, Diagnosis, End, Evidence, Kind, Severity, module};
use crate::model::{Blame, CounterSet, Topic};

pub fn of_firmware<'a>(cable: &Cable<'a>, _: &Context) -> Option<Diagnosis<'a>> {
    let status = |end: &End<'a>| end.port.observed.physical.as_ref()?.status.as_ref();
    let blamed = cable.ends().filter(|end| end.port.is_judged());
    let blamed = blamed.filter_map(|end| Some((status(&end)?.blame()?, status(&end)?, end)));
    let (blame, status, at) = blamed.min_by_key(|it| it.0)?;
    let (part, is_up) = (module::part(&at), at.port.link.is_up());
    let (kind, cause, action) = match blame {
        Blame::Module => (
            Kind::Module,
            "The firmware blames the module.",
            format!("Reseat {part}. If that does not help, swap it."),
        ),
        Blame::Signal => (
            Kind::LinkBer,
            "The firmware blames the signal that arrives.",
            format!("Reseat both plugs and clean the optics. If that does not help, swap {part}."),
        ),
        Blame::Settings if is_up => return None,
        Blame::Settings => (
            Kind::LinkNotActive,
            "The two ends and the cable have no speed or error correction in common.",
            "Compare the cable's rating with the speeds and the FEC mode of both ends.".into(),
        ),
    };
    let preface = if is_up { "the firmware warns" } else { "the port is down" };
    Some(Diagnosis {
        topic: Some(Topic::Firmware),
        summary: format!("{preface}: {}", status.meaning()),
        cause: cause.into(),
        action,
        suspect: (blame == Blame::Module).then(|| module::suspect(&at)),
        severity: Severity::Warning,
        kind,
        at,
        counters: CounterSet::EMPTY,
        evidence: Evidence::Lines(status_text),
        weight: 0.0,
    })
}

fn status_text(end: &End) -> String {
    match end.port.physical.as_ref().and_then(|it| it.status.as_ref()) {
        Some(status) => format!("status {}, {}", status.code, status.text()),
        None => "no complaint".to_owned(),
    }
}
