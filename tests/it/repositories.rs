//! Chart repositories and dependencies, beside the real Helm.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use serde_json::json;
use waybill::internals::remote::sha256;

use crate::support::registry::{PASSWORD, Registry, Scripted};
use crate::support::{Command, FileServer, Identity, Sandbox, Serving};

const LOGIN: Option<&str> = Some("me:hunter2");
const AS_ME: &str = "--username me --password hunter2";
const BUSY: &str = "HTTP/1.1 503 No\r\nRetry-After: 0\r\n\r\n";
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }}}\n\
                        data: {is: \"{{ .Chart.Version }} {{ .Values.size }}\"}\n";

fn chart(sandbox: &Sandbox, name: &str, version: &str, more: &str) {
    sandbox
        .write(format!("{name}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: {version}\n{more}"))
        .write(format!("{name}/values.yaml"), "# How big.\nsize: small\n")
        .write(format!("{name}/templates/map.yaml"), TEMPLATE);
}

/// Helm packages and indexes three versions of `web`, in `site/`.
fn published() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("web/README.md", "Serves.\n");
    sandbox.write("web/crds/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    for version in ["1.2.0", "1.10.0", "2.0.0-rc.1"] {
        chart(&sandbox, "web", version, "description: A Server\nappVersion: '3.0'\n");
        sandbox.helm("package web -d site").succeeds();
    }
    sandbox.helm("repo index site").succeeds();
    sandbox
}

