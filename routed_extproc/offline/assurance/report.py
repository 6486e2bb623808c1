"""A proof as one self-contained HTML page, for an auditor."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from decision.proofs.reach import UNDECLARED
from routed_extproc.offline.assurance.proving import ASSUMPTIONS, Report


def render(report: Report, policy_paths: Sequence[Path]) -> str:
    """It holds no date, so the same resources always give the same file."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template("report.html").render(
        report=report,
        paths=policy_paths,
        assumptions=ASSUMPTIONS,
        undeclared=UNDECLARED,
        version=version("routed-extproc"),
    )
