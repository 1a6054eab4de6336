//! The way out of each refusal.

use crate::object::node_ports::PortProblem;
use crate::release::intent::Operation;
use crate::release::plan::{Reason, Refusal, Refusals};
use crate::words::shell_word;

pub const NODE_PORT_RANGE: &str = "if the cluster allows others, pass --node-port-range";

pub fn all(refusals: &Refusals) -> String {
    refusals.0.iter().map(one).collect::<Vec<_>>().join("\nerror: ")
}

pub fn one(refusal: &Refusal) -> String {
    help(&refusal.reason).map_or_else(|| refusal.to_string(), |help| format!("{refusal}\nhelp: {help}"))
}

/// In a review, a flag only accepts what the controller will do.
pub fn in_review(refusal: &Refusal) -> String {
    let (otherwise, flag) = match &refusal.reason {
        Reason::DeletesData { id, resources } => (
            "mark it against pruning first",
            match resources {
                Some(_) => "--delete-foreign",
                None if id.is_crd() => "--with-crds",
                None if id.is_namespace() => "--with-namespaces",
                None => "--with-volumes",
            },
        ),
        Reason::Immutable => ("keep those fields, since a sync fails until the object is deleted", "--recreate"),
        Reason::InvalidatesResources { .. } => ("correct or delete them first", "--allow-data-loss"),
        Reason::RecreateDeletesClaims | Reason::ScaleDownDeletesClaims { .. } => {
            ("retain the claims", "--with-volumes")
        }
        _ => return refusal.to_string(),
    };
    format!("{refusal}\nhelp: {otherwise}, or pass {flag} to accept this")
}

fn help(reason: &Reason) -> Option<String> {
    let help = match reason {
        Reason::MissingNamespace { is_home: true, .. } => "pass --create-namespace to create it",
        Reason::MissingNamespace { .. } => "create it, or add a Namespace to the package",
        Reason::NodePort(PortProblem::OutOfRange(_)) => NODE_PORT_RANGE,
        Reason::NotOwned { operation: Some(Operation::Uninstall), .. } => {
            "they have the names of hooks: remove them, or pass --no-hooks"
        }
        Reason::NotOwned { operation: Some(Operation::Test), .. } => {
            "they have the names of tests: remove them, or leave those out with --filter"
        }
        Reason::NotOwned { .. } => "pass --take-ownership to take them over",
        Reason::SharedCrd => "pass --take-ownership to change them for all owners",
        Reason::Collision => "pass --recreate to delete those first, with a gap in service",
        Reason::Immutable => "pass --recreate to delete these objects and create them again",
        Reason::InvalidatesResources { .. } => {
            "correct or delete them first, or pass --allow-data-loss to back them up and go on"
        }
        Reason::ReplacesCredentials { first, has_others } => {
            let flag = shell_word(&format!("--regenerate={}/{}", first.secret().name, first.key()));
            let others = if *has_others { ", and likewise for the others" } else { "" };
            return Some(format!(
                "to keep them, give the live ones in your values; to replace them, pass {flag}{others}"
            ));
        }
        Reason::NoObjects => "to remove a release, use `waybill uninstall`",
        Reason::OtherChart { .. } => "pass --switch-package if that is intended",
        Reason::NoValues { .. } => "give the values again, or pass --reset-values to use the defaults",
        Reason::CrdUnchecked(_) | Reason::DeletesKeptResources { .. } => "pass --keep-crds to leave the CRD in place",
        Reason::DeletesForeignResources { .. } => {
            "pass --keep-crds to leave the CRD in place, or --delete-foreign to back them up and go on"
        }
        Reason::RecreateDeletesClaims | Reason::ScaleDownDeletesClaims { .. } => "pass --with-volumes to allow that",
        Reason::CascadesToClaims(_) | Reason::CascadeUnchecked(_) => "pass --with-volumes to delete them too",
        Reason::CascadesToNamespaces(_) => "pass --with-namespaces to allow that",
        Reason::Rejected
        | Reason::Forbidden
        | Reason::RecordsForbidden
        | Reason::Unreachable(_)
        | Reason::NodePort(PortProblem::Taken(..))
        | Reason::ImmutableWithData
        | Reason::ImmutableWithKeepPolicy
        | Reason::ResourcesUnchecked { .. }
        | Reason::StrandsCredentials
        | Reason::DeletesData { .. }
        | Reason::DeletionUnchecked
        | Reason::FilledDuringRun(_)
        | Reason::ClaimsUnlisted(_) => return None,
    };
    Some(help.into())
}
