{{- if .Values.operator.enabled }}
{{- $name := include "routed.operatorName" . -}}
{{- $operator := .Values.operator -}}
{{- $webhook := $operator.webhook -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list . "operator") | nindent 4 }}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels: {{- include "routed.selector" (list . "operator") | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "routed.labels" (list . "operator") | fromYaml) $operator.podLabels | toJson }}
      annotations: {{ merge (dict "routed.io/public-keys" (toJson .Values.snapshot.publicKeys | sha256sum)) $operator.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "routed.pod" (list . "operator") | nindent 6 }}
      containers:
        - name: operator
          {{- include "routed.container" . | nindent 10 }}
          args:
            - operator
            {{- range include "routed.namespaces" . | fromJsonArray }}
            - --namespace={{ . }}
            {{- end }}
            - --signing-key=/etc/routed/keys/signing.key
            {{- if .Values.snapshot.publicKeys }}
            - --earlier-key=/etc/routed/keys/more.pub
            {{- end }}
            - {{ print "--audience=" (include "routed.audience" .) | quote }}
            - --resign-seconds={{ $operator.resignSeconds }}
            - --store={{ include "routed.name" . }}-snapshot
            - --http-addr=:8090
            {{- if $webhook.enabled }}
            - --webhook-addr=:9443
            - --webhook-tls-dir=/etc/routed/webhook
            {{- end }}
          ports:
            - {name: http, containerPort: 8090}
            {{- if $webhook.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          {{- include "routed.probes" "HTTP" | nindent 10 }}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson $operator.resources }}
          volumeMounts:
            - {name: keys, mountPath: /etc/routed/keys, readOnly: true}
            {{- if $webhook.enabled }}
            - {name: webhook, mountPath: /etc/routed/webhook, readOnly: true}
            {{- end }}
      volumes:
        - name: keys
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ quote .Values.snapshot.keySecret }}
                  items: [{key: signing.key, path: signing.key}]
              {{- if .Values.snapshot.publicKeys }}
              - configMap: {name: {{ include "routed.name" . }}-public-keys}
              {{- end }}
        {{- if $webhook.enabled }}
        - name: webhook
          secret: {secretName: {{ $webhook.tlsSecret | default (print $name "-tls") | quote }}, defaultMode: 288}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list . "operator") | nindent 4 }}
spec:
  selector: {{- include "routed.selector" (list . "operator") | nindent 4 }}
  ports:
    - {name: http, port: 8090, targetPort: http}
    {{- if $webhook.enabled }}
    - {name: https-webhook, port: 443, targetPort: webhook}
    {{- end }}
{{- end }}