fn serve(sandbox: &Sandbox, serving: Serving) -> FileServer {
    FileServer::start(sandbox.path("site"), serving)
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn versions_resolve_and_archives_are_cached() {
    let sandbox = published();
    let server = serve(&sandbox, Serving::default());
    let render = |flags: &str| sandbox.waybill(&format!("render r web --repo {} {flags}", server.url));
    for (flags, version) in [("", "1.10.0"), ("--version ~1.2", "1.2.0"), ("--devel", "2.0.0-rc.1")] {
        render(flags).succeeds().stdout_has(&format!("{version} small"));
    }
    render("--version 9").fails().stderr_has("the newest is 2.0.0-rc.1");
    server.requests();
    render("").succeeds();
    assert_eq!(server.requests(), ["/index.yaml"]);

    sandbox.write("site/big.yaml", "size: big\n");
    let by_url = format!("template r {0}/web-1.2.0.tgz -f {0}/big.yaml", server.url);
    sandbox.waybill(&by_url).succeeds().stdout_has("1.2.0 big");
    sandbox.waybill("render r absent/web").fails().stderr_has("no such file").stderr_has("repo add");
}

#[test]
fn a_damaged_cache_is_passed_over_and_a_wrong_digest_is_refused() {
    let sandbox = published();
    let server = serve(&sandbox, Serving::default());
    let pull = || sandbox.waybill(&format!("pull web -d out --repo {}", server.url)).env("HELM_CONTENT_CACHE", "cache");
    pull().succeeds();
    fs::remove_dir_all(sandbox.path("out")).unwrap();
    let shard = format!("cache/{}", names(&sandbox, "cache")[0]);
    sandbox.write(format!("{shard}/{}", names(&sandbox, &shard)[0]), "damaged");
    fs::copy(sandbox.path("site/web-1.2.0.tgz"), sandbox.path("site/web-1.10.0.tgz")).unwrap();
    pull().fails().stderr_has("but the index promises");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn pull_and_show_give_what_helm_gives() {
    let sandbox = published();
    let from = format!("web --repo {} --version 1.2.0", serve(&sandbox, Serving::default()).url);
    sandbox.waybill(&format!("pull {from} -d out")).succeeds();
    let bytes = |folder: &str| fs::read(sandbox.path(folder).join("web-1.2.0.tgz")).unwrap();
    assert_eq!(bytes("out"), bytes("site"));

    let untar = format!("pull --untar --untardir deep/er {from}");
    sandbox.waybill(&untar).succeeds();
    assert_eq!(names(&sandbox, "deep/er"), ["web"]);
    assert_eq!(sandbox.read("deep/er/web/templates/map.yaml"), TEMPLATE);
    sandbox.waybill(&untar).fails().stderr_has("already exists");

    for part in ["chart", "values", "readme", "crds", "all"] {
        for source in [&from, "web", "site/web-1.2.0.tgz"] {
            let words = format!("show {part} {source}");
            assert_eq!(sandbox.waybill(&words).succeeds().stdout, sandbox.helm(&words).succeeds().stdout, "{words}");
        }
    }
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let sandbox = Sandbox::new();
    let url = serve(&sandbox, Serving::default()).url;
    for (name, path, why) in [("web", "web/../../out", "leads outside"), ("../out", "web/a", "is a path")] {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for (path, text) in [("web/Chart.yaml", format!("name: {name}\nversion: 1.0.0\n")), (path, "x".into())] {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_size(text.len() as u64);
            header.set_cksum();
            tar.append(&header, text.as_bytes()).unwrap();
        }
        sandbox.write("site/web.tgz", tar.into_inner().unwrap().finish().unwrap());
        sandbox.waybill(&format!("pull --untar -d a/b {url}/web.tgz")).fails().stderr_has(why);
        assert_eq!(names(&sandbox, ""), ["site"]);
    }
}

#[test]
fn each_tool_uses_the_repositories_that_the_other_added() {
    let sandbox = published();
    let url = serve(&sandbox, Serving { login: LOGIN, ..Serving::default() }).url;
    let with_list = |command: Command| command.env("HELM_REPOSITORY_CONFIG", "repositories.yaml");
    let (helm, waybill) =
        (|words: &str| with_list(sandbox.helm(words)), |words: &str| with_list(sandbox.waybill(words)));
    helm(&format!("repo add theirs {url} {AS_ME}")).succeeds();
    waybill("render r theirs/web").succeeds().stdout_has("1.10.0");
    waybill(&format!("repo add ours {url} --username me --password-stdin")).stdin("hunter2\r\n").succeeds();
    helm("template r ours/web").succeeds().stdout_has("1.10.0");
    assert_eq!(fs::metadata(sandbox.path("repositories.yaml")).unwrap().permissions().mode() & 0o777, 0o600);
    for words in ["repo list", "search repo", "search repo server -l --devel", "search repo ours/ --version ~1.2"] {
        let words = format!("{words} -o json");
        assert_eq!(waybill(&words).succeeds().json(), helm(&words).succeeds().json(), "{words}");
    }

    waybill(&format!("repo add theirs {url} {AS_ME}")).succeeds();
    waybill(&format!("repo add theirs {url}/other")).fails().stderr_has("--force-update");
    waybill(&format!("repo add theirs {url} --force-update")).fails().stderr_has("401");
    fs::remove_file(sandbox.path("site/web-1.10.0.tgz")).unwrap();
    sandbox.helm("repo index site").succeeds();
    waybill("repo update").succeeds();
    waybill("render r theirs/web").succeeds().stdout_has("1.2.0");

    sandbox.write("repositories.yaml", sandbox.read("repositories.yaml") + "future: kept\n");
    waybill("repo remove theirs").succeeds();
    assert!(sandbox.read("repositories.yaml").contains("future: kept"));
    assert_eq!(helm("repo list -o json").succeeds().json(), json!([{"name": "ours", "url": url}]));
    sandbox.write("repositories.yaml", "repositories:\n- password: hunter2\n name: [\n");
    waybill("repo list").fails().never_says("hunter2");
}

#[test]
fn concurrent_additions_all_stay() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    let runs: Vec<_> = (0..6).map(|n| sandbox.waybill(&format!("repo add r{n} {url}")).spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().exited(0)));
    assert_eq!(sandbox.helm("repo list -o json").succeeds().json().as_array().unwrap().len(), 6);
}

