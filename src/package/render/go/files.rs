//! `.Files`.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use globset::GlobBuilder;

use crate::package::source::File;
use crate::syntax::gotemplate::sprig::to_yaml;
use crate::syntax::gotemplate::{Args, MAX_ITEMS, Map, Object, Value, budget, text};

/// Why a file could not be read. Files are read on first use, which may be in `range` or `len`, where nothing can
/// fail, so the error waits here until the template has run.
pub type ReadError = Rc<RefCell<Option<anyhow::Error>>>;

#[derive(Debug)]
pub struct Files(Vec<File>, ReadError);

impl Files {
    pub fn new(files: &[File], error: &ReadError) -> Self {
        Self(files.into(), error.clone())
    }

    /// Helm drops a UTF-8 byte order mark from every file that it loads.
    fn content<'f>(&self, file: &'f File) -> &'f [u8] {
        let bytes = file.bytes().map_err(|error| self.1.replace(Some(error))).unwrap_or_default();
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
    }

    /// A file that is not there is empty.
    fn get(&self, path: &str) -> &[u8] {
        self.0.iter().find(|file| &*file.path == path).map_or(&[], |file| self.content(file))
    }

    fn lines(&self, path: &str) -> Result<Value> {
        let text = text::from_bytes(self.get(path));
        ensure!(text.matches('\n').count() <= MAX_ITEMS, "the file is over the limit of {MAX_ITEMS} lines");
        Ok(Value::strings(text.split_terminator('\n')))
    }

    /// In Helm, a pattern that cannot be read matches everything.
    fn glob(&self, pattern: &str) -> Result<Value> {
        budget::spend(1000 + 10 * pattern.len() + 4 * self.0.len())?;
        let matcher = matcher(pattern);
        let matches = |file: &&File| matcher.as_ref().is_none_or(|matcher| matcher.is_match(file.path.as_bytes()));
        let files: Vec<_> = self.0.iter().filter(matches).cloned().collect();
        budget::keep(size_of_val(&*files));
        Ok(Value::object(Self(files, self.1.clone())))
    }

    fn by_base_name(&self, encode: impl Fn(&[u8]) -> Value) -> Result<Value> {
        let entries =
            self.0.iter().map(|file| (file.path.rsplit('/').next().unwrap_or_default(), encode(self.content(file))));
        Ok(to_yaml(&entries.collect::<Map>().into())?.into())
    }
}

/// Compiles a Helm glob. Helm's `**` matches any text, while globset's matches only whole folders. So `**` becomes
/// globset's `*`, which crosses folders here, and a single `*` becomes `[^/]*` in the regular expression.
fn matcher(pattern: &str) -> Option<regex::bytes::Regex> {
    const WITHIN_FOLDER: &str = "\0";
    let marked: Vec<_> =
        pattern.split("**").map(|part| part.replace('*', WITHIN_FOLDER).replace('?', "[!/]")).collect();
    let glob = GlobBuilder::new(&marked.join("*")).backslash_escape(true).empty_alternates(true).build().ok()?;
    regex::bytes::Regex::new(&glob.regex().replace(WITHIN_FOLDER, "[^/]*")).ok()
}

impl Object for Files {
    fn type_name(&self) -> &'static str {
        "engine.files"
    }

    fn kind(&self) -> &'static str {
        "map"
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(self.get(name).into())
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        let path = || args.expect(1, false).and_then(|()| args.string(0));
        let table = |encode: fn(&[u8]) -> Value| args.expect(0, false).and_then(|()| self.by_base_name(encode));
        Some(match name {
            "Get" => path().map(|path| Value::string_from_bytes(self.get(path))),
            "GetBytes" => path().map(|path| self.get(path).into()),
            "Lines" => path().and_then(|path| self.lines(path)),
            "Glob" => path().and_then(|pattern| self.glob(pattern)),
            "AsConfig" => table(Value::string_from_bytes),
            "AsSecrets" => table(|bytes| BASE64_STANDARD.encode(bytes).into()),
            _ => return None,
        })
    }

    fn underlying(&self) -> Option<Value> {
        Some(self.0.iter().map(|file| (&*file.path, Value::from(self.content(file)))).collect::<Map>().into())
    }
}
