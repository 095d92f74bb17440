{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "metalflow.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalflow.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # Workers that cannot reach Temporal are not ready, and must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "metalflow.selector" . | nindent 6 }}
{{- end }}
