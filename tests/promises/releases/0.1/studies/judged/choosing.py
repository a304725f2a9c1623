def is_even(answer, question):
    return 1 + (int(answer) % 2 == 0)


def shortest(table, turns):
    return min((turn for turn in turns if turn.answer), key=lambda turn: (len(turn.text), turn.text), default=None)
