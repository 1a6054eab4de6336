//! What templates are told about the cluster.

use anyhow::{Result, ensure};

use crate::object::crd::Definition;
use crate::object::manifest::{self, Served};

/// What Helm 4.2 assumes without a cluster. Charts branch on these, so the same output needs the same answers.
const ASSUMED_VERSION: &str = "v1.36.0";
const ASSUMED_APIS: &str = "admissionregistration.k8s.io v1 v1alpha1 v1beta1, internal.apiserver.k8s.io v1alpha1, \
    apps v1 v1beta1 v1beta2, authentication.k8s.io v1 v1alpha1 v1beta1, authorization.k8s.io v1 v1beta1, \
    autoscaling v1 v2, batch v1 v1beta1, certificates.k8s.io v1 v1beta1 v1alpha1, \
    coordination.k8s.io v1alpha2 v1beta1 v1, discovery.k8s.io v1 v1beta1, events.k8s.io v1 v1beta1, \
    extensions v1beta1, flowcontrol.apiserver.k8s.io v1 v1beta1 v1beta2 v1beta3, networking.k8s.io v1 v1beta1, \
    node.k8s.io v1 v1alpha1 v1beta1, policy v1 v1beta1, rbac.authorization.k8s.io v1 v1beta1 v1alpha1, \
    resource.k8s.io v1 v1beta2 v1beta1 v1alpha3, scheduling.k8s.io v1alpha2 v1beta1 v1, \
    storage.k8s.io v1beta1 v1 v1alpha1, storagemigration.k8s.io v1beta1, apiextensions.k8s.io v1beta1 v1";

/// A cluster's version and APIs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Such as `v1.34.3`.
    pub kube_version: String,
    /// What Go templates see: `apps/v1`, and with a cluster also `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
    /// How many leading entries of `api_versions` are Helm's offline assumptions.
    assumed: usize,
}

impl Capabilities {
    /// What a cluster reported.
    pub fn live(kube_version: String, api_versions: Vec<String>) -> Self {
        Self { kube_version, api_versions, assumed: 0 }
    }

    /// The capabilities to assume without a cluster, with an optional version (`1.31` or `v1.31.2-eks.1`) and more
    /// APIs.
    pub fn offline(kube_version: Option<&str>, further: &[String]) -> Result<Self> {
        let mut api_versions = vec!["v1".to_owned()];
        for (group, versions) in ASSUMED_APIS.split(", ").filter_map(|entry| entry.split_once(' ')) {
            api_versions.extend(versions.split(' ').map(|version| [group, "/", version].concat()));
        }
        let assumed = api_versions.len();
        api_versions.extend_from_slice(further);

        let given = kube_version.unwrap_or(ASSUMED_VERSION);
        let capabilities = Self { kube_version: format!("v{}", given.trim_start_matches('v')), api_versions, assumed };
        let numbers: Vec<_> = capabilities.release().split('.').collect();
        ensure!(
            (2..=3).contains(&numbers.len()) && numbers.iter().all(|part| part.parse::<u32>().is_ok()),
            "{given:?} is not a Kubernetes version such as 1.34 or v1.34.3"
        );
        Ok(capabilities)
    }

    pub(super) fn add(&mut self, crd: Definition<'_>) {
        let Some(Served { kind, versions, .. }) = crd.served() else { return };
        for version in versions {
            for api in [format!("{}/{version}", kind.group), format!("{}/{version}/{}", kind.group, kind.kind)] {
                if !self.api_versions.contains(&api) {
                    self.api_versions.push(api);
                }
            }
        }
    }

    /// The version's numbers, without the suffix of a vendor, which semver would take for a prerelease.
    pub fn release(&self) -> &str {
        self.kube_version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default()
    }

    /// The APIs that the user or the cluster named.
    pub(crate) fn further(&self) -> &[String] {
        &self.api_versions[self.assumed..]
    }

    /// The APIs that really exist. Offline, that is Kubernetes' stable ones, and none that were removed long ago.
    pub fn served(&self) -> Vec<String> {
        let mut served = self.api_versions[self.assumed..].to_vec();
        for (api_version, kinds) in manifest::built_in_apis().filter(|_| self.assumed > 0) {
            served.push(api_version.into());
            served.extend(kinds.map(|kind| format!("{api_version}/{kind}")));
        }
        served
    }
}
