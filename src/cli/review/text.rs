//! A review for a terminal.

use anstyle::Style;

use super::report::{self, Report};
use crate::cli::output::{BOLD, CYAN, GREEN, RED, YELLOW, paint, plain};
use crate::package::lint::Severity;
use crate::stack::review::groups;

pub(super) fn of(report: &Report) -> String {
    let mut parts = vec![paint(BOLD, &report.headline())];
    for (heading, lines) in report.sections() {
        parts.push(paint(BOLD, heading) + &String::from_iter(lines.iter().map(|line| plain(&format!("\n  {line}")))));
    }
    for finding in &report.findings {
        let label = match finding.severity {
            Severity::Error => paint(RED.bold(), "error:"),
            Severity::Warning => paint(YELLOW.bold(), "warning:"),
            Severity::Note => paint(BOLD, "note:"),
        };
        let release = finding.release.as_ref().map(|it| format!("{it}: ")).unwrap_or_default();
        parts.push(format!("{label} {}", plain(&(release + &finding.message))));
    }
    let mut current = String::new();
    for group in groups(&report.changes) {
        let (heading, mut lines) = (report::heading(&group), Vec::new());
        if heading != current {
            lines.push(paint(BOLD, &format!("==> {heading}")));
            current = heading;
        }
        lines.push(paint(BOLD, &report::title(&group)));
        lines.extend(report::lines(&group).map(|line| {
            let style = [('+', GREEN), ('-', RED), ('@', CYAN), ('#', YELLOW)]
                .into_iter()
                .find(|(sign, _)| line.starts_with(*sign));
            paint(style.map_or(Style::new(), |(_, style)| style), &line)
        }));
        parts.push(lines.join("\n"));
    }
    parts.join("\n\n") + "\n"
}
