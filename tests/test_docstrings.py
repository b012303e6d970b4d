"""Every public name has a valid numpydoc docstring, and its examples run."""

import annotationlib
import doctest
import inspect
import re
import sys
from dataclasses import is_dataclass
from functools import cached_property

import pytest
from numpydoc.validate import validate

import entropic_scree as es
import entropic_scree.sklearn

# Extended summaries and See Also sections are optional. RT02 and RT03 would require an unnamed
# return value, and a description even where the summary is one.  Classes need no example (EX01).
IGNORED_CHECKS = {"ES01", "SA01", "RT02", "RT03", "EX01"}


def is_defined_in_package(value):
    return getattr(value, "__module__", "").startswith(es.__name__)


def list_public_objects():
    """Yield the path and value of each exported class and function, and of each public member."""
    for module in (es, es.datasets, entropic_scree.sklearn):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isfunction(value):
                yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                for member_name, member in inspect.getmembers(value):
                    function = getattr(member, "fget", getattr(member, "func", member))
                    is_member = inspect.isroutine(member) or isinstance(member, property)
                    if is_member and member_name[0] != "_" and is_defined_in_package(function):
                        yield f"{module.__name__}.{name}.{member_name}", member


PUBLIC_OBJECTS = dict(list_public_objects())
EXAMPLES = {
    path: docstring
    for path, value in PUBLIC_OBJECTS.items()
    if ">>>" in (docstring := inspect.getdoc(value) or "")
}


@pytest.mark.parametrize("path", PUBLIC_OBJECTS)
def test_docstring_is_valid(path):
    value, ignored = PUBLIC_OBJECTS[path], set(IGNORED_CHECKS)
    if isinstance(value, property | cached_property):
        assert inspect.getdoc(value)
        return
    if inspect.isroutine(value):
        ignored.remove("EX01")
    elif is_dataclass(value) or issubclass(value, (tuple, es.PrincipalAxes)):
        ignored.add("PR01")  # Only the package constructs a returned type.
    errors = [f"{code}: {text}" for code, text in validate(path)["errors"] if code not in ignored]
    assert not errors, "\n".join(errors)


@pytest.mark.parametrize(
    "path", [path for path, value in PUBLIC_OBJECTS.items() if callable(value)]
)
def test_signature_can_be_inspected(path):
    # joblib.Memory and scikit-learn call this, and it evaluates the annotations.
    assert inspect.signature(PUBLIC_OBJECTS[path])


def test_returned_types_are_exported():
    class_names = {
        name
        for module_name, module in sys.modules.items()
        if module_name.startswith(es.__name__)
        for name, value in vars(module).items()
        if inspect.isclass(value) and is_defined_in_package(value)
    }
    returned_names = set()
    for value in PUBLIC_OBJECTS.values():
        annotations = annotationlib.get_annotations(
            getattr(value, "fget", value), format=annotationlib.Format.STRING
        )
        for name, annotation in annotations.items():
            if name == "return" or (inspect.isclass(value) and name[0] != "_"):
                returned_names.update(re.findall(r"\w+", annotation))
    unexported = (returned_names & class_names) - {*es.__all__, *entropic_scree.sklearn.__all__}
    assert not unexported, ", ".join(sorted(unexported))


@pytest.mark.usefixtures("example_directory")
@pytest.mark.parametrize("path", EXAMPLES)
def test_docstring_example_runs(path, capsys):
    test = doctest.DocTestParser().get_doctest(EXAMPLES[path], {}, path, None, 0)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    assert runner.run(test).failed == 0, capsys.readouterr().out
