"""Compress a photograph to 64 colours with k-means, and time it beside scikit-learn.

Usage: python examples/compress_photo.py [picture to write]
"""

import sys
from time import perf_counter

import numba
import numpy as np
import sklearn.cluster
from PIL import Image
from sklearn.datasets import load_sample_image

import fastunsup

photo = load_sample_image("china.jpg")
pixels = photo.reshape(-1, 3) / 255
print(f"{len(pixels):,} pixels, {numba.get_num_threads()} threads. The first run ever compiles.")

# Both libraries run 25 iterations from the same colours, so they do the same work.
start, _ = fastunsup.kmeans_plusplus(pixels, 64, random_state=0)
seconds = {}
for name, library in ("scikit-learn", sklearn.cluster), ("fastunsup", fastunsup):
    model = library.KMeans(64, init=start, max_iter=25, tol=0).fit(pixels)  # warm-up
    began = perf_counter()
    model.fit(pixels)
    seconds[name] = perf_counter() - began
    result = f"{model.n_iter_} iterations, inertia {model.inertia_:.2f}"
    print(f"{name:>12}: {seconds[name]:.3f} s, {result}")
print(f"fastunsup is {seconds['scikit-learn'] / seconds['fastunsup']:.1f} times as fast.")

palette = np.round(255 * model.cluster_centers_).astype(np.uint8)
compressed = palette[model.labels_].reshape(photo.shape)
path = sys.argv[1] if len(sys.argv) > 1 else "compressed.png"
Image.fromarray(np.hstack([photo, compressed])).save(path)
print(f"The photograph and its 64-colour version are in {path}.")
