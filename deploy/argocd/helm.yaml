# A strategic merge patch for Argo CD's repo server, which puts waybill in the place of its helm binary.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: copy-waybill
          image: registry.example.com/waybill:0.1.0 # Built from the Containerfile.
          command: [cp, /usr/local/bin/waybill, /waybill/helm]
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: waybill
              mountPath: /waybill
      containers:
        - name: argocd-repo-server
          volumeMounts:
            - name: waybill
              mountPath: /usr/local/bin/helm
              subPath: helm
              readOnly: true
      volumes:
        - name: waybill
          emptyDir: {}
