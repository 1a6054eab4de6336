//! Phrases for messages.

use std::fmt::Display;

/// `1 resource`, `2 resources`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few things by name, and how many more there are.
pub fn some_of(mut things: impl Iterator<Item = impl Display>) -> String {
    let named: Vec<_> = things.by_ref().take(3).map(|thing| thing.to_string()).collect();
    match things.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', "'\\''"))
    }
}

/// The name that `wanted` differs from by no more than a slip.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let slack = wanted.len().div_ceil(3).min(3);
    let near = names.filter(|name| name.len().abs_diff(wanted.len()) <= slack);
    let (distance, nearest) = near.map(|name| (strsim::osa_distance(&name.to_lowercase(), &wanted), name)).min()?;
    (distance <= slack).then_some(nearest)
}

/// A heading, with each line indented below it.
pub fn with_lines(heading: impl Display, lines: impl IntoIterator<Item = impl Display>) -> String {
    let indented = lines.into_iter().map(|line| format!("\n  {}", line.to_string().replace('\n', "\n    ")));
    std::iter::once(heading.to_string()).chain(indented).collect()
}
