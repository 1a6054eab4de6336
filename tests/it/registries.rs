//! `package`, `push`, `registry` and `oci://`, beside Helm and against a real registry.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use waybill::internals::remote::sha256;

use crate::support::registry::{PASSWORD, Registry, Scripted};
use crate::support::{Command, Outcome, Sandbox};

const CHART: &str = "# The shop.\napiVersion: v2\nname: shop\nversion: 1.0.0\n";

fn with_chart() -> Sandbox {
    let sandbox = Sandbox::new();
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n\
                    data: {is: 'v{{ .Chart.Version }}/{{ .Chart.AppVersion }}'}\n";
    sandbox.write("shop/Chart.yaml", CHART).write("shop/templates/config.yaml", template);
    sandbox
}

fn packaged() -> Sandbox {
    let sandbox = with_chart();
    sandbox.waybill("package shop").succeeds();
    sandbox
}

fn as_alice(command: Command) -> Command {
    command.args(["--username", "alice", "--password", PASSWORD])
}

fn alice_in_base64() -> String {
    BASE64_STANDARD.encode(format!("alice:{PASSWORD}"))
}

fn digest(pushed: Outcome) -> String {
    (pushed.stdout + &pushed.stderr).split_once("Digest: ").unwrap().1[..71].into()
}

#[test]
fn an_archive_depends_on_nothing_but_its_files() {
    let sandbox = with_chart();
    sandbox.write("shop/.helmignore", "*.key\n").waybill("package shop -d shop").succeeds();
    let archive = || fs::read(sandbox.path("shop/shop-1.0.0.tgz")).unwrap();
    let first = archive();

    sandbox.write("shop/private.key", "x").write("shop/.git/config", "x");
    let chart = fs::File::open(sandbox.path("shop/Chart.yaml")).unwrap();
    chart.set_modified(std::time::UNIX_EPOCH).unwrap();
    chart.set_permissions(fs::Permissions::from_mode(0o700)).unwrap();
    sandbox.waybill("package shop -d shop").succeeds();

    assert_eq!(first, archive());
}

#[test]
fn helm_reads_an_archive_with_other_versions_and_long_paths() {
    let sandbox = with_chart();
    sandbox.write(format!("shop/templates/{}.yaml", "long".repeat(40)), "kind: Long\n");
    sandbox.waybill("package shop --version 2.0.0+b --app-version 1.10").succeeds();

    sandbox.helm("template x shop-2.0.0+b.tgz").succeeds().stdout_has("v2.0.0+b/1.10").stdout_has("longlong.yaml");
    assert_eq!(sandbox.read("shop/Chart.yaml"), CHART);
    sandbox.waybill("package shop --version ../1").fails().stderr_has("is not like 1.2.3");
}

#[test]
fn packaging_checks_dependencies_and_can_fetch_them() {
    let sandbox = with_chart();
    let needing = |version: &str| {
        let dependency = format!("dependencies: [{{name: shop, version: {version}, repository: 'file://../shop'}}]");
        sandbox.write("mall/Chart.yaml", format!("apiVersion: v2\nname: mall\nversion: 1.0.0\n{dependency}"))
    };
    needing("1.x").waybill("package mall").fails().stderr_has("missing in charts/ directory: shop");
    sandbox.waybill("package mall -u").succeeds();
    sandbox.helm("template x mall-1.0.0.tgz").succeeds().stdout_has("v1.0.0/");
    needing("2.x").waybill("package mall").fails().stderr_has("no shop that fits");
}

