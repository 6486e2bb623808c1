"""Credentials in formats that their issuers made recognisable, private keys, and passwords in URLs.

`RULES` also has those of `secret_fields` and `secret_manifests`.
"""

import re
from urllib.parse import unquote_to_bytes

from classifiers.heuristic.pii import secret_fields, secret_manifests
from classifiers.heuristic.pii.rule import Candidate, Kind, Rule, value_around
from classifiers.heuristic.pii.secret_values import is_key, is_passphrase, is_password, is_stand_in
from classifiers.heuristic.pii.syntax import ASSIGN, START
from classifiers.heuristic.scanner import Pattern
from decision.vocabulary import Entity

_BASE62 = "[0-9A-Za-z]"
_URL_SAFE = "[0-9A-Za-z_-]"
_BASE64 = "[0-9A-Za-z+/]"
# Long enough for a key, and unlike a name that merely begins with the prefix.
_RANDOM = rf"(?:[a-z]{{1,4}}[_-])?{_URL_SAFE}{{0,12}}(?:\d[A-Za-z]|[a-z][A-Z]{{2}}){_URL_SAFE}{{16}}"

_AWS_FIELD = "(?i:(?:aws_)?secret_?access_?key)"
_AZURE_FIELD = "(?:Account|SharedAccess)Key="
_KEY_HEADER = "PRIVATE KEY(?: BLOCK)?-----"
# Between the lines of a key, also where it is a string in source code.
_LINE_BREAK = r"""(?:[\s"'+,]|\\+[nr])*"""
# The next line of a key, behind whatever a tool puts first: its number, its file, a quotation or comment sign.
# It may follow a blank line, as in PGP.
_MARGIN = r"\r?(?:\n|\\+[nr])[^\n]{1,120}?"
_PREFIXED_LINE = rf"(?:{_MARGIN}){{1,2}}?(?:{_BASE64}{{48,}}=*|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)"

# The prefix, which all text is scanned for, and what follows it.
_FORMATS = (
    ("A[KS]IA", r"[0-9A-Z]{16}\b"),  # AWS
    (_AWS_FIELD, rf" ?{ASSIGN}{_BASE64}{{40}}"),
    ("gh[pousr]_", f"{_BASE62}{{30}}"),  # GitHub
    ("github_pat_", r"\w{40}"),
    ("gl(?:pat|rt|dt|ptt|ft|cbt|oas|soat|agent)-", f"{_URL_SAFE}{{20}}"),  # GitLab
    ("sk-(?:proj|svcacct|admin|ant|or|routed)-", f"{_URL_SAFE}{{20}}"),  # OpenAI, Anthropic, OpenRouter, ours
    ("sk-", f"{_BASE62}{{20}}"),
    ("(?:gsk_|xai-|pplx-|hf_|r8_|npm_|dckr_pat_|lin_api_|ntn_|whsec_)", f"{_BASE62}{{27}}"),
    ("[sr]k_(?:live|test)_", f"{_BASE62}{{16}}"),  # Stripe
    ("AIza", f"{_URL_SAFE}{{35}}"),  # Google
    (r"(?:ya29\.|GOCSPX-)", f"{_URL_SAFE}{{24}}"),
    ("(?:xox[abeprs]|xapp)-", r"\d+-[0-9A-Za-z-]{10}"),  # Slack
    (r"hooks\.slack\.com/services/", rf"T\w+/B\w+/{_BASE62}{{20}}"),
    (r"SG\.", rf"{_URL_SAFE}{{22}}\.{_URL_SAFE}{{40}}"),  # SendGrid
    ("pypi-AgE", f"{_URL_SAFE}{{40}}"),
    ("(?:shp(?:at|ss|ca)_|do[opr]_v1_|dapi)", "[0-9a-f]{32}"),  # Shopify, DigitalOcean, Databricks
    (r"hv[sb]\.", f"{_URL_SAFE}{{24}}"),  # Vault
    ("(?:glsa_|sntry[su]_|nfp_|vcp_|phx_|figd_|tgp_v1_|dckr_oat_|CCIPAT_)", _RANDOM),
    ("(?:nvapi-|tvly-|llx-|HRKU-|CFPAT-|BBDC-|PMAK-|xkeysib-|SWMTKN-1-|sq0(?:atp|csp)-)", _RANDOM),
    ("(?:pscale_(?:tkn|pw|oauth)_|tskey-(?:api|auth|client)-|cf[au]t_)", _RANDOM),
    ("(?:glc|ops)_eyJ", f"{_URL_SAFE}{{40}}"),  # Grafana Cloud, 1Password
    ("AT[AC]TT3x", f"{_URL_SAFE}{{40}}"),  # Atlassian
    ("(?:AKCp|cmVmdGtuO)", f"{_BASE62}{{50}}"),  # JFrog
    ("(?:ABSKQmVk|bedrock-api-key-YmVk)", f"{_BASE64}{{28}}"),  # Amazon Bedrock
    ("(?:pul-|sq[apu]_|sbp_|sgp_|rubygems_|shppa_)", "[0-9a-f]{32}"),  # Pulumi, Sonar, Supabase, Sourcegraph, RubyGems
    (r"dp\.(?:pt|st|ct|sa)\.", f"{_BASE62}{{40}}"),  # Doppler
    (r"dt0[cs]\d\d\.", r"[0-9A-Z]{24}\.[0-9A-Z]{32}"),  # Dynatrace
    ("NRAK-", "[0-9A-Z]{27}"),  # New Relic
    ("LTAI", rf"{_BASE62}{{20}}\b"),  # Alibaba
    ("1//0", f"{_URL_SAFE}{{60}}"),  # Google's refresh token
    (r"discord(?:app)?\.com/api/webhooks/", rf"\d+/{_URL_SAFE}{{40}}"),
    (_AZURE_FIELD, f"{_BASE64}{{40}}"),  # Azure
    ("AGE-SECRET-KEY-1", "[0-9A-Z]{58}"),
    ("eyJ", rf"{_URL_SAFE}{{10,}}\.eyJ{_URL_SAFE}{{10}}"),  # a JSON Web Token
    # Code that only mentions the header holds no key.
    (_KEY_HEADER, rf"(?:{_LINE_BREAK}(?:{_BASE64}{{16}}|MI[GHI]|Proc-Type|Version:|Comment:)|{_PREFIXED_LINE})"),
    ("PuTTY-User-Key-File-", r"\d: (?:ssh|ecdsa)-"),
)
_PREFIXES = "|".join(prefix for prefix, _ in _FORMATS)

