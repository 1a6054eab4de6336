//! A set for Argo CD or Flux, which apply and prune it without waybill's guards.

use std::collections::HashSet;

use crate::object::manifest::{Cleanup, HOOK_ANNOTATION, Hook, HookEvent, KEEP_POLICY, Object, ObjectId, Set};

const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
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

/// The objects to print, and the hooks that were left out.
pub fn adapt(set: Set, consumer: Option<Consumer>, allow_prune: bool) -> (Vec<Object>, Vec<ObjectId>) {
    let mut taken: HashSet<_> = set.objects.iter().map(|object| object.id.clone()).collect();
    let is_argo = consumer == Some(Consumer::Argocd);
    let (mut objects, mut left_out) = (set.objects, Vec::new());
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
            annotations.shift_remove(HOOK_ANNOTATION);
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
    (objects, left_out)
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
    // A CRD's patterns and descriptions may look like variables that Flux would substitute.
    let marks = [
        (protected, "prune", "disabled"),
        (is_task, "force", "enabled"),
        (object.id.is_crd(), "substitute", "disabled"),
    ];
    for (_, key, value) in marks.into_iter().filter(|(wanted, ..)| *wanted) {
        let slot = &mut object.body["metadata"]["annotations"][format!("kustomize.toolkit.fluxcd.io/{key}")];
        if slot.is_null() {
            *slot = value.into();
        }
    }
    // Flux would create an expired Job again, and so run it over and over.
    if let Some(spec) = object.body.get_mut("spec").and_then(|spec| spec.as_object_mut()).filter(|_| is_task) {
        spec.shift_remove("ttlSecondsAfterFinished");
    }
}
