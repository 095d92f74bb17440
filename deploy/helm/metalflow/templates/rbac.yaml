{{- $name := include "metalflow.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "metalflow.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}

{{- $rules := include "metalflow.clusterRules" . }}
{{- if .Values.machines.enabled }}{{ $rules = print $rules "\n" (include "metalflow.machineRules" .) }}{{ end }}
{{- if .Values.vino.enabled }}{{ $rules = print $rules "\n" (include "metalflow.vinoRules" .) }}{{ end }}
{{- $grants := list (dict "kind" "ClusterRole" "name" $name "rules" $rules) }}
{{- $grants = append $grants (dict "kind" "Role" "name" $name "namespace" .Release.Namespace "rules" (include "metalflow.ownNamespaceRules" .)) }}
{{- if .Values.vino.enabled }}
{{- $grants = append $grants (dict "kind" "Role" "name" (print $name "-vino") "namespace" .Values.vino.runtimeNamespace "rules" (include "metalflow.runtimeNamespaceRules" .)) }}
{{- end }}

{{- range $grants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "metalflow.labels" $ | nindent 4 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "metalflow.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
