//! Collects what a document holds and this release does not know, for one warning.
//!
//! serde gives a value no way to reach its caller while it is read, so the list is kept per thread.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::files::quoted;

/// The warning names no more than this.
const MOST_NAMED: usize = 8;

thread_local! {
    static PASSED_OVER: RefCell<BTreeSet<String>> = RefCell::default();
}

/// Notes a name that is not known. `what` says what it should have named, such as `counter`.
pub fn pass_over(what: &str, name: &str) {
    PASSED_OVER.with_borrow_mut(|names| {
        if names.len() <= MOST_NAMED {
            names.insert(format!("the {what} {}", quoted(name)));
        }
    });
}

/// The warning for what was noted since the last call.
pub fn take_warning() -> Option<String> {
    let mut names = Vec::from_iter(PASSED_OVER.take());
    if let Some(last) = names.get_mut(MOST_NAMED) {
        *last = "and more".to_owned();
    }
    let start = "a saved scan holds what this release does not know, which is passed over";
    (!names.is_empty()).then(|| format!("{start}: {}", names.join(", ")))
}

/// Stands for all the fields of a record that it does not know.
#[derive(Default)]
pub struct UnknownFields;

impl<'de> Deserialize<'de> for UnknownFields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let fields = BTreeMap::<String, IgnoredAny>::deserialize(input)?;
        fields.keys().for_each(|name| pass_over("field", name));
        Ok(Self)
    }
}
