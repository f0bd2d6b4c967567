//! The files that users write. Whatever is ambiguous or wrong in one is an error that names its line.

pub mod ibdiag;
pub mod ignore;
pub mod keys;
pub mod names;
pub mod number;
pub mod plan;
pub mod site;
pub mod spelling;
#[cfg(test)]
mod tests;
pub mod thresholds;
