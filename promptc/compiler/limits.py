"""How much a template may ask of a build. Work is counted, never timed, so all machines agree."""

from promptc.diagnostics.model import Refusal, Span, error

MAX_TOKENS_PER_FILE = 300_000
# Of tags and expressions within one file.
MAX_SYNTAX_DEPTH = 64
MAX_BRANCHES = 256
# Of includes, imports, parents, blocks and macro calls.
MAX_CALL_DEPTH = 100
# The program that is left has to fit within the limits of Python's own compiler.
MAX_RUN_TIME_LOOP_DEPTH = 16
MAX_PROGRAM_DEPTH = 90
# A prompt also gets steps in proportion to its data, so that a large table can be looped over.
BASE_STEPS = 1_000_000
STEPS_PER_DATA_ITEM = 8
MAX_COMBINATIONS = 4096


def exceeded(span: Span, message: str, help: str) -> Refusal:
    return Refusal(error("limit-exceeded", span, message, help))
