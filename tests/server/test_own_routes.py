"""fstmt's own routes give what the Python API does."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import requests
from servers import LATTICE, SUBTITLES

import fstmt

DOG = "The black dog sleeps."


def test_a_result_is_a_view_of_pythons(server, demo_system):
    asked = {"nbest": 3, "alignments": True, "confidences": True, "quality": True}
    text = "The black dog sleeps in Москва."
    (answer,), result = (
        server.ask("v1/translate", q=text, **asked)["results"],
        demo_system.run(text, fstmt.Options(**asked)),
    )
    for name in "text", "score", "features", "source", "confidences":
        assert answer[name] == getattr(result, name)
    assert list(map(tuple, answer["links"])) == result.links
    assert answer["flags"] == [flag._asdict() for flag in result.flags]
    assert [each["text"] for each in answer["alternatives"]] == [each.text for each in result.alternatives]
    assert answer["warnings"][0]["kind"] == "unseen-letters"


def test_constraints_and_a_glossary_hold_for_one_request(server):
    def translate(**fields):
        return [each["text"] for each in server.ask("v1/translate", q=[DOG, DOG], **fields)["results"]]

    assert translate(glossary={"dog": "can"}) == ["El can negro duerme."] * 2
    required, capped = translate(constraints=[{"require": ["gato"]}, {"max_words": 2}])
    assert "gato" in required and len(capped.split()) == 2
    assert all("negro" not in each.split() for each in translate(constraints={"forbid": ["negro"]}))
    assert translate() == ["El perro negro duerme."] * 2


def test_mistakes_are_named(server):
    assert "max_char:" in server.ask("v1/translate", 400, q=DOG, constraints={"max_char": 3})["error"]
    assert "for 2 inputs" in server.ask("v1/translate", 400, q=DOG, constraints=[{}, {}])["error"]
    assert "several models" in server.ask("v1/translate", 400, q=DOG, source=None, target=None)["error"]
    server.ask("v1/translate", 400, q=DOG, constraints={"regex": "("})
    assert "no language's code" in server.ask("v1/translate", 400, q=DOG, target="Spanish")["error"]
    assert "Content-Type" in server.post("v1/translate", data=json.dumps({"q": DOG})).json()["error"]


def test_completion_and_explanation(server):
    assert server.ask("v1/complete", q=DOG, prefix="Un pe") == {"text": "Un perro negro duerme."}
    explained = server.ask("v1/explain", q=DOG, want="El gato negro duerme.")
    assert explained["text"] == "El perro negro duerme." and "perro" in list_bold_words(explained["drawing"])
    assert explained["sections"][0]["notes"][0] == "Wanted: El gato negro duerme."


def list_bold_words(svg):
    words = [each for each in ElementTree.fromstring(svg) if each.get("font-weight") == "bold"]
    return [each.text for each in sorted(words, key=lambda each: float(each.get("x")))]


@pytest.mark.parametrize("rivals", [1, 50])
def test_a_lattice_is_drawn_with_the_path_that_was_translated(server, rivals):
    """With many rivals, that path is not among the recogniser's best."""
    more = "".join(f"('h{'o' * length}g',{-0.7 if length < 12 else -5},1)," for length in range(2, rivals + 1))
    answer = server.upload("talk.plf", LATTICE.replace("('dog'", more + "('dog'") + "()\n", drawings=2)
    result, empty = answer["results"]
    assert result["text"].startswith("El perro es negro") and empty["text"] == ""
    assert list_bold_words(result["drawing"]) == ["the", "dog", "is", "black"] and ">hog<" in result["drawing"]
    assert requests.get(answer["url"]).text == result["text"] + "\n\n"


def test_ctc_posteriors(server):
    symbols = ["<pad>", "|", *"abcdefghijklmnopqrstuvwxyz"]
    columns = [column for letter in "the|dog|is|black" for column in (symbols.index(letter), 0)]
    np.save(stored := io.BytesIO(), 12 * np.eye(len(symbols), dtype=np.float32)[columns])
    vocabulary = "vocab.json", json.dumps({symbol: number for number, symbol in enumerate(symbols)})
    (result,) = server.upload("talk.npy", stored.getvalue(), symbols=vocabulary, alignments=True)["results"]
    assert result["id"] == "talk" and result["text"].startswith("El perro es negro") and len(result["times"]) == 4
    error = server.upload("talk.npy", stored.getvalue(), status=400)["error"]
    assert error.startswith("talk.npy: ") and "--symbols" not in error


def test_a_files_options_and_warnings(server):
    answer = server.upload("film.srt", SUBTITLES, to="vtt", glossary={"dog": "can"})
    assert answer["name"] == "film_es.vtt" and "El can es negro." in requests.get(answer["url"]).text
    assert server.upload("a.txt", "ok\ncafé".encode("cp1252"), status=400)["error"].startswith("a.txt, line 2: ")
    assert (
        "afé"
        in requests.get(server.upload("a.txt", "café".encode("cp1252"), encoding="cp1252")["url"]).content.decode()
    )


@pytest.mark.parametrize(("name", "form"), [("a.txt", "{}"), ("a.md", "{}"), ("a.srt", SUBTITLES + "{}\n")])
def test_each_client_gets_its_own_warnings(server, name, form):
    for word in "жук", "дом":
        (warning,) = server.upload(name, form.format(word))["warnings"]
        assert f"never seen {' '.join(sorted(word))};" in warning


def test_a_long_text_file_keeps_its_lines_and_their_numbers(server):
    answer = server.upload("a.txt", "\n" * 1200 + DOG, constraints={"regex": "x{9}|"})
    assert answer["warnings"][-1].startswith("line 1201: ") and requests.get(answer["url"]).text == "\n" * 1201


@pytest.mark.parametrize(
    ("name", "text", "field"),
    [
        ("a.md", DOG, {"to": "srt"}),
        ("a.md", DOG, {"nbest": 2}),
        ("a.srt", SUBTITLES, {"alignments": True}),
        ("a.txt", DOG, {"confidences": True}),
        ("a.txt", "0 1 1 1\n1\n", {"symbols": ("words.txt", "<eps> 0\ndog 1\n")}),
    ],
)
def test_a_field_that_a_file_has_no_use_for_is_refused(server, name, text, field):
    assert f"`{next(iter(field))}` does not apply" in server.upload(name, text, status=400, **field)["error"]


@pytest.mark.parametrize("stem", ["talk", "talk.int"])
def test_a_lattice_is_named_after_the_clients_file(server, stem):
    assert server.upload(f"{stem}.txt", "0 1 dog dog\n1\n", format="openfst")["results"][0]["id"] == stem


def test_the_description_has_every_route(server):
    paths = server.get("openapi.json").json()["paths"]
    assert {"/translate", "/languages", "/detect", "/translate_file", "/suggest", "/v1/file", "/health"} < set(paths)
    assert len(paths["/translate"]["post"]["requestBody"]["content"]) == 2
    assert server.get("health").json() == {"status": "ok"}
