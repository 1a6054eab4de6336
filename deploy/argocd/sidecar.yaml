# A strategic merge patch for Argo CD's repo server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: waybill
          image: registry.example.com/waybill:0.1.0 # Built from the Containerfile.
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - name: HOME
              value: /tmp
            - name: WAYBILL_DIGEST_KEY_DIR
              value: /etc/waybill/keys
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: var-files
              mountPath: /var/run/argocd
            - name: plugins
              mountPath: /home/argocd/cmp-server/plugins
            - name: waybill-tmp
              mountPath: /tmp
            - name: waybill-keys
              mountPath: /etc/waybill/keys
              readOnly: true
      volumes:
        - name: waybill-tmp
          emptyDir: {}
        - name: waybill-keys
          secret:
            secretName: waybill-digest-keys
            optional: true
