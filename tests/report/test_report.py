import json
import re
from dataclasses import replace

import numpy as np
import pytest

from fluesense._scan import Bit, Grade
from fluesense.model.sensor import Sensor
from fluesense_trainer.data.table import Table
from fluesense_trainer.methods.findings import Bar, Chart, Finding
from fluesense_trainer.pipeline.summary import summarise
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.prepare.dirt import DirtyPeriod
from fluesense_trainer.prepare.dirt.stretches import edges
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.report import figures
from fluesense_trainer.report.breakdown import stage_purges
from fluesense_trainer.report.numbers import amount, percent
from fluesense_trainer.report.page import render_report
from tests.browser import chromium, visit
from tests.training.plants import planted, recipe, table_of, wandering


def words_of(page):
    return page[: page.index('<script type="application/json"')]


def charts_of(page):
    return json.loads(re.search(r'id="charts">(.*?)</script>', page)[1])


def chinese_of(page):
    """All that a Chinese reader sees, but for the recipe, which is code."""
    body = re.sub(
        r'<span class="en">.*?</span>|<pre>.*</pre>', "", words_of(page).split("<body>")[1], flags=re.S
    )
    return re.sub("<.*?>", "|", body, flags=re.S)


def test_the_report_in_chromium(trained, markup, tmp_path):
    finding = Finding(markup, markup, (Chart(markup, markup, [Bar(markup, 1.0, True, markup)]),))
    summary = replace(summarise(trained), dropped={markup: markup}, findings={markup: finding})
    (tmp_path / "M.html").write_text(render_report(trained, summary), encoding="utf-8")
    address, options = (tmp_path / "M.html").as_uri(), {"locale": "zh-CN", "timezone_id": "Asia/Shanghai"}
    with chromium() as browser, visit(browser, f"{address}?lang=en", **options) as page:
        page.wait_for_function("() => !document.querySelector('[data-chart]:not(:has(.js-line))')")
        assert page.locator("[data-chart]").count() >= 4
        first = page.evaluate("document.querySelector('[data-chart=time]').data.at(-1).x[0]")
        assert np.datetime64(first) == trained.trial.table.time[6]
        assert page.locator("section").first.inner_text().startswith("Accepted")
        assert f"{amount(summary.scores['rmse'])} <b>mg" in page.inner_text("#verdict")
        assert "Through staged purges" in page.inner_text("#errors")
        assert (
            page.inner_text("#inputs").count(markup) == 3 and page.inner_text("#findings").count(markup) == 6
        )
        assert page.locator("img").count() == 0
        page.click("#language")
        assert page.inner_text("#verdict h2") == "通过验收"


def test_a_narrow_window_prints_its_charts_as_wide_as_a_wide_one(tmp_path):
    trained = train(recipe(method="linear"), table_of(planted(600)))
    (path := tmp_path / "M.html").write_text(render_report(trained, summarise(trained)), encoding="utf-8")
    widths = "[...document.querySelectorAll('.chart .main-svg')].map((svg) => svg.getAttribute('width'))"
    printed = []
    with chromium() as browser:
        for width in 420, 1400:
            with visit(browser, path.as_uri(), viewport={"width": width, "height": 800}) as page:
                page.wait_for_selector("[data-chart]:not(.js-plotly-plot)", state="detached")
                page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {widths}))")
                page.pdf()
                printed.append(page.evaluate("printed"))
    assert printed[0] == printed[1] != []


def test_long_names_print_whole_with_the_training_period(tmp_path):
    long = {name: f"{name}_{'W' * 60}" for name in "aby"}
    table = table_of({long[name]: values for name, values in planted(600).items() if name in long})
    table = replace(table, time=np.datetime64("2026-03-01", "ms") + 10_000 * np.arange(600))
    trained = train(recipe(target=long["y"], inputs=[long["a"], long["b"]], method="linear"), table)
    (tmp_path / "M.html").write_text(render_report(trained, summarise(trained)), encoding="utf-8")
    with chromium() as browser, visit(browser, (tmp_path / "M.html").as_uri(), locale="en") as page:
        page.emulate_media(media="print")
        assert page.evaluate(
            "[...document.querySelectorAll('section')].every(s => s.scrollWidth <= s.clientWidth)"
        )
        assert "trained on 2026-03-01 00:00 to 2026-03-01 01:39" in page.inner_text("header")
        assert f'target = "{long["y"]}"' in page.inner_text("#model")


@pytest.mark.parametrize("method", ["auto", "miv_lm", "sampled_lm", "narx_mlp", "vmd_rbf"])
def test_the_chinese_page_has_no_english(method):
    keys = {"tags": {"b": {"effect": "positive"}}, "feedback": True, "max_delay": "160s"}
    trained = train(recipe(method=method, **keys), table_of(planted(400)))
    assert not re.findall(
        "[a-z]{2,} [a-z]{2,}.*",
        chinese_of(render_report(trained, summarise(trained))).replace("fluesense verify", ""),
    )


def test_inputs_rank_by_the_error_without_them_and_in_groups():
    """Load and coal get large gains that cancel, and so are worth little."""
    columns = planted(2500)
    columns["coal"] = columns["idle"] + 0.02 * wandering(7, 2500)
    columns["y"] += 10 * (columns["idle"] - columns["coal"])
    trained = train(recipe(inputs=["idle", "coal", "b", "a"], method="linear"), table_of(columns))
    summary = summarise(trained)
    assert [group.inputs for group in summary.importance] == [["a"], ["b"], ["idle", "coal"]]
    assert [group.rmse_without for group in summary.importance] == pytest.approx([3, 2, 0.22], rel=0.25)
    assert summary.unidentified == ["idle", "coal"] and summary.load is None
    assert {"step-0", "step-1"} == {
        key for key in charts_of(render_report(trained, summary)) if "step" in key
    }


