"""Containers, several symbols, and vendors' conventions for times and prices."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.market.test_reader import CLEAN, HEADER, ROWS, TIMES, assert_clean, frame, lines
from warrior_jax import InputError, load_config
from warrior_jax.market import read_bars
from warrior_jax.market.readers import sources
from warrior_jax.market.readers.bar_file import load_bars

TABLE = pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"])
UNIX = TABLE.assign(time=TIMES.astype(int) * 1000)


@pytest.fixture
def read(tmp_path):
    def _read(content, *overrides):
        (tmp_path / "bars").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_bars(load_config(None, overrides), tmp_path / "bars")

    return _read


def written(method, **options):
    method(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return buffer.getvalue()


def stamped(*times):
    return lines("time,open,high,low,close", *(f"{t},{9 + i},20,5,10" for i, t in enumerate(times)))


def opens(bars):
    return [bars.iso_time(i)[11:] for i in range(len(bars))]


CONTAINERS = {
    "gzip": lambda: gzip.compress(CLEAN.encode("utf-16")),
    "zip with a note": lambda: zipped(bars_csv=CLEAN, status_txt="No gaps."),
    "xlsx": lambda: written(TABLE.to_excel, index=False, startrow=2, startcol=1),
    "zipped xlsx": lambda: zipped(bars_xlsx=written(TABLE.to_excel, index=False)),
    "feather": lambda: written(TABLE.to_feather),
    "html": lambda: TABLE.to_html(index=False),
    "json lists": lambda: UNIX.to_json(orient="values"),
    "gzipped json": lambda: gzip.compress(UNIX.to_json(orient="records").encode()),
    "json lines": lambda: UNIX.to_json(orient="records", lines=True),
    "json columns": lambda: json.dumps(UNIX.to_dict("list")),
    "json of pandas": lambda: UNIX.to_json(),
    "json split": lambda: UNIX.set_index("time").to_json(orient="split"),
    "json under a key": lambda: json.dumps({"count": 3, "results": UNIX.to_dict("records")}),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers(read, kind):
    bars = read(CONTAINERS[kind]())
    assert_clean(bars)
    assert (bars.volume.tolist(), bars.warnings) == ([1200, 900, 15], ())


@pytest.mark.parametrize("kind", ["gzip", "zip with a note", "xlsx", "feather", "json lists"])
def test_the_limit_on_rows_holds_in_containers(read, monkeypatch, kind):
    monkeypatch.setattr(sources, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(CONTAINERS[kind]())


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(bars_csv=data)])
def test_the_limit_on_bytes_holds_after_unpacking(read, monkeypatch, pack):
    monkeypatch.setattr(sources, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        read(pack(CLEAN.encode() * 10_000))


OTHER = frame() * 2
WIDE = pd.concat({"LOW": OTHER, "GC=F": frame()}, axis=1, names=["Ticker", "Price"])
LONG = pd.concat({"LOW": OTHER, "GC=F": frame()}, names=["symbol", "Date"])
SEVERAL = {
    "tickers above": lambda: WIDE.rename_axis("Date").to_csv(),
    "tickers below": lambda: WIDE.swaplevel(axis=1).sort_index(axis=1).rename_axis("Date").to_csv(),
    "merged cells": lambda: written(WIDE.rename_axis("Date").to_excel),
    "parquet": lambda: WIDE.to_parquet(),
    "in the names": lambda: OTHER.add_prefix("AB.").join(frame().add_prefix("GC=F.")).to_csv(),
    "a column": lambda: LONG.to_csv(),
    "a column without a name": lambda: LONG.to_csv(header=False),
    "one after the other": lambda: lines(
        f"ticker,{HEADER}", "AB,2023-01-02,1,1,1,1,0", *(f"GC=F,{row}" for row in ROWS)
    ),
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_one_of_several_symbols_is_picked_and_two_are_never_merged(read, kind):
    assert_clean(read(SEVERAL[kind](), "instrument.symbol=gc=f"))
    with pytest.raises(InputError, match="several symbols.*GC=F.*instrument.symbol"):
        read(SEVERAL[kind]())


@pytest.mark.parametrize(
    "names", ["timestamp,time_open", "end,start", "close_time,window_start", "Date,Open Time"]
)
def test_the_opening_time_is_taken(read, names):
    rows = (
        f"{time + np.timedelta64(3599, 's')},{row}" for time, row in zip(TIMES, ROWS, strict=True)
    )
    assert_clean(read(lines(HEADER.replace("time", names), *rows)))


def test_bars_stamped_at_their_close(read):
    text = stamped(*(f"2024-03-04 {clock}" for clock in ("13:30", "14:30", "15:30", "16:00")))
    assert opens(read(text, "data.stamp=close")) == ["12:30:00", "13:30:00", "14:30:00", "15:30:00"]
    dates = stamped("2024-03-08", "2024-03-11", "2024-03-12")  # the days that traded, Friday first
    assert read(dates, "data.stamp=close").iso_time(0) == "2024-03-08T00:00:00"
    last_seconds = stamped("2024-03-04 10:59:59", "2024-03-04 11:59:59").replace("time", "End time")
    assert opens(read(last_seconds, "data.stamp=close")) == ["10:00:00", "11:00:00"]
    assert "data.stamp=close" in read(last_seconds).warnings[0]


@pytest.mark.parametrize(
    ("winter", "summer", "offsets"),
    [
        ("EST", "EDT", [-5, -4]),
        ("America/New_York", "America/New_York", [-5, -4]),
        ("ET", "ET", [-5, -4]),
        ("AM US/Central", "AM US/Central", [-6, -5]),
        ("GMT+0100 (CET)", "GMT+0200 (CEST)", [1, 2]),
    ],
)
def test_zone_names_in_times(read, winter, summer, offsets):
    bars = read(stamped(f"20240104 09:30:00 {winter}", f"20240704 09:30:00 {summer}"))
    assert (bars.utc_offset / 3600).tolist() == offsets
    assert opens(bars)[1].startswith("09:30:00")


@pytest.mark.parametrize("way", [1, -1])
def test_the_repeated_hour_in_autumn(read, way):
    clocks = ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    header, *rows = stamped(*(f"2023-10-29 {clock}" for clock in clocks)).split("\n")
    text = lines(header, *rows[::way])
    bars = read(text, "data.timezone=Europe/Berlin")
    assert bars.iso_time(0) == "2023-10-28T23:30:00+00:00"
    assert set(np.diff(bars.time.astype(int))) == {1800}
    assert bars.open.tolist() == [9, 10, 11, 12, 13, 14]
    with pytest.raises(InputError, match="summer time.*data.timezone"):
        read(text)


def test_dates_with_a_bare_hour_in_a_frame():
    assert_clean(read_bars(frame().set_axis([2024011222, 2024011223, 2024011424])))


@pytest.mark.parametrize(
    "date", ["4. März 2024", "4 de marzo de 2024", "2024年3月4日", "March 4th 24"]
)
def test_dates_in_words(read, date):
    assert read(stamped(date)).time[0] == np.datetime64("2024-03-04")


def test_scaled_prices(read):
    bars = read("20240304 00:00,501000,504000,500000,503000,1200", "data.price_scale=0.0001")
    assert (bars.open[0], bars.close[0], bars.volume[0]) == (50.1, 50.3, 1200)


def test_a_studys_close_is_not_the_bars(read):
    bars = read("Date,Open,High,Low,Last,Volume,Close\n2024-03-04,5,7,4,6,310,6.5")
    assert (bars.close[0], bars.columns["Close"][0]) == (6, 6.5)
    assert read("Date,Open,High,Low,Last,Close,Volume\n2024-03-04,5,7,4,6,6.5,310").close[0] == 6.5


def test_an_open_of_zero_is_the_previous_close_within_the_bar(read):
    bars = read(
        "Date,Open,High,Low,Close\n1980-03-04,0,7,4,5\n1980-03-05,0,9,6,8\n1980-03-06,0,9,6,7"
    )
    assert bars.open.tolist() == [5, 6, 8]
    assert "3 rows with an open, high or low of 0" in bars.warnings[0]


def test_other_columns_keep_their_names_and_their_gaps(read):
    cells = ["0.5,True,a", ",False,b", "#REF!,True,c", "0.7,,d"]
    rows = [f"2024-03-0{4 - i},5,7,4,6,{cell}" for i, cell in enumerate(cells)]
    bars = read(lines("time,open,high,low,close,My RSI,flag,note", *rows))
    np.testing.assert_equal(
        dict(bars[1:].columns), {"My RSI": [np.nan, np.nan, 0.5], "flag": [1, 0, 1]}
    )
    assert "1 row with text for a number in 'My RSI' (row 4)." in bars.warnings


@pytest.mark.parametrize(
    ("prices", "digits"), [("2100.000", 3), ("2100.12000000", 2), ("1066.800049", 1), ("2.4e-5", 6)]
)
def test_the_digits_of_prices(read, prices, digits):
    assert read("2024-03-04" + f",{prices}" * 4).digits == digits
    assert read("2024-03-04" + ',"2,100"' * 4, "data.decimal=point").digits == 0


UNSUPPORTED = {
    "32nds": "Date,Open,High,Low,Close\n2024-03-04,110'165,110'240,110'080,110'200",
    "negative prices are not supported. Add": CLEAN.replace("2048", "-37"),
    "holds ticks": "time,bid,ask\n2024-03-04 10:00:01,1.084,1.0841",
    "holds ticks, not bars": "id,price,qty,time\n1,3400.5,0.2,1709510400000",
    "time of day with no date": "34200000,5,7,4,6,1\n34260000,5,7,4,6,1",
    "with no date": stamped("09:30", "09:31"),
    "data.price_scale": "2024-03-04" + ",5100250000000" * 4,
    "'IST' is not a time zone": stamped("2024-03-04 09:15 IST"),
    "holds 2 files": zipped(a_csv=CLEAN, b_csv=CLEAN),
    "old or a locked Excel": b"\xd0\xcf\x11\xe0",
    "damaged": gzip.compress(CLEAN.encode())[:-20],
}


@pytest.mark.parametrize("cause", UNSUPPORTED)
def test_what_is_not_supported_is_refused_with_its_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(UNSUPPORTED[cause])


@pytest.mark.parametrize(
    ("name", "setting", "count", "first"),
    [
        ("containers/ETHUSDT-1h-2024-03.zip", "seed=0", 4, "00:00:00+00:00 3400.0 3401.0"),
        ("containers/ETH_USDT-1h.feather", "seed=0", 4, "00:00:00+00:00 3400.0 3401.0"),
        ("containers/ETH_USDT-1h.json", "seed=0", 4, "00:00:00+00:00 3400.0 3401.0"),
        ("scaled-prices/polygon.csv", "seed=0", 3, "14:30:00+00:00 50.1 50.3"),
        (
            "scaled-prices/databento_raw.csv",
            "data.price_scale=1e-9",
            3,
            "14:30:00+00:00 5100.25 5100.75",
        ),
        ("study-columns/bars.txt", "seed=0", 2, "09:30:00 5100.25 5100.75"),
        ("two-tickers/bars.csv", "instrument.symbol=BBBB", 3, "00:00:00 200.0 201.0"),
        ("end-stamped/bars.csv", "data.stamp=close", 4, "09:00:00 5100.0 5100.0"),
    ],
)
def test_vendors_cases(read, shared_data, name, setting, count, first):
    bars = read((shared_data.parent / "cases" / name).read_bytes(), setting)
    assert (len(bars), f"{opens(bars)[0]} {bars.open[0]} {bars.close[0]}") == (count, first)
