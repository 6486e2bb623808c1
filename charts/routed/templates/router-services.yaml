{{- $tls := .Values.router.tlsSecret -}}
{{- /* The headless one lets an Envoy balance its calls over the pods, which one connection to a cluster IP would not. */ -}}
{{- range $suffix := list "" "-headless" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "routed.name" $ }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list $ "router") | nindent 4 }}
spec:
  {{- if $suffix }}
  clusterIP: None
  {{- end }}
  selector: {{- include "routed.selector" (list $ "router") | nindent 4 }}
  ports:
    - {name: api, port: 8080, targetPort: http, appProtocol: {{ ternary "http" "https" (empty $tls) }}}
    {{- if eq $.Values.router.mode "inline" }}
    - {name: llm, port: 4000, targetPort: traffic, appProtocol: http}
    {{- else }}
    - {name: extproc, port: 9002, targetPort: traffic, appProtocol: {{ ternary "grpc" "tls" (empty $tls) }}}
    {{- end }}
{{- end }}
