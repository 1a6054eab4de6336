//! A change of values or templates leaves every generated value where it is.

use super::*;
use crate::support::Sandbox;
use crate::support::fixtures::object;

#[test]
fn the_same_inputs_write_nothing_and_other_replicas_change_nothing_else() {
    let cluster = installed(&everything(), CHECKSUM);
    let before = state(&cluster);
    cluster.waybill("diff app --exit-code").succeeds();
    cluster.waybill("apply app").succeeds().wrote_nothing();

    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_eq!(cluster.get(&deployment("web", ""))["spec"]["replicas"], 2);
    assert_eq!(state(&cluster), before);
    cluster.waybill("apply app --set replicas=2").succeeds().wrote_nothing();
}

#[test]
fn the_revision_number_alone_is_no_change() {
    let cluster = installed(&secret_of("keys", "a: b"), "age: r{{ .Release.Revision }}-{{ .Release.IsUpgrade }}");
    cluster.waybill("apply app").succeeds().wrote_nothing();
    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_eq!(state(&cluster).1["metadata"]["annotations"]["age"], "r2-true");
}

#[test]
fn a_password_stays_inside_text_that_changes() {
    let url = "url: db://{{ randAlpha 8 | lower }}:{{ randAlphaNum 16 }}@{{ .Values.host }}/{{ randAlpha 9 | b64enc }}";
    let cluster = installed(&secret_of("keys", url), CHECKSUM);
    let (url, pods) = (entry(&cluster, "keys", "url"), state(&cluster).1);
    cluster.waybill("apply app --set host=elsewhere").succeeds();
    assert_eq!(entry(&cluster, "keys", "url"), url.replace("@a/", "@elsewhere/"));
    assert_ne!(state(&cluster).1, pods);
}

#[test]
fn passwords_outlast_an_edited_template_and_a_longer_loop() {
    let users =
        |call: &str| secret_of("keys", &format!("{{{{ range .Values.users }}}}\n{{{{ . }}}}: x{call}\n{{{{ end }}}}"));
    let cluster = installed(&users("{{ randAlphaNum 16 }}"), "a: b");
    let bob = entry(&cluster, "keys", "bob");
    cluster.waybill("apply app --set users={alice,bob}").succeeds();
    let alice = entry(&cluster, "keys", "alice");
    assert_ne!(alice, bob);
    assert_eq!(entry(&cluster, "keys", "bob"), bob);

    cluster.write("templates/keys.yaml", "").write("templates/moved.yaml", users("{{ 16 | randAlphaNum | trim }}"));
    cluster.waybill("apply app --set users={alice,bob},replicas=2").succeeds();
    assert_eq!([entry(&cluster, "keys", "alice"), entry(&cluster, "keys", "bob")], [alice, bob]);
}

#[test]
fn values_that_force_a_rollout_or_name_a_job_are_drawn_anew_on_a_change() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate-{{ randAlpha 8 | lower }}\n\
               spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}";
    let cluster =
        installed(&(job.to_owned() + &secret_of("keys", "a: x{{ randAlpha 9 }}")), "roll: x{{ randAlpha 8 }}");
    let jobs = || Vec::from_iter(cluster.listed("objects").into_iter().filter(|name| name.starts_with("migrate-")));
    let (before, first) = (state(&cluster), jobs());
    cluster.waybill("apply app --prune").succeeds().wrote_nothing();

    cluster.waybill("apply app --prune --set replicas=2").succeeds();
    assert_eq!(state(&cluster).0, before.0);
    assert_ne!(state(&cluster).1, before.1);
    assert!(jobs().len() == 1 && jobs() != first, "{:?} after {first:?}", jobs());
    cluster.assert_absent(&[&object("batch/v1", "Job", &first[0])]);
}

