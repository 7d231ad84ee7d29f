"""Translation memories: exact matches, close ones, and the file beside the model."""

import json
import random
import re
import shutil
from unittest.mock import Mock

import polib
import pytest
from rapidfuzz.distance import Levenshtein
from toy_data import contents, lettered_corpus

import fstmt
from fstmt.components.memory import repair
from fstmt.components.memory.translation_memory import CorpusMemory
from fstmt.core.ragged import Ragged
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.models.memory.entries import Entries
from fstmt.models.memory.frames import NewSentence, plan_frame
from fstmt.models.memory.linked_pairs import LinkedPair
from fstmt.models.memory.segment_index import NO_SEGMENT, SegmentIndex

POLISH = "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);"
STORED = "The black cat eats fish in the garden.", "En el jardín el minino negro devora pescado."


def write_po(path, entries, blank=False):
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Language": "es", "Plural-Forms": POLISH}
    for entry in entries:
        empty = {"msgstr_plural": dict.fromkeys(range(3), "")} if "msgid_plural" in entry else {"msgstr": ""}
        catalogue.append(polib.POEntry(**(entry | empty if blank else entry)))
    catalogue.save(str(path))
    return path


ENTRIES = [
    {"msgctxt": "verb", "msgid": "Open", "msgstr": "Otwórz"},
    {"msgctxt": "adjective", "msgid": "Open", "msgstr": "Otwarty"},
    {"msgid": "Delete the <b>selected</b> file?", "msgstr": "Usunąć <b>ten</b>  plik?"},
    {"msgid": "Close the window\nand go\n", "msgstr": "Zamknij\nokno\ni idź\n"},
    {"msgid": "%d file", "msgid_plural": "%d files", "msgstr_plural": {0: "%d plik", 1: "%d pliki", 2: "%d plików"}},
]


def test_exact_matches_come_back_verbatim_by_context_and_plural_form(demo_system, tmp_path):
    system = demo_system.with_memory(write_po(tmp_path / "memory.po", ENTRIES))
    filled = polib.pofile(system.document(write_po(tmp_path / "new.po", ENTRIES, blank=True)).data.decode())
    assert [each.msgstr_plural or each.msgstr for each in filled] == [
        each.get("msgstr") or each["msgstr_plural"] for each in ENTRIES
    ]


def test_a_language_with_one_plural_form_has_it_for_the_singular_too(demo_system, tmp_path):
    header = 'msgid ""\nmsgstr "Plural-Forms: nplurals=1; plural=0;\\n"\n\n'
    (tmp_path / "a.po").write_text(header + 'msgid "%d day"\nmsgid_plural "%d days"\nmsgstr[0] "%d jornada"\n')
    results = demo_system.with_memory(tmp_path / "a.po").run(["%d day", "%d days"])
    assert [(each.text, each.match.percent) for each in results] == [("%d jornada", 100)] * 2


def test_a_match_from_another_context_is_not_called_exact(demo_system, tmp_path):
    system = demo_system.with_memory(write_po(tmp_path / "memory.po", ENTRIES[:1]))
    filled = system.document(write_po(tmp_path / "new.po", ENTRIES[:2], blank=True)).data.decode()
    assert re.findall(r"(\d+)% match", filled) == ["100", "99"]


def test_a_correction_for_one_context_leaves_the_entry_without_one(demo_system, tmp_path):
    entries = [{"msgid": "Open", "msgstr": "Abrir"}, ENTRIES[1]]
    system = demo_system.with_memory(write_po(tmp_path / "memory.po", entries[:1]))
    system = system.update(write_po(tmp_path / "corrected.po", entries[1:]))
    filled = polib.pofile(system.document(write_po(tmp_path / "new.po", entries, blank=True)).data.decode())
    assert [each.msgstr for each in filled] == ["Abrir", "Otwarty"]


def test_the_commonest_translation_is_counted_over_all_contexts(demo_system):
    entries = [MemoryEntry("Open", *each) for each in [("Abrir", "menu"), ("Abrir", "button"), ("Abierto", "state")]]
    assert CorpusMemory.of(entries).recall("Open", demo_system.model).target == "Abrir"


