//! Node ports that the cluster would refuse. A dry run lets any through, so the real write would fail halfway.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::object::manifest::{Object, ObjectId, items};

const KUBERNETES_DEFAULT: RangeInclusive<u16> = 30000..=32767;

/// What is wrong with a node port.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum PortProblem {
    #[error("node ports must lie in {}-{}", .0.start(), .0.end())]
    OutOfRange(RangeInclusive<u16>),
    #[error("node port {0} is used by {1} too")]
    Taken(i64, ObjectId),
}

/// Each problem, with a line that names its object and field. `range` is what the cluster allows, if that is known.
pub fn check(objects: &[Object], range: Option<&RangeInclusive<u16>>) -> Vec<(PortProblem, String)> {
    let range = range.unwrap_or(&KUBERNETES_DEFAULT);
    let (mut users, mut problems) = (HashMap::new(), Vec::new());
    for service in objects.iter().filter(|object| object.id.is("", "Service")) {
        let spec = &service.body["spec"];
        let ports = items(&spec["ports"]).iter().enumerate();
        let fields = (ports.map(|(index, port)| (format!("spec.ports[{index}].nodePort"), &port["nodePort"])))
            .chain([("spec.healthCheckNodePort".to_owned(), &spec["healthCheckNodePort"])]);
        for (field, port) in fields {
            let Some(port) = port.as_i64().filter(|port| *port != 0) else { continue };
            let place = format!("{} ({}): {field}: {port}", service.id, service.source);
            if !u16::try_from(port).is_ok_and(|port| range.contains(&port)) {
                problems.push((PortProblem::OutOfRange(range.clone()), place));
            } else if let Some(other) = users.insert(port, &service.id).filter(|other| **other != service.id) {
                problems.push((PortProblem::Taken(port, other.clone()), place));
            }
        }
    }
    problems
}