#[test]
fn each_tool_pulls_what_the_other_pushed_with_the_others_login() {
    type Tool = fn(&Sandbox, &str) -> Command;
    for (pusher, puller) in [(Sandbox::helm as Tool, Sandbox::waybill as Tool), (Sandbox::waybill, Sandbox::helm)] {
        let sandbox = with_chart();
        let registry = Registry::start(&sandbox);
        let host = &registry.host;
        let login = format!("registry login {host} --plain-http -u alice --password-stdin");
        pusher(&sandbox, &login).stdin(format!("{PASSWORD}\n")).succeeds();
        let digests = ["1.2.0+b.7", "1.10.0", "2.0.0", "3.0.0-rc.1"].map(|version| {
            pusher(&sandbox, &format!("package shop --version {version}")).succeeds();
            digest(pusher(&sandbox, &format!("push shop-{version}.tgz oci://{host}/team --plain-http")).succeeds())
        });
        let render = |rest: &str| puller(&sandbox, &format!("template x --plain-http oci://{host}/team/shop{rest}"));

        for (rest, version) in [
            ("", "2.0.0"),
            (" --devel", "3.0.0-rc.1"),
            (" --version ^1", "1.10.0"),
            (" --version ~1.2", "1.2.0+b.7"),
            (" --version 1.2.0+b.7", "1.2.0+b.7"),
            (":1.10.0", "1.10.0"),
            (&format!("@{}", digests[0]), "1.2.0+b.7"),
            (&format!(":1.10.0@{}", digests[1]), "1.10.0"),
        ] {
            render(rest).succeeds().stdout_has(&format!("v{version}/"));
        }
        render(&format!("@{} --version 2.0.0", digests[1])).fails();
        render(":1.10.0 --version 2.0.0").fails();
        render(" --version ^9").fails();
        let dependency = format!("dependencies: [{{name: shop, version: ~1.2, repository: 'oci://{host}/team'}}]");
        sandbox.write("mall/Chart.yaml", format!("apiVersion: v2\nname: mall\nversion: 1.0.0\n{dependency}"));
        puller(&sandbox, "package mall -u --plain-http").succeeds();
        pusher(&sandbox, "dependency build mall --plain-http").succeeds();
        pusher(&sandbox, "template x mall-1.0.0.tgz").succeeds().stdout_has("v1.2.0+b.7/");
        puller(&sandbox, &format!("registry logout {host}")).succeeds();
        render("").fails();
    }
}

#[test]
fn a_login_is_checked_and_private_and_keeps_the_rest_of_the_file() {
    let sandbox = Sandbox::new();
    let registry = Registry::start(&sandbox);
    let others = json!({"auths": {"other.test": {"auth": "eDp5"}}, "proxies": {"a": 1}});
    sandbox.write("logins.json", others.to_string());
    let saved = || serde_json::from_str::<Value>(&sandbox.read("logins.json")).unwrap();
    let run =
        |words: &str| sandbox.waybill(&format!("registry {words} {} --registry-config logins.json", registry.host));

    run("login --plain-http -u alice -p guess").fails().stderr_has("401").never_says("guess");
    run("login --plain-http -u alice").fails().stderr_has("--password-stdin");
    as_alice(run("login")).fails().stderr_has("--plain-http");
    assert_eq!(saved(), others);

    as_alice(run("login --plain-http")).succeeds();
    assert_eq!(saved()["auths"][&registry.host]["auth"], alice_in_base64());
    assert_eq!(fs::metadata(sandbox.path("logins.json")).unwrap().permissions().mode() & 0o777, 0o600);
    run("logout").succeeds();
    assert_eq!(saved(), others);
}

