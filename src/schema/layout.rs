//! How the JSON is laid out: its line breaks, its fractions and its escapes.

use std::io::{self, Write};
use std::mem;

use serde_json::ser::{CompactFormatter, Formatter};

use crate::model::text::is_unsafe;

/// Where a document has line breaks. It ends with one either way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A line for each node, port, finding and problem, so that `grep` and `diff` work.
    Lines,
    OneLine,
}

/// Starts a line at each object in an array, and at each key of the document that follows an array.
#[derive(Default)]
pub struct LineFormatter {
    line_break: &'static [u8],
    depth: usize,
    is_key: bool,
    is_element: bool,
    follows_array: bool,
    /// The `ends` of a finding stay on its line.
    in_ends: bool,
}

impl LineFormatter {
    pub fn new(layout: Layout) -> Self {
        Self { line_break: if layout == Layout::Lines { b"\n" } else { b"" }, ..Self::default() }
    }
}

impl Formatter for LineFormatter {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_element = !self.in_ends;
        CompactFormatter.begin_array_value(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        (self.is_element, self.in_ends, self.follows_array) = (false, false, self.depth == 1);
        out.write_all(b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        if mem::take(&mut self.is_element) {
            out.write_all(self.line_break)?;
        }
        out.write_all(b"{")
    }

    #[inline]
    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_key = true;
        CompactFormatter.begin_object_key(out, first)?;
        if mem::take(&mut self.follows_array) { out.write_all(self.line_break) } else { Ok(()) }
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(b"}")
    }

    /// To six decimal places.
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        CompactFormatter.write_f64(out, (value * 1e6).round() / 1e6)
    }

    /// Beyond what JSON demands, all that could steer a terminal is escaped.
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        // Keys are most of the text, and are all our own.
        let is_key = mem::take(&mut self.is_key);
        self.in_ends |= is_key && text == "ends";
        if is_key || text.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|character| match is_unsafe(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => write!(out, "{character}"),
        })
    }
}
