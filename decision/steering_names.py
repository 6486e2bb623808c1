"""The names by which gateways and providers let a caller choose where a request goes."""

from enum import Enum, auto
from functools import lru_cache

_LONGEST_REMEMBERED = 64


class Role(Enum):
    UNKNOWN = auto()
    # Content, a schema, or a setting that moves nothing. What it holds is not looked at.
    INERT = auto()
    MODELS = auto()
    # Chooses an address, a provider, an account, a region or another receiver of the prompt.
    MOVES = auto()
    # More of the request's own fields, as an object or as JSON in a string.
    SETTINGS = auto()
    # The caller's own tags, likewise.
    LABELS = auto()
    TOOLS = auto()
    TOOL_TYPE = auto()
    PLUGINS = auto()


class Names:
    """Matches without regard to case, `_` and `-`. A whole name wins over a family (`a*`, `*z`), then the earlier."""

    def __init__(self, *groups: tuple[Role, str]) -> None:
        entries = [(folded(name), (role, name)) for role, names in groups for name in names.split()]
        self._whole = {key: entry for key, entry in reversed(entries) if "*" not in key}
        self._families = [(key.partition("*"), entry) for key, entry in entries if "*" in key]
        self._starts = tuple(start for (start, _, _), _ in self._families if start)
        self._ends = tuple(end for (_, _, end), _ in self._families if end)
        self._remembered = lru_cache(maxsize=512)(self._find)

    def find(self, key: str) -> tuple[Role, str]:
        """The key's role, and its name as we spell it."""
        return self._remembered(key) if len(key) <= _LONGEST_REMEMBERED else self._find(key)

    def _find(self, key: str) -> tuple[Role, str]:
        key = folded(key)
        if key in self._whole:
            return self._whole[key]
        if key.startswith(self._starts) or key.endswith(self._ends):
            return next(
                entry for (start, _, end), entry in self._families if key.startswith(start) and key.endswith(end)
            )
        return Role.UNKNOWN, ""


def folded(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "")


_CONTENT = """
    messages message input inputs prompt suffix system instructions system_instruction contents content parts instances
    documents query text texts prediction chat_history tool_results examples variables prompt_variables
    chat_template_kwargs arguments args user user_location web_search_options filters
    prompt_embeds prompt_token_ids input_ids logit_bias stop stop_sequences modalities include betas
"""
_SCHEMAS = """
    *schema response_format output_format format properties structured_outputs guided_json guided_choice
"""
_MODELS = """
    *model *models *fallbacks model_id model_name model_names target_model_names model_group deployment_name
    context_window_fallback_dict model_alias_map fallback_model_group
"""
# LiteLLM's loggers take their address and account from the request, also from its metadata.
_LOG_SINKS = """
    callbacks success_callback failure_callback
    langfuse_host langfuse_public_key langfuse_secret langfuse_secret_key
    langsmith_api_key langsmith_base_url langsmith_project langsmith_tenant_id
    arize_api_key arize_space_id arize_space_key posthog_api_key posthog_api_url posthog_host
    braintrust_api_key braintrust_host braintrust_project lunary_public_key slack_webhook_url
    humanloop_api_key wandb_api_key weave_project_id gcs_bucket_name gcs_path_service_account
    dd_api_key dd_site dd_agent_host dd_agent_port newrelic_api_key newrelic_region
    signoz_ingestion_endpoint signoz_ingestion_key
"""
# Which of a model's deployments serves, and which guardrail services get the prompt.
_DEPLOYMENT_CHOICES = "tags guardrails allowed_model_region user_api_key_auth_metadata"
_ADDRESSES = """
    api_base base_url endpoint deployment_url custom_host target_url webhook webhook_url callback_url
    headers extra_headers default_headers provider_specific_header extra_query
    *_api_base *_base_url *_endpoint *_endpoint_url *_auth_url
"""
_PROVIDERS = """
    provider providers gateway custom_llm_provider api_type azure deployment deployment_id use_litellm_proxy
    nvcf_function_id
"""
_REGIONS = "inference_geo region region_name location data_residency storage_routing *_region *_region_name"
_ACCOUNTS = """
    api_key byok credentials litellm_credential_name organization project project_id project_identifier space_id
    workspace_id tenant_id client_id client_secret use_xai_oauth user_provider_credentials
    aws_* azure_* vertex_* watsonx_* oci_* s3_* github_copilot_* *_api_key *_workspace_id
"""
_ROUTERS = """
    user_config model_list model_config specific_deployment route routing routing_config routing_strategy
    enable_tag_filtering preset prompt_id mock_timeout mock_testing_* *_router_config *_router_config_path
    metadata[* litellm_metadata[*
"""

