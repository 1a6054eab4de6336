//! Seeded charts go through seeded changes, failures, rollbacks and reinstalls.
//!
//! After each step, no account's password may have changed unasked, and the Secrets must be what Helm renders from a
//! twin of the chart in which each random call is replaced by the live value.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::support::fixtures::{claim, inventory, manifests};

const USERS: [&str; 5] = ["ann", "bob", "cyd", "dee", "eve"];
const CALLS: [&str; 5] = [
    "randAlphaNum 16",
    "randAlphaNum 30 | trunc 14",
    "uuidv4 | replace `-` ``",
    "randAlpha 12 | sha256sum | trunc 20",
    "print (randAlpha 4) (randNumeric 8)",
];

/// A live password, by the name that the twin chart asks for it.
type Passwords = BTreeMap<String, String>;

/// What stays the same through a chart's edits.
struct Design {
    /// For each part of the chart, its random call.
    calls: [&'static str; 5],
    reads_back: bool,
    has_certificates: bool,
}

impl Design {
    /// The templates, in an order and with names that `edit` decides.
    fn templates(&self, edit: u64, is_twin: bool) -> Vec<(String, String)> {
        let mut random = Rng::with_seed(edit);
        let call = |part: usize, name: &str| match is_twin {
            true => format!("(index $.Values.live {name})"),
            false => format!("({})", self.calls[part]),
        };
        let mut sections =
            ["admin", "guest"].map(|name| format!("  {name}:\n    pass: ={}=", action(&call(0, &format!("`{name}`")))));
        random.shuffle(&mut sections);
        let read_back = if self.reads_back && !is_twin { "$own.root | default `` | b64dec | default " } else { "" };
        let mut parts = vec![
            secret_of("config", &format!("file: |\n{}\n  host: {{{{ .Values.host }}}}", sections.join("\n"))),
            format!("{OWN}{{{{ $root := {read_back}{} }}}}", call(1, "`root`"))
                + &secret_of("keys", "root: {{ quote $root }}\nsum: {{ sha256sum $root | quote }}")
                + &secret_of("client", "url: {{ printf `db://root:%s@%s` $root .Values.host | b64enc | quote }}"),
            format!(
                "{{{{ $all := dict }}}}{{{{ range .Values.users }}}}{{{{ $_ := set $all . {} }}}}{{{{ end }}}}",
                call(2, ".")
            ) + &secret_of("users", "acl: '{{ range .Values.users }}{{ . }}={{ get $all . }}={{ end }}'")
                + "{{ if $all }}{{ toYaml $all | nindent 2 }}{{ end }}",
            format!(
                "{{{{ define `password` }}}}{}{{{{ end }}}}{{{{ if .Values.cache }}}}",
                action(&call(3, "`cache`"))
            ) + &secret_of("cache", "cache: {{ include `password` $ | quote }}")
                + "{{ end }}",
            secret_of("hook", &format!("hook: '{}'", action(&call(4, "`hook`")))).replace(
                "metadata:",
                "metadata:\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade,pre-rollback'}",
            ),
        ];
        if self.has_certificates {
            let made = "{{ $ca := genCA `ca` 365 }}{{ $leaf := genSignedCert `web` nil nil 365 $ca }}";
            let given = "{{ $ca := dict `Cert` .Values.live.ca }}{{ $leaf := dict `Cert` .Values.live.crt }}";
            let entries = "ca: {{ quote $ca.Cert }}\ncrt: {{ quote $leaf.Cert }}\nchain: |\n  host: {{ .Values.host }}\n  \
                           pem: |{{ print $leaf.Cert $ca.Cert | trim | nindent 6 }}\n  end: true";
            parts.push(if is_twin { given } else { made }.to_owned() + &secret_of("tls", entries));
        }
        random.shuffle(&mut parts);
        let mut files = BTreeMap::<_, String>::new();
        for part in parts {
            let scoped = if part.contains("define") { part } else { format!("{{{{ with $ }}}}{part}\n{{{{ end }}}}") };
            *files.entry(format!("templates/{}.yaml", random.u8(..3))).or_default() += &scoped;
        }
        files.insert("templates/data.yaml".into(), manifests(&[&claim("data")]) + MIGRATION);
        files.insert("Chart.yaml".into(), CHART.replace("1.0.0", &format!("1.{edit}.0")));
        files.into_iter().collect()
    }
}

fn action(pipeline: &str) -> String {
    format!("{{{{ {pipeline} }}}}")
}

/// What a revision was made from.
#[derive(Clone, Debug)]
struct Inputs {
    edit: u64,
    users: Vec<&'static str>,
    host: u8,
    cache: bool,
}

impl Inputs {
    fn values(&self) -> Value {
        json!({"users": self.users, "host": format!("database{}", self.host), "cache": self.cache})
    }
}

struct Story {
    cluster: Cluster,
    design: Design,
    /// Those of the revision that is live.
    inputs: Inputs,
    /// Every password that each account has had since it was last rotated.
    known: BTreeMap<String, Vec<String>>,
    live: Passwords,
    /// The revisions that were deployed since the last install, with their passwords.
    history: Vec<(u64, Inputs, Passwords)>,
    steps: Vec<String>,
}

impl Story {
    fn write(&self, inputs: &Inputs, is_twin: bool) -> String {
        let folder = format!("{}{}", if is_twin { "twin" } else { "chart" }, inputs.edit);
        for (path, text) in self.design.templates(inputs.edit, is_twin) {
            self.cluster.write(format!("{folder}/{path}"), text);
        }
        let mut values = inputs.values();
        values["live"] = if is_twin { json!(self.live) } else { Value::Null };
        self.cluster.write("values.json", values.to_string());
        format!("app {folder} -f values.json")
    }

