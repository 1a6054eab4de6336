//! A plan's warnings, and why it keeps objects.

use crate::object::manifest::{KEEP_POLICY, ObjectId, ReleaseId};
use crate::release::plan::{KeptBecause, Permission, Warning};
use crate::words::some_of;

pub fn warning(warning: &Warning) -> String {
    match warning {
        Warning::TooLarge { id, source, size, limit } => format!(
            "{id} ({source}): at {} KiB, it is over the {} KiB that most clusters store, which only the real write can tell",
            size / 1024,
            limit / 1024
        ),
        Warning::HarmlessViolations(crd, lines) => {
            format!("{crd}: status fields or earlier violations do not fit: {}", some_of(lines.iter()))
        }
        Warning::NotRestarted(id, changed) => {
            let changed = some_of(changed.iter());
            format!("{id} keeps running with the old content of {changed}; --restart-on-config would roll it")
        }
        Warning::ClaimsNotResized(id, claims) => {
            let claims = some_of(claims.iter());
            format!(
                "the claims of {id} keep their size: {claims}; to grow one, raise its spec.resources.requests.storage"
            )
        }
    }
}

pub fn kept(reason: &KeptBecause) -> String {
    match reason {
        KeptBecause::NotOwned => "this release does not own it".into(),
        KeptBecause::HandedOver(heir) => format!("handed over to release {}/{}", heir.namespace(), heir.name()),
        KeptBecause::NotPruning => "no longer in the set".into(),
        KeptBecause::IsCrd => "CRDs are deleted only on request".into(),
        KeptBecause::KeepPolicy => format!("annotated {KEEP_POLICY}: keep"),
        KeptBecause::GivenUp => "given up because of --keep-crds".into(),
        KeptBecause::Skipped => "left out by --skip-crds".into(),
        KeptBecause::Shared(others) => format!("still owned by {}", ReleaseId::list(others)),
        KeptBecause::TakenByHelm(release) => format!("still owned by Helm release {release}"),
        KeptBecause::NotServed => "its CRD serves no version".into(),
        KeptBecause::Bound => "it is bound, and may hold data".into(),
        KeptBecause::NeededBy(data) => format!("{data} stays, and may need its generated values"),
        KeptBecause::MadeBy(maker) => {
            let maker = maker.as_ref().map_or("a StatefulSet of the release".into(), ObjectId::to_string);
            format!("{maker} made it, and it may hold data")
        }
        KeptBecause::MadeByOthers => "someone else made it for a StatefulSet of the release".into(),
        KeptBecause::MountedBy(user) => format!("{user} uses it"),
        KeptBecause::HoldsRelease => "the release still has objects in it".into(),
        KeptBecause::Holds(others) => format!("it holds {}", some_of(others.iter())),
        KeptBecause::HoldsInventory => "it holds the inventory of what was kept".into(),
        KeptBecause::Unlisted(cause) => format!("its contents cannot be listed: {cause}"),
        KeptBecause::SystemNamespace => "Kubernetes needs it".into(),
    }
}

pub fn flag(permission: Permission) -> &'static str {
    match permission {
        Permission::Prune => "--prune",
        Permission::Crds => "--with-crds",
        Permission::Namespaces => "--with-namespaces",
        Permission::Volumes => "--with-volumes",
        Permission::AllVolumes => "--with-volumes=all",
    }
}
