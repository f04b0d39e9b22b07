from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tokens import count_o200k
from promptc.providers.tokens import estimate_tokens

TEXTS = Path(__file__).parent / "texts"
# Counted by ctok 1.3.0, which needs Python 3.12. The fit saw none of these texts.
CLAUDE_COUNTS = {
    "english": {"claude": 197, "claude-legacy": 147},
    "turkish": {"claude": 343, "claude-legacy": 280},
    "code": {"claude": 212, "claude-legacy": 173},
    "json": {"claude": 274, "claude-legacy": 204},
}


@pytest.mark.parametrize("kind", CLAUDE_COUNTS)
def test_estimates_are_within_15_percent_of_the_tokenizers(kind):
    text = (TEXTS / f"{kind}.txt").read_text(encoding="utf-8")
    counts = {**CLAUDE_COUNTS[kind], "o200k": count_o200k(text)}
    estimates = {tokenizer: estimate_tokens(text, tokenizer) for tokenizer in counts}
    assert estimates == pytest.approx(counts, rel=0.15)


@given(st.text(st.characters()), st.text(st.characters()))
def test_more_text_is_never_fewer_tokens(text, more):
    assert estimate_tokens(text + more, "claude") >= estimate_tokens(text, "claude") >= bool(text)


def test_an_unknown_tokenizer_counts_as_o200k():
    assert estimate_tokens("Merhaba dünya", "other") == estimate_tokens("Merhaba dünya", "o200k")
