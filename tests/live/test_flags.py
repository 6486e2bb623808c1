import pytest

from tests.support.service import run


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("valkey://:hunter2@127.0.0.1", "ROUTED_VALKEY_PASSWORD"),
        ("redis://127.0.0.1?password=hunter2", "ROUTED_VALKEY_PASSWORD"),
        ("127.0.0.1:6379", "valkey://"),
        ("valkey://:hunter2/x@127.0.0.1", "valkey://"),
    ],
)
def test_a_bad_valkey_url_is_refused_and_not_repeated(tmp_path, url, advice):
    result = run("routed", "serve", "--resources", tmp_path, "--state-dir", tmp_path, "--valkey-url", url)
    assert result.returncode == 2
    assert advice in result.stderr
    assert "hunter2" not in result.stderr
