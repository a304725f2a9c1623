def is_even(answer, question):
    return int(answer) % 2 == 0


def is_delicate(question):
    return question.fields["risk"] == "high"
