from tests.support.service import PERSONAL, PLAIN, Service, decision_of, eventually, run

LONG = "a long one " * 40_000


def hashes(folder, salt, prompts):
    with Service(folder) as service:
        service.start("--log-prompt-hashes", environment={"ROUTED_PROMPT_HASH_SALT": salt})
        ids = [decision_of(service.ask(prompt))["id"] for prompt in prompts]
        eventually(lambda: len(service.serve.events("prompt hash")) == len(prompts))
        entries = {entry["decisionId"]: entry for entry in service.serve.events("prompt hash")}
    assert set(entries[ids[0]]) == {"time", "level", "process", "logger", "message", "decisionId", "promptHash"}
    return [entries[each]["promptHash"] for each in ids]


def test_the_hash_depends_on_the_whole_text_and_on_the_salt(tmp_path):
    first, again, *others = hashes(tmp_path / "a", "pepper", (PLAIN, PLAIN, PERSONAL, LONG, LONG + "!"))
    assert first == again
    assert len({first, *others, *hashes(tmp_path / "b", "paprika", [PLAIN])}) == 5


def test_a_salt_alone_logs_nothing(tmp_path):
    with Service(tmp_path) as service:
        service.start(environment={"ROUTED_PROMPT_HASH_SALT": "pepper"}).ask(PLAIN).raise_for_status()
        service.serve.stop()  # the log is written in the background
        assert not service.serve.events("prompt hash")


def test_the_flag_needs_a_salt(tmp_path):
    with Service(tmp_path) as service:
        environment = {"XDG_STATE_HOME": str(tmp_path), "ROUTED_PROMPT_HASH_SALT": " "}
        result = run("routed", "serve", *service.arguments("--log-prompt-hashes"), environment=environment)
    assert result.returncode == 1
    assert "error: --log-prompt-hashes needs a secret in ROUTED_PROMPT_HASH_SALT" in result.stderr
