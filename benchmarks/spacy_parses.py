"""Parse Multi30k's tokens into CoNLL-U, as a script for a Python that has spaCy: CORPUS FOLDER [EN_MODEL DE_MODEL].

The corpus is in lower case, which the parsers were not trained on, so they see each token as the raw text has it.
"""

import gzip
import html
import sys
from collections.abc import Iterator
from pathlib import Path


def restore_case(words: list[str], raw: str) -> Iterator[str]:
    done = 0
    for word in map(html.unescape, words):
        if (start := raw.lower().find(word, done)) >= 0:
            word, done = raw[start : start + len(word)], start + len(word)
        yield word


def main(corpus: str, folder: str, english: str = "en_core_web_sm", german: str = "de_core_news_sm") -> None:
    import spacy
    from spacy.tokens import Doc

    Path(folder).mkdir(parents=True, exist_ok=True)
    for language, model in ("en", english), ("de", german):
        parser = spacy.load(model, exclude=["ner", "lemmatizer"])
        for split in "train", "dev", "test":
            lines = [line.split() for line in Path(corpus, f"{split}.{language}").read_text("utf-8").splitlines()]
            raw = gzip.decompress(Path(corpus, f"raw/{split}.{language}.gz").read_bytes()).decode().split("\n")
            cased = map(list, map(restore_case, lines, raw))
            docs = (Doc(parser.vocab, words, sent_starts=[at == 0 for at in range(len(words))]) for words in cased)
            with Path(folder, f"{split}.{language}.conllu").open("w", encoding="utf-8") as output:
                for words, doc in zip(lines, parser.pipe(docs), strict=True):
                    for word, token in zip(words, doc, strict=True):
                        head = 0 if token.head.i == token.i else token.head.i + 1
                        columns = token.i + 1, word, "_", token.pos_, token.tag_, "_", head, token.dep_, "_", "_"
                        print(*columns, sep="\t", file=output)
                    print(file=output)


if __name__ == "__main__":
    main(*sys.argv[1:])