def test_a_long_entry_is_split_once_for_all_its_close_matches(demo_system, monkeypatch):
    source, target = (" ".join([text] * 30) for text in STORED)
    system, split = demo_system.with_memory({source: target}), Mock(wraps=repair.split_pair)
    monkeypatch.setattr(repair, "split_pair", split)
    assert system.translate(source.replace("fish", "bread")).count("minino") == 30
    assert split.call_count == 1


def test_a_stored_line_break_does_not_add_a_line(demo_system):
    assert demo_system.with_memory({"Go away": "Vete\nya"}).translate("Go away") == "Vete ya"


@pytest.mark.parametrize("stored", ["unos perros", "%s perros"])
def test_a_translation_with_other_placeholders_does_not_fill_a_format_string(demo_system, tmp_path, stored):
    system = demo_system.with_memory({"%d dogs": stored})
    entry = {"msgid": "%d dogs", "flags": ["c-format"]}
    assert "%d" in polib.pofile(system.document(write_po(tmp_path / "a.po", [entry], True)).data.decode())[0].msgstr


@pytest.mark.parametrize(
    "line, expected",
    [
        ("The black cat eats bread in the garden.", "En el jardín el minino negro devora pan."),
        ("The white cat eats fish in the garden.", "En el jardín el minino blanco devora pescado."),
        ("The cat eats fish in the garden.", "En el jardín el minino devora pescado."),
        ("The black cat eats fish in the garden!", "En el jardín el minino negro devora pescado!"),
        ("The black cat eats %s in the garden.", "En el jardín el minino negro devora %s."),
        ("The black cat eats <b>bread</b> in the garden.", "En el jardín el minino negro devora <b>pan</b>."),
    ],
)
def test_a_close_match_is_repaired(demo_system, line, expected):
    result = demo_system.with_memory([STORED]).run(line)
    assert result.text.replace("¡", "") == expected
    percent = int(100 * Levenshtein.normalized_similarity(re.sub("</?b>", "", line), STORED[0]))
    assert result.match == ("memory", percent, *STORED, False)


@pytest.mark.parametrize(
    "stored, line, expected",
    [
        (
            ("The dog eats '%s' here.", "Aquí el can devora «%s»."),
            "The dog eats “%s” here.",
            "Aquí el can devora «%s».",
        ),
        (
            ("The cat eats the PIN fish.", "El minino come el pescado-PIN."),
            "The cat eats the PUK fish.",
            "El minino come el pescado-PUK.",
        ),
        (("DOG", "CAN"), "Dog", "Perro"),
    ],
)
def test_marks_names_and_capitals_in_a_repair(demo_system, stored, line, expected):
    assert demo_system.with_memory([stored]).translate(line) == expected


def test_a_translated_path_leaves_no_part_behind():
    stored = LinkedPair(["open", "a/b/c", "now"], ["abre", "x", "/", "y", "ya"], [0, 0, 1, 1, 2, 4], {"a/b/c"})
    slots = plan_frame(stored, NewSentence(["open", "a/b/c", "now", "!"], [1], []))
    assert [word for slot in slots for word in slot.target] == ["abre", "ya"]


def test_a_repair_leaves_no_empty_quotation(demo_system):
    system = demo_system.with_memory({"The black dog eats the fish %s.": "El can negro devora el pescado «%s»."})
    assert "«" not in system.translate("The black dog eats the fish.")


def test_a_length_limit_does_not_empty_a_repair(demo_system):
    limit, line = fstmt.Constraints(max_chars=36), "The black cat eats bread in the garden."
    assert 25 < len(demo_system.with_memory([STORED]).translate(line, constraints=limit)) <= 36


def test_asking_for_details_does_not_change_a_translation(demo_system):
    rng, words = random.Random(0), ["black", "white", "dog", "cat", "eats", "sleeps", "bread", "the", "house"]
    lines = [
        " ".join(rng.choice(words) if rng.random() < 0.3 else each for each in STORED[0].split()) for _ in range(100)
    ]
    system = demo_system.with_memory([STORED]).update({"The dog sleeps.": "El can reposa."})
    assert system.translate(lines) == [each.text for each in system.run(lines, fstmt.Options(features=True))]


