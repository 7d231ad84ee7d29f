from fstmt import Result


def as_run(translate):
    """What `translate_document` calls, from a function of lines."""
    return lambda lines: list(map(Result, translate(lines)))
