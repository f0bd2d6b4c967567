//! Collects the fields and names in a document that this release does not know, for a single notice.
//!
//! serde gives a value no way to reach its caller while it is read, so the list is kept per thread.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Deserialize;

use crate::files::quoted;

/// The notice lists at most this many names.
const MOST_NAMED: usize = 8;

thread_local! {
    /// Each unknown name, with the phrase that describes it in the notice.
    static PASSED_OVER: RefCell<BTreeMap<String, String>> = RefCell::default();
}

/// Notes a name that is not known. `what` says what it should have named, such as `counter`.
pub fn pass_over(what: &str, name: &str) {
    PASSED_OVER.with_borrow_mut(|names| {
        if names.len() <= MOST_NAMED {
            names.entry(name.to_owned()).or_insert_with(|| format!("the {what} {}", quoted(name)));
        }
    });
}

/// The notice for what was noted since the last call.
pub fn take_warning() -> Option<String> {
    let mut names = Vec::from_iter(PASSED_OVER.take().into_values());
    names.sort();
    if let Some(last) = names.get_mut(MOST_NAMED) {
        *last = "and more".to_owned();
    }
    let start = "a saved scan holds what this release does not know, which is passed over";
    (!names.is_empty()).then(|| format!("{start}: {}", names.join(", ")))
}

/// Reads a whole document, and notes the fields that no record knows.
pub fn read<'de, R: serde_json::de::Read<'de>, T: Deserialize<'de>>(
    text: R,
) -> serde_json::Result<T> {
    let mut input = serde_json::Deserializer::new(text);
    let value = serde_ignored::deserialize(&mut input, |path| {
        if let serde_ignored::Path::Map { key, .. } = path {
            pass_over("field", &key);
        }
    })?;
    input.end().map(|()| value)
}
