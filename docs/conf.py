"""Sphinx configuration. Build with `sphinx-build --fail-on-warning docs site`."""

from entropic_scree import __version__ as release

project = "entropic-scree"
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "literal"
myst_heading_anchors = 3

autosummary_ignore_module_all = False
# The docstrings give the types.
autodoc_typehints = "none"
numpydoc_show_class_members = False
