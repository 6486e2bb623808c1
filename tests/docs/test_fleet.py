"""The guide to running a fleet, from start to end."""

from tests.support.manual import block_with, output_of


def test_a_snapshot_is_signed_and_verified(resources):
    keygen = block_with("docs/serving.md", "snapshot keygen").splitlines()[0]
    printed = output_of(f"{keygen}\n{block_with('docs/serving.md', 'snapshot sign')}")
    assert "valid\nrevision: 42" in printed
