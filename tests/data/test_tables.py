import csv
import io
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midge.data import limits, read_inputs, read_training
from midge.data.tables import table
from midge.errors import MidgeError

HEADER = ["größe", "mass", "light", "kind"]
ROWS = [
    [21.5, 19.125, 1200, "café"],
    [-3.25, 1234.5, 15, "thé"],
    [0.998, 7.5, 2500, "café"],
    [0.5, 12.75, 730, "thé"],
    [22.0, 0.99, 40, "eau"],
    [18.5, 8.1, 41, "eau"],
]
X = np.array([row[:3] for row in ROWS], np.float32)
KINDS = [row[3] for row in ROWS]


def spell(rows, number=str, **dialect):
    text = io.StringIO()
    cells = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(cells)
    return text.getvalue()


def french(value):
    return f"{value:,}".replace(",", "\xa0").replace(".", ",")


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def same(a, b):
    fields = ("labels", "targets", "columns", "task", "input_type")
    return (
        a.x.tobytes() == b.x.tobytes()
        and a.y.tobytes() == b.y.tobytes()
        and all(getattr(a, name) == getattr(b, name) for name in fields)
    )


TABLE = [HEADER, *ROWS]
CLEAN = spell(TABLE)
RESAVED = {
    "clean": CLEAN,
    "tabs": spell(TABLE, delimiter="\t"),
    "bars": spell(TABLE, delimiter="|"),
    "aligned": "".join("".join(f"{cell:>10}" for cell in row) + "\n" for row in TABLE),
    "quoted": spell(TABLE, quoting=csv.QUOTE_ALL),
    "spaced": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": spell(TABLE, delimiter="\t").encode("utf-16"),
    "french": ("Mesures d'été;;;\n;;;\n" + spell(TABLE, french, delimiter=";")),
    "german": "sep=;\n" + spell(TABLE, german, delimiter=";"),
    "quoted decimal commas": spell(TABLE, french),
    "thousands": spell(TABLE, "{:,}".format),
    "exponents": spell(TABLE, "{:E}".format),
    "minus sign": CLEAN.replace("-", "−"),
    "export details": "Exported:,2024-01-05\nRows,6\n\n" + CLEAN,
    "title with commas": "Tea, coffee, water\n" + CLEAN,
    "units": spell([HEADER, ["mm", "kg", "lux", ""], *ROWS]),
    "units in cells": spell([HEADER, *([a, f"{b} kg", c, d] for a, b, c, d in ROWS)]),
    "groups": "Body,,Room,\n" + CLEAN,
    "savetxt": "# " + CLEAN,
    "empty rows": CLEAN.replace("thé\n", "thé\n\n,,,\n  \n"),
    "empty columns": spell([["", *row[:2], "", *row[2:], ""] for row in TABLE]),
    "totals": CLEAN + "Total,1282.965,4526,\nSource: my kitchen\n",
    "joined files": spell([*TABLE[:4], HEADER, *TABLE[4:]]),
    "pandas index": spell([["", *HEADER], *([7 * i % 11, *row] for i, row in enumerate(ROWS))]),
    "r row names": spell([HEADER, *([i + 140, *row] for i, row in enumerate(ROWS))]),
    "ids": spell([["SampleID", *HEADER], *([i + 1, *row] for i, row in enumerate(ROWS))]),
    "dates": spell([["when", *HEADER], *([f"{i + 1}.02.2024", *row] for i, row in enumerate(ROWS))]),
    "serial dates": spell([["Date", *HEADER], *([45000 + i, *row] for i, row in enumerate(ROWS))]),
    "remarks": spell([["note", *HEADER], *(["fine,\nreally", *row] for row in ROWS)]),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_table_reads_as_the_clean_one(save, name):
    path = save(RESAVED[name])
    data = read_training(path)
    assert data.columns == tuple(HEADER[:3]) and data.targets == ("kind",)
    assert np.array_equal(data.x, X)
    assert [data.labels[i] for i in data.y] == KINDS
    assert np.array_equal(read_inputs(path, columns=["LIGHT", "Mass "]).x, X[:, [2, 1]])


@pytest.mark.parametrize("name", RESAVED)
def test_the_quick_parser_agrees_with_the_careful_one(save, monkeypatch, name):
    path = save(RESAVED[name])
    careful = read_training(path)
    monkeypatch.setattr(table, "QUICK_LINES", 0)
    assert same(read_training(path), careful) and read_training(path).notes == careful.notes


@pytest.mark.parametrize(
    "last, outcome",
    [
        ("1,5;2;a", 1200),
        ("1,5;2.000;a", "could be 1.2 or 1200"),
        ("3.5;4;a", 1.2),
        ("3;4;a", "could be 1.2 or 1200"),
        ("3.5;nan;a", "line 302: 'nan'"),
        ("3;a", "line 302: the row"),
    ],
)
def test_the_end_of_a_long_table_counts(save, last, outcome):
    path = save("p;q;y\n" + "7;1.200;a\n5;2.300;b\n" * 150 + last)
    if isinstance(outcome, str):
        with pytest.raises(MidgeError, match=outcome):
            read_training(path)
    else:
        assert read_training(path).x[0, 1] == np.float32(outcome)


@pytest.mark.parametrize("number", [lambda value: value, german])
def test_a_workbook(tmp_path, save, number):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], HEADER, *([*map(number, row[:3]), row[3]] for row in ROWS)]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.XLSX")
    assert same(read_training(tmp_path / "t.XLSX"), read_training(save(CLEAN)))


