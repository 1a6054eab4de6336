//! The data that a controller deletes for a change.

use super::changes::{Change, Side, hook};
use crate::object::manifest::{KEEP_POLICY, Object, ObjectId, text};
use crate::package::lint::{Finding, Severity};
use crate::release::intent::Policy;
use crate::release::plan::outside;
use crate::stack::release::{Kind, Release, kind_of};

/// `resources` are those of a CRD that leaves, if they are known.
pub fn check(
    policy: &Policy,
    change: &Change<'_>,
    base: &Side<'_>,
    head: &Side<'_>,
    resources: Option<Vec<&ObjectId>>,
) -> Vec<Finding> {
    let Some(before) = change.before else { return Vec::new() };
    let (id, owner) = (change.id, change.from.unwrap_or(change.release));
    let refuse =
        |id, resources| outside::check_deletion(policy, id, resources).map(|it| Finding::from(anyhow::Error::new(it)));
    // Helm leaves what came from `crds/`.
    let is_deleted_by_helm = |it: &&Object| has_data(it) && !is_kept(it) && !it.source.contains("/crds/");
    if change.after.is_some_and(|after| is_reinstalled(before, after)) {
        let is_it =
            |it: &Release| it.kind == Kind::HelmRelease && (&it.namespace, &it.name) == (&id.namespace, &id.name);
        let objects = base.outputs().filter(|(release, _)| is_it(release)).flat_map(|(release, output)| {
            output.objects.iter().filter(|it| head.objects.contains_key(&(&*release.cluster, &it.id)))
        });
        return objects.filter(is_deleted_by_helm).filter_map(|object| refuse(&object.id, None)).collect();
    }
    let is_marked = || is_marked_to_stay(before, owner, base, head);
    let finding = match (change.after, change.from.map(|from| from.kind)) {
        _ if !has_data(before) => None,
        (None, _) if head.objects.contains_key(&(&*owner.cluster, id)) => None,
        (None, _) if is_marked() => Some(
            Severity::Warning
                .of(format!("{id} leaves the repository. It is marked against pruning, so it stays in the cluster")),
        ),
        (None, _) => refuse(id, resources),
        (_, Some(Kind::HelmRelease)) => refuse(id, None).filter(|_| is_deleted_by_helm(&before)),
        (_, Some(Kind::Application | Kind::Kustomization)) if !is_marked() => Some(
            Severity::Warning
                .of(format!("{id} is deleted if {owner} syncs first, unless it is marked against pruning beforehand")),
        ),
        _ => None,
    };
    Vec::from_iter(finding)
}

fn has_data(object: &Object) -> bool {
    outside::takes_data(object) && hook(object).is_none()
}

/// Whether a HelmRelease changes so that Flux uninstalls its release, and installs another.
fn is_reinstalled(before: &Object, after: &Object) -> bool {
    let identity = |Object { id, body, .. }: &Object| {
        let storage = body["spec"]["storageNamespace"].as_str().unwrap_or(&id.namespace).to_owned();
        (crate::stack::flux::release_name(body), storage)
    };
    kind_of(&after.id) == Some(Kind::HelmRelease) && identity(before) != identity(after)
}

fn is_kept(object: &Object) -> bool {
    object.annotation(KEEP_POLICY) == Some("keep")
}

pub fn has_sync_option(object: &Object, option: &str) -> bool {
    object.annotation("argocd.argoproj.io/sync-options").is_some_and(|all| all.split(',').any(|it| it.trim() == option))
}

pub fn has_flux_mark(object: &Object, key: &str, value: &str) -> bool {
    let key = format!("kustomize.toolkit.fluxcd.io/{key}");
    ["annotations", "labels"].iter().any(|it| text(&object.body["metadata"][it][&key]).eq_ignore_ascii_case(value))
}

/// Each controller heeds only its own marks. Argo CD has one for pruning, and others for deleting an Application.
fn is_marked_to_stay(object: &Object, release: &Release, base: &Side<'_>, head: &Side<'_>) -> bool {
    let (release_stays, by_flux) = (head.find(release).is_some(), has_flux_mark(object, "prune", "disabled"));
    let by_argo = if release_stays {
        has_sync_option(object, "Prune=false")
    } else {
        is_kept(object) || has_sync_option(object, "Delete=false")
    };
    let prunes_nothing = |side: &Side<'_>| side.kustomization(release)["prune"] == false;
    match release.kind {
        Kind::Application | Kind::ApplicationSet => by_argo,
        Kind::Kustomization => by_flux || prunes_nothing(base) && (!release_stays || prunes_nothing(head)),
        Kind::HelmRelease | Kind::Release => is_kept(object),
        Kind::Manifests => by_argo || by_flux,
    }
}
