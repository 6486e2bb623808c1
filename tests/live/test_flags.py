import pytest

from tests.support.service import KEYS, Service, run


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


def test_a_foreign_file_of_live_state_stops_the_start(tmp_path):
    with Service(tmp_path) as service:
        table = service.state / "live" / "table"
        table.parent.mkdir(parents=True)
        table.write_text("Notes of my own.")
        result = run("routed", "serve", *service.arguments(), environment=KEYS)
    assert result.returncode == 1
    assert "is not a file of live state" in result.stderr
    assert "Traceback" not in result.stderr
    assert table.read_text() == "Notes of my own."