    fn run(&mut self, words: &str, code: i32) {
        self.steps.push(words.into());
        let run = self.cluster.waybill(words).run();
        assert_eq!(run.code, Some(code), "{:#?}\n{run}", self.steps);
    }

    fn apply(&mut self, inputs: Inputs, flags: &str) {
        self.steps.push(format!("{inputs:?}"));
        self.run(&format!("apply {} --prune --take-ownership {flags}", self.write(&inputs, false)), 0);
        self.inputs = inputs;
    }

    fn secrets(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let listed = self.cluster.get_path(&format!("/api/v1/namespaces/{}/secrets", self.cluster.namespace)).unwrap();
        let own = listed["items"].as_array().unwrap().iter().filter(|it| it["type"] == "Opaque");
        let decode = |(key, value): (&String, &Value)| {
            (key.clone(), String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap())
        };
        let name = |secret: &Value| secret["metadata"]["name"].as_str().unwrap().to_owned();
        own.map(|secret| (name(secret), secret["data"].as_object().unwrap().iter().map(decode).collect())).collect()
    }

    /// `rotated` are the accounts whose password has to be new.
    fn check(&mut self, rotated: &[&str]) {
        let (secrets, steps) = (self.secrets(), self.steps.clone());
        let entries = secrets
            .values()
            .flatten()
            .filter(|(key, _)| !["file", "sum", "url", "acl", "chain"].contains(&key.as_str()));
        let mut live = Passwords::from_iter(entries.map(|(key, value)| (key.clone(), value.clone())));
        for name in ["admin", "guest"] {
            live.insert(
                name.into(),
                secrets["config"]["file"].split_once(name).unwrap().1.split('=').nth(1).unwrap().into(),
            );
        }
        for (name, password) in &live {
            let others = self.known.iter().filter(|(other, _)| *other != name).flat_map(|(_, all)| all);
            assert!(!Vec::from_iter(others).contains(&password), "{name} has another's password: {steps:#?}");
            let own = self.known.entry(name.clone()).or_default();
            match self.live.get(name) {
                _ if rotated.contains(&name.as_str()) => assert!(!own.contains(password), "{name} stayed: {steps:#?}"),
                Some(before) => assert_eq!(password, before, "{name} changed: {steps:#?}"),
                None => assert!(own.is_empty() || own.contains(password), "{name} was forgotten: {steps:#?}"),
            }
            own.push(password.clone());
        }
        self.live = live;

        let printed = self.cluster.helm(&format!("template {}", self.write(&self.inputs, true))).succeeds().stdout;
        let documents = waybill::internals::yaml::read_json("twin", &printed).unwrap();
        let expected = documents.iter().filter(|it| it["kind"] == "Secret");
        let expected =
            Value::from_iter(expected.map(|it| (it["metadata"]["name"].as_str().unwrap(), it["stringData"].clone())));
        assert_eq!(json!(secrets), expected, "{steps:#?}");
    }

