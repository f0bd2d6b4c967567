//! Checks the manual against the program: its commands run, it lists every flag, and its links resolve.

mod commands;
pub mod page;

use std::collections::BTreeSet;

use crate::support::ibsweep;
use page::Page;

/// Whatever looks like `-k` or `--name` in a text.
fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !(it.is_ascii_alphanumeric() || matches!(it, '-' | '_')));
    let is_flag = |word: &&str| match word.as_bytes() {
        [b'-', letter] | [b'-', b'-', letter, ..] => letter.is_ascii_alphabetic(),
        _ => false,
    };
    words.filter(is_flag).collect()
}

fn help(command: &str) -> String {
    ibsweep(&["help", command]).run().exits(0).stdout
}

#[test]
fn every_flag_is_in_the_reference() {
    let reference = Page::open("docs/reference.md");
    for (command, page) in [
        ("scan", "docs/reference.md"),
        ("show", "docs/reference.md"),
        ("diff", "docs/reference.md"),
        ("doctor", "docs/reference.md"),
        ("check", "docs/reference.md"),
        ("drain", "docs/reference.md"),
        ("link", "docs/reference.md"),
        ("path", "docs/reference.md"),
        ("repair", "docs/reference.md"),
        ("history", "docs/reference.md"),
        ("cables", "docs/reference.md"),
        ("watch", "docs/monitoring.md"),
        ("serve", "docs/monitoring.md"),
        ("host", "docs/host.md"),
    ] {
        let (help, text) = (help(command), Page::open(page).text + &reference.text);
        let defining = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let offered: BTreeSet<_> = defining.flat_map(flags).collect();
        assert!(offered.contains("--help"), "{help}");
        let missing = &offered - &flags(&text);
        assert!(missing.is_empty(), "{page} lacks these flags of {command}: {missing:?}");
    }
}

#[test]
fn every_command_is_in_the_reference() {
    let (help, reference) = (ibsweep(&["help"]).run().exits(0), Page::open("docs/reference.md"));
    let lines = help.stdout.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = Vec::from_iter(lines.map_while(|line| line.split_whitespace().next()));
    assert!(commands.len() > 10, "{help}");
    let table = reference.text.split("\n## ").find(|it| it.starts_with("Commands")).unwrap();
    let first_cells = table.lines().filter_map(|line| line.split('|').nth(1));
    let listed = Vec::from_iter(first_cells.flat_map(|it| it.split(|c: char| !c.is_alphabetic())));
    for command in commands {
        assert!(listed.contains(&command), "the table of commands lacks {command}");
    }
}

#[test]
fn the_reference_has_no_flag_that_the_program_lacks() {
    let commands = ["scan", "show", "check", "drain", "link", "repair", "history", "doctor"];
    let help = commands.map(help).concat();
    let reference = Page::open("docs/reference.md").text;
    let first_cells =
        reference.lines().filter_map(|line| line.strip_prefix("| `-")?.split_once('|'));
    let listed: String = first_cells.map(|(cell, _)| format!("-{cell}")).collect();
    let unlisted_in_help = BTreeSet::from(["--GNDN", "-R"]);
    assert_eq!(&flags(&listed) - &flags(&help), unlisted_in_help);
}

#[test]
fn links_between_pages_resolve() {
    let (mut seen, mut broken) = (0, Vec::new());
    for page in Page::all() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let resolves = path.exists()
                && (anchor.is_empty() || Page::open(&path).anchors().any(|it| it == anchor));
            if !resolves {
                broken.push(format!("{}: {link}", page.path.display()));
            }
            seen += 1;
        }
    }
    assert!(seen > 20, "only {seen} links were found");
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::open("README.md");
    for page in Page::all().filter(|page| page.path != readme.path) {
        let leads_there = |link| readme.path.with_file_name(link) == page.path;
        assert!(readme.links().any(leads_there), "no link to {}", page.path.display());
    }
}
