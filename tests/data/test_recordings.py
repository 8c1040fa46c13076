import wave

import numpy as np
import pytest
import soundfile

from midge.data import read_inputs, read_recordings, read_training
from midge.data.normal import read_labelled
from midge.errors import MidgeError

SAMPLES = np.random.default_rng(0).normal(0, 5, (60, 3)).round(2)


def dump(samples=SAMPLES, line="{:.2f},{:.2f},{:.2f}"):
    return "".join(line.format(*row, i=i, ms=20 * i, s=i / 50) + "\n" for i, row in enumerate(samples))


def tone(rate, seconds=0.5):
    return np.rint(9000 * np.sin(2 * np.pi * 300 * np.arange(int(rate * seconds)) / rate)).astype("<i2")


def save_wav(path, samples, rate):
    path.parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return tmp_path

    return folder


XYZ, UNNAMED = ("x", "y", "z"), ("column1", "column2", "column3")
DUMPS = {
    "bare": (dump(), UNNAMED, None),
    "recorded": ("# rate: 52.03\nx,y,z\n" + dump(), XYZ, 52.03),
    "padded": (dump(line="{:8.2f},{:8.2f},{:8.2f}"), UNNAMED, None),
    "spaces": (dump(line="{:8.2f} {:8.2f} {:8.2f}"), UNNAMED, None),
    "tabs": (dump(line="{}\t{}\t{}\t\r"), UNNAMED, None),
    "french": ("x;y;z\n" + dump().replace(",", ";").replace(".", ","), XYZ, None),
    "quoted": ('"x","y","z"\n' + dump(line='"{}","{}","{}"'), XYZ, None),
    "tuples": (dump(line="({}, {}, {})"), UNNAMED, None),
    "plotter": (dump(line="x:{} y:{} z:{}"), XYZ, None),
    "monitor": (dump(line="12:01:02.{ms:03} -> {},{},{}"), UNNAMED, None),
    "banner": ("MPU6050 found\nReady\n" + dump(), UNNAMED, None),
    "double spaced": (dump().replace("\n", "\n\n"), UNNAMED, None),
    "no last line end": (dump().rstrip(), UNNAMED, None),
    "milliseconds": ("time_ms,x,y,z\n" + dump(line="{ms},{},{},{}"), XYZ, 50),
    "seconds": ("Time,x,y,z\n" + dump(line="{s},{},{},{}"), XYZ, 50),
    "counter": (dump(line="{i},{},{},{}"), UNNAMED, None),
    "labels": ("x,y,z,who,label\n" + dump(line="{},{},{},me,1"), XYZ, None),
}


@pytest.mark.parametrize("name", DUMPS)
def test_dumps_as_people_save_them(folder, name):
    text, columns, rate = DUMPS[name]
    recordings = read_recordings(folder({"wave.txt": text}))
    (take,) = recordings.takes
    assert np.array_equal(take.samples, SAMPLES.astype(np.float32))
    assert (take.label, take.delimited, recordings.columns, recordings.rate) == ("wave", False, columns, rate)


@pytest.mark.parametrize("marker", ["\n", "\r\n-,-,-\r\n", "---\n", "START\n", "take 2\n", "x,y,z\n"])
def test_markers_split_takes(folder, marker):
    recordings = read_recordings(
        folder({"a.csv": "x,y,z\n" + dump(SAMPLES[:25]) + marker + dump(SAMPLES[25:])})
    )
    assert [(len(take.samples), take.delimited) for take in recordings.takes] == [(25, True), (35, True)]
    assert not recordings.notes


@pytest.mark.parametrize(
    "line",
    [
        "1.00,2.00",
        "1.00,2.00,3.001.00,2.00,3.00",
        "1.00,2.00,3.0",
        "48,2.00,3.00",
        "1.00,,3.00",
        "nan,nan,nan",
        "7",
    ],
)
def test_damaged_lines_are_named_and_skipped(folder, line):
    recordings = read_recordings(folder({"a/1.csv": dump(SAMPLES[:25]) + line + "\n" + dump(SAMPLES[25:])}))
    assert np.array_equal(recordings.takes[0].samples, SAMPLES.astype(np.float32))
    assert recordings.notes == ("skipped 1 merged, cut or damaged line: a/1.csv line 26",)


def test_a_long_double_spaced_dump(folder):
    recordings = read_recordings(folder({"a.txt": "\n" + dump().replace("\n", "\n\n") * 6}))
    assert [len(take.samples) for take in recordings.takes] == [360]


