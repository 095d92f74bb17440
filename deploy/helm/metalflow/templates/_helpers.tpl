{{- define "metalflow.name" -}}
{{- ternary .Release.Name (printf "%s-metalflow" .Release.Name) (contains "metalflow" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "metalflow.selector" -}}
app.kubernetes.io/name: metalflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "metalflow.labels" -}}
{{ include "metalflow.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "metalflow.image" -}}
{{- printf "%s:%s" .Values.image.repository (toString (.Values.image.tag | default .Chart.AppVersion)) -}}
{{- end -}}

{{- define "metalflow.restrictedContainer" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end -}}
