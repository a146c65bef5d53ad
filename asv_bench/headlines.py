"""The chart and table that open docs/benchmarks.md, from the race's stored rows."""

import re

from . import results

# The first full-sized workload of each main method, whatever its ratio, and wide embeddings.
HEADLINES = {
    "lloyd-photo-float32": "k-means, a photograph's pixels",
    "lloyd-1m-float64": "k-means, 1M × 12",
    "lloyd-1024-384": "k-means, 250k × 384 embeddings",
    "dbscan-2d": "DBSCAN, 1M × 2",
    "hdbscan-2d": "HDBSCAN, 300k × 2",
    "linkage-ward-4d": "Ward's hierarchy, 40k × 4",
    "leiden-neighbors": "Leiden, 1M edges",
    "gaussian-full": "Gaussian mixture, 200k × 16",
    "silhouette": "silhouette, 30k × 24",
    "knn-3d": "nearest neighbours, 200k × 3",
    "graph-exact-384": "exact neighbours, 60k × 384 embeddings",
    "named-wide": "cosine similarity, 6k × 384 embeddings",
    "pca-tall": "PCA, 500k × 64",
    "pca-768d": "PCA, 100k × 768 embeddings",
    "nmf-mnist": "NMF, 5k images",
    "lda-topics-short": "topic model, 20k short documents",
    "tsne-20k": "t-SNE, 20k × 50",
    "umap-20k": "UMAP, 20k × 50",
    "som": "self-organizing map, 50k × 16",
    "autoencoder-30d": "autoencoder, 100k × 30",
    "forest": "isolation forest, 500k × 30",
    "lof-8d": "local outlier factor, 100k × 8",
    "apriori-chess": "frequent itemsets, the chess baskets",
    "kmeans-predict-row": "k-means, predicting one row",
}
_SERIES = {
    "scikit-learn ratio": ("scikit-learn", "#e69f00"),
    "specialist ratio": ("the fastest specialist", "#0072b2"),
}

_Rows = dict[str, dict[str, str]]


def _times(ratio: str) -> str:
    return f"{ratio}×" if float(ratio) < 10 else f"{float(ratio):,.0f}×"


def _draw(rows: _Rows) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows.values()):
        columns = [column for column in _SERIES if row[column]]
        for i, column in enumerate(columns):
            peer, color = _SERIES[column]
            y = place + 0.42 * (i - (len(columns) - 1) / 2)
            bar = axes.barh(y, float(row[column]) - 1, 0.4, 1, color=color, label=f"than {peer}")
            name = row["specialist"] if column == "specialist ratio" else ""
            axes.bar_label(bar, [f" {_times(row[column])}  {name}"], fontsize=7)
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8)
    axes.set(xscale="log", xlabel="times as fast", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(min(1, axes.dataLim.x0), 3 * axes.dataLim.x1)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.spines[["top", "right"]].set_visible(False)
    handles, labels = axes.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    figure.legend(distinct.values(), distinct, loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(results.DOCS / "headlines.png", dpi=100)


def _table(rows: _Rows) -> str:
    lines = [
        "| job | our time | against scikit-learn | against the fastest specialist |",
        "| --- | ---: | ---: | --- |",
    ]
    for job, row in rows.items():
        usual = row["scikit-learn ratio"] and _times(row["scikit-learn ratio"])
        best = row["specialist ratio"] and f"{_times(row['specialist ratio'])}, {row['specialist']}"
        seconds = results.format_seconds(float(row["seconds"]))
        lines.append(f"| {job} | {seconds} | {usual} | {best} |")
    return "\n".join(lines) + "\n"


def write_headlines(race: _Rows) -> None:
    rows = {job: race[name] for name, job in HEADLINES.items() if name in race}
    page = results.DOCS / "benchmarks.md"
    table = re.compile(r"(?<=<!-- headlines -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(table.sub(lambda _: _table(rows), page.read_text("utf-8")), "utf-8")
    _draw(rows)
