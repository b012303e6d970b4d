"""Helpers shared by all plots. This imports matplotlib, so callers import it on first use."""

from entropic_scree._runtime import import_extra

import_extra("matplotlib", "plot")
