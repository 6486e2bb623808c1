"""Runs `routedctl` in this process."""

from typer.testing import CliRunner

from routed_extproc.cli.ctl import main


def routedctl(*arguments):
    return CliRunner().invoke(main.app_for(arguments[0]), list(map(str, arguments)), catch_exceptions=False)
