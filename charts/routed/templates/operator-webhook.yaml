{{- if and .Values.operator.enabled .Values.operator.webhook.enabled }}
{{- $name := include "routed.operatorName" . -}}
{{- $webhook := .Values.operator.webhook -}}
{{- $caBundle := b64enc $webhook.caBundle -}}
{{- if not $webhook.tlsSecret }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (print $name "-tls")).data -}}
{{- if not $data }}
{{- $ca := genCA "routed webhook authority" 3650 -}}
{{- $pair := genSignedCert "routed webhook" nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 $ca -}}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) -}}
{{- end }}
{{- $caBundle = get $data "ca.crt" -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list . "operator") | nindent 4 }}
data: {{ toJson $data }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "routed.operatorGlobalName" . }}
  labels: {{- include "routed.labels" (list . "operator") | nindent 4 }}
  {{- with $webhook.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
webhooks:
  {{- range $change, $operations := dict "edits" (list "CREATE" "UPDATE") "deletions" (list "DELETE") }}
  - name: {{ $change }}.routed.io
    # A namespace that holds the operator could never be deleted if deletions waited for it.
    failurePolicy: {{ ternary $webhook.failurePolicy "Ignore" (eq $change "edits") }}
    sideEffects: None
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      {{- if $webhook.url }}
      url: {{ quote $webhook.url }}
      {{- else }}
      service: {name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}, path: /validate}
      {{- end }}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "routed.namespaces" $ }}}
    rules:
      - apiGroups: [routed.io]
        apiVersions: [v1alpha1]
        resources: [modeltiers, dataclasses, routingpolicies, routerprofiles]
        operations: {{ toJson $operations }}
  {{- end }}
{{- end }}
