import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from unflip._cells.notation import Notation
from unflip._cells.text import as_text
from unflip.app import limits, tables
from unflip.app.options import Source
from unflip.app.tables import read_batches, read_table
from unflip.app.tables.json_file import unflattened


def read(content, name="t.csv", label="label", **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Source(Path(name), **options), [label])


def test_cells_stay_as_written_and_rows_keep_their_numbers():
    table = read('Title\n\nx,label\n007, NA\n\n"a\nb",null\n')
    assert table.data.to_pydict() == {"x": ["007", "a\nb"], "label": [" NA", "null"]}
    assert table.row_numbers.tolist() == [4, 6]


def test_a_workbooks_rows_keep_their_numbers():
    pd.DataFrame({"x": [1.0, 2.5], "label": [True, False]}).to_excel(
        "t.xlsx", startrow=2, startcol=1
    )
    table = read(None, "t.xlsx")
    assert table.row_numbers.tolist() == [4, 5]
    assert table["x"].to_pylist() == [1, 2.5]
    assert table["label"].to_pylist() == ["True", "False"]


@given(
    st.lists(st.text('ab ,;|\t"\n', min_size=1).map("x{}".format), min_size=1, max_size=8),
    st.sampled_from(",;|\t"),
)
def test_any_quoted_text_comes_back(tmp_path_factory, cells, delimiter):
    path = tmp_path_factory.mktemp("quoted") / "t.csv"
    pd.DataFrame({"text": cells, "label": "z"}).to_csv(path, index=False, sep=delimiter)
    assert read(None, path)["text"].to_pylist() == cells


def test_tsv_without_quoting_keeps_its_quotation_marks():
    table = read('text\tlabel\n"Hi" he said\ta\n"open\tb\n')
    assert table["text"].to_pylist() == ['"Hi" he said', '"open']


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_that_first_occur_late_in_a_file(encoding):
    content = "x,label\n" + "plain text,a\n" * 30_000 + "déjà vu à la crème brûlée,b\n" * 20
    assert read(content.encode(encoding))["x"][-1].as_py() == "déjà vu à la crème brûlée"


def test_a_named_encoding_counts():
    assert read("x,label\nżółć,a\n".encode("cp1250"), encoding="cp1250")["x"][0].as_py() == "żółć"
    for encoding in ("utf-8", "no-such"):
        with pytest.raises(ValueError, match=f"cannot be read as {encoding}.*--encoding"):
            read(None, encoding=encoding)


def test_json_keys_may_come_late_and_values_may_nest():
    lines = '{"label": 1.0}\n\n{"label": null, "tags": [1, "é"], "cut": "a\\ud83d", "x": NaN}\n'
    assert read(lines, "t.jsonl").data.to_pydict() == {
        "label": ["1", ""],
        "tags": ["", '[1, "é"]'],
        "cut": ["", "a?"],
        "x": ["", ""],
    }


def test_the_label_is_found_in_another_letter_case():
    assert read("x,True_Label\n1,a\n", label="true label").find("TRUE_LABEL") == "True_Label"


@pytest.mark.parametrize("label", ["lable", "cat"])
def test_a_misspelt_label_lists_the_nearest_columns(label):
    with pytest.raises(ValueError, match=rf"no column '{label}'. The nearest are .*'label'"):
        read("Title\nx;y;label\n1,5;2;cat\n3,5;4;cat\n", label=label)


def test_sheets():
    with pd.ExcelWriter("t.xlsx") as book:
        for name in ("Train", "Test"):
            pd.DataFrame({"x": [1], "label": [name]}).to_excel(book, sheet_name=name, index=False)
    assert read(None, "t.xlsx", sheet="test")["label"].to_pylist() == ["Test"]
    with pytest.raises(ValueError, match=r"\['Train', 'Test'\].*--sheet"):
        read(None, "t.xlsx")
    with pytest.raises(ValueError, match="no sheet 'Dev', only"):
        read(None, "t.xlsx", sheet="Dev")


