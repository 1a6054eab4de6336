//! `.Capabilities`.

use anyhow::Result;

use crate::package::render;
use crate::syntax::gotemplate::{Args, Map, Object, Value};

/// The Helm whose output waybill matches: the Go name, the JSON name and the value of each field.
const HELM_VERSION: [(&str, &str, &str); 5] = [
    ("Version", "version", "v4.2.0"),
    ("GitCommit", "git_commit", ""),
    ("GitTreeState", "git_tree_state", ""),
    ("GoVersion", "go_version", ""),
    ("KubeClientVersion", "kube_client_version", "v1.36"),
];

#[derive(Debug)]
pub struct Capabilities([(&'static str, Value); 3]);

impl Capabilities {
    pub fn new(offered: &render::Capabilities) -> Self {
        let version = KubeVersion { full: offered.kube_version.clone(), release: offered.release().into() };
        Self([
            ("KubeVersion", Value::object(version)),
            ("APIVersions", Value::object(ApiVersions(offered.api_versions.clone()))),
            ("HelmVersion", Value::object(HelmVersion)),
        ])
    }
}

impl Object for Capabilities {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.0.to_vec()
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        (name == "Copy").then(|| args.expect(0, false).map(|()| Value::object(Self(self.0.clone()))))
    }
}

#[derive(Debug)]
struct KubeVersion {
    full: String,
    release: String,
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let number = |place| self.release.split('.').nth(place).unwrap_or_default().into();
        vec![("Version", self.full.as_str().into()), ("Major", number(0)), ("Minor", number(1))]
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        let text = match name {
            "GitVersion" => self.full.clone(),
            "String" => self.string()?,
            _ => return None,
        };
        Some(args.expect(0, false).map(|()| text.into()))
    }

    fn string(&self) -> Option<String> {
        Some(format!("v{}", self.release))
    }
}

#[derive(Debug)]
struct ApiVersions(Vec<String>);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        "common.VersionSet"
    }

    fn kind(&self) -> &'static str {
        "slice"
    }

    fn call(&self, name: &str, args: Args) -> Option<Result<Value>> {
        let has = |wanted: &str| self.0.iter().any(|offered| offered == wanted);
        (name == "Has").then(|| args.expect(1, false).and_then(|()| Ok(has(args.string(0)?).into())))
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::strings(self.0.iter().map(String::as_str)))
    }
}

#[derive(Debug)]
struct HelmVersion;

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        HELM_VERSION.map(|(name, _, value)| (name, value.into())).into()
    }

    fn to_data(&self) -> Value {
        let known = HELM_VERSION.into_iter().filter(|(_, _, value)| !value.is_empty());
        known.map(|(_, key, value)| (key, value.into())).collect::<Map>().into()
    }
}
