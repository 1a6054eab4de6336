//! Why a run must not start.

use std::fmt;

use crate::secrets::Redactor;

/// One problem, the objects at stake, and the way out.
#[derive(Clone, Debug)]
pub struct Refusal {
    problem: String,
    details: Vec<String>,
    help: Option<String>,
    is_lifted_by_recreate: bool,
}

impl Refusal {
    /// States the problem.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), details: Vec::new(), help: None, is_lifted_by_recreate: false }
    }

    /// Adds a line for each thing at stake.
    pub fn naming(mut self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        self.details.extend(details.into_iter().map(|detail| detail.to_string()));
        self
    }

    /// Adds `--recreate` as the way out, with what it then does.
    pub fn unless_recreated(self, effect: &str) -> Self {
        Self { is_lifted_by_recreate: true, ..self.help(format!("pass --recreate to {effect}")) }
    }

    /// Adds the way out.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        self.details.iter().try_for_each(|detail| write!(f, "\n  {}", detail.replace('\n', "\n    ")))?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Refusal {}

/// Every problem that a plan found.
#[derive(Debug)]
pub struct Refusals(Vec<Refusal>);

impl Refusals {
    /// The problems alone.
    pub fn problems(&self) -> String {
        self.0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\nerror: ")
    }

    /// Whether `--recreate` lifts them all.
    pub fn need_only_recreate(&self) -> bool {
        self.0.iter().all(|refusal| refusal.is_lifted_by_recreate)
    }

    /// Refusals for the same problem become one. Their details may quote values, so they are redacted.
    pub(super) fn new(refusals: Vec<Refusal>, redactor: &Redactor) -> Self {
        let mut merged = indexmap::IndexMap::<_, Refusal>::new();
        for mut refusal in refusals {
            let key = (refusal.problem.clone(), refusal.help.clone());
            let details = std::mem::take(&mut refusal.details);
            merged
                .entry(key)
                .or_insert(refusal)
                .details
                .extend(details.iter().map(|detail| redactor.redact(detail).into_owned()));
        }
        Self(merged.into_values().collect())
    }
}

impl fmt::Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nNothing was changed.", self.problems())
    }
}

impl std::error::Error for Refusals {}