DOSING = {"input": "b", "setpoint": 50, "range": [0, 50], "max_step": 1}


def test_a_reagent_has_one_gain_and_one_delay_and_a_refused_model_no_advice():
    trained = train(recipe(feedback=True, dosing=DOSING, method="linear"), table_of(planted()))
    summary = summarise(trained)
    page, effect = render_report(trained, summary), summary.effects["b"]
    row = re.search(r"<td>b <small>.*?</tr>", page, flags=re.S)[0]
    assert f"{effect.gains['middle'].gain:.2f} ±" in row and f" {effect.dead_time_s:.0f} s" in row
    assert charts_of(page)["step-2"]["data"][0]["y"][-1] == pytest.approx(-2, rel=0.1)

    refused = summarise(replace(trained, objections=["It is upside down."]))
    assert not refused.dosing.advises and "Advises" not in words_of(render_report(trained, refused))


def test_a_reagent_that_never_moved_gets_its_step_test_in_the_verdict():
    columns = planted(600) | {"b": np.full(600, 20)}
    trained = train(recipe(feedback=True, dosing=DOSING, method="linear"), table_of(columns))
    verdict = words_of(render_report(trained, summarise(trained))).split("</section>")[0]
    assert "No advice for b" in verdict and "step b by 1, hold it" in verdict


def test_dirty_periods_are_listed_by_cause(trained):
    times = "2026-01-01T08:00:00", "2026-01-01T09:30:00"
    dirt = [DirtyPeriod("calibration", "nox_in", start, start + 60, *times) for start in (100, 5000)]
    words = words_of(render_report(trained, replace(summarise(trained), dirt=dirt)))
    assert all(
        text in words
        for text in ("Calibration with no flag", ">120<", "2026-01-01 08:00 to 2026-01-01 09:30")
    )


def test_a_trial_without_a_value_still_gets_its_report(trained):
    results = trained.trial.results.copy()
    results.value, results.lower, results.upper, results.grade = np.nan, np.nan, np.nan, Grade.BAD
    failed = replace(trained, trial=replace(trained.trial, results=results), objections=["No value."])
    assert "Not accepted" in words_of(render_report(failed, summarise(failed)))


def test_a_table_of_cases_has_no_time_and_says_that_it_was_refitted():
    x = np.random.default_rng(0).normal(size=(60, 3))
    table = Table(("a", "b", "y"), np.c_[x[:, :2], x @ [2, -1, 0.1]].astype(np.float32))
    trained = train(Recipe(target="y", inputs=["a", "b"], method="linear"), table)
    page = render_report(trained, summarise(trained))
    assert list(charts_of(page)) == ["parity"]
    assert "fitted again on all rows" in page
    assert not re.search("purge|Delay|shadow|Low a", words_of(page))
    layout = charts_of(page)["parity"]["layout"]
    assert layout["xaxis"]["range"] == layout["yaxis"]["range"] and "Measured y" in page


def test_a_series_with_no_past_has_no_delays():
    trained = train(recipe(max_delay="0s", method="linear"), table_of(planted(300)))
    assert "Delay" not in words_of(render_report(trained, summarise(trained)))


def test_an_estimate_is_drawn_at_the_time_that_it_is_for(trained):
    trial = trained.trial
    chart, row = figures.over_time(trial, 60), int(np.flatnonzero(np.isfinite(trial.truth))[0])
    assert np.datetime64(sum(chart["steps"][: row + 1]), "ms") == trial.table.time[row + 6]
    assert chart["data"][-1]["y"][row] == pytest.approx(trial.table["nox_in"][row + 6], rel=1e-4)


def test_a_long_trial_is_drawn_with_its_true_extremes_and_holds(trained):
    year = trained.trial.rows(np.arange(470_000) % len(trained.trial.truth))
    year = replace(year, table=replace(year.table, time=None))
    year.truth[123_457] = 999
    chart = figures.over_time(year, 60)
    rows, (holds, *_, analyser) = np.cumsum(chart["steps"]) - 1, chart["data"]
    assert len(json.dumps(chart)) < 1_500_000 and 123_457 in rows
    np.testing.assert_allclose(analyser["y"], year.truth[rows], atol=0.01)
    np.testing.assert_equal(rows[holds["places"]][::2], edges(np.isnan(year.truth))[0])


def test_staged_purges_hide_the_analyser_but_not_the_truth(trained):
    staged = stage_purges(Sensor.from_bytes(trained.content), trained.trial)
    scores = staged.trial.scores()
    assert (staged.trial.results.bits & Bit.ANALYSER_HELD).all()
    assert np.isnan(staged.trial.results.reading).all()
    assert scores["rows"] > 0.9 * len(staged.age_s)
    assert trained.trial.scores()["rmse"] < scores["rmse"] < scores["baseline_rmse"]


def test_numbers():
    numbers = [0.0, 1.5, 120.0, 999.7, 12345, -0.000123, None, float("inf")]
    assert [*map(amount, numbers)] == ["0", "1.50", "120", "1,000", "12,345", "-0.000123", "—", "—"]
    assert [percent(0.99999), percent(0.9)] == ["99.9%", "90.0%"]


def test_no_purges_are_staged_for_a_refit_that_reads_a_tag_which_the_trial_lacks(trained):
    table = trained.trial.table
    lacking = replace(table, names=tuple("other" if name == "load" else name for name in table.names))
    assert stage_purges(Sensor.from_bytes(trained.content), replace(trained.trial, table=lacking)) is None
