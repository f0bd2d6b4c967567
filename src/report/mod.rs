//! One module per format, each from a checked scan to a writer. The JSON is in [`crate::schema`].

pub mod cables;
pub mod commands;
pub mod csv;
pub mod history;
pub mod hosts;
pub mod html;
pub mod path;
pub mod plan;
pub mod prometheus;
pub mod table;
