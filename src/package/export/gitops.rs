//! A set for Argo CD or Flux, which apply and prune it without waybill's guards.

use std::collections::HashSet;

use crate::object::manifest::{
    ARGO_HOOK, Cleanup, HOOK_ANNOTATION, Hook, HookEvent, KEEP_POLICY, Object, ObjectId, Set, text,
};

const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// Client-side apply copies an object into its annotations, which hold 262,144 bytes in all.
const TOO_LARGE_TO_COPY: usize = 250_000;

/// Who applies the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    /// Argo CD, with waybill as its plugin.
    Argocd,
    /// Flux's kustomize-controller.
    Flux,
}

/// A set as its consumer takes it.
#[derive(Default)]
pub struct Adapted {
    /// What to print.
    pub objects: Vec<Object>,
    /// The hooks that were left out.
    pub left_out: Vec<ObjectId>,
    /// Argo CD's hooks that Flux will apply as ordinary objects.
    pub unhooked: Vec<ObjectId>,
}

/// Turns the hooks into what `consumer` has, and adds its marks.
pub fn adapt(set: Set, consumer: Option<Consumer>, allow_prune: bool) -> Adapted {
    let mut taken: HashSet<_> = set.objects.iter().map(|object| object.id.clone()).collect();
    let (is_argo, is_flux) = (consumer == Some(Consumer::Argocd), consumer == Some(Consumer::Flux));
    let (mut objects, mut left_out, mut unhooked) = (set.objects, Vec::new(), Vec::new());
    objects.retain(|object| {
        let Some(phases) = object.annotation(ARGO_HOOK).filter(|_| is_flux) else { return true };
        let syncs = phases.split(',').any(|phase| matches!(phase.trim(), "PreSync" | "Sync" | "PostSync"));
        if syncs { &mut unhooked } else { &mut left_out }.push(object.id.clone());
        syncs
    });
    for mut hook in set.hooks {
        let is_ordinary = !is_argo || would_lose_data(&hook);
        // Only Argo CD tells two hooks of one name apart.
        if !is_wanted(&hook, consumer) || is_ordinary && !taken.insert(hook.object.id.clone()) {
            left_out.push(hook.object.id);
            continue;
        }
        if let Some(annotations) = hook.object.body["metadata"]["annotations"].as_object_mut()
            && is_argo
            && is_ordinary
        {
            // Argo CD would take the weight for a sync wave, and wait there for a claim that no pod uses yet.
            annotations.retain(|key, _| !key.starts_with(HOOK_ANNOTATION));
        }
        if is_flux && !hook.events.iter().any(|event| matches!(event, HookEvent::PreUpgrade | HookEvent::PostUpgrade)) {
            mark_for_flux(&mut hook.object, "ssa", "IfNotPresent");
        }
        objects.push(hook.object);
    }
    for object in &mut objects {
        let protected = is_kept(object) || (object.id.holds_data() && !allow_prune);
        match consumer {
            Some(Consumer::Argocd) => for_argo(object, protected),
            Some(Consumer::Flux) => for_flux(object, protected),
            None => {}
        }
    }
    Adapted { objects, left_out, unhooked }
}

/// Takes back the name that a hook got for its `generateName`, since Argo CD names each run anew.
pub fn restore_generated_name(object: &mut Object) {
    let is_hook = object.annotation(HOOK_ANNOTATION).or(object.annotation(ARGO_HOOK)).is_some();
    let prefix = text(&object.body["metadata"]["generateName"]);
    let is_made_up =
        !prefix.is_empty() && object.id.name.strip_prefix(prefix).is_some_and(|it| it.parse::<usize>().is_ok());
    if let Some(metadata) = object.body["metadata"].as_object_mut().filter(|_| is_hook && is_made_up) {
        metadata.shift_remove("name");
    }
}

/// Sets one of kustomize-controller's annotations, unless the package has.
pub(super) fn mark_for_flux(object: &mut Object, key: &str, value: &str) {
    let slot = &mut object.body["metadata"]["annotations"][format!("kustomize.toolkit.fluxcd.io/{key}")];
    if slot.is_null() {
        *slot = value.into();
    }
}

fn is_wanted(hook: &Hook, consumer: Option<Consumer>) -> bool {
    let runs_at = |events: &[HookEvent]| hook.events.iter().any(|event| events.contains(event));
    match consumer {
        None => hook.deploys(),
        Some(Consumer::Argocd) => hook.deploys() || runs_at(&[HookEvent::PreDelete, HookEvent::PostDelete]),
        // Flux applies everything at once, at the first install too.
        Some(Consumer::Flux) => runs_at(&[HookEvent::PreInstall, HookEvent::PostInstall]),
    }
}

/// Whether Argo CD would destroy the hook's data: it deletes a hook before each sync, whatever the sync options. False
/// if the package asks for the deletion.
fn would_lose_data(hook: &Hook) -> bool {
    let is_meant_to_go = hook.asks_for(Cleanup::Succeeded) || hook.object.annotation(ARGO_HOOK).is_some();
    hook.object.id.holds_data() && hook.deploys() && !is_meant_to_go
}

fn is_kept(object: &Object) -> bool {
    object.annotation(KEEP_POLICY) == Some("keep")
}

fn for_argo(object: &mut Object, protected: bool) {
    let mut options: Vec<_> =
        object.annotation(ARGO_OPTIONS).into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
    let before = options.len();
    let is_large = object.body.to_string().len() > TOO_LARGE_TO_COPY;
    for (wanted, option) in
        [(protected, "Prune=false"), (protected, "Delete=false"), (is_large, "ServerSideApply=true")]
    {
        let key = |option: &'_ str| option.split('=').next().map(str::to_owned);
        if wanted && !options.iter().any(|own| key(own) == key(option)) {
            options.push(option);
        }
    }
    if options.len() > before {
        object.body["metadata"]["annotations"][ARGO_OPTIONS] = options.join(",").into();
    }
}

fn for_flux(object: &mut Object, protected: bool) {
    let is_task =
        object.id.is("batch", "Job") || (object.id.is("", "Pod") && object.annotation(HOOK_ANNOTATION).is_some());
    let runs_once = object.annotation("kustomize.toolkit.fluxcd.io/ssa") == Some("IfNotPresent");
    let marks = [
        (protected, "prune", "disabled"),
        (is_task && !runs_once, "force", "enabled"),
        // A CRD's patterns and descriptions may look like variables that Flux would substitute.
        (object.id.is_crd(), "substitute", "disabled"),
    ];
    marks.into_iter().filter(|(wanted, ..)| *wanted).for_each(|(_, key, value)| mark_for_flux(object, key, value));
    // Flux would create an expired Job again, and so run it over and over.
    if let Some(spec) = object.body.get_mut("spec").and_then(|spec| spec.as_object_mut()).filter(|_| is_task) {
        spec.shift_remove("ttlSecondsAfterFinished");
    }
}
