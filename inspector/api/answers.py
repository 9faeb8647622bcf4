"""What a model costs, what memory it needs and what is wrong with it."""

from inspector import ir


class Answers(ir.Model):
    pass
