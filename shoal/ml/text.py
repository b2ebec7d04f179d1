"""Documents as sparse vectors of TF-IDF weights."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from shoal.dataset import Dataset
from shoal.dataset.pieces import Pieces, Source
from shoal.errors import InputError, UsageError
from shoal.graph.arrays import Array, objects
from shoal.graph.refusals import refuse
from shoal.ml.model import Model
from shoal.ml.records import Place, picked, put_back
from shoal.ml.vectors import Matrix, as_vectors, csr, scale_rows, squared_norms
from shoal.protocol import limits
from shoal.runtime.batches import Batch, Pairs, rows

_TERMS_AT_ONCE = 200_000


@dataclass(eq=False, kw_only=True)
class TfidfVectorizer(Model):
    """Records are texts, pairs with one text in them, or dicts with the key `text`.

    `text_at` gives the index in a pair of two texts, or another key.
    """

    lowercase: bool = True
    token_pattern: str = r"(?u)\b\w\w+\b"
    stop_words: Collection[str] | None = None
    ngram_range: tuple[int, int] = (1, 1)
    # A whole number counts documents, and a float is a share of them.
    min_df: float = 1
    max_df: float = 1.0
    max_features: int | None = None
    norm: str | None = "l2"
    smooth_idf: bool = True
    sublinear_tf: bool = False
    text_at: int | str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.stop_words, str):
            raise UsageError("stop_words is a list of words, not the name of a language")
        if self.norm not in ("l1", "l2", None):
            raise UsageError(f"norm is 'l1', 'l2' or None, not {self.norm!r}")
        if not 1 <= self.ngram_range[0] <= self.ngram_range[1]:
            raise UsageError(f"ngram_range is (fewest, most) words, not {self.ngram_range!r}")
        self.stop_words = sorted(self.stop_words) if self.stop_words else None

    def _fit(self, data: Dataset[Any]) -> None:
        unfitted = type(self)(**self.get_params())
        counted = Pieces.of(data).dataset("count terms", unfitted._count_terms)
        # The real part counts documents, and the imaginary part occurrences.
        terms = counted.reduce_by_key(complex.__add__).cache()
        documents = sum(n.real for _, n in terms.filter(lambda pair: pair[0] == "").collect())
        bounds = self.min_df, self.max_df
        least, most = (n * documents if isinstance(n, float) else n for n in bounds)
        kept = terms.filter(lambda pair: pair[0] and least <= pair[1].real <= most)
        if self.max_features is not None:
            chosen = kept.take_ordered(self.max_features, lambda pair: (-pair[1].imag, pair[0]))
        elif kept.count() > limits.FEATURES:
            raise InputError(
                f"there are over {limits.FEATURES:,} terms; set min_df or max_features"
            )
        else:
            chosen = kept.collect()
        if not chosen:
            raise InputError("no term is left: check the texts, stop_words, min_df and max_df")
        chosen.sort(key=lambda pair: pair[0])
        self.vocabulary_ = {term: index for index, (term, _) in enumerate(chosen)}
        frequencies = np.array([n.real for _, n in chosen])
        self.idf_ = 1 + np.log((documents + self.smooth_idf) / (frequencies + self.smooth_idf))

    def transform(self, data: Any) -> Any:
        """Over a dataset, each record with a `SparseVector` for its text; else a sparse matrix."""
        self._check_fitted()
        if isinstance(data, str):
            raise UsageError("transform takes a dataset or a list of texts, not one text")
        if isinstance(data, Dataset):
            return Pieces.of(data).dataset("tf-idf", self._transform)
        return self._weigh(_checked_texts(list(data), None))

    def fit_transform(self, data: Dataset[Any]) -> Any:
        return self.fit(data).transform(data)

    def get_feature_names_out(self) -> Array:
        return objects(list(self.vocabulary_))

    def _analyser(self) -> Callable[[str], list[str]]:
        find, stop_words = re.compile(self.token_pattern).findall, set(self.stop_words or ())
        return partial(_terms, find, self.lowercase, stop_words, *self.ngram_range)

    def _texts(self, source: Source) -> Iterator[tuple[list[Any], Place, list[str]]]:
        for records in filter(None, map(rows, source.batches())):
            place = self.text_at
            # A model that was fitted to pairs is often applied to dicts.
            if place is None or (isinstance(place, int) and isinstance(records[0], dict)):
                place = _place_of_text(records[0])
            yield records, place, _checked_texts(records, place)

    def _count_terms(self, partition: int, source: Source) -> Iterator[Batch]:
        """The empty term counts the documents themselves."""
        analyse = self._analyser()
        documents: Counter[str] = Counter()
        occurrences: Counter[str] = Counter()
        for _, _, texts in self._texts(source):
            terms = list(map(analyse, texts))
            occurrences.update(filter(None, chain.from_iterable(terms)))
            documents.update(filter(None, chain.from_iterable(map(dict.fromkeys, terms))))
            documents[""] += len(texts)
            if len(documents) > _TERMS_AT_ONCE:
                yield _drained(documents, occurrences)
        yield _drained(documents, occurrences)

    def _transform(self, partition: int, source: Source) -> Iterator[Batch]:
        for records, place, texts in self._texts(source):
            yield put_back(records, place, as_vectors(self._weigh(texts)), "features")

    def _weigh(self, texts: list[str]) -> Matrix:
        terms = list(map(self._analyser(), texts))
        found = map(self.vocabulary_.get, chain.from_iterable(terms), repeat(-1))
        columns = np.fromiter(found, np.int32)
        documents = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, terms)))
        known = columns >= 0
        places = documents[known], columns[known]
        matrix = csr((np.ones(known.sum()), places), (len(texts), len(self.idf_)))
        counts = 1 + np.log(matrix.data) if self.sublinear_tf else matrix.data
        matrix.data = counts * self.idf_[matrix.indices]
        if self.norm is None:
            return matrix
        lengths = matrix.sum(1) if self.norm == "l1" else np.sqrt(squared_norms(matrix))
        return scale_rows(matrix, lengths)


def _terms(
    find: Callable[[str], list[str]], lower: bool, stop: set[str], fewest: int, most: int, text: str
) -> list[str]:
    words = find(text.lower() if lower else text)
    if stop:
        words = [word for word in words if word not in stop]
    if most == 1:
        return words
    sizes = range(fewest, most + 1)
    return [" ".join(words[at : at + n]) for n in sizes for at in range(len(words) - n + 1)]


def _drained(documents: Counter[str], occurrences: Counter[str]) -> Pairs:
    counts = Pairs(list(documents), [complex(n, occurrences[t]) for t, n in documents.items()])
    documents.clear()
    occurrences.clear()
    return counts


def _place_of_text(record: Any) -> Place:
    if isinstance(record, dict):
        return "text"
    if not (isinstance(record, tuple | list) and len(record) == 2):
        return None
    if all(isinstance(part, str) for part in record):
        refuse(record, "either part could be the document; say which with text_at=0 or text_at=1")
    return int(isinstance(record[1], str))


def _checked_texts(records: list[Any], place: Place) -> list[str]:
    texts = picked(records, place)
    for record, text in zip(records, texts, strict=True):
        if not isinstance(text, str):
            refuse(record, "its document is not text")
    return texts
