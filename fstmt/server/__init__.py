"""Models over HTTP: LibreTranslate's API, fstmt's own routes, and a page to try them on."""
