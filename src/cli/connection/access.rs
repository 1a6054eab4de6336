//! Helm's flags and variables that say where and as whom to connect.

use std::env;
use std::ffi::OsString;

use clap::Args;

use crate::cluster::Target;
use crate::words::shell_word;

const GROUPS: &str = "HELM_KUBEASGROUPS";
const INSECURE: &str = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY";
const TOKEN: &str = "HELM_KUBETOKEN";

// A flag outranks its variable, even with an empty value. An empty value leaves the setting to the kubeconfig.
#[derive(Args, Clone)]
pub(super) struct Access {
    /// The kubeconfig to use, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<OsString>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME", env = "HELM_KUBECONTEXT", hide_env = true)]
    pub kube_context: Option<String>,
    /// The API server, in place of the kubeconfig's
    #[arg(long, global = true, value_name = "URL", env = "HELM_KUBEAPISERVER", hide_env = true)]
    kube_apiserver: Option<String>,
    /// The CA of the API server's certificate
    #[arg(long, global = true, value_name = "FILE", env = "HELM_KUBECAFILE", hide_env = true)]
    kube_ca_file: Option<String>,
    /// The name to expect in that certificate
    #[arg(long, global = true, value_name = "NAME", env = "HELM_KUBETLS_SERVER_NAME", hide_env = true)]
    kube_tls_server_name: Option<String>,
    /// Accept any certificate from the API server
    #[arg(long, global = true, value_name = "BOOL", value_parser = boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    kube_insecure_skip_tls_verify: Option<bool>,
    /// The bearer token to log in with
    // A token that starts with a hyphen would otherwise be quoted as an unknown flag.
    #[arg(long, global = true, value_name = "TOKEN", env = TOKEN, hide_env = true, allow_hyphen_values = true)]
    kube_token: Option<String>,
    /// The user to impersonate
    #[arg(long, global = true, value_name = "NAME", env = "HELM_KUBEASUSER", hide_env = true)]
    kube_as_user: Option<String>,
    /// A group to impersonate; can be repeated
    #[arg(long, global = true, value_name = "NAME")]
    kube_as_group: Vec<String>,
}

/// Who is to run a suggested command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Program {
    Waybill,
    Kubectl,
}

/// A setting under its three names, with its values in effect.
struct Setting {
    variable: &'static str,
    flag: &'static str,
    kubectl_flag: &'static str,
    values: Vec<String>,
}

impl Access {
    pub fn target(&self) -> Target {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let mut as_groups = self.kube_as_group.clone();
        if as_groups.is_empty() {
            as_groups.extend(variable(GROUPS).trim_matches([',', ' ']).split(',').map(String::from));
        }
        as_groups.retain(|group| !group.is_empty());
        Target {
            kubeconfig: self.kubeconfig.clone().filter(|path| !path.is_empty()).map(Into::into),
            context: given(&self.kube_context),
            server: given(&self.kube_apiserver),
            ca_file: given(&self.kube_ca_file),
            tls_server_name: given(&self.kube_tls_server_name),
            insecure_skip_tls_verify: self.kube_insecure_skip_tls_verify.unwrap_or_else(is_insecure_by_variable),
            token: given(&self.kube_token),
            as_user: given(&self.kube_as_user),
            as_groups,
        }
    }

    /// What `helm env` shows for these settings.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let target = self.target();
        let mut variables: Vec<_> = settings(&target).map(|it| (it.variable, it.values.join(","))).into();
        variables.push((INSECURE, target.insecure_skip_tls_verify.to_string()));
        variables.extend(target.kubeconfig.map(|path| ("KUBECONFIG", path.display().to_string())));
        variables
    }

    /// The flags that give `program` these settings, each after a space. Variables become flags too, as they may have
    /// been set for this run alone.
    pub fn flags(&self, program: Program) -> String {
        let (mut target, is_ours) = (self.target(), program == Program::Waybill);
        target.server = target.server.as_deref().map(without_login);
        let mut words: Vec<String> = Vec::new();
        if let Some(path) = &target.kubeconfig {
            words.push(format!("--kubeconfig {}", shell_word(&path.to_string_lossy())));
        }
        for setting in settings(&target) {
            let flag = if is_ours { setting.flag } else { setting.kubectl_flag };
            let word = if setting.variable == TOKEN { token_word } else { shell_word };
            words.extend(setting.values.iter().map(|value| format!("{flag} {}", word(value))));
            if is_ours && setting.values.is_empty() && !variable(setting.variable).is_empty() {
                words.push(format!("{flag} ''"));
            }
        }
        match (program, target.insecure_skip_tls_verify) {
            (Program::Waybill, true) => words.push("--kube-insecure-skip-tls-verify".into()),
            (Program::Kubectl, true) => words.push("--insecure-skip-tls-verify".into()),
            _ if is_ours && is_insecure_by_variable() => words.push("--kube-insecure-skip-tls-verify=false".into()),
            _ => {}
        }
        words.iter().map(|word| format!(" {word}")).collect()
    }
}

fn settings(target: &Target) -> [Setting; 7] {
    [
        ("HELM_KUBECONTEXT", "--kube-context", "--context", target.context.as_slice()),
        ("HELM_KUBEAPISERVER", "--kube-apiserver", "--server", target.server.as_slice()),
        ("HELM_KUBECAFILE", "--kube-ca-file", "--certificate-authority", target.ca_file.as_slice()),
        ("HELM_KUBETLS_SERVER_NAME", "--kube-tls-server-name", "--tls-server-name", target.tls_server_name.as_slice()),
        ("HELM_KUBEASUSER", "--kube-as-user", "--as", target.as_user.as_slice()),
        (GROUPS, "--kube-as-group", "--as-group", target.as_groups.as_slice()),
        (TOKEN, "--kube-token", "--token", target.token.as_slice()),
    ]
    .map(|(variable, flag, kubectl_flag, values)| Setting { variable, flag, kubectl_flag, values: values.into() })
}

/// Stands for the token. Without the token, either form fails, and does not fall back on the kubeconfig's user.
fn token_word(token: &str) -> String {
    if variable(TOKEN) == token { format!("\"${{{TOKEN}:?}}\"") } else { "TOKEN".into() }
}

/// A user and a password in the URL are never sent.
fn without_login(url: &str) -> String {
    let start = url.find("://").map_or(0, |at| at + 3);
    let login = url[start..].split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{}{}", &url[..start], &url[start + login..])
}

fn variable(name: &str) -> String {
    env::var_os(name).unwrap_or_default().to_string_lossy().into_owned()
}

/// As in Helm, a value that is no boolean leaves verification on.
fn is_insecure_by_variable() -> bool {
    boolean(&variable(INSECURE)) == Ok(true)
}

fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}
