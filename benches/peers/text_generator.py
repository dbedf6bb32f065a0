"""Random text with an exact token count."""

import json
import random
from pathlib import Path


class TextGenerator:
    def __init__(self, checkpoint: Path) -> None:
        import sentencepiece

        model = sentencepiece.SentencePieceProcessor(
            model_file=str(checkpoint / "sentencepiece.bpe.model")
        )
        pieces = json.loads((checkpoint / "vocab.json").read_text(encoding="utf-8"))
        words = (piece[1:] for piece in pieces if piece.startswith("▁") and len(piece) > 4)
        self.words = [
            word
            for word in words
            if word.isascii() and word.isalpha() and word.islower() and len(model.encode(word)) == 1
        ]
        self.model = model
        self.rng = random.Random(0)

    def generate_line(self, token_count: int) -> str:
        """Return a line of `token_count` tokens, including the language tag and the end token."""
        return " ".join(self.rng.sample(self.words, token_count - 2))

    def generate_lines(self, token_count: int, line_count: int) -> list[str]:
        return [self.generate_line(token_count) for _ in range(line_count)]

    def encode_pieces(self, text: str) -> list[str]:
        return list(self.model.encode(text, out_type=str))
