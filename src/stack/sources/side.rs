//! The sources of one side of a review. What is reviewed is not trusted: it runs no plugin and no `sops`, and reads
//! nothing outside the repository.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use super::{Checkout, Root, Sources};
use crate::package::plugin::{Plugins, git};
use crate::package::values::Given;

#[derive(Clone)]
pub(super) struct Side {
    work_tree: PathBuf,
    /// The base's, if this is that side.
    commit: Option<String>,
}

impl Sources {
    /// The side of the work tree.
    pub fn for_review(mut self) -> Self {
        self.settings.plugins = Plugins::new(Vec::new(), || Ok(Default::default()));
        Self { side: Some(Side { work_tree: self.own().folder.clone(), commit: None }), ..self }
    }

    /// The other side, whose checkout is `folder`. The two share what they fetch.
    pub fn at_base(&self, folder: &Path, commit: &str) -> Self {
        let side = Some(Side { work_tree: self.own().folder.clone(), commit: Some(commit.into()) });
        let checkout = OnceLock::from(Checkout { folder: folder.into(), remotes: self.own().remotes.clone() });
        let mut base = Self { side, checkout, ..self.clone() };
        base.stand_ins = self.stand_ins.iter().map(|(url, path)| (url.clone(), base.on_this_side(path))).collect();
        base
    }

    /// No values yet.
    pub fn given(&self) -> Given {
        Given { has_no_key: self.side.is_some(), ..Given::default() }
    }

    /// The commit that a repository is at.
    pub fn commit(&self, root: &Root) -> Result<String> {
        let of_base =
            self.side.as_ref().and_then(|side| side.commit.clone()).filter(|_| root.folder() == self.own().folder);
        of_base.map_or_else(|| git::git(root.folder(), &["rev-parse", "HEAD"]), Ok)
    }

    /// This side's form of a path that the user gave. One outside the checkout serves both sides.
    pub fn on_this_side(&self, path: &Path) -> PathBuf {
        let Some(Side { work_tree, .. }) = &self.side else { return path.into() };
        let mut plain = PathBuf::new();
        for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
            if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        let inside = [Some(plain), path.canonicalize().ok()]
            .into_iter()
            .flatten()
            .find_map(|it| Some(it.strip_prefix(work_tree).ok()?.to_owned()));
        inside.map_or_else(|| path.into(), |inside| self.own().folder.join(inside))
    }

    /// The path that a file in `folder` names, and the repository that it may not leave, if any.
    pub fn locate(&self, folder: &Path, path: &Path) -> Result<(PathBuf, Option<Root>)> {
        let is_reviewed = |path: &Path| self.side.is_some() && path.starts_with(&self.own().folder);
        let path = if is_reviewed(folder) { folder.join(path) } else { self.on_this_side(&folder.join(path)) };
        let root = (is_reviewed(folder) || is_reviewed(&path)).then(|| self.checkout()).transpose()?;
        root.iter().filter(|_| path.exists()).try_for_each(|root| root.real(&path).map(drop))?;
        Ok((path, root))
    }
}
