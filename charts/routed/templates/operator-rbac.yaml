{{- define "routed.binding" -}}
{{- $root := first . -}}
subjects:
  - {kind: ServiceAccount, name: {{ include "routed.operatorName" $root }}, namespace: {{ $root.Release.Namespace | quote }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ last . }}}
{{- end -}}

{{- if .Values.operator.enabled }}
{{- $name := include "routed.operatorName" . -}}
{{- $global := include "routed.operatorGlobalName" . -}}
{{- $namespaces := include "routed.namespaces" . | fromJsonArray -}}
{{- $labels := include "routed.labels" (list . "operator") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
---
# The one ConfigMap that keeps what is published. The operator makes it, so that it outlives the release.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "routed.name" . }}-snapshot]
    verbs: [get, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
{{ include "routed.binding" (list . "Role" $name) }}
{{- range $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $global }}
  namespace: {{ quote . }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [routed.io]
    resources: [modeltiers, dataclasses, routingpolicies, routerprofiles]
    verbs: [list, watch]
  - apiGroups: [routed.io]
    resources: [modeltiers/status, dataclasses/status, routingpolicies/status, routerprofiles/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $global }}
  namespace: {{ quote . }}
  labels: {{- $labels | nindent 4 }}
{{ include "routed.binding" (list $ "Role" $global) }}
{{- end }}
---
# To tell a namespace that was deleted, Role and all, from one that the operator may no longer read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $global }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: {{ toJson $namespaces }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $global }}
  labels: {{- $labels | nindent 4 }}
{{ include "routed.binding" (list . "ClusterRole" $global) }}
{{- end }}
