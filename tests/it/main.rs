//! Every test that runs the binary. One crate, so that it is linked once.

mod acceptance;
mod cli;
mod diagnosis;
mod differential;
mod doctor;
mod files;
mod host;
mod html;
mod library;
mod manual;
mod monitor;
mod names;
mod physical;
mod plans;
mod released;
mod repeats;
mod sheets;
mod subnet;
pub mod support;
mod trace;
mod unattended;
mod verdict;
