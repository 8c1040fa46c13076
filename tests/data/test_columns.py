"""Which columns are inputs, categories, groups and times."""

import numpy as np
import pytest
from sklearn import datasets

import midge
from midge.data import read_inputs, read_training
from midge.data.categories import MAX_VALUES
from midge.errors import MidgeError

RANDOM = np.random.default_rng(0)
ROWS = np.arange(120)
A, B = RANDOM.normal(size=(2, 120)).round(3)
MODES = np.array(["eco", "boost", "none"])[ROWS % 3]
SORTED = np.array(["p", "q"])[ROWS // 60]


def test_a_category_is_learnt_scored_and_asked(save_columns, tmp_path):
    path = save_columns(mode=MODES, load=A, watts=np.array([0, 200, 100])[ROWS % 3] + 10 * A)
    midge.train(path, tmp_path / "m.midge", hidden=[])
    model = midge.load(tmp_path / "m.midge")
    assert model.columns == ("mode=boost", "mode=eco", "mode=none", "load")
    assert midge.evaluate(model, path).rmse < 3
    for asked in (
        save_columns("a.csv", Load=[1, 0], MODE=["Eco ", "boost"]),
        save_columns("b.csv", False, mode=["eco", "boost"], load=[1, 0]),
    ):
        assert np.allclose(midge.predict(model, asked).outputs[:, 0], [10, 200], atol=3)
    with pytest.raises(MidgeError, match=r"line 3: 'turbo' in column 'mode' is not .*\(boost, eco, none\)"):
        midge.predict(model, save_columns(mode=["eco", "turbo"], load=[1, 0]))
    with pytest.raises(MidgeError, match="line 2: column 'mode' has no value"):
        midge.predict(model, save_columns(mode=["", "eco"], load=[1, 0]))


@pytest.mark.parametrize("values", [["2WD", "4WD", "AWD"], ["1st", "2nd", "3rd"], ["maybe", "no", "yes"]])
def test_names_that_look_like_numbers_are_categories(save_columns, values):
    data = read_training(save_columns(kind=np.array(values)[ROWS % 3], y=A))
    assert data.categories[0].values == tuple(values) and np.array_equal(data.x, np.eye(3)[ROWS % 3])


@pytest.mark.parametrize(
    "name, texts",
    [
        ("tag", [f"part-{i}" for i in ROWS]),
        ("note", [f"remark {i}" if i % 2 else "fine" for i in ROWS]),
        ("note", ["" if i % 9 else "checked" for i in ROWS]),
        ("sample_id", [f"s{i // 3}" for i in ROWS]),
        ("site", ["lab"] * 120),
    ],
)
def test_text_that_is_no_category_is_dropped_and_named(save_columns, name, texts):
    data = read_training(save_columns(**{name: texts}, a=A, y=B))
    assert data.columns == ("a",) and len(data) == 120 and f"dropped {name}" in data.notes[1]


def test_a_category_has_a_limit(save_columns):
    rows = np.arange(3 * MAX_VALUES + 3)
    with pytest.raises(MidgeError, match=f"{MAX_VALUES + 1} different texts.*--columns"):
        read_training(save_columns(town=[f"t{i // 3}" for i in rows], y=rows / 7))


def test_the_target_in_words_is_no_input(save_columns):
    assert read_training(save_columns(mode=MODES, a=A / 9 + ROWS % 3, y=ROWS % 3)).columns == ("a",)
    with pytest.raises(MidgeError, match="one to one.*--columns mode,a"):
        read_training(save_columns(mode=MODES, a=A, y=ROWS % 3))


@pytest.mark.parametrize("people", [ROWS % 4 + 7, np.array(["ann", "bob", "cy", "di"])[ROWS % 4]])
def test_a_group_is_no_input_and_follows_its_rows(save_columns, people):
    path = save_columns(a=A, y=np.where(ROWS == 1, -9999, B), who=people)
    data = read_training(path, group="Who")
    assert data.columns == ("a",) and data.targets == ("y",)
    assert np.array_equal(data.subjects, np.delete(ROWS % 4, 1))
    with pytest.raises(MidgeError, match="'who' is the --group"):
        read_training(path, group="who", columns="a,who")


@pytest.mark.parametrize(
    "name, values",
    [
        ("Patient", [f"P{i % 6}" for i in ROWS]),
        ("subject_id", ROWS % 6),
        ("motorID", [f"m{i % 30}" for i in ROWS]),
    ],
)
@pytest.mark.parametrize("columns", [None, "a"])
def test_people_are_kept_apart_unasked(save_columns, name, values, columns):
    path = save_columns(**{name: values}, a=A, y=ROWS % 6 < 3 if name != "motorID" else B)
    data = read_training(path, columns=columns)
    assert data.columns == ("a",) and len(set(zip(data.subjects, values, strict=True))) == len(set(values))
    assert len(set(data.subjects)) == len(set(values))
    assert read_training(path, columns=[name, "a"]).subjects is None


def test_people_whom_the_target_follows_stop_until_settled(save_columns):
    with pytest.raises(MidgeError, match="--columns user,a, or leave it out with --columns a"):
        read_training(save_columns(user=np.array(["ann", "bob", "cy"])[ROWS % 3], a=A, y=A + 9 * (ROWS % 3)))


@pytest.mark.parametrize("name, values", [("pump_id", ROWS % 3), ("can_id", ROWS % 30), ("user", ROWS % 30)])
def test_numbers_that_may_be_measured_are_no_group(save_columns, name, values):
    assert read_training(save_columns(**{name: values}, a=A, y=values > 1)).columns == (name, "a")


def test_numbers_are_not_dropped_for_a_word_that_most_cells_hold(save_columns):
    with pytest.raises(MidgeError, match="line 3: 'ERR' in column 'a'"):
        read_training(save_columns(a=np.where(ROWS % 3, "ERR", A.astype(str)), b=B, y=SORTED))


def test_a_bare_zero_among_three_decimals_is_no_doubt(save_columns):
    volts = [f"{1 + i / 100:.3f}" if i % 9 else "0" for i in ROWS]
    assert read_training(save_columns(volts=volts, y=SORTED)).x.max() == pytest.approx(2.19)


@pytest.mark.parametrize(
    "spelling", ["%d %b %Y %H:%M", "%B %d %Y %I:%M:%S %p", "%d-%b-%y %H:%M:%S.000", "%m/%d/%Y %I:%M %p"]
)
def test_times_of_day_and_named_months_sort_shuffled_rows(save_columns, spelling):
    steps = np.random.default_rng(1).permutation(120)
    moments = (np.datetime64("2023-12-30T10:00") + steps * np.timedelta64(50, "m")).tolist()
    data = read_training(save_columns(when=[m.strftime(spelling) for m in moments], a=A, y=B))
    assert np.array_equal(data.times, steps)


@pytest.mark.parametrize("columns", [None, "a"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y/%m/%d", "%d.%m.%Y %H:%M", "%m/%d/%Y", "%s"])
def test_times_sort_shuffled_rows(save_columns, spelling, columns):
    days = np.random.default_rng(1).permutation(120)
    moments = (np.datetime64("2023-11-05T10:00") + days * np.timedelta64(1, "D")).tolist()
    spelt = [int(m.timestamp()) if spelling == "%s" else m.strftime(spelling) for m in moments]
    data = read_training(save_columns(time=spelt, a=A, y=B), columns=columns)
    assert data.columns == ("a",) and np.array_equal(data.times, days)


@pytest.mark.parametrize("y", [SORTED, 2 * A + B / 9, A > 0])
@pytest.mark.parametrize(
    "name, values",
    [
        ("time", ROWS / 10),
        ("timestamp", ROWS * 16),
        ("millis", ROWS % 70 * 20),
        ("clock", [f"{(22 + i // 30) % 24}:{i % 30 * 2:02}" for i in ROWS]),
    ],
)
def test_a_logs_clock_needs_no_option(save_columns, name, values, y):
    data = read_training(save_columns(id=ROWS, **{name: values}, a=A, y=y))
    assert data.columns == ("a",) and np.array_equal(data.times, ROWS)


@pytest.mark.parametrize("y", [(50 + 5 * A) * np.exp(-ROWS / 40), np.sin(ROWS / 8), ROWS / 40 + A > 1.5])
@pytest.mark.parametrize("name, values", [("time", ROWS), ("t_s", ROWS / 4), ("hz", 2.4e9 + 1e6 * ROWS)])
def test_a_time_that_the_target_follows_stops_until_settled(save_columns, name, values, y):
    path = save_columns(**{name: values}, a=A, y=y)
    with pytest.raises(MidgeError, match=f"--columns {name},a, or leave it out with --columns a"):
        read_training(path)
    assert read_training(path, columns=[name, "a"]).columns == (name, "a")


def test_a_first_column_that_counts_is_kept_unless_the_labels_follow_it(save_columns):
    assert read_training(save_columns(humidity=ROWS + 1, a=A, y=ROWS / 5 + A)).columns == ("humidity", "a")
    with pytest.raises(MidgeError, match="counts in ones.*--columns"):
        read_training(save_columns(plant=ROWS + 1, a=A, y=SORTED))
    assert read_training(save_columns(header=False, n=ROWS + 1, a=A, y=SORTED)).columns == ("column2",)


@pytest.mark.parametrize("columns, target", [(["a", "b"], "y"), (["column1", "column2"], "column3")])
@pytest.mark.parametrize("labels", [(), ("off", "on"), ("0", "1")])
def test_an_id_in_front_is_never_fed_in(save, columns, target, labels):
    model = dict(columns=columns, targets=[target], labels=labels)
    with pytest.raises(MidgeError, match="column1 or column3 could be the spare one"):
        read_inputs(save("61,0.1,0.2\n62,10.1,0.3\n"), **model)
    answer = (*labels, "7.5")[0]
    assert read_inputs(save(f"0.5,2,{answer}\n1.5,3,{answer}\n"), **model).x.tolist() == [[0.5, 2], [1.5, 3]]


@pytest.mark.parametrize("name", ["iris", "digits", "wine"])
def test_well_known_tables_need_no_option(save_columns, name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    data = read_training(save_columns(Id=range(len(y)), **{f"f{i}": c for i, c in enumerate(x.T)}, y=y))
    assert np.array_equal(data.x, np.float32(x)) and np.array_equal(data.y, y)


def test_a_last_column_of_times_is_not_the_target(save_columns):
    with pytest.raises(MidgeError, match="'timestamp' holds dates or times.*--target"):
        read_training(save_columns(a=A, y=B, timestamp=1700000000 + ROWS))


def test_the_counter_and_the_text_of_a_recording_are_no_channels(save_columns):
    assert read_training(save_columns(frame=ROWS, mode=MODES, a=A, y=SORTED), window=8).columns == ("a",)


def test_a_model_refuses_another_unit(save_columns):
    model = midge.train(save_columns(mass=[f"{a} kg" for a in A], y=B), hidden=[], epochs=1).model
    typed, bare = (midge.predict(model, save_columns(mass=[cell] * 2)).outputs for cell in ("0.2 kg", 0.2))
    assert np.array_equal(typed, bare)
    with pytest.raises(MidgeError, match="'mass' is in 'g', but the model was trained on 'kg'"):
        midge.predict(model, save_columns(mass=["200 g"] * 2))
