"""Runs Jinja2's lexer and parser. Each node's `lineno` holds its offset in the file instead."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

from promptc.compiler.limits import MAX_SYNTAX_DEPTH, MAX_TOKENS_PER_FILE, exceeded
from promptc.compiler.parse.tags import PromptTags, RawToken, without_tag_line_breaks
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import Refusal, SourceFile, Span, error
from promptc.program.limits import MAX_DIGITS

_WORD = re.compile(r"[\w.]+(\(\))?")
_OPENERS = ("{{", "{%", "{#")
_REPAIR = "correct the tag; to send {{, {% or {# as text, put it between {% raw %} and {% endraw %}"


def parse(file: SourceFile, start: int, options: JinjaOptions) -> nodes.Template:
    """Parses the file from `start` on. Raises Refusal."""
    source = file.text[start:]
    if not any(opener in source for opener in _OPENERS):
        text = source if options.keep_trailing_newline else source.removesuffix("\n")
        output = nodes.Output([nodes.TemplateData(text, lineno=start)], lineno=start)
        return nodes.Template([output], lineno=start)
    environment = _environment(
        options.trim_blocks, options.lstrip_blocks, options.keep_trailing_newline
    )
    parser = Parser(environment, "")
    tokens = without_tag_line_breaks(_tokens(environment, file, start, source))
    try:
        parser.stream = TokenStream(environment.lexer.wrap(tokens), None, None)
        return nodes.Template(parser.subparse(), lineno=start)
    except TemplateSyntaxError as failure:
        raise _syntax_error(word_at(file, max(failure.lineno, start)), failure) from None
    except RecursionError:
        raise too_deep(Span(file, parser.stream.current.lineno)) from None


def word_at(file: SourceFile, offset: int) -> Span:
    word = _WORD.match(file.text, offset, offset + 80)
    return Span(file, offset, len(word[0]) if word else 1)


def too_deep(span: Span) -> Refusal:
    message = f"tags and expressions nest more than {MAX_SYNTAX_DEPTH} deep"
    return exceeded(span, message, "flatten them; `{% set %}` can name a part of an expression")


@cache
def _environment(trim_blocks: bool, lstrip_blocks: bool, keep_newline: bool) -> Environment:
    return Environment(
        trim_blocks=trim_blocks,
        lstrip_blocks=lstrip_blocks,
        keep_trailing_newline=keep_newline,
        extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do", PromptTags],
    )


def _tokens(env: Environment, file: SourceFile, start: int, source: str) -> Iterator[RawToken]:
    tokens = env.lexer.tokeniter(source, None)
    position = opened = 0
    try:
        for _, kind, text in islice(tokens, MAX_TOKENS_PER_FILE):
            # Tokens are pieces of the source, with nothing but stripped whitespace between them.
            position = source.index(text, position)
            if kind == "integer" and len(text) >= MAX_DIGITS:
                message = f"this number has {MAX_DIGITS} digits or more"
                raise exceeded(Span(file, start + position), message, "write it as text")
            if kind.endswith("_begin"):
                opened = position
            yield start + position, kind, text
            position += len(text)
        if next(tokens, None):
            message = f"the file has more than {MAX_TOKENS_PER_FILE:,} tokens of Jinja"
            repair = "move repeated text into a [data] file, and loop over it"
            raise exceeded(Span(file, start + position), message, repair)
    except TemplateSyntaxError as failure:
        # The lexer fails where it gives up, which can be far from the tag that was left open.
        raise _syntax_error(Span(file, start + opened, 2), failure) from None


def _syntax_error(span: Span, failure: TemplateSyntaxError) -> Refusal:
    message = (failure.message or "").rstrip(".")
    repair = _REPAIR
    if message.startswith("Unexpected end of template"):
        repair = "add the missing end tag"
    elif message.startswith("Encountered unknown tag"):
        repair = (
            "besides Jinja2's, the tags are system, user and assistant, each with an end tag,\n"
            "and history, cache and media, which have none"
        )
    return Refusal(error("syntax", span, message[:1].lower() + message[1:], repair))
