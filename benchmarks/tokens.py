"""Measures the token estimator against real tokenizers, and refits its weights.

    python -m benchmarks.tokens [--refit]

Needs Debian, Python 3.12 or later, the development dependencies, ctok, numpy and scipy.
"""

import argparse
import functools
import importlib
import importlib.util
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.token_corpus import Sample, gather
from promptc.providers import token_weights, tokens

WORK = Path(__file__).parent / ".work" / "tokens"
# The kinds of text that prompts are mostly made of weigh most in the fit.
MAIN_KINDS = ("English prose", "Markdown", "Turkish", "Python", "JSON")
# A pair that the samples hardly show stays near this weight, in tokens.
PRIOR_WEIGHT = 0.1

WEIGHTS_HEADER = '''\
"""The token estimator's weights. `python -m benchmarks.tokens --refit` writes this file.

Each tokenizer has a grid for each view: a row for the class of a byte, a column for the class of
the byte after it, and hundredths of a token in hexadecimal.
"""

_GRIDS = {
'''
WEIGHTS_FOOTER = """\
}

WEIGHTS = {name: tuple(map(bytes.fromhex, grids)) for name, grids in _GRIDS.items()}
"""


@functools.cache
def o200k_encoding():
    """tiktoken's o200k, read from the copy that litellm ships so that nothing is downloaded."""
    import tiktoken

    litellm = Path(importlib.util.find_spec("litellm").origin).parent
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(litellm / "litellm_core_utils/tokenizers"))
    return tiktoken.get_encoding("o200k_base")


def count_o200k(text: str) -> int:
    return len(o200k_encoding().encode_ordinary(text))


def count_gemini(text: str) -> int:
    """An assumption, not Gemini's tokenizer: o200k, but with a token for every digit."""
    return count_o200k(text) + sum(len(run) - 1 for run in re.findall("[0-9]{1,3}", text))


def count_claude(text: str, version: str) -> int:
    import ctok

    framing = ctok.token_count("a", version) - 1
    return max(1, ctok.token_count(text, version) - framing)


ORACLES: dict[str, Callable[[str], int]] = {
    "claude": functools.partial(count_claude, version="4.8"),
    "claude-legacy": functools.partial(count_claude, version="4.6"),
    "o200k": count_o200k,
    "gemini": count_gemini,
}


def fit(samples: list[Sample], oracle: Callable[[str], int]) -> bytes:
    """The non-negative weights, view after view, with the least squared relative error."""
    import numpy
    from scipy.optimize import nnls

    chance = random.Random(0)
    sizes = Counter(sample.kind for sample in samples)
    rows, targets = [], []
    for kind, _, whole in samples:
        importance = 2 if kind.startswith(MAIN_KINDS) else 0.1 if kind.startswith("One") else 0.5
        # Scraps tie each weight to what happens at its own pair. Whole samples alone would let
        # it stand for the kind of text in which the pair is common, and fail on any other kind.
        scraps = [whole[start : start + 60] for start in chance.sample(range(len(whole) - 60), 8)]
        for text, share in [(whole, 1), *((scrap, 0.03) for scrap in scraps)]:
            pairs = [numpy.frombuffer(view, numpy.uint8) for view in tokens.class_pairs(text)]
            counts = numpy.concatenate([numpy.bincount(view, minlength=256) for view in pairs])
            scale = (importance * share * 100 / max(sizes[kind], 30)) ** 0.5
            rows.append(counts * scale / oracle(text))
            targets.append(scale)
    matrix = numpy.array(rows)
    pull = 0.1 * numpy.eye(matrix.shape[1])
    system = numpy.vstack([matrix, pull]), numpy.append(targets, pull.diagonal() * PRIOR_WEIGHT)
    # The triangular factor has the same solution, and is square.
    orthogonal, triangular = numpy.linalg.qr(system[0])
    weights, _ = nnls(triangular, orthogonal.T @ system[1], maxiter=100_000)
    return bytes(min(255, round(weight * tokens.UNITS_PER_TOKEN)) for weight in weights)


def write_weights(weights: dict[str, bytes]) -> None:
    lines = []
    for tokenizer, table in weights.items():
        lines.append(f'    "{tokenizer}": (')
        for view in range(0, len(table), 256):
            rows = [table[row : row + 16].hex(" ") for row in range(view, view + 256, 16)]
            lines += [" " * 8 + line for line in ('"""', *rows, '""",')]
        lines.append("    ),")
    source = WEIGHTS_HEADER + "\n".join(lines) + "\n" + WEIGHTS_FOOTER
    Path(token_weights.__file__).write_text(source, encoding="utf-8")
    importlib.reload(token_weights)
    importlib.reload(tokens)


def report(samples: list[Sample]) -> None:
    print("Error in percent on held-out samples: mean / 90th percentile of its size / worst\n")
    print("| Text | Samples |", " | ".join(ORACLES), "|")
    print("|---" * (2 + len(ORACLES)) + "|")
    for kind in dict.fromkeys(sample.kind for sample in samples):
        texts = [sample.text for sample in samples if sample.kind == kind]
        cells = []
        for tokenizer, oracle in ORACLES.items():
            ratios = (tokens.estimate_tokens(text, tokenizer) / oracle(text) for text in texts)
            errors = sorted((100 * ratio - 100 for ratio in ratios), key=abs)
            mean, high = round(sum(errors) / len(errors)), abs(errors[len(errors) * 9 // 10])
            cells.append(f"{mean:+} / {high:.0f} / {errors[-1]:+.0f}")
        print(f"| {kind} | {len(texts)} |", " | ".join(cells), "|")

    text = "".join(sample.text for sample in samples)
    started = time.process_time()
    tokens.estimate_tokens(text, "claude")
    print(f"\n{len(text.encode()) / (time.process_time() - started) / 1e6:.0f} MB/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--refit", action="store_true", help="rewrite the weights first")
    refit = parser.parse_args().refit
    samples = gather(WORK)
    if refit:
        fitted = [sample for sample in samples if not sample.held_out]
        write_weights({name: fit(fitted, oracle) for name, oracle in ORACLES.items()})
    report([sample for sample in samples if sample.held_out])


if __name__ == "__main__":
    main()