#[test]
fn a_credential_helper_keeps_the_login_and_dockers_file_is_the_fallback() {
    let sandbox = packaged();
    let registry = Registry::start(&sandbox);
    let host = &registry.host;
    let script = "#!/bin/sh\ncase $1 in\nstore) cat > vault ;;\nerase) rm vault ;;\n\
                  get) cat vault || { echo credentials not found in native keychain; exit 1; } ;;\nesac\n";
    // A file that this process wrote may still be open in a forked child, and then cannot be run.
    sandbox.write("script", script).command("install").args(["script", "docker-credential-vault"]).succeeds();
    sandbox.write("helm.json", r#"{"credsStore": "vault"}"#);
    sandbox.write("docker/config.json", json!({"credHelpers": {host: "vault"}}).to_string());
    let path = format!("{}:/usr/bin:/bin", sandbox.path("").display());
    let run = |words: String| sandbox.waybill(&words).env("PATH", &path).env("DOCKER_CONFIG", "docker");
    let push = || run(format!("push shop-1.0.0.tgz oci://{host} --plain-http"));

    as_alice(run(format!("registry login {host} --plain-http --registry-config helm.json"))).succeeds();
    assert_eq!(sandbox.read("helm.json"), r#"{"credsStore": "vault"}"#);
    push().succeeds();
    run(format!("registry logout {host} --registry-config helm.json")).succeeds();
    push().fails().stderr_has("registry login");
}

#[test]
fn a_private_ca_must_be_named() {
    let sandbox = packaged();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    sandbox.write("ca.pem", issued.cert.pem()).write("key.pem", issued.signing_key.serialize_pem());
    let registry = Registry::configured(&sandbox, |config| {
        config["http"]["tls"] = json!({"certificate": "ca.pem", "key": "key.pem"});
    });
    let push = |flag: &str| as_alice(sandbox.waybill(&format!("push shop-1.0.0.tgz oci://{} {flag}", registry.host)));

    push("").fails().stderr_has("--ca-file");
    assert_eq!(digest(push("--ca-file ca.pem").succeeds()), digest(push("--insecure-skip-tls-verify").succeeds()));
}

#[test]
fn a_token_service_grants_each_scope() {
    let sandbox = packaged();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    sandbox.write("issuer.pem", certificate.pem());
    let service = Scripted::start(move |request| {
        let is_alice = request.contains(&alice_in_base64()) || request.contains("refresh_token=lasting");
        let is_asked = |action: &&str| request.contains(action) && (is_alice || *action == "pull");
        let actions: Vec<_> = ["pull", "push"].into_iter().filter(is_asked).collect();
        let header = json!({"alg": "ES256", "typ": "JWT", "x5c": [BASE64_STANDARD.encode(certificate.der())]});
        let access = json!([{"type": "repository", "name": "shop", "actions": actions}]);
        let claims = json!({"iss": "test", "aud": "test", "exp": u32::MAX, "access": access});
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key.serialize_der());
        let signature = key.unwrap().sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes()).unwrap();
        let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        ("200 OK".into(), json!({"token": token}).to_string().into())
    });
    let registry = Registry::configured(&sandbox, |config| {
        let realm = format!("http://{}/token", service.host);
        config["auth"] =
            json!({"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": "issuer.pem"}});
    });
    let host = &registry.host;
    let push = || sandbox.waybill(&format!("push shop-1.0.0.tgz oci://{host} --plain-http"));

    push().fails().stderr_has("401");
    as_alice(push()).succeeds();
    sandbox.waybill(&format!("template x oci://{host}/shop --plain-http")).succeeds().stdout_has("v1.0.0/");
    sandbox.write("logins.json", json!({"auths": {host: {"identitytoken": "lasting"}}}).to_string());
    push().args(["--registry-config", "logins.json"]).succeeds();
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()})
}

