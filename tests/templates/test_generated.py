"""Random templates, with their values split at random between build time and run time.

PROMPTC_EXAMPLES=20000 makes a long run of it.
"""

import copy
import os
from collections import Counter
from random import Random

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from promptc import PromptcError
from promptc.artifact.model import LIFETIMES
from tests.templates.compiling import Refused, jinja, prompt_of
from tests.templates.grammar import NAMES, VALUES, Grammar

EXAMPLES = int(os.environ.get("PROMPTC_EXAMPLES", "150"))
KINDS = {name: kind for kind, names in NAMES.items() for name in names}
ALLOW = 'allow = ["stranded-text", "volatile-before-history"]\n'
SEPARATOR = "\x01"


def check(random, outcomes):
    prelude, (first, second), partials = Grammar(random).prompt(2)
    share = random.random()
    static = {n: random.choice(VALUES[k]) for n, k in KINDS.items() if random.random() < share}
    per = {name: random.choice(LIFETIMES[1:]) for name in KINDS if name not in static}
    header = ALLOW + "[inputs]\n" + "".join(f'{n} = {{ per = "{p}" }}\n' for n, p in per.items())
    options = {
        "undefined": random.choice(["strict", "lenient"]),
        "lstrip_blocks": random.random() < 0.5,
        "trim_blocks": random.random() < 0.5,
    }
    between = random.choice(["", "{% history %}"])
    body = f"{prelude}{{% system %}}.{first}.{{% endsystem %}}{between}"
    body += f"{{% user %}}.{second}.{{% enduser %}}"
    oracle = f"{prelude}.{first}.{SEPARATOR}.{second}."
    try:
        prompt = prompt_of(body, header, static, partials, **options)
    except Refused as refusal:
        prompt, why = None, refusal
    for _ in range(3):
        inputs = {name: random.choice(VALUES[KINDS[name]]) for name in per}
        try:
            expected = jinja(oracle, copy.deepcopy(static | inputs), partials, **options)
        except Exception:
            outcomes["Jinja2 fails"] += 1
            continue
        if prompt is None:
            # A fault under a branch that these inputs skip is refused all the same.
            assert why.rules <= {"render-error", "unsupported"}, (why, body, static, partials)
            outcomes["refused"] += 1
            continue
        untouched = copy.deepcopy(inputs)
        case = (body, header, static, inputs, partials, options)
        try:
            request = prompt.render(**inputs)
        except PromptcError as error:
            raise AssertionError(case) from error
        assert request.text == expected.replace(SEPARATOR, "\n\n"), case
        assert inputs == untouched, case
        assert_prefixes_last(prompt, request, inputs, per, random, case)
        outcomes["equal"] += 1


def assert_prefixes_last(prompt, request, inputs, per, random, case):
    """A prefix is the same for all values that live less long than it claims to."""
    for index, breakpoint in enumerate(prompt.artifact.breakpoints):
        shorter = LIFETIMES[LIFETIMES.index(breakpoint.lifetime) + 1 :]
        others = {n: random.choice(VALUES[KINDS[n]]) for n in per if per[n] in shorter}
        try:
            other = prompt.render(**inputs | others)
        except PromptcError:
            continue
        assert other.prefix_hashes[index] == request.prefix_hashes[index], (case, others)


def test_a_template_renders_as_jinja2_does_or_is_refused(recwarn):
    outcomes = Counter()

    # A smaller seed is no simpler, so shrinking would only take time.
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.integers(0, 2**32))
    def run(seed):
        check(Random(seed), outcomes)

    run()
    print(outcomes)
    assert outcomes["equal"] > 10 * outcomes["refused"]
    assert outcomes["equal"] > 2 * outcomes["Jinja2 fails"]
