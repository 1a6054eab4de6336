//! A review as the comment on a pull request. All text of charts and clusters stands in code, where it is only text.

use super::report::{self, Report};
use crate::cli::output::spelled;
use crate::package::lint::Severity;
use crate::stack::review::groups;
use crate::words::count;

/// GitHub's limit, less room for the last line.
const MOST_BYTES: usize = 65_536 - 200;
/// So that one long diff or finding does not crowd out the rest.
const MOST_IN_BLOCK: usize = 8_000;

pub(super) fn of(report: &Report) -> String {
    let findings = report.findings.iter().map(|finding| {
        let label = match finding.severity {
            Severity::Error => "Error",
            Severity::Warning => "Warning",
            Severity::Note => "Note",
        };
        let release = finding.release.as_ref().map(|it| format!("{it}:\n")).unwrap_or_default();
        format!("**{label}**\n\n{}", fenced("text", &(release + &finding.message)))
    });
    let sections = report
        .sections()
        .into_iter()
        .map(|(heading, lines)| format!("**{heading}**\n\n{}", fenced("text", &lines.join("\n"))));
    let groups = groups(&report.changes);
    let changes = groups.iter().map(|group| {
        let release = if group.members.len() == 1 { report::heading(group) + ": " } else { String::new() };
        let (title, lines) = (in_html(&(release + &report::title(group))), Vec::from_iter(report::lines(group)));
        let diff = if lines.is_empty() { "No lines to show.\n".into() } else { fenced("diff", &lines.join("\n")) };
        format!("<details><summary><code>{title}</code></summary>\n\n{diff}\n</details>\n")
    });
    let mut blocks = findings.chain(sections).chain(changes).peekable();
    let mut comment = format!("### waybill review\n\n{}\n", report.headline());
    while let Some(block) = blocks.next_if(|block| comment.len() + block.len() < MOST_BYTES) {
        comment.extend(["\n", &block]);
    }
    match blocks.count() {
        0 => comment,
        more => format!("{comment}\nLeft out for length: {}. `-o text` shows all.\n", count(more, "more part")),
    }
}

fn fenced(language: &str, text: &str) -> String {
    let text = spelled(text);
    let (kept, rest) = text.split_at(text.floor_char_boundary(MOST_IN_BLOCK));
    let fence = "`".repeat(kept.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let cut =
        if rest.is_empty() { String::new() } else { format!("\n... and {}", count(rest.lines().count(), "more line")) };
    format!("{fence}{language}\n{kept}{cut}\n{fence}\n")
}

/// One line of text inside a tag.
fn in_html(text: &str) -> String {
    let text = spelled(&text[..text.floor_char_boundary(500)]);
    let escaped = |c: char| {
        if c.is_alphanumeric() || " .,-/:".contains(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }
    };
    text.chars().map(escaped).collect()
}
