"""The suffixes of localisation files, apart from their readers so that checking a name imports nothing."""

PO_SUFFIXES = (".po", ".pot")
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
DOCUMENT_SUFFIXES = PO_SUFFIXES + XLIFF_SUFFIXES
MO_SUFFIXES = (".mo", ".gmo")
CATALOGUE_SUFFIXES = PO_SUFFIXES + MO_SUFFIXES
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PAIR_SUFFIXES = (".tmx", ".tsv", ".tab", ".csv", *CATALOGUE_SUFFIXES, *XLIFF_SUFFIXES, *WORKBOOK_SUFFIXES)
