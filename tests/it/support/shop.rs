//! A chart that uses every stage, and a picture of all that its release has in the cluster.

use serde_json::{Value, json};

use super::Cluster;
use super::fixtures::*;

impl Cluster {
    /// Writes the charts `one` and `two`. The second changes, adds and drops objects, and moves the CRD from
    /// `v1beta1` to `v1` if `migrates`. Both have a hook and a generated password.
    pub fn write_shop(&self, migrates: bool) {
        let new = crd(&self.group, "Widget");
        let old = if migrates { versioned(&new, &["v1beta1"]) } else { new.clone() };
        for (chart, definition) in [("one", old), ("two", new)] {
            let objects = [
                &resource(&definition, "first"),
                &config_map("settings", chart),
                &config_map(&format!("only-{chart}"), "1"),
                &secret("login", "{{ randAlphaNum 20 }}"),
                &deployment("web", &format!("web:{chart}")),
                &config_map("prepare", chart).annotated("helm.sh/hook", "pre-install,pre-upgrade,pre-rollback"),
            ];
            self.write(format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")
                .write_objects(&format!("{chart}/crds/widget.yaml"), &[&definition])
                .write_objects(&format!("{chart}/templates/all.yaml"), &objects);
        }
    }

    /// The shop's generated password, while its Secret exists. No two releases have the same, so no picture shows it.
    pub fn shop_password(&self) -> Option<Value> {
        let password = self.find(&secret("login", ""))?["data"]["password"].take();
        assert!(password.is_string(), "the shop's Secret has no password");
        Some(password)
    }

    /// A line for each object in the namespace and for the CRD, the same in any test's namespace. A release's
    /// revisions make one line, since a run that is repeated adds one.
    pub fn picture(&self) -> Vec<String> {
        let definition = self.find(&crd(&self.group, "Widget"));
        let stored = definition.map(|definition| definition["status"]["storedVersions"].clone());
        let mut lines = Vec::from_iter(stored.iter().map(|stored| format!("CRD {stored}")));
        let custom = stored.map(|stored| (format!("apis/{}/{}", self.group, stored[0].as_str().unwrap()), "widgets"));
        let built_in = [("api/v1", "configmaps"), ("api/v1", "secrets"), ("apis/apps/v1", "deployments")];
        for (root, plural) in built_in.map(|(root, plural)| (root.to_owned(), plural)).into_iter().chain(custom) {
            let list = self.get_path(&format!("/{root}/namespaces/{}/{plural}", self.namespace)).unwrap();
            lines.extend(list["items"].as_array().unwrap().iter().filter_map(|item| describe(plural, item)));
        }
        lines.dedup();
        lines.iter().map(|line| line.replace(&self.namespace, "NAMESPACE")).collect()
    }
}

fn describe(plural: &str, item: &Value) -> Option<String> {
    let (name, data) = (item.name(), &item["data"]);
    let content = match name {
        "kube-root-ca.crt" => return None,
        _ if name.starts_with("waybill.app.v") => return Some("revisions".into()),
        "waybill-app" => {
            let lock = &item["metadata"]["annotations"]["waybill.dev/lock"];
            json!([data["status"], data["objects"], data["dropped"], data["hooks"], lock])
        }
        _ => {
            let image = &item["spec"]["template"]["spec"]["containers"][0]["image"];
            json!([
                data["key"],
                data["password"].is_string(),
                image,
                item["spec"]["size"],
                item["metadata"]["labels"]["owner"]
            ])
        }
    };
    Some(format!("{plural}/{name} {content}"))
}
