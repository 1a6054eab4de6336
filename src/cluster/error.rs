//! What an API server's refusals mean. No other file reads the server's wording.

use std::time::Duration;

use serde_json::Value;

use crate::object::manifest::text;

/// Why a request failed, as far as callers act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The object, its namespace or its whole resource does not exist.
    NotFound,
    /// A precondition failed, or the object exists already.
    Conflict,
    /// The user lacks the right.
    Unauthorized,
    /// A webhook could not be called, or cannot take a dry run.
    WebhookUnavailable,
    /// A webhook or an admission policy said no.
    Denied,
    /// The object changes a field that is fixed at creation.
    Immutable,
    /// The object does not fit its schema or its kind's rules.
    Invalid,
    /// A built-in admission plugin said no: quota, pod security, a missing ServiceAccount.
    NotAdmitted,
    /// Anything else.
    Other,
}

/// A failed request.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if none arrived.
    pub(super) code: u16,
    /// The cause, in the server's words where it gave any.
    pub(super) message: String,
    /// The resource that the server says the failure is about, such as `namespaces`.
    about: String,
    pub(super) retry_after: Option<Duration>,
    connection: bool,
    /// Whether the answer is not an API server's. A gateway's 404 says nothing about an object.
    is_bare: bool,
}

impl ApiError {
    /// A failure that was found without a request.
    pub fn local(message: String) -> Self {
        Self { code: 0, message, about: String::new(), retry_after: None, connection: false, is_bare: false }
    }

    /// What the server would say of a field that it cannot change, where it silently keeps the old value.
    pub fn immutable(field: &str) -> Self {
        Self { code: 422, ..Self::local(format!("{field}: field is immutable")) }
    }

    /// An answer as a server would give it.
    #[cfg(test)]
    pub fn answer(code: u16, message: &str) -> Self {
        Self { code, ..Self::local(message.into()) }
    }

    pub(super) fn connection(message: String) -> Self {
        Self { connection: true, ..Self::local(message) }
    }

