import hmac

from tests.support.service import PERSONAL, PLAIN, Service, decision_of, eventually, run


def test_each_decision_logs_a_keyed_hash_and_its_id(tmp_path):
    prompts = (PLAIN, PERSONAL, PLAIN, "a long one " * 40_000)
    with Service(tmp_path) as service:
        service.start("--log-prompt-hashes", environment={"ROUTED_PROMPT_HASH_SALT": "pepper"})
        ids = [decision_of(service.ask(prompt))["id"] for prompt in prompts]
        eventually(lambda: len(service.serve.events("prompt hash")) == len(prompts))
        entries = service.serve.events("prompt hash")
    assert set(entries[0]) == {"time", "level", "process", "logger", "message", "decisionId", "promptHash"}
    assert {entry["decisionId"]: entry["promptHash"] for entry in entries} == {
        each: "hmac-sha256:" + hmac.new(b"pepper", prompt.encode(), "sha256").hexdigest()
        for each, prompt in zip(ids, prompts, strict=True)
    }


def test_a_salt_alone_logs_nothing(tmp_path):
    with Service(tmp_path) as service:
        service.start(environment={"ROUTED_PROMPT_HASH_SALT": "pepper"}).ask(PLAIN).raise_for_status()
        assert not service.serve.events("prompt hash")


def test_the_flag_needs_a_salt(tmp_path):
    with Service(tmp_path) as service:
        environment = {"XDG_STATE_HOME": str(tmp_path), "ROUTED_PROMPT_HASH_SALT": " "}
        result = run("routed", "serve", *service.arguments("--log-prompt-hashes"), environment=environment)
    assert result.returncode == 1
    assert "error: --log-prompt-hashes needs a secret in ROUTED_PROMPT_HASH_SALT" in result.stderr
