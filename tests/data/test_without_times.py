import pytest

from fluesense.errors import InputError
from tests.data.exports import NAN, VALUES, assert_values, clean_rows, read, save

BODY = "1.5,2.5\n3.5,4.5\n5.5,6.5\n"
CLEAN = [[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]]


def cases(path, names=("a", "b"), **keys):
    return read(path, names and list(names), **{"time": None, "period": None} | keys)


@pytest.mark.parametrize(
    "content",
    [
        f"a,b\n-,-\n{BODY}",
        f"Designs\nRows,3\n\na,b\nMW,%\n{BODY}\n,\nEnd of report\n",
        "a,b\n1.5,2.5\n\n \n3.5,4.5\na,b\n5.5,6.5\n",
        "case,a,b\nA,1.5,2.5\nB,3.5,4.5\nC,5.5,6.5\nTotal,10.5,13.5\n",
        f"a,b\n{BODY}Average,4.5\n",
        "# a b\n  1.5\t\t2.5\n3.5\t4.5\n5.5 \t6.5\n",
    ],
)
def test_only_readings_are_rows(tmp_path, content):
    assert_values(cases(save(tmp_path, content)).values, CLEAN)


@pytest.mark.parametrize("failed", ["Bad,Bad", ",", "NaN,"])
@pytest.mark.parametrize("row", [0, 1])
def test_a_row_of_failed_readings_keeps_its_place(tmp_path, failed, row):
    lines = BODY.splitlines()
    table = cases(save(tmp_path, "\n".join(["a,b", *lines[:row], failed, *lines[row:]])), period="1s")
    assert_values(table.values, [*CLEAN[:row], [NAN, NAN], *CLEAN[row:]])


def test_a_spaced_line_that_lacks_a_cell_is_not_shifted(tmp_path):
    table = cases(save(tmp_path, "a b\n1.5 2.5\n    4.5\nCalc Failed 6.5\n7.5 8.5\n"))
    assert_values(table.values, [[1.5, 2.5], [NAN, NAN], [NAN, 6.5], [7.5, 8.5]])


@pytest.mark.parametrize("first_line", ["", "1.0,2.0\n", "0,1\n", "u,y\n", "a,b\n"])
def test_columns_names_a_file_with_or_without_a_header(tmp_path, first_line):
    path = save(tmp_path, first_line + BODY)
    assert_values(cases(path, columns=["a", "b"]).values, CLEAN)


def test_a_real_header_wins_over_columns(tmp_path):
    assert_values(cases(save(tmp_path, f"b,a\n{BODY}"), "ba", columns=["a", "b"]).values, CLEAN)


def test_a_header_of_numbers_goes_by_them(tmp_path):
    assert_values(cases(save(tmp_path, f"1.0,2.0\n{BODY}"), ["1", "2.0"]).values, CLEAN)


def test_whole_numbers_are_not_taken_for_a_header(tmp_path):
    assert len(cases(save(tmp_path, "1,2\n4,8\n5,9\n"), None)) == 3


def test_a_spoilt_first_row_is_not_taken_for_a_header(tmp_path):
    path = save(tmp_path, "about 1,0.5,7\n" + BODY.replace("\n", ",7\n"))
    assert_values(cases(path, columns=["a", "b", "c"]).values, [[NAN, 0.5], *CLEAN])


def test_a_file_without_names_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"no column 'a'.*list all its columns"):
        cases(save(tmp_path, BODY))
    with pytest.raises(InputError, match="has 2 columns, but the recipe's columns names 3"):
        cases(save(tmp_path, BODY), columns=["a", "b", "c"])


def test_files_follow_one_another(tmp_path):
    paths = [save(tmp_path, f"a,b\n{BODY}", "1.csv"), save(tmp_path, "B;A\n8,5;7,5\n", "2.csv")]
    assert_values(cases(paths).values, [*CLEAN, [7.5, 8.5]])


def test_times_a_period_apart_order_the_rows_though_the_recipe_names_none(tmp_path):
    header, *rows = clean_rows()
    path = save(tmp_path, [header, *rows[::-1]])
    table = read(path, time=None)
    assert table.time is None
    assert_values(table.values, VALUES)
    assert not table.notes
    table = read(path, time=None, period="1h")
    assert_values(table.values, VALUES[::-1])
    assert "rows are 10s apart, but are taken as 1h apart" in table.notes[0]
