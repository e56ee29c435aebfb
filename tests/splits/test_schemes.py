import itertools

import numpy as np
import pytest

from tests.support import answer, estimates, mixed_data, predictions, refusal, warnings_of

DATA = mixed_data()


def held_out(options, data=DATA):
    """Each prediction, beside the columns of its row."""
    found = predictions(f'cv - "y ~ x" {options}', data)
    return found.join(data.drop(columns="fold"), on=found.row - 1)


def test_each_repeat_holds_every_row_out_once_in_even_folds():
    found = held_out("-k 7 --repeats 3")
    assert found.groupby("repeat").row.apply(list).tolist() == [list(range(1, 61))] * 3
    assert set(found.groupby(["repeat", "fold"]).size()) == {8, 9}
    assert found.groupby("repeat").fold.apply(tuple).nunique() == 3


def test_the_seed_alone_decides_the_folds():
    command = 'cv - "y ~ x" --seed'
    assert (
        estimates(f"{command} 1", DATA)
        == estimates(f"{command} 1", DATA)
        != estimates(f"{command} 2", DATA)
    )


@pytest.mark.parametrize(
    "options", ["-k 4", "--holdout 0.25", "-k 4 --blocked", "-k 3 --stratify y"]
)
def test_a_group_is_never_split(options):
    found = held_out(f"--group site {options}")
    assert set(found.groupby("site").fold.nunique()) == {1}
    assert set(found.groupby("site").size()) == {5}


def test_strata_are_shared_evenly_among_the_folds():
    assert set(held_out("-k 5 --stratify arm").groupby(["fold", "arm"]).size()) == {4}
    assert set(held_out("--holdout 0.25 --stratify arm").groupby("arm").size()) == {5}
    found = held_out("-k 5 --stratify y")
    assert set(found.groupby(["fold", (found.y.rank() - 1) // 15]).size()) == {3}


def test_a_blocked_holdout_is_the_last_rows_after_a_gap():
    options = "--holdout 0.2 --blocked --gap 3"
    assert held_out(options).row.tolist() == list(range(49, 61))
    assert answer(f'cv - "y ~ x" {options}', DATA)["models"][0]["folds"][0]["n_train"] == 45


def test_leaving_out_two_groups_tries_every_pair():
    errors = []
    for pair in itertools.combinations(range(12), 2):
        test = DATA.site.isin(pair)
        line = np.polyfit(DATA.x[~test], DATA.y[~test], 1)
        errors.append(np.mean((DATA.y[test] - np.polyval(line, DATA.x[test])) ** 2))
    command = 'loocv - "y ~ x" --group site --leave-out 2'
    assert estimates(command, DATA) == pytest.approx([np.mean(errors)])


def test_too_many_subsets_are_sampled_and_the_report_says_so():
    result = answer('loocv - "y ~ x" --leave-out 3', DATA)
    assert "a sample of 10,000" in result["description"]
    assert "sampled_subsets" in warnings_of(result)


def test_a_row_without_its_group_is_dropped():
    data = DATA.assign(site=DATA.site.where(DATA.index > 1))
    assert answer('cv - "y ~ x" --group site', data)["data"]["rows_dropped"] == 2


def test_the_test_file_needs_no_fold_column():
    result = answer('cv auto_folds.csv "mpg ~ ." --fold-column fold --test auto_test.csv')
    assert result["models"][0]["test"] > 0
    assert result["test_data"]["rows_used"] == 196


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("-k 1", 2, "--folds is 1"),
        ("-k 61", 1, "only 60 rows"),
        ("-k 13 --group site", 1, "only 12 groups"),
        ("--holdout 1", 2, "fraction"),
        ("--holdout 0.001", 1, "empty"),
        ("--holdout 0.2 -k 5", 2, "single split"),
        ("--fold-column fold --repeats 2", 2, "fixes the folds"),
        ("--fold-column fold --group site", 1, "several folds"),
        ("--blocked --stratify arm", 2, "not random"),
        ("--gap 2", 2, "--blocked"),
        ("--blocked --gap 99", 1, "no rows to train on"),
        ("--test auto.csv --repeats 2", 2, "add -k"),
        ("--repeats 1001", 2, "1,000"),
    ],
)
def test_a_senseless_split_is_refused_with_a_reason(options, status, words):
    assert words in refusal(f'cv - "y ~ x" {options}', DATA, status)
