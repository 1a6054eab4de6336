//! What the cluster says to each change. Only reads and dry runs are sent.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;

use super::changes::{Change, hook};
use crate::cluster::{ApiError, Catalog, Client, Mode, Partial, Problem, concurrently};
use crate::object::crd::{self, Definition};
use crate::object::manifest::{GroupKind, Object, ReleaseId};
use crate::release::intent::Intent;
use crate::release::observe::{self, Contained, Kinds, Stored};
use crate::stack::release::{Kind, Release};

/// The answers about one change. A question that was not put has none.
#[derive(Default)]
pub struct Answers {
    /// The dry run's. An error that is no verdict on the object goes to `unchecked`.
    pub dry_run: Option<Result<(), ApiError>>,
    /// For a CRD, what its change means for its resources.
    pub stored: Option<Stored>,
    /// The versions at which those may be stored, and that it drops.
    pub dropped_stored: Vec<String>,
    /// For a CRD that leaves, its resources.
    pub resources: Option<Vec<Contained>>,
    /// What could not be checked, and why.
    pub unchecked: Vec<(&'static str, String)>,
}

/// The answers for each change. `destination` is the name that the repository has for the client's cluster.
pub async fn ask(
    client: &Client,
    intent: Intent<'_>,
    changes: &[Change<'_>],
    destination: &str,
) -> Result<Vec<Answers>> {
    let crds =
        changes.iter().filter(|it| it.id.is_crd() && it.release.cluster == destination).filter_map(|it| it.after);
    let asker = Asker {
        client,
        intent,
        catalog: &client.discover().await?,
        redefined: crds.map(|crd| Definition(&crd.body).kind()).collect(),
    };
    let answers = concurrently(changes, async |change| match &change.release.cluster {
        cluster if cluster == destination => asker.ask(change).await,
        other => Answers {
            unchecked: vec![(
                "against the cluster",
                format!("it goes to {:?}", if other.is_empty() { "in-cluster" } else { other }),
            )],
            ..Answers::default()
        },
    });
    Ok(answers.await)
}

struct Asker<'a> {
    client: &'a Client,
    intent: Intent<'a>,
    catalog: &'a Catalog,
    /// The kinds whose CRD changes, so that the server would judge their resources by the wrong one.
    redefined: HashSet<GroupKind>,
}

impl Asker<'_> {
    async fn ask(&self, change: &Change<'_>) -> Answers {
        let mut answers = Answers::default();
        if change.id.is_crd()
            && let Err(error) = self.ask_of_crd(change, &mut answers).await
        {
            answers.unchecked.push(("against its stored resources", cause(&error)));
        }
        let is_due = |after: &&Object| {
            hook(after).is_none() && !after.body["sops"].is_object() && !self.redefined.contains(&after.id.group_kind())
        };
        let Some(after) = change.after.filter(is_due).filter(|_| answers.dropped_stored.is_empty()) else {
            return answers;
        };
        let manager = manager(change.release);
        match self.dry_run(after, &manager).await {
            Err(error) if !is_verdict(&error) => answers.unchecked.push(("by a dry run", cause(&error))),
            Err(error) if let Some(before) = change.before => {
                let is_old = self.dry_run(before, &manager).await.is_err_and(|old| old.cause() == error.cause());
                answers.dry_run = (!is_old).then_some(Err(error));
            }
            verdict => answers.dry_run = Some(verdict),
        }
        answers
    }

    async fn ask_of_crd(&self, change: &Change<'_>, answers: &mut Answers) -> Result<(), ApiError> {
        let Some(after) = change.after else {
            let live = self.client.get::<Value>(&observe::locate_crd(change.id)).await?;
            answers.resources = Some(observe::contents(self.client, self.catalog, change.id, live.as_ref()).await?);
            return Ok(());
        };
        let survey = observe::survey_crd(self.client, self.intent, after).await?;
        if let Some(live) = &survey.before {
            let change = crd::Change { old: Definition(live), new: Definition(&after.body) };
            answers.dropped_stored = change.dropped_stored().map(String::from).collect();
        }
        answers.stored = Some(survey.stored.transpose()?.unwrap_or_default());
        Ok(())
    }

    async fn dry_run(&self, object: &Object, manager: &str) -> Result<(), ApiError> {
        let (client, at) = (self.client, Kinds::new(self.catalog, std::iter::empty()).destination(object)?);
        let error = match client.apply::<Partial>(&at, &object.body, manager, Mode::DryRun).await {
            Err(error) if error.problem() == Problem::Invalid || error.may_be_about_apply() => error,
            verdict => return verdict.map(drop),
        };
        // A controller that applies on the client removes fields that this apply keeps, and may repeat keys.
        let whole = match client.meta(&at).await? {
            Some(live) => observe::try_replacing(client, object, &at, live).await.map(drop),
            None => client.create::<Partial>(at.collection(), &object.body, Mode::DryRun).await.map(drop),
        };
        whole.map_err(|_| error)
    }
}

fn is_verdict(error: &ApiError) -> bool {
    matches!(error.problem(), Problem::Immutable | Problem::Invalid | Problem::Denied)
}

/// Why a check failed, in the same words for objects that share the reason.
fn cause(error: &ApiError) -> String {
    match error.problem() {
        Problem::Unauthorized => "the right is missing".into(),
        _ => error.cause().into(),
    }
}

/// The field manager that will write a release's objects.
fn manager(release: &Release) -> String {
    match release.kind {
        Kind::Application | Kind::ApplicationSet => "argocd-controller".into(),
        Kind::Kustomization | Kind::Manifests => "kustomize-controller".into(),
        Kind::HelmRelease => "helm-controller".into(),
        Kind::Release => {
            ReleaseId::new(&release.name, &release.namespace).map(|it| it.manager().into()).unwrap_or_default()
        }
    }
}
