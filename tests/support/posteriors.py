"""Made-up CTC posteriors."""

import numpy as np

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHSRDLUMWCFGYPBVK'XJQZ"]


def say(spoken, symbols=LETTERS, blank=0, doubts=(), width=None):
    """Log probabilities with two frames for each symbol and then a blank. In a text, "_" is three more blanks.

    A doubt is a position, a rival symbol, and how much less likely that is.
    """
    spoken = list(spoken.upper().replace(" ", "|")) if isinstance(spoken, str) else spoken
    columns = [blank if symbol == "_" else symbols.index(symbol) for symbol in spoken]
    winners = [each for column in columns for each in (column, column, blank)]
    logits = np.full((len(winners), width or len(symbols)), -20.0)
    logits[np.arange(len(winners)), winners] = 0
    for position, rival, cost in doubts:
        logits[3 * position : 3 * position + 2, symbols.index(rival)] = -cost
    return (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))).astype(np.float32)
