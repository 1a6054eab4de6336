//! The example at the end of each command's help.

macro_rules! examples {
    ($name:expr, $($command:literal => $example:literal,)*) => {
        match $name {
            $($command => concat!("Example:\n  waybill ", $command, $example),)*
            _ => "",
        }
    };
}

pub(super) fn of(command: &str) -> &'static str {
    examples!(command,
        "render" => " shop ./chart -n shop -f prod.yaml --for flux --output-dir clusters/prod/shop",
        "diff" => " shop ./chart -n shop -f prod.yaml --exit-code",
        "apply" => " shop ./chart -n shop -f prod.yaml --prune --wait",
        "uninstall" => " shop -n shop --with-crds",
        "rollback" => " shop 3 -n shop",
        "test" => " shop -n shop --logs",
        "adopt" => " shop -n shop --dry-run",
        "eject" => " shop -n shop --dry-run",
        "list" => " --all-namespaces",
        "status" => " shop -n shop",
        "history" => " shop -n shop",
        "get" => " values shop -n shop --revision 3",
        "orphans" => " -o json",
        "init" => " my-operator",
        "review" => " clusters/production --base origin/main -o markdown",
        "migrate" => " ./strimzi-kafka-operator --dry-run",
        "stack" => " render clusters/production --output-dir rendered",
        "lint" => " ./chart -f prod.yaml --kube-version 1.34",
        "package" => " ./chart --destination dist",
        "verify" => " shop-1.2.0.tgz --keyring publishers.gpg",
        "pull" => " oci://registry.example.com/charts/shop --version 1.2.0 --untar",
        "push" => " shop-1.2.0.tgz oci://registry.example.com/charts",
        "show" => " values acme/shop",
        "dependency" => " update ./chart",
        "repo" => " add acme https://charts.example.com",
        "search" => " repo shop --versions",
        "registry" => " login registry.example.com --username ci --password-stdin",
        "plugin" => " install https://github.com/jkroepke/helm-secrets --version v4.7.7 --verify=false",
        "env" => " HELM_PLUGINS",
        "install" => " shop ./chart -n shop --create-namespace",
        "upgrade" => " --install shop ./chart -n shop -f prod.yaml --rollback-on-failure",
        "template" => " shop ./chart --include-crds",
        "version" => " --short",
        "completion" => " bash",
    )
}
