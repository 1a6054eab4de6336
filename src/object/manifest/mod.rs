//! Kubernetes objects: their identity, ownership and order.

mod assemble;
mod built_in;
mod hook;
mod id;
mod meta;
mod normalize;
mod object;
mod order;
mod release_id;
mod served;

pub use assemble::{Assembled, Document, Problem, Set, assemble, flatten, place};
pub use built_in::{built_in_apis, is_built_in, scope as built_in_scope};
pub use hook::{ARGO_HOOK, Cleanup, HOOK_ANNOTATION, Hook, HookEvent};
pub use id::{GroupKind, ObjectId, Scope};
pub use meta::{KEEP_POLICY, Meta, OwnerReference, has_keep_policy};
pub use object::{Object, items, text};
pub use order::Stage;
pub use release_id::{
    APPLYSET_LABEL, HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE, HOUSEKEEPER, MANAGED_BY_LABEL, ReleaseId, is_dns_label,
};
pub use served::Served;
