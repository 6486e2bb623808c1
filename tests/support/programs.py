"""What a test does when a program that it needs is absent."""

import os

import pytest


def skip_unless_in_ci(reason):
    """CI installs every program, so a skip there would hide that something went untested."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
