"""One written date or time of day, as a number. None means that it is not one."""

import datetime
import re
import unicodedata

FIRST_YEAR, LAST_YEAR = 1800, 2199
DAY = 86_400
WEEK = 7 * DAY
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday

_EPOCH = datetime.date(1970, 1, 1)
_MONTH_NAMES = (  # English, German, French, Spanish, Italian, Portuguese
    "january januar janvier enero gennaio janeiro",
    "february februar fevrier febrero febbraio fevereiro",
    "march marz mrz mars marzo marco",
    "april avril abril aprile",
    "may mai mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|de|[年月日년월일]")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d{1,9})?))?)?"
    r"[\s-]?(?:(?P<half>[ap])\.?m\.?)?\s?"
    r"(?P<zone>z|utc|gmt)?\s?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?",
    re.I,
)


def day_number(text: str, order: str) -> int | None:
    """Days since 1970. `order` (dmy, mdy or ymd) counts only where the text leaves it open."""
    if len(text) > 40:
        return None
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    tokens = re.findall(r"[0-9]+|[^-0-9./,\s]+", unicodedata.normalize("NFC", plain).lower())
    tokens = [token for token in tokens if not _FILLER.fullmatch(token)]
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    months = [_MONTHS[token] for token in tokens if token in _MONTHS]
    if len(tokens) == len(numbers) == 1 and len(numbers[0]) == 8:
        year, month, day = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
    elif len(tokens) == 3 and len(numbers) == 2 and months:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        month = str(months[0])
    elif len(tokens) == len(numbers) == 3:
        order = "ymd" if len(numbers[0]) == 4 else order
        year, month, day = (numbers[order.index(part)] for part in "ymd")
    else:
        return None
    full_year = int(year) + (0 if len(year) != 2 else 1900 if int(year) >= 69 else 2000)
    if not FIRST_YEAR <= full_year <= LAST_YEAR or len(month) > 2 or len(day) > 2:
        return None
    try:
        return (datetime.date(full_year, int(month), int(day)) - _EPOCH).days
    except ValueError:
        return None


def time_of_day(text: str) -> tuple[int, int | None] | None:
    """Whole seconds since midnight, and the offset from UTC in seconds if the text has one."""
    match = _CLOCK.fullmatch(text or "0")
    if match is None:
        return None
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    second = float((match["second"] or "0").replace(",", "."))
    if match["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    seconds = hour * 3600 + minute * 60 + round(second)
    offset = int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60
    if seconds > DAY or minute > 59 or second >= 60 or offset > 14 * 3600:
        return None
    if not (match["zone"] or match["sign"]):
        return seconds, None
    return seconds, -offset if match["sign"] == "-" else offset
