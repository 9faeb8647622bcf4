from inspector.dialects.table import Operator

OPERATORS: dict[str, Operator] = {}
