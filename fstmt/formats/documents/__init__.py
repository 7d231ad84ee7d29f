"""Documents in one language, whose text is replaced by its translation: HTML, Markdown, string files and DOCX."""