    fn remember(&mut self) {
        let revision = self.cluster.get(&inventory("app"))["data"]["revision"].as_str().unwrap().parse().unwrap();
        self.history.push((revision, self.inputs.clone(), self.live.clone()));
    }
}

fn vary(inputs: &Inputs, random: &mut Rng) -> Inputs {
    let mut next = inputs.clone();
    for _ in 0..random.usize(1..=2) {
        match random.u8(..4) {
            0 => next.users = random.choose_multiple(USERS, random.clone().usize(..=4)),
            1 => next.host += 1,
            2 => next.cache = !next.cache,
            _ => next.edit += 1,
        }
    }
    random.shuffle(&mut next.users);
    next
}

fn tell(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let calls = [(); 5].map(|()| CALLS[random.usize(..CALLS.len())]);
    let design = Design { calls, reads_back: random.bool(), has_certificates: random.bool() };
    let inputs = Inputs { edit: seed * 100, users: vec!["bob", "dee"], host: 0, cache: true };
    let (known, live, history, steps) = (BTreeMap::new(), Passwords::new(), Vec::new(), vec![format!("seed {seed}")]);
    let mut story = Story { cluster: Cluster::new(), design, inputs: inputs.clone(), known, live, history, steps };
    if seed.is_multiple_of(2) {
        story.apply(inputs, "");
    } else {
        story.cluster.helm(&format!("install {}", story.write(&inputs, false))).succeeds();
    }
    story.check(&[]);
    for step in 0..10 {
        let (next, mut rotated) = (vary(&story.inputs, &mut random), Vec::new());
        match if step == 0 { 9 } else { random.u8(..10) } {
            0 | 1 => {
                let flags = if random.bool() { "--regenerate" } else { "" };
                story.run(&format!("apply {} --prune --set image=crash {flags}", story.write(&next, false)), 1);
                if !flags.is_empty() {
                    // What is not live is rotated at once, and the hook Secret is written before the hook that fails.
                    story.live.remove("hook");
                    story.known.retain(|name, _| story.live.contains_key(name));
                }
                story.check(&[]);
                continue;
            }
            2 | 3 => {
                let (revision, inputs, passwords) = story.history[random.usize(..story.history.len())].clone();
                story.run(&format!("rollback app {revision} --history-max 0"), 0);
                (story.inputs, story.live) = (inputs, passwords);
            }
            4 => {
                story.run("uninstall app", 0);
                story.history.clear();
                story.apply(next, "");
            }
            5 => {
                rotated = vec!["root"];
                story.apply(next, "--history-max 0 --regenerate=keys/root");
            }
            _ => story.apply(next, "--history-max 0"),
        }
        story.check(&rotated);
        story.remember();
    }
}

/// More seeds can be tried with `WAYBILL_TEST_SEEDS=COUNT`.
fn seeds(remainder: u64) {
    let count = std::env::var("WAYBILL_TEST_SEEDS").map_or(8, |count| count.parse().unwrap());
    (0..count).filter(|seed| seed % 2 == remainder).for_each(tell);
}

#[test]
fn of_a_release_that_waybill_installed() {
    seeds(0);
}

#[test]
fn of_a_release_that_helm_installed() {
    seeds(1);
}
