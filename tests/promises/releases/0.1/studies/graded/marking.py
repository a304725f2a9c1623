def nearly(answer, gold):
    return 1 / (1 + abs(float(answer) - float(gold)))
