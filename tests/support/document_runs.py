"""Translating small documents with functions in the place of a model."""

import random
import re

from runs import as_run

from fstmt.core.lines import HeldFile
from fstmt.system.documents import translate_document

SYNTAX = [*"*_`[]<>&\\|\"'!~@?\n\t", "**", "](x)", "<b>", "</p>", "&amp;", "# ", "- ", "1. ", "\n\n", "    ", "<!--"]
SYNTAX += ["---", "> ", "(y)", "```", "]]>", "{{", "\\n", "\x01"]


def translate_bytes(name, data, change, languages=("", "")):
    run = as_run(lambda lines: list(map(change, lines)))
    return translate_document(HeldFile.of(name, data), run, languages=languages).data


def translate(name, text, change=str.upper):
    return translate_bytes(name, text.encode(), change).decode()


def list_messages(name, data, languages=("", "")):
    messages = []
    translate_bytes(
        name, data.encode() if isinstance(data, str) else data, lambda m: messages.append(m) or m, languages
    )
    return messages


def list_sentences(name, data):
    """What the model is given, with ¤ for each code."""
    return sorted(re.sub("[\U000f0000-\U0010ffff]", "¤", message) for message in list_messages(name, data))


def add_syntax(seed):
    """A translation that is full of what some format reads as syntax."""
    chance = random.Random(seed)

    def change(line):
        words = re.split("( )", line)
        for _ in range(3):
            words.insert(chance.choice([0, len(words), chance.randrange(len(words))]), chance.choice(SYNTAX))
        return "".join(words)

    return change
