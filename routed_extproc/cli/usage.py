"""Help screens and usage errors. Typer's own show Python types, and suggest whatever name looks alike."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from typer import TyperException
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from decision.hints import nearest

_WIDEST_NAME = 26


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if isinstance(each, TyperArgument)]
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        all_are_variables = all(each.envvar for each in self.params if isinstance(each, TyperOption))
        sections = defaultdict(list)
        for each in sorted(self.get_params(ctx), key=lambda each: isinstance(each, TyperOption)):
            assert isinstance(each, TyperArgument | TyperOption)
            heading = each.rich_help_panel or ("Arguments" if isinstance(each, TyperArgument) else "Options")
            sections[heading].append((_name(each), _description(each, with_variable=not all_are_variables)))
        _write(formatter, sections)
        if all_are_variables:
            formatter.write_paragraph()
            formatter.write_text("Each option is also a variable: --http-addr is ROUTED_HTTP_ADDR, and so on.")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            given, *_ = self.make_parser(ctx).parse_args(args[:])
        except TyperException as error:
            raise _with_own_hint(error, self.get_params(ctx)) from None
        for each in filter(_takes_paths, self.params):
            assert isinstance(each, TyperArgument | TyperOption)
            # A shell variable that is not set would otherwise stand for the working directory.
            if "" in (value if isinstance(value := given.get(each.name), list | tuple) else [value]):
                ctx.fail(f"The path for {each.get_error_hint()} is empty.")
        return super().parse_args(ctx, args)


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for name, each in self.commands.items():
            assert isinstance(each, Command | Group)
            first_sentence = re.split(r"(?<=\.)\s", each.help or "")[0]
            sections[each.rich_help_panel or "Commands"].append((name, first_sentence))
        options = [each for each in self.get_params(ctx) if isinstance(each, TyperOption)]
        _write(formatter, sections | {"Options": [(_name(each), each.help or "") for each in options]})

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except TyperException as error:
            raise _with_own_hint(error, self.get_params(ctx)) from None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            ctx.fail(f"No such command {args[0]!r}{_hint(args[0], self.commands)}")
        return super().resolve_command(ctx, args)


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    """With one column for the texts of all sections."""
    width = min(_WIDEST_NAME, max(len(name) for rows in sections.values() for name, _ in rows))
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl([(name.ljust(width), text) for name, text in rows], col_max=width)


def _name(parameter: TyperArgument | TyperOption) -> str:
    if isinstance(parameter, TyperArgument):
        return (parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs != 1)
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {_value_word(parameter)}"


def _value_word(option: TyperOption) -> str:
    """Unless the option names a word, it is the last one of the option's name: `--grace-seconds SECONDS`."""
    kind, last = option.type_descriptor, option.opts[0].rpartition("-")[2].upper()
    if option.metavar:
        return option.metavar
    if kind.choices:
        return "|".join(map(str, kind.choices))
    return "PATH" if _takes_paths(option) and last not in ("FILE", "DIR") else last


def _takes_paths(parameter: Any) -> bool:
    kind = parameter.type_descriptor
    return (kind.item_type if kind.is_variadic else kind.annotation) is Path


def _description(parameter: TyperArgument | TyperOption, with_variable: bool) -> str:
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    notes = ["required"] * parameter.required
    if default not in (None, "") and not isinstance(default, bool):
        notes.append(f"default: {default:g}" if isinstance(default, float) else f"default: {default}")
    if parameter.envvar and with_variable:
        notes.append(f"env: {parameter.envvar}")
    return f"{parameter.help} [{'; '.join(notes)}]" if notes else parameter.help or ""


def _with_own_hint(error: Any, parameters: Iterable[Any]) -> Any:
    if hasattr(error, "possibilities"):
        options = [name for each in parameters for name in (*each.opts, *each.secondary_opts) if name.startswith("--")]
        error.message, error.possibilities = error.message + _hint(error.option_name, options), None
    return error


def _hint(typed: str, names: Iterable[str]) -> str:
    meant = nearest(typed, names)
    return f". Did you mean {meant}?" if meant else ""
