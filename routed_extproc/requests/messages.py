"""Reading messages and input items. One walker serves every API, since gateways accept each other's blocks."""

from jiter import to_json

from classifiers.texts import Source
from decision.vocabulary import Api, Capability, Uninspected
from routed_extproc.requests.blocks import MEDIA_FIELDS, MESSAGE_DEPTH, PLAIN, RULES, TEXT_TYPES, Rule, rule_by_name
from routed_extproc.requests.limits import MAX_DEPTH, MAX_MESSAGES, invalid, too_deep, too_many
from routed_extproc.requests.media import is_blob, readable_part
from routed_extproc.requests.parsing import Json, members, spelled
from routed_extproc.requests.reading import IssuedKind
from routed_extproc.requests.strings import flatten
from routed_extproc.requests.tally import TOKENS_PER_MESSAGE, Tally, tokens_in, utf8_size

_USER, _ASSISTANT, _TOOL = Source.USER, Source.ASSISTANT, Source.TOOL
_ROLES = {
    "system": Source.SYSTEM,
    "developer": Source.SYSTEM,
    "user": _USER,
    "assistant": _ASSISTANT,
    "tool": _TOOL,
    "function": _TOOL,
}
# Text that the model reads, or further blocks.
_PROSE = frozenset(
    {"content", "text", "thinking", "reasoning_content", "refusal", "summary", "title", "context", "citations"}
    | {"cited_text", "stdout", "stderr", "logs", "frames"}
)
_RESULTS = frozenset({"output", "outputs", "result", "results", "error"})
# Scanned, but neither counted as a message's text nor part of a person's turn.
_DETAILS = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "name", "status", "input", "arguments"})
_SPELLED_AS_EXPECTED = _PROSE | _RESULTS | _DETAILS | {"type", "role", "tool_calls", "cache_control", "signature"}
_BARE_BASE64 = frozenset({"data", "file_data", "result"})
# Coding agents put their own notes in the user's message.
_HARNESS_NOTES = ("<system-reminder>", "<environment_context>")