@pytest.mark.parametrize("above", ["", "Drinks\n\n"])
def test_no_header(save, above):
    path = save(above + spell(ROWS))
    data = read_training(path)
    assert np.array_equal(data.x, X) and data.targets == ("column4",)
    for columns, targets in (data.columns, data.targets), (HEADER[:3], ["kind"]):
        for other in path, save(CLEAN, "named.csv"), save(spell(row[:3] for row in ROWS), "bare.csv"):
            assert np.array_equal(read_inputs(other, columns=columns, targets=targets).x, X)


@pytest.mark.parametrize("header", ["0,1,2,3", "0,1,2,sort", "400,410,420,class"])
def test_numbers_as_names(save, header):
    assert np.array_equal(read_training(save(header + "\n" + spell(ROWS))).x, X)


@pytest.mark.parametrize("header", ["a,b,y\n", ""])
def test_xor_keeps_both_columns(save, header):
    data = read_training(save(header + "0,0,0\n0,1,1\n1,0,1\n1,1,0\n"))
    assert data.x.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]] and data.y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("name", ["x", "t", "n", "angle"])
@pytest.mark.parametrize("step", [1, 0.01])
def test_a_lone_evenly_spaced_input_is_kept(save, name, step):
    x = np.arange(100) * step
    data = read_training(save(spell([[name, "y"], *zip(x, np.sin(x), strict=True)])))
    assert data.columns == (name,) and data.task == "regression"


def test_row_numbers_and_times_are_dropped_unless_chosen(save):
    rows = [[i, 1.7e9 + 60 * i, i / 10, i % 7, i // 25] for i in range(50) if i % 5]
    path = save(spell([["Obs", "logged", "x", "uv index", "y"], *rows]))
    data = read_training(path)
    assert data.columns == ("x", "uv index")
    assert "Obs (row numbers), logged (dates or times)" in data.notes[1]
    assert read_training(path, columns="x,obs").columns == ("x", "Obs")


def test_labels_in_any_script_and_case(save):
    labels = ["猫", "собака", "Cat", "cat", "cat", "none", "猫", "e\u0301té", "été"]
    data = read_training(save(spell([["a", "y"], *([i / 3, label] for i, label in enumerate(labels))])))
    assert [data.labels[i] for i in data.y] == ["猫", "собака", *["cat"] * 3, "none", "猫", "été", "été"]


def test_digits_and_letters_are_labels_together(save):
    data = read_training(save(spell([["a", "y"], *([i / 3, "012A"[i % 4]] for i in range(20))])))
    assert data.labels == ("0", "1", "2", "A")


def test_several_targets(save):
    data = read_training(save(CLEAN), target="light,mass")
    assert data.task == "regression" and data.columns == ("größe", "kind=café", "kind=eau", "kind=thé")
    assert np.array_equal(data.y, X[:, [2, 1]])


def test_a_column_named_label_is_the_target(save):
    assert read_training(save("label,p,q\n0,1,2\n1,3,4\n0,5,6\n1,7,9\n")).columns == ("p", "q")


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "?"])
def test_missing_cells(save, gap):
    path = save(CLEAN.replace("7.5", gap))
    data = read_training(path)
    assert np.array_equal(data.x, np.delete(X, 2, axis=0))
    assert "skipped 1 row with a missing cell in mass: line 4" in data.notes
    with pytest.raises(MidgeError, match="line 4: column 'mass' has no value"):
        read_inputs(path, columns=data.columns)
    scored = read_inputs(path, columns=data.columns, labels=data.labels, need_targets=True)
    assert scored.kept.tolist() == [1, 1, 0, 1, 1, 1]
    assert len(read_inputs(path, columns=["light"])) == 6


