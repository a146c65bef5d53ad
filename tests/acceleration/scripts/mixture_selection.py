"""A grid search for the mixture with the least BIC."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV

X, _ = make_blobs(400, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
grid = {"n_components": [2, 3, 4], "covariance_type": ["spherical", "full"]}
search = GridSearchCV(
    GaussianMixture(random_state=0), grid, scoring=lambda model, X: -model.bic(X), cv=2
).fit(X)
print(search.best_params_)
bayesian = BayesianGaussianMixture(n_components=5, max_iter=500, random_state=0).fit(X)
print((bayesian.weights_ > 0.1).sum(), "components in use")
plt.scatter(*X.T, c=search.predict(X))
