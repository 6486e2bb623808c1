# A DataClass says how a kind of data is recognised, and where it may go.
# Every class that applies to a request is enforced, and the one with the highest rank is reported.
apiVersion: routed.io/v1alpha1
kind: DataClass
metadata:
  name: personal
spec:
  rank: 3
  description: Personal data under the GDPR
  detection:
    # Callers can declare it with `X-Routed-Data-Class: personal`. No header can take a class away.
    headerValues: [personal, pii]
    # Found anywhere in the request: messages, tool calls and results, documents, metadata.
    piiEntities: [PERSON, EMAIL, PHONE, IBAN, NATIONAL_ID, HEALTH, CREDIT_CARD, ADDRESS]
    # Identifiers of your own, as RE2 patterns in single quotes:
    # patterns: ['\bCUST-\d{8}\b']
    # Matches that are not personal data for you. `routedctl explain --show-matches` shows what matches.
    # ignore:
    #   values: [support@acme.example, '+49 30 1234567']
    #   emailDomains: [alerts.acme.example]
    #   patterns: ['ticket-\d+@acme\.example']
    #   authorship: true  # in git logs, package manifests and copyright lines
  constraints:
    requireJurisdiction: [EU]
    # The CLOUD Act reaches US companies wherever their servers are, so this also excludes the EU regions of AWS, Azure
    # and Google Cloud (`operatorControl: us-entity`). Remove it if those may have this data.
    forbidCloudActExposed: true
    # For one country only. These are globs on a tier's `dataResidency`, and a tier without one is excluded.
    # requireDataResidency: [eu-fr]
---
apiVersion: routed.io/v1alpha1
kind: DataClass
metadata:
  name: confidential
spec:
  rank: 4
  description: Credentials and company secrets
  detection:
    headerValues: [confidential]
    piiEntities: [SECRET]
  constraints:
    requireOperatorControl: [eu-entity, on-prem]
