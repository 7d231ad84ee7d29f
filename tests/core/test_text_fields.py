import math
import random

import numpy as np

from fstmt.core.lines import split_tokens
from fstmt.core.text_fields import Fields, float_or_nan


def test_fields_behave_as_strings_do():
    generator = random.Random(0)
    lines = ["".join(generator.choices("ab=é0 \t\r\xa0\x1f🙂", k=generator.randrange(12))) for _ in range(500)]
    fields, offsets = Fields.of(lines)
    texts = [text for line in lines for text in split_tokens(line)]
    assert np.diff(offsets).tolist() == [len(split_tokens(line)) for line in lines]
    assert fields.texts() == [fields[index] for index in range(len(fields))] == texts
    assert fields.start_with("ab").tolist() == [text.startswith("ab") for text in texts]
    assert fields.count("=").tolist() == [text.count("=") for text in texts]
    before, after = fields.partition("=")
    assert list(zip(before.texts(), after.texts(), strict=True)) == [text.partition("=")[::2] for text in texts]
    distinct, places = fields.distinct()
    assert distinct == list(dict.fromkeys(texts)) and [distinct[place] for place in places] == texts


def test_numbers_are_exactly_those_of_float():
    generator = random.Random(0)
    texts = [f"{generator.uniform(-1e4, 1e4):.{generator.randrange(16)}f}" for _ in range(2000)]
    texts += ["".join(generator.choices("0123456789-+.e", k=generator.randrange(1, 7))) for _ in range(2000)]
    texts += ["-inf", "1" * 30, "٣"]
    np.testing.assert_array_equal(Fields.of(texts)[0].numbers(), list(map(float_or_nan, texts)))
    wholes = Fields.of(["007 -3 1.0 1e2 -"])[0].decimals(most_points=0)
    np.testing.assert_array_equal(wholes, [7, -3, math.nan, math.nan, math.nan])
