"""Sentences and tables written from the data, so that they stay true under other parameters."""

from rl_details.answers.sentences import (
    comparisons_table,
    finding,
    findings,
    gap,
    metric_name,
    seed_counts,
    sentence,
    verdict,
)
from rl_details.answers.text import Text, code, literal, number, paragraphs, table
from rl_details.present.prose.arms import arms_table, late_means, task
from rl_details.present.prose.origin import PROFILES, TOO_FEW, diverged, provenance
from rl_details.present.prose.sections import DID_NOT_RUN, Section, how_to_run, section, source

__all__ = [
    "DID_NOT_RUN",
    "PROFILES",
    "TOO_FEW",
    "Section",
    "Text",
    "arms_table",
    "code",
    "comparisons_table",
    "diverged",
    "finding",
    "findings",
    "gap",
    "how_to_run",
    "late_means",
    "literal",
    "metric_name",
    "number",
    "paragraphs",
    "provenance",
    "section",
    "seed_counts",
    "sentence",
    "source",
    "table",
    "task",
    "verdict",
]