BAD_FILES = {
    "short row": ("t.csv", "x,y,label\n1,2,a\n3,b\n", "Row 3 of t.csv has 2 cells"),
    "one short row": ("t.csv", "label,x,y\na,1\nb,2\nc\n", "Row 2 of t.csv has 2 cells"),
    "long row": ("t.csv", "x,label\n1,a\n2,5,b\n", "Row 3 of t.csv has 3 cells"),
    "open quote": ("t.csv", 'x,label\n1,a\n"2,b\n3,c\n', "Line 3 of t.csv has a quotation mark"),
    "repeated name": ("t.csv", "x,x ,label\n1,2,a\n", "2 columns named 'x'"),
    "empty": ("t.csv", "", "t.csv is empty"),
    "blank": ("t.csv", "\n \n", "no rows of data"),
    "only a mark": ("t.csv", "\ufeff", "no rows of data"),
    "only a header": ("t.csv", "x,label\n", "no rows of data"),
    "binary": ("t.csv", np.random.default_rng(0).bytes(4000), "binary file"),
    "cut gzip": ("t.csv.gz", gzip.compress(b"x,label\n1,a\n")[:-9], "not a whole gzip file"),
    "no workbook": ("t.xlsx", "x,label\n", "cannot be read as a workbook"),
    "no parquet": ("t.parquet", "x,label\n", "cannot be read as Parquet"),
    "json numbers": ("t.json", json.dumps([{"label": 1}, 2]), "Item 2 of t.json is not an object"),
    "cut json array": ("t.json", '[{"label": 1},\n{"lab', "cannot be read as JSON.*line 2"),
    "no zip": ("t.zip", "x,label\n", "cannot be read as a zip file"),
    "no arff": ("t.arff", "x,label\n", "Line 1 of t.arff is not @relation"),
    "short arff row": ("t.arff", "@attribute x real\n@attribute label {a}\n@data\n1", "Line 4"),
    "cut json": ("t.jsonl", '{"label": 1}\n{"lab', "Line 2 of t.jsonl"),
    "no keys": ("t.jsonl", "{}\n", "no rows of data"),
    "columns": ("t.csv", "label" + ",x" * 10_000, "limit of 10,000 columns"),
    "cell": ("t.csv", f"x,label\n{'a' * 1_000_001},b\n", "row 2.*limit of 1,000,000 characters"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(case):
    name, content, message = BAD_FILES[case]
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_a_long_cell_in_parquet_is_refused():
    pd.DataFrame({"x": ["a" * 1_000_001], "label": ["b"]}).to_parquet("t.parquet")
    with pytest.raises(ValueError, match=r"column 'x'.*limit of 1,000,000 characters"):
        read(None, "t.parquet")


def test_files_that_unpack_out_of_proportion_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 500_000)
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    for name, content in [("t.csv.gz", gzip.compress(b"\n" * 10**6)), ("t.xlsx", None)]:
        with pytest.raises(ValueError, match="limit of 500,000 bytes on its unpacked size"):
            read(content, name)


def test_a_stray_cell_far_out_in_a_sheet_is_refused():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "label")
        sheet.write("CV600000", "stray")
    with pytest.raises(ValueError, match="limit of 50,000,000 cells"):
        read(None, "t.xlsx")


def write_ods(name, **sheets):
    """Write sheets, each given as the XML of its rows. `[text]` stands for a cell."""
    kind, urn = "application/vnd.oasis.opendocument.spreadsheet", "urn:oasis:names:tc:opendocument"
    spaces = " ".join(f'xmlns:{n}="{urn}:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = "".join(
        f'<table:table table:name="{n}">{xml}</table:table>' for n, xml in sheets.items()
    )
    for short, long in {
        "<tr": "<table:table-row",
        "</tr": "</table:table-row",
        "<td": "<table:table-cell",
        " n-": " table:number-",
        "[": '<table:table-cell office:value-type="string"|<text:p>',
        "]": "</text:p></table:table-cell>",
        "|<text:p>2x": ' table:number-rows-spanned="2"><text:p>',
        "|": ">",
    }.items():
        body = body.replace(short, long)
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("mimetype", kind)
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>{body}"
            "</office:spreadsheet></office:body></office:document-content>",
        )


def test_joined_files_may_each_start_with_a_byte_order_mark():
    for name, part in {"t.csv": '"x",label\n1,a\n', "t.jsonl": '{"x":1,"label":"a"}\n'}.items():
        assert read(f"\ufeff{part}" * 2, name).data.to_pylist() == [{"x": "1", "label": "a"}] * 2


