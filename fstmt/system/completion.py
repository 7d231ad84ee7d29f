"""Completing a translation whose beginning a user has typed (Barrachina et al. 2009).

The model may be unable to write that prefix, so it is matched with the lattice of translations by edit distance.
"""

from dataclasses import replace

from fstmt.cascade.model import Model
from fstmt.cascade.results import Options
from fstmt.cascade.stored_text import list_memories, split_target_words
from fstmt.cascade.translate import translate_block
from fstmt.fst.prefix_matching import find_continuation
from fstmt.text.messages import parse_line
from fstmt.text.placeholders import Code

_BEAM, _EXPANSIONS = 10.0, 200


def complete_translation(model: Model, source: str, prefix: str) -> str:
    """`prefix` unchanged, followed by its best continuation. Its last word may be completed unless a space ends it."""
    if any(isinstance(piece, Code) and piece.text.startswith("<") for piece in parse_line(source)):
        model = model.derive(_read_tags_as_words)  # or else they would not be in the lattice
    text, lattice = model.text, translate_block(model.derive(_widen_search), [source], Options(lattice=True))[0].lattice
    assert lattice
    typed = split_target_words(model, prefix)
    lowered = [word.lower() for word in typed]
    ending, rest = find_continuation(lattice.without_epsilons(), lowered, unfinished=prefix[-1:].isalnum())
    typed[-1:] = [word + ending for word in typed[-1:]]
    source = text.accelerators.strip_source(source) if text.accelerators else source  # the typist places the mark
    head, whole = text.restore(typed, source), text.restore([*typed, *rest], source)
    # Later words may change how earlier ones are written, but only by their spacing and case.
    position, letters = 0, len("".join(head.split()))
    while letters and position < len(whole):
        letters, position = letters - (not whole[position].isspace()), position + 1
    tail = ending + whole[position:]
    return prefix + (tail.lstrip() if prefix[-1:].isspace() else tail)


def _read_tags_as_words(model: Model) -> Model:
    return model.with_protection(False)


def _widen_search(model: Model) -> Model:
    """Memories are left out, as a stored translation would replace the lattice."""
    memories = set(map(id, list_memories(model)))
    model = model.keep_components(lambda component: id(component) not in memories)
    return replace(model, search=replace(model.search, beam=_BEAM, expansions=_EXPANSIONS))
