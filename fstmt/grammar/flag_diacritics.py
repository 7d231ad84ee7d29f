"""Flag diacritics (Beesley and Karttunen 2003): symbols such as @U.CASE.NOM@, which set and test features on a path."""

import re
from typing import NamedTuple

Setting = tuple[bool, str] | None  # whether the feature is this value or anything else; None if it is not set

_FLAG = re.compile(r"@([A-Z])\.([^.@]+)(?:\.([^@]+))?@").fullmatch
_WITH_VALUE, _WITHOUT_VALUE = "PNURD", "RDC"


class Flag(NamedTuple):
    """An operator, a feature, and a value or ""."""

    operator: str
    feature: str
    value: str

    @staticmethod
    def parse(symbol: str) -> "Flag | None":
        """The flag that a symbol is, if it is one."""
        return Flag(*found.groups("")) if (found := _FLAG(symbol)) else None

    @property
    def is_supported(self) -> bool:
        return self.operator in (_WITH_VALUE if self.value else _WITHOUT_VALUE)

    def apply(self, setting: Setting) -> list[Setting]:
        """The feature's setting after the flag, in a list that is empty if the flag blocks the path."""
        # Whether the setting allows the flag's value: it is that value, or excludes only another.
        allows = setting is not None and (not self.value or setting[0] == (setting[1] == self.value))
        match self.operator:
            case "P" | "N":
                return [(self.operator == "P", self.value)]
            case "U":
                return [(True, self.value)] if setting is None or allows else []
            case "R":
                return [setting] if (setting == (True, self.value) if self.value else allows) else []
            case "D":
                return [] if allows else [setting]
        return [None]