def test_labels_follow_the_model(save):
    model = dict(columns=["mass"], targets=["kind"], need_targets=True)
    assert read_inputs(save(CLEAN), labels=["THÉ", "x", "eau", "café"], **model).y.tolist() == [
        3,
        0,
        3,
        0,
        2,
        2,
    ]
    assert read_inputs(save("mass,kind\n1,10.0\n2,2\n"), labels=["2", "10"], **model).y.tolist() == [1, 0]
    with pytest.raises(MidgeError, match="line 6: 'eau' in column 'kind' is not one of the model's labels"):
        read_inputs(save(CLEAN), labels=["thé", "café"], **model)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("a,b,y\n", "no rows of data"),
        (CLEAN.replace("7.5", "7.5x1"), r"t.csv, line 4: '7.5x1' in column 'mass' is not a finite number"),
        (CLEAN.replace("21.5", "oops"), "line 2: 'oops'"),
        (spell(ROWS).replace("21.5", "oops"), "line 1: 'oops'"),
        (CLEAN.replace("7.5", "NaN"), "line 4: 'NaN'"),
        (CLEAN.replace("7.5", "-inf"), "line 4: '-inf'"),
        (CLEAN.replace("7.5", "1_0"), "line 4: '1_0'"),
        (CLEAN.replace("7.5", "1e39"), "line 4: '1e39' in column 'mass' is too large"),
        (CLEAN.replace("7.5", "7,5"), "line 4: the row has 5 cells"),
        (CLEAN.replace("7.5,", ""), "line 4: the row has 3 cells"),
        (CLEAN.replace("15,thé", '15,"thé'), "line 3: .*quote"),
        ("Title\n\nx,y\n1,0\n\nabc,1\n3,0\n4,1\n", "line 6: 'abc'"),
        ("x,y\nabc,0\n2,1\n3,0\n4,1\n", "line 2: 'abc'"),
        ("x,y\n1,0\n2,1\n3,oops\n4,1\n5,0\n", "line 4: 'oops'"),
        ("x;y\n1,234;a\n2,500;b\n", "line 2: '1,234' in column 'x' could be 1.234 or 1234"),
        ("x,y\n1,a\n2,a\n", "single class, 'a'"),
        ("x,x,y\n1,2,a\n2,1,b\n", "2 columns named 'x'"),
        ("x,y\n1,5\n2,7\n3,9\n", "--task"),
        ("y\na\nb\n", "no inputs"),
        (bytes(range(7)) * 50, "not a table"),
    ],
)
def test_bad_tables_are_refused_by_cause(save, text, message):
    with pytest.raises(MidgeError, match=message) as refusal:
        read_training(save(text))
    assert "\n" not in str(refusal.value)


def test_missing_file_and_column(save, tmp_path):
    with pytest.raises(MidgeError, match="gone.csv: No such file"):
        read_training(tmp_path / "gone.csv")
    with pytest.raises(MidgeError, match="no column 'kinds': did you mean 'kind'"):
        read_training(save(CLEAN), target="kinds")


