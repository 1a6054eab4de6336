//! `waybill stack render` and `waybill stack lint`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{Found, Input};
use crate::cli::connection::Connection;
use crate::cli::exporting::{DigestKey, Secrets};
use crate::cli::findings::{self, Checking, Report};
use crate::cli::offline::Offline;
use crate::cli::output::{self, Format};
use crate::package::export::folder::{self, Folder};
use crate::parallel;
use crate::stack::release::{Output, Release, Renderer, Selection, Usage};
use crate::stack::render::{self, Rendered};
use crate::words::{count, some_of};

#[derive(Args)]
pub(super) struct Render {
    /// Write a folder for each release under this one, in place of printing
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    secrets: Secrets,
    #[command(flatten)]
    key: DigestKey,
    #[command(flatten)]
    cluster: Offline,
    #[command(flatten)]
    input: Input,
}

#[derive(Args)]
pub(super) struct Lint {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Print only the releases that have findings
    #[arg(long)]
    quiet: bool,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    cluster: Offline,
    #[command(flatten)]
    input: Input,
}

impl Input {
    /// The stack's name and its releases.
    fn render(
        &self,
        connection: &Connection,
        selection: &Selection,
        renderer: &Renderer<'_>,
    ) -> Result<(String, Vec<Rendered>)> {
        let (name, rendered) = match self.read(connection, renderer.sources)? {
            Found::Stack(stack) => (stack.id.name().into(), render::of_stack(&stack, selection, renderer)?),
            Found::Manifests(path) => {
                let name = path.canonicalize()?.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                (name, render::of_manifests(&path, selection, renderer)?)
            }
        };
        ensure!(!rendered.is_empty() || selection.0.is_empty(), "no release matches the selector");
        Ok((name, rendered))
    }

    /// All releases of one side of a review, unless it lacks the path.
    pub fn render_side(&self, connection: &Connection, renderer: &Renderer<'_>) -> Result<Option<Vec<Rendered>>> {
        let paths = self.path.as_deref().map_or(super::FILE_NAMES.map(Path::new).to_vec(), |path| vec![path]);
        let exists = paths.iter().any(|path| renderer.sources.on_this_side(path).exists());
        exists.then(|| Ok(self.render(connection, &Selection::default(), renderer)?.1)).transpose()
    }
}

impl Render {
    pub fn run(&self, connection: &Connection) -> Result<()> {
        let (sources, key) = (self.input.sources()?, self.key.read(None)?);
        let usage = if self.output_dir.is_some() { Usage::Writing } else { Usage::Printing };
        let renderer = Renderer {
            sources: &sources,
            capabilities: self.cluster.capabilities()?,
            key: key.as_deref(),
            usage,
            memo: None,
        };
        let (stack, rendered) = self.input.render(connection, &self.input.selection(), &renderer)?;
        let (total, selection, mut done, mut failed) = (rendered.len(), self.input.selection(), Vec::new(), 0);
        for Rendered { release, outcome } in rendered {
            match outcome {
                Ok(output) => {
                    output::warn_of(&Vec::from_iter(
                        output.warnings.iter().map(|warning| format!("{release}: {warning}")),
                    ));
                    done.push((release, output));
                }
                Err(error) if !selection.has(&release) => {
                    output::warn_of(&[format!("{release} may lead to chosen releases, and failed: {error:#}")]);
                }
                Err(error) => {
                    output::error(&error.context(release));
                    failed += 1;
                }
            }
        }
        let varying = Vec::from_iter(done.iter().filter(|(_, output)| output.may_vary).map(|(release, _)| release));
        if !varying.is_empty() {
            let help = if key.is_some() { "" } else { "\nhelp: --digest-key-file keeps random text the same" };
            output::warn_of(&[format!(
                "random or time values may differ on every render of {}{help}",
                some_of(varying.iter())
            )]);
        }
        let summary = format!("{failed} of {} failed", count(total, "release"));
        ensure!(failed == 0 || self.input.keep_going, "{summary}\nhelp: pass --keep-going to render the others");
        match &self.output_dir {
            Some(folder) => {
                self.write(folder, &stack, &done, key.as_deref(), failed == 0 && self.input.selector.is_empty())?
            }
            None => output::print_all(done.iter().flat_map(|(release, output)| {
                [
                    format!("---\n# Release: {}\n", release.to_string().escape_debug()).into(),
                    std::borrow::Cow::Borrowed(output.text.strip_prefix("---\n").unwrap_or_default()),
                ]
            }))?,
        }
        // The process ends here, and freeing large trees takes as long as printing them.
        std::mem::forget((done, sources));
        ensure!(failed == 0, summary);
        Ok(())
    }

    /// With `is_whole`, the files of releases that left the stack are removed.
    fn write(
        &self,
        parent: &Path,
        stack: &str,
        done: &[(Release, Output)],
        key: Option<&[u8]>,
        is_whole: bool,
    ) -> Result<()> {
        let (of_stack, mut paths) = (format!(" of stack {stack}"), HashSet::new());
        for (release, _) in done {
            ensure!(
                paths.insert(parent.join(release.folder())),
                "{release} is in two clusters, so it would be written twice"
            );
        }
        let folders = parallel::try_map_on(parallel::cores(), done, |(release, output)| {
            let (path, protection) = (parent.join(release.folder()), self.secrets.protection(key, &output.decrypted));
            Folder::new(&path, &format!("{release}{of_stack}"), &output.objects, &protection)
                .with_context(|| release.clone())
        })?;
        let mut removed: usize = parallel::try_map_on(parallel::cores(), &folders, Folder::write)?.into_iter().sum();
        if is_whole {
            removed += folder::remove_others(parent, &of_stack, &paths)?;
        }
        let (written, removed) = (count(done.len(), "release"), count(removed, "file"));
        output::tell(&output::plain(&format!("Wrote {written} to {}, and removed {removed}.", parent.display())));
        Ok(())
    }
}

impl Lint {
    pub fn run(&self, connection: &Connection) -> Result<()> {
        let (sources, capabilities) = (self.input.sources()?, self.cluster.capabilities()?);
        let crds = self.checking.crds(&capabilities)?;
        let renderer = Renderer {
            sources: &sources,
            capabilities: capabilities.clone(),
            key: None,
            usage: Usage::Linting,
            memo: None,
        };
        let (_, rendered) = self.input.render(connection, &self.input.selection(), &renderer)?;
        let found = crate::stack::lint::check(rendered, &self.checking.target(&self.cluster, &capabilities, &crds)?)?;
        let reports =
            found.into_iter().map(|(release, findings)| Report::new(release.to_string(), findings, self.strict));
        findings::conclude(&Vec::from_iter(reports), "release", self.output, self.quiet)
    }
}