# The formats say how a secret begins. These patterns find its end.
_UP_TO_THE_FOOTER = r"(?:-{0,4}[^\x00-])*-{5,}END [A-Z0-9 ]*-----"
_KEY_LINE = rf"(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*|(?:MI[GHI]|{_BASE64}{{16}}){_BASE64}*=*|{_BASE64}+=+"
_KEY_LINES = rf"(?:{_PREFIXED_LINE}|{_LINE_BREAK}(?:{_KEY_LINE}))+"
_PRIVATE_KEY = rf"(?:-*BEGIN [A-Z0-9 ]*)?{_KEY_HEADER}(?:{_UP_TO_THE_FOOTER}|{_KEY_LINES})"
_PUTTY_LINE = rf"[\w-]+: [^\n\\]*|{_BASE64}{{16,}}=*"
_PUTTY_KEY = rf"PuTTY-User-Key-File-\d: (?:[^\x00]*?Private-MAC: \w+|[\w-]+(?:{_LINE_BREAK}(?:{_PUTTY_LINE}))*)"
_TOKEN = (
    rf"(?:eyJ|ya29\.|SG\.|dt0|glpat-)(?:\.?{_URL_SAFE})+|(?:hooks\.slack|discord(?:app)?)\.com[\w/-]+"
    rf"|(?:ABSK|bedrock-api-key-|AT[AC]TT|(?:glc|ops|sntrys)_eyJ)[\w+/=-]+|(?:{_PREFIXES}){_URL_SAFE}+"
)
_WHOLE = value_around(
    rf"{START}(?:(?:{_AWS_FIELD} ?{ASSIGN}|{_AZURE_FIELD})({_BASE64}+=*)|({_PRIVATE_KEY}|{_PUTTY_KEY}|{_TOKEN}))",
    before=32,
    after=1 << 16,
)


def _is_no_placeholder(candidate: Candidate) -> bool:
    value = candidate.value.lower()
    if value.startswith(b"private key"):  # a margin may name a file such as example.com.key
        value = re.split(rb"[^a-z0-9+/]", value.rstrip(b"="))[-1]
    return not any(mark in value for mark in (b"xxxxxxxx", b"your", b"example"))


_LOGIN = r"(?:://[^\s:/@]*:|oracle:thin:\w+/)"


def _is_a_password(candidate: Candidate) -> bool:
    """Documentation uses plain words, and templates use variables."""
    value = unquote_to_bytes(candidate.value)
    is_mixed_case = value[1:] not in (value[1:].lower(), value[1:].upper())
    is_made_up = is_mixed_case or any(map(value.count, b"0123456789!#%&*+/?@^"))
    is_chosen = is_password(value) if len(candidate.value) < 8 else is_made_up or is_passphrase(value)
    return is_chosen and not is_stand_in(value) and not is_stand_in(candidate.value)


RULES = (
    Rule(
        Entity.SECRET,
        rf"{_LOGIN}[^\s/@]+@",
        Pattern(rf"""{_LOGIN}([^\s/"',]{{6,128}})@[\w\[/]"""),
        _is_a_password,
        group=1,
        kind=Kind.SHAPES,
    ),
    Rule(
        Entity.SECRET,
        f"{START}(?:{_PREFIXES})",
        Pattern(START + "(" + "|".join(prefix + rest for prefix, rest in _FORMATS) + ")"),
        _is_no_placeholder,
        group=1,
        cost=3,
        extent=_WHOLE,
    ),
    # Git hosts take a token as the user. Sentry's public keys are shorter.
    Rule(
        Entity.SECRET,
        r"://[0-9A-Za-z]+(?::x-oauth-basic|:)?@",
        Pattern(r"://([0-9A-Za-z]{40,128})(?::x-oauth-basic|:)?@"),
        lambda found: is_key(found.value),
        group=1,
        kind=Kind.SHAPES,
    ),
    Rule(Entity.SECRET, r"@tcp\(", Pattern(r"""\w:([^\s/"':]{8,128})@tcp\("""), _is_a_password, group=1),  # Go's MySQL
    # Where the prefix is too short to tell, or the mark stands inside: Telegram, Entra ID, Terraform Cloud.
    Rule(
        Entity.SECRET,
        r":AA[\w-]{8}|Q~|\.atlasv1\.",
        Pattern(r"(\d{8,10}:AA[\w-]{33}|[\w~.-]{3}[78]Q~[\w~.-]{31,34}|\w{14}\.atlasv1\.[\w-]{60,70})"),
        _is_no_placeholder,
    ),
    *secret_fields.RULES,
    *secret_manifests.RULES,
)
