"""Guesses how often an input changes, from its name and from how a template uses it."""

import re
from typing import NamedTuple

from promptc.adopt.naming import words_of
from promptc.adopt.uses import Uses
from promptc.compiler.inputs import suggests_clock

GIVEN = "given with --per"

_DAY = re.compile(r"((current|todays?|this)_)?(today|date|day|weekday|month|year)(_str|_string)?")
_SWITCH = re.compile(r"(is|has|use|enable|allow|show|include|with)_.+|.+_(enabled|mode|flag)")
_WORDS = {
    "variant": "lang language locale tone style persona model platform channel format",
    "tenant": "tenant org organization organisation company workspace cluster team brand handbook"
    " policy policies guidelines rules instructions tools toolsets functions skills catalog"
    " catalogue schema examples glossary faq",
    "session": "user username customer profile session account memory memories preferences"
    " repo repository cwd",
    "request": "question query input message messages history conversation document documents docs"
    " context text content answer response output result results request task issue ticket called"
    " diff code prompt error events",
}
_LIFETIME_OF = {word: lifetime for lifetime, words in _WORDS.items() for word in words.split()}


class Guess(NamedTuple):
    lifetime: str
    reason: str


def guess_lifetime(name: str, uses: Uses, is_boolean: bool = False) -> Guess:
    words, shape = words_of(name), uses.inputs.get(name)
    plain = "_".join(words)
    # In "user_question" and "question_language", the last word says what the value is.
    word = next((word for word in reversed(words) if word in _LIFETIME_OF), "")
    lifetime = _LIFETIME_OF.get(word)
    if name in uses.choices:
        return Guess("variant", "it chooses a file")
    if suggests_clock(name):
        return Guess("request", "named like a clock or a nonce")
    if _DAY.fullmatch(plain):
        return Guess("day", "named like today's date")
    if is_boolean or _SWITCH.fullmatch(plain):
        return Guess("variant", "it looks like a switch")
    if re.fullmatch(r"(first|last|full)_?name", plain):
        return Guess("session", "named like a person")
    if lifetime and (lifetime != "variant" or word == words[-1]):
        return Guess(lifetime, f'its name says "{word}"')
    if name in uses.sometimes_set and not (shape and "tested" in shape.signs):
        return Guess("variant", "the template sets it itself")
    if shape and name not in uses.written and not (shape.members or shape.inner):
        return Guess("variant", "it is only tested")
    return Guess("request", "nothing suggests that it lasts")
