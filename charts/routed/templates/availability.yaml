{{- range $component := compact (list "router" (ternary "operator" "" .Values.operator.enabled)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "routed.name" $ }}-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list $ $component) | nindent 4 }}
spec:
  maxUnavailable: 1
  # Routers without a snapshot are all unready, and must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "routed.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- with .Values.router.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "routed.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "routed.labels" (list $ "router") | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "routed.name" $ }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilization }}}
  behavior:
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
{{- end }}
