"""Unmixing two signals, which PCA cannot do."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA, FastICA

time = np.linspace(0, 30, 2000)
signals = np.c_[np.sin(2 * time), np.sign(np.sin(3 * time))]
X = signals @ np.array([[1, 0.5], [1, 2]])
for model in FastICA(2, whiten="arbitrary-variance", random_state=0), PCA(2):
    found = model.fit_transform(X)
    print(np.abs(np.corrcoef(signals.T, found.T)[:2, 2:]).max(axis=1).round(2))
    print(np.allclose(model.inverse_transform(found), X))
    plt.plot(found)
