"""Times of day. English has twelve hours and a.m. or p.m.; the others have twenty-four."""

from functools import partial
from itertools import product

import pynini
from _common import in_any_case, table

from fstmt.grammar.numerals import NUMERALS, PAIRS

PLACE, PHRASES = "units", True

HALVES = [["a.m.", "a.m .", "a.m", "am", "AM"], ["p.m.", "p.m .", "p.m", "pm", "PM"]]


def in_digits(language: str, hour: int, minute: int) -> list[str]:
    """The ways to write a time, with the usual one first."""
    if language == "en":
        clocks = [f"{(hour - 1) % 12 + 1}"] * (not minute) + [f"{(hour - 1) % 12 + 1}:{minute:02}"]
        forms = [f"{clock}{gap}{half}" for clock, gap, half in product(clocks, [" ", ""], HALVES[hour // 12])]
        return forms + [f"{hour}:{minute:02}"] * (hour > 12)
    if language == "fr":
        return [f"{hour} h", f"{hour}h"] * (not minute) + [f"{hour}{h}{minute:02}" for h in (" h ", "h")]
    if language == "de":
        return [f"{hour} Uhr"] * (not minute) + [f"{hour}{mark}{minute:02} Uhr" for mark in ":."]
    return [f"{hour}:{minute:02}", f"{hour:02}:{minute:02}"]


def in_words(language: str, hour: int, quarter: int) -> str:
    """A quarter of an hour on a twelve-hour clock."""
    this, following = (NUMERALS[language].small(number) for number in (hour, hour % 12 + 1))
    if language == "en":
        return [f"{this} o'clock", f"quarter past {this}", f"half past {this}", f"quarter to {following}"][quarter]
    if language == "de":
        whole = "ein Uhr" if hour == 1 else f"{this} Uhr"
        return [whole, f"Viertel nach {this}", f"halb {following}", f"Viertel vor {following}"][quarter]
    named = following if quarter == 3 else this
    if language == "fr":
        hours = "une heure" if named == "un" else f"{named} heures"
        return hours + ["", " et quart", " et demie", " moins le quart"][quarter]
    hours = "la una" if named == "uno" else f"las {named}"
    return hours + [" en punto", " y cuarto", " y media", " menos cuarto"][quarter]


def translated(source: str, target: str) -> pynini.Fst:
    clock = product(range(24), range(60))
    pairs = [(text, in_digits(target, *time)[0]) for time in clock for text in in_digits(source, *time)]
    for time in product(range(1, 13), range(4)):
        spoken = in_words(source, *time)
        # Tokenisers differ on the apostrophe.
        forms = {spoken, spoken.lower(), spoken.replace("'", " '"), spoken.replace("'", "' ")}
        pairs += [(form, in_words(target, *time)) for form in sorted(forms)]
    return in_any_case(table(pairs))


grammar = {f"{source}-{target}": partial(translated, source, target) for source, target in PAIRS}
