"""The efforts that well-known models take, for tiers that do not say.

Providers change these, so what a decision used is among its facts, and this table may change freely. The
catalogue at models.dev is a good place to check a row.
"""

import re

from decision.engine.memo import per_snapshot
from decision.snapshot import Snapshot
from decision.vocabulary import Api, Effort

# A gateway that serves a model on another maker's API translates the effort itself.
_ANTHROPIC, _OPENAI = (Api.MESSAGES,), (Api.CHAT, Api.RESPONSES)
# The first row that is found in a name counts. In names, `.` and `_` are read as `-`.
_MODELS = (
    (_ANTHROPIC, r"haiku(?!-?[5-9])|claude-3|sonnet-4(?!-[6-9]\b)|opus-4(?!-[5-9]\b)", ""),
    (_ANTHROPIC, r"opus-4-5", "low medium high"),
    (_ANTHROPIC, r"(opus|sonnet)-4-6", "low medium high max"),
    (_OPENAI, r"gpt-(3|35|4|4o)\b|gpt-5-chat", ""),
    (_OPENAI, r"gpt-5-\d-chat", "medium"),
    (_OPENAI, r"gpt-5-pro", "high"),
    (_OPENAI, r"gpt-5-\d-pro", "medium high xhigh"),
    (_OPENAI, r"gpt-5(-mini|-nano)?(-20\d\d|$)", "minimal low medium high"),
    (_OPENAI, r"gpt-5-1(-20\d\d|$)", "none low medium high"),
    (_OPENAI, r"^o[134]\b|gpt-oss", "low medium high"),
    (_OPENAI, r"magistral-\w+-latest", "none high"),  # now aliases of Mistral Small and Medium
    (_OPENAI, r"(magi|code|dev|mini)stral|(mix|pix|vox)tral|mistral-(large(?!-[4-9]\b)|nemo|\w+-2[345]\d\d)", ""),
    (_OPENAI, r"mistral-(small|medium|large)", "none high"),
    (_OPENAI, r"grok-3-mini|gemini-3-pro", "low high"),
    (_OPENAI, r"grok-(3|code|4(?!-[3-9]\b|-20-multi))", ""),
)


@per_snapshot
def known_efforts(snapshot: Snapshot, api: Api) -> dict[str, tuple[Effort, ...]]:
    """By tier."""
    known: dict[str, tuple[Effort, ...]] = {}
    for tier in snapshot.tiers.values():
        name = re.sub("[._]", "-", tier.gateway_model.rpartition("/")[2].lower())
        for apis, pattern, efforts in _MODELS if tier.efforts is None else ():
            if api in apis and re.search(pattern, name):
                known.setdefault(tier.name, tuple(map(Effort, efforts.split())))
    return known
