//! Completions and man pages, generated from the same definitions as `--help`.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::command::native_command;

const STATUSES: &[(&str, &str)] = &[
    ("0", "Everything in scope was read, and nothing is wrong."),
    ("1", "Everything was read, and there are findings at or above --fail-on."),
    (
        "2",
        "No scan: a bad flag or file, no usable port, an unknown target, or a report that could not be written. Nothing was cleared. As ibqueryerrors: 2 for a bad flag, else 255.",
    ),
    (
        "3",
        "Incomplete: something could not be discovered, read or cleared. The rest is reported. As ibqueryerrors: 1.",
    ),
];

const FILES: &[(&str, &str)] = &[
    ("/etc/ibsweep.toml", "The site's settings. Each key is a long flag."),
    ("/var/lib/ibsweep/ibsweep.db", "The site's store."),
    ("/etc/infiniband-diags/ibdiag.conf", "Defaults for -C, -P, -t and -y."),
    ("/etc/infiniband-diags/error_thresholds", "The default for --threshold-file."),
    ("/etc/rdma/ib-node-name-map", "The default for --node-name-map."),
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("NO_COLOR", "Turns colour off, unless it is empty."),
    ("IBSWEEP_SYSCONFDIR", "The directory that stands for /etc in the default files."),
    ("IBSWEEP_LOCALSTATEDIR", "The directory that stands for /var in the default store."),
];

pub fn print_completions(shell: Shell) -> Result<()> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut native_command(), "ibsweep", &mut script);
    let mut out = io::stdout().lock();
    out.write_all(&script).and_then(|()| out.flush()).context("cannot write the completions")
}

/// Writes `ibsweep.1`, and `ibsweep-COMMAND.1` for each command.
pub fn write_man_pages(directory: &Path) -> Result<()> {
    let mut root = native_command().disable_help_subcommand(true);
    root.build();
    let commands = root.get_subcommands().filter(|command| !command.is_hide_set());
    let written = fs::create_dir_all(directory).and_then(|()| {
        commands.chain([&root]).try_for_each(|command| write_page(command, directory))
    });
    written.with_context(|| format!("cannot write the man pages to {}", directory.display()))
}

fn write_page(command: &Command, directory: &Path) -> io::Result<()> {
    let man = Man::new(command.clone()).source(concat!("ibsweep ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    man.render_options_section(&mut page)?;

    let mut rest = Roff::new();
    if let Some(examples) = command.get_after_help().map(ToString::to_string) {
        rest.control("SH", ["EXAMPLES"]).control("nf", []);
        for line in examples.lines().filter(|line| !matches!(*line, "Example:" | "Examples:")) {
            rest.text([roman(line)]);
        }
        rest.control("fi", []);
    }
    if matches!(command.get_name(), "ibsweep" | "scan" | "show" | "diff") {
        for (title, rows) in
            [("EXIT STATUS", STATUSES), ("FILES", FILES), ("ENVIRONMENT", ENVIRONMENT)]
        {
            rest.control("SH", [title]);
            for &(term, meaning) in rows {
                rest.control("TP", []).text([bold(term)]).text([roman(meaning)]);
            }
        }
    }
    rest.to_writer(&mut page)?;
    fs::write(directory.join(man.get_filename()), page)
}
