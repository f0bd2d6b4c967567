//! Writes wrapped and coloured text. Control characters in it are escaped.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;
use comfy_table::{ContentArrangement, LineStyle, Table, TableStyle};
use textwrap::WordSplitter;

use super::Options;
use crate::model::text::printable;

pub const FAINT: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();

/// The column at which an entry's text starts.
const GUTTER: usize = 10;
/// Below this, wrapping hurts more than it helps.
const NARROWEST: usize = 40;

pub struct Page<'a> {
    out: &'a mut dyn Write,
    colour: bool,
    width: Option<usize>,
    is_started: bool,
    is_gap_due: bool,
}

impl<'a> Page<'a> {
    pub fn new(out: &'a mut dyn Write, options: &Options) -> Self {
        let width = options.width.map(|width| usize::from(width).max(NARROWEST));
        Self { out, colour: options.colour, width, is_started: false, is_gap_due: false }
    }

    /// Puts one blank line between what was written and whatever comes next.
    pub fn gap(&mut self) {
        self.is_gap_due = self.is_started;
    }

    /// A line that is never wrapped.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let style = self.allowed(style);
        writeln!(self.start()?, "{style}{}{style:#}", printable(text))
    }

    /// A label in the gutter, and its text beside it.
    pub fn entry(&mut self, label: (Style, &str), style: Style, text: &str) -> io::Result<()> {
        let (label_style, style) = (self.allowed(label.0), self.allowed(style));
        let text = printable(text);
        let lines = self.width.map_or_else(
            || vec![Cow::Borrowed(&*text)],
            |width| {
                let options = textwrap::Options::new(width - GUTTER);
                textwrap::wrap(&text, options.word_splitter(WordSplitter::NoHyphenation))
            },
        );
        let out = self.start()?;
        for (label, line) in std::iter::once(label.1).chain(std::iter::repeat("")).zip(lines) {
            writeln!(out, "{label_style}{label:GUTTER$}{label_style:#}{style}{line}{style:#}")?;
        }
        Ok(())
    }

    /// An entry with a faint label and plain text.
    pub fn row(&mut self, label: &str, text: &str) -> io::Result<()> {
        self.entry((FAINT, label), Style::new(), text)
    }

    /// A row for each line, with the label beside the first.
    pub fn rows(&mut self, label: &str, lines: &[String]) -> io::Result<()> {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(lines).try_for_each(|(label, line)| self.row(label, line))
    }

    /// A table whose cells are already safe to print.
    pub fn table(&mut self, mut table: Table) -> io::Result<()> {
        let rule = LineStyle { fill: Some('-'), ..LineStyle::none() };
        table.force_no_tty().load_style(TableStyle::new().header_separator(rule));
        if self.colour {
            table.enforce_styling();
        }
        if let Some(width) = self.width {
            table.set_width(width.try_into().unwrap_or(u16::MAX));
            table.set_content_arrangement(ContentArrangement::Dynamic);
        }
        let out = self.start()?;
        table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }

    fn allowed(&self, style: Style) -> Style {
        if self.colour { style } else { Style::new() }
    }

    fn start(&mut self) -> io::Result<&mut dyn Write> {
        if std::mem::take(&mut self.is_gap_due) {
            writeln!(self.out)?;
        }
        self.is_started = true;
        Ok(self.out)
    }
}
