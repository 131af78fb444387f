{{- /* One Role for each namespace that holds a target. A target with a kubeconfig or a context logs in with those. */}}
{{- $namespaces := dict }}
{{- range (.Values.config | default dict).targets }}
{{- if and $.Values.rbac.create .kubernetes (not .kubernetes.kubeconfig) (not .kubernetes.context) }}
{{- $namespace := required (printf "target %v needs kubernetes.namespace" .service) .kubernetes.namespace | toString }}
{{- $_ := set $namespaces $namespace (append (get $namespaces $namespace | default list) .) }}
{{- end }}
{{- end }}
{{- $name := printf "%s:%s" .Release.Namespace (include "agent99.name" .) }}
{{- range $namespace, $targets := $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "agent99.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- range $targets }}
  {{- $workload := required (printf "target %v needs kubernetes.deployment or kubernetes.statefulset" .service) (.kubernetes.deployment | default .kubernetes.statefulset) | quote }}
  {{- $resource := ternary "statefulsets" "deployments" (empty .kubernetes.deployment) }}
  {{- $runbooks := ternary .runbooks (list "restart-service" "rollback" "scale") (kindIs "slice" .runbooks) }}
  {{- $patch := or (has "restart-service" $runbooks) (has "rollback" $runbooks) }}
  - {apiGroups: [apps], resources: [{{ $resource }}], resourceNames: [{{ $workload }}], verbs: [get{{ if $patch }}, patch{{ end }}]}
  - {apiGroups: [apps], resources: [{{ ternary "controllerrevisions" "replicasets" (empty .kubernetes.deployment) }}], verbs: [list]}
  {{- if and (has "scale" $runbooks) (.scale | default dict).max_replicas }}
  - {apiGroups: [apps], resources: [{{ $resource }}/scale], resourceNames: [{{ $workload }}], verbs: [patch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "agent99.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "agent99.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
