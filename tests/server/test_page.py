"""The page in headless Chromium, as `fstmt demo --serve` gives it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import LATTICE, PATIENCE, SUBTITLES, Server

DOG, PERRO = "The black dog sleeps.", "El perro negro duerme."
WITHOUT_NEGRO = re.compile(r"^(?!.*\bnegro\b).*\w")  # and not blank, as it is after an error
SCRIPT = """<script>window.ran=1</script> <img/src=x/onerror=window.ran=1> "><svg/onload=window.ran=1>"""

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def demo():
    with Server("demo", "--serve", "--threads", 1) as server:
        yield server


@pytest.fixture
def page(browser, demo):
    """The page with a sentence in it. Afterwards, it must have had no error and have fetched nothing from elsewhere."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
    page.on("request", lambda request: demo.url in request.url or problems.append(request.url))
    page.goto(f"{demo.url}#q={DOG}")
    expect(page.locator("#translation")).to_have_text(PERRO)
    yield page
    page.close()
    assert not problems


def drop(page, name, text):
    make = "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})


def test_typing_and_pointing(page):
    page.get_by_label("English").fill("")
    page.keyboard.type("I have a red bicycle.")
    expect(page.locator("#translation")).to_have_text("Tengo una bicicleta roja.")
    page.get_by_role("button", name="una").hover()
    expect(page.locator("#mirror mark")).to_have_text(["a"])
    expect(page.locator("#detail")).to_have_text(re.compile(r"una from a · \d+% confident"))


def test_choosing_another_translation(page):
    phrase = choose(page, page.get_by_role("button", name="negro"))
    expect(page.locator("#translation")).to_contain_text(phrase)
    page.get_by_label("English").fill("The black dog runs.")  # the choice holds while the text changes
    expect(page.locator("#translation")).to_contain_text("corre")
    expect(page.locator("#translation")).to_contain_text(phrase)
    page.get_by_role("button", name=f"No longer require {phrase}").click()
    expect(page.locator("#translation")).to_have_text("El perro negro corre.")


def choose(page, word):
    word.click()
    choice = page.get_by_role("menuitem").first
    phrase = choice.inner_text()
    assert not phrase.startswith("Forbid")
    choice.click()
    return phrase


@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_a_choice_stays_in_its_own_sentence(page, gap):
    source, translation = page.get_by_label("English"), page.locator("#translation")
    source.fill(gap.join([DOG] * 3))
    expect(translation).to_have_text(gap.join([PERRO] * 3))
    choose(page, page.get_by_role("button", name="negro").nth(1))
    changed = translation.text_content().removeprefix(PERRO + gap).removesuffix(gap + PERRO)
    assert changed != PERRO and changed.count(".") == 1
    # What was picked is kept as it is, and not sought again.
    page.route(
        "**/v1/translate", lambda route: route.abort() if route.request.post_data_json["q"] == DOG else route.fallback()
    )
    source.fill(gap.join([DOG] * 3 + ["I have a red bicycle."]))
    expect(translation).to_have_text(gap.join([PERRO, changed, PERRO, "Tengo una bicicleta roja."]))
    page.get_by_role("button", name="una").hover()  # the links after it are still right
    expect(page.locator("#mirror mark")).to_have_text(["a"])


def test_a_choice_goes_with_its_source_words(page):
    phrase = choose(page, page.get_by_role("button", name="negro"))
    for text, expected in (
        ("I have a red bicycle.", "Tengo una bicicleta roja."),
        ("The dog sleeps.", "El perro duerme."),
    ):
        page.get_by_label("English").fill(text)
        expect(page.locator("#translation")).to_have_text(expected)
        expect(page.locator("#chips")).to_be_empty()
    page.get_by_label("English").fill(f"I have a red bicycle. {DOG}")
    expect(page.locator("#translation")).to_have_text(re.compile(f"^Tengo una bicicleta roja. .*{phrase}"))


def test_choices_are_sought_in_one_sentence_of_a_long_text(page):
    page.get_by_label("English").fill("I have a red bicycle. " * 40 + DOG)
    with page.expect_request(lambda request: "nbest" in (request.post_data or "")) as asked:
        page.locator("#translation", has_text="roja").get_by_role("button", name="negro").click()
    assert asked.value.post_data_json["q"] == DOG


def test_requiring_forbidding_and_capping(page):
    translation = page.locator("#translation")
    page.get_by_label("Require", exact=True).fill("gato")
    page.keyboard.press("Enter")
    expect(translation).to_contain_text("gato")
    page.get_by_label("Forbid", exact=True).fill("negro")
    page.keyboard.press("Enter")
    expect(translation).to_have_text(WITHOUT_NEGRO)
    page.get_by_label("At most").fill("12")
    expect(translation).to_have_text(re.compile(r"^(?=.*[Gg]ato).{4,12}$"))
    page.get_by_label("At most").fill("2")
    expect(page.locator("#remarks")).to_contain_text("blank")


def test_the_keyboard_alone(page):
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#mirror mark")).to_have_text(["black"])
    for last_keys in ["Escape"], ["End", "Enter"]:
        expect(page.locator(":focus")).to_have_text("negro")
        page.keyboard.press("Enter")
        expect(page.get_by_role("menuitem").first).to_be_focused()
        for key in last_keys:
            page.keyboard.press(key)
    expect(page.locator("#translation")).to_have_text(WITHOUT_NEGRO)
    expect(page.locator(".word:focus")).to_be_visible()
    for _ in range(8):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Phrases")).to_be_visible()


def test_files(page):
    result = page.locator("#file-result")
    drop(page, "film.srt", SUBTITLES)
    expect(result.locator("pre")).to_contain_text("00:00:03,000\nEl perro es negro.")
    catalogue = b'msgid "The dog is black."\nmsgstr ""\n'
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": "menu.po", "mimeType": "text/plain", "buffer": catalogue})
    expect(result).to_contain_text("menu_es.po")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert 'msgstr "El perro es negro."' in Path(download.value.path()).read_text("utf-8")
    drop(page, "talk.plf", LATTICE)
    expect(result.locator("svg [font-weight=bold]")).to_contain_text(["dog"])
    expect(result.locator("svg")).to_contain_text("hog")
    drop(page, "photo.png", "?")
    expect(result.get_by_role("alert")).to_contain_text("photo.png: fstmt does not translate images")


@pytest.mark.parametrize(
    ("files", "menu", "value", "expected"),
    [
        ({"a.srt": SUBTITLES.replace("dog", "café").encode("cp1252")}, "Encoding", "cp1252", "café"),
        ({"a.txt": b"0 1 1 1\n1\n", "words.txt": b"<eps> 0\ndog 1\n"}, "Format", "openfst", "erro"),
    ],
)
def test_the_page_asks_for_what_a_file_does_not_tell(page, files, menu, value, expected):
    result = page.locator("#file-result")
    page.set_input_files("#file", [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    expect(result.get_by_role("alert")).to_contain_text(f"with the {menu} menu")
    result.get_by_label(menu).select_option(value)
    result.get_by_role("button", name="Try again").click()
    expect(result.get_by_role("link", name="Download")).to_be_focused()
    expect(result).to_contain_text(expected)


def test_text_stays_text(page):
    page.get_by_label("English").fill(f"The dog {SCRIPT}")
    expect(page.locator("#translation")).to_contain_text("<script>")
    page.locator(".word", has_text="<script>").click()
    expect(page.get_by_role("menuitem").last).to_contain_text("<script>")
    page.keyboard.press("Escape")
    page.get_by_text("Why this translation?").click()
    expect(page.locator("#explanation-body")).to_contain_text("script")
    word = "<img/src=x/onerror=window.ran=1>!"
    for name, text, where in (".txt", SCRIPT, "pre"), (".plf", f"((('{word}',0,1),),)", "svg"), (".x", "", ".error"):
        drop(page, f"<img src=x onerror=window.ran=1>{name}", text)
        expect(page.locator(f"#file-result {where}")).to_contain_text("<img")
        assert page.locator("main script, main img, main [onload]").count() == 0
    page.get_by_label("Forbid", exact=True).fill(SCRIPT)
    page.keyboard.press("Enter")
    expect(page.locator("#chips")).to_contain_text(SCRIPT)
    assert page.evaluate("window.ran") is None


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 640})
    page.get_by_label("English").fill(f"{DOG} {'w' * 80}")
    page.get_by_text("Why this translation?").click()
    drop(page, "talk.plf", LATTICE)
    expect(page.locator(".drawing")).to_have_count(2)
    page.get_by_role("button", name="duerme").click()
    expect(page.get_by_role("menuitem").first).to_be_visible()
    for each in page.locator("#source, #translation, input:visible, button:visible, select, .wide").all():
        box = each.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= 340
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_page_asks_for_a_key(browser, demo_model):
    with Server("serve", demo_model, "--api-key", "sesame", "--threads", 1) as server, browser.new_page() as page:
        page.goto(f"{server.url}#q={DOG}")
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#translation")).to_have_text(PERRO)