def test_a_distant_sentence_is_translated_as_without_the_memory(demo_system):
    result = demo_system.with_memory([STORED]).run("The dog runs.")
    assert (result.text, result.match) == (demo_system.translate("The dog runs."), None)


def test_a_repair_never_keeps_an_old_number_or_negation(demo_system):
    pairs = {
        "The dog eats 25 fish in the house.": "En casa el can come 25 peces.",
        "The cat is not black.": "El minino no es negro.",
    }
    system = demo_system.with_memory(pairs)
    assert system.translate("The dog eats 31 fish in the house.") == "En casa el can come 31 peces."
    assert system.run("The cat is black.")[0] == "El gato es negro."


@pytest.mark.parametrize("negation", ["not", "never", "can’t"])
def test_a_repair_keeps_a_negation_that_the_aligner_links_with_a_changed_word(demo_system, monkeypatch, negation):
    def align_wrongly(model, pairs):
        last = len(next(pairs).source) - 1
        return Ragged.from_rows([[0, 0, 1, 1, 2, 2, 2, 3, last - 3, 4, last - 2, 5, last - 1, 6, last, 7]])

    monkeypatch.setattr(repair, "align_pairs", align_wrongly)  # "eats" is "no devora"
    system = demo_system.with_memory({f"The cat eats {negation} in the garden.": "El minino no devora en el jardín."})
    text = system.translate(f"The cat drinks {negation} in the garden.")
    assert text.startswith("El minino ")
    assert len(re.findall(r"\b(?:no|never|can.t)\b", text)) == 1


def test_rules_hold_in_a_repair(demo_system):
    system, line = demo_system.with_memory([STORED]), "The black cat eats bread in the garden."
    assert system.with_glossary({"garden": "huerto"}).translate(line) == "En el huerto el minino negro devora pan."
    assert "minino" not in system.with_glossary(forbidden=["minino"]).translate(line)
    assert "blanco" in system.translate(line, constraints=fstmt.Constraints(require=["blanco"]))
    assert system.with_exact_search().translate(line) == system.translate(line)


@pytest.mark.parametrize("seed", range(5))
def test_the_closest_segment_is_that_of_a_full_comparison(seed):
    rng, words = random.Random(seed), [f"w{number:02}" for number in range(60)]
    stored = [rng.choices(words, k=rng.randint(4, 12)) for _ in range(400)]
    sources = list(map(" ".join, stored))
    index = SegmentIndex.build(Entries().spliced(0, map(MemoryEntry, sources, sources)))
    lines = [[rng.choice(words) if rng.random() < 0.15 else word for word in each] for each in rng.sample(stored, 50)]
    for line, segment, similarity in zip(lines, *index.find_closest(map(" ".join, lines), 0.6), strict=True):
        best = max(Levenshtein.normalized_similarity(line, each) for each in stored)
        if abs(best - 0.6) > 1e-3:
            assert (segment == NO_SEGMENT) == (best < 0.6)
            assert similarity == pytest.approx(max(best, 0.6))


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_has_each_token_once_and_no_stale_word(seed):
    rng, planned = random.Random(seed), 0
    for _ in range(300):
        source = rng.sample("abcdefghij,.", rng.randint(2, 9))
        target = [word.upper() + "x" for word in rng.sample(source, len(source))] + ["and"] * rng.randint(0, 1)
        links = [(i, target.index(word.upper() + "x")) for i, word in enumerate(source)]
        tokens = [new for word in source for new in rng.choice([[word]] * 5 + [[], ["y"], [word, "z"]])]
        taken = [position for position in range(len(tokens)) if rng.random() < 0.1]
        slots = plan_frame(LinkedPair(source, target, sum(links, ()), set()), NewSentence(tokens, taken, []))
        planned += bool(slots)
        assert not slots or sorted(position for slot in slots for position in slot.positions) == [*range(len(tokens))]
        for slot in (slot for slot in slots if slot.target and slot.target != ["and"]):
            assert list(slot.target) == [tokens[position].upper() + "x" for position in slot.positions]
            assert not set(slot.positions) & set(taken)
    assert planned > 200


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    """A folder with a model that was trained on a catalogue, in which one translation is unlike all the others."""
    folder, pairs = tmp_path_factory.mktemp("memory"), dict(zip(*lettered_corpus(300), strict=True))
    pairs["ac nc and nd and nf and ag ng"] = "NG AG PLUS NF PLUS ND PLUS NC AC SECRET"
    write_po(folder / "all.po", [{"msgid": source, "msgstr": target} for source, target in pairs.items()])
    done = cli("train", "default", "-o", folder / "model", "--pairs", folder / "all.po", "--tokenized", "--threads", 1)
    assert "model.memory" in "".join(done.stderr.split())
    return folder, pairs


