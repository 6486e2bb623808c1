{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "routed.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list $ "router") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "routed.selector" (list $ "router") | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- /* A rule with an empty `from` would admit everyone, so it is left out. */}}
  {{- if or .clients .observers }}
  ingress:
    {{- range $port, $peers := dict "traffic" .clients "http" .observers }}
    {{- if $peers }}
    - ports: [{port: {{ $port }}}]
      from: {{ toJson $peers }}
    {{- end }}
    {{- end }}
  {{- end }}
  {{- if .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $.Values.operator.enabled }}
    - ports: [{port: 8090}]
      to:
        - podSelector:
            matchLabels: {{- include "routed.selector" (list $ "operator") | nindent 14 }}
    {{- end }}
    {{- range .egress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- if $.Values.operator.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "routed.operatorName" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list $ "operator") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "routed.selector" (list $ "operator") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {{- include "routed.selector" (list $ "router") | nindent 14 }}
    {{- if $.Values.operator.webhook.enabled }}
    # From anywhere: no selector can name the API server.
    - ports: [{port: webhook}]
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
