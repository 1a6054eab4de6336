//! Reads and parses templates on a second thread, ahead of the one that runs them.
//!
//! That thread only does early what this one would do on demand, so no output depends on it. It may also read
//! templates of a subchart that turns out to be off, and those then count towards the limit on a package's size.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use foldhash::HashMap;

use crate::gotemplate::{MAX_PARTS, SyntaxError, Tree, Trees, may_define, parse};
use crate::source::File;

/// Below this, a second thread takes longer to start than it saves.
pub const FILES_WORTH_A_THREAD: usize = 16;

/// What is known of one text. Equal files, such as the copies of a library chart, share it in all renders.
pub struct Template {
    pub text: &'static str,
    /// Whether it must be parsed before any template runs.
    pub may_define: bool,
    tree: OnceLock<Result<Tree, SyntaxError>>,
}

impl Template {
    fn of(file: &File) -> Result<&'static Self> {
        #[derive(Default)]
        struct Known {
            by_address: HashMap<usize, &'static Template>,
            by_text: HashMap<&'static str, &'static Template>,
        }
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);

        let address = file.bytes()?.as_ptr().addr();
        if let Some(template) = known().by_address.get(&address) {
            return Ok(template);
        }
        // The file stays, so no other gets its address.
        let text = match Box::leak(Box::new(file.clone())).text()? {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => text.leak(),
        };
        let new = || &*Box::leak(Box::new(Self { text, may_define: may_define(text), tree: OnceLock::new() }));
        let mut known = known();
        let template = *known.by_text.entry(text).or_insert_with(new);
        known.by_address.insert(address, template);
        Ok(template)
    }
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

    /// Does what it can of the first round until the next [`Self::start`], and leaves the results for that.
    pub fn prepare(files: impl Iterator<Item = File>) {
        Self::new(files).share(1);
    }

    fn new(files: impl Iterator<Item = File>) -> Arc<Self> {
        let files = files.map(|file| (file, OnceLock::new())).collect();
        Arc::new(Self { files, next: 0.into(), parts: 0.into() })
    }

    fn share(self: &Arc<Self>, rounds: usize) {
        type Job = (Arc<Parsing>, usize);
        static HELPER: LazyLock<Sender<Job>> = LazyLock::new(|| {
            let (sender, jobs) = channel::<Job>();
            let serve = move || {
                let mut newer = None;
                while let Some((parsing, rounds)) = newer.take().or_else(|| jobs.recv().ok()) {
                    while newer.is_none() && parsing.take_task(rounds) {
                        newer = jobs.try_recv().ok();
                    }
                }
            };
            // If no thread can start, the caller does it all.
            let _ = std::thread::Builder::new().spawn(serve);
            sender
        });
        let _ = HELPER.send((self.clone(), rounds));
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
        let (file, known) = &self.files[index];
        known.get().copied().map_or_else(|| Template::of(file).inspect(|template| _ = known.set(template)), Ok)
    }

    /// `None` if the file cannot be read, or if the files are over the limit of parts.
    pub fn tree(&self, index: usize) -> Option<&'static Result<Tree, SyntaxError>> {
        let template = self.template(index).ok()?;
        // To parse a later file is better than to wait for this one.
        while template.tree.get().is_none() && self.take_task(2) {}
        template.tree.get().or_else(|| self.parse(index))
    }

    fn parse(&self, index: usize) -> Option<&'static Result<Tree, SyntaxError>> {
        let template = self.template(index).ok()?;
        let counted = || parse(template.text).inspect(|tree| _ = self.parts.fetch_add(tree.parts(), Relaxed));
        (self.parts.load(Relaxed) <= MAX_PARTS).then(|| template.tree.get_or_init(counted))
    }
}

impl Trees for Parsing {
    fn get(&self, file: usize) -> Option<&Tree> {
        self.tree(file)?.as_ref().ok()
    }
}
