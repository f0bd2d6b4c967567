//! Names for nodes, as a library user gives them.

use std::collections::HashMap;
use std::path::Path;

use super::Error;
use crate::config::names;
use crate::model::Guid;

/// Names that take the place of the nodes' own descriptions. It can be collected from GUIDs and names.
#[derive(Clone, Debug, Default)]
pub struct NodeNames(pub(super) HashMap<Guid, String>);

impl NodeNames {
    /// Loads a node-name map, as `--node-name-map` does.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a line is wrong.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        names::FILE.load(Some(path.as_ref()), names::parse).map(Self).map_err(Error::filing)
    }
}

impl FromIterator<(Guid, String)> for NodeNames {
    fn from_iter<T: IntoIterator<Item = (Guid, String)>>(names: T) -> Self {
        Self(names.into_iter().collect())
    }
}
