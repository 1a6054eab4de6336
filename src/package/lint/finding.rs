//! One problem of a package.

use std::fmt::Display;
use std::sync::Arc;

use serde::Serialize;

use crate::object::manifest::{Object, ObjectId};
use crate::package::render::SourceMap;
use crate::syntax::diagnostic::Diagnostic;

/// How much a finding counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something could not be checked.
    Note,
    /// The package can be applied, but something deserves a look.
    Warning,
    /// The package cannot be applied as it is.
    Error,
}

/// One problem.
#[derive(Debug)]
pub struct Finding {
    pub severity: Severity,
    pub problem: anyhow::Error,
    /// The file, the object and the path of the field that it is about.
    pub place: Option<(Arc<str>, ObjectId, String)>,
}

impl Severity {
    pub fn of(self, message: impl Into<String>) -> Finding {
        Finding { severity: self, problem: anyhow::Error::msg(message.into()), place: None }
    }

    /// A finding about the field at `path`.
    pub fn at(self, object: &Object, path: &str, problem: impl Display) -> Finding {
        let place = Some((object.source.clone(), object.id.clone(), path.into()));
        Finding { place, ..self.of(format!("{} ({}): {problem}", object.id, object.source)) }
    }
}

impl From<anyhow::Error> for Finding {
    fn from(problem: anyhow::Error) -> Self {
        Self { severity: Severity::Error, problem, place: None }
    }
}

impl Finding {
    /// Adds the lines of the template that give the field.
    pub(super) fn locate(&mut self, map: &mut SourceMap) {
        let Some((source, id, path)) = self.place.as_ref().filter(|_| !self.problem.is::<Diagnostic>()) else { return };
        let Some((file, span)) = map.find(source, id, path) else { return };
        let Ok(text) = file.text() else { return };
        let show = if id.is_secret() { Diagnostic::in_secret } else { Diagnostic::in_template };
        self.problem = show(self.problem.to_string(), &file.path, &text, span).into();
    }
}
