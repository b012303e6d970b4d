"""The scikit-learn estimators. Importing this package imports scikit-learn."""

from entropic_scree._runtime import import_extra

import_extra("sklearn", "sklearn")
