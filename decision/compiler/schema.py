"""Checks one document against its model, and words the faults for whoever wrote it."""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import takewhile
from operator import getitem
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from decision.compiler.diagnostics import Blank, Diagnostic
from decision.compiler.documents import Document, FieldPath
from decision.hints import nearest, price_meant_by, suggestion, words_of
from decision.resources.tiers import Cost

M = TypeVar("M", bound=BaseModel)

# Values of these fields may be keys that were pasted by mistake.
_NEVER_QUOTED = {"apiKeyEnv", "url", "tokenFile", "keyHeader", "aws", "query", "headers"}
# Another kind of resource has a field of this name with another meaning.
_AMBIGUOUS = {"minConfidence", "dataClass"}
_HINTS = {
    "list_type": "write a list, such as [a, b]",
    "string_type": "put the value in quotes",
    "bool_parsing": "write true or false",
    "bool_type": "write true or false",
    "int_parsing": "write digits only, without separators or units",
    "float_parsing": "write a plain number with a decimal point, such as 0.75",
    "dict_type": "indent its entries under it as `name: value`",
}


def validate(document: Document, model: type[M]) -> tuple[M | None, list[Diagnostic]]:
    problems: list[Diagnostic] = []
    data = _without_nulls(document, document.data, model, (), problems)
    try:
        resource = model.model_validate(data)
    except ValidationError as error:
        blank = {problem.field for problem in problems}
        found = (_explain(document, model, details) for details in error.errors())
        return None, problems + [problem for problem in found if problem.field not in blank]
    return None if problems else resource, problems


def validate_all(
    documents: Iterable[Document], kind: str, model: type[M]
) -> tuple[list[tuple[Document, M]], list[Diagnostic]]:
    """The valid documents of one kind, and the faults of the others of that kind."""
    valid, problems = [], []
    for document in documents:
        if isinstance(document.data, dict) and document.data.get("kind") == kind:
            resource, faults = validate(document, model)
            valid += [(document, resource)] if resource else []
            problems += faults
    return valid, problems


def _without_nulls(
    document: Document, data: Any, model: type[BaseModel], path: FieldPath, problems: list[Diagnostic]
) -> Any:
    """An explicit null means "not set". A blank is an error: it may be a rule whose value got lost."""
    if not isinstance(data, dict):
        return data
    fields, kept = _fields(model), {}
    for key, value in data.items():
        here = (*path, key)
        if value is not None or key not in fields:
            inner = fields.get(key)
            kept[key] = _without_nulls(document, value, inner, here, problems) if inner else value
        elif here[0] == "spec" and document.is_blank(here):
            problems.append(document.at(here, "error", "has no value", "give it a value, or remove the line", Blank))
    return kept


@cache
def _fields(model: type[BaseModel] | None) -> dict[str, type[BaseModel] | None]:
    """Field name -> the model of its value (or of its items), if it has one."""
    fields = model.model_fields.items() if model else ()
    return {field.alias or name: _model_in(field.annotation) for name, field in fields}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _model_at(model: type[BaseModel] | None, path: FieldPath) -> type[BaseModel] | None:
    for step in path:
        model = _fields(model).get(str(step), model)  # what is no field is a list's index or a mapping's key
    return model


def _homes(model: type[BaseModel] | None, name: str, section: FieldPath = ()) -> Iterator[FieldPath]:
    """The sections that have a field of this name."""
    for field, inner in _fields(model).items():
        if field == name:
            yield section
        yield from _homes(inner, name, (*section, field))


def _explain(document: Document, model: type[BaseModel], error: ErrorDetails) -> Diagnostic:
    path = tuple(step for step in error["loc"] if step != "[key]")
    kind, value = error["type"], error["input"]
    secret = _NEVER_QUOTED.intersection(path)
    shown = "the value" if secret or isinstance(value, dict | list) else repr(value)[:80]
    if kind == "extra_forbidden":
        message, hint = "unknown field", _hint_for_unknown(document, model, path)
    elif kind == "invalid_key":
        path = (*path[:-1], str(value))
        message, hint = "unknown field", "inside {...} a comma ends the value: write numbers as 0.75 or 128000"
    elif kind == "missing":
        message, hint = "is required", f"add `{path[-1]}`"
    elif kind == "model_type":
        message, hint = f"{shown} is not a mapping", f"its fields are: {', '.join(_fields(_model_at(model, path)))}"
    elif kind in ("enum", "literal_error"):
        choices = str(error["ctx"]["expected"]).replace(" or ", ", ").replace("'", "").split(", ")
        message, hint = f"{shown} is not accepted", suggestion(str(value), choices)
    else:
        rule = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
        message, hint = f"{shown} is not accepted: {rule}", _HINTS.get(kind, "see the field in docs/fields.md")
    return document.at(path, "error", message, hint)


def _hint_for_unknown(document: Document, model: type[BaseModel], path: FieldPath) -> str:
    name, parent = str(path[-1]), _model_at(model, path[:-1])
    siblings = _fields(parent)
    if home := _home_of_misplaced(document, model, path):
        return f"it belongs at {'.'.join(map(str, home))}; check the indentation"
    if close := nearest(name, siblings) or (parent is Cost and price_meant_by(name)):
        return f"did you mean {close!r}?"
    return f"the fields here are: {', '.join(siblings)}"


def _home_of_misplaced(document: Document, model: type[BaseModel], path: FieldPath) -> FieldPath | None:
    """A name alone may not say enough: a tier's `region` need not mean `upstream.aws.region`."""
    try:
        name, written = str(path[-1]), reduce(getitem, path[:-1], document.data)
    except KeyError:
        return None  # under a key that is no string, such as `null`, which has a fault of its own
    here, homes = tuple(step for step in path[:-1] if isinstance(step, str)), list(_homes(model, name))
    above = [key for key in takewhile(lambda key: key != name, written) if key in _fields(_model_at(model, here))]
    if above and (home := (*here, above[-1])) in homes:
        return *home, name  # indented too little
    if not here and homes == [("spec",)]:
        return "spec", name  # wherever it stands, since Kubernetes sorts the keys
    if here[:-1] in homes and isinstance(written[name], dict) and _fields(_model_at(model, here[:-1]))[name]:
        return *here[:-1], name  # a whole section, indented too much
    is_telling = len(words_of(name)) > 1 and name not in _AMBIGUOUS
    return (*homes[0], name) if is_telling and len(homes) == 1 and homes[0][:1] == ("spec",) else None