def test_an_open_document_sheet_with_repeated_and_merged_cells():
    rows = '<tr>[x][label]</tr><tr n-rows-repeated="2">[007][a]</tr><tr>[8][2xb]</tr>'
    rows += "<tr>[9]<table:covered-table-cell/></tr>"
    rest = '<tr n-rows-repeated="1048570"><td n-columns-repeated="1024"/></tr>'
    write_ods("t.ods", notes="<tr>[Read me]</tr>", data=rows + rest)
    table = read(None, "t.ods")
    assert table.data.to_pydict() == {"x": ["007", "007", "8", "9"], "label": list("aabb")}
    assert table.row_numbers.tolist() == [2, 3, 4, 5]
    write_ods("t.ods", data=f"{rows}{rest}<tr><td n-columns-repeated='99'/>[stray]</tr>")
    with pytest.raises(ValueError, match="limit of 50,000,000 cells"):
        read(None, "t.ods")
    write_ods("t.ods", data="<tr>")
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        read(None, "t.ods")


def test_only_a_whole_table_has_a_limit_on_memory(monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 100_000)
    with pytest.raises(ValueError, match="limit of 100,000 bytes on a table in memory"):
        read("x,label\n" + "1,a\n" * 60_000)
    sizes = [len(batch) for batch in read_batches(Source(Path("t.csv")), ["label"])]
    assert sizes == [25_000, 25_000, 10_000]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


TEXTS = [(f"some words of text {at}", "ab"[at % 2]) for at in range(300)]
NUMBERS = [(at % 7, at / 8, 1 + at % 3) for at in range(40)]


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize(("first", "last"), [(20, 60), (150, 151), (0, 299)])
@pytest.mark.parametrize("order", [1, -1])
def test_two_stray_quotation_marks_swallow_no_rows(separator, first, last, order):
    rows = [list(row) for row in TEXTS + TEXTS[:4]]
    rows[first][0], rows[last][0] = '"opens', 'pipe of 12"'
    table = read(lines((row[::order] for row in [["text", "label"], *rows]), separator))
    assert table["text"].to_pylist() == [text for text, _ in rows]


@pytest.mark.parametrize("cell", ['"urgent" please', '"never closed'])
def test_a_bare_quotation_mark_far_down_a_tsv(cell):
    assert read(lines([("text", "label"), *TEXTS, (cell, "a")], "\t"))["text"][-1].as_py() == cell


def test_a_quoted_letter_is_one_cell_though_each_line_has_a_comma():
    letter = "Dear Ann, hello\nthanks, and\nbye"
    table = read(lines([("text", "label"), *TEXTS, (f'"{letter}"', "a")]))
    assert table["text"][-1].as_py() == letter


def test_rows_that_all_lack_the_last_cells_are_padded():
    table = read(lines([("text", "label", "Approve", "Reject"), *TEXTS]))
    assert table.data[-1:].to_pylist() == [
        {"text": TEXTS[-1][0], "label": "b", "Approve": "", "Reject": ""}
    ]
    assert "'Approve'" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    ["\x1b[31mERROR\x1b[0m \x1b[1m", "a" * (2**17 - 12) + "é" + "a" * 99, "+AGE- ~{<:Ky2;S{~}"],
    ids=["colour codes", "accent at the end of a block", "like a 7-bit encoding"],
)
def test_valid_utf8_is_read_as_utf8(text):
    assert read(f"label,text\na,{text}\nb,{text}\n")["text"].to_pylist() == [text] * 2


def test_utf16_needs_no_byte_order_mark():
    assert len(read(lines([("text", "label"), *TEXTS]).encode("utf-16-le"))) == 300


@pytest.mark.parametrize(
    ("word", "encoding"), [("Problème", "cp1252"), ("Señal", "cp1252"), ("Błąd", "cp1250")]
)
def test_known_words_decide_between_code_pages(word, encoding):
    content = lines([("text", "label"), *TEXTS, ("x", word)])
    Path("t.csv").write_bytes(content.encode(encoding))
    assert read_table(Source(Path("t.csv")), ["label"], [word])["label"][-1].as_py() == word


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " ", "   "])
def test_a_file_with_no_header_keeps_its_first_row(separator):
    table = read(lines([(2, 3, 3), *NUMBERS], separator), "t.data", label="3")
    assert table.names == ["column_1", "column_2", "column_3"] and len(table) == 41
    assert table["3"].to_pylist()[:3] == ["3", "1", "2"]
    assert len(read(None, "t.data", label="column_1")) == 41  # as a model asks for it


def test_columns_that_tabs_align():
    content = lines(NUMBERS, "\t").replace("\t", "\t\t", 3)
    assert read(content, "t.txt", label="3")["3"].to_pylist() == [str(row[2]) for row in NUMBERS]


