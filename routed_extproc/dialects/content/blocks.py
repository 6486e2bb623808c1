"""The types of content blocks and input items that mean more than their text. Any other type is scanned whole."""

import msgspec

from decision.vocabulary import Capability, Uninspected
from routed_extproc.dialects.body.parsing import Json, spelled
from routed_extproc.dialects.content.state import IssuedKind
from routed_extproc.dialects.limits import invalid

# Levels of nesting; the body is 1.
MESSAGE_DEPTH = 3
BLOCK_DEPTH = 5

# Text that the model reads, or further blocks.
PROSE = frozenset(
    {"content", "text", "thinking", "reasoning_content", "refusal", "summary", "title", "context", "citations"}
    | {"cited_text", "stdout", "stderr", "logs", "frames"}
)
RESULTS = frozenset({"output", "outputs", "result", "results", "error"})
# Scanned, but neither counted as a message's text nor part of a person's turn.
DETAILS = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "name", "status", "input", "arguments"})
_SPELLED_AS_EXPECTED = PROSE | RESULTS | DETAILS | {"type", "role", "tool_calls", "cache_control", "signature"}


class Seal(msgspec.Struct, frozen=True):
    """Fields that the provider encrypted or signed. They are opaque only where the provider puts them."""

    fields: tuple[str, ...]
    # None: anywhere in an assistant's message.
    depth: int | None = None
    binds: IssuedKind | None = None


class Rule(msgspec.Struct, frozen=True):
    need: Capability | None = None
    media: Uninspected | None = None
    # The fields that hold the media.
    payload: tuple[str, ...] = ()
    # Its text is a tool's output or a document, whoever's message it stands in.
    from_tool: bool = False
    is_call: bool = False
    # Only a provider writes it.
    issued: bool = False


PLAIN = Rule()
_CALL = Rule(Capability.TOOLS, is_call=True)
_RESULT = Rule(Capability.TOOLS, from_tool=True)
_DOCUMENT = Rule(from_tool=True)
_ISSUED_RESULT = Rule(from_tool=True, issued=True)
_IMAGE = Rule(Capability.VISION, Uninspected.IMAGE, ("image_url", "image", "url", "data"))
_AUDIO = Rule(Capability.AUDIO, Uninspected.AUDIO, ("input_audio", "audio_url", "data"))
_VIDEO = Rule(Capability.VISION, Uninspected.VIDEO, ("video_url", "input_video"))
_FILE = Rule(media=Uninspected.FILE, payload=("file", "file_data", "file_url"))


# A tuple, so that a `type` of any shape can be looked up in it.
TEXT_TYPES = ("text", "input_text", "output_text", "summary_text", "reasoning_text")

RULES: dict[str, Rule] = {
    **dict.fromkeys((*TEXT_TYPES, "message", "refusal"), PLAIN),
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot", "image_embeds"), _IMAGE),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), _AUDIO),
    **dict.fromkeys(("video", "video_url", "input_video", "input_video_reference"), _VIDEO),
    **dict.fromkeys(("file", "input_file", "container_upload", "document_url"), _FILE),
    **dict.fromkeys(("document", "search_result"), _DOCUMENT),
    **dict.fromkeys(("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call"), _CALL),
    **dict.fromkeys(("program", "mcp_approval_request"), _CALL),
    **dict.fromkeys(("tool_result", "function_call_output", "custom_tool_call_output"), _RESULT),
    **dict.fromkeys(("mcp_list_tools", "mcp_tool_listing"), _RESULT),
    "image_generation_call": Rule(Capability.TOOLS, Uninspected.IMAGE, ("result",), is_call=True),
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning"), Rule(Capability.REASONING, issued=True)),
    "compaction": Rule(issued=True),
    **dict.fromkeys(("web_search_result", "web_search_result_location"), _ISSUED_RESULT),
    **dict.fromkeys(("advisor_redacted_result", "encrypted_code_execution_result"), _ISSUED_RESULT),
}

# Some servers take these fields as media whatever the block's type says, or when it has none.
MEDIA_FIELDS = {
    "image": _IMAGE,
    "image_url": _IMAGE,
    "image_embeds": _IMAGE,
    "audio_url": _AUDIO,
    "input_audio": _AUDIO,
    "video_url": _VIDEO,
    "file_data": _FILE,
    "file_url": _FILE,
}


def rule_of(kind: str | None) -> Rule:
    return PLAIN if kind is None else RULES.get(kind) or _rule_by_name(kind)


def _rule_by_name(kind: str) -> Rule:
    """Providers add tools all the time, and name their calls and results alike."""
    if kind.endswith(("_call", "_tool_use")):
        return _CALL
    if kind.endswith(("_output", "_result")):
        return _RESULT
    return PLAIN


def role_and_type(block: dict[str, Json]) -> tuple[str | None, str | None]:
    if _SPELLED_AS_EXPECTED.issuperset(block):
        role, kind = block.get("role"), block.get("type")
    else:
        role, kind = _only(spelled(block, "role")), _only(spelled(block, "type"))
    return role if type(role) is str else None, kind if type(kind) is str else None


def _only(spellings: list[Json]) -> Json:
    if len(spellings) > 1:
        raise invalid(
            "A message or block spells `role` or `type` in two letter cases. "
            "Parsers differ on which one counts: send it once."
        )
    return spellings[0] if spellings else None
