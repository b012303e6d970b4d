"""The HTML report: one file that contains its own styles, script and images."""

import entropic_scree._plotting  # noqa: F401  (raises a clear ImportError without matplotlib)
