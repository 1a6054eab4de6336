//! Hooks: objects that are created at an event such as `pre-install`, and are no part of the release's set.

use serde::{Deserialize, Serialize};

use super::Object;

/// The annotation that makes an object a hook.
pub const HOOK_ANNOTATION: &str = "helm.sh/hook";
/// The annotation that makes an object a hook of Argo CD's.
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    #[serde(alias = "test-success")]
    Test,
}

impl HookEvent {
    /// The events in a hook annotation. Helm ignores an object that names an unknown one, so that gives `None`.
    pub fn parse_all(annotation: &str) -> Option<Vec<Self>> {
        annotation.split(',').map(|name| serde_json::from_value(name.trim().to_lowercase().into()).ok()).collect()
    }
}

/// A hook and when it runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// What is created.
    pub object: Object,
    /// The events at which the hook runs.
    pub events: Vec<HookEvent>,
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    /// Just before it runs again. This is the default.
    BeforeCreation,
    /// Once it has succeeded, and the other hooks of its event have run.
    Succeeded,
    /// Once it has failed.
    Failed,
}

impl Cleanup {
    /// Every delete policy.
    pub const ALL: [Self; 3] = [Self::BeforeCreation, Self::Succeeded, Self::Failed];

    /// Its name in the annotation.
    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeCreation => "before-hook-creation",
            Self::Succeeded => "hook-succeeded",
            Self::Failed => "hook-failed",
        }
    }
}

impl Hook {
    /// The hook's `helm.sh/hook-weight`. Lower weights run first.
    pub fn weight(&self) -> i64 {
        self.object.annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0)
    }

    /// Whether the hook is a Job or a Pod, whose completion is waited for.
    pub fn is_task(&self) -> bool {
        self.object.id.is("batch", "Job") || self.object.id.is("", "Pod")
    }

    /// Whether the hook's delete policy includes `cleanup`.
    pub fn asks_for(&self, cleanup: Cleanup) -> bool {
        let policy = self.object.annotation("helm.sh/hook-delete-policy").unwrap_or("before-hook-creation");
        policy.split(',').any(|entry| entry.trim().eq_ignore_ascii_case(cleanup.name()))
    }

    /// Whether it belongs to installing or upgrading, and not only to a test, a rollback or an uninstall.
    pub fn deploys(&self) -> bool {
        use HookEvent::{PostInstall, PostUpgrade, PreInstall, PreUpgrade};
        self.events.iter().any(|event| matches!(event, PreInstall | PostInstall | PreUpgrade | PostUpgrade))
    }
}
