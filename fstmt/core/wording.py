"""Wording that messages share."""


def format_count(count: int, noun: str) -> str:
    """A number and a noun with a regular plural, such as "1 pair" or "2,000 pairs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
