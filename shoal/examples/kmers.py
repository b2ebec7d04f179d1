import re
from collections.abc import Iterator
from typing import Any

from shoal import Context, UsageError
from shoal.ml import NearestNeighbors


def main(sc: Context, input: str, queries: list[str], top: int = 5) -> dict[str, Any]:
    """Find the k-mers in FASTA files that differ from each query in the fewest letters."""
    k = len(queries[0]) if queries else 0
    if not k or any(len(query) != k for query in queries):
        raise UsageError("give one or more queries, all of the same length")

    def kmers(file: tuple[str, bytes]) -> Iterator[str]:
        for entry in re.split(r"(?m)^[>;].*", file[1].decode("utf-8-sig")):
            sequence = "".join(entry.split()).upper()
            yield from (sequence[start : start + k] for start in range(len(sequence) - k + 1))

    def as_vector(kmer: str) -> tuple[str, list[int]]:
        return kmer, list(map(ord, kmer.upper()))

    known = sc.read_files(input).flat_map(kmers).distinct().map(as_vector)
    search = NearestNeighbors(top, metric="hamming").fit(known)
    return {
        query: [{"kmer": kmer, "mismatches": round(share * k)} for kmer, share in nearest]
        for query, nearest in search.kneighbors(sc.parallelize(queries).map(as_vector)).collect()
    }