def test_limits(save, tmp_path):
    with pytest.raises(MidgeError, match="more than 20,000 columns"):
        read_training(save(("1," * limits.MAX_COLUMNS + "1\n") * 3))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    with pytest.raises(MidgeError, match="more than 512 MB"):
        read_training(tmp_path / "huge.csv")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.infolist()[0].file_size = limits.MAX_WORKBOOK_BYTES + 1
    with pytest.raises(MidgeError, match="more than 128 MB of data when unpacked"):
        read_training(tmp_path / "bomb.xlsx")


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9, width=32)] * 2), min_size=1, max_size=30),
    st.sampled_from([(",", str), ("\t", str), (";", french), (";", german), ("\t", german)]),
)
def test_numbers_survive_any_dialect(tmp_path_factory, pairs, dialect):
    rows = [[0.5, 0.25, "a"], *([a, b, "b"] for a, b in pairs)]
    path = tmp_path_factory.mktemp("dialect") / "t.csv"
    path.write_text(spell([["x1", "x2", "y"], *rows], dialect[1], delimiter=dialect[0]), "utf-8")
    assert read_training(path).x.tolist() == [row[:2] for row in rows]


@pytest.mark.parametrize("name", ["datatraining.txt", "datatest.txt", "datatest2.txt"])
def test_occupancy_as_published(public_data, name):
    path = public_data / "tabular/occupancy" / name
    data = read_training(path)
    expected = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, 8))
    assert data.columns == ("Temperature", "Humidity", "Light", "CO2", "HumidityRatio")
    assert np.array_equal(data.x, expected[:, :5].astype(np.float32)) and np.array_equal(
        data.y, expected[:, 5]
    )


def test_wine_from_a_french_spreadsheet(public_data, save):
    path = public_data / "tabular/wine_quality/winequality-red.csv"
    text = (
        "Qualité du vin, année 2009" + ";" * 11 + "\n" + path.read_text().replace('"', "").replace(".", ",")
    )
    assert same(
        read_training(save(text.replace("\n", "\r\n").encode("cp1252")), encoding="cp1252"),
        read_training(path),
    )


@pytest.mark.parametrize(
    "encoding, label",
    [("cp1251", "да"), ("cp1250", "łódź"), ("cp1252", "thé"), ("gbk", "狗"), ("shift_jis", "異常")],
)
def test_another_encoding_is_refused_until_named(save, encoding, label):
    path = save(f"x;label\n2,5;other\n1,5;{label}\n".encode(encoding))
    with pytest.raises(MidgeError, match="not UTF-8.*line 3.*--encoding"):
        read_training(path)
    assert set(read_training(path, encoding=encoding).labels) == {label, "other"}


@pytest.mark.parametrize("encoding", [None, "utf8"])
def test_any_valid_utf8_is_read(save, encoding):
    data = read_training(save("\ufeffx,label\n1,ÄÖÜß\n2,ok\n"), encoding=encoding)
    assert data.labels == ("ok", "ÄÖÜß") and data.columns == ("x",)


@pytest.mark.parametrize("encoding", ["klingon", "base64", "a\0"])
def test_an_unknown_encoding(save, encoding):
    with pytest.raises(MidgeError, match="not a text encoding"):
        read_training(save(CLEAN), encoding=encoding)


def test_doubtful_first_rows(save):
    assert read_inputs(save("0,1,2,3\n4,5,6,7\n")).x.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert len(read_training(save("0,1,a\n1,1,b\n2,2,c\n"))) == 3
    assert read_training(save("Mesures; été\nv;a;y\n1;2;0,5\n2;3;0,7\n3;3;0,8\n")).columns == ("v", "a")
    with pytest.raises(MidgeError, match="line 3"):
        read_training(save("a,y\n1,0\nfoo,bar\n2,1\n3,0\n4,1\n"))


def test_a_named_quantity_that_counts_in_ones_is_kept(save):
    rows = [[hour, hour * 7 % 5, hour * 0.3] for hour in range(24)]
    assert read_training(save(spell([["hour", "load", "y"], *rows]))).columns == ("hour", "load")


