//! Prints a run's events: a live bar on a terminal, and plain lines everywhere.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output::{GREEN, RED, YELLOW, paint, plain, tell, warning};
use crate::execute::{Event, Report, Verb};
use crate::words::count;

#[derive(Default)]
pub(super) struct Progress {
    bar: OnceCell<Option<ProgressBar>>,
}

impl Progress {
    fn bar(&self, template: &str) -> Option<&ProgressBar> {
        let start = || ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        let bar = self.bar.get_or_init(|| std::io::stderr().is_terminal().then(start)).as_ref()?;
        bar.set_style(ProgressStyle::with_template(template).ok()?.progress_chars("=> "));
        bar.enable_steady_tick(Duration::from_millis(100));
        Some(bar)
    }

    fn line(&self, line: &str) {
        match self.bar.get().and_then(Option::as_ref) {
            Some(bar) => bar.suspend(|| tell(line)),
            None => tell(line),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.get().into_iter().flatten().for_each(ProgressBar::finish_and_clear);
    }
}

impl Report for Progress {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Checking { objects } => {
                if let Some(bar) = self.bar("{spinner} {msg} {elapsed}") {
                    bar.set_message(if objects == 0 {
                        "checking".into()
                    } else {
                        format!("checking {}", count(objects, "object"))
                    });
                }
            }
            Event::Starting { steps } => {
                if let Some(bar) = self.bar("{spinner} [{bar:30}] {pos}/{len} {elapsed}") {
                    bar.set_length(steps as u64);
                }
            }
            Event::Done { id, verb } => {
                self.bar.get().into_iter().flatten().for_each(|bar| bar.inc(1));
                let style = match verb {
                    Verb::Created => GREEN,
                    Verb::Deleted => RED,
                    _ => YELLOW,
                };
                self.line(&format!("{} {}", plain(&id.to_string()), paint(style, &verb.to_string())));
            }
            Event::Credential(change) => self.line(&super::outcome::credential(change)),
            Event::Waiting(what) => self.line(&plain(&format!("waiting for {what}"))),
            Event::Note(note) => self.line(&plain(note)),
            Event::Warning(message) => self.line(&warning(message)),
        }
    }
}
