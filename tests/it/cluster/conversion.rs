//! CRDs whose versions only a webhook can convert.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Cluster, Webhook};

/// A release whose CRD stores `v1beta1`. In `v1`, `spec.size` is `spec.replicas`.
struct Scene {
    cluster: Cluster,
    webhook: Webhook,
    /// With `v1beta1` alone.
    old: Value,
    /// With both versions.
    both: Value,
    /// With `v1` alone.
    new: Value,
}

impl Scene {
    fn new() -> Self {
        let (cluster, webhook) = (Cluster::new(), Webhook::start());
        let old = versioned(&crd(&cluster.group, "Broker"), &["v1beta1"]).with("spec.conversion", webhook.conversion());
        let new = crd_with_fields(&cluster.group, "Broker", json!({"replicas": {"type": "integer"}}))
            .with("spec.conversion", webhook.conversion());
        let versions = [old["spec"]["versions"][0].clone(), new["spec"]["versions"][0].with("storage", false)];
        Self { both: old.with("spec.versions", versions), cluster, webhook, old, new }
    }

    fn install(&self, crd: &Value) {
        self.cluster.install(&[crd, &deployment("operator", "operator:1")]);
        self.cluster.create_reconciled(&resource(&self.old, "theirs").with("spec.size", 7));
    }

    /// Both versions, of which `v1` is now the stored one.
    fn storing_v1(&self) -> Value {
        self.both.with("spec.versions.0.storage", false).with("spec.versions.1.storage", true)
    }

    #[track_caller]
    fn assert_converted(&self) {
        self.cluster.assert_only_version(&self.new, "v1");
        self.webhook.stop();
        let live = self.cluster.get_when_served(&resource(&self.new, "theirs"));
        assert_eq!(json!([live["spec"], live["status"]["phase"]]), json!([{"replicas": 7}, "Ready"]));
    }
}

impl Drop for Scene {
    /// A CRD with a dead webhook would trouble the controllers that all tests share.
    fn drop(&mut self) {
        if self.cluster.find(&self.new).is_some() {
            self.cluster.edit(&self.new, json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}));
        }
    }
}

#[test]
fn a_migration_goes_through_the_webhook() {
    let scene = Scene::new();
    scene.install(&scene.both);

    scene.cluster.apply(&[&scene.new], "").succeeds();

    scene.assert_converted();
}

#[test]
fn the_live_webhook_converts_although_the_new_crd_has_none() {
    let scene = Scene::new();
    scene.install(&scene.both);

    scene.cluster.apply(&[&scene.new.with("spec.conversion", json!({"strategy": "None"}))], "").succeeds();

    scene.assert_converted();
}

#[test]
fn a_migration_is_refused_while_the_webhook_is_down() {
    let scene = Scene::new();
    scene.install(&scene.both);
    scene.webhook.stop();

    let set = [&scene.new, &deployment("operator", "operator:2")];
    scene.cluster.apply(&set, "").is_refused().stderr_has(scene.new.name()).stderr_has("webhook");
}

#[test]
fn a_migration_is_refused_until_the_live_crd_serves_the_new_version() {
    let scene = Scene::new();
    scene.install(&scene.old);

    scene.cluster.apply(&[&scene.new], "").is_refused().stderr_has(scene.new.name()).stderr_has("webhook");

    scene.cluster.apply(&[&scene.both], "").succeeds();
    scene.cluster.get_when_served(&resource(&scene.new, "theirs"));
    scene.cluster.apply(&[&scene.new], "").succeeds();
    scene.assert_converted();
}

#[test]
fn uninstall_finishes_when_the_webhook_is_dead() {
    let scene = Scene::new();
    let Scene { cluster, old, both, .. } = &scene;
    let (ours, operator) = (resource(old, "ours"), deployment("operator", "operator:1"));
    cluster.install(&[both, &operator, &ours]);
    cluster.install(&[&scene.storing_v1(), &operator, &ours]);
    scene.webhook.stop();

    cluster.uninstall("--with-crds --timeout 30s").succeeds();

    cluster.assert_absent(&[both, &operator, &inventory("app")]);
}

#[test]
fn a_dead_webhook_does_not_hide_foreign_resources() {
    let scene = Scene::new();
    scene.install(&scene.both);
    scene.cluster.install(&[&scene.storing_v1()]);
    scene.webhook.stop();

    scene.cluster.uninstall("--with-crds --timeout 30s").is_refused().stderr_has(scene.new.name());
}