def column_of(cells, separator=","):
    return spell([["v", "y"], *([cell, "ab"[i % 2]] for i, cell in enumerate(cells))], delimiter=separator)


@pytest.mark.parametrize("copies", [1, 150])
@pytest.mark.parametrize(
    "cells, separator, outcome",
    [
        (["954", "2.920"], ";", "'2.920' in column 'v' could be 2.92 or 2920"),
        (["954", "2.920"], ",", "could be 2.92 or 2920"),
        (["954", "2.921"], "\t", "could be 2.921 or 2921"),
        (["1.206", "2.921"], ";", "could be 1.206 or 1206"),
        (["954 rpm", "2.920 rpm"], ";", "could be 2.92 or 2920"),
        (["2.920", "1.234.567"], ";", [2920, 1234567]),
        (["2,920", "1,234,567"], ",", [2920, 1234567]),
        (["2.920 kg", "3,5 kg"], ";", [2920, 3.5]),
        (["2.920", "0.954"], ";", [2.92, 0.954]),
        (["2.920", "1954"], ";", [2.92, 1954]),
        (["1.206", "2.920"], ",", [1.206, 2.92]),
        (["3", "1.125"], ",", [3, 1.125]),
        (["4.7k", "2.2k", "470"], ",", "'470' in column 'v' has no unit"),
        (["470", "680", "4.7k"], ",", "'4.7k' in column 'v' has the unit 'k'"),
        (["3.5 kg", "200 g"], ",", "'200 g' in column 'v' has the unit 'g'"),
        (["5 mV", "2 V", "7 µV", "1 kV"], ",", "in column 'v' has the unit"),
        (["$5", "€6"], ",", "'€6'"),
        (["3.5 kg", "2kg", "0"], ",", [3.5, 2, 0]),
        (["yes", "0", "No"], ",", [1, 0, 0]),
        (["3.5", "2", "no"], ",", "'no' in column 'v' is not a finite number"),
    ],
)
def test_a_number_has_one_reading_or_is_refused(save, cells, separator, outcome, copies):
    path = save(column_of([cell for cell in cells for _ in range(copies)], separator))
    if isinstance(outcome, str):
        with pytest.raises(MidgeError, match=outcome):
            read_training(path)
    else:
        assert np.array_equal(read_training(path).x[::copies, 0], np.float32(outcome))


@pytest.mark.parametrize(
    "spellings, count",
    [
        ("CM7 Cm7", 2),
        ("AA Aa aa", 3),
        ("mPa MPa", 2),
        ("Cmaj CMaj", 2),
        ("cat Cat CAT", 1),
        ("ok OK", 1),
        ("high high. ｈｉｇｈ", 1),
    ],
)
def test_case_counts_in_symbols_and_not_in_words(save, spellings, count):
    names = spellings.split()
    path = save(spell([["v", "y"], *([i / 7, name] for i, name in enumerate([*names, "other"]))]))
    data = read_training(path)
    assert len(data.labels) == count + 1 and all(name in data.notes[-1] for name in names)
    again = read_inputs(path, columns=["v"], targets=["y"], labels=data.labels, need_targets=True)
    assert np.array_equal(again.y, data.y)


def test_a_symbol_in_another_case_is_not_the_models_label(save):
    with pytest.raises(MidgeError, match="'Cm7' in column 'y' is not one"):
        read_inputs(save("v,y\n1,Cm7\n"), columns=["v"], labels=["CM7", "G7"], need_targets=True)


def test_fractions_that_sum_to_one_need_a_task(save):
    path = save("v,sand,clay\n1.5,0.25,0.75\n2.5,0.6,0.4\n")
    with pytest.raises(MidgeError, match="--task"):
        read_training(path, target="sand,clay")
    assert read_training(path, target="sand,clay", task="regression").y[0].tolist() == [0.25, 0.75]
    assert read_training(path, target="sand,clay", task="classification").soft[0].tolist() == [0.25, 0.75]
    assert read_training(save("v,p,q\n1.5,0,1\n2.5,1,0\n"), target="p,q").y.tolist() == [1, 0]
