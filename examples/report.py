"""Write a report on a CSV file. Usage: python examples/report.py [table.csv]

survey.csv is generated: four traits with six questions each, four questions that measure nothing,
and one constant column.
"""

import sys
from pathlib import Path

import pandas as pd

import entropic_scree as es

path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("survey.csv")
data = pd.read_csv(path)
result = es.scree(data)
print(result)
result.to_html("report.html", data)
print("\nWrote report.html")
