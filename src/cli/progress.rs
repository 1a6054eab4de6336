//! Prints a run's events: a live bar on a terminal, and plain lines everywhere.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::{BOLD, GREEN, RED, YELLOW, paint, plain, tell, warning};
use super::wording::error::describe;
use super::wording::notice;
use crate::release::progress::BackupReason;
use crate::release::progress::{Progress, Report, Verb};
use crate::words::count;
use crate::words::{shell_word, some_of};

#[derive(Default)]
pub(super) struct Printer {
    bar: OnceCell<Option<ProgressBar>>,
    /// In a stack, the release's name, and the bars of all releases.
    member: Option<(String, MultiProgress)>,
}

impl Printer {
    /// For one release of a stack. Each of its lines starts with `name`.
    pub fn among(name: String, bars: &MultiProgress) -> Self {
        Self { bar: OnceCell::new(), member: Some((name, bars.clone())) }
    }

    fn bar(&self, template: &str) -> Option<&ProgressBar> {
        let start = || {
            let bar = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
            self.member.as_ref().map_or(bar.clone(), |(name, bars)| bars.add(bar.with_prefix(format!("{name} "))))
        };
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
        match (&self.member, self.bar.get().and_then(Option::as_ref)) {
            (Some((name, bars)), _) => bars.suspend(|| tell(&format!("{} {line}", paint(BOLD, &format!("{name}:"))))),
            (_, Some(bar)) => bar.suspend(|| tell(line)),
            _ => tell(line),
        }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.bar.get().into_iter().flatten().for_each(ProgressBar::finish_and_clear);
    }
}

impl Report for Printer {
    fn progress(&self, progress: Progress<'_>) {
        match progress {
            // All releases of a stack are checked at once, and may be more than the screen has lines.
            Progress::Checking { .. } if self.member.is_some() => {}
            Progress::Checking { objects } => {
                if let Some(bar) = self.bar("{spinner} {msg} {elapsed}") {
                    bar.set_message(if objects == 0 {
                        "checking".into()
                    } else {
                        format!("checking {}", count(objects, "object"))
                    });
                }
            }
            Progress::Starting { steps } => {
                if let Some(bar) = self.bar("{spinner} {prefix}[{bar:30}] {pos}/{len} {elapsed}") {
                    bar.set_length(steps as u64);
                }
            }
            Progress::Done { id, verb } => {
                self.bar.get().into_iter().flatten().for_each(|bar| bar.inc(1));
                let style = match verb {
                    Verb::Created => GREEN,
                    Verb::Deleted => RED,
                    _ => YELLOW,
                };
                self.line(&format!("{} {}", plain(&id.to_string()), paint(style, &format!("{verb:?}").to_lowercase())));
            }
            Progress::Credential(change) => self.line(&super::outcome::credential(change)),
            Progress::Waiting(what) => self.note(format!("waiting for {what}")),
            Progress::NamespaceCreated(id) => self.note(format!("{id} created, and not owned by the release")),
            Progress::HookRan(id) => self.note(format!("{id} ran as a hook")),
            Progress::HookLogs(id, logs) => self.note(format!("Logs of {id}:\n{logs}")),
            Progress::Migrated(crd, resources, version) => {
                self.note(format!("{crd}: {} now stored as {version}", count(resources, "resource")));
            }
            Progress::BackedUp(objects, path, reason) => {
                let when = match reason {
                    BackupReason::Deletion => "Once their CRD or Namespace is back",
                    BackupReason::NewSchema => "Once they are edited to fit the new CRD, or the old one is back",
                };
                let (objects, path) = (count(objects, "object"), shell_word(&path.to_string_lossy()));
                self.note(format!("Backed up {objects}. {when}, restore them with: kubectl apply -f {path}"));
            }
            Progress::FinishingAdoption { is_preview } => {
                let is = if is_preview { "would be" } else { "is" };
                self.note(format!("An adoption from Helm was interrupted, and {is} finished first."));
            }
            Progress::PlanningAgain(cause) => self.note(format!("{}\nThe run is planned again.", describe(cause))),
            Progress::Undoing => self.note("The run failed, and is being undone."),
            Progress::PlanWarning(warning) => self.warn(notice::warning(warning)),
            Progress::Warning(message) => self.warn(message),
            Progress::Tolerated(error) => self.warn(describe(error)),
            Progress::InventoryRecovered(id) => {
                self.warn(format!("{id} is missing, and was recovered from the revisions"))
            }
            Progress::SkippingFinalizers(id, finalizers) => {
                self.warn(format!("skipping the cleanup of {id}, held by finalizer {}", finalizers.join(", ")));
            }
            Progress::JobVanished(id) => self.warn(format!("{id} was gone before its outcome was seen")),
            Progress::TakenAsReady(ids) => {
                self.warn(format!("taken as ready, since no controller has reported on it: {}", some_of(ids.iter())));
            }
        }
    }
}
