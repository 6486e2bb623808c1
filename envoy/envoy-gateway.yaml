# Made by `routedctl envoy-config`. Make it again when a tier or an upstream changes.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  mergeType: StrategicMerge
  provider:
    type: Kubernetes
    kubernetes:
      envoyService:
        type: ClusterIP
  shutdown:
    drainTimeout: '300s'
  preserveRouteOrder: false
  telemetry:
    accessLog:
      disable: false
      settings:
      - type: Route
        sinks:
        - type: ALS
          als:
            backendRefs:
            - name: routed
              namespace: routed
              port: 9002
            type: HTTP
            logName: routed
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: routed
  connection:
    bufferLimit: 34603008
  http2:
    initialStreamWindowSize: 34603008
    initialConnectionWindowSize: 34603008
  headers:
    earlyRequestHeaders:
      remove:
      - x-routed-tier
      - x-routed-upstream
      set:
      - name: x-routed-wants-mark
        value: '1'
      removeOnMatch:
      - type: Prefix
        value: x-envoy
    lateResponseHeaders:
      set:
      - name: x-routed-decision-id
        value: '%DYNAMIC_METADATA(routed:x-routed-decision-id)%'
      - name: x-routed-outcome
        value: '%DYNAMIC_METADATA(routed:x-routed-outcome)%'
      - name: x-routed-tier
        value: '%DYNAMIC_METADATA(routed:x-routed-tier)%'
      - name: x-routed-data-class
        value: '%DYNAMIC_METADATA(routed:x-routed-data-class)%'
      - name: x-routed-observed
        value: '%DYNAMIC_METADATA(routed:x-routed-observed)%'
      - name: x-routed-estimated-cost
        value: '%DYNAMIC_METADATA(routed:x-routed-estimated-cost)%'
      - name: x-routed-lineage
        value: '%DYNAMIC_METADATA(routed:x-routed-lineage)%'
      - name: x-routed-decision
        value: '%DYNAMIC_METADATA(routed:x-routed-decision)%'
    withUnderscoresAction: Allow
  timeout:
    http:
      requestHeadersReceivedTimeout: '30s'
      requestReceivedTimeout: '300s'
      streamIdleTimeout: '900s'
  path:
    escapedSlashesAction: KeepUnchanged
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: routed
  requestBuffer:
    limit: 33554432
  circuitBreaker:
    maxConnections: 100000
    maxPendingRequests: 100000
    maxParallelRequests: 100000
  tcpKeepalive:
    idleTime: '30s'
    interval: '10s'
    probes: 3
  timeout:
    http:
      streamIdleTimeout: '900s'
      connectionIdleTimeout: '50s'
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: routed
  extProc:
  - backendRefs:
    - name: routed
      namespace: routed
      port: 9002
    failOpen: false
    statusOnError: 503
    messageTimeout: '10000ms'
    processingMode:
      request:
        body: Buffered
      response:
        body: Streamed
    metadata:
      writableNamespaces:
      - routed
    backendSettings:
      connection:
        bufferLimit: 34603008
      http2:
        initialStreamWindowSize: 34603008
        initialConnectionWindowSize: 34603008
      circuitBreaker:
        maxConnections: 100000
        maxPendingRequests: 100000
        maxParallelRequests: 100000
      retry:
        numRetries: 2
        retryOn:
          triggers:
          - connect-failure
          - refused-stream
          - unavailable
          - reset
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  targetRef:
    group: gateway.networking.k8s.io
    kind: Gateway
    name: routed
  type: JSONPatch
  jsonPatches:
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/local_reply_config'
      value:
        mappers:
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details.startsWith('jwt_authn') && request.method == 'OPTIONS' && 'access-control-request-method' in request.headers
          body_format_override:
            json_format:
              type: error
              error:
                type: invalid_request_error
                code: routed_origin_not_allowed
                message: Web pages from this origin may not call the gateway. Call it from a server, or ask the operator to allow the origin with --cors-origin.
                param: null
          status_code: 403
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details == 'upgrade_failed' && request.path.matches('^[^?]*(?i:/responses)/?(?:[?].*)?$')
          body_format_override:
            json_format:
              type: error
              error:
                type: invalid_request_error
                code: routed_use_http
                message: No WebSocket is carried here. Send the request over HTTP, as POST /v1/responses.
                param: null
          status_code: 426
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details.startsWith('jwt_authn')
          body_format_override:
            json_format:
              type: error
              error:
                type: authentication_error
                code: routed_unauthenticated
                message: '%LOCAL_REPLY_BODY%. Send a valid token from the gateway''s issuer as the API key.'
                param: null
          status_code: 401
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details == 'response_payload_too_large'
          body_format_override:
            json_format:
              type: error
              error:
                type: invalid_request_error
                code: routed_answer_too_large
                message: The model answered, but with over 128 MiB of JSON, which is more than the gateway can hold. Ask for a stream, or for less.
                param: null
          status_code: 422
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code >= 400 && !(response.code_details in ['routed_answer', 'direct_response']) && response.code == 413
          body_format_override:
            json_format:
              type: error
              error:
                type: request_too_large
                code: routed_body_too_large
                message: The request body is over the limit of 33554432 bytes. Send less, or raise --max-body-bytes.
                param: null
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code >= 400 && !(response.code_details in ['routed_answer', 'direct_response']) && response.code < 500
          body_format_override:
            json_format:
              type: error
              error:
                type: invalid_request_error
                code: routed_invalid_request
                message: The gateway did not accept the request (%RESPONSE_CODE_DETAILS%).
                param: null
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details.startsWith('ext_proc') && 'routed' in metadata.filter_metadata
          body_format_override:
            json_format:
              type: error
              error:
                type: api_error
                code: routed_unavailable
                message: The router could not put the masked values back into the answer. Try again, or check its log.
                param: null
          status_code: 503
          headers_to_add:
          - header:
              key: retry-after
              value: '1'
            append_action: OVERWRITE_IF_EXISTS_OR_ADD
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details.startsWith('ext_proc')
          body_format_override:
            json_format:
              type: error
              error:
                type: api_error
                code: routed_unavailable
                message: The router gave no decision, so the request was not forwarded. Try again, or check its log.
                param: null
          status_code: 503
          headers_to_add:
          - header:
              key: retry-after
              value: '1'
            append_action: OVERWRITE_IF_EXISTS_OR_ADD
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code_details == 'upstream_per_try_timeout'
          body_format_override:
            json_format:
              type: error
              error:
                type: api_error
                code: routed_unavailable
                message: The model did not begin its answer in time. Try again, or raise its tier's timeoutSeconds.
                param: null
          headers_to_add:
          - header:
              key: retry-after
              value: '1'
            append_action: OVERWRITE_IF_EXISTS_OR_ADD
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code >= 400 && !(response.code_details in ['routed_answer', 'direct_response']) && response.code_details == 'lua_response'
          body_format_override:
            json_format:
              type: error
              error:
                type: api_error
                code: routed_unavailable
                message: '%LOCAL_REPLY_BODY%, so the request was not forwarded.'
                param: null
          headers_to_add:
          - header:
              key: retry-after
              value: '1'
            append_action: OVERWRITE_IF_EXISTS_OR_ADD
        - filter:
            extension_filter:
              name: envoy.access_loggers.extension_filters.cel
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                expression: response.code >= 400 && !(response.code_details in ['routed_answer', 'direct_response'])
          body_format_override:
            json_format:
              type: error
              error:
                type: api_error
                code: routed_unavailable
                message: The model's upstream did not answer (%RESPONSE_CODE_DETAILS%). Try again, or check its URL.
                param: null
          headers_to_add:
          - header:
              key: retry-after
              value: '1'
            append_action: OVERWRITE_IF_EXISTS_OR_ADD
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log_options'
      value:
        access_log_flush_interval: '3s'
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/http_filters/0'
      value:
        name: envoy.filters.http.json_to_metadata
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
          extension_config:
            name: envoy.filters.http.json_to_metadata
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.json_to_metadata.v3.JsonToMetadata
              response_rules:
                rules:
                - selectors:
                  - key: usage
                  - key: prompt_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: prompt
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: completion_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: output
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: total_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: total
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: prompt_tokens_details
                  - key: cached_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cached
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: prompt_tokens_details
                  - key: cache_write_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: written
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: prompt_cache_hit_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cached
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: cached_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cached
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: prompt_tokens_details
                  - key: cache_creation_input_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: written
                    type: NUMBER
                - selectors:
                  - key: id
                  on_present:
                    metadata_namespace: routed.answer
                    key: id
                    type: STRING
                - selectors:
                  - key: usage
                  - key: input_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: input
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: output_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: output
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: input_tokens_details
                  - key: cached_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cached
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: input_tokens_details
                  - key: cache_write_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: written
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: input_tokens_details
                  - key: cache_write_tokens_details
                  - key: ttl_12h_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: written_12h
                    type: NUMBER
                - selectors:
                  - key: container
                  - key: id
                  on_present:
                    metadata_namespace: routed.answer
                    key: container
                    type: STRING
                - selectors:
                  - key: usage
                  - key: cache_read_input_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cache_read
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: cache_creation_input_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: cache_write
                    type: NUMBER
                - selectors:
                  - key: usage
                  - key: cache_creation
                  - key: ephemeral_1h_input_tokens
                  on_present:
                    metadata_namespace: routed.answer
                    key: written_1h
                    type: NUMBER
                - selectors:
                  - key: stop_details
                  - key: resumption
                  - key: type
                  on_present:
                    metadata_namespace: routed.answer
                    key: resumable
                    type: STRING
                allow_content_types_regex:
                  regex: '(?i)application/json\s*(;.*)?'
          xds_matcher:
            matcher_list:
              matchers:
              - predicate:
                  not_matcher:
                    or_matcher:
                      predicate:
                      - and_matcher:
                          predicate:
                          - single_predicate:
                              input:
                                name: ':path'
                                typed_config:
                                  '@type': type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                                  header_name: ':path'
                              value_match:
                                safe_regex:
                                  google_re2: {}
                                  regex: '(?i)[^?]*(/chat/completions|/completions|/responses|/responses/compact|/messages|/conversations)/?(\?.*)?'
                          - not_matcher:
                              single_predicate:
                                input:
                                  name: content-length
                                  typed_config:
                                    '@type': type.googleapis.com/envoy.type.matcher.v3.HttpResponseHeaderMatchInput
                                    header_name: content-length
                                value_match:
                                  safe_regex:
                                    google_re2: {}
                                    regex: '[0-9]{9,}'
                      - single_predicate:
                          input:
                            name: content-length
                            typed_config:
                              '@type': type.googleapis.com/envoy.type.matcher.v3.HttpResponseHeaderMatchInput
                              header_name: content-length
                          value_match:
                            safe_regex:
                              google_re2: {}
                              regex: '[0-9]{1,6}'
                on_match:
                  action:
                    name: skip
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/http_filters/0'
      value:
        name: envoy.filters.http.lua
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          default_source_code:
            inline_string: |
              local NAMESPACE = "routed.answer"
              local LARGEST_EVENT = 16777216
              local COUNTS = {["prompt"] = true, ["total"] = true, ["input"] = true, ["output"] = true, ["cached"] = true, ["written"] = true, ["cache_read"] = true, ["cache_write"] = true, ["written_1h"] = true, ["written_12h"] = true, ["compaction_input"] = true, ["compaction_output"] = true, ["compaction_cache_read"] = true, ["compaction_cache_write"] = true, ["compaction_written_1h"] = true}
              local COMPACTION = "compaction_"
              local IN_EVENTS = {["usage"] = {["prompt_tokens"] = "prompt", ["completion_tokens"] = "output", ["total_tokens"] = "total", ["prompt_tokens_details"] = {["cached_tokens"] = "cached", ["cache_write_tokens"] = "written", ["cache_creation_input_tokens"] = "written"}, ["prompt_cache_hit_tokens"] = "cached", ["cached_tokens"] = "cached", ["input_tokens"] = "input", ["cache_read_input_tokens"] = "cache_read", ["cache_creation_input_tokens"] = "cache_write", ["cache_creation"] = {["ephemeral_1h_input_tokens"] = "written_1h"}, ["output_tokens"] = "output", ["iterations"] = "iterations"}, ["choices"] = {["[]"] = {["usage"] = {["prompt_tokens"] = "prompt", ["completion_tokens"] = "output", ["total_tokens"] = "total", ["prompt_tokens_details"] = {["cached_tokens"] = "cached", ["cache_write_tokens"] = "written", ["cache_creation_input_tokens"] = "written"}, ["prompt_cache_hit_tokens"] = "cached", ["cached_tokens"] = "cached"}, ["text"] = {["$"] = "streamed"}, ["delta"] = {["content"] = {["$"] = "streamed", ["[]"] = {["text"] = {["$"] = "streamed"}}}, ["refusal"] = {["$"] = "streamed"}, ["reasoning"] = {["$"] = "streamed"}, ["reasoning_content"] = {["$"] = "streamed"}, ["tool_calls"] = {["[]"] = {["function"] = {["name"] = {["$"] = "streamed"}, ["arguments"] = {["$"] = "streamed"}}, ["custom"] = {["name"] = {["$"] = "streamed"}, ["input"] = {["$"] = "streamed"}}}}, ["function_call"] = {["name"] = {["$"] = "streamed"}, ["arguments"] = {["$"] = "streamed"}}}}}, ["error"] = {["type"] = "error", ["code"] = "error_code", ["details"] = {["error_code"] = "error_code"}}, ["response"] = {["id"] = "id", ["usage"] = {["input_tokens"] = "input", ["output_tokens"] = "output", ["input_tokens_details"] = {["cached_tokens"] = "cached", ["cache_write_tokens"] = "written", ["cache_write_tokens_details"] = {["ttl_12h_tokens"] = "written_12h"}}}, ["error"] = {["code"] = "error_code"}}, ["type"] = "event", ["code"] = "event_code", ["message"] = {["id"] = "id", ["container"] = {["id"] = "container"}, ["usage"] = {["input_tokens"] = "input", ["cache_read_input_tokens"] = "cache_read", ["cache_creation_input_tokens"] = "cache_write", ["cache_creation"] = {["ephemeral_1h_input_tokens"] = "written_1h"}}}, ["delta"] = {["container"] = {["id"] = "container"}, ["stop_details"] = {["resumption"] = {["token"] = "resumption"}}, ["$"] = "streamed", ["text"] = {["$"] = "streamed"}, ["thinking"] = {["$"] = "streamed"}, ["partial_json"] = {["$"] = "streamed"}}, ["content_block"] = {["name"] = {["$"] = "streamed"}}}
              local EACH = "[]"
              local TEXT = "$"
              local STREAMED = "streamed"
              local BYTE_CLASSES = "888888888668868888888888888888885887888888788788444444444488878883333333333333333333333333388887802220222011222021222022101888789999999999999999999999999999999999999999999999999999999999999999aaaaaaaaaaaabbbbbbbbbbbbbbbbbbbbccdeeeeeeeeeeeeeffffffffffffffff"
              local PAIR_WEIGHTS = "09120227200a231716011b1e141f1e1e1b0c2c291e091f1d1a01221e1e1e1e1e073909243802291217011e1e01211f1e1a2b221530011e102001241e1f1e1d1e2b27362d121c352c2a011e1e1e1f1f1e1f1e17054d041e252f011b2c0f26181e1f1f252428080e231c011e1e1f1f1d1e20201f0b360117012f011e201d1e1e1e1a17161031140a3611012022201e211e0f1f0f241f021e2323012009110c243a1e1e1e1e1e011e1e1e0a0a1e1e1e1e1e1e1e1e1e1e011e1e1e011e0a1e1e1e1e1e1e1e1e1e011e1e1e011e1e0a1e1e1e1e1e1e1e1e011e1e1e011e1e1e0a1e1e1e1e1e1e1e011e1e1e031e1e1e1e0a1e1e1e1e1e1e011e1e1e1d1e1e1e1e1e0a"
              local PARTS_OF_A_TOKEN = 50
              local DECISION_NAMESPACE = "routed"
              local EXPOSURE_KEY = "exposure"
              local IN_ERRORS = {["error"] = {["type"] = "inner_type", ["code"] = "inner_code", ["message"] = "inner_message", ["details"] = {["error_code"] = "detail"}}, ["type"] = "type", ["code"] = "code", ["message"] = "message"}
              local BUSY_STATUSES = {[408] = true, [429] = true}
              local FAILURE_KEY = "failure"
              local STATUSES = {["callersKey"] = {[429] = "narrow", [501] = "narrow"}, ["operation"] = {[501] = "narrow"}, ["references"] = {[401] = "tier", [402] = "tier", [501] = "narrow"}, ["prompt"] = {[401] = "tier", [402] = "tier", [501] = "narrow", [403] = "tier", [404] = "narrow", [405] = "narrow", [410] = "narrow"}}
              local TIERS_CODES = {["references"] = {"authentication_error", "invalid_api_key", "account_deactivated", "organization_on_hold", "billing_not_active", "billing_hard_limit_reached", "credit_balance_exhausted", "credit_balance_too_low", "insufficient_quota", "usage_limit_exceeded", "usage_limit_reached", "organization_usage_limit_exceeded", "organization_spend_limit_exceeded", "project_spend_limit_exceeded", "contract_spend_limit_reached", "enforced_spend_limit_reached", "claude_code_key_creator_not_member", "cmek_context_unavailable", "cmek_key_disabled", "cmek_key_network_blocked", "cmek_key_unreachable", "cmek_not_approved", "storage_not_ready"}, ["prompt"] = {"authentication_error", "invalid_api_key", "account_deactivated", "organization_on_hold", "billing_not_active", "billing_hard_limit_reached", "credit_balance_exhausted", "credit_balance_too_low", "insufficient_quota", "usage_limit_exceeded", "usage_limit_reached", "organization_usage_limit_exceeded", "organization_spend_limit_exceeded", "project_spend_limit_exceeded", "contract_spend_limit_reached", "enforced_spend_limit_reached", "claude_code_key_creator_not_member", "cmek_context_unavailable", "cmek_key_disabled", "cmek_key_network_blocked", "cmek_key_unreachable", "cmek_not_approved", "storage_not_ready", "model_not_found", "model_decommissioned", "invalid_model", "deploymentnotfound", "modeldeprecated"}}
              local CALLERS_WORDS = {"content_filter", "content filter", "content_policy", "content policy", "content management", "usage polic", "policy_violation", "policyviolation", "bio_policy", "cyber_policy", "moderation", "flagged", "guardrail", "safety", "data_residency", "inference_geo", "user_profile", "linked_", "version_too_old", "urls_disabled", "url_fetch_disabled", "sandbox_egress", "skill_", "thread_", "previous_response", "file_", "vector_store_not", "extra inputs"}
              local TIERS_OPENINGS = {["references"] = {"your credit balance is too low", "you have reached your specified", "you exceeded your current quota", "billing hard limit", "this organization has been disabled", "api key not valid", "api key expired"}, ["prompt"] = {"your credit balance is too low", "you have reached your specified", "you exceeded your current quota", "billing hard limit", "this organization has been disabled", "api key not valid", "api key expired", "the provided model identifier is invalid", "this model version has reached the end of its life"}}
              local MISSING_MODEL_OPENINGS = {"model: ", "the model ", "publisher model "}
              -- Copies into metadata what json_to_metadata cannot: the facts in a stream's events, a JSON answer's resumption token
              -- and compactions, and whether an answer is its tier's failure, by the tables of dialects/failures.py.
              -- IN_EVENTS is a tree of keys whose leaves name facts, and COUNTS has the facts that are numbers. In that tree EACH
              -- stands for a list's elements, and TEXT marks what the model wrote, of which only a count of tokens is kept.
              local IN_WHOLE = {stop_details = {resumption = {token = 'resumption'}}, usage = {iterations = 'iterations'}}
              local ESCAPES = {b = '\b', f = '\f', n = '\n', r = '\r', t = '\t'}

              local function closing_quote(text, at)
                while true do
                  local quote = text:find('"', at, true)
                  if not quote then return nil end
                  local before = quote - 1
                  while text:byte(before) == 92 do before = before - 1 end
                  if (quote - before) % 2 == 1 then return quote end
                  at = quote + 1
                end
              end

              -- Facts are ASCII. One byte that is not UTF-8 would make a whole batch of outcomes unreadable.
              local function unescaped(text)
                text = text:gsub('\\(.)(%x?%x?%x?%x?)', function(kind, digits)
                  if kind ~= 'u' then return (ESCAPES[kind] or kind) .. digits end
                  return string.char(math.min(tonumber(digits, 16) or 255, 255))
                end)
                return (text:gsub('[^ -~]', '?'))
              end

              -- The string or number that starts here, as text.
              local function scalar_at(text, at)
                if text:sub(at, at) ~= '"' then return text:match('^(-?%d[%d.eE+-]*)%s*[,}]', at) end
                local stop = closing_quote(text, at + 1)
                return stop and unescaped(text:sub(at + 1, stop - 1))
              end

              -- Bytes of the same classes as the character that an escape stands for.
              local function alike(kind, digits)
                if kind ~= 'u' then return (ESCAPES[kind] or kind) .. digits end
                local code = tonumber(digits, 16) or 0
                if code < 0x80 then return string.char(code) end
                if code < 0x800 then return string.char(0xC0 + math.floor(code / 0x40), 0x80) end
                if code >= 0xD800 and code < 0xE000 then return code < 0xDC00 and '\240\128' or '\128\128' end
                return string.char(0xE0 + math.floor(code / 0x1000), 0x80, 0x80)
              end

              local CLASS_OF, WEIGHT_OF = {}, {}
              for at = 0, 255 do
                CLASS_OF[at] = tonumber(BYTE_CLASSES:sub(at + 1, at + 1), 16)
                WEIGHT_OF[at] = tonumber(PAIR_WEIGHTS:sub(2 * at + 1, 2 * at + 2), 16)
              end

              -- As dialects/content/density.py counts. It goes on from the class of the byte before, so cuts change nothing.
              local function weigh(text, before)
                if text:find('\\', 1, true) then text = text:gsub('\\(.)(%x?%x?%x?%x?)', alike) end
                local parts = 0
                for at = 1, #text do
                  local class = CLASS_OF[text:byte(at)]
                  parts, before = parts + WEIGHT_OF[before * 16 + class], class
                end
                return parts, before
              end

              -- The keys are followed from the top, because a model can write the same ones in a tool's input.
              local function facts_in(json, tree, texts)
                local found, open, elements, depth, wanted, at = {}, {}, {}, 0, tree, 1
                local text_at
                while true do
                  local start, _, mark = json:find('([][{}"])', at)
                  if not start then return found end
                  at = start + 1
                  if mark == '"' then
                    local stop = closing_quote(json, at)
                    if not stop then return found end
                    at = stop + 1
                    if type(wanted) == 'table' and wanted[TEXT] and start == text_at then
                      texts[#texts + 1] = json:sub(start + 1, stop - 1)
                    end
                    local value_at = open[depth] and json:match('^%s*:%s*()', at)
                    wanted = value_at and open[depth][json:sub(start + 1, stop - 1)]
                    text_at = value_at
                    if type(wanted) == 'string' then
                      local value = wanted == 'iterations' and value_at or scalar_at(json, value_at)
                      if value and COUNTS[wanted] then value = tonumber(value) end
                      found[wanted] = value or found[wanted]
                    end
                  elseif mark == '{' or mark == '[' then
                    wanted = elements[depth] or wanted
                    local known = type(wanted) == 'table' and wanted
                    depth = depth + 1
                    open[depth], elements[depth], wanted = mark == '{' and known, mark == '[' and known and known[EACH], nil
                  else
                    depth, wanted = depth - 1, nil
                  end
                end
              end

              -- Anthropic's totals leave compactions out. This adds up their counts, from the list where `facts.iterations` points.
              local function facts_with_compactions(json, tree, texts)
                local facts = facts_in(json, tree, texts)
                local at = facts.iterations and json:match('^%[()', facts.iterations)
                while at do
                  local iteration
                  -- Anchored, or each brace that is never closed would be followed to the end.
                  iteration, at = json:match('^[%s,]*(%b{})()', at)
                  if iteration and iteration:find('"type"%s*:%s*"compaction"') then
                    for name, count in pairs(facts_in(iteration, IN_EVENTS.usage)) do
                      if COUNTS[name] then facts[COMPACTION .. name] = (facts[COMPACTION .. name] or 0) + count end
                    end
                  end
                end
                facts.iterations = nil
                return facts
              end

              local function report(answer, facts)
                for name, value in pairs(facts) do answer:streamInfo():dynamicMetadata():set(NAMESPACE, name, value) end
              end

              local function data_of(event)
                local lines, at = {}, event:sub(1, 3) == '\239\187\191' and 4 or 1
                while at <= #event do
                  local stop = event:find('\n', at, true) or #event + 1
                  if event:sub(at, at + 4) == 'data:' then lines[#lines + 1] = event:sub(at + 5, stop - 1) end
                  at = stop + 1
                end
                return table.concat(lines, '\n')
              end

              -- Each chunk goes on to the caller at once. Only a copy of the unfinished event is kept: of a huge one, its start.
              local function read_events(answer)
                local pieces, size, after_cr, after_line = {}, 0, false, false
                local counted, parts, class = {}, 0, CLASS_OF[10]
                local function keep(piece)
                  if size < LARGEST_EVENT then pieces[#pieces + 1], size = piece, size + #piece end
                end
                local function end_event()
                  local texts = {}
                  local facts = facts_with_compactions(data_of(table.concat(pieces)), IN_EVENTS, texts)
                  -- Sound comes as base64, and some servers repeat the reasoning under a second name.
                  for at, text in ipairs(facts.event == 'response.audio.delta' and {} or texts) do
                    if text ~= texts[at - 1] then
                      local more
                      more, class = weigh(text, class)
                      parts = parts + more
                    end
                  end
                  -- Some servers end with zeros for the counts that they gave at the start.
                  for name, value in pairs(facts) do
                    if COUNTS[name] and value == 0 and counted[name] then facts[name] = nil end
                    counted[name] = true
                  end
                  if facts.event == 'error' or facts.event == 'response.failed' then
                    facts.error, facts.error_code = facts.error or 'error', facts.error_code or facts.event_code
                  end
                  facts.event, facts.event_code = nil, nil
                  report(answer, facts)
                  pieces, size = {}, 0
                end
                -- After each chunk, since a caller that leaves ends this script.
                local function report_text() report(answer, {[STREAMED] = math.ceil(parts / PARTS_OF_A_TOKEN)}) end
                for chunk in answer:bodyChunks() do
                  local text = chunk:getBytes(0, chunk:length())
                  -- A line ends with CR, LF or both, and a chunk may end between the two.
                  local at = after_cr and text:sub(1, 1) == '\n' and 2 or 1
                  if text ~= '' then after_cr = text:sub(-1) == '\r' end
                  if text:find('\r', 1, true) then text = text:gsub('\r\n?', '\n') end
                  while at <= #text do
                    local stop = text:find('\n', at, true)
                    if after_line and stop == at then end_event() else keep(text:sub(at, stop)) end
                    after_line, at = stop ~= nil, (stop or #text) + 1
                  end
                  report_text()
                end
                end_event()
                report_text()
              end

              local function equals(text, word) return text == word end
              local function holds(text, word) return text:find(word, 1, true) end
              local function opens(text, word) return text:sub(1, #word) == word end

              local function says(texts, matches, words)
                for _, text in pairs(texts) do
                  for _, word in ipairs(words) do
                    if matches(text:lower(), word) then return true end
                  end
                end
              end

              local function failure_of(answer, status, exposure)
                local by_status = (STATUSES[exposure] or {})[status]
                if status >= 500 or BUSY_STATUSES[status] then return by_status or 'tier' end
                local body = TIERS_CODES[exposure] and answer:body()
                if not body then return by_status end
                -- Google wraps an error in a list. What it says may quote a prompt, so it stays out of the metadata.
                local said = facts_in(body:getBytes(0, math.min(body:length(), 16384)):gsub('^%s*%[', ''), IN_ERRORS)
                if says(said, equals, TIERS_CODES[exposure]) then return 'tier' end
                if status ~= 401 and says(said, holds, CALLERS_WORDS) then return nil end
                if says(said, opens, TIERS_OPENINGS[exposure]) then return 'tier' end
                return by_status and says(said, opens, MISSING_MODEL_OPENINGS) and 'tier' or by_status
              end

              local function judge(answer, status)
                local decided = answer:streamInfo():dynamicMetadata():get(DECISION_NAMESPACE)
                if not decided or not decided[EXPOSURE_KEY] then return end
                local facts = {[FAILURE_KEY] = failure_of(answer, status, decided[EXPOSURE_KEY])}
                for _, name in ipairs({'retry-after', 'retry-after-ms'}) do
                  facts[name] = (answer:headers():get(name) or ''):match('^[ -~]+$')
                end
                report(answer, facts)
              end

              function envoy_on_response(answer)
                local status = tonumber(answer:headers():get(':status'))
                if status >= 400 then return judge(answer, status) end
                local media_type = answer:headers():get('content-type') or ''
                if media_type:lower():find('^text/event%-stream') then return read_events(answer) end
                -- json_to_metadata has held the whole answer if it found these. It reads no list, and no value over 8 KiB.
                local found = answer:streamInfo():dynamicMetadata():get(NAMESPACE)
                -- Only the Responses API has both `input` and `cached`. It lists no compactions, and its images are large to copy.
                if not (found and (found.resumable or found.input and not found.cached)) then return end
                local body = answer:body()
                local json = body:getBytes(0, body:length())
                if found.resumable or holds(json, '"compaction"') then report(answer, facts_with_compactions(json, IN_WHOLE)) end
              end
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      jsonPath: '$..http_filters[?(@.name==''envoy.filters.http.router'')]'
      value:
        name: envoy.filters.http.header_mutation/timeout
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            request_mutations:
            - append:
                header:
                  key: x-envoy-upstream-rq-per-try-timeout-ms
                  value: '%DYNAMIC_METADATA(routed:timeout)%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: copy
      from: '/default_filter_chain/filters/0/typed_config/access_log/0'
      path: '/default_filter_chain/filters/0/typed_config/access_log/0'
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/0/filter'
      value:
        and_filter:
          filters:
          - metadata_filter:
              matcher:
                filter: routed
                path:
                - key: ticket
                value:
                  present_match: true
              match_if_key_not_found: false
          - metadata_filter:
              matcher:
                filter: routed
                path:
                - key: urgent
                value:
                  bool_match: false
              match_if_key_not_found: true
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/0/typed_config/common_config/log_name'
      value: routed
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/0/typed_config/common_config/buffer_flush_interval'
      value: '0.1s'
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/0/typed_config/common_config/buffer_size_bytes'
      value: 524288
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/1/filter'
      value:
        metadata_filter:
          matcher:
            filter: routed
            path:
            - key: urgent
            value:
              present_match: true
          match_if_key_not_found: false
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/1/typed_config/common_config/log_name'
      value: routed-urgent
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/1/typed_config/common_config/buffer_flush_interval'
      value: '0.1s'
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: routed/routed/llm
    operation:
      op: add
      path: '/default_filter_chain/filters/0/typed_config/access_log/1/typed_config/common_config/buffer_size_bytes'
      value: 0
  - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
    name: routed/routed/llm
    operation:
      op: add
      path: '/virtual_hosts/0/request_body_buffer_limit'
      value: 134217728
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: routed
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  gatewayClassName: eg
  infrastructure:
    parametersRef:
      group: gateway.envoyproxy.io
      kind: EnvoyProxy
      name: routed
  listeners:
  - name: llm
    port: 4000
    protocol: HTTP
    allowedRoutes:
      namespaces:
        from: Same
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
metadata:
  name: routed-http-llm-models-svc-cluster-local-8000-3679ca10b2
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  endpoints:
  - fqdn:
      hostname: llm.models.svc.cluster.local
      port: 8000
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: HTTPRouteFilter
metadata:
  name: routed-refuse-127949a687
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  directResponse:
    statusCode: 503
    contentType: application/json
    body:
      type: Inline
      inline: '{"type":"error","error":{"type":"api_error","code":"routed_unavailable","message":"The gateway has no route for this request, so it was not forwarded. Either the router did not decide it, or the gateway''s configuration is incomplete, or does not match the routers and their resources: run the routers'' version of `routedctl envoy-config` again, and apply all of it.","param":null}}'
    header:
      set:
      - name: retry-after
        value: '1'
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: HTTPRouteFilter
metadata:
  name: routed-rewrite-c770b00694
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  urlRewrite:
    hostname:
      type: Backend
    appendXForwardedHost: false
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: routed-undecided
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  parentRefs:
  - name: routed
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: '/'
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-refuse-127949a687
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: routed-eu-embeddings-9bb0a02720
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  parentRefs:
  - name: routed
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: eu-embeddings
      - name: proxy-connection
        value: routed-decided
    filters:
    - type: RequestHeaderModifier
      requestHeaderModifier:
        remove:
        - x-routed-tier
        - x-routed-upstream
        - proxy-connection
        - x-envoy-external-address
        - x-envoy-internal
        set:
        - name: accept-encoding
          value: identity
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        remove:
        - x-routed-decision-id
        - x-routed-outcome
        - x-routed-tier
        - x-routed-data-class
        - x-routed-observed
        - x-routed-estimated-cost
        - x-routed-lineage
        - x-routed-decision
        - access-control-allow-origin
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-rewrite-c770b00694
    backendRefs:
    - group: gateway.envoyproxy.io
      kind: Backend
      name: routed-http-llm-models-svc-cluster-local-8000-3679ca10b2
    timeouts:
      request: '0s'
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: eu-embeddings
      - name: proxy-connection
        value: routed-decided
      - name: x-routed-upstream
        type: RegularExpression
        value: '.*'
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-refuse-127949a687
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: routed-eu-large-69c0f10d47
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  parentRefs:
  - name: routed
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: eu-large
      - name: proxy-connection
        value: routed-decided
    filters:
    - type: RequestHeaderModifier
      requestHeaderModifier:
        remove:
        - x-routed-tier
        - x-routed-upstream
        - proxy-connection
        - x-envoy-external-address
        - x-envoy-internal
        set:
        - name: accept-encoding
          value: identity
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        remove:
        - x-routed-decision-id
        - x-routed-outcome
        - x-routed-tier
        - x-routed-data-class
        - x-routed-observed
        - x-routed-estimated-cost
        - x-routed-lineage
        - x-routed-decision
        - access-control-allow-origin
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-rewrite-c770b00694
    backendRefs:
    - group: gateway.envoyproxy.io
      kind: Backend
      name: routed-http-llm-models-svc-cluster-local-8000-3679ca10b2
    timeouts:
      request: '0s'
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: eu-large
      - name: proxy-connection
        value: routed-decided
      - name: x-routed-upstream
        type: RegularExpression
        value: '.*'
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-refuse-127949a687
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: routed-us-small-27f452a8c5
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  parentRefs:
  - name: routed
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: us-small
      - name: proxy-connection
        value: routed-decided
    filters:
    - type: RequestHeaderModifier
      requestHeaderModifier:
        remove:
        - x-routed-tier
        - x-routed-upstream
        - proxy-connection
        - x-envoy-external-address
        - x-envoy-internal
        set:
        - name: accept-encoding
          value: identity
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        remove:
        - x-routed-decision-id
        - x-routed-outcome
        - x-routed-tier
        - x-routed-data-class
        - x-routed-observed
        - x-routed-estimated-cost
        - x-routed-lineage
        - x-routed-decision
        - access-control-allow-origin
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-rewrite-c770b00694
    backendRefs:
    - group: gateway.envoyproxy.io
      kind: Backend
      name: routed-http-llm-models-svc-cluster-local-8000-3679ca10b2
    timeouts:
      request: '0s'
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: us-small
      - name: proxy-connection
        value: routed-decided
      - name: x-routed-upstream
        type: RegularExpression
        value: '.*'
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-refuse-127949a687
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: routed-default-0a0ae5df8c
  namespace: routed
  labels:
    routed.io/gateway: routed
spec:
  parentRefs:
  - name: routed
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: '_default'
      - name: proxy-connection
        value: routed-decided
    filters:
    - type: RequestHeaderModifier
      requestHeaderModifier:
        remove:
        - x-routed-tier
        - x-routed-upstream
        - proxy-connection
        - x-envoy-external-address
        - x-envoy-internal
        set:
        - name: accept-encoding
          value: identity
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        remove:
        - x-routed-decision-id
        - x-routed-outcome
        - x-routed-tier
        - x-routed-data-class
        - x-routed-observed
        - x-routed-estimated-cost
        - x-routed-lineage
        - x-routed-decision
        - access-control-allow-origin
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-rewrite-c770b00694
    backendRefs:
    - group: gateway.envoyproxy.io
      kind: Backend
      name: routed-http-llm-models-svc-cluster-local-8000-3679ca10b2
    timeouts:
      request: '0s'
  - matches:
    - path:
        type: PathPrefix
        value: '/'
      headers:
      - name: x-routed-tier
        value: '_default'
      - name: proxy-connection
        value: routed-decided
      - name: x-routed-upstream
        type: RegularExpression
        value: '.*'
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: routed-refuse-127949a687