#[test]
fn credentials_stay_with_their_host_and_out_of_messages() {
    let sandbox = published();
    let other = serve(&sandbox, Serving::default());
    let own = serve(&sandbox, Serving { login: LOGIN, archives_at: Some(other.url.clone()), ..Serving::default() });
    let pull = |flags: &str| sandbox.waybill(&format!("pull web --repo {} {AS_ME} {flags}", own.url)).succeeds();
    pull("--pass-credentials");
    assert_eq!(own.requests(), ["/index.yaml with login", "/web-1.10.0.tgz with login"]);
    assert_eq!(other.requests(), ["/web-1.10.0.tgz"]);

    sandbox.helm(&format!("repo index site --url {}", other.url)).succeeds();
    pull("--version 1.2.0");
    pull("--devel --pass-credentials");
    assert_eq!(other.requests(), ["/web-1.2.0.tgz", "/web-2.0.0-rc.1.tgz with login"]);

    let with_login = own.url.replace("//", "//me:hunter2@");
    sandbox.waybill(&format!("pull web --repo {with_login}")).succeeds();
    sandbox.waybill(&format!("repo add own {with_login}")).succeeds();
    chart(&sandbox, "app", "1.0.0", "dependencies: [{name: web, version: 1.2.0, repository: '@own'}]");
    sandbox.waybill("dependency update app").succeeds();
    assert!(!sandbox.read("app/Chart.lock").contains("hunter2"));
    for words in [format!("absent --repo {with_login}"), format!("{with_login}/absent?token=hunter2")] {
        sandbox.waybill(&format!("pull {words}")).fails().stderr_has("absent").never_says("hunter2");
    }
}

#[test]
fn tls_takes_a_custom_authority_and_a_client_certificate() {
    let sandbox = published();
    let (server, client) = (Identity::default(), Identity::default());
    sandbox.write("ca", server.certificate()).write("cert", client.certificate()).write("key", client.key());
    let url = serve(&sandbox, Serving { tls: Some(server.server(Some(&client))), ..Serving::default() }).url;
    let pull = |flags: &str| sandbox.waybill(&format!("pull web --repo {url} {flags}"));
    pull("--cert-file cert --key-file key").fails().stderr_has("certificate").never_says("attempts");
    pull("--ca-file ca").fails();
    pull("--cert-file cert --key-file key --ca-file ca").succeeds();
    pull("--cert-file cert --key-file key --insecure-skip-tls-verify").succeeds();
}

#[test]
fn a_busy_server_and_a_dropped_connection_are_tried_again() {
    let sandbox = published();
    let cut_short = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf";
    let server = serve(&sandbox, Serving { faults: vec!["", cut_short, BUSY], ..Serving::default() });
    sandbox.waybill(&format!("render r web --repo {}", server.url)).succeeds().stdout_has("1.10.0 small");
    assert_eq!(server.requests(), [["/index.yaml"; 4], ["/web-1.10.0.tgz"; 4]].concat());

    let faults = vec!["HTTP/1.1 429 No\r\nRetry-After: 2\r\n\r\n"];
    let (server, start) = (serve(&sandbox, Serving { faults, ..Serving::default() }), Instant::now());
    sandbox.waybill(&format!("repo add r {}", server.url)).succeeds();
    assert!(start.elapsed().as_secs() >= 2);
}

#[test]
fn retries_end_and_a_lasting_failure_gets_none() {
    let sandbox = Sandbox::new();
    for (fault, attempts, cause) in [
        (BUSY, 5, "gave up after 5 attempts"),
        ("HTTP/1.1 429 No\r\nRetry-After: 3600\r\n\r\n", 1, "try again in 3600 seconds"),
        ("HTTP/1.1 503 No\r\nRetry-After: Thu, 01 Jan 2099 00:00:00 GMT\r\n\r\n", 1, "try again in"),
        ("HTTP/1.1 404 No\r\n\r\n", 1, "404 Not Found"),
        ("HTTP/1.1 501 No\r\n\r\n", 1, "501 Not Implemented"),
        ("SSH-2.0\r\n\r\n", 1, "invalid HTTP"),
    ] {
        let server = serve(&sandbox, Serving { faults: vec![fault; 9], ..Serving::default() });
        sandbox.waybill(&format!("repo add r {}", server.url)).fails().stderr_has(cause);
        assert_eq!(server.requests().len(), attempts, "{fault}");
    }
}

#[test]
fn a_proxy_is_used() {
    let sandbox = published();
    let proxy = serve(&sandbox, Serving::default());
    let closed = Sandbox::unreachable_server().replace("https", "http");
    sandbox.waybill(&format!("pull web --repo {closed}")).env("HTTP_PROXY", &proxy.url).succeeds();
    assert_eq!(proxy.requests(), [format!("{closed}/index.yaml"), format!("{closed}/web-1.10.0.tgz")]);
}

