"""A stored translation must suit the placeholders, line breaks and tags of the text that it is used for."""

import shutil
import subprocess

import polib
import pytest

HEADER = {"Content-Type": "text/plain; charset=UTF-8", "Language": "es", "Plural-Forms": "nplurals=2; plural=n != 1;"}


def fill(system, **entry):
    catalogue = polib.POFile()
    catalogue.metadata = HEADER
    catalogue.append(polib.POEntry(**entry))
    data = system.document("a.po", data=str(catalogue).encode()).data
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "--check-format", "-f", "-o", "-", "-"], input=data, capture_output=True, check=True)
    return polib.pofile(data.decode())[0]


@pytest.mark.parametrize(
    ("source", "stored", "flags", "is_used"),
    [
        ("The %s eats %d", "%d come el %s", "c-format", False),
        ("The %s eats %d", "%2$d come el %1$s", "c-format", True),
        ("The %s eats %d", "%1$d come el %2$s", "c-format", False),
        ("The %*s eats %d", "%3$d come el %2$*1$s", "c-format", True),
        ("The %s", "El %s 100%", "c-format", False),
        ("The %s", "El %-5s 100%%", "c-format", True),
        ("The %d cats", "Los mininos", "c-format no-python-format", False),
        ("The %1 cats", "Los mininos", "qt-format", False),
        ("The %1 eats %2", "%2 come el %1", "qt-format", True),
        ("The %(a)s eats %(b)d", "%(b)d come el %(a)s", "python-format", True),
        ("The {a} cats", "Los {b} mininos", "python-brace-format", False),
        ("%B %d, %Y", "%d de %B de %Y", "python-format", True),
        ("The 50% cat", "El medio minino", "no-c-format", True),
    ],
)
def test_a_stored_translation_must_read_the_same_arguments(demo_system, source, stored, flags, is_used):
    filled = fill(demo_system.with_memory({source: stored}), msgid=source, flags=flags.split())
    assert (filled.msgstr == stored) == is_used


@pytest.mark.parametrize("stored", [("The %s eats %d.", "%d come el %s."), ("The dog sleeps.", "Duerme al 100%.")])
def test_so_must_that_of_one_sentence(demo_system, stored):
    entry = {"msgid": "The dog sleeps. The %s eats %d.", "flags": ["c-format"]}
    assert stored[1] not in fill(demo_system.with_memory([stored]), **entry).msgstr


@pytest.mark.parametrize(
    ("source", "stored", "expected"),
    [("The dog", "El can\n", "El can"), ("The dog\n", "El can", "El can\n"), ("\nThe dog", "El can", "\nEl can")],
)
def test_a_stored_translation_gets_the_line_breaks_at_its_sources_ends(demo_system, source, stored, expected):
    assert fill(demo_system.with_memory({source: stored}), msgid=source).msgstr == expected


def test_the_form_for_one_may_have_a_count_that_its_source_lacks(demo_system, tmp_path):
    entry = {"msgid": "One cat in %(place)s", "msgid_plural": "%(n)d cats in %(place)s", "flags": ["python-format"]}
    forms = {0: "%(n)d minino en %(place)s", 1: "%(n)d mininos en %(place)s"}
    memory = polib.POFile()
    memory.metadata = HEADER
    memory.append(polib.POEntry(**entry, msgstr_plural=forms))
    memory.save(str(tmp_path / "memory.po"))
    system = demo_system.with_memory(tmp_path / "memory.po")
    assert fill(system, **entry, msgstr_plural={0: "", 1: ""}).msgstr_plural == forms


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The dog <b>eats</b> fish in the garden.", "En el jardín el can <b>devora</b> pescado."),
        ("The dog eats <b>fish</b> in the garden.", "En el jardín el can devora <b>pescado</b>."),
    ],
)
def test_tags_find_their_words_in_a_stored_translation_that_the_model_would_not_write(demo_system, line, expected):
    stored = {"The dog eats fish in the garden.": "En el jardín el can devora pescado."}
    assert demo_system.with_memory(stored).translate(line) == expected
