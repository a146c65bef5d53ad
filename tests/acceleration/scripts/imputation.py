"""Filling gaps before a classifier, with frames throughout."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = load_wine(return_X_y=True, as_frame=True)
X = X.mask(np.random.RandomState(0).rand(*X.shape) < 0.2)
for imputer in SimpleImputer(), KNNImputer(add_indicator=True):
    pipeline = make_pipeline(StandardScaler(), imputer, LogisticRegression())
    pipeline.set_output(transform="pandas")
    print(f"{cross_val_score(pipeline, X, y, cv=3).mean():.3f}")
    print(pipeline[:-1].fit_transform(X).columns[-1])