#[test]
fn both_tools_read_the_indexes_that_waybill_writes() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    fs::rename(sandbox.path("site/index.yaml"), sandbox.path("old.yaml")).unwrap();
    fs::remove_file(sandbox.path("site/web-1.2.0.tgz")).unwrap();
    for flags in ["", "--json"] {
        sandbox.waybill(&format!("repo index site --merge old.yaml {flags}")).succeeds();
        assert!(sandbox.read("site/index.yaml").contains("web-1.2.0.tgz"));
        let words = format!("template r web --repo {url}");
        sandbox.helm(&words).succeeds().stdout_has("1.10.0");
        sandbox.waybill(&words).succeeds().stdout_has("1.10.0");
    }
    sandbox.write("site/index.yaml", "<html>Sign in</html>");
    sandbox.waybill(&format!("repo add r {url}")).fails().stderr_has("not a repository's index");
    sandbox.waybill(&url.replace("http://", "repo add r ")).fails().stderr_has("does not start with https://");
}

#[test]
fn locks_are_accepted_both_ways() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    sandbox.helm(&format!("repo add site {url}")).succeeds();
    chart(&sandbox, "near", "0.1.0", "");
    chart(&sandbox, "kept", "0.2.0", "");
    let listed = format!(
        "dependencies:\n\
         - {{name: web, version: '>=1 <1.5', repository: '{url}', condition: a.on, tags: [x], enabled: true}}\n\
         - {{name: web, alias: new, version: ^1, repository: '@site', import-values: [a, {{parent: p, child: c}}]}}\n\
         - {{name: web, alias: same, version: 1.10.0, repository: 'alias:site', enabled: false, tags: []}}\n\
         - {{name: near, version: '*', repository: 'file://../near'}}\n\
         - {{name: kept, version: 0.2.x}}\n"
    );
    chart(&sandbox, "app", "1.0.0", &listed);
    fs::create_dir(sandbox.path("app/charts")).unwrap();
    fs::rename(sandbox.path("kept"), sandbox.path("app/charts/kept")).unwrap();
    let expected = ["kept", "near-0.1.0.tgz", "web-1.10.0.tgz", "web-1.2.0.tgz"];

    sandbox.waybill("dependency list app").succeeds().stdout_has("missing");
    sandbox.waybill("dependency update app").succeeds();
    assert_eq!(names(&sandbox, "app/charts"), expected);
    sandbox.waybill("dep ls app").succeeds().never_says("missing");
    sandbox.helm("dependency build app").succeeds();

    fs::remove_file(sandbox.path("app/Chart.lock")).unwrap();
    sandbox.helm("dependency update app").succeeds();
    let lock = sandbox.read("app/Chart.lock");
    sandbox.waybill("dependency update app --skip-refresh").succeeds();
    chart(&sandbox, "web", "1.11.0", "");
    sandbox.helm("package web -d site").succeeds();
    sandbox.helm("repo index site").succeeds();
    sandbox.waybill("dependency build app").succeeds();
    assert_eq!(sandbox.read("app/Chart.lock"), lock);
    assert_eq!(names(&sandbox, "app/charts"), expected);

    chart(&sandbox, "app", "1.0.0", &listed.replace("^1", "^1.1"));
    sandbox.waybill("dependency build app").fails().stderr_has("out of sync");
}

#[test]
fn a_lock_of_helm_2_may_name_its_repository() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    sandbox.helm(&format!("repo add site {url}")).succeeds();
    let written = json!({"dependencies": [{"name": "web", "version": "1.x", "repository": "@site"}]}).to_string();
    let pins = json!([{"name": "web", "version": "1.2.0", "repository": url}]);
    let lock = json!({"dependencies": pins, "digest": format!("sha256:{}", sha256(written.as_bytes()))});
    sandbox.write("app/Chart.yaml", "apiVersion: v1\nname: app\nversion: 1.0.0\n");
    sandbox.write("app/requirements.yaml", written).write("app/requirements.lock", lock.to_string());

    sandbox.waybill("dependency build app").succeeds();
    assert_eq!(names(&sandbox, "app/charts"), ["web-1.2.0.tgz"]);
    sandbox.helm("dependency build app").succeeds();
}

