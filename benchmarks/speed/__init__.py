"""What the router costs, beside Envoy alone, an idle ext_proc handler and LiteLLM: `python -m benchmarks.speed`."""


class BenchmarkError(Exception):
    """No figure can be trusted. The message names the cause."""
