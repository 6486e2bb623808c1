# What the tiers in this folder need beside them, if you do not start from `routedctl init`.
apiVersion: routed.io/v1alpha1
kind: RoutingPolicy
metadata: {name: default}
spec:
  match: {modelAliases: [auto]}
  hardConstraints: {namedModels: reroute}
  objective: {mode: cost-first-with-quality-floor, qualityFloor: 0.7}
---
apiVersion: routed.io/v1alpha1
kind: DataClass
metadata: {name: personal}
spec:
  rank: 3
  detection:
    headerValues: [personal]
    piiEntities: [PERSON, EMAIL, PHONE, IBAN, NATIONAL_ID, HEALTH, CREDIT_CARD, ADDRESS]
  constraints:
    requireJurisdiction: [EU]
    forbidCloudActExposed: true # also excludes the EU regions of Azure, AWS and Google Cloud
---
apiVersion: routed.io/v1alpha1
kind: RouterProfile
metadata: {name: default}
spec:
  costModel:
    fxToEUR: {USD: 0.9}
