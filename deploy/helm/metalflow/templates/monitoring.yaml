{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.serviceMonitor }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "metalflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalflow.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A worker that is not ready has the most to tell.
  publishNotReadyAddresses: true
  ports: [{ name: http, port: 8080, targetPort: http }]
  selector: {{- include "metalflow.selector" . | nindent 4 }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "metalflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "metalflow.labels" . | fromYaml) ($monitoring.labels | default dict) | toJson }}
spec:
  # The label `namespace` of our metrics is the cluster's, not the worker's.
  endpoints: [{ port: http, honorLabels: true }]
  selector:
    matchLabels: {{- include "metalflow.selector" . | nindent 6 }}
{{- end }}
{{- if and $monitoring.serviceMonitor $monitoring.alerts }}
---
{{- end }}
{{- if $monitoring.alerts }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "metalflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "metalflow.labels" . | fromYaml) ($monitoring.labels | default dict) | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
