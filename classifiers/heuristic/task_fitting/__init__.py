"""Fits `task_words.tsv` on the project's own model-written, model-labelled prompts. Needs numpy."""
