"""Files as they are published, and settings as they are typed."""

import gzip
import io
import tarfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tabprobe import InputError
from tabprobe.app.compose import settings_for
from tabprobe.app.overrides import as_override
from tabprobe.app.workspace import Workspace
from tabprobe.data import archives
from tabprobe.data.tables import TableReader

NAN = np.nan
TABLE = pd.DataFrame({"a": [1, 2, 3], "y": ["no", "yes", "no"]})


def read_table(path, **options):
    return TableReader(**options).read(path)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.fixture
def prepared(tmp_path):
    def dataset(path, label, *more):
        places = f"paths.cache={tmp_path}/cache", f"paths.artifacts={tmp_path}/artifacts"
        table = "dataset=file", f"dataset.path={path}", f"dataset.label={label}"
        return Workspace(settings_for(*places, *table, *more)).dataset

    return dataset


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("amt;v;y\n1,5;1.200;0\n2,25;3;1\n", {}, [1200, 3]),
        ("v;y\n1.200;0\n3;1\n", {"decimal": ","}, [1200, 3]),
        ("v,y\n1.200,0\n3,1\n", {}, [1.2, 3]),
        ("v;w\n1.200;0.5\n3;1\n", {}, [1.2, 3]),
        ("v;y\n1'200.5;0\n3 000;1\n", {}, [1200.5, 3000]),
        ("v,y\n5'11,0\n6'2,1\n", {}, ["5'11", "6'2"]),
        ("v,y\n12%,0\n0.2,1\n", {}, [0.12, 0.2]),
        ("v,y\n12%,0\n0,1\n7.5 %,1\n", {}, [12, 0, 7.5]),
        ('v,y\n"01001",0\n"1001",1\n', {}, ["01001", "1001"]),
        ("v,y\n02139,0\n94110,1\n02139,0\n94110,1\n", {}, ["02139", "94110"] * 2),
        ("v,y\n01,0\n12,1\n01,0\n12,1\n", {}, [1, 12, 1, 12]),
        ('"v"\t"b"\t"y"\n"1"\t10\t20\t0\n"2"\t11\t21\t1\n', {}, [10, 11]),
        ('"v" "y"\n"1" 10 0\n"2" 11 1\n', {}, [10, 11]),
        ("v,y\n1,0,\n2,1,\n", {}, [1, 2]),
        ("v,y\n9007199254740993,0\n,\n9007199254740995,1\n", {}, [2**53 + 1, 2**53 + 3]),
        ("v,y\n1e20,0\n,\n3e20,1\n", {}, [1e20, 3e20]),
        ("v,y\nTrue,0\n,1\nFalse,1\n", {}, [True, NAN, False]),
        ('a, v\n1, "x, y"\n2, "z"\n', {}, ["x, y", "z"]),
        ('a,v\n1,"see;"\n' + "2,plain text\n" * 20_000, {}, ["see;"] + ["plain text"] * 20_000),
        ("id,v,y\n1,10,0\n2,20,1\n3,30,1\nTotal,60,2\n", {}, [10, 20, 30]),
        ("v,b,y\n1,10,0\nSubtotal,10,\n3,30,1\n4,1,0\nTotal,41,\n", {}, [1, 3, 4]),
        ("name,v,y\nal,10,0\nbo,20,1\ncy,30,1\nGrand total,60,2\n", {}, [10, 20, 30]),
        ("name,v,y\nal,10,0\nbo,20,1\ncy,30,1\ndi,5,1\n,65,3\n", {}, [10, 20, 30, 5]),
        ("v,b,y\nkg,$,\n1,10,0\n2,20,1\n", {}, [1, 2]),
        ("v,b,y\n1,10,0\n2,20,1\n\nSource: the bank\n", {}, [1, 2]),
        ("loss,v,y\nPartial,10,0\nMinor,20,1\nMinor,30,1\nTotal,7,1\n", {}, [10, 20, 30, 7]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_cells_mean_what_was_written(text, options, expected, saved):
    column = read_table(saved(text), **options)["v"]
    pd.testing.assert_series_equal(column, pd.Series(expected, name="v"), check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("v;y\n1.200;0\n3;1\n", "set dataset.decimal"),
        ("v,y\n12%,0\n15,1\n", "'v' mixes percentages such as '12%' with .* '15'"),
        (b"a,b\n" + b"1,plain text\n" * 100_000 + "2,é\n".encode("cp1252"), "dataset.encoding"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse ARFF"),
    ],
    ids=["point", "percent", "late byte", "sparse"],
)
def test_what_is_unclear_is_refused_with_its_fix(content, message, saved):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_what_was_left_out_or_taken_as_text_is_said(saved):
    reader = TableReader()
    rows = "".join(f"{i},{i % 4},1\n" for i in range(30))
    frame = reader.read(saved(f"id,children,y\n{rows}30,many,0\nTotal,43,30\n"))
    assert frame["id"].tolist() == list(range(31))
    assert "'Total'" in reader.notes[0]
    assert "'children' is taken as text" in reader.notes[1]
    assert "row 31 has 'many'" in reader.notes[1]


@pytest.mark.parametrize(
    "name", ["d[1].csv", "d.csv.bz2", "d.csv.xz", "d.csv.tar.gz", "d.tar", "D.CSV.GZ", "d.csv.zip"]
)
def test_compressed_files(name, tmp_path):
    TABLE.to_csv(tmp_path / name, index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), TABLE)


