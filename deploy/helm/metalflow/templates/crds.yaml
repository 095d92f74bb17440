{{- /* Templates rather than crds/, which Helm never upgrades. Kept on uninstall, or every resource would go with them. */}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $wanted := $.Values.crds.install }}
{{- if eq $crd.spec.group "airship.airshipit.org" }}{{ $wanted = and $wanted $.Values.vino.enabled }}{{ end }}
{{- if eq $crd.spec.group "machine.openshift.io" }}{{ $wanted = and $.Values.machines.enabled $.Values.machines.installCrd }}{{ end }}
{{- if $wanted }}
---
{{ merge $crd (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