class MessageReader:
    """Sorts each message's strings into what its author wrote, what tools returned, and details."""

    __slots__ = ("_api", "_details", "_returned", "_signatures", "_source", "_tally")

    def __init__(self, api: Api, tally: Tally) -> None:
        self._api = api
        self._tally = tally
        self._source = _USER
        self._returned: list[str] = []
        self._details: list[str] = []
        self._signatures: list[str] = []

    def read_history(self, name: str, history: Json) -> None:
        if type(history) is not list:
            if type(history) is dict:
                self._read_message(name, history, MESSAGE_DEPTH - 1)
            else:
                self.read_field(name, history, _USER)
            return
        if len(history) > MAX_MESSAGES:
            raise too_many(MAX_MESSAGES, "messages")
        for index, message in enumerate(history):
            if type(message) is dict:
                self._read_message(f"{name}[{index}]", message, MESSAGE_DEPTH)
            else:
                self.read_field(f"{name}[{index}]", message, _USER, MESSAGE_DEPTH)
        for signature in self._signatures:
            self._tally.add_issued(IssuedKind.SIGNATURE, signature)

    def read_field(self, where: str, content: Json, source: Source, depth: int = 2) -> None:
        """Content that stands alone, such as a system prompt, and counts as one message."""
        if content is None or content == "" or content == []:
            return
        self._source = source
        written: list[str] = []
        self._read_content(content, written, depth)
        self._tally.tokens += TOKENS_PER_MESSAGE
        self._finish(where, written)

    def _read_message(self, where: str, message: dict[str, Json], depth: int) -> None:
        role, kind = _role_and_type(message)
        rule = PLAIN if kind is None else RULES.get(kind) or rule_by_name(kind)
        if role is not None:
            source = _ROLES.get(role, _USER)
        elif rule.is_call or rule.seals:
            source = _ASSISTANT
        elif self._is_reference(message, kind):
            return
        else:
            source = _TOOL if rule.from_tool else _USER
        self._source = source
        tally = self._tally
        if source is _ASSISTANT:
            tally.has_assistant_turn = True
        elif source is _TOOL:
            tally.needs.add(Capability.TOOLS)
        if not rule.is_call:
            tally.tokens += TOKENS_PER_MESSAGE
        written: list[str] = []
        self._read_fields(message, kind, rule, written, depth)
        if source is _USER and not self._returned:
            self._signatures.clear()  # a new turn closes the tool loop
        self._finish(where, written)

    def _is_reference(self, item: dict[str, Json], kind: str | None) -> bool:
        """Note an item reference. True if there is nothing else in it to read."""
        if self._api is not Api.RESPONSES or kind not in (None, "item_reference"):
            return False
        handles = [handle for handle in spelled(item, "id") if type(handle) is str]
        for handle in handles:
            self._tally.add_issued(IssuedKind.ITEM, handle)
        return item.keys() <= {"id", "type"} and is_blob(item.get("id")) and item.get("type") == kind

    def _finish(self, where: str, written: list[str]) -> None:
        tally, source, returned, details = self._tally, self._source, self._returned, self._details
        tally.tokens += tokens_in(utf8_size(written + returned))
        if returned:
            if not written and source is _USER:
                returned += details
                details.clear()
            tally.add_text(_TOOL, where, returned)
            returned.clear()
        if source is not _USER:
            written += details
            tally.add_text(source, where, written)
        elif written or details:
            details += [text for text in written if text.startswith(_HARNESS_NOTES) and text.rstrip().endswith(">")]
            tally.add_turn(
                where,
                [text for text in written if not (text.startswith(_HARNESS_NOTES) and text.rstrip().endswith(">"))],
            )
            if details:
                tally.add_text(source, where, details)
        details.clear()

    def _read_content(self, content: Json, out: list[str], depth: int) -> None:
        shape = type(content)
        if shape is str:
            out.append(content)
        elif shape is not list and shape is not dict:
            flatten(content, out, depth)
        elif depth > MAX_DEPTH:
            raise too_deep()
        elif shape is list:
            for block in content:
                self._read_content(block, out, depth + 1)
        else:
            kind = _role_and_type(content)[1]
            if kind in TEXT_TYPES and len(content) == 2 and type(text := content.get("text")) is str:
                out.append(text)
            else:
                rule = PLAIN if kind is None else RULES.get(kind) or rule_by_name(kind)
                self._read_fields(content, kind, rule, out, depth)

    def _read_fields(self, block: dict[str, Json], kind: str | None, rule: Rule, out: list[str], depth: int) -> None:
        if rule is not PLAIN:
            block = self._apply(rule, block, depth)
            if rule.from_tool:
                out = self._returned
                out.append("")  # even an empty result keeps the tool loop open
        free_form = kind is None and depth > MESSAGE_DEPTH
        details = out if free_form else self._details
        depth += 1
        for key, value in block.items():
            if key in _PROSE:
                self._read_content(value, out, depth)
            elif key in _DETAILS and not free_form:
                flatten(value, details, depth)
            elif type(value) is not str or not (
                (key == "role" and value in _ROLES) or (key == "type" and value in RULES)
            ):
                self._read_other_field(key, value, kind, rule, out, details, depth)

    def _apply(self, rule: Rule, block: dict[str, Json], depth: int) -> dict[str, Json]:
        """Note what the block's type means, and return the fields that are left to scan."""
        tally = self._tally
        if rule.need:
            tally.needs.add(rule.need)
        if rule.media:
            tally.add_media(rule.media)
        if rule.is_call:
            call = block if _RESULTS.isdisjoint(block) else {key: block[key] for key in block.keys() - _RESULTS}
            tally.tokens += tokens_in(len(to_json(call)))
        seal = rule.seals.get(self._api) if rule.seals else None
        if seal is None or self._source is not _ASSISTANT or seal.depth not in (None, depth):
            return block
        sealed = [field for field in seal.fields if is_blob(block.get(field))]
        # Without its ciphertext, a reasoning item's id points at the copy that the provider stored.
        handle = block.get(sealed[0] if sealed else "id")
        if seal.binds is IssuedKind.SIGNATURE and type(handle) is str:
            self._signatures.append(handle)
        elif seal.binds and type(handle) is str:
            tally.add_issued(seal.binds, handle)
        return {key: value for key, value in block.items() if key not in sealed}

    def _read_other_field(
        self, key: str, value: Json, kind: str | None, rule: Rule, out: list[str], details: list[str], depth: int
    ) -> None:
        field = key.casefold()
        if field in ("tool_calls", "function_call"):
            self._read_calls(value, depth)
        elif key in rule.payload:
            self._read_payload(key, value, depth)
        elif field in _RESULTS:
            self._read_content(value, self._returned, depth)
        elif field in _PROSE or (field == "audio" and kind is None and depth > MESSAGE_DEPTH + 1):
            self._read_content(value, out, depth)
        elif field == "source" and type(value) is dict and kind is not None:
            self._read_source(value, rule, out, depth)
        elif field in MEDIA_FIELDS and value:
            self._tally.add_media(MEDIA_FIELDS[field].media or Uninspected.FILE, MEDIA_FIELDS[field].need)
            if kind is None:
                self._read_payload(key, value, depth)
            else:
                flatten(value, self._details, depth)
        else:
            details.append(key)
            self._tally.read_unknown(value, details, depth)
            if value:
                self._note_setting(field, value, depth)

    def _note_setting(self, field: str, value: Json, depth: int) -> None:
        tally = self._tally
        if field in ("tools", "tool"):
            tally.needs.add(Capability.TOOLS)
            tally.tokens += tokens_in(len(to_json(value)))
            tally.add_tool_models(value)
        elif field in ("reasoning", "output_config") and members(value, "effort"):
            tally.effort_chosen = True
        elif field == "audio" and depth == MESSAGE_DEPTH + 1:
            tally.add_media(Uninspected.AUDIO, Capability.AUDIO)  # an earlier spoken answer, by id

    def _read_calls(self, calls: Json, depth: int) -> None:
        flatten(calls, self._details, depth)
        if calls:
            self._tally.needs.add(Capability.TOOLS)
            for call in calls if type(calls) is list else [calls]:
                self._tally.tokens += tokens_in(len(to_json(call)))

    def _read_source(self, source: dict[str, Json], rule: Rule, out: list[str], depth: int) -> None:
        """Anthropic's `source`, whose `data` is text or base64 as its type says."""
        if depth > MAX_DEPTH:
            raise too_deep()
        kind = _role_and_type(source)[1]
        is_text = kind in ("text", "content")
        if not is_text and not rule.media:
            self._tally.add_media(Uninspected.FILE)
        for key, value in source.items():
            if is_text and key.casefold() in ("data", "content"):
                self._read_content(value, out, depth + 1)
            elif key == "url" or (key == "data" and kind == "base64" and rule is not PLAIN):
                self._read_payload(key, value, depth + 1)
            else:
                self._details.append(key)
                flatten(value, self._details, depth + 1)

    def _read_payload(self, key: str, value: Json, depth: int) -> None:
        """A field that holds media which has been reported, or an object around such a field."""
        if type(value) is str:
            self._details += readable_part(value, bare_base64=key in _BARE_BASE64)
        elif type(value) is dict and depth <= MAX_DEPTH:
            for inner, member in value.items():
                if inner in ("url", "data", "file_data") and type(member) is str:
                    self._read_payload(inner, member, depth + 1)
                else:
                    self._details.append(inner)
                    flatten(member, self._details, depth + 1)
        else:
            flatten(value, self._details, depth)


def _role_and_type(block: dict[str, Json]) -> tuple[str | None, str | None]:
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
