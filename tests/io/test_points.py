import pandas as pd
import pytest

from thermoskl.io.points import read_positions

COLUMNS = ["x", "y", "photo_x", "photo_y"]
ROWS = [[1.5, 2, 30, 40], [5, 6, 70, 80]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("1.5,2,30,40\n5,6,70,80", "ascii"),
        ("x,y,photo_x,photo_y\r\n1.5, 2, 30, 40\r\n\r\n5,6,70,80\r\n,,,\r\n", "utf-8-sig"),
        ("sep=;\nWärme X;Wärme Y;Foto X;Foto Y\n1,5;2;30;40\n5;6;70;80", "cp1252"),
        ("1.5\t2\t30\t40\n5\t6\t70\t80", "utf-16"),
        ("# corners\n1.5  2  30 40\n5 6 70 80", "ascii"),
        ("name,Photo X,Photo Y,thermal row,thermal col\neye,30,40,2,1.5\nhand,70,80,6,5", "ascii"),
    ],
)
def test_files_are_read_as_they_are_meant(tmp_path, text, encoding):
    (tmp_path / "points.csv").write_bytes(text.encode(encoding))
    assert read_positions(tmp_path / "points.csv", "points", COLUMNS).to_numpy().tolist() == ROWS


def test_python_gives_rows_pairs_or_a_table():
    pairs = [(row[:2], row[2:]) for row in ROWS]
    for given in ROWS, pairs, pd.DataFrame(ROWS), pd.DataFrame(ROWS, columns=COLUMNS).iloc[:, ::-1]:
        assert read_positions(given, "points", COLUMNS).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "text", ["", "1,2,3", "1,2,3,4\n1,2,three,4", "1,2,3,nan", "0," * 600_000], ids=len
)
def test_anything_else_is_refused(tmp_path, text):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(ValueError, match=r"must hold x, y, photo_x, photo_y|over 1 MB"):
        read_positions(tmp_path / "points.csv", "points", COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "Zeile;Spalte\n20;30,5\n50;40",
        "x,y,note\n30.5,20,hollow\n40,50,\n",
        "name,x,y\n#1,30.5,20\n# moved the ladder\n# 2,40,50",
        " ,Area,Mean,X,Y,XM,YM,FeretX,FeretY\n1,0,3,30.5,20,1,1,2,2\n2,0,3,40,50,1,1,2,2",
        "Taps, north wall\nDay,3\n\nx,y\n30.5,20\n40,50",
        "Taps\n30.5,20\n40,50",
        pd.DataFrame({"y": [20, 50], "x": [30.5, 40]}).to_csv(),
        "# row col\n20 30.5\n50 40",
        "# row,col\n20,30.5\n50,40",
        "defect,x_mm,y_mm,row,col\n1,61,9,20,30.5\n2,80,7,50,40",
    ],
)
def test_headings_choose_the_columns(tmp_path, text):
    (tmp_path / "taps.csv").write_text(text)
    table = read_positions(tmp_path / "taps.csv", "sound", ["x", "y"])
    assert table.to_numpy().tolist() == [[30.5, 20], [40, 50]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n#REF!,20\n40,50", "row 2 holds '#REF!', '20'"),
        ("#N/A,#N/A\n40,50", "row 1 holds '#N/A'"),
        ("3O,2O\n5,6", "row 1 holds '3O', '2O'"),
        ("x,y,note\n1,,2", "row 2"),
        ("x,y\n1,5,2,5", "row 2"),
        ("x_mm,y_mm\n30,40", "'x_mm' is not in pixels"),
        ("X (cm);Y (cm)\n30;40", "not in pixels"),
        ("rij,kolom\n20,30", "neither numbers nor those headings"),
        ("x1,y1,x2,y2\n1,2,3,4", "both 'x1' and 'x2' could be x"),
        ('x,y\n"1,234",20', "'1,234' may be in thousands"),
    ],
)
def test_no_row_is_dropped_or_guessed(tmp_path, text, cause):
    (tmp_path / "taps.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_positions(tmp_path / "taps.csv", "sound", ["x", "y"])


def test_thousands_are_read_where_they_cannot_be_decimals(tmp_path):
    text = "x;y\n1.620,5;1\N{NO-BREAK SPACE}620\n1,620.5;1'620"
    (tmp_path / "taps.csv").write_text(text, encoding="utf-8")
    table = read_positions(tmp_path / "taps.csv", "sound", ["x", "y"])
    assert table.to_numpy().tolist() == [[1620.5, 1620]] * 2


@pytest.mark.parametrize(("text", "cause"), [("x,y", "no rows"), ("x,y\n,30", "holds '', '30'")])
def test_what_is_missing_is_named(tmp_path, text, cause):
    (tmp_path / "taps.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_positions(tmp_path / "taps.csv", "sound", ["x", "y"])


def test_a_name_is_never_garbled(tmp_path):
    path, columns = tmp_path / "offsets.csv", ["view", "x", "y"]
    path.write_text("Ansicht,x,y\nSüd.h5,1,2", encoding="utf-8")
    assert read_positions(path, "offsets", columns).to_numpy().tolist() == [["Süd.h5", 1, 2]]
    path.write_text("view,x,y\nSüd.h5,1,2", encoding="cp1252")
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read_positions(path, "offsets", columns)
