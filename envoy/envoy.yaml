# Made by `routedctl envoy-config`. Make it again when a tier or an upstream changes.
static_resources:
  listeners:
  - name: routed
    address:
      socket_address:
        address: '127.0.0.1'
        port_value: 4000
    enable_reuse_port: false
    per_connection_buffer_limit_bytes: 34603008
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: routed
          use_remote_address: true
          skip_xff_append: true
          generate_request_id: false
          request_headers_timeout: '30s'
          request_timeout: '300s'
          stream_idle_timeout: '4500s'
          http_protocol_options:
            accept_http_10: true
            ignore_http_11_upgrade:
            - prefix: TLS/
          http2_protocol_options:
            initial_stream_window_size: 34603008
            initial_connection_window_size: 34603008
            max_concurrent_streams: 256
          upgrade_configs:
          - upgrade_type: websocket
          early_header_mutation_extensions:
          - name: envoy.http.early_header_mutation.header_mutation
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove: x-routed-tier
              - remove: x-routed-upstream
              - remove_on_match:
                  key_matcher:
                    prefix: x-envoy
          http_filters:
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
          local_reply_config:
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
          route_config:
            name: routed
            request_headers_to_remove:
            - x-routed-tried
            response_headers_to_remove:
            - x-routed-offer
            - x-routed-failed
            - x-routed-retry
            virtual_hosts:
            - name: routed
              domains:
              - '*'
              request_body_buffer_limit: 34603008
              routes:
              - match:
                  prefix: '/'
                route:
                  cluster: routed_attempts
                  timeout: '0s'
                  retry_policy:
                    retry_on: retriable-headers
                    retriable_headers:
                    - name: x-routed-retry
                      present_match: true
                    num_retries: 4
                    retry_back_off:
                      base_interval: '0.001s'
    traffic_direction: INBOUND
  - name: routed_attempts
    internal_listener: {}
    per_connection_buffer_limit_bytes: 34603008
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: routed_attempts
          use_remote_address: true
          skip_xff_append: true
          generate_request_id: false
          normalize_path: true
          merge_slashes: true
          stream_idle_timeout: '900s'
          upgrade_configs:
          - upgrade_type: websocket
          early_header_mutation_extensions:
          - name: envoy.http.early_header_mutation.header_mutation
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove: x-routed-tier
              - remove: x-routed-upstream
              - remove_on_match:
                  key_matcher:
                    prefix: x-envoy
          http_filters:
          - name: envoy.filters.http.header_to_metadata
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
              request_rules:
              - header: x-routed-tried
                remove: true
                on_header_present:
                  metadata_namespace: routed.attempt
                  key: tried
                on_header_missing:
                  metadata_namespace: routed.attempt
                  key: tried
                  value: none
          - name: envoy.filters.http.lua/failed
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              default_source_code:
                inline_string: |
                  local FAILED = "x-routed-failed"
                  local NAMESPACE = "routed.answer"
                  local FAILURE_KEY = "failure"
                  -- Marks an answer that is its tier's failure, for failover.lua. The mark holds the body, since Envoy drops that for a
                  -- retry, and version 1.36 crashes if the filter that asks for one waits for it.
                  local LARGEST = 32768

                  -- JSON has been held to its end already. Any other answer may never end.
                  local function escaped_json(answer)
                    local is_json = (answer:headers():get('content-type') or ''):lower():find('^application/json')
                    local body = is_json and answer:body()
                    if not body or body:length() > LARGEST then return '' end
                    local text = body:getBytes(0, body:length())
                    text = text:gsub('[^ -$&-~]', function(each) return ('%%%02x'):format(each:byte()) end)
                    return #text <= LARGEST and text or ''
                  end

                  function envoy_on_response(answer)
                    answer:headers():remove(FAILED)
                    if tonumber(answer:headers():get(':status')) < 400 then return end
                    local judged = answer:streamInfo():dynamicMetadata():get(NAMESPACE)
                    if judged and judged[FAILURE_KEY] then
                      local body = escaped_json(answer)
                      answer:headers():replace(FAILED, '[' .. body .. ']')
                    end
                  end
          - name: envoy.filters.http.buffer
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer
              max_request_bytes: 33554432
          - name: envoy.filters.http.ext_proc
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
              grpc_service:
                envoy_grpc:
                  cluster_name: routed_extproc
                retry_policy:
                  retry_on: connect-failure,refused-stream,unavailable,reset
                  num_retries: 2
                  retry_back_off:
                    base_interval: '0.025s'
                  retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                  host_selection_retry_max_attempts: 5
              failure_mode_allow: false
              message_timeout: '10s'
              processing_mode:
                request_header_mode: SEND
                request_body_mode: BUFFERED
                request_trailer_mode: SEND
                response_header_mode: SEND
                response_body_mode: STREAMED
                response_trailer_mode: SEND
              mutation_rules:
                disallow_is_error: true
              metadata_options:
                receiving_namespaces:
                  untyped:
                  - routed
                forwarding_namespaces:
                  untyped:
                  - routed.attempt
          - name: envoy.filters.http.header_mutation/timeout
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
              mutations:
                request_mutations:
                - append:
                    header:
                      key: x-envoy-upstream-rq-per-try-timeout-ms
                      value: '%DYNAMIC_METADATA(routed:timeout)%'
                    append_action: OVERWRITE_IF_EXISTS_OR_ADD
          - name: envoy.filters.http.lua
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
          - name: envoy.filters.http.json_to_metadata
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
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
          local_reply_config:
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
          access_log:
          - name: envoy.access_loggers.http_grpc
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
              common_config:
                log_name: routed
                grpc_service:
                  envoy_grpc:
                    cluster_name: routed_outcomes
                transport_api_version: V3
                buffer_flush_interval: '0.1s'
                buffer_size_bytes: 524288
            filter:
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
          - name: envoy.access_loggers.http_grpc
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
              common_config:
                log_name: routed-urgent
                grpc_service:
                  envoy_grpc:
                    cluster_name: routed_outcomes
                transport_api_version: V3
                buffer_flush_interval: '0.1s'
                buffer_size_bytes: 0
            filter:
              metadata_filter:
                matcher:
                  filter: routed
                  path:
                  - key: urgent
                  value:
                    present_match: true
                match_if_key_not_found: false
          access_log_options:
            access_log_flush_interval: '3s'
          route_config:
            name: routed
            request_headers_to_remove:
            - x-routed-tier
            - x-routed-upstream
            - proxy-connection
            - x-envoy-external-address
            - x-envoy-internal
            response_headers_to_remove:
            - x-routed-decision-id
            - x-routed-outcome
            - x-routed-tier
            - x-routed-data-class
            - x-routed-observed
            - x-routed-estimated-cost
            - x-routed-lineage
            - x-routed-decision
            - access-control-allow-origin
            response_headers_to_add:
            - header:
                key: x-routed-decision-id
                value: '%DYNAMIC_METADATA(routed:x-routed-decision-id)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-outcome
                value: '%DYNAMIC_METADATA(routed:x-routed-outcome)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-tier
                value: '%DYNAMIC_METADATA(routed:x-routed-tier)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-data-class
                value: '%DYNAMIC_METADATA(routed:x-routed-data-class)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-observed
                value: '%DYNAMIC_METADATA(routed:x-routed-observed)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-estimated-cost
                value: '%DYNAMIC_METADATA(routed:x-routed-estimated-cost)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-lineage
                value: '%DYNAMIC_METADATA(routed:x-routed-lineage)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - header:
                key: x-routed-decision
                value: '%DYNAMIC_METADATA(routed:x-routed-decision)%'
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            request_headers_to_add:
            - header:
                key: accept-encoding
                value: identity
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
            virtual_hosts:
            - name: routed
              domains:
              - '*'
              request_body_buffer_limit: 134217728
              routes:
              - name: eu-embeddings/any
                match:
                  prefix: '/'
                  headers:
                  - name: x-routed-tier
                    string_match:
                      exact: eu-embeddings
                  - name: x-routed-upstream
                    present_match: false
                route:
                  cluster: http_127.0.0.1_8000
                  timeout: '0s'
                  host_rewrite_literal: '127.0.0.1:8000'
                response_headers_to_add:
                - header:
                    key: x-routed-offer
                    value: '[%DYNAMIC_METADATA(routed:offer)%]'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: eu-large/any
                match:
                  prefix: '/'
                  headers:
                  - name: x-routed-tier
                    string_match:
                      exact: eu-large
                  - name: x-routed-upstream
                    present_match: false
                route:
                  cluster: http_127.0.0.1_8000
                  timeout: '0s'
                  host_rewrite_literal: '127.0.0.1:8000'
                response_headers_to_add:
                - header:
                    key: x-routed-offer
                    value: '[%DYNAMIC_METADATA(routed:offer)%]'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: us-small/any
                match:
                  prefix: '/'
                  headers:
                  - name: x-routed-tier
                    string_match:
                      exact: us-small
                  - name: x-routed-upstream
                    present_match: false
                route:
                  cluster: http_127.0.0.1_8000
                  timeout: '0s'
                  host_rewrite_literal: '127.0.0.1:8000'
                response_headers_to_add:
                - header:
                    key: x-routed-offer
                    value: '[%DYNAMIC_METADATA(routed:offer)%]'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: '_default/any'
                match:
                  prefix: '/'
                  headers:
                  - name: x-routed-tier
                    string_match:
                      exact: '_default'
                  - name: x-routed-upstream
                    present_match: false
                route:
                  cluster: http_127.0.0.1_8000
                  timeout: '0s'
                  host_rewrite_literal: '127.0.0.1:8000'
                response_headers_to_add:
                - header:
                    key: x-routed-offer
                    value: '[%DYNAMIC_METADATA(routed:offer)%]'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - name: undecided-upgrade
                match:
                  prefix: '/'
                  headers:
                  - name: upgrade
                    present_match: true
                direct_response:
                  status: 503
                  body:
                    inline_string: '{"type":"error","error":{"type":"api_error","code":"routed_unavailable","message":"The gateway has no route for this request, so it was not forwarded. Either the router did not decide it, or the gateway''s configuration is incomplete, or does not match the routers and their resources: run the routers'' version of `routedctl envoy-config` again, and apply all of it.","param":null}}'
                response_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
                - header:
                    key: retry-after
                    value: '1'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
                typed_per_filter_config:
                  envoy.filters.http.buffer:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.buffer.v3.BufferPerRoute
                    disabled: true
              - name: undecided
                match:
                  prefix: '/'
                direct_response:
                  status: 503
                  body:
                    inline_string: '{"type":"error","error":{"type":"api_error","code":"routed_unavailable","message":"The gateway has no route for this request, so it was not forwarded. Either the router did not decide it, or the gateway''s configuration is incomplete, or does not match the routers and their resources: run the routers'' version of `routedctl envoy-config` again, and apply all of it.","param":null}}'
                response_headers_to_add:
                - header:
                    key: content-type
                    value: application/json
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
                - header:
                    key: retry-after
                    value: '1'
                  append_action: OVERWRITE_IF_EXISTS_OR_ADD
          codec_type: HTTP1
          delayed_close_timeout: '0.1s'
          max_request_headers_kb: 128
          common_http_protocol_options:
            max_headers_count: 200
            idle_timeout: '900s'
  clusters:
  - name: routed_extproc
    type: STATIC
    connect_timeout: '5s'
    circuit_breakers:
      thresholds:
      - max_retries: 100000
        max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
    load_assignment:
      cluster_name: routed_extproc
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: '127.0.0.1'
                port_value: 9002
    lb_policy: LEAST_REQUEST
    common_lb_config:
      healthy_panic_threshold:
        value: 1
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
    health_checks:
    - grpc_health_check: {}
      timeout: '5s'
      interval: '1s'
      no_traffic_interval: '1s'
      healthy_threshold: 1
      unhealthy_threshold: 1
  - name: routed_outcomes
    type: STATIC
    connect_timeout: '5s'
    circuit_breakers:
      thresholds:
      - max_retries: 100000
        max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
    load_assignment:
      cluster_name: routed_outcomes
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: '127.0.0.1'
                port_value: 9002
    lb_policy: LEAST_REQUEST
    common_lb_config:
      healthy_panic_threshold:
        value: 1
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
    health_checks:
    - grpc_health_check: {}
      timeout: '5s'
      interval: '1s'
      no_traffic_interval: '1s'
      healthy_threshold: 1
      unhealthy_threshold: 1
  - name: http_127.0.0.1_8000
    type: STATIC
    connect_timeout: '5s'
    circuit_breakers:
      thresholds:
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
    load_assignment:
      cluster_name: http_127.0.0.1_8000
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: '127.0.0.1'
                port_value: 8000
    upstream_connection_options:
      tcp_keepalive:
        keepalive_time: 30
        keepalive_interval: 10
        keepalive_probes: 3
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        common_http_protocol_options:
          idle_timeout: '50s'
  - name: routed_attempts
    connect_timeout: '5s'
    circuit_breakers:
      thresholds:
      - max_retries: 100000
        max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
    load_assignment:
      cluster_name: routed_attempts
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              envoy_internal_address:
                server_listener_name: routed_attempts
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http_protocol_options: {}
        common_http_protocol_options:
          max_requests_per_connection: 1
          max_headers_count: 200
          max_response_headers_kb: 128
        http_filters:
        - name: envoy.filters.http.lua
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                local TRIED = "x-routed-tried"
                local OFFER = "x-routed-offer"
                local FAILED = "x-routed-failed"
                local RETRY = "x-routed-retry"
                -- Runs between the two listeners, once for each attempt. The request's metadata lasts from one attempt to the next.
                --   OFFER  is on whatever came from a route to an upstream: "[NOTE]" if the router would have another tier, else "[]".
                --   FAILED is on an answer that is its tier's failure: "[BODY]", percent-encoded, or "[]".
                --   RETRY  has Envoy drop the answer and send the request again.
                --   TRIED  brings that NOTE back to the router.
                local KEPT = 'routed.failover'

                function envoy_on_request(request)
                  local kept = request:streamInfo():dynamicMetadata():get(KEPT)
                  if kept then request:headers():replace(TRIED, kept.note) end
                end

                local function keep(answer, note)
                  local headers, metadata = {}, answer:streamInfo():dynamicMetadata()
                  for name, value in pairs(answer:headers()) do headers[#headers + 1] = {name, value} end
                  metadata:set(KEPT, 'note', note)
                  metadata:set(KEPT, 'headers', headers)
                end

                -- An error may quote the prompt, and an access log may be sent all metadata. So what is kept lasts one attempt.
                local function take_kept(answer)
                  local metadata = answer:streamInfo():dynamicMetadata()
                  local kept = metadata:get(KEPT)
                  if kept then metadata:set(KEPT, 'headers', '') end
                  return kept and kept.headers
                end

                local function restore(answer, kept)
                  local body, headers, names = answer:body(true), answer:headers(), {}
                  for name in pairs(headers) do names[#names + 1] = name end
                  for _, name in ipairs(names) do headers:remove(name) end
                  for _, header in ipairs(kept) do headers:add(header[1], header[2]) end
                  local escaped = (headers:get(FAILED) or ''):match('^%[(.+)%]$')
                  if escaped then
                    body:setBytes((escaped:gsub('%%(%x%x)', function(digits) return string.char(tonumber(digits, 16)) end)))
                  else
                    headers:replace('content-type', 'application/json')
                    headers:remove('content-encoding')
                  end
                  headers:remove('transfer-encoding')
                  headers:replace('content-length', tostring(body:length()))
                end

                function envoy_on_response(answer)
                  local headers = answer:headers()
                  local offer, kept = headers:get(OFFER), take_kept(answer)
                  headers:remove(RETRY)
                  if not offer then
                    -- No provider was asked. If one was before, the tier on offer has gone since, and that provider has the last word.
                    return kept and restore(answer, kept)
                  end
                  local note = offer:match('^%[(.+)%]$')
                  -- Envoy's own 5xx for an answer that broke off while it was held has passed no filter.
                  if note and (headers:get(FAILED) or tonumber(headers:get(':status')) >= 500) then
                    keep(answer, note)
                    -- With this header a provider could forbid the retry.
                    headers:remove('x-envoy-ratelimited')
                    headers:replace(RETRY, '1')
                  end
                end
        - name: envoy.filters.http.upstream_codec
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
layered_runtime:
  layers:
  - name: routed
    static_layer:
      re2.max_program_size.error_level: 10000
bootstrap_extensions:
- name: envoy.bootstrap.internal_listener
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.bootstrap.internal_listener.v3.InternalListener
