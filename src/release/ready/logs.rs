//! What the containers of a Pod or a Job printed.

use std::time::Duration;

use serde_json::Value;

use super::Target;
use super::diagnosis::{PodDiagnosis, container_trouble, containers};
use crate::cluster::{Client, Collection, concurrently};
use crate::object::manifest::text;

const LAST_LINES: usize = 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// The logs of a Pod or of a Job's pods, each container's under a heading. One that cannot be read says so.
pub async fn logs(client: &Client, target: &Target<'_>) -> String {
    let diagnosis = PodDiagnosis::read(client, [target.id]).await;
    let all = diagnosis.pods(target.id).flat_map(|pod| containers(pod).map(move |container| (pod, container)));
    let logs = concurrently(all, async |(pod, container)| log(client, pod, container, None).await).await;
    if logs.is_empty() {
        let cause = diagnosis.gaps.first().map_or("no container has started", String::as_str);
        return format!("no log of {}: {cause}\n", target.id);
    }
    logs.concat()
}

/// The end of the log that most likely tells why a pod failed or hangs.
pub(super) async fn last_lines(client: &Client, pod: &Value) -> Option<String> {
    let started = || containers(pod).filter(|one| one["state"]["waiting"].is_null() || one["restartCount"] != 0);
    let container = started()
        .find(|container| container_trouble(container).is_some())
        .or_else(|| started().find(|container| container["state"]["running"].is_object()))?;
    Some(log(client, pod, container, Some(LAST_LINES)).await)
}

async fn log(client: &Client, pod: &Value, container: &Value, last: Option<usize>) -> String {
    let (name, container) = (text(&pod["metadata"]["name"]), text(&container["name"]));
    let at = Collection::core("pods", text(&pod["metadata"]["namespace"])).named(name);
    let heading = format!("log of pod {name}, container {container}");
    match tokio::time::timeout(PATIENCE, client.log(&at, container, last)).await {
        Ok(Ok(log)) if log.trim().is_empty() => format!("{heading}: empty\n"),
        Ok(Ok(log)) => format!("{heading}:\n{}\n", log.trim_end()),
        Ok(Err(error)) => format!("{heading}: cannot be read: {error}\n"),
        Err(_) => format!("{heading}: cannot be read: no answer in time\n"),
    }
}
