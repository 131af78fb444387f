apiVersion: v1
kind: Service
metadata:
  name: {{ include "agent99.name" . }}
  labels: {{- include "agent99.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "agent99.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
