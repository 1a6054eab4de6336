//! Prints a run's events: a live bar on a terminal, and plain lines everywhere.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output::{GREEN, RED, YELLOW, paint, plain, tell, warning};
use super::wording::error::describe;
use super::wording::notice;
use crate::release::progress::Threat;
use crate::release::progress::{Event, Report, Verb};
use crate::words::count;
use crate::words::{shell_word, some_of};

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

    fn note(&self, text: impl AsRef<str>) {
        self.line(&plain(text.as_ref()));
    }

    fn warn(&self, text: impl AsRef<str>) {
        self.line(&warning(text.as_ref()));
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
                self.line(&format!("{} {}", plain(&id.to_string()), paint(style, &format!("{verb:?}").to_lowercase())));
            }
            Event::Credential(change) => self.line(&super::outcome::credential(change)),
            Event::Waiting(what) => self.note(format!("waiting for {what}")),
            Event::NamespaceCreated(id) => self.note(format!("{id} created, and not owned by the release")),
            Event::HookRan(id) => self.note(format!("{id} ran as a hook")),
            Event::HookLogs(id, logs) => self.note(format!("Logs of {id}:\n{logs}")),
            Event::Migrated(crd, resources, version) => {
                self.note(format!("{crd}: {} now stored as {version}", count(resources, "resource")));
            }
            Event::BackedUp(objects, path, threat) => {
                let when = match threat {
                    Threat::Deletion => "Once their CRD or Namespace is back",
                    Threat::NewSchema => "Once they are edited to fit the new CRD, or the old one is back",
                };
                let (objects, path) = (count(objects, "object"), shell_word(&path.to_string_lossy()));
                self.note(format!("Backed up {objects}. {when}, restore them with: kubectl apply -f {path}"));
            }
            Event::FinishingAdoption { is_preview } => {
                let is = if is_preview { "would be" } else { "is" };
                self.note(format!("An adoption from Helm was interrupted, and {is} finished first."));
            }
            Event::PlanningAgain(cause) => self.note(format!("{}\nThe run is planned again.", describe(cause))),
            Event::Undoing => self.note("The run failed, and is being undone."),
            Event::PlanWarning(warning) => self.warn(notice::warning(warning)),
            Event::Warning(message) => self.warn(message),
            Event::Tolerated(error) => self.warn(describe(error)),
            Event::InventoryRecovered(id) => {
                self.warn(format!("{id} is missing, and was recovered from the revisions"))
            }
            Event::SkippingFinalizers(id, finalizers) => {
                self.warn(format!("skipping the cleanup of {id}, held by finalizer {}", finalizers.join(", ")));
            }
            Event::JobVanished(id) => self.warn(format!("{id} was gone before its outcome was seen")),
            Event::TakenAsReady(ids) => {
                self.warn(format!("taken as ready, since no controller has reported on it: {}", some_of(ids.iter())));
            }
        }
    }
}
