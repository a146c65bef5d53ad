"""Sphinx's settings for the manual."""

project = "fastunsup"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "imported-members": True,
    # Methods from our own base classes, but not from these of scikit-learn's.
    "inherited-members": "BaseEstimator, CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, "
    "_MetadataRequester, "
    "ClassifierMixin, ClusterMixin, DensityMixin, OutlierMixin, TransformerMixin, _SetOutputMixin",
    "exclude-members": ", ".join(
        f"set_{method}_request"
        for method in ("fit", "partial_fit", "predict", "score", "transform", "inverse_transform")
    ),
}
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px"}
