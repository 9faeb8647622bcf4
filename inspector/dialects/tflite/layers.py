from inspector.dialects.table import Operator

OPERATORS: dict[str, Operator] = {}
CUSTOM_OPERATORS: dict[str, Operator] = {}
