"""The data of a result, and the metrics derived from it. `ScreeResult` is its public interface."""

from entropic_scree._result.fit import Fit, SpectralAnalysis

__all__ = ["Fit", "SpectralAnalysis"]
