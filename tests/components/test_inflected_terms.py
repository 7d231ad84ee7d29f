"""Glossary terms in their inflected forms. The target language is made up, and has a plural and an object case."""

import pytest

import fstmt
from fstmt.components.glossary import ForcedTerms

NOUNS = {
    **{"folder": "katalog", "directory": "spis", "printer": "drukar", "letter": "list", "user": "klient"},
    **{"car": "woz", "card": "bilet", "care": "troskan", "new": "nowik", "page": "stron", "table": "stolik"},
    **{"entry": "wpis", "copy": "odbit", "library": "zbior", "image": "obraz", "disk": "dysk"},
}


def plural(noun):
    return noun[:-1] + "ies" if noun.endswith("y") else noun + "s"


@pytest.fixture(scope="module")
def system():
    pairs = [("news", "gazet"), ("see news", "widz gazet"), ("open news", "otworz gazet")]
    pairs += [("hard disk", "twardy dysk"), ("hard disks", "twarde dyski"), ("hard page", "twardy stron")]
    pairs += [("hard pages", "twarde stroni"), ("big disk", "wielky dysk"), ("big disks", "wielke dyski")]
    pairs += [("old page", "stary stron"), ("old pages", "stare stroni")]
    pairs += [("year", "rok"), ("see year", "widz rok"), ("years", "lat"), ("5 years", "5 lat")]
    for noun, word in NOUNS.items():
        pairs += [(noun, word), (f"see {noun}", f"widz {word}"), (f"without {noun}", f"bez {word}u")]
        pairs += [(plural(noun), f"{word}i"), (f"see {plural(noun)}", f"widz {word}i")] * (noun != "new")
    return fstmt.train("monotone", pairs=pairs * 3, threads=1)


@pytest.mark.parametrize(
    ("terms", "source", "expected"),
    [
        ({"folder": "teczka"}, "see folders", "widz teczka"),
        ({"gallery": "teczka"}, "see galleries", "widz teczka"),
        ({"folder": "spis"}, "see folder", "widz spis"),
        ({"folder": "spis"}, "see folders", "widz spisi"),
        ({"folder": "spis"}, "without folder", "bez spisu"),
        ({"widget": "Obraz"}, "see widgets", "widz Obrazi"),
        ({"hard drive": "twardy dysk"}, "see hard drives", "widz twarde dyski"),
        ({"hard drive": "twardy dysk"}, "see hard drive", "widz twardy dysk"),
        ({"folder": "spis", "folders": "teczki"}, "see folders", "widz teczki"),
        ({"folders": "teczki"}, "see folder", "widz katalog"),
        ({"car": "auto"}, "see cars", "widz auto"),
        ({"car": "auto"}, "see card", "widz bilet"),
        ({"car": "auto"}, "see cares", "widz troskani"),
        ({"car": "auto"}, "see care", "widz troskan"),
        ({"car": "auto"}, "see cart", "widz cart"),
        ({"new": "auto"}, "see news", "widz gazet"),
        ({"year": "wiosna"}, "see years", "widz wiosna"),
        ({"Folder": "teczka"}, "see folders", "widz katalogi"),
        ({"Folder": "teczka"}, "see Folders", "widz teczka"),
    ],
)
def test_forms_match_and_look_alikes_do_not(system, terms, source, expected):
    assert system.with_glossary(terms).translate(source) == expected


@pytest.mark.parametrize(
    "table", ["folder\tspis\texact\ncar\tauto\n", "source\ttarget\texact\nfolder\tspis\tyes\ncar\tauto\tno\n", None]
)
def test_an_exact_term_is_inflected_on_neither_side(system, tmp_path, table):
    if table:
        (tmp_path / "terms.tsv").write_text(table)
        system = system.with_glossary(tmp_path / "terms.tsv")
    else:
        system = system.with_glossary({"folder": "spis"}, exact=True).with_glossary({"car": "auto"})
    system.save(tmp_path / "model")
    found = fstmt.load(tmp_path / "model").translate(["see folders", "without folder", "see cars"])
    assert found == ["widz katalogi", "bez spis", "widz auto"]


def test_a_forbidden_form_is_not_taken(system):
    assert system.with_glossary({"folder": "spis"}, forbidden=["spisi"]).translate("see folders") == "widz spis"


@pytest.mark.parametrize(
    ("source", "translation", "missed"),
    [
        ("see folders", "widz katalogi", ["folder"]),
        ("see folders", "widz Spisi", []),
        ("see <b>folder</b>", "widz <b>spisu</b>", []),
        ("see folder", "widz spisek", ["folder"]),
        ("see {folder} and /usr/folder/a.txt", "widz", []),
        ("see hard disk", "widz twardy dysk", []),
        ("see disk and folder and disk", "widz", ["disk", "folder"]),
    ],
)
def test_missed_terms(system, source, translation, missed):
    model = system.with_glossary({"folder": "spis", "hard disk": "twardy dysk", "disk": "krazek"}).model
    assert model.select(ForcedTerms)[0].list_missed(model, source, translation) == missed