def test_a_marker_in_mid_line_still_starts_a_take(folder):
    recordings = read_recordings(
        folder({"a.txt": dump(SAMPLES[:25]).rstrip() + "-,-,-\n" + dump(SAMPLES[25:])})
    )
    assert [len(take.samples) for take in recordings.takes] == [24, 35]
    assert "a.txt line 25" in recordings.notes[0]


def test_a_last_number_that_may_be_cut_is_skipped(folder):
    recordings = read_recordings(folder({"a.csv": "5,980\n7,1010\n6,995\n5,99"}))
    assert recordings.takes[0].samples[:, 1].tolist() == [980, 1010, 995]


def test_rare_short_numbers_are_not_taken_for_cut_ones(folder):
    assert len(read_recordings(folder({"a.csv": "0.0,9.81\n" * 200 + "2.5,10.5\n"})).takes[0].samples) == 201


@pytest.mark.parametrize(
    "names, labels",
    [
        ("punch.csv upper_cut.csv", "punch upper_cut"),
        ("a/1.csv a/x/2.CSV b/1.txt README.txt a/.hidden.csv", "a a b"),
        ("set/a/1.csv set/b/1.csv", "a b"),
        ("0_ann_1.csv 0_bob_1.csv 7_ann_12.csv", "0 0 7"),
        ("go_left_01.csv go_left_02_26Hz.csv stop.3fa1.csv", "go_left go_left stop"),
        ("flex1.csv punch1.csv punch2.csv", "flex punch punch"),
        ("001_walk.csv 002_run.csv 003_walk.csv", "walk run walk"),
        ("motor1.csv motor2.csv", "motor1 motor2"),
        ("normal/1.csv normal/2.csv", "normal normal"),
    ],
)
def test_labels_come_from_folders_or_names(folder, names, labels):
    recordings = read_recordings(folder(dict.fromkeys(names.split(), dump())))
    assert [take.label for take in recordings.takes] == labels.split()


def test_channels_are_matched_by_name(folder):
    root = folder({"a.csv": "x,y,z\n" + dump(), "b.csv": "Z,Y,X\n" + dump(SAMPLES[:, ::-1])})
    first, second = read_recordings(root).takes
    assert np.array_equal(first.samples, second.samples)
    assert np.array_equal(read_recordings(root, columns=["z"]).takes[1].samples, first.samples[:, 2:])
    with pytest.raises(MidgeError, match="c.csv has 2 channels"):
        read_recordings(folder({"c.csv": dump(line="{},{}")}))


def test_wav_depths_rates_and_truncation(tmp_path):
    save_wav(tmp_path / "a/1.wav", tone(8000), 8000)
    save_wav(tmp_path / "a/2.wav", tone(44100), 44100)
    soundfile.write(tmp_path / "a/3.wav", np.stack([tone(8000)] * 2, 1) / 32768, 8000, "FLOAT")
    soundfile.write(tmp_path / "a/4.wav", tone(8000), 8000, "PCM_24")
    (tmp_path / "a/5.wav").write_bytes((tmp_path / "a/1.wav").read_bytes()[:-100])
    recordings = read_recordings(tmp_path)
    assert recordings.rate == 8000 and recordings.audio and len(recordings.takes) == 4
    for take in recordings.takes:
        assert take.samples.dtype == np.int16
        assert np.abs(take.samples[:, 0] - tone(8000))[100:-100].max() <= 2
    assert "skipped 1 file: a/5.wav is cut short" in recordings.notes
    assert "resampled 1 file from 44100 Hz to 8000 Hz" in recordings.notes


def test_sensor_rates(folder):
    rest = "0.0,0.0,9.5\n" * 100
    root = folder(
        {f"a/{i}.csv": f"# rate: {rate}\n{rest}" for i, rate in enumerate([51.9, 52.1, 52.03, 104])}
    )
    recordings = read_recordings(root)
    assert recordings.rate == 52.03 and [len(take.samples) for take in recordings.takes] == [
        100,
        100,
        100,
        50,
    ]
    assert np.allclose(recordings.takes[3].samples, [0, 0, 9.5])
    with pytest.raises(MidgeError, match="9.csv states none"):
        read_recordings(folder({"a/9.csv": rest}))


