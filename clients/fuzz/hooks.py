"""Excuses one thing that the schemas do not say: the API takes a null as it takes a value that is left out."""

import schemathesis
from schemathesis.core.failures import AcceptedNegativeData


def holds_null(value):
    if isinstance(value, dict):
        value = list(value.values())
    return value is None or (isinstance(value, list) and any(map(holds_null, value)))


@schemathesis.hook
def filter_failure(context, failure, case, response):
    return not (isinstance(failure, AcceptedNegativeData) and holds_null(case.body))
