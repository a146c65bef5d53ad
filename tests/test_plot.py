import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy.cluster import hierarchy
from sklearn.datasets import load_digits

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import plot

from .cases import groups

FORMULA = r"_$\bad{$"
X = pd.DataFrame(groups(45), columns=[FORMULA, "b", "c", "d"], index=[FORMULA] * 45)
LABELS = np.array([FORMULA, "q", "r"] * 15)
# Each plot, and whether it shows the user's text.
PLOTS = {
    "criteria": (lambda ax: plot.criteria(fastunsup.choose_k(fastunsup.KMeans(), X), ax=ax), False),
    "silhouettes": (lambda ax: plot.silhouettes(X, LABELS, ax=ax), True),
    "explained_variance": (
        lambda ax: plot.explained_variance(fastunsup.PCA().fit(X), ax=ax),
        False,
    ),
    "k_distance": (lambda ax: plot.k_distance(X, eps=3, ax=ax), False),
    "dendrogram": (
        lambda ax: plot.dendrogram(
            fastunsup.AgglomerativeClustering(3).fit(X), names=X.index, ax=ax
        ),
        True,
    ),
    "condensed_tree": (lambda ax: plot.condensed_tree(fastunsup.HDBSCAN().fit(X), ax=ax), False),
    "heatmap": (lambda ax: plot.heatmap(X, 3, ax=ax), True),
    "scatter": (lambda ax: plot.scatter(X, LABELS, ax=ax), True),
    "mixture": (lambda ax: plot.mixture(fastunsup.GaussianMixture(3).fit(X), X, ax=ax), True),
    "u_matrix": (lambda ax: plot.u_matrix(fastunsup.SelfOrganizingMap().fit(X), X, ax=ax), False),
    "component_planes": (
        lambda ax: plot.component_planes(
            fastunsup.SelfOrganizingMap(topology="hexagonal").fit(X), ax=ax
        ),
        True,
    ),
    "rules": (
        lambda ax: plot.rules(fastunsup.Apriori(1).fit([[FORMULA, "b"]]).rules(), ax=ax),
        True,
    ),
    "explanation": (
        lambda ax: plot.explanation(
            fastunsup.top_anomalies(fastunsup.DensityDetector().fit(X), X)[0], ax=ax
        ),
        True,
    ),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("own_axes", [False, True])
@pytest.mark.parametrize("name", plot.__all__)
def test_it_draws_on_one_figure_and_users_text_stays_text(name, own_axes):
    (draw, has_text), given = PLOTS[name], pyplot.subplots(1, 2)[1][1] if own_axes else None
    ax = draw(given)
    ax.figure.canvas.draw()
    assert given in (None, ax)
    assert len(pyplot.get_fignums()) == 1
    assert any(FORMULA in text.get_text() for text in ax.figure.findobj(Text)) == has_text


def test_the_dendrogram_has_scipys_brackets_in_a_colour_for_each_cluster():
    Z = fastunsup.linkage(blobs(40, 3, 4, spread=5), "ward")
    lines, expected = plot.dendrogram(Z, 4).collections[0], hierarchy.dendrogram(Z, no_plot=True)
    brackets = np.stack([(np.array(expected["icoord"]) - 5) / 10, expected["dcoord"]], axis=2)
    np.testing.assert_allclose(lines.get_segments(), brackets[brackets[:, 1, 1].argsort()])
    assert len(np.unique(lines.get_colors(), axis=0)) == 4 + 1


def test_a_long_chain_is_drawn_without_recursion():
    Z = fastunsup.linkage(np.arange(9000.0)[:, None] ** 2)
    assert len(plot.dendrogram(Z, 2).collections[0].get_segments()) == 3000


def test_many_points_become_an_image_that_misses_none():
    points = np.vstack([np.zeros((30_000, 2)), [[1, 0.5], [0.5, 1]]])
    image = plot.scatter(points, np.arange(30_002) // 30_000 - 1).images[0].get_array()
    assert np.argwhere(image[..., 3]).tolist() == [[0, 0], [200, 399], [399, 200]]
    np.testing.assert_allclose(image[0, 0], [0.7, 0.7, 0.7, 1])


def test_an_ellipse_holds_its_share_of_the_rows():
    rows = blobs(5000, 2, 1) @ [[3, 1], [0, 0.5]]
    ax = plot.mixture(fastunsup.GaussianMixture().fit(rows), rows)
    on_unit_circle = (
        patch.get_patch_transform().inverted().transform(rows) for patch in ax.patches
    )
    shares = [np.mean(np.hypot(*points.T) < 1) for points in on_unit_circle]
    np.testing.assert_allclose(shares, [0.5, 0.95], atol=0.02)


def test_a_condensed_tree_colours_the_chosen_clusters():
    X = np.vstack([np.random.default_rng(0).normal(size=(200, 2)) + 30 * c for c in range(3)])
    ax = plot.condensed_tree(fastunsup.HDBSCAN(40).fit(X))
    widths = {}
    for branch in ax.collections:
        width = np.ptp(branch.get_paths()[0].vertices[:, 0])
        widths.setdefault(tuple(branch.get_facecolor()[0]), []).append(round(width))
    assert sorted(map(max, widths.values())) == [200, 200, 200, 600]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]
    for rows in np.zeros((9, 2)), X[:9]:
        assert len(plot.condensed_tree(fastunsup.HDBSCAN().fit(rows)).collections) == 1
    with pytest.raises(TypeError, match="HDBSCAN"):
        plot.condensed_tree(fastunsup.DBSCAN())


POINTS = np.random.default_rng(0).normal(size=(300, 2))


@pytest.mark.parametrize(
    "values",
    [
        POINTS[:, 0],
        pd.Series((40 + 10 * POINTS[:, 0]).astype(int), name=FORMULA),
        np.datetime64("2020-01-01") + (300 * POINTS[:, 0]).astype("m8[D]"),
        np.where(POINTS[:, 0] == POINTS[:, 0].max(), 9999, POINTS[:, 0]),
    ],
    ids=["fractions", "ages", "dates", "sentinel"],
)
def test_continuous_values_are_shades_in_their_order(values):
    ax = plot.scatter(POINTS, values)
    ax.figure.canvas.draw()
    dots = ax.collections[0]
    assert np.corrcoef(dots.get_offsets()[:, 0], dots.get_facecolors()[:, 1])[0, 1] > 0.95
    assert (len(ax.figure.axes), ax.get_legend()) == (2, None)


def test_missing_values_are_grey_and_whole_numbers_can_be_either():
    dots = plot.scatter(POINTS, np.where(POINTS[:, 0] > 0, np.nan, POINTS[:, 1])).collections[0]
    grey = (dots.get_facecolors()[:, :3] == 0.7).all(axis=1)
    np.testing.assert_array_equal(grey, dots.get_offsets()[:, 0] > 0)
    assert plot.scatter(POINTS, np.arange(300.0) % 3).get_legend()
    assert not plot.scatter(POINTS, np.arange(300) % 3, continuous=True).get_legend()
    assert len(plot.scatter(POINTS, np.arange(300) % 30 * 9, continuous=False).texts) == 30


def test_many_clusters_are_named_where_they_lie():
    labels = np.arange(300) % 25
    ax = plot.scatter(POINTS + 20 * labels[:, None], labels)
    assert {text.get_text(): round(text.get_position()[0] / 20) for text in ax.texts} == {
        str(label): label for label in range(25)
    }


def test_one_large_column_does_not_hide_the_others():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 2
    rows = random.normal(size=(300, 4)) + np.outer(labels, [0, 8, 8, 8])
    unscaled = rows * [1e4, 1, 1, 1]
    for given in None, labels:
        ax = plot.scatter(unscaled, given)
        across = ax.collections[0].get_offsets()[:, 0]
        assert np.abs(across).min() > 0.3 * across.std()
        assert "standardized" in ax.get_title("right")
    assert not plot.scatter(unscaled, standardize=False).get_title("right")
    for table in unscaled, rows + np.array([2000, 0, 0, 0]):
        image = plot.heatmap(table).child_axes[0].images[0].get_array()
        np.testing.assert_allclose([image.mean(axis=0) + 1, image.std(axis=0)], 1)


def test_columns_in_one_unit_stay_as_they_are():
    labels = np.arange(300) % 2
    rows = np.random.default_rng(0).normal(size=(300, 4))
    assert not plot.scatter(rows + np.outer(labels, [50, 0, 0, 0]), labels).get_title("right")
    assert not plot.scatter(load_digits().data).get_title("right")
    assert plot.heatmap(3 * rows).child_axes[0].images[0].get_array().max() == 3 * rows.max()


def test_confidence_ends_at_100_percent():
    assert plot.rules(fastunsup.Apriori(1).fit([["a", "b"]]).rules()).get_xlim() == (0, 1)


def test_scatter_parts_the_segments_of_a_mixed_table():
    random = np.random.default_rng(0)
    kind = np.arange(200) % 2
    frame = pd.DataFrame(
        {
            "income": random.normal(0, 1e4, 200),
            "age": random.normal(30 + 30 * kind),
            "home": np.array(["rent", "own"])[kind],
        }
    )
    frame.loc[0, "income"] = np.nan
    dots = plot.scatter(frame, kind).collections[0]
    first = (dots.get_facecolors() == dots.get_facecolors()[0]).all(axis=1)
    right = np.asarray(dots.get_offsets())[:, 0] > 0
    assert len(right) == 200
    assert len(set(first == right)) == 1
    with pytest.raises(ValueError, match="must hold numbers"):
        plot.scatter(frame, kind, standardize=False)


def test_names_of_mingled_clusters_do_not_cover_each_other():
    labels = [f"genre number {n % 40}" for n in range(2000)]
    ax = plot.scatter(np.random.default_rng(0).normal(size=(2000, 2)), labels)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 1
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