def test_windows_lead_back_to_their_takes(tmp_path):
    for label in "ab":
        (tmp_path / label).mkdir()
        for i in range(2):
            np.save(tmp_path / label / f"take_{i}.npy", (SAMPLES * 100 + i + ord(label)).astype(np.int16))
    data = read_training(tmp_path, window=20)
    assert data.x.shape == (20, 20, 3) and data.input_type == "h"
    for x, y, group, start in zip(data.x, data.y, data.groups, data.starts, strict=True):
        take = data.recordings.takes[group]
        assert np.array_equal(x, take.samples[start : start + 20]) and take.label == data.labels[y]
    model = dict(columns=data.columns, labels=data.labels, window=20)
    assert read_inputs(tmp_path / "b", need_targets=True, **model).y.tolist() == [1] * 10
    assert np.array_equal(read_inputs(tmp_path / "a/take_0.npy", **model).x, data.x[:5])
    with pytest.raises(MidgeError, match="single class"):
        read_training(tmp_path / "a")
    with pytest.raises(MidgeError, match="longest take"):
        read_training(tmp_path, window=10**9)


def test_a_short_gesture_is_centred_and_held(folder):
    data = read_training(folder({"a.csv": "1\n2\n3\n4\n", "b.csv": "5\n6\n5\n8\n"}), window=6)
    assert data.x[:, :, 0].tolist() == [[1, 1, 2, 3, 4, 4], [5, 5, 6, 5, 8, 8]]


def test_one_table_with_a_label_for_each_sample(folder):
    text = "x,y,z,doing\n" + dump(SAMPLES[:30], "{},{},{},walk") + dump(SAMPLES[30:], "{},{},{},run")
    path = folder({"t.csv": text}) / "t.csv"
    data = read_training(path, window=20)
    assert data.starts.tolist() == [0, 10, 0, 10] and data.y.tolist() == [1, 1, 0, 0]
    model = dict(columns=data.columns, targets=data.targets, labels=data.labels, window=20)
    again = read_inputs(path, need_targets=True, **model)
    assert np.array_equal(again.x, data.x) and np.array_equal(again.y, data.y)
    assert read_inputs(path, **model).x.shape == (5, 20, 3)


@pytest.mark.parametrize(
    "name, takes, labels, channels, rate",
    [
        ("accel/st_har", 92, 3, 3, 26),
        ("accel/magic_wand", 615, 4, 3, None),
        ("accel/arduino_gestures", 35, 2, 6, None),
        ("audio/fsdd", 900, 10, 1, 8000),
    ],
)
def test_public_recordings(public_data, name, takes, labels, channels, rate):
    data = read_training(public_data / name)
    assert (len(set(data.groups)), len(data.labels), data.x.shape[2], data.rate) == (
        takes,
        labels,
        channels,
        rate,
    )


