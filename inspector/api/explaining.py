"""How a traced number was made."""

from inspector.runtime import trace


class Explaining(trace.Trace):
    pass
