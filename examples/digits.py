"""Clean noisy digits with one autoencoder, and invent new ones with another."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits

import fastunsup

X = load_digits().data
train, clean = X[100:], X[:100]
noisy = clean + np.random.default_rng(0).normal(0, 4, clean.shape)

cleaner = fastunsup.Autoencoder(24, (128,), noise=0.8, random_state=0).fit(train)
denoised = cleaner.inverse_transform(cleaner.transform(noisy))
print(
    f"Squared error: noisy {np.mean((noisy - clean) ** 2):.1f}, "
    f"denoised {np.mean((denoised - clean) ** 2):.1f}"
)
inventor = fastunsup.Autoencoder(6, variational=True, random_state=0).fit(train)

rows = {"clean": clean, "noisy": noisy, "denoised": denoised, "invented": inventor.sample(14)}
figure, panels = pyplot.subplots(4, figsize=(8, 2.8), layout="constrained")
for ax, (name, digits) in zip(panels, rows.items(), strict=True):
    ax.imshow(np.hstack(digits[:14].reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=16)
    ax.set(xticks=[], yticks=[4], yticklabels=[name])
figure.savefig("digits.png")