def test_noise_at_start_up_is_no_reason_to_refuse_but_a_garbled_header_is(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(b"\x8c\xe2\xff\nx,y,z\n" + dump().encode())
    assert read_recordings(path).columns == XYZ
    path.write_bytes(("ток,сила,угол\n" + dump()).encode("cp1251"))
    with pytest.raises(MidgeError, match="--encoding"):
        read_recordings(path)
    assert read_recordings(path, encoding="cp1251").columns == ("ток", "сила", "угол")


@pytest.mark.parametrize("mark", ["FALL", "1"])
def test_a_sample_with_an_event_marked_beside_it_is_kept(folder, mark):
    lines = dump(line="{:.2f},{:.2f},{:.2f},").splitlines()
    lines[30] += mark
    recordings = read_recordings(folder({"a.csv": "x,y,z,event\n" + "\n".join(lines) + "\n"}))
    assert recordings.columns == XYZ
    assert np.array_equal(recordings.takes[0].samples, SAMPLES.astype(np.float32))


def test_a_peak_printed_with_fewer_decimals_is_kept(folder):
    values = np.random.default_rng(0).uniform(1, 9, 200)
    values[[50, 51]] = 87.25, 412.5
    (take,) = read_recordings(folder({"a.csv": "".join(f"{value:#.4g}\n" for value in values)})).takes
    assert np.allclose(take.samples[:, 0], values, atol=1e-3)


def test_a_rising_current_is_not_taken_for_a_counter(folder):
    recordings = read_recordings(folder({"a.csv": "i,v\n" + dump(line="{s},{}")}))
    assert recordings.columns == ("i", "v")


def test_short_takes_of_a_rare_label_are_not_scraps(folder):
    files = {f"walk/{i}.csv": dump() * 10 for i in range(5)} | {"fall/1.csv": dump(SAMPLES[:30])}
    data = read_training(folder(files | {"walk/cut.csv": dump(SAMPLES[:30])}), window=64)
    assert data.labels == ("fall", "walk") and np.count_nonzero(data.y == 0) == 1
    assert "skipped 1 take too short for a window, in cut.csv" in data.notes


def timed(name, step, start=0):
    return f"{name},x\n" + "".join(f"{start + i * step},{np.sin(i / 9):.3f}\n" for i in range(250))


@pytest.mark.parametrize(
    "name, step, start",
    [("timestamp", 16, 0), ("timestamp", 16_000, 0), ("t", 16, 5000), ("time", 16 * 10**6, 17 * 10**11)],
)
def test_a_clock_in_no_stated_unit(folder, name, step, start):
    root = folder(dict.fromkeys(["a/1.csv", "b/1.csv"], timed(name, step, start)))
    with pytest.raises(MidgeError, match="no stated unit.*--sample-rate"):
        read_training(root)
    with pytest.raises(MidgeError, match="no stated unit.*# rate"):
        read_training(root, rate=2)
    assert [len(read_recordings(root, rate=rate).takes[0].samples) for rate in (62.5, 100)] == [250, 400]
    assert read_inputs(root, columns=["x"], window=50).rate is None  # for a model that has no rate


@pytest.mark.parametrize("per_ms", [1, 10**3, 10**6])
def test_a_clock_that_counts_from_1970_shows_its_unit(folder, per_ms):
    assert (
        read_recordings(folder({"a.csv": timed("timestamp", 16 * per_ms, 17 * 10**11 * per_ms)})).rate == 62.5
    )


def test_pauses_between_short_takes_leave_the_rate(folder):
    text = "time_ms,x\n" + "".join(f"{i // 20 * 3000 + i * 10},{np.sin(i):.3f}\n" for i in range(200))
    assert read_recordings(folder({"a.csv": text})).rate == 100


def test_samples_that_arrive_in_bursts_have_their_mean_rate(folder):
    text = "time_ms,x\n" + "".join(f"{i // 5 * 50 + i % 5},{np.sin(i):.3f}\n" for i in range(501))
    assert read_recordings(folder({"a.csv": text})).rate == 100


@pytest.mark.parametrize("day", ["2026-03-01T", "2026-03-01 ", ""])
def test_times_of_day_give_the_rate(folder, day):
    assert read_recordings(folder({"a.csv": dump(SAMPLES[:50], day + "10:00:00.{ms:03},{},{}")})).rate == 50


def test_a_frequency_in_a_name_never_resamples(folder):
    root = folder({f"{hz}/motor_{hz}Hz_{i}.csv": dump() for hz in (30, 60) for i in (1, 2)})
    for rate in (None, 100):
        recordings = read_recordings(root, rate=rate)
        assert recordings.rate == rate
        assert all(np.array_equal(take.samples, SAMPLES.astype(np.float32)) for take in recordings.takes)
    assert len(read_inputs(root / "60", window=20, rate=100).recordings.takes[0].samples) == 60
    assert read_recordings(root / "60").rate == 60
    with pytest.raises(MidgeError, match="named 60 Hz.*# rate"):
        read_recordings(root / "60", rate=100)


def tree(folder, pattern, people):
    """Each take's first value is the number of its activity, and its second that of its person."""
    return folder(
        {
            pattern.format(who=who, doing=doing, take=take): f"{a},{p}\n" * 20
            for p, who in enumerate(people.split())
            for a, doing in enumerate(("sit", "walk"))
            for take in (1, 2)
        }
    )


@pytest.mark.parametrize(
    "pattern, people, group",
    [
        ("{who}/{doing}/{take}.txt", "person1 person2 person3", None),
        ("{doing}/{who}/{take}.txt", "Subject_01 Subject_02", None),
        ("set/{who}/day{take}/{doing}/raw/acc.csv", "userA userB", None),
        ("{who}/{doing}_{take}.csv", "user1 user2", None),
        ("{who}/{doing}/{take}.txt", "ann bob", "bob"),
        ("{doing}/{who}/{take}.txt", "ann bob", "Ann"),
        ("{who}/{doing}/{take}.txt", "1 2 3", "1"),
        ("{who}/{doing}_{take}.csv", "ann bob", "ann"),
        ("{doing}_{take}_{who}.csv", "ann bob", "ann"),
    ],
)
def test_people_are_subjects_and_activities_labels(folder, pattern, people, group):
    root = tree(folder, pattern, people)
    data = read_training(root, group=group)
    assert data.labels == ("sit", "walk")
    assert np.array_equal(data.y, data.x[:, 0, 0]) and np.array_equal(data.subjects, data.x[:, 0, 1])
    assert read_labelled(root, group=group).labels == data.labels
    if pattern.count("/") > 1:  # The model's labels settle which level is which.
        again = read_inputs(root, labels=data.labels, window=20, need_targets=True)
        assert np.array_equal(again.y, data.y)


def test_levels_that_could_be_either_are_refused(folder):
    root = tree(folder, "{who}/{doing}/{take}.txt", "ann bob")
    with pytest.raises(MidgeError, match="--group ann or --group sit"):
        read_training(root)
    with pytest.raises(MidgeError, match="--group carol is no folder"):
        read_training(root, group="carol")
    assert read_training(root, group="sit").labels == ("ann", "bob")


@pytest.mark.parametrize(
    "pattern", ["{who}/{doing}_{take}.csv", "{who}/{doing}{take}.csv", "{who}/{who}_{doing}_{take}.csv"]
)
def test_peoples_folders_of_named_activities_are_not_taken_for_labels(folder, pattern):
    root = tree(folder, pattern, "ann bob")
    with pytest.raises(MidgeError, match="--group ann or --group sit"):
        read_training(root)
    assert read_training(root, group="ann").labels == ("sit", "walk")


def test_folders_of_activities_need_no_option_for_the_people_in_their_names(folder):
    assert read_training(tree(folder, "{doing}/{who}_{take}.csv", "ann bob")).labels == ("sit", "walk")


@pytest.mark.parametrize("pattern", ["{who}_{doing}_{take}.csv", "{doing}_{who}_{take}.csv"])
def test_a_group_in_a_name_is_no_part_of_the_label(folder, pattern):
    assert read_training(tree(folder, pattern, "ann bob"), group="ann").labels == ("sit", "walk")


def test_people_alone_are_labels(folder):
    data = read_training(folder({f"speaker{i}/take_{k}.csv": dump() for i in (1, 2) for k in (1, 2)}))
    assert data.labels == ("speaker1", "speaker2") and data.subjects is None


@pytest.mark.parametrize(
    "pattern", ["{who}/{doing}/{take}.csv", "{doing}/{who}/{take}.csv", "all/{who}/{doing}_{take}.csv"]
)
def test_training_takes_the_training_set_and_a_model_the_test_set(folder, pattern):
    root = tree(folder, pattern, "Train val test")
    data = read_training(root)
    tested = read_inputs(root, labels=data.labels, window=20, need_targets=True)
    for part, number in ((data, 0), (tested, 2)):
        assert part.y.tolist() == [0, 0, 1, 1] and set(part.x[:, 0, 1]) == {number}


def test_a_train_may_be_a_label(folder):
    assert read_training(folder(dict.fromkeys(["bus/1.csv", "train/1.csv"], dump()))).labels == (
        "bus",
        "train",
    )


def test_no_window_of_a_table_spans_two_subjects(folder):
    runs = [(0, "sit"), (1, "sit"), (1, "walk"), (2, "walk")]
    text = "x,y,who,label\n" + "".join(
        dump(SAMPLES[:25], f"{who},{{}},p{who},{doing}") for who, doing in runs
    )
    path = folder({"t.csv": text}) / "t.csv"
    for read in (read_training, read_labelled):
        data = read(path, window=10, group="who", missing=-1)
        assert data.x.shape == (16, 10, 2) and data.missing == (-1,)
        assert np.all(data.x[:, :, 0] == data.subjects[:, None])


def test_a_table_is_resampled_by_its_clock_for_training_and_for_a_model_alike(folder):
    text = "time_ms,x,label\n" + "".join(
        f"{10 * i},{np.sin(i / 9):.3f},{'ab'[i // 200]}\n" for i in range(400)
    )
    path = folder({"t.csv": text}) / "t.csv"
    data = read_training(path, window=20, rate=50)
    unlabelled = read_inputs(path, columns=data.columns, window=20, rate=50)
    assert [len(take.samples) for take in data.recordings.takes] == [100, 100]
    assert np.allclose(unlabelled.x[:5], data.x[:5], atol=0.01)


def test_recordings_keep_their_missing_values(folder):
    data = read_training(folder({"a.csv": "1\n-200\n3\n", "b.csv": "5\n6\n5\n"}), missing=-200)
    assert data.missing == (-200,) and data.x[0, :, 0].tolist() == [1, -200, 3]


def test_a_models_labels_are_looked_for_above_only_if_no_folder_has_one(folder):
    root = folder(dict.fromkeys(["wave/idle/1.csv", "wave/junk/1.csv"], dump())) / "wave"
    model = dict(window=60, need_targets=True)
    assert read_inputs(root, labels=("flick", "wave"), **model).y.tolist() == [1, 1]
    with pytest.raises(MidgeError, match="labelled 'junk'"):
        read_inputs(root, labels=("idle", "wave"), **model)


def test_a_detectors_normal_labels_settle_the_level(folder):
    root = tree(folder, "{who}/{doing}/{take}.txt", "ann bob")
    assert read_labelled(root, window=20, size=40, normal=["sit"]).labels == ("sit", "walk")
