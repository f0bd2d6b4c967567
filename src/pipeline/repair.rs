//! Records a repair in the store.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Stored;
use crate::check::{Checked, Judgement};
use crate::model::text::count;
use crate::model::{Closure, PortId, Repair, Selector};
use crate::schema::compact::Need;
use crate::state::{Book, State, in_milliseconds};

impl Stored {
    /// `cables` are the one that was worked on and the other of a swap, and `describe` makes the
    /// repair from their ends. Returns what to tell the user.
    pub fn repair(
        mut self,
        cables: [Option<&Selector>; 2],
        describe: impl FnOnce([Vec<PortId>; 2]) -> Repair,
        keep_waiting: impl FnMut() -> bool,
    ) -> Result<[String; 2]> {
        let mut state = self.lock(Need::Whole, keep_waiting)?.context("the store is empty")?;
        let checked = Checked::new(&state, Arc::clone(&state.book.policy), false);
        let ends = |selector| checked.cable_of(&state.bind(selector), state.book.cases.values());
        let [own, other] = cables.map(|it| it.map_or(Ok(Vec::new()), ends));
        let mut repair = describe([own?, other?]);
        ensure!(
            !repair.with.iter().any(|end| repair.ends.contains(end)),
            "--with names the same cable"
        );
        for end in repair.ports() {
            ensure!(
                checked.has_cage(end),
                "{} lies inside a switch, and has no cable",
                checked.label(end)
            );
        }
        // The memory keeps milliseconds, and a repair follows the scan that it was recorded after.
        repair.at = in_milliseconds(repair.at).max(state.now());
        let (place, text) =
            (checked.nodes.cable_name(&repair.ends), repair.text(|it| checked.label(it)));
        state.add_repair(repair.clone());
        let review = |state: &State, book: &Book| {
            Judgement::new(state, Arc::clone(&book.policy), false).review(state, book)
        };
        let books = Vec::from_iter(state.books().map(|book| review(&state, book)));
        state.books_mut().zip(books).for_each(|(old, new)| *old = new);
        self.store()?.make_durable()?;
        self.save(Some(&state), |record| record.add_repair(&state, &repair))?;

        let cases =
            state.book.cases.values().filter(|it| !it.is_harmless() && repair.touches(&it.ends));
        let closed =
            cases.clone().filter(|it| it.closed == Some((Closure::Repaired, repair.at))).count();
        let open = match cases.filter(|it| it.closed.is_none()).count() {
            0 => String::new(),
            open => format!(
                " Still open until a scan shows the fault gone: {}.",
                count(open, "finding")
            ),
        };
        Ok([
            format!("Recorded for {place}: {text}."),
            format!("Closed: {}. New errors will open a relapse.{open}", count(closed, "finding")),
        ])
    }
}