#[test]
fn a_range_passes_over_versions_without_a_link_and_an_archive_is_asked_for_as_bytes() {
    let sandbox = published();
    let archive = fs::read(sandbox.path("site/web-1.2.0.tgz")).unwrap();
    let entries = json!({"web": [{"version": "1.3.0"}, {"version": "1.2.0", "urls": ["assets/7"]}]});
    let server = Scripted::start(move |request| match request.contains("application/octet-stream") {
        true => ("200 OK".into(), archive.clone()),
        false => ("200 OK".into(), json!({"apiVersion": "v1", "entries": entries}).to_string().into()),
    });
    let url = format!("http://{}", server.host);

    sandbox.waybill(&format!("render r {url}/assets/7")).succeeds().stdout_has("1.2.0 small");
    sandbox.waybill(&format!("render r web --repo {url}")).succeeds().stdout_has("1.2.0 small");
    sandbox.waybill(&format!("render r web --repo {url} --version 1.3.0")).fails().stderr_has("no URL");
}

#[test]
fn a_render_builds_dependencies_at_their_locked_versions() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    let listed = json!([{"name": "web", "version": "^1", "repository": url}]);
    chart(&sandbox, "app", "1.0.0", &format!("dependencies: {listed}"));
    sandbox.waybill("dependency update app").succeeds();
    let newest = sandbox.waybill("template r app").succeeds().stdout;
    chart(&sandbox, "web", "1.99.0", "");
    sandbox.helm("package web -d site").succeeds();
    sandbox.helm("repo index site").succeeds();

    std::fs::remove_dir_all(sandbox.path("app/charts")).unwrap();
    assert_eq!(sandbox.waybill("template r app --dependency-build").succeeds().stdout, newest);
    std::fs::remove_dir_all(sandbox.path("app/charts")).unwrap();
    sandbox.waybill("template r app --dependency-update").succeeds().stdout_has("1.99.0");
}

#[test]
fn outdated_archives_go_last_and_nothing_else_goes() {
    let sandbox = published();
    let url = serve(&sandbox, Serving::default()).url;
    let depend = |charts: &[(&str, &str)]| {
        let entry = |(name, version): &(_, _)| json!({"name": name, "version": version, "repository": url});
        chart(&sandbox, "app", "1.0.0", &format!("dependencies: {}", json!(Vec::from_iter(charts.iter().map(entry)))));
    };
    depend(&[("web", "1.2.0")]);
    sandbox.waybill("template r app --dependency-update").succeeds().stdout_has("1.2.0 small");
    chart(&sandbox, "own", "0.1.0", "");
    sandbox.helm("package own -d app/charts").succeeds();
    sandbox.write("app/charts/notes.txt", "mine");

    depend(&[("web", "1.10.0"), ("absent", "1.0.0")]);
    sandbox.waybill("dependency update app").fails().stderr_has("no chart \"absent\"");
    assert_eq!(names(&sandbox, "app/charts"), ["notes.txt", "own-0.1.0.tgz", "web-1.2.0.tgz"]);
    depend(&[("web", "1.10.0")]);
    sandbox.waybill("dependency update app").succeeds().stderr_has("own-0.1.0.tgz is not a listed dependency");
    assert_eq!(names(&sandbox, "app/charts"), ["notes.txt", "own-0.1.0.tgz", "web-1.10.0.tgz"]);
    depend(&[]);
    sandbox.waybill("dependency update app").succeeds();
    assert_eq!(names(&sandbox, "app/charts"), ["notes.txt", "own-0.1.0.tgz"]);
}

#[test]
fn an_index_may_link_to_a_registry() {
    let sandbox = published();
    let registry = Registry::start(&sandbox);
    let host = &registry.host;
    sandbox.helm(&format!("registry login {host} --plain-http -u alice --password-stdin")).stdin(PASSWORD).succeeds();
    sandbox.helm(&format!("push site/web-1.2.0.tgz oci://{host}/team --plain-http")).succeeds();
    let entry = json!({"version": "1.2.0", "urls": [format!("oci://{host}/team/web:1.2.0")]});
    sandbox.write("site/index.yaml", json!({"apiVersion": "v1", "entries": {"web": [entry]}}).to_string());
    let url = serve(&sandbox, Serving::default()).url;
    sandbox.waybill(&format!("render r web --repo {url} --plain-http")).succeeds().stdout_has("1.2.0 small");
}