#[test]
fn render_names_exactly_the_objects_that_vary() {
    let sandbox = Sandbox::new();
    let steady = secret_of("steady", r#"a: {{ "given" | default (randAlpha 9) }}"#);
    let varying = secret_of("random", "a: x{{ randAlpha 9 }}") + &secret_of("yearly", r#"a: x{{ now | date "2006" }}"#);
    sandbox.write("Chart.yaml", CHART).write("templates/a.yaml", &steady);
    sandbox.waybill("render app").succeeds().never_says("warning");
    sandbox.write("templates/b.yaml", varying);
    sandbox.waybill("render app").succeeds().stderr_has("/random\n").stderr_has("/yearly\n").never_says("/steady");
}

#[test]
fn passwords_on_lines_that_start_alike_stay_apart() {
    let config =
        "config: |\n  admin:\n    password: {{ randAlphaNum 16 }}\n  guest:\n    password: {{ randAlphaNum 16 }}";
    let cluster = installed(&secret_of("keys", config), "a: b");
    let before = state(&cluster);
    cluster.waybill("apply app --set unrelated=2").succeeds();
    assert_eq!(state(&cluster), before);
}

#[test]
fn a_password_does_not_pass_to_another_user() {
    let entries = "line: '{{ range .Values.users }}{{ . }}:{{ randAlphaNum 12 }},{{ end }}'
{{- range .Values.users }}
{{ . }}: {{ randAlphaNum 20 | sha256sum | trunc 16 | quote }}
{{- end }}";
    let cluster = chart(&secret_of("keys", entries), "a: b");
    cluster.waybill("apply app --set users={alice,bob}").succeeds();
    let [line, alice, bob] = ["line", "alice", "bob"].map(|key| entry(&cluster, "keys", key));

    cluster.waybill("apply app --set users={bob,carol}").succeeds().stderr_has("key alice: removed");

    let (bobs, carols) =
        entry(&cluster, "keys", "line").split_once("carol:").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    assert!(line.ends_with(&bobs) && !line.contains(&carols), "{line} became {bobs} and {carols}");
    assert_eq!(entry(&cluster, "keys", "bob"), bob);
    assert_ne!(entry(&cluster, "keys", "carol"), alice);
}

#[test]
fn copies_of_a_transformed_value_agree_after_a_change() {
    let keys = "{{ $t := uuidv4 | replace `-` `` }}{{ $p := randAlphaNum 32 | trunc 20 }}".to_owned()
        + &secret_of("keys", "token: {{ quote $t }}\npassword: {{ quote $p }}")
        + &secret_of("client", "url: 'db://app:{{ $p }}@{{ .Values.host }}/?token={{ $t }}'");
    let cluster = installed(&keys, "a: b");
    let [password, token] = ["password", "token"].map(|key| entry(&cluster, "keys", key));

    cluster.waybill("apply app --set host=b").succeeds();

    assert_eq!(entry(&cluster, "client", "url"), format!("db://app:{password}@b/?token={token}"));
    assert_eq!(entry(&cluster, "keys", "token"), token);
}

#[test]
fn a_digest_that_also_covers_a_value_changes_with_that() {
    let sum = r#"sum: {{ print (include "shop/templates/keys.yaml" .) .Values.host | sha256sum | quote }}"#;
    let cluster = installed(&everything(), sum);
    let before = state(&cluster);
    cluster.waybill("apply app --set host=b").succeeds();
    let after = state(&cluster);
    assert!(after.0 == before.0 && after.1 != before.1);
}

#[test]
fn a_hashed_time_forces_a_rollout() {
    let cluster = installed(&secret_of("keys", "a: b"), "roll: {{ now | toString | sha256sum | quote }}");
    let before = state(&cluster);
    cluster.waybill("apply app").succeeds().wrote_nothing();
    cluster.waybill("apply app --set replicas=2").succeeds();
    assert_ne!(state(&cluster).1, before.1);
}

#[test]
fn twenty_thousand_values_outlast_a_change_and_leave_nothing_behind() {
    let acl = "host: {{ .Values.host }}\nacl: '{{ range until 20000 }}u{{ . }}:{{ randAlphaNum 16 }},{{ end }}'";
    let cluster = installed(&secret_of("keys", acl), "a: b");
    let before = entry(&cluster, "keys", "acl");
    assert!(cluster.picture().iter().filter(|line| line.contains(".generated")).count() > 1, "the store has one part");

    cluster.waybill("apply app --set host=b").succeeds();

    assert!(entry(&cluster, "keys", "acl") == before);
    cluster.uninstall("").succeeds();
    assert_eq!(cluster.picture(), [""; 0]);
}

#[test]
fn many_password_hashes_are_ordinary() {
    let users = "users: |\n  {{- range until 120 }}\n  {{ htpasswd (print `u` .) (randAlphaNum 12) }}\n  {{- end }}";
    let cluster = installed(&secret_of("keys", users), "a: b");
    let before = entry(&cluster, "keys", "users");
    let hashes = std::collections::BTreeSet::from_iter(before.lines().map(|line| line.split_once(':').unwrap().1));
    assert_eq!(hashes.len(), 120);

    cluster.write("templates/keys.yaml", secret_of("keys", &format!("edited: x\n{users}")));
    cluster.waybill("apply app").succeeds();

    assert_eq!(entry(&cluster, "keys", "users"), before);
}

#[test]
fn a_charts_change_to_a_digest_rolls_the_pods() {
    let sum = r#"sum: {{ print (include "shop/templates/keys.yaml" .) "one" | sha256sum | quote }}"#;
    let cluster = installed(&everything(), sum);
    let before = state(&cluster);
    cluster.write("templates/web.yaml", reader(&sum.replace("one", "two")));
    cluster.waybill("apply app").succeeds();
    assert_ne!(state(&cluster).1, before.1);
}
