"""Where three detectors draw their borders."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.neighbors import LocalOutlierFactor

X = np.random.RandomState(0).normal(size=(300, 2))
X[:6] = [[7, 7], [-7, 7], [7, -7], [-7, -7], [9, 9], [-9, -9]]
detectors = [
    EllipticEnvelope(contamination=0.02, random_state=0),
    IsolationForest(contamination=0.02, random_state=0),
    LocalOutlierFactor(contamination=0.02, novelty=True),
]
for axes, detector in zip(plt.subplots(1, 3)[1], detectors, strict=True):
    print(np.flatnonzero(detector.fit(X).predict(X) == -1))
    DecisionBoundaryDisplay.from_estimator(detector, X, grid_resolution=20, ax=axes)
