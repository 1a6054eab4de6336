//! The API's verbs.

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::Request;
use super::error::found;
use super::location::escaped;
use super::{ApiError, Client, Collection, Location};
use crate::object::manifest::{HOUSEKEEPER, Meta, text};

const JSON: &str = "application/json";
const PAGE: usize = 500;

/// How much of an object the server sends back.
pub trait View: DeserializeOwned {
    /// The `Accept` header for one object.
    const ONE: &'static str = JSON;
    /// The `Accept` header for a list.
    const LIST: &'static str = JSON;
}

impl View for Value {}

/// An object of which only the metadata is read.
#[derive(Deserialize)]
pub struct Partial {
    /// Empty when the server answered with a status in place of the object.
    #[serde(default)]
    pub metadata: Meta,
}

impl View for Partial {
    const ONE: &'static str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
    const LIST: &'static str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
}

/// Whether a write is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The server runs every check, and stores nothing.
    DryRun,
    /// The write is real.
    Commit,
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// Dependents are deleted after their owner.
    Background,
    /// Dependents are deleted before their owner.
    Foreground,
    /// Dependents stay.
    Orphan,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    #[serde(default)]
    metadata: Value,
}

impl Client {
    /// Reads an object. `None` means that it does not exist, never that it could not be read.
    pub(crate) async fn get<T: View>(&self, at: &Location) -> Result<Option<T>, ApiError> {
        found(self.call(&Request { is_urgent: at.is_urgent, ..Request::get(at.path(), T::ONE) }).await)
    }

    /// Reads an object's metadata.
    pub(crate) async fn meta(&self, at: &Location) -> Result<Option<Meta>, ApiError> {
        Ok(self.get::<Partial>(at).await?.map(|partial| partial.metadata))
    }

    /// Reads the objects that match a label selector, page by page, and keeps what `keep` makes of each.
    pub(crate) async fn scan<T: View, U>(
        &self,
        collection: &Collection,
        labels: &str,
        keep: impl FnMut(T) -> Option<U>,
    ) -> Result<Vec<U>, ApiError> {
        Ok(self.pages(collection, &format!("labelSelector={}", escaped(labels)), keep).await?.0)
    }

    /// Reads the events of type Warning in a namespace.
    pub(crate) async fn warning_events(&self, namespace: &str) -> Result<Vec<Value>, ApiError> {
        Ok(self.pages(&Collection::core("events", namespace), "fieldSelector=type%3DWarning", Some).await?.0)
    }

    /// Reads a container's log, or only its last lines, with concealed values hidden.
    pub(crate) async fn log(&self, pod: &Location, container: &str, last: Option<usize>) -> Result<String, ApiError> {
        // A value that spans lines is only recognised whole, so the cut comes after the redaction.
        let tail = last.map(|lines| format!("&tailLines={}", lines + 200)).unwrap_or_default();
        let request = Request::get(format!("{}/log?container={}{tail}", pod.path(), escaped(container)), "*/*");
        let log = self.read(self.open(&request).await?.into_body()).await?;
        let log = self.redact(&String::from_utf8_lossy(&log));
        let earlier = last.map_or(0, |lines| log.lines().count().saturating_sub(lines));
        Ok(log.split_inclusive('\n').skip(earlier).collect())
    }

    /// Lists a collection page by page. Also returns the list's resourceVersion, from which a watch can continue.
    pub(super) async fn pages<T: View, U>(
        &self,
        collection: &Collection,
        query: &str,
        mut keep: impl FnMut(T) -> Option<U>,
    ) -> Result<(Vec<U>, String), ApiError> {
        let first = format!("{}?limit={PAGE}&{query}", collection.path);
        let (mut kept, mut path, mut restarts) = (Vec::new(), first.clone(), 0);
        loop {
            let page: Page<T> = match self.call(&Request::get(path, T::LIST)).await {
                // The snapshot expired. Going on from a newer one could miss an object.
                Err(error) if error.code == 410 && restarts < 3 => {
                    (kept, path, restarts) = (Vec::new(), first.clone(), restarts + 1);
                    continue;
                }
                page => page?,
            };
            kept.extend(page.items.into_iter().flatten().filter_map(&mut keep));
            match page.metadata["continue"].as_str() {
                None | Some("") => return Ok((kept, text(&page.metadata["resourceVersion"]).to_owned())),
                Some(token) => path = format!("{first}&continue={}", escaped(token)),
            }
        }
    }

