"""LibreTranslate's API, with real clients."""

import gzip
from urllib.error import HTTPError

import polib
import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI
from servers import EN_ES, SUBTITLES, check

from fstmt.server.language_codes import name_language, read_code, write_code

DOG, PERRO = "The dog is black.", "El perro es negro."


def test_libretranslatepy(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate(DOG, "en", "es") == client.translate(DOG, "auto", "es") == PERRO
    assert client.detect("Where is the white horse?")[0]["language"] == "en"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["es"]},
        {"code": "es", "name": "Spanish", "targets": ["en"]},
        {"code": "it", "name": "Italian", "targets": ["es"]},
    ]
    with pytest.raises(HTTPError, match="400"):
        client.translate(DOG, "en", "ja")


def test_argos_translate(server):
    client = pytest.importorskip("argostranslate.apis").LibreTranslateAPI(server.url)
    assert client.translate(DOG, "en", "es") == PERRO
    assert client.detect(DOG)[0]["language"] == client.languages()[0]["code"] == "en"


def test_deep_translator(server):
    """It sends its fields in the query, and always has a key."""
    client = LibreTranslator("en", "es", api_key="unused", custom_url=server.url)
    assert client.translate_batch([DOG, "I have a red bicycle."]) == [PERRO, "Tengo una bicicleta roja."]


@pytest.mark.parametrize(
    "how",
    [
        {"json": {"q": DOG, **EN_ES, "api_key": None, "format": None, "secret": "ignored"}},
        {"data": {"q": DOG, **EN_ES, "format": "", "alternatives": "0"}},
        {"files": {name: (None, value) for name, value in {"q": DOG, **EN_ES}.items()}},
        {"data": {"q": DOG}, "params": EN_ES},
        {"json": {"q": DOG, "source": "EN_us", "target": "es-419"}},
    ],
)
def test_the_ways_to_send_fields(server, how):
    assert check(server.post("translate", **how)) == {"translatedText": PERRO}


def test_a_list_gives_lists(server, demo_system):
    texts = [DOG, "", "We need a big table."]
    answer = server.ask("translate", q=texts, source="auto", alternatives=2)
    lists = [[each.text for each in found] for found in demo_system.nbest(texts, 3)]
    assert answer["translatedText"] == [found[0] for found in lists]
    assert answer["alternatives"] == [found[1:] for found in lists] and len(answer["alternatives"][0]) == 2
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en"] * 3


def test_line_breaks_are_kept(server):
    assert server.ask("translate", q=f"{DOG}\r\n\n{DOG}\n")["translatedText"] == f"{PERRO}\r\n\n{PERRO}\n"
    tokenised = {"q": "el perro\r\n\nel gato negro duerme en el jardín", "source": "es", "target": "en"}
    answer = server.ask("translate", **tokenised, alternatives=1)
    assert answer["translatedText"] == "the dog\r\n\nthe black cat sleeps in the garden"
    assert answer["alternatives"][0].startswith("the dog\r\n\n")
    assert "one line at a time" in server.ask("v1/translate", 400, **tokenised)["error"]


def test_html(server):
    html = '<p class="dog">The dog is <b>black</b>.</p><script>the("dog")</script>'
    answer = server.ask("translate", q=html, format="html", alternatives=1)
    assert answer["translatedText"] == '<p class="dog">El perro es <b>negro</b>.</p><script>the("dog")</script>'
    assert answer["alternatives"] == []


def test_auto_chooses_among_the_models_for_the_target(server):
    answer = server.ask("translate", q="el perro es negro", source="auto")
    assert (answer["translatedText"], answer["detectedLanguage"]["language"]) == ("the dog is black", "it")
    url = server.upload("a.txt", "el perro es negro", "translate_file", source="auto")["translatedFileUrl"]
    assert requests.get(url).text == "the dog is black\n"


def test_a_text_in_no_known_language_has_a_low_confidence(server):
    assert server.ask("detect", q="The black dog sleeps in the garden.")[0]["confidence"] > 80
    assert [server.ask("detect", q=text)[0]["confidence"] for text in ("Москва", "12345")] == [0, 0]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({}, "Invalid request: missing q parameter"),
        ({"q": ""}, "Invalid request: missing q parameter"),
        ({"q": []}, "Invalid request: missing q parameter"),
        ({"q": DOG, "source": None}, "Invalid request: missing source parameter"),
        ({"q": DOG, "target": "ja"}, "ja is not supported"),
        ({"q": DOG, "target": "it"}, "Italian (it) is not available as a target language from English (en)"),
        ({"q": DOG, "format": "pdf"}, "Invalid request: format:"),
        ({"q": DOG, "alternatives": "many"}, "Invalid request: alternatives:"),
        ({"q": [DOG, 3]}, "Invalid request: q.1:"),
        ({"q": "\ud800"}, "Invalid JSON format"),
    ],
)
def test_errors(server, fields, error):
    assert server.ask("translate", 400, **fields)["error"].startswith(error)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b"[]"),
        ("application/json", b"[" * 100_000),
        ("application/json", b'{"q": "\xff"}'),
        ("application/x-www-form-urlencoded", b"q=caf%E9&source=en&target=es"),
        ("multipart/form-data", b"q"),
        ("multipart/form-data; boundary=x", b"--x\r\nnonsense\0"),
    ],
    ids=range(6),
)
def test_a_malformed_body_is_refused(server, kind, body):
    check(server.post("translate", data=body, headers={"Content-Type": kind}), 400)


def test_files(server):
    def translate(name, data):
        return requests.get(server.upload(name, data, "translate_file")["translatedFileUrl"])

    catalogue = translate("menú.po", f'msgid "{DOG}"\nmsgstr ""\n')
    assert polib.pofile(catalogue.content.decode())[0].msgstr == PERRO
    assert catalogue.headers["Content-Disposition"].endswith("UTF-8''men%C3%BA_es.po")
    assert translate("film.SRT", SUBTITLES).text.strip() == SUBTITLES.replace(DOG, PERRO).strip()
    assert translate("a.txt.gz", gzip.compress(f"\ufeff{DOG}\r\n\r\n".encode())).text == f"{PERRO}\n\n"
    assert translate("a.md", f"# {DOG}\n").text == f"# {PERRO}\n"
    assert "not supported" in server.upload("a.xyz", DOG, "translate_file", 400)["error"]
    assert "PDF" in server.upload("a.txt", "%PDF-1.7", "translate_file", 400)["error"]
    assert {".txt", ".po", ".srt"} < set(server.get("frontend/settings").json()["supportedFilesFormat"])
    check(server.get("download_file/guessed"), 404)


def test_suggestions_are_off_by_default(server):
    assert "disabled" in server.ask("suggest", 403, q=DOG, s="Guau.")["error"]


def test_language_codes_are_libretranslates():
    tags = ["zh_CN", "zh", "zh-tw", "pt_br", "sr@latin", ""]
    assert list(map(write_code, tags)) == ["zh-Hans", "zh-Hans", "zh-Hant", "pt-BR", "sr-Latn", "und"]
    assert name_language("pt-BR")["name"] == "Portuguese (Brazil)"
    assert read_code("pb") == "pt-br"
