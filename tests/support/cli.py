"""Runs commands in this process."""

from functools import cache

from typer.main import get_command
from typer.testing import CliRunner

from routed_extproc.cli import ctl, routed

PROGRAMS = {program.name: program for program in (routed.main, ctl.main)}


def invoke(program, *arguments, stdin=None):
    app = PROGRAMS[program].app_for(arguments[0])
    return CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False, prog_name=program)


def routedctl(*arguments, stdin=None):
    return invoke("routedctl", *arguments, stdin=stdin)


@cache
def commands():
    """Those of both programs, and their groups, by their words: ("routedctl", "audit", "verify")."""

    def below(words, command):
        yield words, command
        for name, each in getattr(command, "commands", {}).items():
            yield from below((*words, name), each)

    return dict(pair for name, each in PROGRAMS.items() for pair in below((name,), get_command(each.app_for(""))))
