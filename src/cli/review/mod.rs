//! `waybill review`.

mod markdown;
mod report;
mod text;

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::connection::Connection;
use super::findings::Checking;
use super::offline::Offline;
use super::output::{self, Format};
use super::stack::Input;
use crate::parallel;
use crate::release::intent::Policy;
use crate::stack::memo::Memo;
use crate::stack::release::{Renderer, Usage};
use crate::stack::render::Rendered;
use crate::stack::review::{self, Base};
use crate::stack::sources::Sources;
use report::Report;

#[derive(Args)]
#[command(mut_arg("keep_going", |it| it.hide(true)))]
pub(super) struct Review {
    /// The git revision to compare the work tree with
    #[arg(long, value_name = "REVISION")]
    base: String,
    /// Also ask the kubeconfig's cluster, by reads and dry runs
    #[arg(long)]
    live: bool,
    /// With --live, the repository's name for that cluster, if it is not the controller's own
    #[arg(long, value_name = "NAME", requires = "live")]
    destination: Option<String>,
    /// How to print the review
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Layout,
    /// Exit 2 if there are changes and no errors
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    cluster: Offline,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    accepting: Accepting,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Layout {
    #[default]
    Text,
    Markdown,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Accepting")]
struct Accepting {
    /// Accept that a CRD leaves
    #[arg(long)]
    with_crds: bool,
    /// With --live, accept that a CRD leaves with resources that the change does not delete
    #[arg(long)]
    delete_foreign: bool,
    /// Accept that a Namespace leaves
    #[arg(long)]
    with_namespaces: bool,
    /// Accept that claims and volumes are deleted
    #[arg(long)]
    with_volumes: bool,
    /// Accept a change to an immutable field, for which the object has to be deleted
    #[arg(long)]
    recreate: bool,
    /// Accept that stored resources no longer fit their CRD
    #[arg(long)]
    allow_data_loss: bool,
    /// Accept that two releases have one object
    #[arg(long)]
    take_ownership: bool,
}

impl Accepting {
    fn policy(&self) -> Policy {
        let Self {
            with_crds,
            delete_foreign,
            with_namespaces,
            with_volumes,
            recreate,
            allow_data_loss,
            take_ownership,
        } = *self;
        Policy {
            with_crds,
            delete_foreign,
            with_namespaces,
            with_volumes,
            recreate,
            allow_data_loss,
            take_ownership,
            ..Policy::default()
        }
    }
}

impl Review {
    pub(super) fn run(&self, connection: &Connection) -> Result<ExitCode> {
        let (sources, capabilities, memo) =
            (self.input.sources()?.for_review(), self.cluster.capabilities()?, Memo::default());
        let render = |sources: &Sources| {
            let renderer = Renderer {
                sources,
                capabilities: capabilities.clone(),
                key: None,
                usage: Usage::Comparing,
                memo: Some(&memo),
            };
            self.input.render_side(connection, &renderer)
        };
        let work_tree = sources.checkout()?;
        let render_base = || {
            let base = Base::read(work_tree.folder(), &self.base)?;
            let old = render(&sources.at_base(&base.folder, &base.commit));
            let old = old.map_err(|error| anyhow::anyhow!(base.as_in_work_tree(&format!("{error:#}"))));
            anyhow::Ok((old.with_context(|| format!("at {}", self.base))?, base))
        };
        let (head, (old, base)) = std::thread::scope(|scope| {
            let base = parallel::spawn(scope, render_base)?;
            anyhow::Ok((render(&sources)?, parallel::join(base)?))
        })?;
        anyhow::ensure!(head.is_some() || old.is_some(), "neither side has anything to render at that path");
        let (mut old, mut head, selection) =
            (old.unwrap_or_default(), head.unwrap_or_default(), self.input.selection());
        // A release that either side chooses counts on both, or a new label would read as a deletion.
        let chosen = HashSet::<_>::from_iter(
            old.iter().chain(&head).filter(|it| selection.has(&it.release)).map(|it| it.release.to_string()),
        );
        anyhow::ensure!(!chosen.is_empty() || selection.0.is_empty(), "no release matches the selector");
        [&mut old, &mut head].into_iter().for_each(|side| side.retain(|it| chosen.contains(&it.release.to_string())));

        let report = std::thread::scope(|scope| {
            parallel::spawn(scope, || base.clear())?;
            self.report(connection, &base, &old, &head)
        })?;
        match self.output {
            Layout::Text => Format::Text.print(&report, || text::of(&report)),
            Layout::Json => Format::Json.print(&report, String::new),
            Layout::Markdown => output::print(&markdown::of(&report)),
        }?;
        if report.has_errors() {
            // The findings have scrolled by, or went to a file.
            output::error(&anyhow::anyhow!("the review failed: {}", report.headline()));
        }
        let code = if report.has_errors() { 1 } else { 2 * u8::from(self.exit_code && report.has_changes()) };
        // The process ends here, and freeing large trees takes as long as comparing them.
        std::mem::forget((old, head, memo, sources));
        Ok(code.into())
    }

    fn report(&self, connection: &Connection, base: &Base, old: &[Rendered], head: &[Rendered]) -> Result<Report> {
        let capabilities = self.cluster.capabilities()?;
        let (policy, crds) = (self.accepting.policy(), self.checking.crds(&capabilities)?);
        let review = review::Review::new(old, head, &policy)?;
        let ask = async |client: &_| review.ask(client, self.destination.as_deref().unwrap_or_default()).await;
        let answers = if self.live { connection.with_client(ask)? } else { Vec::new() };
        let findings = review.findings(&self.checking.target(&self.cluster, &capabilities, &crds)?, base, answers)?;
        Ok(Report::new(&review, findings, &base.commit, head.len()))
    }
}
