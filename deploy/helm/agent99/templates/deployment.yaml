{{- if and (gt (int .Values.replicas) 1) (not .Values.postgres) }}
{{- fail "several replicas cannot share SQLite; set postgres: true and existingSecret" }}
{{- end }}
{{- if and .Values.postgres (not .Values.existingSecret) }}
{{- fail "postgres: true needs existingSecret, with AGENT99_DATABASE_URL, AGENT99_WEBHOOK_TOKEN and AGENT99_API_TOKEN" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "agent99.name" . }}
  labels: {{- include "agent99.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # Two pods must never open one SQLite file.
    type: {{ ternary "RollingUpdate" "Recreate" .Values.postgres }}
  selector:
    matchLabels: {{- include "agent99.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "agent99.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "agent99.name" . }}
      # A Service named agent99 would otherwise add variables that look like Agent 99's own.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent99
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          ports:
            - {name: http, containerPort: 9100}
          env:
            - {name: AGENT99_LISTEN, value: "0.0.0.0:9100"}
            - {name: AGENT99_DATA_DIR, value: /var/lib/agent99}
            - {name: AGENT99_CONFIG, value: /etc/agent99/agent99.yaml}
            {{- if .Values.postgres }}
            {{- /* Named one by one, so that a missing key stops the pod instead of leaving each replica its own store or token. */}}
            {{- range list "AGENT99_DATABASE_URL" "AGENT99_WEBHOOK_TOKEN" "AGENT99_API_TOKEN" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.existingSecret }}, key: {{ . }}}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/agent99, readOnly: true}
            - {name: data, mountPath: /var/lib/agent99}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ include "agent99.name" . }}}
        - name: data
          {{- if .Values.postgres }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ include "agent99.name" . }}}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
