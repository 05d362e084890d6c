import subprocess
import sys
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from unflip.report import TransitionMatrixDisplay

T = np.array([[0.9, 0.1], [0.4, 0.6]])


class KnownNoise(BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.transition_matrix_ = np.unique(y), T
        return self


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_true_classes_run_down_and_labels_across():
    display = TransitionMatrixDisplay(T, labels=["ham", "spam"]).plot()
    (ax,) = display.axes_
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True class", "Given label")
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == ["ham", "spam"]
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert written == {(0, 0): "0.90", (1, 0): "0.10", (0, 1): "0.40", (1, 1): "0.60"}
    assert_allclose(display.images_[0].get_array(), T)


def test_several_matrices_share_a_scale_and_are_matched_by_name():
    named = pd.DataFrame(T, index=["a", "b"], columns=["a", "b"])
    display = TransitionMatrixDisplay({"True": named, "Found": named.iloc[::-1, ::-1]}).plot()
    assert [ax.get_title() for ax in display.axes_] == ["True", "Found"]
    assert texts(display.axes_[1].get_yticklabels()) == ["a", "b"]
    assert_allclose(display.images_[1].get_array(), T)
    assert {image.get_clim() for image in display.images_} == {(0, 1)}


def test_intervals_are_written_under_values_and_zeros_are_left_blank():
    matrix = np.array([[1, 0], [0.4, 0.6]])
    ends = ([[0.999, 0], [0.3, 0.5]], [[1, 0.001], [0.5, 0.7]])
    (ax,) = TransitionMatrixDisplay(matrix, intervals={"": ends}).plot().axes_
    assert texts(ax.texts) == ["1.00", "1.00–1.00", "0.40", "0.30–0.50", "0.60", "0.50–0.70"]


@pytest.mark.parametrize("cmap", ["Blues", "Blues_r"])
def test_values_contrast_with_their_cell(cmap):
    (ax,) = TransitionMatrixDisplay([[0.99, 0.01], [0.01, 0.99]]).plot(cmap=cmap).axes_
    white = [text.get_color() == "white" for text in ax.texts[:2]]
    assert white == [cmap == "Blues", cmap != "Blues"]


def test_dollar_signs_and_control_codes_stay_text():
    display = TransitionMatrixDisplay({r"$\no$": T}, labels=[r"$\such{$", "a\x1b\nb"]).plot()
    display.figure_.canvas.draw()  # would raise if read as mathematics
    assert texts(display.axes_[0].get_xticklabels()) == [
        r"$\such{$",
        "a\N{REPLACEMENT CHARACTER} b",
    ]


@pytest.mark.parametrize(("n_classes", "n_ticks"), [(10, 10), (77, 77), (250, 84)])
def test_class_names_do_not_overlap(n_classes, n_ticks):
    labels = [f"a rather long name for the class {at}" for at in range(n_classes)]
    display = TransitionMatrixDisplay(np.eye(n_classes), labels=labels).plot()
    display.figure_.draw_without_rendering()
    ax = display.axes_[0]
    assert len(set(texts(ax.get_xticklabels()))) == n_ticks
    for ticks in ax.get_xticklabels(), ax.get_yticklabels():
        boxes = [tick.get_window_extent() for tick in ticks]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
    has_colorbar = len(display.figure_.axes) == 2
    assert has_colorbar == (not ax.texts) == (n_classes > 10)


def test_from_estimator_draws_on_given_axes():
    model = KnownNoise().fit(None, ["x", "y"])
    figure, axes = plt.subplots(1, 2)
    display = TransitionMatrixDisplay.from_estimator({"one": model, "two": model}, ax=axes)
    assert display.figure_ is figure
    assert texts(axes[1].get_yticklabels()) == ["x", "y"]
    assert_allclose(axes[1].images[0].get_array(), T)


def test_from_estimator_needs_fitted_estimators_of_the_same_classes():
    with pytest.raises(NotFittedError):
        TransitionMatrixDisplay.from_estimator(KnownNoise())
    models = {"one": KnownNoise().fit(None, [0, 1]), "two": KnownNoise().fit(None, [0, 2])}
    with pytest.raises(ValueError, match="same classes"):
        TransitionMatrixDisplay.from_estimator(models)


@pytest.mark.parametrize(
    ("matrices", "options", "message"),
    [
        ({}, {}, "empty"),
        (T.T, {}, "transposed"),
        ({"a": T, "b": np.eye(3)}, {}, r"matrices\['b'\] has shape"),
        (T, {"labels": [1, 2, 3]}, "3 classes"),
        (T, {"intervals": {"other": (T, T)}}, "titles are"),
        (T, {"intervals": {"": T}}, r"\(low, high\)"),
    ],
)
def test_bad_input_is_named(matrices, options, message):
    with pytest.raises(ValueError, match=message):
        TransitionMatrixDisplay(matrices, **options)


def test_each_matrix_needs_its_own_axes():
    with pytest.raises(ValueError, match="each of the 2 matrices, not 1"):
        TransitionMatrixDisplay({"a": T, "b": T}).plot(plt.gca())


def test_import_does_not_load_matplotlib():
    code = "import sys, unflip.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_unmeasured_audit_plots_no_interval(unmeasured):
    (ax,) = unmeasured.plot().axes_
    assert "not yet measured" in ax.get_title()
    assert ax.texts
    assert not any("–" in text for text in texts(ax.texts))


def test_an_audit_plots_its_matrix_and_intervals(audit):
    display = audit.plot()
    assert_allclose(display.images_[0].get_array(), audit.transition_matrix)
    assert texts(display.axes_[0].get_yticklabels()) == ["dog", "cat", "fox"]
    low, high = audit.transition_interval
    assert f"{low[0, 1]:.2f}–{high[0, 1]:.2f}" in texts(display.axes_[0].texts)
