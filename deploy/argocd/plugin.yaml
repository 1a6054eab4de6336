apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: waybill
spec:
  generate:
    command: [waybill, render, --for, argocd, --dependency-build]
  # No `discover`: Argo CD would refuse every package that it does not match, even where the plugin is named.
  parameters:
    static:
      - name: release-name
        title: Release name
        tooltip: Defaults to the Application's name.
      - name: package
        title: Package
        tooltip: A path within the repository. Defaults to the Application's path.
      - name: values-files
        title: Values files
        collectionType: array
      - name: ignore-missing-value-files
        title: Skip values files that do not exist
        itemType: boolean
      - name: patch-files
        title: Patch files
        collectionType: array
      - name: digest-key
        title: Key for generated passwords
        tooltip: The name of a key in the Secret waybill-digest-keys.
      - name: values
        title: Values
        tooltip: YAML, which wins over the files.
      - name: set
        title: Single values
        collectionType: map
      - name: set-string
        title: Single values that stay strings
        collectionType: map
      - name: allow-prune
        title: Let Argo CD prune CRDs, Namespaces and claims
        itemType: boolean
