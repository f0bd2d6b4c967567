//! What a report with `--alert changes` has told, so that it is no news next time.

use std::collections::{BTreeMap, BTreeSet};

use super::View;
use crate::model::{Closure, Status};
use crate::state::{Case, CaseKey, Gap, State};

/// It can be noted in a later state than that of the report, since other runs go on meanwhile.
pub struct Told {
    cases: BTreeMap<CaseKey, (Option<Closure>, Status)>,
    gaps: BTreeSet<Gap>,
    read_again: BTreeSet<Gap>,
}

fn news_of(case: &Case) -> (Option<Closure>, Status) {
    (case.closed.map(|(why, _)| why), case.status())
}

impl View {
    pub fn told(&self) -> Told {
        let cases = self.state.mail.iter().flat_map(|mail| &mail.book.cases);
        let cases = cases.filter(|(_, case)| self.tells_of(&case.ends));
        Told {
            cases: cases.map(|(key, case)| (*key, news_of(case))).collect(),
            gaps: self.gaps(),
            read_again: self.read_again.iter().cloned().collect(),
        }
    }
}

impl Told {
    pub fn acknowledge(&self, state: &mut State) {
        let now = state.now();
        let Some(mail) = &mut state.mail else { return };
        mail.book.acknowledge(|case| self.cases.get(&case.key()) == Some(&news_of(case)), now);
        mail.gaps.retain(|gap| !self.read_again.contains(gap));
        mail.gaps.extend(self.gaps.iter().cloned());
    }

    /// Whether there is anything to note in this state.
    pub fn changes(&self, state: &State) -> bool {
        let mut noted =
            State { scan: state.scan.clone(), mail: state.mail.clone(), ..State::default() };
        self.acknowledge(&mut noted);
        noted.mail != state.mail
    }
}
