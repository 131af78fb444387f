apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "agent99.name" . }}
  labels: {{- include "agent99.labels" . | nindent 4 }}
data:
  agent99.yaml: | {{- toYaml (.Values.config | default dict) | nindent 4 }}
