"""Calendar dates as people write them. A file has few different ones, so they are read one by one."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache

from motecast.service.errors import InvalidError
from motecast.service.tables.options import DateOrder

# English, German, French and Spanish. Any start of three letters or more will do, if only one month has it.
_MONTHS = (
    "january januar jänner janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|^(mo|di|mi|do|fr|sa|so)\.?,? +")
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b")
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1).toordinal()

# The forms of a date: Y is a number of four digits, n one of up to two, M a month's name; q, w and m are marks.
# Each gives the role of its tokens, where - has none.
_FORMS = {
    "Ynn": "ymd", "Yn": "ym", "nY": "my", "Ymn": "y-m", "Y": "y",
    "nMY": "dmy", "nMn": "dmy", "MnY": "mdy", "Mnn": "mdy", "YMn": "ymd", "MY": "my", "YM": "ym", "Mn": "my",
    "Yqn": "y-q", "qnY": "-qy", "qnn": "-qy", "nqY": "q-y", "nqn": "q-y",
    "Ywn": "y-w", "wnY": "-wy", "Ywnn": "y-wd",
}  # fmt: skip
_MARKS = {"q": "q", "qtr": "q", "quarter": "q", "w": "w", "wk": "w", "week": "w", "kw": "w", "cw": "w", "m": "m"}
_WORDS = {"y": "year", "m": "month", "d": "day", "q": "quarter", "w": "ISO week"}


@lru_cache(maxsize=1024)
def _token(text: str) -> tuple[str, int]:
    if text.isascii() and text.isdigit():
        return ("Y", int(text)) if len(text) == 4 else ("n", int(text)) if len(text) < 3 else ("?", 0)
    if text in _MARKS:
        return _MARKS[text], 0
    months = [i for i, names in enumerate(_MONTHS, 1) if any(name.startswith(text) for name in names.split())]
    return ("M", months[0]) if len(text) > 2 and len(months) == 1 else ("?", 0)


class WrittenDate:
    def __init__(self, text: str) -> None:
        self.text = text
        tokens = [_token(each) for each in _TOKEN.findall(_FILLER.sub(" ", _WEEKDAY.sub("", text.lower())))]
        self.form, self.numbers = "".join(kind for kind, _ in tokens), [number for _, number in tokens]
        self.needs_order = self.form in ("nnY", "nnn")

    def roles(self, order: DateOrder) -> str:
        if self.form == "nMn" and order == "ymd":
            return order
        if self.needs_order:
            return "" if (self.form, order) == ("nnY", "ymd") else order
        return _FORMS.get(self.form, "")

    def day(self, order: DateOrder) -> int | None:
        """In days from 1970; a longer period is its first day."""
        if not (roles := self.roles(order)):
            return None
        parts = dict(zip(roles, self.numbers, strict=True))
        year = parts["y"] if "Y" in self.form else parts["y"] + (1900 if parts["y"] > 68 else 2000)
        try:
            if "w" in parts:
                return date.fromisocalendar(year, parts["w"], parts.get("d", 1)).toordinal() - _EPOCH
            return date(year, parts.get("m", 3 * parts.get("q", 1) - 2), parts.get("d", 1)).toordinal() - _EPOCH
        except ValueError:
            return None

    def described(self, order: DateOrder) -> str:
        return ", ".join(_WORDS[role] for role in self.roles(order) if role != "-")


def is_date(text: str) -> bool:
    """Whether it could be a date, and is not just a number such as 2024.5."""
    written = WrittenDate(text)
    return not re.fullmatch(r"[-\d]*[.,]?\d*" if "-" not in text[1:] else "", text) and any(
        written.day(order) is not None for order in _ORDERS
    )


def order_of(dates: Sequence[WrittenDate], line_of: Callable[[int], int]) -> DateOrder:
    """The order of day, month and year that reads the most dates. It is an error if that leaves a doubt."""
    open_ones = [i for i, written in enumerate(dates) if written.needs_order]
    days = {order: [dates[i].day(order) for i in open_ones] for order in _ORDERS}
    read = {order: [day for day in each if day is not None] for order, each in days.items()}
    most = max(map(len, read.values()))
    if not most:
        return "dmy"
    best = [order for order in _ORDERS if len(read[order]) == most]
    spans = {order: max(read[order]) - min(read[order]) for order in best}
    # 15/01/24 could also start with its year, but then its neighbours would lie years apart.
    if len(best) > 1 and "ymd" in best and spans["ymd"] > min(spans.values()):
        best.remove("ymd")
    if best == ["dmy", "mdy"] and all("." in dates[i].text for i in open_ones):
        return "dmy"  # no country writes the month first with points
    for order in _ORDERS[:2] if len(best) == 1 else best:
        pairs = list(zip(open_ones, days[best[0]], days[order], strict=True))
        differing = [i for i, one, other in pairs if other is not None and one != other]
        only_other = sum(one is None and other is not None for _, one, other in pairs)
        # A few dates that only another order can read are slips; more are a file in two minds.
        if differing and (order in best or 4 * only_other > most - len(read[order]) + only_other):
            raise InvalidError(
                f"line {line_of(differing[0])}: {dates[differing[0]].text!r} could be read in more than one order of "
                f"day, month and year; give --date-order {best[0]} or --date-order {order}"
            )
    return best[0]
