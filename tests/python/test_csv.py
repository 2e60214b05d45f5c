"""A CSV file reads the same however it was saved, or says why it cannot."""

import datetime
import unicodedata

import pytest

import viva

CLEAN = (
    "plate,owner,fine,seen,due,paid\n"
    "007,Zoë Müller,1234.5,2024-05-13 14:30:00,2024-06-01,true\n"
    '120,"Smith, J. ""Jo""",20.25,2024-05-02 09:05:00,,false\n'
)
ROWS = [
    (
        "007",
        "Zoë Müller",
        1234.5,
        datetime.datetime(2024, 5, 13, 14, 30),
        datetime.date(2024, 6, 1),
        True,
    ),
    ("120", 'Smith, J. "Jo"', 20.25, datetime.datetime(2024, 5, 2, 9, 5), None, False),
]
GERMAN = (
    "plate;owner;fine;seen;due;paid\r\n"
    "007;Zoë Müller;1.234,50;13.05.2024 14:30;01.06.2024;TRUE\r\n"
    '120;"Smith, J. ""Jo""";20,25;02.05.2024 09:05;;FALSE\r\n'
)
AMERICAN = (
    "plate\towner\tfine\tseen\tdue\tpaid\n"
    "007\tZoë Müller\t1,234.50\t5/13/24 2:30 PM\t6/1/2024\tTrue\n"
    '120\t"Smith, J. ""Jo"""\t20.25\t5/2/24 9:05 AM\tN/A\tFalse\n'
)
SAVED = {
    "clean": CLEAN.encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": AMERICAN.encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "accents apart": unicodedata.normalize("NFD", CLEAN).encode(),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "a title": ("Fines, May 2024\n\n" + CLEAN).encode(),
    "a padded title and empty rows": (
        "Fines;;;;;\r\n" + GERMAN.replace("\r\n", "\r\n;;;;;\r\n")
    ).encode(),
    "Excel's hint": ("sep=;\r\n" + GERMAN).encode(),
    "spaces and a last comma": CLEAN.replace(",2", ", 2").replace("\n", ",\n").encode(),
    "named months": CLEAN.replace("2024-05-13", "13 May 2024")
    .replace("2024-05-02", "2 May 2024")
    .replace("2024-06-01", '"June 1, 2024"')
    .encode(),
}


@pytest.fixture
def read(db, tmp_path):
    def read(content, **options):
        file = tmp_path / "it's [a] file.CSV"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        db.import_table("r", file, replace=True, **options)
        return db.table("r").run()

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    result = read(SAVED[form])
    assert result.columns == ["plate", "owner", "fine", "seen", "due", "paid"]
    assert result.types == ["TEXT", "TEXT", "DOUBLE", "TIMESTAMP", "DATE", "BOOLEAN"]
    assert result.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a\n1E5\n2E3\n", [("1E5",), ("2E3",)]),
        ("a\n12345678901234567890\n", [("12345678901234567890",)]),
        ("a,b\nNA,1\nDE,NA\n", [("NA", 1), ("DE", None)]),
        ("a,b\n1.234,-5e-1\n", [(1.234, -0.5)]),
        ("a;b\n1.234;0,5\n", [(1234, 0.5)]),
        ("a,b\n01/02/2024,13/02/2024\n", [(datetime.date(2024, 2, 1), datetime.date(2024, 2, 13))]),
        ("a\n2024-05-01T12:00:00+02:00\n", [(datetime.datetime(2024, 5, 1, 10),)]),
        ('a,b\n"two\nlines",\n=1+1\n', [("two\nlines", None), ("=1+1", None)]),
        (",a\n0,x\n", [(0, "x")]),
        ("a;b\n", []),
    ],
)
def test_types(read, content, rows):
    assert read(content).rows() == rows


@pytest.mark.parametrize(
    ("content", "message", "options", "value"),
    [
        (
            "a\n01/02/2024\n",
            "'01/02/2024', in column a on line 2.*dayfirst",
            {"dayfirst": True},
            datetime.date(2024, 2, 1),
        ),
        ("a;b\n1,234;x\n", "'1,234', in column a on line 2.*decimal", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n", "decimal", {"text": "A"}, "1.234"),
    ],
)
def test_what_is_ambiguous_takes_an_option(read, content, message, options, value):
    with pytest.raises(viva.QueryError, match=message):
        read(content)
    assert read(content, **options).rows()[0][0] == value


def test_what_may_be_a_mistake_draws_a_warning(read):
    with pytest.warns(
        viva.VivaWarning, match="column a is read as text, because of 'km' on line 2"
    ):
        assert read("a\nkm\n1.5\n2\n").types == ["TEXT"]
    with pytest.warns(viva.VivaWarning, match="line 4 .* is left out"):
        assert read(CLEAN + "Total,,1254.75,,,\n").rows() == ROWS


@pytest.mark.parametrize(
    ("content", "columns", "first"),
    [
        ("plate,make,\nAB1,Fiat,stolen\nCD2,Opel,lost\n", "plate make column2", "AB1"),
        ("who,make,\nAnn,Fiat,stolen\nBo,Opel,lost\n", "who make column2", "Ann"),
        ("who,make,\nAnn,Fiat,\nBo,Opel,lost\nCy,Kia,\n", "who make column2", "Ann"),
        ("who,make,\nAnn,Fiat,\nBo,Opel,lost\nCy,Kia,new\n", "who make column2", "Ann"),
        ("who;;\nAnn;3;x\nBo;12;y\n", "who column1 column2", "Ann"),
        ("who,,fine\nAnn,x,3\nBo,y,4\n", "who column1 fine", "Ann"),
        ("Alerts,,\nplate,make,\nAB1,Fiat,x\nCD2,Kia,y\nE3,VW,z\n", "plate make column2", "AB1"),
        ("Site,North,\nwho,make,fine\nAnn,Fiat,3\nBo,Kia,4\n", "who make fine", "Ann"),
        ("Sales,,\nwho,2023,2024\nAnn,1,2\nBo,3,4\n", "who 2023 2024", "Ann"),
        ("Owners,\nwho,make\nAnn,Fiat\nBo,Kia\n", "who make", "Ann"),
    ],
)
def test_a_header_with_empty_cells_is_told_from_a_title(read, content, columns, first):
    result = read(content)
    assert (result.columns, result.rows()[0][0]) == (columns.split(), first)


@pytest.mark.parametrize("minus", "\u2212\u2013\u2011\uff0d")
def test_a_typographic_minus_is_a_sign(read, minus):
    result = read(f"camera,x,y\nnorth,{minus}0.12776,{minus}3\nsouth,{minus}1.5e{minus}2,4\n")
    assert result.rows() == [("north", -0.12776, -3), ("south", -0.015, 4)]
    assert read(f"a,b\nx,1{minus}2\n").rows() == [("x", f"1{minus}2")]


def test_another_encoding_can_be_named(read):
    assert read("city\nŁódź\n".encode("cp1250"), encoding="cp1250").rows() == [("Łódź",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 values"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has 3 values"),
        ("a,b,\n1,2,\n3,4,5,\n6,7,\n", "line 3 has 3 values"),
        ('a,b\n1,"open\n2,3\n', "quote"),
        ("1,2\n3,4\n", "should name the columns"),
        ("a,A\n1,2\n", "two columns are called A"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\xff\x81", "no text"),
    ],
)
def test_errors_name_the_cause(db, read, content, message):
    with pytest.raises(viva.QueryError, match=message):
        read(content)
    assert db.show_tables().rows() == []
