//! A version's whole contract: its structural schema and its CEL rules.

use kube_cel::{CompiledSchema, ErrorKind};
use serde_json::Value;

use super::{Fault, Validator, Violation};

/// Checks many resources against one schema, which it compiles once.
pub struct Rules<'a> {
    schema: &'a Value,
    structure: Validator,
    cel: Option<(kube_cel::Validator, CompiledSchema)>,
}

impl<'a> Rules<'a> {
    /// Takes an `openAPIV3Schema`.
    pub fn new(schema: &'a Value) -> Self {
        let cel = has_rules(schema).then(|| (kube_cel::Validator::new(), kube_cel::compile_schema(schema)));
        Self { schema, structure: Validator::default(), cel }
    }

    /// Every way in which `resource` violates the schema. A rule that cannot be evaluated here is left to the server.
    pub fn check(&self, resource: &Value) -> Vec<Violation> {
        let mut violations = self.structure.check(self.schema, resource);
        if let Some((validator, compiled)) = &self.cel
            && let Err(errors) = validator.validate_compiled(compiled, resource, None)
        {
            let broken = errors.into_vec().into_iter().filter(|error| error.kind == ErrorKind::ValidationFailure);
            violations.extend(broken.map(|error| Violation {
                path: error.field_path,
                fault: Fault::Rule,
                message: error.message,
            }));
        }
        violations
    }
}

fn has_rules(schema: &Value) -> bool {
    schema
        .as_object()
        .is_some_and(|fields| fields.contains_key("x-kubernetes-validations") || fields.values().any(has_rules))
}
