//! Generated passwords, certificates and timestamps from one apply to the next.

mod changes;
mod lifetime;
mod lookups;
mod post_rendered;
mod recovery;
mod rotation;
mod sequences;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::Cluster;
use crate::support::fixtures::{deployment, secret};

const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const OWN: &str = r#"{{ $own := (lookup "v1" "Secret" .Release.Namespace "keys").data | default dict }}"#;
const CHECKSUM: &str = r#"sum: {{ include "shop/templates/keys.yaml" . | sha256sum | quote }}"#;

/// A hook that fails an upgrade with `--set image=crash`, before it has written anything.
const MIGRATION: &str = "
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: {{ .Values.image | default `fine` }}}]}}
";

fn secret_of(name: &str, entries: &str) -> String {
    format!(
        "\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  {}\n",
        entries.replace('\n', "\n  ")
    )
}

/// A Deployment that reads the Secret `keys`.
fn reader(annotation: &str) -> String {
    "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        ANNOTATION
    spec:
      containers: [{name: web, image: web, envFrom: [{secretRef: {name: keys}}]}]
"
    .replace("ANNOTATION", annotation)
}

fn chart(keys: &str, annotation: &str) -> Cluster {
    let cluster = Cluster::new();
    cluster.write("Chart.yaml", CHART).write("values.yaml", "{replicas: 1, host: a, days: 365, users: [bob]}");
    cluster.write("templates/keys.yaml", keys).write("templates/web.yaml", reader(annotation));
    cluster
}

fn installed(keys: &str, annotation: &str) -> Cluster {
    let cluster = chart(keys, annotation);
    cluster.waybill("apply app").succeeds();
    cluster
}

fn entry(cluster: &Cluster, name: &str, key: &str) -> String {
    let encoded = cluster.get(&secret(name, ""))["data"][key].take();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

/// The Secret's data and the pod template.
fn state(cluster: &Cluster) -> (Value, Value) {
    (cluster.get(&secret("keys", ""))["data"].take(), cluster.get(&deployment("web", ""))["spec"]["template"].take())
}

fn everything() -> String {
    let entries = r#"password: {{ $own.password | default (randAlphaNum 16 | b64enc) | b64dec | quote }}
token: {{ uuidv4 | sha256sum | quote }}
login: {{ htpasswd "a" "b" | quote }}
made: {{ now | quote }}
ca: {{ (genCA "ca" 365).Cert | quote }}"#;
    OWN.to_owned() + &secret_of("keys", entries)
}

/// A CA in one Secret, and a certificate from it in `keys`.
fn certificates() -> String {
    r#"{{ $ca := genCA "ca" 365 }}{{ $leaf := genSignedCert "web" nil (list .Values.host) (int .Values.days) $ca }}"#
        .to_owned()
        + &secret_of("authority", "cert: {{ $ca.Cert | quote }}")
        + &secret_of("keys", "cert: {{ $leaf.Cert | quote }}\nkey: {{ $leaf.Key | quote }}")
}

fn assert_consistent(cluster: &Cluster) {
    let der = |name| pem::parse(entry(cluster, name, "cert")).unwrap().into_contents();
    let (ca, leaf) = (der("authority"), der("keys"));
    let [ca, leaf] = [&ca, &leaf].map(|der| x509_parser::parse_x509_certificate(der).unwrap().1);
    let algorithm = &aws_lc_rs::signature::RSA_PKCS1_2048_8192_SHA256;
    let signer = aws_lc_rs::signature::UnparsedPublicKey::new(algorithm, &ca.public_key().subject_public_key.data);
    signer.verify(leaf.tbs_certificate.as_ref(), &leaf.signature_value.data).unwrap();
    let key = rcgen::KeyPair::from_pem(&entry(cluster, "keys", "key")).unwrap();
    assert_eq!(key.public_key_raw(), &*leaf.public_key().subject_public_key.data);
}
