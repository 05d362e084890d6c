"""Free text as TF-IDF over words, pairs of words and pieces of words, in any script.

Pieces are cut once for each distinct word, and reach the texts by one sparse product.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from unflip._cells.text import Cells, as_text, distinct, fold, positions, spread
from unflip._core.types import FloatArray, IntArray

MAX_TERMS = 30_000  # of each of the three sorts
MAX_PIECE_CHARACTERS = 12_000_000  # in a whole column; past it, pieces cost more than they add
FIT_TEXTS = 50_000
# Scripts that are written without spaces: each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


@dataclass(frozen=True)
class Tokenizer:
    """How texts are cut into words, and words into pieces."""

    max_characters: int = 20_000  # read from one text
    stands_alone: str = rf"[^\pL\pM\pN ]|[{UNSPACED}]"  # the characters that are a word each
    piece_lengths: tuple[int, ...] = (3, 4, 5)
    max_word_length: int = 30  # that is cut into pieces

    def words(self, text: Cells) -> "_Tokens":
        """Cut texts into folded words."""
        text = fold(pc.utf8_slice_codeunits(text, 0, self.max_characters))
        spaced = pc.replace_substring_regex(text, self.stands_alone, r" \0 ")
        # After a final space, older Arrows read on past the text, and may keep it in the last word.
        lists = pc.utf8_split_whitespace(pc.utf8_rtrim_whitespace(spaced))
        tokens, texts = pc.list_flatten(lists), pc.list_parent_indices(lists)
        is_word = pc.not_equal(tokens, "")
        found = distinct(tokens.filter(is_word))
        return _Tokens(*found, texts.filter(is_word).to_numpy(), len(text))

    def pieces(self, words: Cells) -> "_Tokens":
        """Take each word as a text, and its runs of a few characters as that text's words."""
        padded = [f" {word[: self.max_word_length]} " for word in words.to_pylist()]
        cuts = [
            [word[i : i + n] for n in self.piece_lengths for i in range(len(word) - n + 1)]
            for word in padded
        ]
        lists = pa.array(cuts, pa.list_(pa.string()))
        found = distinct(lists.flatten())
        return _Tokens(*found, pc.list_parent_indices(lists).to_numpy(), len(cuts))


@dataclass(frozen=True)
class Tfidf:
    """A text column's vocabulary, with each term's inverse document frequency."""

    kind: ClassVar[str] = "text"
    column: str
    words: tuple[str, ...]
    pairs: IntArray  # sorted: first word's position × len(words) + second word's
    pieces: tuple[str, ...]
    idf: FloatArray  # of the words, pairs and pieces, in that order
    tokenizer: Tokenizer

    @classmethod
    def fit(cls, column: str, cells: Cells) -> Self:
        """Keep the commonest terms among those that occur in two texts or more."""
        text, tokenizer = as_text(cells), Tokenizer()
        tokens = tokenizer.words(spread(text, FIT_TEXTS))
        counts = tokens.count(tokens.words, len(tokens.distinct))
        words = tuple(tokens.distinct.take(_common(counts)).to_pylist())
        pairs, found = np.unique(tokens.pairs(words), return_inverse=True)
        pairs = pairs[_common(tokens.count(np.where(pairs[found] < 0, -1, found), len(pairs)))]
        pieces: tuple[str, ...] = ()
        if pc.sum(pc.utf8_length(text)).as_py() <= MAX_PIECE_CHARACTERS:
            cut = tokenizer.pieces(tokens.distinct)
            in_texts = counts @ cut.count(cut.words, len(cut.distinct))
            pieces = tuple(cut.distinct.take(_common(in_texts)).to_pylist())
        terms = cls(column, words, pairs, pieces, np.empty(0), tokenizer)
        frequency = np.concatenate([_frequency(part) for part in terms._count(tokens)])
        idf = 1 + np.log((1 + tokens.n_texts) / (1 + frequency))
        return replace(terms, idf=idf.astype(np.float32))

    def encode(self, cells: Cells) -> Any:
        """Return a CSR array whose rows have length 1, shared equally by words and pieces."""
        words, pairs, pieces = self._count(self.tokenizer.words(as_text(cells)))
        whole = sparse.hstack([words, pairs], format="csr")
        idfs = np.split(self.idf, [whole.shape[1]])
        for part, idf in zip((whole, pieces), idfs, strict=True):
            part.data = (1 + np.log(part.data)) * idf[part.indices]
            _normalize(part)
        return _normalize(sparse.hstack([whole, pieces], format="csr"))

    def _count(self, tokens: "_Tokens") -> tuple[Any, Any, Any]:
        words = tokens.count(positions(tokens.distinct, self.words)[tokens.words], len(self.words))
        found = pc.index_in(pa.array(tokens.pairs(self.words)), pa.array(self.pairs))
        pairs = tokens.count(found.fill_null(-1).to_numpy(), len(self.pairs))
        if not self.pieces:
            return words, pairs, words[:, :0]
        cut = self.tokenizer.pieces(tokens.distinct)
        in_words = cut.count(positions(cut.distinct, self.pieces)[cut.words], len(self.pieces))
        pieces = tokens.count(tokens.words, len(tokens.distinct)) @ in_words
        pieces.sort_indices()
        return words, pairs, pieces


@dataclass(frozen=True)
class _Tokens:
    """All words of some texts, end to end."""

    distinct: Cells
    words: IntArray  # each token's position in `distinct`
    texts: IntArray  # the text that it stands in
    n_texts: int

    def pairs(self, words: tuple[str, ...]) -> IntArray:
        """Code the pair that starts at each token; -1 unless both of its words are in `words`."""
        first = positions(self.distinct, words)[self.words].astype(np.int64)
        second = np.where(np.diff(self.texts, append=-1) == 0, np.roll(first, -1), -1)
        return np.where((first >= 0) & (second >= 0), first * len(words) + second, -1)

    def count(self, terms: IntArray, n_terms: int) -> Any:
        """Count each token's term, unless it is -1, by text: (n_texts, n_terms)."""
        known = terms >= 0
        where = (self.texts[known].astype(np.int32), terms[known].astype(np.int32))
        return sparse.csr_array((np.ones(known.sum(), np.float32), where), (self.n_texts, n_terms))


def _frequency(counts: Any) -> IntArray:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def _common(counts: Any) -> IntArray:
    frequency = _frequency(counts)
    ranked = np.argsort(-frequency, kind="stable")[:MAX_TERMS]
    return np.sort(ranked[frequency[ranked] > 1])


def _normalize(rows: Any) -> Any:
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return rows
