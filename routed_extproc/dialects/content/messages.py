"""Reading messages and input items. One walker serves every API, since gateways accept each other's blocks."""

from classifiers.lanes import pause
from classifiers.texts import Source
from decision.vocabulary import Capability, Uninspected
from routed_extproc.dialects.body.parsing import Json, spelled, values_of
from routed_extproc.dialects.body.strings import flatten
from routed_extproc.dialects.content.blocks import (
    BLOCK_DEPTH,
    DETAILS,
    MEDIA_FIELDS,
    MESSAGE_DEPTH,
    PLAIN,
    PROSE,
    RESULTS,
    RULES,
    TEXT_TYPES,
    Rule,
    role_and_type,
    rule_of,
)
from routed_extproc.dialects.content.dialect import Dialect
from routed_extproc.dialects.content.held import held_in
from routed_extproc.dialects.content.media import attached, is_blob, readable_part, recognise
from routed_extproc.dialects.content.reasoning import digest_of
from routed_extproc.dialects.content.state import Held, HeldKind, IssuedKind
from routed_extproc.dialects.content.steering import tool_models
from routed_extproc.dialects.content.tally import TOKENS_PER_MESSAGE, Tally
from routed_extproc.dialects.limits import MAX_DEPTH, too_deep

_USER, _ASSISTANT, _TOOL = Source.USER, Source.ASSISTANT, Source.TOOL
_TOOLS = Capability.TOOLS
_ROLES = {
    "system": Source.SYSTEM,
    "developer": Source.SYSTEM,
    "user": _USER,
    "assistant": _ASSISTANT,
    "tool": _TOOL,
    "function": _TOOL,
}
_TOOL_LISTS = ("tools", "tool")
# A provider looks these up even in an assistant's turn. Other ids there only cite something.
_REUSED = ("container_id", "environment", "audio", *_TOOL_LISTS)
# Any other result that has an id is from one of the provider's own tools, and came in the middle of an answer.
_FROM_CALLER = {f"{tool}_call_output" for tool in ("function", "custom_tool", "computer", "local_shell", "apply_patch")}
_BARE_BASE64 = frozenset({"data", "file_data", "result"})
# Coding agents put their own notes in the user's message.
_HARNESS_NOTES = ("<system-reminder>", "<environment_context>")


