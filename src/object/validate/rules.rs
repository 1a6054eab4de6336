//! What the API server asks of a field or a map, and its OpenAPI does not say.

use serde_json::Value;

use super::formats::Format::{self, *};
use super::formats::quantity;
use super::is_set;
use crate::object::kinds::Type;
use crate::object::manifest::{items, text};

/// A rule for a value. On a list or a map, the first three hold for each of its values.
pub(super) enum Rule {
    Is(Format),
    /// With `|` between the values.
    OneOf(&'static str),
    Between(i64, i64),
    Keys(Format),
    /// No two items of the list have the same value under this key.
    Unique(&'static str),
}

use Rule::{Between, Is, Keys, OneOf, Unique};

const PORT: Rule = Between(1, 65535);
const PORT_OR_NONE: Rule = Between(0, 65535);
const NOT_NEGATIVE: Rule = Between(0, i64::MAX);
const POSITIVE: Rule = Between(1, i64::MAX);

pub(super) fn of_field(of_type: &str, field: &str) -> &'static [Rule] {
    match (of_type, field) {
        ("JSONSchemaProps", "type") => &[OneOf("array|boolean|integer|number|object|string")],
        ("JSONSchemaProps", "x-kubernetes-list-type") => &[OneOf("atomic|map|set")],
        ("JSONSchemaProps", _) => &[],

        ("ObjectMeta", "labels") | ("LabelSelector", "matchLabels") | ("PodSpec", "nodeSelector") => {
            &[Keys(LabelKey), Is(LabelValue)]
        }
        ("ServiceSpec", "selector") => &[Keys(LabelKey), Is(LabelValue)],
        ("ObjectMeta", "annotations") => &[Keys(AnnotationKey)],
        ("ObjectMeta", "finalizers") | (_, "topologyKey") => &[Is(LabelKey)],
        ("LabelSelectorRequirement" | "NodeSelectorRequirement" | "Toleration", "key") => &[Is(LabelKey)],
        ("LabelSelectorRequirement", "operator") => &[OneOf("In|NotIn|Exists|DoesNotExist")],
        ("LabelSelectorRequirement", "values") | ("Toleration", "value") => &[Is(LabelValue)],
        ("ConfigMap" | "Secret", "data" | "binaryData" | "stringData") => &[Keys(ConfigKey)],

        ("PodSpec", "containers" | "initContainers" | "volumes") => &[Unique("name")],
        ("PodSpec", "serviceAccountName" | "priorityClassName" | "runtimeClassName" | "nodeName") => &[Is(Subdomain)],
        ("PodSpec", "hostname" | "subdomain") | ("Container" | "Volume", "name") => &[Is(DnsLabel)],
        ("PodSpec", "activeDeadlineSeconds") => &[POSITIVE],
        ("PodAffinityTerm", "namespaces") => &[Is(DnsLabel)],
        ("Container", "ports") => &[Unique("name")],
        ("Container", "volumeMounts") => &[Unique("mountPath")],
        ("Container", "restartPolicy") => &[OneOf("Always|Never|OnFailure")],
        ("ContainerPort", "name") => &[Is(PortName)],
        ("ContainerPort", "containerPort") => &[PORT],
        ("ContainerPort", "hostPort") | ("ServicePort", "nodePort") => &[PORT_OR_NONE],
        ("EnvVar", "name") | ("EnvFromSource", "prefix") => &[Is(EnvName)],
        ("ConfigMapKeySelector" | "SecretKeySelector", "key") => &[Is(ConfigKey)],
        ("ConfigMapKeySelector" | "SecretKeySelector" | "ConfigMapEnvSource" | "SecretEnvSource", "name") => {
            &[Is(Subdomain)]
        }
        ("ObjectFieldSelector", "fieldPath") => &[Is(FieldPath)],
        ("ObjectFieldSelector", "apiVersion") => &[OneOf("v1")],
        ("ResourceRequirements", "limits" | "requests") => &[Keys(ResourceName)],
        ("HTTPGetAction" | "TCPSocketAction" | "GRPCAction" | "NetworkPolicyPort", "port") => &[PORT, Is(PortName)],
        ("HTTPHeader", "name") => &[Is(HeaderName)],
        ("Probe", _) => &[NOT_NEGATIVE],
        ("VolumeMount", "subPath" | "subPathExpr") => &[Is(RelativePath)],
        ("KeyToPath" | "DownwardAPIVolumeFile" | "ServiceAccountTokenProjection", "path") => &[Is(RelativePath)],
        ("ServiceAccountTokenProjection", "expirationSeconds") => &[Between(600, 1 << 32)],
        (_, "defaultMode") | ("KeyToPath" | "DownwardAPIVolumeFile", "mode") => &[Between(0, 0o777)],
        (_, "runAsUser" | "runAsGroup" | "fsGroup" | "supplementalGroups") => &[Between(0, i32::MAX as i64)],
        ("WeightedPodAffinityTerm" | "PreferredSchedulingTerm", "weight") => &[Between(1, 100)],
        ("TopologySpreadConstraint", "maxSkew" | "minDomains") => &[POSITIVE],
        ("HostAlias" | "EndpointAddress", "ip") | ("PodDNSConfig", "nameservers") => &[Is(Ip)],
        ("HostAlias", "hostnames") => &[Is(Subdomain)],

        (_, "replicas" | "minReadySeconds" | "partition" | "backoffLimit" | "parallelism" | "completions") => {
            &[NOT_NEGATIVE]
        }
        (_, "ttlSecondsAfterFinished" | "activeDeadlineSeconds" | "startingDeadlineSeconds") => &[NOT_NEGATIVE],
        (_, "successfulJobsHistoryLimit" | "failedJobsHistoryLimit" | "progressDeadlineSeconds") => &[NOT_NEGATIVE],
        ("DeploymentSpec" | "DaemonSetSpec", "revisionHistoryLimit") => &[NOT_NEGATIVE],
        (_, "maxSurge" | "maxUnavailable" | "minAvailable") => &[NOT_NEGATIVE, Is(Percent)],
        ("StatefulSetSpec", "serviceName") => &[Is(DnsLabel)],
        (_, "whenDeleted" | "whenScaled") => &[OneOf("Retain|Delete")],
        ("CronJobSpec", "schedule") => &[Is(Schedule)],
        ("PersistentVolumeClaimSpec", "storageClassName") | ("IngressSpec", "ingressClassName") => &[Is(Subdomain)],
        (_, "maxReplicas" | "minReplicas" | "averageUtilization" | "targetCPUUtilizationPercentage") => &[POSITIVE],
        ("MetricSpec", "type") => &[OneOf("ContainerResource|External|Object|Pods|Resource")],
        ("MetricTarget", "type") => &[OneOf("AverageValue|Utilization|Value")],
        ("HPAScalingPolicy", "type") => &[OneOf("Percent|Pods")],
        ("HPAScalingRules", "selectPolicy") => &[OneOf("Disabled|Max|Min")],

        ("ServiceSpec", "ports") => &[Unique("name")],
        ("ServiceSpec", "clusterIP" | "clusterIPs") => &[Is(ClusterIp)],
        ("ServiceSpec", "externalIPs") => &[Is(Ip)],
        ("ServiceSpec", "loadBalancerSourceRanges") | ("IPBlock", _) => &[Is(Cidr)],
        ("ServicePort" | "EndpointPort", "name") => &[Is(DnsLabel)],
        ("ServicePort" | "EndpointPort" | "ServiceReference", "port") => &[PORT],
        ("ServicePort", "targetPort") | ("ServiceBackendPort", _) => &[PORT_OR_NONE, Is(PortName)],
        ("ServicePort", "appProtocol") => &[Is(LabelKey)],
        ("IngressRule", "host") | ("IngressTLS", "hosts") => &[Is(Host)],
        ("IngressTLS", "secretName") => &[Is(Subdomain)],
        ("IngressServiceBackend", "name") => &[Is(ServiceName)],
        ("HTTPIngressPath" | "ServiceReference", "path") => &[Is(AbsolutePath)],

        ("RoleRef", "kind") => &[OneOf("Role|ClusterRole")],
        ("RoleRef", "apiGroup") => &[OneOf("rbac.authorization.k8s.io")],
        ("RoleRef", "name") => &[Is(PathSegment)],
        ("Subject", "kind") => &[OneOf("ServiceAccount|User|Group")],
        (_, "webhooks") => &[Unique("name")],
        (_, "sideEffects") => &[OneOf("None|NoneOnDryRun")],
        (_, "reinvocationPolicy") => &[OneOf("Never|IfNeeded")],
        ("MutatingWebhook" | "ValidatingWebhook", "name") => &[Is(Subdomain)],
        ("MutatingWebhook" | "ValidatingWebhook", "timeoutSeconds") => &[Between(1, 30)],
        ("RuleWithOperations", "scope") => &[OneOf("*|Cluster|Namespaced")],
        ("CustomResourceDefinitionSpec", "scope") => &[OneOf("Cluster|Namespaced")],
        ("CustomResourceDefinitionSpec", "versions") => &[Unique("name")],
        ("CustomResourceDefinitionNames", "plural" | "singular" | "shortNames" | "categories") => &[Is(ServiceName)],
        ("CustomResourceDefinitionVersion", "name") => &[Is(ServiceName)],
        ("CustomResourceColumnDefinition", "type") => &[OneOf("boolean|date|integer|number|string")],
        ("CustomResourceConversion", "strategy") => &[OneOf("None|Webhook")],
        _ => &[],
    }
}

/// The fields that are required though the OpenAPI does not say so, and those that are not though it does.
pub(super) fn required(of_type: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match of_type {
        "Container" => (&["image"], &[]),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" | "CronJob" | "Pod" | "Service" => {
            (&["spec"], &[])
        }
        "PersistentVolumeClaim" | "HorizontalPodAutoscaler" | "Ingress" | "IngressClass" => (&["spec"], &[]),
        "PodTemplateSpec" | "JobTemplateSpec" | "APIService" => (&["spec"], &[]),
        "PersistentVolumeClaimSpec" => (&["accessModes"], &[]),
        "PersistentVolumeSpec" => (&["accessModes", "capacity"], &[]),
        "ConfigMapKeySelector" | "SecretKeySelector" | "ConfigMapEnvSource" | "SecretEnvSource" => (&["name"], &[]),
        "ConfigMapVolumeSource" | "ConfigMapProjection" | "SecretProjection" => (&["name"], &[]),
        "SecretVolumeSource" => (&["secretName"], &[]),
        "IngressServiceBackend" => (&["port"], &[]),
        "IngressClassSpec" => (&["controller"], &[]),
        "RuleWithOperations" => (&["apiGroups", "apiVersions", "operations", "resources"], &[]),
        "CustomResourceDefinitionVersion" => (&["schema"], &["served", "storage"]),
        "CustomResourceValidation" => (&["openAPIV3Schema"], &[]),
        "HTTPHeader" | "Sysctl" | "PriorityClass" => (&[], &["value"]),
        "RoleRef" => (&[], &["apiGroup"]),
        "SleepAction" => (&[], &["seconds"]),
        "PreferredSchedulingTerm" => (&[], &["preference"]),
        "PodFailurePolicy" | "PodFailurePolicyOnPodConditionsPattern" => (&[], &["rules", "status"]),
        "TokenRequest" | "EndpointSlice" | "LimitRangeSpec" => (&[], &["audience", "endpoints", "limits"]),
        "CSIDriver" | "CSINode" | "CSINodeSpec" | "ControllerRevision" => (&[], &["spec", "drivers", "revision"]),
        _ => (&[], &[]),
    }
}