    /// Reads the metadata of every object in a collection.
    pub(crate) async fn list_meta(&self, collection: &Collection) -> Result<Vec<Meta>, ApiError> {
        self.scan(collection, "", |partial: Partial| Some(partial.metadata)).await
    }

    /// Server-side apply. It is forced, since rendered values win over hand edits.
    pub(crate) async fn apply<T: View>(
        &self,
        at: &Location,
        body: &Value,
        manager: &str,
        mode: Mode,
    ) -> Result<T, ApiError> {
        let path = format!("{}?force=true&fieldValidation=Strict&{}", at.path(), options(manager, mode));
        let body = Some(("application/apply-patch+yaml", as_yaml(body.to_string()).into()));
        self.call(&Request { method: Method::PATCH, body, ..Request::get(path, T::ONE) }).await
    }

    /// A JSON patch.
    pub(crate) async fn json_patch(
        &self,
        at: &Location,
        operations: &Value,
        manager: &str,
        mode: Mode,
    ) -> Result<Value, ApiError> {
        let path = format!("{}?fieldValidation=Strict&{}", at.path(), options(manager, mode));
        self.call(&write::<Value>(Method::PATCH, path, "application/json-patch+json", operations)).await
    }

    /// A JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    pub(crate) async fn patch<T: View>(&self, at: &Location, patch: &Value) -> Result<T, ApiError> {
        let path = format!("{}?{}", at.path(), options(HOUSEKEEPER, Mode::Commit));
        let request = write::<T>(Method::PATCH, path, "application/merge-patch+json", patch);
        self.call(&Request { is_urgent: at.is_urgent, ..request }).await
    }

    /// Creates an object that belongs to no release.
    pub(crate) async fn create<T: View>(
        &self,
        collection: &Collection,
        body: &Value,
        mode: Mode,
    ) -> Result<T, ApiError> {
        self.create_as(collection, body, HOUSEKEEPER, mode).await
    }

    /// Creates an object for this field manager.
    pub(crate) async fn create_as<T: View>(
        &self,
        collection: &Collection,
        body: &Value,
        manager: &str,
        mode: Mode,
    ) -> Result<T, ApiError> {
        let path = format!("{}?fieldValidation=Strict&{}", collection.path, options(manager, mode));
        self.call(&write::<T>(Method::POST, path, JSON, body)).await
    }

    /// Replaces an object whole, if it still has the `metadata.resourceVersion` in `body`.
    pub(crate) async fn replace(&self, at: &Location, body: &Value, mode: Mode) -> Result<Value, ApiError> {
        let path = format!("{}?fieldValidation=Strict&{}", at.path(), options(HOUSEKEEPER, mode));
        self.call(&write::<Value>(Method::PUT, path, JSON, body)).await
    }

    /// Deletes the object if it still meets `preconditions`, and says whether it is gone already.
    pub(crate) async fn delete(
        &self,
        at: &Location,
        preconditions: Value,
        propagation: Propagation,
    ) -> Result<bool, ApiError> {
        let body = json!({"preconditions": preconditions, "propagationPolicy": format!("{propagation:?}")});
        let answer = found(self.call::<Partial>(&write::<Partial>(Method::DELETE, at.path(), JSON, &body)).await)?;
        Ok(answer.is_none_or(|partial| !partial.metadata.is_terminating()))
    }

    /// The server's objection to a dry run of the object's deletion.
    pub(crate) async fn objection_to_deleting(&self, at: &Location) -> Option<ApiError> {
        // The server goes by the body, but audit logs show only the query.
        let (path, body) = (at.path() + "?dryRun=All", json!({"dryRun": ["All"], "propagationPolicy": "Background"}));
        found(self.call::<Partial>(&write::<Partial>(Method::DELETE, path, JSON, &body)).await).err()
    }
}

fn write<T: View>(method: Method, path: String, content_type: &'static str, body: &Value) -> Request {
    Request { method, body: Some((content_type, body.to_string().into())), ..Request::get(path, T::ONE) }
}

/// Escapes the characters that JSON allows but YAML forbids or takes for line breaks. The server reads an apply as
/// YAML.
fn as_yaml(json: String) -> String {
    let is_special =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut yaml, c| {
        if is_special(c) {
            yaml.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            yaml.push(c)
        }
        yaml
    })
}

fn options(manager: &str, mode: Mode) -> String {
    format!("fieldManager={}{}", escaped(manager), if mode == Mode::DryRun { "&dryRun=All" } else { "" })
}
