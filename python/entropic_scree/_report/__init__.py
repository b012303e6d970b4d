"""The presentation of a result: printout, summary, plots and HTML report.

`printout` and `summary` build `Section`s, which `text` and `markup` render. `plots` and `page`
import matplotlib, so they are imported on first use.
"""

from typing import Any

from entropic_scree._names import ColumnLabels
from entropic_scree._report.groups import DEFAULT_LABEL_COUNT, GroupChoice
from entropic_scree._report.printout import format_printout, format_printout_html
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._report.review import print_rank_change, review_ranks
from entropic_scree._report.summary import Summary, build_summary
from entropic_scree._runtime import FilePath, open_atomic, validate_path

__all__ = [
    "DEFAULT_LABEL_COUNT",
    "GroupChoice",
    "Summary",
    "build_summary",
    "format_printout",
    "format_printout_html",
    "print_rank_change",
    "review_ranks",
    "write_report",
]


def write_report(
    result: ReportableResult,
    path: FilePath,
    data: Any,
    labels: ColumnLabels | None,
    covariates: Any,
) -> None:
    """Render the HTML report, and replace `path` with it atomically."""
    from entropic_scree._report.page.document import render_document

    path = validate_path(path)
    content = render_document(result, data, labels, covariates).encode()
    with open_atomic(path) as file:
        file.write(content)