@pytest.mark.parametrize("rows", [TEXTS, NUMBERS])
def test_a_column_number_finds_a_header_where_there_is_one(rows):
    names = ["x", "y", "z"][: len(rows[0])]
    assert len(read(lines(rows), label=str(len(names)))) == len(rows)
    table = read(lines([names, *rows]), label=str(len(names)))
    assert (table.names, len(table)) == (names, len(rows))


def test_columns_that_pandas_numbered_are_found_by_those_names():
    table = read(lines([(0, 1, 2), *NUMBERS]), label="2")
    assert (table.find("2"), len(table)) == ("2", 40) and table["2"][0].as_py() == "1"


def test_a_first_row_of_data_never_becomes_the_header():
    with pytest.raises(ValueError, match=r"no header.*--label 2"):
        read(lines(TEXTS), label="a")
    with pytest.raises(ValueError, match=r"no header.*--label NUMBER"):
        read(lines([(0, 0, 1), *NUMBERS]))
    assert len(read(lines([("text", "a"), *TEXTS]), label="a")) == 300


def test_the_user_decides_on_a_first_row_that_could_be_either():
    content = lines([(0.5, 0.25, "rare"), *[(x, y, "ab"[c % 2]) for x, y, c in NUMBERS]])
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(content, label="3")
    assert [len(read(None, label="3", header=header)) for header in (True, False)] == [40, 41]


def test_lines_above_a_table_with_no_header_are_reported():
    table = read("|1x3 Cross validator\n" + lines(NUMBERS, ", "), label="3")
    assert len(table) == 40 and "starts in row 2" in table.notes[0]


def test_arff():
    content = """% A comment
    @RELATION 'my pets'
    @attribute 'body weight' REAL % in kg
    @Attribute note string
    @attribute label{cat, 'big dog'}
    @data
    3.125, 'it\\'s 100%, "ok"', 'big dog'
    ?,"?",?, {5}
    {1 x}
    {0 2, 2 'big dog'}, {2}
    """
    assert read(content, "t.arff").data.to_pydict() == {
        "body weight": [3.125, None, 0, 2],
        "note": ['it\'s 100%, "ok"', "?", "x", ""],
        "label": ["big dog", "", "cat", "big dog"],
    }


def test_fasttext():
    content = '__label__a one, "two\nthree __label__b\n\nno label\n__label__a __label__b both\n'
    assert read(content, "t.train").data.to_pydict() == {
        "label": ["a", "b", "", '["a", "b"]'],
        "text": ['one, "two', "three", "no label", "both"],
    }


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "list"])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_in_each_layout(orient, indent):
    frame = pd.DataFrame(TEXTS[:5], columns=["text", "label"])
    content = (
        json.dumps(frame.to_dict("list"), indent=indent)
        if orient == "list"
        else frame.to_json(orient=orient, indent=indent)
    )
    assert read(content, "t.json").data.select(["text", "label"]).to_pydict() == frame.to_dict(
        "list"
    )


def test_nested_fields_become_columns_unless_they_are_asked_for_whole():
    records = [{"meta": {"by": {"name": "x"}, "label": "a"}, "v": [1, 2.5]}, {"v": []}]
    table = read("\n".join(map(json.dumps, records)), "t.jsonl")
    assert table.data.to_pydict() == {
        "meta.by.name": ["x", ""],
        "meta.label": ["a", ""],
        "v": [[1, 2.5], None],
    }
    assert table.find("label") == "meta.label"
    as_written = {"meta": [json.dumps(records[0]["meta"]), ""], "v": ["[1, 2.5]", "[]"]}
    assert read(None, "t.jsonl", label="meta")["meta"].to_pylist() == as_written["meta"]
    assert unflattened(Source(Path("t.jsonl"))).data.to_pydict() == as_written


@pytest.mark.parametrize("name", ["t.xlsx", "t.json"])
def test_a_stored_number_is_not_read_again_as_text(name):
    frame = pd.DataFrame(
        {"kg": [1, 3.125], "mixed": [3.125, "1.500"], "price": "3,50 €", "label": "a"}
    )
    frame.to_excel(name, index=False) if name == "t.xlsx" else frame.to_json(name, orient="records")
    table = read(None, name)
    notation = Notation(decimal="comma")
    assert notation.read_numbers(table["kg"], "kg").tolist() == [1, 3.125]
    assert notation.read_numbers(table["mixed"], "mixed")[0] == 3.125


