"""The contents of a factor model, as they are saved."""

from dataclasses import dataclass

import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import CovariateBasis, CovariateTerm
from entropic_scree._factors.adjustment import ColumnAdjustment
from entropic_scree._factors.encoding import ColumnEncoder
from entropic_scree._factors.responses import Responses
from entropic_scree._factors.scoring import GridFactor, Scorer
from entropic_scree._factors.transformer import CovariateModel, RowTransformer
from entropic_scree._native import factors as native
from entropic_scree._preprocessing import ColumnType


@dataclass(frozen=True, eq=False)
class ModelParameters:
    """Aggregates only: nothing here has an entry for each row of the table."""

    loadings: pd.DataFrame
    membership: pd.DataFrame
    reliability: FloatArray
    responses: Responses
    transformer: RowTransformer

    def validate_shapes(self) -> None:
        """Raise ValueError unless the arrays that native code indexes agree with each other."""
        encoder, scorer = self.transformer.encoder, self.transformer.scorer
        column_count, factor_count = len(encoder.bin_counts), self.loadings.shape[1]
        state_count = scorer.state_values.shape[-1]
        shapes = [
            (encoder.edges, (len(encoder.labels), 2, native.MAX_EDGES)),
            (encoder.is_ordered, (len(encoder.types),)),
            (scorer.state_values, (column_count, min(state_count, 256))),
            (scorer.loadings, (column_count, factor_count)),
            (scorer.uniquenesses, (column_count,)),
            (scorer.correlations, (factor_count, factor_count)),
            (self.transformer.score_means, (factor_count,)),
            *(
                (grid.ratios, (len(grid.columns), state_count, native.GRID_SIZE))
                for grid in scorer.grids
            ),
        ]
        for array, expected in shapes:
            if array.shape != expected:
                raise ValueError(f"an array has shape {array.shape}; expected {expected}")
        if state_count < encoder.state_count:
            raise ValueError(f"the model has {state_count} states; expected {encoder.state_count}")


MODEL_RECORDS = {
    "model_parameters": ModelParameters,
    "responses": Responses,
    "row_transformer": RowTransformer,
    "column_encoder": ColumnEncoder,
    "column_type": ColumnType,
    "scorer": Scorer,
    "grid_factor": GridFactor,
    "covariate_model": CovariateModel,
    "covariate_basis": CovariateBasis,
    "covariate_term": CovariateTerm,
    "column_adjustment": ColumnAdjustment,
}
