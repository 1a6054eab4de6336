//! Reads and parses templates on a second thread, ahead of the one that runs them.
//!
//! That thread only does early what this one would do on demand, so no result depends on it.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use anyhow::Result;

use crate::gotemplate::{MAX_PARTS, SyntaxError, Tree, Trees, may_define, parse};
use crate::parallel::Core;
use crate::source::File;

/// Below this, a second thread takes longer to start than it saves.
pub const FILES_WORTH_A_THREAD: usize = 16;

/// What is known of one text. Equal files, such as the copies of a library chart, share it in all renders.
pub struct Template {
    /// Whether it must be parsed before any template runs.
    pub may_define: bool,
    tree: OnceLock<Result<Tree, SyntaxError>>,
}

/// The templates of one render.
pub struct Parsing {
    files: Vec<(File, OnceLock<&'static Template>)>,
    /// The next task. Each file is first read, and then, in a second round, parsed.
    next: AtomicUsize,
    /// Stops the parsing once the limit is sure to be passed.
    parts: AtomicUsize,
}

impl Parsing {
    /// Starts on the files, in this order.
    pub fn start(files: impl Iterator<Item = File>) -> Arc<Self> {
        let parsing = Self::new(files);
        if parsing.files.len() >= FILES_WORTH_A_THREAD {
            parsing.share(2);
        }
        parsing
    }

    /// Starts on the first round alone, and leaves the results for a later [`Self::start`].
    pub fn prepare(files: impl Iterator<Item = File>) {
        Self::new(files).share(1);
    }

    fn new(files: impl Iterator<Item = File>) -> Arc<Self> {
        let files = files.map(|file| (file, OnceLock::new())).collect();
        Arc::new(Self { files, next: 0.into(), parts: 0.into() })
    }

    fn share(self: &Arc<Self>, rounds: usize) {
        type Job = (Arc<Parsing>, usize, Core);
        static HELPER: LazyLock<Sender<Job>> = LazyLock::new(|| {
            let (sender, jobs) = channel::<Job>();
            let run = |(parsing, rounds, core): Job| {
                core.leave();
                parsing.work(rounds);
            };
            // If no thread can start, the caller does it all.
            let _ = std::thread::Builder::new().spawn(move || jobs.into_iter().for_each(run));
            sender
        });
        let _ = Core::hand_over(|core| HELPER.send((self.clone(), rounds, core)));
    }

    /// Joins in until no task of the first `rounds` is left to take.
    pub fn work(&self, rounds: usize) {
        while self.take_task(rounds) {}
    }

    fn take_task(&self, rounds: usize) -> bool {
        let count = self.files.len();
        let Ok(task) = self.next.fetch_update(Relaxed, Relaxed, |task| (task < rounds * count).then_some(task + 1))
        else {
            return false;
        };
        // A fault shows again when the template is asked for.
        if self.template(task % count).is_ok_and(|template| template.may_define || task >= count) {
            self.parse(task % count);
        }
        true
    }

    /// Reads a file.
    pub fn template(&self, index: usize) -> Result<&'static Template> {
        static BY_CONTENT: LazyLock<Mutex<foldhash::HashMap<Content, &Template>>> = LazyLock::new(Mutex::default);
        let (file, known) = &self.files[index];
        if let Some(template) = known.get() {
            return Ok(template);
        }
        let may_define = may_define(&file.text()?);
        let mut all = BY_CONTENT.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || &*Box::leak(Box::new(Template { may_define, tree: OnceLock::new() }));
        Ok(known.get_or_init(|| all.entry(Content(file.clone())).or_insert_with(new)))
    }

    /// `None` if the file cannot be read, or if the files are over the limit of parts.
    pub fn tree(&self, index: usize) -> Option<&'static Result<Tree, SyntaxError>> {
        let template = self.template(index).ok()?;
        // To parse a later file is better than to wait for this one.
        while template.tree.get().is_none() && self.take_task(2) {}
        template.tree.get().or_else(|| self.parse(index))
    }

    fn parse(&self, index: usize) -> Option<&'static Result<Tree, SyntaxError>> {
        let (template, text) = (self.template(index).ok()?, self.files[index].0.text().ok()?);
        let counted = || parse(&text).inspect(|tree| _ = self.parts.fetch_add(tree.parts(), Relaxed));
        (self.parts.load(Relaxed) <= MAX_PARTS).then(|| template.tree.get_or_init(counted))
    }
}

impl Trees for Parsing {
    fn get(&self, file: usize) -> Option<&Tree> {
        self.tree(file)?.as_ref().ok()
    }
}

/// A file that has been read, compared by its bytes.
struct Content(File);

impl Content {
    fn bytes(&self) -> &[u8] {
        self.0.bytes().unwrap_or_default()
    }
}

impl Hash for Content {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.bytes(), other.bytes()) || self.bytes() == other.bytes()
    }
}

impl Eq for Content {}
