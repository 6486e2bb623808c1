"""How much thought a prompt asks for: from its task, its length and the wording of the request."""

from classifiers.heuristic.wording import words
from decision.vocabulary import Complexity

# Points for wording. Each pattern counts once.
DEMANDS = (
    (2, words(
        "prove|proof (that|by)|derive|theorem|beweise|démontre[rz]?|prouve[rz]?|demuestra|dimostra|bewijs dat"
        "|udowodnij|wykaż",
    )),
    (1, words(
        "step[\\s-]by[\\s-]step|think (hard|carefully|deeply)|ultrathink|schritt für schritt|étape par étape"
        "|paso a paso",
        "passo (dopo |a )?passo|stap voor stap|krok po kroku",
    )),
    (1, words(
        "in[\\s-]depth|in detail|detailed|comprehensive|thorough(ly)?|rigorous(ly)?|ausführlich~|detailliert~"
        "|détaillé~",
        "approfondi~|detallad~|dettagliat~|uitgebreid~|gedetailleerd~|szczegółow~",
    )),
    (1, words(
        "trade-?offs?|pros and cons|compare and contrast|root cause|edge cases|vor- und nachteile"
        "|avantages et inconvénients",
        "ventajas y desventajas|pro e contro|voor- en nadelen|wady i zalety",
    )),
    (1, words(
        "ar[cq]h?ite[ck]tt?u+r~|distributed|concurren~|race condition|deadlock|lock-free|scalab~|fault[\\s-]toleran~",
        "optimi[sz]e|refactor~|migrate|design an?|verteilte~|distribué~|distribuid~|distribuit~|gedistribueerd~"
        "|rozproszon~",
    )),
)  # fmt: skip

_LONG_BYTES = 1500
_VERY_LONG_BYTES = 8000
# For these, a longer input is more work but no harder.
_MECHANICAL = frozenset({"summarization", "translation", "extraction"})


def complexity_of(task: str, size: int, demand_points: int) -> Complexity:
    points = demand_points + (task == "reasoning") + (size > _VERY_LONG_BYTES)
    if task not in _MECHANICAL:
        points += size > _LONG_BYTES
    if points >= 3:
        return Complexity.HIGH
    return Complexity.MEDIUM if points else Complexity.LOW
