//! Reads and parses templates on a second thread, ahead of the one that runs them.
//!
//! The second thread only does early what the rendering thread would do on demand, so no output depends on it. It may
//! also read templates of a subchart that turns out to be disabled, and those then count towards the limit on a
//! package's size.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use foldhash::HashMap;

use crate::package::source::File;
use crate::syntax::gotemplate::{MAX_PARTS, SyntaxError, Tree, Trees, may_define, parse};

/// Below this, a second thread takes longer to start than it saves.
pub const FILES_WORTH_A_THREAD: usize = 16;

/// One text, and its tree once it is parsed.
pub struct Template {
    pub text: Arc<str>,
    /// Whether the text may define named templates, and so must be parsed before any template runs.
    pub may_define: bool,
    tree: OnceLock<Result<Tree, SyntaxError>>,
}

/// The Go templates that were read so far. Equal files, such as the copies of a library chart, are parsed once.
///
/// Clones share their content, so renders on any number of threads can use one cache.
#[derive(Clone, Default)]
pub struct TemplateCache(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// Each entry holds its file, so that no other file gets that address.
    by_address: HashMap<usize, (File, Arc<Template>)>,
    by_text: HashMap<Arc<str>, Arc<Template>>,
    /// The task counter of a running [`Parsing::prepare`], through which the next render stops it.
    preparing: Option<Arc<AtomicUsize>>,
}

impl std::fmt::Debug for TemplateCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TemplateCache")
    }
}

impl TemplateCache {
    fn known(&self) -> std::sync::MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, file: &File) -> Result<Arc<Template>> {
        let address = file.bytes()?.as_ptr().addr();
        if let Some((_, template)) = self.known().by_address.get(&address) {
            return Ok(template.clone());
        }
        let (text, mut known) = (file.text()?, self.known());
        let template = known.by_text.get(&*text).cloned().unwrap_or_else(|| {
            let template =
                Arc::new(Template { may_define: may_define(&text), text: text.into(), tree: OnceLock::new() });
            known.by_text.insert(template.text.clone(), template.clone());
            template
        });
        known.by_address.insert(address, (file.clone(), template.clone()));
        Ok(template)
    }
}

/// The templates of one render.
pub struct Parsing {
    cache: TemplateCache,
    files: Vec<(File, OnceLock<Arc<Template>>)>,
    /// The next task. Each file is first read, and then, in a second round, parsed.
    next: Arc<AtomicUsize>,
    /// The [`Tree::parts`] parsed so far. Parsing stops once they exceed `MAX_PARTS`.
    parts: AtomicUsize,
}

impl Parsing {
    /// Starts reading and parsing `files` in order, in the background if there are enough of them.
    pub fn start(cache: &TemplateCache, files: impl Iterator<Item = File>) -> Arc<Self> {
        if let Some(next) = cache.known().preparing.take() {
            next.store(usize::MAX, Relaxed);
        }
        let parsing = Self::new(cache, files);
        if parsing.files.len() >= FILES_WORTH_A_THREAD && !crate::parallel::is_busy() {
            parsing.work_in_background(2);
        }
        parsing
    }

    /// Reads `files` into the cache in the background, until the next [`Self::start`].
    pub fn prepare(cache: &TemplateCache, files: impl Iterator<Item = File>) {
        let parsing = Self::new(cache, files);
        cache.known().preparing = Some(parsing.next.clone());
        parsing.work_in_background(1);
    }

    fn new(cache: &TemplateCache, files: impl Iterator<Item = File>) -> Arc<Self> {
        let files = files.map(|file| (file, OnceLock::new())).collect();
        Arc::new(Self { cache: cache.clone(), files, next: Arc::default(), parts: 0.into() })
    }

    fn work_in_background(self: &Arc<Self>, rounds: usize) {
        let parsing = self.clone();
        // If the thread cannot start, the rendering thread does all the work.
        let _ = std::thread::Builder::new().spawn(move || parsing.work(rounds));
    }

    /// Runs tasks on this thread until none of the first `rounds` is left.
    pub fn work(&self, rounds: usize) {
        while self.take_task(rounds) {}
    }

    fn take_task(&self, rounds: usize) -> bool {
        let count = self.files.len();
        let Ok(task) = self.next.fetch_update(Relaxed, Relaxed, |task| (task < rounds * count).then(|| task + 1))
        else {
            return false;
        };
        // An error is ignored here, since it comes up again when the template is asked for.
        if self.template(task % count).is_ok_and(|template| template.may_define || task >= count) {
            self.parse(task % count);
        }
        true
    }

    /// Reads a file.
    pub fn template(&self, index: usize) -> Result<&Template> {
        let (file, known) = &self.files[index];
        if let Some(template) = known.get() {
            return Ok(template);
        }
        let template = self.cache.get(file)?;
        Ok(known.get_or_init(|| template))
    }

    /// The parsed file. `None` if it cannot be read, or if the files together exceed `MAX_PARTS`.
    pub fn tree(&self, index: usize) -> Option<&Result<Tree, SyntaxError>> {
        let template = self.template(index).ok()?;
        // Parse later files instead of waiting for the other thread to finish this one.
        while template.tree.get().is_none() && self.take_task(2) {}
        template.tree.get().or_else(|| self.parse(index))
    }

    fn parse(&self, index: usize) -> Option<&Result<Tree, SyntaxError>> {
        let template = self.template(index).ok()?;
        let counted = || parse(&template.text).inspect(|tree| _ = self.parts.fetch_add(tree.parts(), Relaxed));
        (self.parts.load(Relaxed) <= MAX_PARTS).then(|| template.tree.get_or_init(counted))
    }
}

impl Trees for Parsing {
    fn get(&self, file: usize) -> Option<&Tree> {
        self.tree(file)?.as_ref().ok()
    }
}
