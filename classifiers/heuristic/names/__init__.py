"""Finds people's names with fitted weights, where no cue presents them.

A text is cut into passages (`cutting`), and each goes through three steps:

1. A table of about half a million hashed words (`lexicon`) picks the `candidates`. An unknown word is judged by its
   spelling.
2. A logistic model reads each candidate's traits and its neighbours, and says whether it is a name here.
3. Another reads the passage's words and the name's fame, and says whether that person is a private one (`privacy`).

The weights belong to these exact features. After changing one, refit with `make names`.
"""

from classifiers.heuristic.names.detector import names_in

__all__ = ["names_in"]
