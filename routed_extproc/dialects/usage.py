"""One reading of the token counts that APIs report in different ways."""

from collections.abc import Mapping
from typing import NamedTuple

# Writes that are kept longer, and how many times the price of plain input Anthropic and OpenAI ask for them.
LONG_WRITES = {"written_1h": 2.0, "written_12h": 2.5}
# Before a count's name: what Anthropic's compactions took, which its totals leave out.
COMPACTION = "compaction_"
_OF_COMPACTIONS = {COMPACTION + name: name for name in ("input", "output", "cache_read", "cache_write", "written_1h")}
# The facts of an answer that are numbers.
COUNTS = (
    # The chat API's input, which includes cached tokens, and its sum of input and output.
    *("prompt", "total"),
    *("input", "output"),
    # Read from the cache and written to it. OpenAI counts them within the input.
    *("cached", "written"),
    # The same by Anthropic's names, which are counted beside `input`.
    *("cache_read", "cache_write"),
    *LONG_WRITES,
    *_OF_COMPACTIONS,
)
# And Envoy's own estimate of the tokens in a stream's text.
STREAMED = "streamed"


class Usage(NamedTuple):
    # With the cached and the written tokens.
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    cache_write: int | None = None
    # The part of `cache_write` that is kept longer, and its factor.
    long_write: tuple[int, float] = (0, 0)


def usage_in(counts: Mapping[str, int]) -> Usage:
    """Servers that translate between APIs give a count under several names, and zero under those they do not use."""
    added = {name: counts.get(name, 0) + counts[own] for own, name in _OF_COMPACTIONS.items() if own in counts}
    counts = {**counts, **added}

    def first(*names: str) -> int | None:
        given = [counts[name] for name in names if name in counts]
        return next(filter(None, given), 0) if given else None

    read, output = first("prompt", "input"), first("output")
    if read is None:
        # Some servers of embeddings give only a total.
        return Usage(first("total") if output is None else None, output)
    cached, written = first("cached", "cache_read"), first("written", "cache_write")
    in_cache = (cached or 0) + (written or 0)
    # Only Anthropic's names, or more tokens in the cache than in the input, say that the input leaves them out.
    if in_cache > read or not first("prompt", "cached", "written"):
        read += in_cache
    if output is not None and first("prompt"):
        # Gemini and Grok leave reasoning out of the output, and charge for it.
        output = max(output, counts.get("total", 0) - read)
    tokens, factor = max((counts.get(name, 0), factor) for name, factor in LONG_WRITES.items())
    return Usage(read, output, cached, written, (min(tokens, written or 0), factor))
