//! Helm charts on a cluster.

use serde_json::{Value, json};

use crate::support::Cluster;
use crate::support::fixtures::{config_map, crd, manifests, resource, service_account};

fn chart(cluster: &Cluster, template: &str) {
    cluster.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}").write("templates/a.yaml", template);
}

fn showing(expression: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: shown}}\ndata:\n  key: {{{{ {expression} | quote }}}}\n"
    )
}

fn shown(cluster: &Cluster) -> Value {
    cluster.get(&config_map("shown", ""))["data"]["key"].take()
}

#[test]
fn lookup_is_live_in_apply_and_empty_offline() {
    let cluster = Cluster::new();
    cluster.create(&config_map("pointer", "target"));
    cluster.create(&config_map("target", "found"));
    let find =
        |name: &str| format!(r#"(lookup "v1" "ConfigMap" .Release.Namespace {name} | dig "data" "key" "absent")"#);
    chart(&cluster, &showing(&find(&find(r#""pointer""#))));

    cluster.waybill("render app").succeeds().stdout_has("key: absent");
    cluster.waybill("diff app").succeeds().stdout_has("key: found");
    cluster.waybill("template app . --dry-run=server").succeeds().stdout_has("key: \"found\"");
    cluster.waybill("apply app").succeeds();
    assert_eq!(shown(&cluster), "found");
}

#[test]
fn a_chart_may_require_what_it_looks_up() {
    let cluster = Cluster::new();
    chart(
        &cluster,
        &showing(r#"(lookup "v1" "ConfigMap" .Release.Namespace "needed").data | required "it is needed" | len"#),
    );
    cluster.waybill("apply app").fails().stderr_has("it is needed").wrote_nothing();

    cluster.create(&config_map("needed", "1"));
    cluster.waybill("apply app").succeeds();
    assert_eq!(shown(&cluster), "1");
}

#[test]
fn a_lookup_without_a_name_lists() {
    let cluster = Cluster::new();
    let definition = crd(&cluster.group, "Widget");
    cluster.create(&definition);
    for name in ["a", "b"] {
        cluster.create(&resource(&definition, name));
    }
    let list = format!(r#"(lookup "{}/v1" "Widget" "" "").items"#, cluster.group);
    chart(&cluster, &showing(&format!("printf \"%d %s\" (len {list}) (first {list}).kind")));
    cluster.waybill("apply app").succeeds();
    assert_eq!(shown(&cluster), "2 Widget");
}

#[test]
fn a_chart_knows_its_own_objects_by_helms_marks() {
    let own = r#"{{ $found := lookup "v1" "ConfigMap" .Release.Namespace "own" }}
{{ $marks := list (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found)
  (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found)
  (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $found) }}
{{ if or (not $found) (deepEqual $marks (list .Release.Name .Release.Namespace .Release.Service)) }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {key: "{{ .Values.key }}"}}
{{ end }}
---
"#;
    for by_helm in [false, true] {
        let cluster = Cluster::new();
        chart(&cluster, &(own.to_owned() + &showing("1")));
        if by_helm {
            cluster.helm("install app . --set key=1").succeeds();
            cluster.waybill("adopt app").succeeds();
        }
        for key in ["1", "2", "3"] {
            cluster.waybill(&format!("apply app --prune --set key={key}")).succeeds();
            assert_eq!(cluster.get(&config_map("own", ""))["data"]["key"], key);
        }
    }
}

#[test]
fn a_lookup_shows_helms_marks_only_on_the_objects_of_a_release() {
    let cluster = Cluster::new();
    cluster.create(&service_account("by-hand"));
    cluster.waybill("apply other -").stdin(manifests(&[&service_account("of-other")])).succeeds();
    let marks = r#"{{ $marks := dict }}{{ range (lookup "v1" "ServiceAccount" .Release.Namespace "").items }}
{{ $_ := set $marks .metadata.name (dig "metadata" "annotations" "meta.helm.sh/release-name" "none" .) }}{{ end }}
"#;
    chart(&cluster, &(marks.to_owned() + &showing(r#"cat (get $marks "by-hand") (get $marks "of-other")"#)));
    cluster.waybill("apply app").succeeds();
    assert_eq!(shown(&cluster), "none other");
}

#[test]
fn a_forbidden_lookup_is_an_error_and_never_an_absence() {
    let cluster = Cluster::new();
    let user = cluster
        .user("deployer", json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "*"]}]));
    chart(&cluster, &showing(r#"lookup "v1" "Service" .Release.Namespace "db" | len"#));
    cluster.waybill_as(&user, "apply app").fails().stderr_has("cannot get resource \"services\"").wrote_nothing();
}

#[test]
fn templates_see_the_kinds_under_crds_at_the_first_install() {
    let cluster = Cluster::new();
    cluster.write("crds/widget.yaml", manifests(&[&crd(&cluster.group, "Widget")]));
    chart(&cluster, &showing(&format!(".Capabilities.APIVersions.Has \"{}/v1/Widget\"", cluster.group)));
    cluster.waybill("apply app").succeeds();
    assert_eq!(shown(&cluster), "true");
}