class MessageReader:
    """Sorts one message's strings into what its author wrote, what tools returned, and details."""

    __slots__ = ("_details", "_dialect", "_has_result", "_returned", "_source", "_tally")

    def __init__(self, dialect: Dialect, tally: Tally) -> None:
        self._dialect = dialect
        self._tally = tally
        self._source = _USER
        self._has_result = False
        self._returned: list[str] = []
        self._details: list[str] = []

    def read(self, message: Json, depth: int) -> None:
        if type(message) is dict:
            self._read_message(message, depth)
        else:
            self.read_alone(message, _USER, depth)

    def read_alone(self, content: Json, source: Source, depth: int = 2) -> None:
        """Content that stands alone, such as a system prompt, and counts as one message."""
        if content is None or content == "" or content == []:
            return
        self._source = source
        written: list[str] = []
        self._read_content(content, written, depth)
        self._tally.count(TOKENS_PER_MESSAGE)
        self._finish(written)

    def _read_message(self, message: dict[str, Json], depth: int) -> None:
        role, kind = role_and_type(message)
        rule = rule_of(kind)
        if role is not None:
            source = _ROLES.get(role, _USER)
        elif rule.is_call or rule.issued:
            source = _ASSISTANT
        elif rule.from_tool:
            source = _TOOL
        elif self._is_reference(message, kind):
            return
        else:
            source = _USER
        self._source = source
        tally = self._tally
        if source is _ASSISTANT:
            tally.is_assistants = True
        elif source is _TOOL:
            tally.needs.add(_TOOLS)
            tally.is_assistants |= role is None and kind not in _FROM_CALLER and bool(message.get("id"))
        elif kind == "agent_message" and (sealed := _ciphertext_in(message.get("content"))):
            # As with a compaction, the history cannot do without it, and only its issuer can open it.
            tally.add_issued(IssuedKind.ENCRYPTED, sealed)
            tally.compaction, tally.is_assistants = digest_of(sealed), True
        if not rule.is_call:
            tally.count(TOKENS_PER_MESSAGE)
        written: list[str] = []
        self._read_fields(message, kind, rule, written, depth)
        self._finish(written)

    def _is_reference(self, item: dict[str, Json], kind: str | None) -> bool:
        """Note an item reference. True if there is nothing else in it to read."""
        if not self._dialect.stores_items or kind not in (None, "item_reference"):
            return False
        handles = [handle for handle in spelled(item, "id") if type(handle) is str]
        for handle in handles:
            self._tally.add_issued(IssuedKind.ITEM, handle)
        return item.keys() <= {"id", "type"} and is_blob(item.get("id")) and item.get("type") == kind

    def _finish(self, written: list[str]) -> None:
        tally, source, returned, details = self._tally, self._source, self._returned, self._details
        tally.count_text(written + returned)
        # Even an empty result keeps the tool loop open.
        has_result = self._has_result or bool(returned)
        if has_result and (source is _TOOL or (source is _USER and not written)):
            tally.add_text(_TOOL, written + returned + details)
            return
        if returned:
            tally.add_text(_TOOL, returned)
        if source is _USER:
            tally.opens_turn = not has_result
            self._add_turn(written)
        else:
            tally.add_text(source, written + details)

    def _add_turn(self, written: list[str]) -> None:
        turn: list[str] = []
        for text in written:
            is_note = text.startswith(_HARNESS_NOTES) and text.rstrip().endswith(">")
            (self._details if is_note else turn).append(text)
        self._tally.add_turn(turn)
        if self._details:
            self._tally.add_text(_USER, self._details)

    def _read_content(self, content: Json, out: list[str], depth: int) -> None:
        shape = type(content)
        if shape is not list and shape is not dict:
            flatten(content, out, depth)
            return
        if shape is list:
            depth += 1
            # An empty list has no member to be too deep.
            if depth > MAX_DEPTH + 1:
                raise too_deep()
        for block in content if shape is list else (content,):
            pause()
            if type(block) is not dict:
                self._read_content(block, out, depth)
            elif depth > MAX_DEPTH:
                raise too_deep()
            elif len(block) == 2 and block.get("type") in TEXT_TYPES and type(text := block.get("text")) is str:
                out.append(text)
            else:
                kind = role_and_type(block)[1]
                self._read_fields(block, kind, rule_of(kind), out, depth)

    def _read_fields(self, block: dict[str, Json], kind: str | None, rule: Rule, out: list[str], depth: int) -> None:
        if rule is not PLAIN:
            block = self._apply(kind, rule, block, depth)
            if rule.from_tool:
                out, self._has_result = self._returned, True
        free_form = kind is None and depth > MESSAGE_DEPTH
        details = out if free_form else self._details
        depth += 1
        for key, value in block.items():
            if type(value) is str:
                # Nearly all fields end here, without a call.
                if key in PROSE:
                    out.append(value)
                    continue
                if key in DETAILS and not free_form:
                    details.append(value)
                    continue
                if (key == "type" and value in RULES) or (key == "role" and value in _ROLES):
                    continue
            if key in DETAILS and not free_form:
                flatten(value, details, depth)
            else:
                self._read_other_field(key, value, kind, rule, out, details, depth)

    def _apply(self, kind: str | None, rule: Rule, block: dict[str, Json], depth: int) -> dict[str, Json]:
        """Note what the block's type means, and return the fields that are left to scan."""
        tally = self._tally
        if rule.need:
            tally.needs.add(rule.need)
        if rule.media:
            tally.add_media(rule.media)
            tally.add_held(held_in("block", block, depth=depth))
        if rule.is_call and depth <= BLOCK_DEPTH:
            call = block if RESULTS.isdisjoint(block) else {key: block[key] for key in block.keys() - RESULTS}
            tally.count_call(call)
            if self._dialect.stores_items and _points_at_stored_call(block):
                tally.add_held([Held(HeldKind.ASSET, block["id"])])
        seal = self._dialect.seals.get(kind or "") if rule.issued else None
        if seal is None or self._source is not _ASSISTANT or seal.depth not in (None, depth):
            return block
        sealed = [field for field in seal.fields if block.get(field) and is_blob(block[field])]
        # Without its ciphertext, a reasoning item's id points at the copy that the provider stored.
        handle = block.get(sealed[0] if sealed else "id")
        if seal.binds and type(handle) is str:
            tally.add_issued(seal.binds, handle)
            if kind == "compaction":
                tally.compaction = digest_of(handle)
            if not sealed and seal.binds is not IssuedKind.SIGNATURE:
                tally.add_held([Held(HeldKind.ASSET, handle)])
        return {key: value for key, value in block.items() if key not in sealed}

    def _read_other_field(
        self, key: str, value: Json, kind: str | None, rule: Rule, out: list[str], details: list[str], depth: int
    ) -> None:
        pause()
        field = key.casefold()
        if field in ("tool_calls", "function_call"):
            self._read_calls(value, depth)
        elif key in rule.payload:
            self._read_payload(key, value, depth)
        elif field in RESULTS:
            self._read_content(value, self._returned, depth)
        elif field in PROSE or (field == "audio" and kind is None and depth > MESSAGE_DEPTH + 1):
            self._read_content(value, out, depth)
        elif field == "source" and type(value) is dict and kind is not None:
            self._read_source(value, rule, out, depth)
        elif field in MEDIA_FIELDS and value:
            self._tally.add_media(MEDIA_FIELDS[field].media or Uninspected.FILE, MEDIA_FIELDS[field].need)
            self._tally.add_held(held_in(key, value, "block", depth))
            if kind is None:
                self._read_payload(key, value, depth)
            else:
                flatten(value, self._details, depth)
        else:
            details.append(key)
            self._tally.read_unknown(value, details, depth)
            if value:
                self._note_setting(field, value, depth)
                if self._source is not _ASSISTANT or field in _REUSED:
                    self._tally.add_held(held_in(key, value, "block", depth))
                # In an assistant's turn such fields cite a file, or hold reasoning that the provider encrypted.
                if not rule.media and self._source is not _ASSISTANT and field not in _TOOL_LISTS:
                    self._note_attachment(key, value)

    def _note_attachment(self, key: str, value: Json) -> None:
        if kind := attached(key, value):
            self._tally.add_media(kind)

    def _note_setting(self, field: str, value: Json, depth: int) -> None:
        tally = self._tally
        if field in _TOOL_LISTS:
            tally.needs.add(_TOOLS)
            tally.count_tools(value)
            tally.add_models(tool_models(value))
        elif field in ("reasoning", "output_config") and values_of(value, "effort"):
            tally.effort_chosen = True
        elif field == "audio" and depth == MESSAGE_DEPTH + 1:
            tally.add_media(Uninspected.AUDIO, Capability.AUDIO)  # an earlier spoken answer, by id

    def _read_calls(self, calls: Json, depth: int) -> None:
        if calls:
            self._tally.needs.add(_TOOLS)
        for call in calls if type(calls) is list else [calls]:
            self._read_call(call, depth + (type(calls) is list))
            if calls:
                self._tally.count_call(call)

    def _read_call(self, call: Json, depth: int) -> None:
        """The API's own keys are left out: `name` would make a person of a function."""
        if type(call) is not dict or depth > MAX_DEPTH:
            flatten(call, self._details, depth)
            return
        for key, value in call.items():
            pause()
            if key == "function":
                self._read_call(value, depth + 1)
            elif not (key == "type" and value == "function"):
                if key not in DETAILS:
                    self._details.append(key)
                flatten(value, self._details, depth + 1)

    def _read_source(self, source: dict[str, Json], rule: Rule, out: list[str], depth: int) -> None:
        """Anthropic's `source`, whose `data` is text or base64 as its type says."""
        if depth > MAX_DEPTH:
            raise too_deep()
        kind = role_and_type(source)[1]
        is_text = kind in ("text", "content")
        if not is_text and not rule.media:
            self._tally.add_media(Uninspected.FILE)
            self._tally.add_held(held_in("source", source, depth=depth))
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
            # Gateways take a PDF in the place of an image too.
            if Uninspected.FILE in self._tally.uninspected or recognise(value):
                self._tally.count_file(value)
        elif type(value) is dict and depth <= MAX_DEPTH:
            for inner, member in value.items():
                if inner in ("url", "data", "file_data") and type(member) is str:
                    self._read_payload(inner, member, depth + 1)
                else:
                    self._details.append(inner)
                    flatten(member, self._details, depth + 1)
        else:
            flatten(value, self._details, depth)


def _ciphertext_in(content: Json) -> str | None:
    for block in content if type(content) is list else ():
        pause()
        if sealed := next(filter(is_blob, values_of(block, "encrypted_content")), None):
            return str(sealed)
    return None


def _points_at_stored_call(item: dict[str, Json]) -> bool:
    """A call of one of the provider's own tools, without the result that the provider has kept for it."""
    return type(item.get("id")) is str and "call_id" not in item and not any(item.get(field) for field in RESULTS)
