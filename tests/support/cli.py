"""Runs `routedctl` in this process."""

from typer.testing import CliRunner

from routed_extproc.cli.ctl import build


def routedctl(*arguments):
    return CliRunner().invoke(build((arguments[0],)), list(map(str, arguments)), catch_exceptions=False)
