import numpy as np

from fluesense._scan import Bit, Grade, Output
from fluesense.status.trends import FIELDS, POINTS, Trends


def column(trends, now_s, span_s, field):
    return trends.read(now_s, span_s, [0])[0, :, FIELDS.index(field)]


def test_rings_keep_their_span_in_order_and_no_more(plant):
    trends = Trends(1)
    for second in range(1500):
        plant.set(output=Output(second, 0, 0, Grade.GOOD))
        trends.add(second, plant.sensors)
    assert column(trends, 1499, 600, "value").tolist() == list(range(1500 - POINTS, 1500))
    assert column(trends, 1499, 7200, "value").tolist() == list(range(11, 1500, 12))
    assert column(trends, 2098, 600, "age_s").tolist() == [600, 599]


def test_a_short_fault_stays_visible(plant):
    trends = Trends(1)
    good, held = Output(1, 0, 2, Grade.GOOD), Output(1, 0, 2, Grade.GOOD, Bit.ANALYSER_HELD)
    for second, (output, counts) in enumerate([(held, (0, 0, 10)), (good, (1, 0, 19)), (good, (1, 0, 29))]):
        plant.set(output=output, counts=counts)
        trends.add(second, plant.sensors)
    assert column(trends, 2, 600, "grade").tolist() == [Grade.GOOD, Grade.BAD, Grade.GOOD]
    assert column(trends, 2, 86400, "grade").tolist() == [Grade.BAD]
    assert column(trends, 2, 86400, "bits").tolist() == [Bit.ANALYSER_HELD]


def test_a_bad_scan_has_no_value(plant):
    trends = Trends(1)
    plant.set(output=Output(5, 4, 6, Grade.BAD))
    trends.add(0, plant.sensors)
    assert np.isnan(column(trends, 0, 600, "value")).all()
