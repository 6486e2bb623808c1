"""Cues for the task in what a prompt looks like: source code, stack traces, formulas.

They are apart from the cues in words because symbols, letter case and long gaps would multiply that automaton's states.
"""

from classifiers.heuristic.task_rules import Cue

_SENTENCE = r"(^|[.!?:\n]\s*)"

SHAPES = (
    Cue("code", 3.0, (
        r"```(py|js|ts|java|c|go|rust|r[bs]|sh|bash|sql|html|php|kotlin|swift|ruby|diff|ya?ml)"
        r"|(?-i:\bdef\x20\w+\(|\bfunction\x20?\w*\(|\b(const|let|var)\x20(mut\x20)?\w+\x20=\x20[^0-9\s]"
        r"|#include\s?[<\x22]"
        r"|\bpublic\x20(static|class|void)|\b(fn|func)\x20\w+\(|\bfrom\x20[\w.]+\x20import\x20|console\.log|<\?php|#!/"
        r"|(^|\n)import\x20[\w{]|\bclass\x20\w+(\x20\{|\(|:\n)|SELECT\x20(\*|\w+,|\w+\x20FROM)|CREATE\x20TABLE"
        r"|INSERT\x20INTO"
        r"|Traceback\x20\(most|[a-z](Error|Exception)\b|\bat\x20[\w.$]+\(\w+\.\w+:\d|\berror(\[E|\x20TS|\x20CS)\d"
        r"|npm\x20ERR"
        r"|\bpanic:|<(div|script|html|span|button)[\s>]|\bassert\x20\w+\(|\bprint(f|ln)?\(|command\x20not\x20found)"
    )),
    Cue("code", 1.2, r"\w\.(py|jsx?|tsx?|java|go|rs|cpp|cs|rb|php|sh|sql|ya?ml|toml|css|vue|kt)\b"),
    Cue("code", 0.9, r"[;{}]\r?\n|\w\(\)|\)\s?(=>|\{)|\s(==|!=|\+=|&&|:=)\s|\w\.\w+\(|\s--[a-z]"),
    Cue("code", 0.7, r"`[\w./]|```|(?-i:\b[a-z]+_[a-z]+|\b[a-z][a-z]+[A-Z][a-z]+)"),
    Cue("reasoning", 1.3, (
        r"\d\s?[*×÷^=]\s?[-\x28\d]|\d\s[-+/x]\s\d|\d\+\d|\b\d*[xyn]\s?[-+*^=<>]\s?[\d\x28]|\b[xyn][²³]|[√∫∑≤≥π]"
        r"|\b[fg]\(x\)"
        r"|\\(frac|sqrt|int|sum)|\d\s?%\s(of|von|de|di|van|z)\s|\d (times|plus|minus|divided by) \d"
    )),
    Cue("reasoning", 1.0, r"\ba\s?\)[^\n]*\s+\(?b\s?\)|\na[.:][^\n]*\nb[.:]"),
    Cue("reasoning", 0.5, _SENTENCE + r"(if|suppose|assume|given that|let|wenn|angenommen|si|se|als|jeśli|jeżeli)\s"),
    # A sentence left open for its answer.
    Cue("reasoning", 0.8, r"\d[^\n]*\b(is|are|was|be|to)\s?[:?_.-]*$"),
    # Verbs that wrap around their object.
    Cue("summarization", 3.3, r"\b(fass(e|en)?|vat) [^.?!\n]*\b(zusammen|samen)\b"),
    Cue("extraction", 1.9, r"^(haal|zieh|ziehe|such|suche|lies) [^.?!\n]*\b(uit|heraus|raus|aus)\b"),
)  # fmt: skip
