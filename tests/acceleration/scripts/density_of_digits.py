"""New digits, drawn from a kernel density whose bandwidth is cross-validated."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

pca = PCA(15, svd_solver="full")
codes = pca.fit_transform(load_digits().data[:400])
search = GridSearchCV(KernelDensity(), {"bandwidth": [2.5, 4, 8]}).fit(codes)
print(search.best_params_)
plt.imshow(pca.inverse_transform(search.best_estimator_.sample(4, random_state=0)).reshape(-1, 8))