    pub(super) fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match (head.status.as_u16(), status["message"].as_str()) {
            (401, _) => "the cluster did not accept the credentials".to_owned(),
            // Older servers give no reason when an apply lacks the right to create.
            (403, Some(message)) if message.ends_with(" is forbidden: ") => {
                format!("{message}the user cannot create resource {}", status["details"]["kind"])
            }
            (_, Some(message)) => message.to_owned(),
            (_, None) => format!("the server answered {}", head.status),
        };
        let seconds = head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self {
            code: head.status.as_u16(),
            about: text(&status["details"]["kind"]).to_owned(),
            retry_after: seconds.map(|seconds: u64| Duration::from_secs(seconds.min(10))),
            is_bare: status["kind"] != "Status" && !head.headers.contains_key("audit-id"),
            ..Self::local(message)
        }
    }

    /// Classifies the failure. The server uses one status for several causes, so its wording has to decide.
    pub fn problem(&self) -> Problem {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.message.contains(phrase));
        match self.code {
            _ if says(&["failed calling webhook", "does not support dry run", "conversion webhook for"]) => {
                Problem::WebhookUnavailable
            }
            _ if says(&["admission webhook \"", "ValidatingAdmissionPolicy '"]) => Problem::Denied,
            404 if !self.is_bare => Problem::NotFound,
            409 => Problem::Conflict,
            401 => Problem::Unauthorized,
            403 if says(&["\" cannot ", "the user cannot ", "attempting to grant RBAC permissions"]) => {
                Problem::Unauthorized
            }
            403 => Problem::NotAdmitted,
            422 if says(&[
                "is immutable",
                "are forbidden",
                "cannot change roleRef",
                "may not change",
                "may not be changed",
                "can not be changed",
            ]) =>
            {
                Problem::Immutable
            }
            400 | 413 | 422 => Problem::Invalid,
            500 if says(&[
                "failed to create typed",
                "failed to convert live object",
                "field not declared in schema",
                "unable to parse",
                "cannot unmarshal",
                "quantities must",
                "request is too large",
                "message larger than max",
            ]) =>
            {
                Problem::Invalid
            }
            _ => Problem::Other,
        }
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        self.connection || (matches!(self.code, 429 | 500 | 502..=504) && self.problem() == Problem::Other)
    }

    /// Whether admission lost a race to count a write to `path` against a quota, so that nothing was written.
    pub(super) fn is_quota_race(&self, path: &str) -> bool {
        self.code == 409 && self.about == "resourcequotas" && !path.contains("/resourcequotas")
    }

    /// Whether a webhook has side effects, and so takes only real writes.
    pub fn is_about_dry_run(&self) -> bool {
        self.message.contains("does not support dry run")
    }

    /// Whether the stored object no longer fits its CRD, which keeps server-side apply from touching it.
    pub fn is_about_live_object(&self) -> bool {
        self.message.contains("typed live object") || self.message.contains("failed to convert live object")
    }

    /// The name of the admission webhook that could not be called.
    pub fn unavailable_webhook(&self) -> Option<&str> {
        Some(self.message.split_once("failed calling webhook \"")?.1.split_once('"')?.0)
    }

    /// Whether another Service has the port or the address.
    pub fn is_about_allocation(&self) -> bool {
        self.message.contains("already allocated")
    }

    /// Whether a create or a replacement may succeed where server-side apply failed with this error.
    pub fn may_be_about_apply(&self) -> bool {
        let is_too_large =
            self.code == 413 || self.message.contains("too large") || self.message.contains("larger than max");
        self.problem() == Problem::Invalid && !is_too_large && !self.is_about_live_object()
    }

    /// Whether the server answered at all.
    pub fn is_from_server(&self) -> bool {
        self.code != 0
    }

    /// Whether the object failed its kind's validation, as opposed to being unreadable.
    pub fn is_from_validation(&self) -> bool {
        self.code == 422
    }

    /// Whether server-side apply refused a list that repeats a key, as a plain create may.
    pub fn is_about_duplicates(&self) -> bool {
        self.message.contains("duplicate entries")
    }

    /// Whether a precondition on the uid failed, so that another object has the name now.
    pub fn is_about_uid(&self) -> bool {
        self.problem() == Problem::Conflict && self.message.contains("UID")
    }

    /// Whether a CRD's conversion webhook failed.
    pub fn is_about_conversion(&self) -> bool {
        self.message.contains("conversion webhook")
    }

    /// Whether the user lacks the right to the request itself, and not one that a role in it would grant.
    pub fn is_about_verb(&self) -> bool {
        self.problem() == Problem::Unauthorized && self.message.contains("\" cannot ")
    }

    /// Whether it names this admission webhook.
    pub fn names_webhook(&self, name: &str) -> bool {
        self.message.contains(&format!("\"{name}\""))
    }

    /// Whether it names this admission policy or binding.
    pub fn names_policy(&self, name: &str) -> bool {
        self.message.contains(&format!("'{name}'"))
    }

    /// Whether it names this user as the caller. The server writes both `User` and `user`.
    pub fn names_user(&self, name: &str) -> bool {
        self.message.contains(&format!("ser \"{name}\""))
    }

    /// Whether built-in admission may have refused because of an object of this kind.
    pub fn may_be_caused_by(&self, kind: &str) -> bool {
        let words: &[&str] = match kind {
            "Namespace" => &["podsecurity"],
            "ServiceAccount" => &["service account", "serviceaccount"],
            "PriorityClass" => &["priorityclass"],
            "RuntimeClass" => &["runtimeclass"],
            "StorageClass" => &["storageclass"],
            "IngressClass" => &["ingressclass"],
            "ResourceQuota" => &["quota"],
            "LimitRange" => &[" per "],
            _ => &[],
        };
        words.iter().any(|word| self.message.to_lowercase().contains(word))
    }

    /// The message without the preamble that repeats the object's name.
    pub fn cause(&self) -> &str {
        let message = self.message.as_str();
        let after = |marker: &str| message.split_once(marker).map(|(_, cause)| cause);
        match self.problem() {
            Problem::Invalid if message.starts_with("failed to create typed patch") => after("): "),
            Problem::Invalid | Problem::Immutable => after("\" is invalid: "),
            Problem::Unauthorized | Problem::NotAdmitted | Problem::Denied => after(" is forbidden: "),
            _ => None,
        }
        .unwrap_or(message)
    }
}

/// Turns "not found" into `None`, and keeps every other failure a failure.
pub(super) fn found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.problem() == Problem::NotFound => Ok(None),
        result => result.map(Some),
    }
}