def test_training_indexes_a_catalogue_beside_the_model(trained, cli, tmp_path):
    folder, pairs = trained
    assert fstmt.load(folder / "model").translate(list(pairs)) == list(pairs.values())
    line, odd = list(pairs.items())[-1]
    printed = json.loads(cli("translate", folder / "model", "--json", stdin=line).stdout)
    assert (printed["text"], printed["match"]["origin"], printed["match"]["percent"]) == (odd, "corpus-memory", 100)
    assert not any(line.encode() in data for data in contents(folder / "model").values())
    shared = fstmt.load(shutil.copytree(folder / "model", tmp_path / "shared"))
    assert "corpus-memory" not in shared.components
    assert cli("translate", folder / "model", "--no-memory", stdin=line).stdout == shared.translate(line) + "\n"


def test_the_corpus_yields_to_the_users_rules(trained):
    system, line = fstmt.load(trained[0] / "model"), list(trained[1])[-1]
    result = system.with_glossary({"nf": "TERM"}).run(line)
    assert "TERM" in result.text.split() and "NF" not in result.text and "PLUS" in result.text
    assert system.with_memory({line: "MINE"}).translate(line) == "MINE"
    assert system.machines([line]) and system.stream()


def test_the_memory_follows_its_model(trained, demo_system, tmp_path, caplog):
    system, line, memory = fstmt.load(trained[0] / "model"), list(trained[1])[-1], tmp_path / "copy.memory"
    system.save(tmp_path / "copy")
    assert memory.read_bytes() == (trained[0] / "model.memory").read_bytes()
    demo_system.save(tmp_path / "copy")
    assert not memory.exists()
    shutil.copy(trained[0] / "model.memory", memory)
    assert fstmt.load(tmp_path / "copy").run(line).match is None
    assert "memory of another model" in caplog.text


def test_a_file_that_is_no_memory_is_neither_replaced_nor_read(trained, tmp_path):
    system, memory = fstmt.load(trained[0] / "model"), tmp_path / "copy.memory"
    system.save(tmp_path / "copy")
    whole = memory.read_bytes()
    for data in b"", b"notes", whole[: len(whole) // 2], whole[:3000] + bytes(50) + whole[3050:]:
        memory.write_bytes(data)
        with pytest.raises(fstmt.FstmtError, match=r"copy\.memory.*damaged"):
            fstmt.load(tmp_path / "copy")
    memory.write_text("notes")
    with pytest.raises(fstmt.FstmtError, match="not an fstmt memory"):
        system.save(tmp_path / "copy")
    assert memory.read_text() == "notes"


@pytest.mark.parametrize("setting, has_memory", [(None, False), (True, True)])
def test_plain_pairs_are_indexed_on_request(setting, has_memory):
    pairs = [("a b", "X"), ("a b", "Y"), ("a b", "Y"), ("a b", "Z"), ("b", "B")]
    system = fstmt.train("default", pairs=pairs, settings={"memory": setting}, threads=1)
    assert system.run("a b").match == (("corpus-memory", 100, "a b", "Y", True) if has_memory else None)