/// What is wrong between the fields of one map.
pub(super) fn of_map(of_type: &Type, map: &Value) -> Option<String> {
    let has = |key: &str| is_set(&map[key]);
    let count = |keys: &str| keys.split(", ").filter(|key| has(key)).count();
    let one_of = |keys: &str| (count(keys) != 1).then(|| format!("needs exactly one of {keys}"));
    let not_both = |keys: &str| (count(keys) > 1).then(|| format!("can have only one of {keys}"));
    let when = |is_wrong: bool, message: &str| is_wrong.then(|| message.to_owned());
    let is_zero = |key: &str| map[key] == 0 || map[key] == "0%";
    match of_type.name {
        "Probe" => one_of("exec, httpGet, tcpSocket, grpc"),
        "LifecycleHandler" => one_of("exec, httpGet, tcpSocket, sleep"),
        "EnvVar" => not_both("value, valueFrom"),
        "EnvVarSource" => one_of("configMapKeyRef, secretKeyRef, fieldRef, resourceFieldRef, fileKeyRef"),
        "EnvFromSource" => one_of("configMapRef, secretRef"),
        "DownwardAPIVolumeFile" => one_of("fieldRef, resourceFieldRef"),
        "VolumeMount" => not_both("subPath, subPathExpr"),
        "IngressBackend" => one_of("service, resource"),
        "ServiceBackendPort" => {
            when(has("name") == map["number"].as_i64().is_some_and(|it| it != 0), "needs either name or number")
        }
        "WebhookClientConfig" => one_of("service, url"),
        "PodDisruptionBudgetSpec" => not_both("minAvailable, maxUnavailable"),
        "IngressSpec" => when(count("rules, defaultBackend") == 0, "needs rules or a defaultBackend"),
        "NetworkPolicyPeer" => {
            when(count("podSelector, namespaceSelector, ipBlock") == 0, "needs a selector or an ipBlock")
        }
        "Volume" => {
            let sources = of_type.fields.iter().filter(|field| field.name != "name" && has(field.name));
            when(sources.count() > 1, "can have only one source")
        }
        "LabelSelectorRequirement" | "NodeSelectorRequirement" => when(
            has("operator") && text(&map["operator"]).contains("Exist") == has("values"),
            "needs values with In and NotIn, and none with Exists and DoesNotExist",
        ),
        "Toleration" => {
            let exists = map["operator"] == "Exists";
            when(if exists { has("value") } else { !has("key") }, "needs a key, or the operator Exists and no value")
                .or(when(has("tolerationSeconds") && map["effect"] != "NoExecute", "tolerationSeconds needs NoExecute"))
        }
        "SecurityContext" => when(
            map["privileged"] == true && map["allowPrivilegeEscalation"] == false,
            "cannot be privileged without allowPrivilegeEscalation",
        ),
        "SeccompProfile" | "AppArmorProfile" => when(
            (map["type"] == "Localhost") != has("localhostProfile"),
            "localhostProfile goes with the type Localhost",
        ),
        "ResourceRequirements" => {
            let amounts = ["limits", "requests"].into_iter().filter_map(|key| map[key].as_object()).flatten();
            let is_over = |name: &str| {
                quantity(&map["requests"][name])
                    .zip(quantity(&map["limits"][name]))
                    .is_some_and(|(request, limit)| request > limit * (1.0 + 1e-12))
            };
            amounts.into_iter().find_map(|(name, amount)| {
                when(is_over(name), &format!("requests more {name} than its limit"))
                    .or(when(quantity(amount).is_some_and(|it| it < 0.0), &format!("{name} must not be negative")))
            })
        }
        "PersistentVolumeClaimSpec" => when(
            !is_set(&map["resources"]["requests"]["storage"])
                || quantity(&map["resources"]["requests"]["storage"]).is_some_and(|it| it <= 0.0),
            "needs resources.requests.storage above 0",
        ),
        "DeploymentStrategy" => {
            when(map["type"] == "Recreate" && has("rollingUpdate"), "Recreate cannot have rollingUpdate")
        }
        "StatefulSetUpdateStrategy" => {
            when(map["type"] == "OnDelete" && has("rollingUpdate"), "OnDelete cannot have rollingUpdate")
        }
        "RollingUpdateDeployment" => {
            when(is_zero("maxSurge") && is_zero("maxUnavailable"), "maxSurge and maxUnavailable cannot both be 0")
        }
        "HorizontalPodAutoscalerSpec" => when(
            has("maxReplicas") && map["minReplicas"].as_i64() > map["maxReplicas"].as_i64(),
            "minReplicas is above maxReplicas",
        ),
        "MetricSpec" => one_of("containerResource, external, object, pods, resource"),
        "MetricTarget" => when(count("averageUtilization, averageValue, value") == 0, "needs a value"),
        "HTTPIngressPath" => when(matches!(text(&map["pathType"]), "Exact" | "Prefix") && !has("path"), "needs a path"),
        "PolicyRule" if has("nonResourceURLs") => {
            when(count("apiGroups, resources") > 0, "cannot have both resources and nonResourceURLs")
        }
        "PolicyRule" => when(count("apiGroups, resources") < 2, "needs apiGroups and resources"),
        "MutatingWebhook" | "ValidatingWebhook" => {
            let is_known = |version: &Value| version == "v1" || version == "v1beta1";
            when(text(&map["name"]).split('.').count() < 3, "needs a name with two dots, such as a.example.com").or(
                when(!items(&map["admissionReviewVersions"]).iter().any(is_known), "admissionReviewVersions needs v1"),
            )
        }
        _ => None,
    }
}
