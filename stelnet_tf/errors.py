"""The error that users are meant to read."""

import pydantic


class StelnetError(ValueError):
    """A problem that the user can mend. Its one line names the cause and the remedy."""


def first_problem(error: pydantic.ValidationError) -> str:
    """One line from a failed validation: the field and what is wrong with it."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    return f"'{field}': {problem['msg']}" if field else problem["msg"]
