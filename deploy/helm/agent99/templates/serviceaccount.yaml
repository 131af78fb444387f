apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "agent99.name" . }}
  labels: {{- include "agent99.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