fn manifest_of(archive: &[u8]) -> Value {
    json!({"layers": [descriptor("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)]})
}

/// A registry that lists its tags in two pages, and leaves blobs to `storage`.
fn delegating_to(storage: &Scripted, archive: &[u8]) -> Scripted {
    let manifest = manifest_of(archive);
    let elsewhere = format!("\r\nLocation: http://{}/first?signature=hush", storage.host);
    Scripted::start(move |request| {
        let (status, body) = match request.lines().next().unwrap() {
            _ if !request.contains(&alice_in_base64()) => {
                ("401 No\r\nWWW-Authenticate: Basic realm=x".into(), json!({}))
            }
            line if line.contains("list?last") => ("200 OK".into(), json!({"tags": ["1.0.0", "20270101", "latest"]})),
            line if line.contains("list") => {
                ("200 OK\r\nLink: <list?last=0>; rel=\"next\"".into(), json!({"tags": ["0.9.0"]}))
            }
            line if line.contains("/manifests/0.9.0") => ("200 OK".into(), json!({"padding": " ".repeat(5 << 20)})),
            line if line.contains("/manifests/") => ("200 OK".into(), manifest.clone()),
            line if line.starts_with("HEAD") => ("404 No".into(), json!({})),
            line if line.starts_with("POST") => (format!("202 Accepted{elsewhere}"), json!({})),
            _ => (format!("307 Moved{elsewhere}"), json!({})),
        };
        (status, body.to_string().into())
    })
}

#[test]
fn pages_are_followed_and_blobs_cached_and_other_hosts_get_no_credentials() {
    let sandbox = packaged();
    let archive = fs::read(sandbox.path("shop-1.0.0.tgz")).unwrap();
    let stored = archive.clone();
    let storage = Scripted::start(move |request| match request.contains(" /first") {
        true => ("307 Moved\r\nLocation: /second".into(), Vec::new()),
        false => ("200 OK".into(), stored.clone()),
    });
    let registry = delegating_to(&storage, &archive);

    for _ in 0..2 {
        as_alice(sandbox.waybill(&format!("pull oci://{}/shop --plain-http -d out", registry.host))).succeeds();
        assert_eq!(fs::read(sandbox.path("out/shop-1.0.0.tgz")).unwrap(), archive);
        assert_eq!(storage.requests().len(), 2);
    }
    assert!(registry.requests().last().unwrap().contains("/manifests/1.0.0 "));
    as_alice(sandbox.waybill(&format!("push shop-1.0.0.tgz oci://{} --plain-http", registry.host))).succeeds();
    assert_eq!(storage.requests().len(), 6);
    assert!(!storage.requests().concat().to_lowercase().contains("authorization"));
}

#[test]
fn wrong_content_and_bad_references_are_refused() {
    let sandbox = Sandbox::new();
    let registry = delegating_to(&Scripted::start(|_| ("200 OK".into(), b"other".into())), b"chart");
    let host = &registry.host;
    for (reference, cause) in [
        (format!("{host}/shop"), "does not match the digest"),
        (format!("{host}/shop@sha256:{}", "0".repeat(64)), "does not match the digest"),
        (format!("{host}/shop:0.9.0"), "over the limit of 4 MiB"),
        (format!("{host}/shop@sha256:12"), "64 hexadecimal digits"),
        (format!("{host}/../shop"), "may hold only"),
        (format!("alice:hush@{host}/shop"), "cannot hold credentials"),
    ] {
        let pull = as_alice(sandbox.waybill(&format!("pull oci://{reference} --plain-http")));
        pull.fails().stderr_has(cause).never_says("hush").never_says(PASSWORD);
    }
}

#[test]
fn each_request_to_a_busy_registry_is_tried_again() {
    let sandbox = packaged();
    let archive = fs::read(sandbox.path("shop-1.0.0.tgz")).unwrap();
    let seen = Mutex::new(HashSet::new());
    let registry = Scripted::start(move |request| match request.lines().next().unwrap() {
        line if seen.lock().unwrap().insert(line.to_owned()) => ("429 No\r\nRetry-After: 0".into(), Vec::new()),
        line if line.starts_with("HEAD") => ("404 No".into(), Vec::new()),
        line if line.starts_with("POST") => ("202 Accepted\r\nLocation: /upload".into(), Vec::new()),
        line if line.starts_with("PUT") => ("201 Created".into(), Vec::new()),
        line if line.contains("/blobs/") => ("200 OK".into(), archive.clone()),
        line if line.contains("/manifests/") => ("200 OK".into(), manifest_of(&archive).to_string().into()),
        _ => ("200 OK".into(), json!({"tags": ["1.0.0"]}).to_string().into()),
    });
    let host = &registry.host;

    sandbox.waybill(&format!("push shop-1.0.0.tgz oci://{host} --plain-http")).succeeds();
    let methods: Vec<_> = registry.requests().iter().map(|request| request[..4].trim().to_owned()).collect();
    assert_eq!(methods[..9].join(" "), "HEAD HEAD POST HEAD POST PUT HEAD POST PUT");
    sandbox.waybill(&format!("template x oci://{host}/shop --plain-http")).succeeds().stdout_has("v1.0.0/");
    as_alice(sandbox.waybill(&format!("registry login {host} --plain-http"))).succeeds();
}

/// Serves `content` by its digest, and each of `tags` as a manifest.
fn holding(content: Vec<Vec<u8>>, tags: Value) -> Scripted {
    Scripted::start(move |request| {
        let name = request.split(' ').nth(1).unwrap().rsplit(['/', ':']).next().unwrap();
        let tagged = tags.get(name).filter(|manifest| request.contains(manifest["mediaType"].as_str().unwrap_or("")));
        let body = match name {
            "list" => Some(json!({"tags": Vec::from_iter(tags.as_object().unwrap().keys())}).to_string().into()),
            _ => tagged.map(|manifest| manifest.to_string().into()),
        };
        let unknown = json!({"errors": [{"code": "MANIFEST_UNKNOWN", "message": request}]});
        match body.or_else(|| content.iter().find(|bytes| sha256(bytes) == name).cloned()) {
            Some(body) => ("200 OK".into(), body),
            None => ("404 No".into(), unknown.to_string().into()),
        }
    })
}

#[test]
fn an_image_index_leads_to_its_one_chart() {
    let sandbox = packaged();
    let archive = fs::read(sandbox.path("shop-1.0.0.tgz")).unwrap();
    let [chart, other, image] = [manifest_of(&archive), manifest_of(b"other"), json!({"layers": []})]
        .map(|manifest| manifest.to_string().into_bytes());
    let index = |listed: &[&Vec<u8>]| {
        let listed = listed.iter().map(|bytes| descriptor("application/vnd.oci.image.manifest.v1+json", bytes));
        json!({"mediaType": "application/vnd.oci.image.index.v1+json", "manifests": Vec::from_iter(listed)})
    };
    let tags = json!({"one": index(&[&image, &chart]), "two": index(&[&chart, &other]), "none": index(&[&image])});
    let registry = holding(vec![archive, chart, other, image], tags);
    let render = |tag: &str| sandbox.waybill(&format!("template x oci://{}/shop:{tag} --plain-http", registry.host));

    render("one").succeeds().stdout_has("v1.0.0/");
    render("two").fails().stderr_has("several charts");
    render("none").fails().stderr_has("not a Helm chart");
}

#[test]
fn a_refusal_shows_its_code_and_not_its_message() {
    let registry = holding(Vec::new(), json!({}));
    let sandbox = Sandbox::new();
    let pull = sandbox.waybill(&format!("pull oci://{}/shop:1.0.0 --plain-http", registry.host));
    pull.fails().stderr_has("404 Not Found (MANIFEST_UNKNOWN)").never_says("GET");
}

#[test]
fn a_short_version_that_was_pushed_can_be_pulled() {
    let sandbox = with_chart();
    let registry = Registry::start(&sandbox);
    let host = &registry.host;
    for version in ["1.2", "1.2.5", "1.3.5"] {
        sandbox.waybill(&format!("package shop --version {version}")).succeeds();
        as_alice(sandbox.waybill(&format!("push shop-{version}.tgz oci://{host} --plain-http"))).succeeds();
    }
    let render = |version: &str| format!("template x oci://{host}/shop --plain-http --version {version}");

    as_alice(sandbox.helm(&render("1.2"))).succeeds().stdout_has("v1.2/");
    as_alice(sandbox.waybill(&render("1.2"))).succeeds().stdout_has("v1.2/");
    as_alice(sandbox.waybill(&render("1.3"))).succeeds().stdout_has("v1.3.5/");
}

#[test]
fn a_token_is_asked_for_with_every_scope_that_is_needed() {
    let sandbox = packaged();
    for (named, login, asked) in [
        ("", json!({}), "?scope=repository:shop:pull,push&service=s "),
        ("repository:shop:pull extra", json!({}), "?scope=repository:shop:pull,push&scope=extra&service=s "),
        ("extra", json!({"identitytoken": "lasting"}), "\nscope=repository:shop:pull,push+extra&service=s&"),
    ] {
        let service = Scripted::start(|_| ("200 OK".into(), json!({"access_token": "granted"}).to_string().into()));
        let challenge = format!(r#"Bearer realm="http://{}/",service="s",scope="{named}""#, service.host);
        let registry = Scripted::start(move |request| match request.contains("Bearer granted") {
            true => ("200 OK".into(), Vec::new()),
            false => (format!("401 No\r\nWWW-Authenticate: {challenge}"), Vec::new()),
        });
        let host = &registry.host;
        sandbox.write("logins.json", json!({"auths": {host: login}}).to_string());
        sandbox
            .waybill(&format!("push shop-1.0.0.tgz oci://{host} --plain-http --registry-config logins.json"))
            .succeeds();
        let request = service.requests().concat().replace("%3A", ":").replace("%2C", ",");
        assert!(request.contains(asked), "{request}");
    }
}
