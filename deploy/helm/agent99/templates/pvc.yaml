{{- if not .Values.postgres }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "agent99.name" . }}
  labels: {{- include "agent99.labels" . | nindent 4 }}
  annotations:
    # The incidents and the audit log outlive an uninstall.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