#[test]
fn a_local_dependency_is_packed_though_its_own_are_not_built() {
    let on = |name: &str| format!("- {{name: {name}, version: 1.x, repository: 'file://../{name}'}}\n");
    let [helm, waybill] = [Sandbox::helm, Sandbox::waybill].map(|tool| {
        let sandbox = Sandbox::new();
        chart(&sandbox, "app", "1.0.0", &format!("dependencies:\n{}{}", on("db"), on("common")));
        chart(&sandbox, "db", "1.0.0", &format!("dependencies:\n{}", on("common")));
        sandbox
            .write("common/Chart.yaml", "apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library\n")
            .write("common/templates/_name.tpl", "{{ define \"name\" }}shared{{ end }}")
            .write("db/templates/b.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ include \"name\" . }}}\n");
        let [_, built] = ["update", "build"].map(|verb| tool(&sandbox, &format!("dependency {verb} app")).succeeds());
        assert!(!sandbox.path("db/charts").exists());
        (tool(&sandbox, "template r app").succeeds().stdout_has("name: shared").stdout, built)
    });
    assert_eq!(waybill.0, helm.0);
    waybill.1.stderr_has("db is packed without its dependency common");
}

#[test]
fn jsonpath_picks_what_helm_picks() {
    let sandbox = Sandbox::new();
    chart(&sandbox, "web", "1.0.0", "");
    sandbox
        .write("web/values.yaml", "a: {z: 1, b-c: x, f: 1.50, none: null, l: [1, two, {k: v}]}\nx.y/z: true\ne: []\n");
    let show = |tool: fn(&Sandbox, &str) -> Command, path| tool(&sandbox, "show values web --jsonpath").arg(path);
    for path in [
        "{.a}",
        "{$}",
        "<{.a.b-c}:{ .a.f }> {$.a.none}{\"}\\n\"}",
        "{.a.l[*]} {.a.l[*].k} {.a.l[0]} {.a.l[-1].k}",
        "{.x\\.y/z} {.a['z']} {.e[*]}",
        "{.a.z}{.absent}",
        "{.a.l[3]}",
    ] {
        assert_eq!(show(Sandbox::waybill, path).succeeds().stdout, show(Sandbox::helm, path).succeeds().stdout);
    }
    show(Sandbox::waybill, "{.absent}").succeeds().stderr_has("nothing at {.absent}");
    for path in ["{..z}", "{.a.l[0:2]}", "{.a.l[?(@.k)]}", "{range .e[*]}{end}", "{.a"] {
        show(Sandbox::waybill, path).fails().stderr_has("invalid --jsonpath");
    }
    sandbox.waybill("show chart web --jsonpath {.a}").fails().stderr_has("only `show values`");
}

#[test]
fn tables_and_the_cache_follow_helms_flags() {
    let sandbox = published();
    let server = serve(&sandbox, Serving::default());
    sandbox.waybill(&format!("repo add site {} --allow-deprecated-repos", server.url)).succeeds();
    chart(
        &sandbox,
        "app",
        "1.0.0",
        &format!("dependencies: [{{name: web, version: ^1, repository: '{}'}}]", server.url),
    );
    for words in ["repo list --no-headers", "dependency list app --max-col-width 12"] {
        let [helm, waybill] = [Sandbox::helm, Sandbox::waybill].map(|tool| tool(&sandbox, words).succeeds().stdout);
        assert!(waybill.split_whitespace().eq(helm.split_whitespace()), "{waybill}\n{helm}");
    }
    let pull = |flags: &str| {
        server.requests();
        sandbox.waybill(&format!("pull site/web {flags}")).env("HELM_CONTENT_CACHE", "one").succeeds();
        server.requests().len()
    };
    assert_eq!(["", "--content-cache two", "--content-cache two"].map(pull), [1, 1, 0]);
}

#[test]
fn a_timeout_ends_the_wait_for_an_index() {
    let sandbox = Sandbox::new();
    let slow = Scripted::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        ("200 OK".into(), b"apiVersion: v1\nentries: {}\n".into())
    });
    let add = |timeout: &str| sandbox.waybill(&format!("repo add slow http://{} --timeout {timeout}", slow.host));
    add("50ms").fails().stderr_has("timed out");
    add("0s").succeeds();
    add("2m").succeeds();
    sandbox.waybill("repo update --timeout 50ms").fails().stderr_has("timed out");
}