def test_the_table_in_an_archive_is_found_or_chosen(tmp_path):
    text = TABLE.to_csv(index=False, sep=";")
    with zipfile.ZipFile(path := tmp_path / "bank.zip", "w") as archive:
        for name in ("bank/", "bank/.history", "bank/names.txt", "__MACOSX/bank/._bank.csv"):
            archive.writestr(name, "")
        archive.writestr("bank/bank.csv", text)
    with tarfile.open(tmp_path / "bank.tgz", "w:gz") as tape:
        entry = tarfile.TarInfo("../bank/bank.csv")
        entry.size = len(text)
        tape.addfile(entry, io.BytesIO(text.encode()))
    for name in ("bank.zip", "bank.tgz"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name), TABLE)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("bank/full.csv", text + "4;yes\n")
    with pytest.raises(InputError, match=r"bank/bank\.csv, bank/full\.csv.*dataset\.member"):
        read_table(path)
    assert TableReader(member="full.csv").read(path)["a"].tolist() == [1, 2, 3, 4]


def test_a_file_that_inflates_is_refused(saved, tmp_path, monkeypatch):
    block = gzip.compress(b"0,0,0\n" * 2**21)
    with pytest.raises(InputError, match=r"b\.csv\.gz unpacks to more than 512 MiB"):
        read_table(saved(block * 200, "b.csv.gz"))
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", 2**20)
    pd.DataFrame({"a": np.zeros(2**21, np.int8)}).to_parquet(tmp_path / "b.parquet")
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**22)
    for name in ("b.parquet", "b.xlsx"):
        with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
            read_table(tmp_path / name)


def test_arff(saved):
    text = (
        "% It's a comment\n@RELATION 'flows'\n@attribute 'the service' {'a, b', c}\n"
        "@attribute n real\n@attribute class{normal,anomaly}\n\n@data\n"
        "'a, b',1.5,normal\n% another\nc, ?, anomaly\n"
    )
    expected = {"the service": ["a, b", "c"], "n": [1.5, NAN], "class": ["normal", "anomaly"]}
    pd.testing.assert_frame_equal(read_table(saved(text, "t.arff")), pd.DataFrame(expected))


def test_a_file_without_a_header(saved, prepared):
    path = saved("".join(f"0,tcp,{i},0.00,{'ab'[i % 2]}\n" for i in range(40)), "t.txt")
    assert prepared(path, 4).frame["2"].tolist() == list(range(40))
    named = prepared(path, "y", "dataset.header=[a,b,size,c,y]")
    assert named.frame["size"].tolist() == list(range(40))
    with pytest.raises(InputError, match=r"no header.*dataset\.header"):
        prepared(path, "class")
    years = read_table(saved("2019,2020,y\n1,2,0\n3,4,1\n"))
    assert years["2020"].tolist() == [2, 4]


def test_cicids_as_published(saved, prepared):
    rows = [f"{i},{'Infinity' if i == 7 else i / 4},{i},{'AB'[i % 2]}\n" for i in range(40)]
    data = prepared(saved(" Length,Bytes/s, Length, Label\n" + "".join(rows)), "Label")
    assert list(data.frame) == ["Length", "Bytes/s"]
    np.testing.assert_array_equal(data.frame["Bytes/s"][6:9], [1.5, NAN, 2])
    assert "identical column 'Length'" in data.log[0]
    assert "infinities in 1 rows of Bytes/s" in data.log[1]


def test_codes_are_read_alike_in_a_table_and_its_reference(saved, prepared):
    reference = saved("zip,y\n" + "02139,0\n94110,1\n" * 10, "reference.csv")
    data = prepared(saved("zip,y\n94110,0\n10001,1\n"), "y", f"dataset.reference={reference}")
    assert data.frame["zip"].tolist()[:4] == ["94110", "10001", "02139", "94110"]


def test_a_parquet_decimal_is_a_number(tmp_path):
    pd.DataFrame({"v": [Decimal("1.10"), None]}).to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(
        read_table(tmp_path / "t.parquet"), pd.DataFrame({"v": [1.1, NAN]})
    )


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("target", "<=50K", "<=50K"),
        ("target", ">50K", ">50K"),
        ("target", "007", "007"),
        ("target", "1", 1),
        ("target", "'a b'", "a b"),
        ("dataset.label", "größe", "größe"),
        ("dataset.label", "owner's", "owner's"),
        ("dataset.path", "loans (1).csv", "loans (1).csv"),
        ("dataset.path", "loans, 2026.csv", "loans, 2026.csv"),
        ("dataset.path", "[old] loans.csv", "[old] loans.csv"),
        ("dataset.path", "~/x.csv", "~/x.csv"),
        ("dataset.decimal", ",", ","),
        ("dataset.drop", "[a,b]", ["a", "b"]),
        ("dataset.drop", "[größe, size (m),'x,y']", ["größe", "size (m)", "x,y"]),
    ],
)
def test_settings_need_no_quotes(key, typed, expected):
    value = settings_for("dataset=file", "dataset.label=y", as_override(f"{key}={typed}"))
    for part in key.split("."):
        value = value[part]
    assert value == expected


def test_sweeps_and_flags_stay_as_they_are():
    for argument in ("attack=hsj,whittle", "seed=range(0,3)", "x=[1,2],[3]", "~a", "--cfg=job"):
        assert as_override(argument, sweeps=True) == argument
    assert as_override("target=<=50K,>50K", sweeps=True) == "target='<=50K','>50K'"
    assert as_override("dataset.decimal=,", sweeps=True) == "dataset.decimal=','"


def test_the_command_takes_names_as_they_are_typed(command, tmp_path):
    (tmp_path / "loans (1).csv").write_text("n;größe\n1.200;a\n3;b\n")
    command(
        *("task=schema", "dataset=file", "dataset.path=~/loans (1).csv", "dataset.label=größe"),
        *("dataset.decimal=,", "hydra.run.dir=out"),
        HOME=str(tmp_path),
    )
    assert "max: 1200" in (tmp_path / "out" / "schema.yaml").read_text()
