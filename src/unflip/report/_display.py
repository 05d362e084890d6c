"""Heat maps of transition matrices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unflip._core.matrix import read_transition_matrix
from unflip._core.probabilities import column_names
from unflip.report._text import short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.image import AxesImage
    from numpy.typing import ArrayLike

    from unflip._core.types import Classifier, FloatArray
    from unflip.audit import LabelAudit

MOST_CLASSES_WITH_VALUES = 15
MOST_TICKS = 100
NAME_LENGTH = 28
PANELS_ABREAST = 3
UNMEASURED = "A guess, not yet measured"


class TransitionMatrixDisplay:
    """A heat map of one transition matrix, or of several side by side on one colour scale.

    Colour follows the square root of a probability, so that small rates of noise can be seen
    beside a diagonal near 1.

    Parameters
    ----------
    matrices : array-like of shape (n_classes, n_classes), or a mapping from titles to such
        Rows are true classes and sum to 1. A DataFrame is matched to the classes by its labels.
    labels : array-like of shape (n_classes,), optional
        The classes. By default those that a DataFrame names, or else 0, 1, 2, …
    intervals : mapping from titles to (low, high), optional
        The ends of an interval for each entry, written under its value. The title of a lone
        matrix is ``""``.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
    axes_ : list of matplotlib.axes.Axes, one for each matrix
    images_ : list of matplotlib.image.AxesImage, one for each matrix

    Examples
    --------
    >>> from unflip.report import TransitionMatrixDisplay
    >>> matrices = {"True": [[0.9, 0.1], [0.4, 0.6]], "Estimated": [[0.88, 0.12], [0.37, 0.63]]}
    >>> display = TransitionMatrixDisplay(matrices, labels=["ham", "spam"]).plot()
    >>> [ax.get_title() for ax in display.axes_]
    ['True', 'Estimated']
    """

    def __init__(
        self,
        matrices: ArrayLike | Mapping[str, ArrayLike],
        *,
        labels: ArrayLike | None = None,
        intervals: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    ) -> None:
        titled: Mapping[str, Any] = matrices if isinstance(matrices, Mapping) else {"": matrices}
        if not titled:
            raise ValueError("matrices is empty; pass at least one transition matrix.")
        if labels is None:
            named = filter(None, map(column_names, titled.values()))
            labels = next(named, np.arange(len(np.atleast_1d(next(iter(titled.values()))))))
        self.labels = np.asarray(labels)
        self.matrices = {
            title: read_transition_matrix(
                matrix, self.labels, f"matrices[{title!r}]" if title else "matrices"
            )
            for title, matrix in titled.items()
        }
        self.intervals = {
            title: np.asarray(ends, dtype=float) for title, ends in (intervals or {}).items()
        }
        for title, ends in self.intervals.items():
            if title not in self.matrices or ends.shape != (2, *self.matrices[title].shape):
                raise ValueError(
                    f"intervals[{title!r}] must be (low, high), each shaped like the matrix of "
                    f"that title; the titles are {list(self.matrices)}."
                )

    @classmethod
    def from_estimator(
        cls, estimator: Classifier | Mapping[str, Classifier], **plot_options: Any
    ) -> Self:
        """Plot the `transition_matrix_` of a fitted estimator, or of several keyed by title.

        `plot_options` go to `plot`.
        """
        from sklearn.utils.validation import check_is_fitted

        titled = estimator if isinstance(estimator, Mapping) else {"": estimator}
        for model in titled.values():
            check_is_fitted(model, "transition_matrix_")
        classes = {tuple(model.classes_) for model in titled.values()}
        if len(classes) != 1:
            raise ValueError("Pass one or more estimators that were fitted on the same classes.")
        matrices = {title: model.transition_matrix_ for title, model in titled.items()}
        return cls(matrices, labels=classes.pop()).plot(**plot_options)

    @classmethod
    def from_audit(cls, audit: LabelAudit, **plot_options: Any) -> Self:
        """Plot an audit's matrix with its 95% intervals, or under a title that says it has none.

        `plot_options` go to `plot`.
        """
        title = "" if audit.has_intervals else UNMEASURED
        intervals = {title: audit.transition_interval} if audit.has_intervals else None
        display = cls({title: audit.transition_matrix}, labels=audit.classes, intervals=intervals)
        return display.plot(**plot_options)

    def plot(
        self,
        ax: Axes | Sequence[Axes] | None = None,
        *,
        include_values: bool | None = None,
        cmap: str | Colormap = "Blues",
        colorbar: bool | None = None,
    ) -> Self:
        """Draw the heat maps.

        Parameters
        ----------
        ax : Axes, or one Axes for each matrix, optional
            Where to draw. By default a new figure, sized for the number of classes.
        include_values : bool, optional
            Write each entry in its cell. By default, with up to 15 classes.
        cmap : str or Colormap, default="Blues"
            A sequential colour map.
        colorbar : bool, optional
            Add a colour bar. By default, where the values are not written.

        Returns
        -------
        TransitionMatrixDisplay
            This display, with its `figure_`, `axes_` and `images_`.
        """
        from matplotlib.colors import PowerNorm

        if include_values is None:
            include_values = len(self.labels) <= MOST_CLASSES_WITH_VALUES
        names = short_names(self.labels, NAME_LENGTH)
        self.axes_: list[Axes] = (
            self._new_axes(names, include_values) if ax is None else list(np.ravel(np.array(ax)))
        )
        if len(self.axes_) != len(self.matrices):
            raise ValueError(
                f"ax must hold one Axes for each of the {len(self.matrices)} matrices, "
                f"not {len(self.axes_)}."
            )
        self.figure_ = self.axes_[0].figure
        self.images_ = []
        norm = PowerNorm(0.5, vmin=0, vmax=1)
        for axes, (title, matrix) in zip(self.axes_, self.matrices.items(), strict=True):
            image = axes.imshow(matrix, cmap=cmap, norm=norm)
            axes.set_title(title, parse_math=False)
            _label_axes(axes, names)
            if include_values:
                _write_values(axes, image, matrix, self.intervals.get(title))
            self.images_.append(image)
        if colorbar or (colorbar is None and not include_values):
            ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 1]
            bar = self.figure_.colorbar(image, ax=self.axes_, ticks=ticks, shrink=0.6, aspect=30)
            bar.set_label("Chance of the label")
        return self

    def _new_axes(self, names: list[str], include_values: bool) -> list[Axes]:
        import matplotlib.pyplot as plt

        n_panels = len(self.matrices)
        n_rows = ceil(n_panels / PANELS_ABREAST)
        n_columns = ceil(n_panels / n_rows)
        cell = (0.62 if self.intervals else 0.36) if include_values else 0.12  # inches
        margin = 0.7 + 0.06 * max(map(len, names))
        side = max(2.6, cell * min(len(names), MOST_TICKS)) + margin
        size = (n_columns * side + (0 if include_values else 1), n_rows * side)
        figure = plt.figure(figsize=size, layout="constrained")
        return [figure.add_subplot(n_rows, n_columns, at + 1) for at in range(n_panels)]


def _label_axes(ax: Axes, names: list[str]) -> None:
    ticks = range(0, len(names), ceil(len(names) / MOST_TICKS))
    shown = [names[at] for at in ticks]
    size = 9 if len(names) <= MOST_CLASSES_WITH_VALUES else 7
    fits_level = len(shown) * (max(map(len, shown)) + 1) <= 32
    ax.set_xticks(ticks, shown, parse_math=False, fontsize=size, rotation=0 if fits_level else 90)
    ax.set_yticks(ticks, shown, parse_math=False, fontsize=size)
    ax.set(xlabel="Given label", ylabel="True class")
    ax.tick_params(length=0)
    ax.spines[:].set_color("0.85")


def _write_values(
    ax: Axes, image: AxesImage, matrix: FloatArray, interval: FloatArray | None
) -> None:
    brightness = image.to_rgba(matrix)[..., :3] @ [0.299, 0.587, 0.114]
    size = 11 if len(matrix) <= 4 else 8
    for (row, column), value in np.ndenumerate(matrix):
        if (value if interval is None else interval[1, row, column]) < 0.005:
            continue  # a field of zeros would hide the entries that matter
        colour = "white" if brightness[row, column] < 0.55 else "0.1"
        style: dict[str, Any] = {"ha": "center", "color": colour, "in_layout": False}
        place = "center" if interval is None else "bottom"
        ax.text(column, row, f"{value:.2f}", va=place, fontsize=size, **style)
        if interval is not None:
            ends = "{:.2f}–{:.2f}".format(*interval[:, row, column])
            ax.text(column, row + 0.05, ends, va="top", fontsize=0.8 * size, **style)
