//! The values that a user gives on the command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::merge::{overlay, read_file};
use super::set::{self, Syntax};
use super::{Decrypted, Map, Value, decrypted};
use crate::object::patch::{PatchFile, Patches};
use crate::package::source::{self, File};
use crate::syntax::yaml::SizeLimit;

/// Values files and assignments. Later fields win over earlier ones, as in Helm.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// YAML files.
    pub files: Vec<PathBuf>,
    /// Assignments of JSON, such as `a.b=[1]`.
    pub set_json: Vec<String>,
    /// Assignments whose type is guessed, such as `a.b=1,c=true`.
    pub set: Vec<String>,
    /// Assignments of strings.
    pub set_string: Vec<String>,
    /// Assignments of the text of files.
    pub set_file: Vec<String>,
    /// Assignments of one string each, in which commas and backslashes mean nothing.
    pub set_literal: Vec<String>,
    /// Files of patches.
    pub patches: Vec<PathBuf>,
}

/// All that a user gives to a package.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// The values, without the package's defaults.
    pub values: Map,
    /// The patches.
    pub patches: Patches,
    /// Which of their values were encrypted.
    pub decrypted: Decrypted,
    /// Whether encrypted values get stand-ins, so that `sops` does not run.
    pub has_no_key: bool,
}

impl From<Map> for Given {
    fn from(values: Map) -> Self {
        Self { values, ..Self::default() }
    }
}

impl Given {
    /// Merges a file of values over the earlier ones. One that SOPS encrypted is decrypted.
    pub fn add_values(&mut self, file: File) -> Result<()> {
        let file = self.decrypted.open(file, self.has_no_key)?;
        decrypted::check_no_placeholder(&file)?;
        let layer = read_file(&file)?;
        check_keys(&layer).with_context(|| file.path.clone())?;
        overlay(&mut self.values, layer);
        Ok(())
    }

    /// Adds a file of patches. `open` reads the files that it names, which lie beside it.
    pub fn add_patches(&mut self, file: File, open: &mut dyn FnMut(&Path) -> Result<File>) -> Result<()> {
        let file = self.decrypted.open(file, self.has_no_key)?;
        decrypted::check_no_placeholder(&file)?;
        let beside = |path: &str| {
            let named = open(&Path::new(&*file.path).with_file_name(path))?;
            Ok(self.decrypted.open(named, self.has_no_key)?.text()?.into_owned())
        };
        self.patches.0.push(PatchFile::read(&file.path, &file.text()?, beside)?);
        Ok(())
    }
}

/// An assignment cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("invalid assignment")]
pub struct InvalidAssignment {
    /// Which kind of assignment.
    pub syntax: Syntax,
    #[source]
    cause: anyhow::Error,
}

impl Overrides {
    /// Whether they give any values.
    pub fn has_values(&self) -> bool {
        !self.files.is_empty() || self.assignments().iter().any(|(_, arguments)| !arguments.is_empty())
    }

    /// Reads and merges them all. Standard input can be read once, and `stdin_taken` says that it has been.
    pub fn load(&self, stdin_taken: bool) -> Result<Given> {
        self.load_with(stdin_taken, File::read)
    }

    /// Like [`Self::load`], but reads each file with `open`.
    pub fn load_with(&self, stdin_taken: bool, open: impl Fn(&Path) -> Result<File>) -> Result<Given> {
        self.load_into(Given::default(), stdin_taken, open)
    }

    pub(crate) fn load_into(
        &self,
        mut given: Given,
        mut stdin_taken: bool,
        open: impl Fn(&Path) -> Result<File>,
    ) -> Result<Given> {
        let mut read = |path: &Path| {
            let again = source::is_stdin(path) && std::mem::replace(&mut stdin_taken, true);
            ensure!(!again, "`-` is given twice, but standard input can be read only once");
            open(path)
        };
        self.files.iter().try_for_each(|path| given.add_values(read(path)?))?;
        self.assign_with(&mut given.values, &mut read)?;
        self.patches.iter().try_for_each(|path| given.add_patches(read(path)?, &mut read))?;
        Ok(given)
    }

    /// Applies only the assignments that name no file.
    pub fn assign(&self, values: &mut Map) -> Result<()> {
        self.assign_with(values, &mut |path| anyhow::bail!("{} cannot be read here", path.display()))
    }

    /// Applies the assignments, and reads the files that they name with `read`.
    pub(crate) fn assign_with(&self, values: &mut Map, read: &mut dyn FnMut(&Path) -> Result<File>) -> Result<()> {
        let mut room = SizeLimit::VALUES;
        for (syntax, arguments) in self.assignments() {
            for argument in arguments {
                set::assign(values, argument, syntax, read, &mut room)
                    .map_err(|cause| InvalidAssignment { syntax, cause })?;
            }
        }
        Ok(())
    }

    fn assignments(&self) -> [(Syntax, &[String]); 5] {
        [
            (Syntax::Json, &self.set_json),
            (Syntax::Typed, &self.set),
            (Syntax::String, &self.set_string),
            (Syntax::File, &self.set_file),
            (Syntax::Literal, &self.set_literal),
        ]
    }
}

/// Rejects keys with stray invisible characters. YAML makes them part of the key, so the intended value would silently
/// keep its default.
fn check_keys(map: &Map) -> Result<()> {
    map.iter().try_for_each(|(key, value)| {
        let name = key.trim_start_matches(['\u{feff}', '\u{a0}', ' ']);
        ensure!(!key.starts_with('\u{feff}'), "a byte order mark stands before the key {name:?}: remove it");
        ensure!(!key.starts_with('\u{a0}'), "no-break spaces indent the key {name:?}: type plain ones");
        if let Value::Map(inner) = value { check_keys(inner) } else { Ok(()) }
    })
}