def test_a_merged_cell_counts_for_each_of_its_rows():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:C1", "A title")
        sheet.write_column("B2", ["x", 1, 2, 3, 4])
        sheet.write("C2", "label")
        sheet.merge_range("C3:C5", "a")
    assert read(None, "t.xlsx")["label"].to_pylist() == ["a", "a", "a", ""]


def test_a_huge_time_is_no_crash():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["label", "a", "b", "c"])
        sheet.write_column(
            "B1", ["x", 1e10, 1e300, -1e300], book.add_format({"num_format": "[h]:mm"})
        )
    try:
        assert len(read(None, "t.xlsx")) == 3
    except ValueError as error:
        assert "formatted as a time" in str(error)


def test_parquet_with_nested_views_and_a_label_in_a_record():
    kind = pa.struct([("label", pa.string_view()), ("tags", pa.list_(pa.binary_view()))])
    rows = pa.array([{"label": "a", "tags": [b"x"]}, None], kind)
    words = pa.array([[("k", "v")], None], pa.map_(pa.string(), pa.string_view()))
    try:
        pq.write_table(pa.table({"meta": rows, "words": words}), "t.parquet")
    except pa.ArrowNotImplementedError:
        pytest.skip("this release of Arrow cannot write views")
    table = read(None, "t.parquet", label="meta.label")
    assert table.data.take([0]).to_pylist() == [
        {"meta.label": "a", "meta.tags": [b"x"], "words": [("k", "v")]}
    ]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([("", "kg", "")], []),
        ([("count", "[kg]", "class")], [("Total", 97.5, ""), ("Mean:", 2.4, "")]),
        ([], [(115, 97.5, "")]),
        ([], [(115, "", "Summe")]),
    ],
)
def test_units_and_totals_are_no_data(above, below):
    table = read(lines([("n", "weight", "label"), *above, *NUMBERS, *below]))
    assert table.row_numbers.tolist() == [at + 2 + len(above) for at in range(40)]
    assert len(table.notes) == len(above) + len(below)


@pytest.mark.parametrize("row", [("total", 3, 1), (3, 2.5, ""), ("n/a", "", ""), (3, "heavy", "")])
def test_odd_rows_of_data_are_kept(row):
    assert len(read(lines([("n", "weight", "label"), row, *NUMBERS, row]))) == 42


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["data", "annotations", "result", "label", "user", "columns", "a"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)


@given(
    st.lists(
        st.fixed_dictionaries({"label": st.just("a"), "x": JSON_VALUES}), min_size=1, max_size=3
    )
)
def test_json_loses_no_record(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "any.json"
    table = read(json.dumps(records), path)
    assert len(table) == len(records)
    assert all(len(as_text(table[name])) == len(records) for name in table.names)


@given(
    st.one_of(
        st.tuples(st.just(".json"), JSON_VALUES.map(json.dumps)),
        st.tuples(
            st.sampled_from([".csv", ".arff", ".jsonl"]),
            st.lists(
                st.sampled_from(
                    [*",;\t \"'{}%?\n\n\n\r\0é12a", "label", "__label__", "@data\n", "@attribute "]
                ),
                max_size=30,
            ).map("".join),
        ),
    ),
    st.sampled_from(["label", "2"]),
)
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, file, label):
    path = tmp_path_factory.getbasetemp() / f"any{file[0]}"
    try:
        assert len(read(file[1], path, label))
    except ValueError as error:
        assert path.name in str(error)


@given(st.lists(st.text('xy "', max_size=4), min_size=1, max_size=8))
def test_a_tsv_without_quoting_loses_no_row(tmp_path_factory, texts):
    rows = [("text", "label"), *TEXTS[:2], *((text, "a") for text in texts)]
    assert len(read(lines(rows, "\t"), tmp_path_factory.getbasetemp() / "any.tsv")) == len(rows) - 1


@given(
    st.lists(
        st.sampled_from([*'aé,, "\r\n', '""', "x,label\n", "1,a\n", '"b,c",d\n']), max_size=12
    ),
    st.sampled_from(",\t"),
)
def test_the_end_of_a_long_file_is_read_as_its_start_would_be(tmp_path_factory, parts, separator):
    content = ("x,label\n" + "1,a\n" * 100 + "".join(parts)).replace(",", separator)
    results = []
    for batch_rows in (2, 1000):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("unflip.app.tables.table.BATCH_ROWS", batch_rows)
            try:
                table = read(content, tmp_path_factory.getbasetemp() / "long.csv", header=True)
                results.append((table.data.to_pydict(), table.row_numbers.tolist()))
            except ValueError:
                results.append(None)
    assert results[0] == results[1]
