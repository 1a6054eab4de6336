//! Another program uses waybill through its public items alone.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use waybill::{
    Capabilities, Client, Context, Goal, Loaded, Package, PackageOptions, Policy, Progress, Purpose, ReleaseId, Report,
    Run, Session, Summary, Target,
};

use crate::support::Cluster;
use crate::support::fixtures::*;

#[derive(Default)]
struct Warnings(RefCell<Vec<String>>);

impl Report for Warnings {
    fn progress(&self, progress: Progress<'_>) {
        if let Progress::Warning(warning) = progress {
            self.0.borrow_mut().push(warning.into());
        }
    }
}

#[tokio::test]
async fn releases_that_share_a_client_keep_their_own_warnings_and_secrets() {
    let cluster = Cluster::new();
    let client = &Client::new(&Target { kubeconfig: Some(cluster.kubeconfig()), ..Target::default() }).await.unwrap();
    let apply = async |name: &str, objects: &[&Value]| {
        let path = cluster.write_objects(&format!("{name}.yaml"), objects).path(format!("{name}.yaml"));
        let loaded = Loaded::new(Package::load(&path).unwrap(), waybill::Given::default());
        let (report, interrupt) = (&Warnings::default(), &Notify::new());
        let run = Run {
            session: &Session { client, report, timeout: Duration::from_secs(60), backup_dir: None, interrupt },
            owner: &ReleaseId::new(name, &cluster.namespace).unwrap(),
            goal: Goal::Package(&loaded, PackageOptions::default()),
            policy: &Policy::default(),
            purpose: Purpose::Execute,
        };
        (run.run(Summary::of).await, report.0.take().join("\n"))
    };
    // The server echoes an invalid label in its error, and a repeated variable in a warning.
    let echoed =
        |value: &str| [secret(&value[..1], value), config_map(&value[..1], "").with("metadata.labels.a", value)];
    let (first, second) = (echoed("first secret"), echoed("second secret"));
    let variables = json!([{"name": "TWICE", "value": "a"}, {"name": "TWICE", "value": "b"}]);
    let (noisy, quiet) =
        (deployment("web", "web").with("spec.template.spec.containers.0.env", variables), service("quiet"));

    let sets = [&first.each_ref()[..], &second.each_ref(), &[&noisy], &[&quiet]];
    let (first, second, noisy, quiet) =
        futures::join!(apply("a", sets[0]), apply("b", sets[1]), apply("c", sets[2]), apply("d", sets[3]));

    for refused in [first.0, second.0].map(|outcome| outcome.unwrap_err().to_string()) {
        assert!(refused.contains("(hidden)") && !refused.contains(" secret"), "{refused}");
    }
    assert!(noisy.0.is_ok() && noisy.1.contains("TWICE"), "{}", noisy.1);
    assert_eq!((quiet.0.unwrap().create, quiet.1.as_str()), (1, ""));
}

#[test]
fn one_loaded_package_renders_on_many_threads() {
    let sandbox = crate::support::Sandbox::new();
    for index in 0..40 {
        let template = config_map(&format!("{{{{ .Release.Name }}}}-{index}"), "1");
        sandbox.write(format!("templates/{index}.yaml"), manifests(&[&template]));
    }
    let loaded = &Loaded::new(Package::load(&sandbox.path("")).unwrap(), waybill::Given::default());
    let render = move |name: &str| {
        let release = ReleaseId::new(name, "shop").unwrap();
        let rendering = loaded.render(&Context::offline(&release, Capabilities::offline(None, &[]).unwrap())).unwrap();
        let objects = rendering.into_set(&release, &|_| None).unwrap().0.objects;
        assert_eq!(objects.iter().filter(|object| object.id.name.starts_with(name)).count(), 40);
    };
    std::thread::scope(|scope| drop(["a", "b", "c", "d"].map(|name| scope.spawn(move || render(name)))));
}

#[test]
fn template_render_and_apply_give_a_jinja_workload_the_same_digest() {
    let cluster = Cluster::new();
    let web = deployment("web", "web")
        .with("spec.template.spec.containers.0.envFrom", json!([{"configMapRef": {"name": "a"}}]));
    let documents = [web, config_map("a", "1")].map(|object| waybill::internals::yaml::to_string(&object));
    cluster.write("templates/all.yaml.j2", documents.join("---\n"));
    let digests = |verb: &str| {
        let printed = cluster.waybill(&format!("{verb} demo .")).succeeds().stdout;
        Vec::from_iter(printed.lines().filter_map(|line| line.split_once("config-digest: ")).map(|it| it.1.to_owned()))
    };
    cluster.waybill("apply demo").succeeds();
    let applied = cluster.kubectl("get deployments -o yaml").succeeds().stdout;

    assert_eq!(digests("template"), digests("render"));
    assert!(applied.contains(&digests("template")[0]), "{applied}");
}
