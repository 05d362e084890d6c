"""Sphinx settings. Neither building the manual nor reading it needs the network."""

from importlib.util import find_spec

import unflip

project = "unflip"
version = release = unflip.__version__

extensions = [
    "myst_parser",
    "sphinx-mathjax-offline",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]

myst_enable_extensions = ["amsmath", "colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3

default_role = "py:obj"  # a `name` in a docstring becomes a link where it has a page
autodoc_typehints = "none"  # the docstrings give the types
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    # Show what a class inherits from unflip, but not what it inherits from these.
    "inherited-members": "BaseEstimator, ClassifierMixin, _MetadataRequester, Module, tuple",
}
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # keeps the underscore of `classes_`
napoleon_use_rtype = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "remove_config_comments": True,
    "write_computation_times": False,
}
if find_spec("torch") is None:  # the example that needs it is then shown, but not run
    autodoc_mock_imports = ["torch"]
    sphinx_gallery_conf["filename_pattern"] = r"plot_(?!pytorch)"

html_theme = "furo"
html_title = f"unflip {release}"
html_show_copyright = False


def skip_routing_methods(app, what, name, member, skip, options):
    """Leave out the set_fit_request and its like that scikit-learn adds to every estimator."""
    return (name.startswith("set_") and name.endswith("_request")) or None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing_methods)
