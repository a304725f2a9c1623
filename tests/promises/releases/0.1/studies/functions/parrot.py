def parrot(messages, seed):
    return {"text": f"Draw {seed}.\nAnswer: {2 + seed % 2}", "input_tokens": len(messages), "output_tokens": 4}
