//! The templates that can call each other by name.

use crate::syntax::gotemplate::tree::{Body, Tree};

/// A file of templates.
#[derive(Clone, Copy, Debug)]
pub struct File<'a> {
    /// The name by which `include` finds it.
    pub name: &'a str,
    /// Its text.
    pub source: &'a str,
    /// Whether the file may define named templates. If not, its tree is not needed until it runs.
    pub may_define: bool,
}

/// Parses the files of a set when they are needed.
pub trait Trees {
    /// The tree of the file at this position. A file without one counts as absent.
    fn get(&self, file: usize) -> Option<&Tree>;
}

/// Files, and the templates that they define.
pub struct Set<'a> {
    /// The files, in the order given.
    pub files: Vec<File<'a>>,
    trees: &'a dyn Trees,
    /// For each template name, the file's index and the definition's body. No body means the whole file.
    names: foldhash::HashMap<&'a str, (usize, Option<Body>)>,
}

impl<'a> Set<'a> {
    /// Indexes the templates of `files`. A later definition replaces an earlier one, unless it is blank.
    pub fn new(files: Vec<File<'a>>, trees: &'a dyn Trees) -> Self {
        let definitions = |index: usize| {
            files[index].may_define.then(|| trees.get(index)).flatten().map_or(&[][..], |tree| &tree.definitions)
        };
        let mut names = foldhash::HashMap::default();
        names.reserve((0..files.len()).map(|index| definitions(index).len() + 1).sum());
        for (index, file) in files.iter().enumerate() {
            for (name, body) in definitions(index) {
                if !body.is_blank || !names.contains_key(name.as_str()) {
                    names.insert(name.as_str(), (index, Some(*body)));
                }
            }
            if !names.contains_key(file.name) || trees.get(index).is_some_and(|tree| !tree.main.is_blank) {
                names.insert(file.name, (index, None));
            }
        }
        Self { files, trees, names }
    }

    /// A template's file, tree and body.
    pub(super) fn get(&self, name: &str) -> Option<(usize, &'a Tree, Body)> {
        let &(index, body) = self.names.get(name)?;
        self.trees.get(index).map(|tree| (index, tree, body.unwrap_or(tree.main)))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.names.keys().copied()
    }
}
