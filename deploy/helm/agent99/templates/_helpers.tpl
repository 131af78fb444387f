{{- define "agent99.name" -}}
{{- ternary .Release.Name (printf "%s-agent99" .Release.Name) (contains "agent99" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "agent99.selector" -}}
app.kubernetes.io/name: agent99
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "agent99.labels" -}}
{{ include "agent99.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
