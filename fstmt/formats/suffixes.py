"""The suffixes of localisation files, apart from their readers so that checking a name imports nothing."""

PO_SUFFIXES = (".po", ".pot")
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
DOCUMENT_SUFFIXES = PO_SUFFIXES + XLIFF_SUFFIXES
