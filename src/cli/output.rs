//! Data to stdout, messages to stderr.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use super::wording::error::describe;
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(super) const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    #[default]
    // The other names are Helm's, and those of the helm-diff plugin's layouts for people.
    #[value(aliases = ["table", "diff", "simple", "dyff"])]
    Text,
    Json,
    Yaml,
}

impl Format {
    /// Prints `data`, or what `text` makes of it for people.
    pub fn print(self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        match self {
            Self::Text => finish(anstream::stdout().write_all(text().as_bytes())),
            Self::Json => print(&(serde_json::to_string_pretty(data)? + "\n")),
            Self::Yaml => print(&crate::syntax::yaml::to_string(&serde_json::to_value(data)?)),
        }
    }
}

/// Writes data to stdout: as it is to a pipe or a file, and without raw control characters to a terminal.
pub(super) fn print(text: &str) -> Result<()> {
    print_all([text])
}

/// The same for a text in parts, which may be too large to be worth joining.
pub(super) fn print_all(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let (is_terminal, mut stdout) = (io::stdout().is_terminal(), io::BufWriter::new(io::stdout()));
    let written = parts.into_iter().try_for_each(|part| {
        let text = if is_terminal { spelled(part.as_ref()) } else { part.as_ref().into() };
        stdout.write_all(text.as_bytes())
    });
    finish(written.and_then(|()| stdout.flush()))
}

/// A reader that has seen enough, such as `head`, is no failure.
fn finish(written: io::Result<()>) -> Result<()> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// `text` in a style. Charts and clusters supply text, so its control characters are spelled out.
pub(super) fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", spelled(text))
}

/// Spells out what could move the cursor, restyle the terminal or reorder a line. Tabs and line ends stay.
pub(super) fn spelled(text: &str) -> Cow<'_, str> {
    let is_control = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let (mut shown, mut done) = (String::new(), 0);
    for (at, control) in text.match_indices(is_control).filter(|(at, _)| !text[*at..].starts_with("\r\n")) {
        shown.push_str(&text[done..at]);
        shown.extend(control.escape_default());
        done = at + control.len();
    }
    if done == 0 { text.into() } else { (shown + &text[done..]).into() }
}

pub(super) fn plain(text: &str) -> String {
    paint(Style::new(), text)
}

/// Writes a painted line to stderr, in one piece so that parallel runs do not mix theirs.
pub(super) fn tell(line: &str) {
    let mut styled = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
    let _ = writeln!(styled, "{line}");
    let _ = io::stderr().write_all(&styled.into_inner());
}

pub(super) fn warning(message: &str) -> String {
    format!("{} {}", paint(YELLOW.bold(), "warning:"), plain(message))
}

pub(super) fn warn_of(messages: &[String]) {
    messages.iter().for_each(|message| tell(&warning(message)));
}

pub(super) fn error(error: &anyhow::Error) {
    let labels = [("error:", RED.bold()), ("help:", CYAN.bold())];
    let message = format!("error: {}", describe(error));
    let lines = message.lines().map(|line| {
        let labelled =
            labels.iter().find_map(|(label, style)| Some(paint(*style, label) + &plain(line.strip_prefix(label)?)));
        labelled.unwrap_or_else(|| plain(line))
    });
    tell(&lines.collect::<Vec<_>>().join("\n"));
}

/// Aligned columns under a heading.
pub(super) fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // A line break in a cell would pass for another row.
    let cell = |text: String| plain(&text.replace(['\r', '\n', '\t'], " "));
    let rows: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows.into_iter().map(|row| row.map(cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        // `format!` panics on a width past 65,535.
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 3 - cell.chars().count());
        let cells: String = row.iter().zip(widths).map(padded).collect();
        cells.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
