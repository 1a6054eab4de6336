//! What a user can do about an error. Only `cli` knows the flags and commands for that, so only it words this.

/// The way out of an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Download the chart's dependencies at their locked versions.
    BuildDependencies,
    /// Resolve and download the chart's dependencies anew.
    UpdateDependencies,
    /// Run kustomize, and apply its output.
    RunKustomize,
    /// Give the values that the chart has no defaults for.
    GiveValues,
    /// Give the values that the chart would generate.
    GiveGeneratedValues,
    /// Install the plugin for an address.
    InstallPlugin,
    /// Add a rule for SOPS, have git ignore the file, or allow clear Secrets.
    ProtectSecrets,
    /// Have git ignore the files, write them in a way that encrypts, or allow clear Secrets.
    IgnoreSecrets,
    /// Name the variables that Flux is to replace.
    NameVariables,
    /// Name a local folder that stands for a repository or a chart.
    GiveSource,
    /// Migrate a CRD before its controller applies it.
    Migrate,
    /// Let a review ask the cluster.
    AskCluster,
    /// Lint a stack, to see why releases fail.
    LintStack,
    /// Give the values that the stack file had, or say that it has none now.
    GiveStackValues,
    /// Create the namespace, or have the run do it.
    CreateNamespace,
    /// Say which node ports the cluster allows.
    AllowNodePorts,
    /// Add a chart repository.
    AddRepository,
    /// Fetch the repositories' indexes again.
    UpdateRepositories,
    /// Count prereleases as versions.
    AllowPrereleases,
    /// Check the user and the password.
    CheckLogin,
    /// Give a user and a password.
    GiveLogin,
    /// Let the credentials go to other hosts than the repository's.
    PassCredentials,
    /// Save a login for a registry.
    SaveLogin,
    /// Log in to this registry as a user who has access.
    LogInTo(String),
    /// Trust the registry's CA, or reach it without TLS.
    ConfigureTls,
    /// Give a client certificate together with its key.
    GiveCertificateAndKey,
    /// Export keys to a file, and name that as the keyring.
    ExportKeys,
    /// Export the secret key to a file, and name that as the keyring.
    ExportSecretKey,
    /// Name a kubeconfig.
    NameKubeconfig,
    /// Name another kubeconfig, since this one has no contexts.
    NameKubeconfigWithContexts,
    /// Choose one of these contexts.
    ChooseContext(Vec<String>),
    /// Name a folder for backups.
    NameBackupFolder,
    /// Wait for the controller, or strip the finalizers.
    RemoveFinalizers,
    /// Apply the release, or roll it back, until it is deployed.
    DeployFirst,
    /// Upgrade the release, since it exists.
    Upgrade,
}

/// An error that has a known way out.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Advised {
    /// What went wrong.
    pub message: String,
    /// What can be done.
    pub advice: Advice,
}

impl Advice {
    /// An error with this way out.
    pub(crate) fn error(self, message: impl Into<String>) -> anyhow::Error {
        Advised { message: message.into(), advice: self }.into()
    }

    /// The way out of an error, if it has one.
    pub(crate) fn of(error: &anyhow::Error) -> Option<Self> {
        error.chain().find_map(|cause| cause.downcast_ref::<Advised>()).map(|it| it.advice.clone())
    }

    /// The same, if there is advice.
    pub(crate) fn maybe(advice: Option<Self>, message: String) -> anyhow::Error {
        match advice {
            Some(advice) => advice.error(message),
            None => anyhow::Error::msg(message),
        }
    }
}
