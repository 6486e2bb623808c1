# Written by `routedctl crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modeltiers.routed.io
spec:
  group: routed.io
  names:
    kind: ModelTier
    plural: modeltiers
    singular: modeltier
    categories:
    - routed
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Model
      type: string
      jsonPath: .spec.gatewayModel
    - name: Jurisdiction
      type: string
      jsonPath: .spec.sovereignty.jurisdiction
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Revision
      type: integer
      jsonPath: .status.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Hash
      type: string
      jsonPath: .status.compiledHash
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A model at a provider: what it can do, what it costs, and where its data goes.'
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'A model at a provider: what it can do, what it costs, and where its data goes.'
            type: object
            required:
            - gatewayModel
            - contextWindow
            - cost
            - sovereignty
            x-kubernetes-preserve-unknown-fields: true
            properties:
              gatewayModel:
                description: The model name that is sent upstream.
                type: string
                nullable: true
              answersTo:
                description: Globs of names that callers use for this model, such as `claude-sonnet-*`. Such a request goes to the best permitted tier that answers to it.
                type: array
                items:
                  type: string
                nullable: true
              provider:
                description: Who runs the model.
                type: string
                nullable: true
              capabilities:
                description: What the model can do. Empty means `chat`.
                type: array
                items:
                  type: string
                  enum:
                  - chat
                  - tools
                  - json
                  - vision
                  - audio
                  - embeddings
                  - reasoning
                nullable: true
              apis:
                description: The APIs that it is served on. Empty means these five.
                type: array
                items:
                  type: string
                  enum:
                  - chat
                  - completions
                  - embeddings
                  - responses
                  - messages
                nullable: true
              embeddingSpace:
                description: 'Tiers with interchangeable vectors share one. Default: `gatewayModel`.'
                type: string
                nullable: true
              contextWindow:
                description: The most input plus output tokens.
                type: integer
                minimum: 1
                maximum: 2147483648
                exclusiveMaximum: true
                nullable: true
              maxOutputTokens:
                description: A larger limit on output is lowered to this.
                type: integer
                minimum: 1
                maximum: 2147483648
                exclusiveMaximum: true
                nullable: true
              efforts:
                description: The reasoning efforts that the model takes. `[]` means that it refuses the field.
                type: array
                items:
                  description: From the least to the most.
                  type: string
                  enum:
                  - none
                  - minimal
                  - low
                  - medium
                  - high
                  - xhigh
                  - max
                nullable: true
              parameters:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  drop:
                    description: Removed from requests, such as `top_k` or `reasoning.summary`.
                    type: array
                    items:
                      type: string
                    nullable: true
                  rename:
                    description: "From the caller's name to the model's, such as `max_tokens: max_completion_tokens`."
                    type: object
                    additionalProperties:
                      type: string
                      nullable: true
                    nullable: true
                  byApi:
                    description: A further `drop` and `rename`, for one API only.
                    type: object
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        drop:
                          description: Removed from requests, such as `top_k` or `reasoning.summary`.
                          type: array
                          items:
                            type: string
                          nullable: true
                        rename:
                          description: "From the caller's name to the model's, such as `max_tokens: max_completion_tokens`."
                          type: object
                          additionalProperties:
                            type: string
                            nullable: true
                          nullable: true
                      nullable: true
                    nullable: true
                nullable: true
              cost:
                type: object
                required:
                - inputPerMillion
                - outputPerMillion
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  inputPerMillion:
                    description: Price of a million input tokens.
                    type: number
                    minimum: 0
                    maximum: 1000000
                    nullable: true
                  outputPerMillion:
                    description: Price of a million output tokens.
                    type: number
                    minimum: 0
                    maximum: 1000000
                    nullable: true
                  cachedInputPerMillion:
                    description: Price of a million input tokens read from a cache. Without it, the cost is a bound.
                    type: number
                    minimum: 0
                    maximum: 1000000
                    nullable: true
                  cacheWritePerMillion:
                    description: Whole price of a million tokens written to a cache. Without it, the cost is a bound.
                    type: number
                    minimum: 0
                    maximum: 1000000
                    nullable: true
                  currency:
                    description: Any but EUR needs a rate in the profile's `costModel.fxToEUR`.
                    type: string
                    pattern: ^[A-Z]{3}$
                    nullable: true
                nullable: true
              quality:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  baseline:
                    description: Expected quality for a task that `byTask` does not list.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                  byTask:
                    description: Expected quality by task label.
                    type: object
                    additionalProperties:
                      type: number
                      minimum: 0
                      maximum: 1
                      nullable: true
                    nullable: true
                nullable: true
              latency:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  p50Ms:
                    description: Typical latency, which scoring weighs.
                    type: integer
                    minimum: 0
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                  p95Ms:
                    description: For information.
                    type: integer
                    minimum: 0
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                nullable: true
              sovereignty:
                type: object
                required:
                - jurisdiction
                - operatorControl
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  jurisdiction:
                    description: Where the data is processed.
                    type: string
                    enum:
                    - EU
                    - US
                    - OTHER
                    nullable: true
                  operatorControl:
                    description: Who controls the operator.
                    type: string
                    enum:
                    - eu-entity
                    - us-entity
                    - on-prem
                    nullable: true
                  dataResidency:
                    description: Such as `eu-de`. A class's `requireDataResidency` matches it.
                    type: string
                    nullable: true
                  cloudActExposed:
                    description: 'Whether the US CLOUD Act reaches it. Default: true for `US` or `us-entity`.'
                    type: boolean
                    nullable: true
                  allowedDataClasses:
                    description: The classes that it may receive.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                      maxLength: 253
                    nullable: true
                nullable: true
              security:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  maxRiskScore:
                    description: Requests with a higher injection risk do not go here.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                  toolCallingAllowed:
                    description: When false, requests with tools do not go here.
                    type: boolean
                    nullable: true
                nullable: true
              labels:
                description: What a policy's `tierSelector` matches.
                type: object
                additionalProperties:
                  type: string
                  nullable: true
                nullable: true
              upstream:
                description: The tier's own address. Without it, `--upstream` serves.
                type: object
                required:
                - url
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  url:
                    description: The base URL, as you would give it to an SDK.
                    type: string
                    nullable: true
                  apiKeyEnv:
                    description: The environment variable that holds the provider's key.
                    type: string
                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    nullable: true
                  tokenFile:
                    description: The absolute path of a file with a token that rotates.
                    type: string
                    nullable: true
                  keyHeader:
                    description: "The header for the key or token; `authorization` adds `Bearer`. Default: the API's own for a key, `authorization` for a token."
                    type: string
                    nullable: true
                  aws:
                    description: Signs requests with SigV4, as Envoy's AWS identity.
                    type: object
                    required:
                    - region
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      region:
                        description: Such as `eu-central-1`.
                        type: string
                        nullable: true
                      service:
                        description: The service's name in signatures.
                        type: string
                        pattern: ^[a-z0-9-]+$
                        nullable: true
                    nullable: true
                  query:
                    description: Parameters, such as `api-version`, that replace the caller's. `""` drops one.
                    type: object
                    additionalProperties:
                      type: string
                      nullable: true
                    nullable: true
                  headers:
                    description: Headers that replace the caller's. `""` drops one.
                    type: object
                    additionalProperties:
                      type: string
                      nullable: true
                    nullable: true
                  operations:
                    description: What callers may do there beyond inference, such as `POST /v1/batches`.
                    type: array
                    items:
                      type: string
                    nullable: true
                nullable: true
              timeoutSeconds:
                description: 'The tier has failed if its answer has not begun by then. Default: 180 for a stream, 900 for a plain answer.'
                type: number
                minimum: 0.001
                maximum: 900
                nullable: true
              capacity:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  maxConcurrent:
                    description: The tier is full at this many requests in flight.
                    type: integer
                    minimum: 1
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                nullable: true
              providerState:
                description: Vector stores, files, prompts and the like that you made at the provider.
                type: array
                items:
                  type: object
                  required:
                  - id
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    id:
                      description: The provider's id for it, or a glob of ids.
                      type: string
                      nullable: true
                    tenants:
                      description: Globs for the tenants who may use it. Empty means all.
                      type: array
                      items:
                        type: string
                      nullable: true
                nullable: true
          status:
            description: Written by the operator.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status is about.
              compiledHash:
                type: string
                description: The hash of the snapshot that is published.
              revision:
                type: integer
                format: int64
                description: The revision of the snapshot that is published.
              warnings:
                description: The compiler's warnings about this resource.
                type: array
                items:
                  type: string
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dataclasses.routed.io
spec:
  group: routed.io
  names:
    kind: DataClass
    plural: dataclasses
    singular: dataclass
    categories:
    - routed
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Rank
      type: integer
      jsonPath: .spec.rank
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Revision
      type: integer
      jsonPath: .status.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Hash
      type: string
      jsonPath: .status.compiledHash
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A kind of data: how it is recognised, and where it may go.'
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'A kind of data: how it is recognised, and where it may go.'
            type: object
            required:
            - rank
            x-kubernetes-preserve-unknown-fields: true
            properties:
              rank:
                description: The highest rank is reported. Every class that applies is enforced.
                type: integer
                minimum: -2147483648
                maximum: 2147483648
                exclusiveMaximum: true
                nullable: true
              description:
                description: For information.
                type: string
                nullable: true
              detection:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  headerValues:
                    description: '`X-Routed-Data-Class` values that declare this class, besides its name. Any letter case.'
                    type: array
                    items:
                      type: string
                    nullable: true
                  piiEntities:
                    description: Entities whose detection applies this class.
                    type: array
                    items:
                      type: string
                      enum:
                      - PERSON
                      - EMAIL
                      - PHONE
                      - IBAN
                      - NATIONAL_ID
                      - HEALTH
                      - CREDIT_CARD
                      - ADDRESS
                      - SECRET
                    nullable: true
                  patterns:
                    description: RE2 patterns whose match applies this class.
                    type: array
                    items:
                      type: string
                    nullable: true
                  minConfidence:
                    description: Less confident detections do not apply this class.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                  ignore:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      values:
                        description: Whole values, in any letter case. Names and numbers may be spaced and punctuated in any way.
                        type: array
                        items:
                          type: string
                        nullable: true
                      emailDomains:
                        description: Addresses at exactly these domains. `*.acme.com` stands for the subdomains.
                        type: array
                        items:
                          type: string
                        nullable: true
                      patterns:
                        description: RE2 patterns. One must match the whole of a match.
                        type: array
                        items:
                          type: string
                        nullable: true
                      authorship:
                        description: Names and addresses in git's headers and trailers, package manifests and copyright lines.
                        type: boolean
                        nullable: true
                    nullable: true
                  maskable:
                    description: Those of `piiEntities` and `patterns`, written as there, whose matches a policy with `masking` may replace with placeholders.
                    type: array
                    items:
                      type: string
                    nullable: true
                nullable: true
              constraints:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  requireJurisdiction:
                    description: The tier must be in one of these.
                    type: array
                    items:
                      type: string
                      enum:
                      - EU
                      - US
                      - OTHER
                    nullable: true
                  requireDataResidency:
                    description: The tier's `dataResidency` must match one of these globs, in any letter case.
                    type: array
                    items:
                      type: string
                    nullable: true
                  forbidCloudActExposed:
                    description: The tier must not be exposed to the US CLOUD Act.
                    type: boolean
                    nullable: true
                  requireOperatorControl:
                    description: The tier's operator must be one of these.
                    type: array
                    items:
                      type: string
                      enum:
                      - eu-entity
                      - us-entity
                      - on-prem
                    nullable: true
                  forbidCapabilities:
                    description: The tier must offer none of these.
                    type: array
                    items:
                      type: string
                      enum:
                      - chat
                      - tools
                      - json
                      - vision
                      - audio
                      - embeddings
                      - reasoning
                    nullable: true
                  maxRetentionDays:
                    description: Not enforced. `validate` warns when it is set.
                    type: integer
                    minimum: 0
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                nullable: true
          status:
            description: Written by the operator.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status is about.
              compiledHash:
                type: string
                description: The hash of the snapshot that is published.
              revision:
                type: integer
                format: int64
                description: The revision of the snapshot that is published.
              warnings:
                description: The compiler's warnings about this resource.
                type: array
                items:
                  type: string
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routingpolicies.routed.io
spec:
  group: routed.io
  names:
    kind: RoutingPolicy
    plural: routingpolicies
    singular: routingpolicy
    categories:
    - routed
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Priority
      type: integer
      jsonPath: .spec.priority
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Revision
      type: integer
      jsonPath: .status.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Hash
      type: string
      jsonPath: .status.compiledHash
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'For some callers: which tiers compete, under which limits, and how the best is chosen.'
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: 'For some callers: which tiers compete, under which limits, and how the best is chosen.'
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              priority:
                description: Of the policies that match, the highest wins, then the first by namespace and name.
                type: integer
                minimum: -2147483648
                maximum: 2147483648
                exclusiveMaximum: true
                nullable: true
              mode:
                description: '`observe` forwards as if data classes, risk limits and the budget did not apply, and records what `enforce` would have done.'
                type: string
                enum:
                - enforce
                - observe
                nullable: true
              match:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  tenants:
                    description: 'Globs: `*`, `prefix*`, `*suffix` or exact. Empty matches all.'
                    type: array
                    items:
                      type: string
                    nullable: true
                  agents:
                    description: Globs. Empty matches all.
                    type: array
                    items:
                      type: string
                    nullable: true
                  paths:
                    description: Globs, such as `/v1/chat/completions`. Empty matches all.
                    type: array
                    items:
                      type: string
                    nullable: true
                  modelAliases:
                    description: Globs for the model names that are routed. Empty matches none.
                    type: array
                    items:
                      type: string
                    nullable: true
                nullable: true
              candidates:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  tierSelector:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      matchLabels:
                        description: Tiers whose `spec.labels` hold all of these.
                        type: object
                        additionalProperties:
                          type: string
                          nullable: true
                        nullable: true
                    nullable: true
                  include:
                    description: Tiers added to the selector's. With neither, all tiers compete.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                      maxLength: 253
                    nullable: true
                  exclude:
                    description: Tiers that never compete.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                      maxLength: 253
                    nullable: true
                nullable: true
              hardConstraints:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  respectDataClass:
                    description: When false, data classes are reported but not enforced.
                    type: boolean
                    nullable: true
                  minimumDataClass:
                    description: A class that applies to every request.
                    type: string
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    maxLength: 253
                    nullable: true
                  maxCostPerRequestEUR:
                    description: Tiers with a higher estimate are eliminated.
                    type: number
                    minimum: 0
                    maximum: 1000000
                    nullable: true
                  requireCapabilities:
                    description: The tier must offer all of these.
                    type: array
                    items:
                      type: string
                      enum:
                      - chat
                      - tools
                      - json
                      - vision
                      - audio
                      - embeddings
                      - reasoning
                    nullable: true
                  denyIfRiskScoreAbove:
                    description: A higher injection risk is blocked.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                  namedModels:
                    description: When a named model may not take a request, `enforce` blocks it and `reroute` routes it as an alias. `passThrough` keeps only the budget, masking and the rules for the tier's key.
                    type: string
                    enum:
                    - enforce
                    - reroute
                    - passThrough
                    nullable: true
                  uninspected:
                    description: '`allow` treats images, audio and files as holding no detectable class.'
                    type: string
                    enum:
                    - restrict
                    - allow
                    nullable: true
                nullable: true
              masking:
                description: A tier that only `maskable` matches forbid is permitted, and gets placeholders in their place.
                type: boolean
                nullable: true
              budget:
                description: A ceiling on spend, for named models too.
                type: object
                required:
                - amountEUR
                - period
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  amountEUR:
                    description: Once this much is spent in a period, only tiers that cost nothing remain.
                    type: number
                    minimum: 0
                    maximum: 1000000000
                    nullable: true
                  period:
                    description: A calendar day or month, in UTC.
                    type: string
                    enum:
                    - day
                    - month
                    nullable: true
                  per:
                    description: Each tenant has the amount to itself, or each agent of each tenant.
                    type: string
                    enum:
                    - tenant
                    - agent
                    nullable: true
                nullable: true
              objective:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  mode:
                    description: Sets the weights of cost, quality and latency.
                    type: string
                    enum:
                    - cost-first-with-quality-floor
                    - quality-first
                    - balanced
                    - latency-first
                    nullable: true
                  qualityFloor:
                    description: Tiers below it are passed over, unless all are.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                  weights:
                    description: Overrides the mode; scaled to sum to 1.
                    type: object
                    required:
                    - cost
                    - quality
                    - latency
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      cost:
                        description: Weight of a low cost.
                        type: number
                        minimum: 0
                        maximum: 1000000
                        nullable: true
                      quality:
                        description: Weight of a high quality.
                        type: number
                        minimum: 0
                        maximum: 1000000
                        nullable: true
                      latency:
                        description: Weight of a low latency.
                        type: number
                        minimum: 0
                        maximum: 1000000
                        nullable: true
                    nullable: true
                  exploration:
                    description: '`thompson` ranks on draws from observed latency, cost and success.'
                    type: string
                    enum:
                    - none
                    - thompson
                    nullable: true
                nullable: true
              learnedRouter:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  enabled:
                    description: Let the profile's learned router refine predicted quality.
                    type: boolean
                    nullable: true
                  profile:
                    description: Must be the profile that serves.
                    type: string
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    maxLength: 253
                    nullable: true
                  minConfidence:
                    description: Less confident predictions are ignored.
                    type: number
                    minimum: 0
                    maximum: 1
                    nullable: true
                nullable: true
              reasoningBudget:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  enabled:
                    description: For an alias, set a reasoning effort if the tier offers one and the caller set none.
                    type: boolean
                    nullable: true
                  map:
                    description: Effort by complexity.
                    type: object
                    additionalProperties:
                      type: string
                      enum:
                      - none
                      - low
                      - medium
                      - high
                      nullable: true
                    nullable: true
                nullable: true
              fallbackDecision:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  tier:
                    description: Tried when classification fails or no candidate survives.
                    type: string
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    maxLength: 253
                    nullable: true
                nullable: true
              attempts:
                description: How many tiers a request may try while they fail. 1 turns failover off.
                type: integer
                minimum: 1
                maximum: 5
                nullable: true
              explain:
                description: Return the decision in `X-Routed-Decision`.
                type: boolean
                nullable: true
              overridable:
                description: Callers in its scope may choose it with `X-Routed-Policy`.
                type: boolean
                nullable: true
              affinity:
                description: A conversation keeps its tier while that tier survives.
                type: boolean
                nullable: true
          status:
            description: Written by the operator.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status is about.
              compiledHash:
                type: string
                description: The hash of the snapshot that is published.
              revision:
                type: integer
                format: int64
                description: The revision of the snapshot that is published.
              warnings:
                description: The compiler's warnings about this resource.
                type: array
                items:
                  type: string
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routerprofiles.routed.io
spec:
  group: routed.io
  names:
    kind: RouterProfile
    plural: routerprofiles
    singular: routerprofile
    categories:
    - routed
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Classifier
      type: string
      jsonPath: .spec.classifier.type
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Revision
      type: integer
      jsonPath: .status.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Hash
      type: string
      jsonPath: .status.compiledHash
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: How requests are classified and costs are estimated. `default` serves, else the first by name.
        type: object
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: How requests are classified and costs are estimated. `default` serves, else the first by name.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              classifier:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  type:
                    description: 'Default: `onnx` when `uri` is set, else `heuristic`.'
                    type: string
                    enum:
                    - heuristic
                    - onnx
                    - http
                    - stub
                    nullable: true
                  uri:
                    description: The model file, or the HTTP classifier's address.
                    type: string
                    nullable: true
                  tokenizerUri:
                    description: The model's tokenizer.
                    type: string
                    nullable: true
                  labels:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      task:
                        description: The columns of the model's task output.
                        type: array
                        items:
                          type: string
                        nullable: true
                      complexity:
                        description: The columns of its complexity output.
                        type: array
                        items:
                          type: string
                          enum:
                          - low
                          - medium
                          - high
                        nullable: true
                      sensitivity:
                        description: 'The columns of its sensitivity output: data class names.'
                        type: array
                        items:
                          type: string
                        nullable: true
                    nullable: true
                  timeoutMs:
                    description: The model's or the service's deadline.
                    type: integer
                    minimum: 1
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                nullable: true
              learnedRouter:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  type:
                    description: The model's format.
                    type: string
                    nullable: true
                  uri:
                    description: The model file.
                    type: string
                    nullable: true
                  calibration:
                    description: Parameters that map its output to a probability.
                    type: object
                    additionalProperties:
                      type: number
                      nullable: true
                    nullable: true
                nullable: true
              costModel:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  fxToEUR:
                    description: Euros per unit of each currency.
                    type: object
                    additionalProperties:
                      type: number
                      maximum: 1000000
                      minimum: 0
                      exclusiveMinimum: true
                      nullable: true
                    nullable: true
                  defaultOutputTokens:
                    description: Assumed when a request sets no limit.
                    type: integer
                    minimum: 0
                    maximum: 2147483648
                    exclusiveMaximum: true
                    nullable: true
                nullable: true
              embedder:
                description: Accepted; has no effect.
                x-kubernetes-preserve-unknown-fields: true
                nullable: true
              security:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  piiDetector:
                    description: Accepted; has no effect.
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                  injectionDetector:
                    description: Accepted; has no effect.
                    x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                nullable: true
          status:
            description: Written by the operator.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status is about.
              compiledHash:
                type: string
                description: The hash of the snapshot that is published.
              revision:
                type: integer
                format: int64
                description: The revision of the snapshot that is published.
              warnings:
                description: The compiler's warnings about this resource.
                type: array
                items:
                  type: string
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