BODY = Names(
    (Role.INERT, f"{_CONTENT} {_SCHEMAS} disable_fallbacks max_fallbacks"),
    (Role.INERT, "labels trace *_metadata base_model hf_model_name response_model"),
    (Role.TOOLS, "tools functions mcp_servers tool_config tool_choice data_sources"),
    (Role.PLUGINS, "plugins"),
    (Role.SETTINGS, "extra_body litellm_params litellm_embedding_config router_settings_override"),
    (Role.LABELS, "metadata litellm_metadata"),
    (Role.MOVES, f"{_LOG_SINKS} {_DEPLOYMENT_CHOICES} {_ACCOUNTS} {_ADDRESSES} {_PROVIDERS} {_REGIONS} {_ROUTERS}"),
    (Role.MODELS, f"{_MODELS} engine"),
)
LABELS = Names((Role.MOVES, f"{_LOG_SINKS} {_DEPLOYMENT_CHOICES}"))
# A tool's address and key are the tool's own, so only its models count.
TOOL = Names(
    (Role.INERT, f"{_CONTENT} {_SCHEMAS} function function_declarations parameters parameter_definitions"),
    (Role.TOOL_TYPE, "type"),
    (Role.INERT, "input_examples annotations meta *metadata headers env"),
    (Role.MODELS, _MODELS),
)
HEADERS = Names(
    # A gateway's own credential, tracing, caching and patience.
    (
        Role.INERT,
        """
        x-litellm-api-key x-litellm-trace-id x-litellm-session-id x-litellm-call-id x-litellm-agent-id
        x-litellm-customer-id x-litellm-end-user-id x-litellm-user-* x-litellm-spend-logs-metadata
        x-litellm-timeout x-litellm-stream-timeout x-litellm-num-retries x-litellm-keepalive-seconds
        x-litellm-enable-message-redaction x-litellm-mcp-debug
        x-portkey-api-key x-portkey-trace-id x-portkey-span-* x-portkey-parent-span-id x-portkey-cache-*
        x-portkey-request-timeout x-portkey-runtime* x-portkey-package-version x-portkey-strict-open-ai-compliance
        helicone-auth helicone-request-id helicone-user-id helicone-session-* helicone-property-* helicone-cache-*
        helicone-omit-* helicone-retry-* helicone-ratelimit-policy helicone-model-override
        cf-aig-authorization cf-aig-event-id cf-aig-cache-* cf-aig-skip-cache cf-aig-custom-cost
        cf-aig-request-timeout cf-aig-max-attempts cf-aig-retry-delay cf-aig-backoff
        x-bf-vk x-bf-session-* x-bf-cache-*
        """,
    ),
    (
        Role.MODELS,
        """
        x-model x-model-id x-model-name x-litellm-model x-ai-eg-model x-gateway-model-name x-gateway-model-name-rewrite
        ai-model-id ai-language-model-id azureml-model-deployment x-ms-model-mesh-model-name x-ms-spillover-deployment
        x-ms-oai-image-generation-deployment x-amzn-sagemaker-target-model
        """,
    ),
    (
        Role.MOVES,
        f"""
        x-litellm-tags x-litellm-* x-portkey-* helicone-* cf-aig-* x-bf-* x-ai-eg-* x-pass-* x-amzn-sagemaker-target-*
        x-amzn-sagemaker-inference-component x-gateway-destination-endpoint x-provider x-model-provider
        custom-llm-provider {_LOG_SINKS}
        """,
    ),
)

_PLAIN_HEADERS = Names((Role.INERT, "anthropic-beta anthropic-version openai-beta http-referer x-title x-request-id"))
# These fields move nothing while they hold only members that narrow the choice or have no part in it.
MEMBERS = {
    "provider": Names(
        (Role.INERT, "zdr data_collection require_parameters enforce_distillable_text ignore quantizations max_price")
    ),
    "gateway": Names(
        (Role.INERT, "zero_data_retention disallow_prompt_training hipaa_compliant caching user tags"),
        (Role.MODELS, "models"),
    ),
    **dict.fromkeys(("headers", "extra_headers", "default_headers"), _PLAIN_HEADERS),
}
# LiteLLM lets even an empty one replace a deployment's own, and then uses the provider's default address or region.
MOVES_WHEN_EMPTY = frozenset({"api_base", "litellm_credential_name", "region_name", "aws_*", "vertex_*", "watsonx_*"})
# OpenRouter picks models for these tools unless this setting names them.
SERVER_TOOL_MODELS = {
    **dict.fromkeys(("openrouter:advisor", "openrouter:subagent", "openrouter:image_generation"), "model"),
    "openrouter:fusion": "analysis_models",
}
# OpenRouter's other plugins pick a model, or hand files to another company's parser.
PLAIN_PLUGINS = ("web", "response-healing", "context-compression")
