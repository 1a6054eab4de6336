//! One test's share of the control plane.

use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::api::Api;
use super::fixtures::{self, Edit};
use super::{Command, Sandbox, eventually};

/// The control plane makes every service account in this namespace a cluster administrator.
const ADMINS: &str = "test-admins";

/// Someone who runs commands against the control plane.
pub struct User {
    name: String,
    /// Gives this user's access.
    pub kubeconfig: PathBuf,
}

/// A sandbox with a namespace, an API group and an administrator that no other test uses.
///
/// Its methods take fixtures as references to live objects. One that names no namespace is in the test's own.
pub struct Cluster {
    /// The test's namespace. It exists.
    pub namespace: String,
    /// An API group for the test's CRDs.
    pub group: String,
    admin: User,
    sandbox: Sandbox,
    api: &'static Api,
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new()
    }
}

impl Cluster {
    /// Joins the control plane. Fails if there is none.
    pub fn new() -> Self {
        let (api, sandbox) = (Api::shared(), Sandbox::new());
        let namespace = format!("t{:010x}", fastrand::u64(..1 << 40));
        let admin = sign_up(&sandbox, ADMINS, &namespace, "kubeconfig");
        let cluster = Self { group: format!("{namespace}.waybill.test"), namespace, admin, sandbox, api };
        cluster.create(&fixtures::namespace(&cluster.namespace));
        cluster
    }

    /// A name that is unique in the cluster, for objects that have no namespace.
    pub fn unique(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    /// The kubeconfig of the test's administrator. Its one cluster, user and context are named `test`.
    pub fn config(&self) -> Value {
        serde_json::from_str(&self.read(self.kubeconfig())).unwrap()
    }

    /// That administrator's token.
    pub fn token(&self) -> String {
        self.config()["users"][0]["user"]["token"].as_str().unwrap().into()
    }

    /// Creates one more namespace, and returns its name.
    pub fn another_namespace(&self, name: &str) -> String {
        let name = self.unique(name);
        self.create(&fixtures::namespace(&name));
        name
    }

    /// A user who holds these RBAC rules in the test's namespace, and no others.
    pub fn user(&self, name: &str, rules: Value) -> User {
        let user = sign_up(self, &self.namespace, name, &format!("{name}.kubeconfig"));
        let rule = rules[0].clone();
        self.create(&fixtures::role(name, rules));
        self.create(&fixtures::role_binding(name, name, name));
        let review = json!({"spec": {"user": user.name, "resourceAttributes": {
            "namespace": self.namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "verb": rule["verbs"][0],
        }}});
        eventually("the role takes effect", || {
            self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true
        });
        user
    }

    /// waybill as the test's administrator, with `-n` the test's namespace unless `words` hold `-n` or `-A`.
    pub fn waybill(&self, words: &str) -> Command {
        self.waybill_as(&self.admin, words)
    }

    /// waybill as another user.
    pub fn waybill_as(&self, user: &User, words: &str) -> Command {
        self.sandbox.waybill(&self.in_namespace(words)).env("KUBECONFIG", &user.kubeconfig).audited(&user.name)
    }

    /// kubectl, in the same way.
    pub fn kubectl(&self, words: &str) -> Command {
        self.sandbox.kubectl(&self.in_namespace(words)).audited(&self.admin.name)
    }

    /// Helm, in the same way.
    pub fn helm(&self, words: &str) -> Command {
        self.sandbox.helm(&self.in_namespace(words)).audited(&self.admin.name)
    }

    fn in_namespace(&self, words: &str) -> String {
        let chosen = words.split_whitespace().any(|word| matches!(word, "-n" | "-A"));
        if chosen { words.into() } else { format!("{words} -n {}", self.namespace) }
    }

    /// The answer to a GET of any API path, or `None` for 404.
    pub fn get_path(&self, path: &str) -> Option<Value> {
        self.api.get(path)
    }

    /// The live object, if there is one.
    pub fn find(&self, object: &Value) -> Option<Value> {
        self.api.get(&self.api.path(object, &self.namespace)?)
    }

    /// The live object, which must exist.
    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        let Some(live) = self.find(object) else { panic!("{} does not exist", object.title()) };
        live
    }

    /// Asserts that the objects exist, and are not being deleted.
    #[track_caller]
    pub fn assert_present(&self, objects: &[&Value]) {
        for object in objects {
            assert!(self.get(object)["metadata"]["deletionTimestamp"].is_null(), "{} is terminating", object.title());
        }
    }

    /// Asserts that the objects do not exist.
    #[track_caller]
    pub fn assert_absent(&self, objects: &[&Value]) {
        for object in objects {
            assert!(self.find(object).is_none(), "{} exists", object.title());
        }
    }

    /// Creates an object as another tool would, once its kind is served, and returns it as stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let mut created = None;
        eventually(&format!("{} can be created", object.title()), || {
            created = self.api.path(object, &self.namespace).and_then(|path| {
                let path = format!("{path}?fieldManager=someone-else");
                self.api.send("PATCH", &path, "apply-patch+yaml", Some(object))
            });
            created.is_some()
        });
        created.unwrap()
    }

    /// Merge-patches an object, as a hand edit does.
    #[track_caller]
    pub fn edit(&self, object: &Value, patch: Value) {
        self.change("PATCH", object, "?fieldManager=kubectl-edit", "merge-patch+json", &patch);
    }

    /// Merge-patches an object's status, as its controller does.
    #[track_caller]
    pub fn set_status(&self, object: &Value, status: Value) {
        self.change("PATCH", object, "/status?fieldManager=operator", "merge-patch+json", &json!({"status": status}));
    }

    /// Deletes an object, without waiting for its finalizers.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.change("DELETE", object, "", "json", &json!({"propagationPolicy": "Background"}));
    }

    #[track_caller]
    fn change(&self, method: &str, object: &Value, suffix: &str, media: &str, body: &Value) {
        let path = self.api.path(object, &self.namespace);
        let answer = path.and_then(|path| self.api.send(method, &format!("{path}{suffix}"), media, Some(body)));
        assert!(answer.is_some(), "{} does not exist", object.title());
    }
}

/// Makes a service account, and a kubeconfig with its token.
fn sign_up(sandbox: &Sandbox, namespace: &str, name: &str, file: &str) -> User {
    let api = Api::shared();
    let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
    api.post(&accounts, &fixtures::service_account(name));
    let issued = api.post(&format!("{accounts}/{name}/token"), &json!({"spec": {}}));
    User {
        name: format!("system:serviceaccount:{namespace}:{name}"),
        kubeconfig: sandbox.write_kubeconfig(file, &api.cluster, issued["status"]["token"].as_str().unwrap()),
    }
}
